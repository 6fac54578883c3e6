package hook

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Codex replaces the punctuation in an MCP server's and tool's name by underscores,
// and its events do not have the originals, which are what a policy lists.

// splitCodexName implements dialect.splitMCPName. The server has the name that
// the project's or the user's configuration gives it, if either does.
func splitCodexName(e *event, root string) (server, tool string) {
	server, tool = splitQualifiedName(e, root)
	if !strings.Contains(server, "_") {
		return server, tool
	}
	home, _ := os.UserHomeDir() // without one, the file is not found
	directories := []string{cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))}
	if root != "" {
		directories = append(directories, filepath.Join(root, ".codex"))
	}
	for _, directory := range directories {
		config, _ := os.ReadFile(filepath.Join(directory, "config.toml")) // both are optional
		if name := findCodexServer(string(config), server); name != "" {
			return name, tool
		}
	}
	return server, tool
}

// findCodexServer returns the name of the server in the TOML text config that
// Codex reports as reportedName, or "". It reads table headers, dotted keys and inline tables.
func findCodexServer(config, reportedName string) string {
	name := strings.ReplaceAll(regexp.QuoteMeta(reportedName), "_", `[^A-Za-z0-9\n]`)
	key := `["']?(` + name + `)["']?[ \t]*`
	pattern := regexp.MustCompile(`(?m)^\x{FEFF}?[ \t]*(?:\[?[ \t]*mcp_servers[ \t]*\.[ \t]*` + key + `[\].=]|` + key + `=[ \t]*\{)`)
	match := pattern.FindStringSubmatch(config)
	if match == nil {
		return ""
	}
	return cmp.Or(match[1], match[2])
}

// maxMixedSeparators bounds the underscores for which [listCodexToolNames] lists every combination.
const maxMixedSeparators = 4

// listCodexToolNames returns the MCP tool names that Codex reports as reportedName.
// With more than maxMixedSeparators underscores, it returns those that use one separator throughout.
func listCodexToolNames(reportedName string) []string {
	separators := []string{"_", "-", "."} // all that MCP permits
	words := strings.Split(reportedName, "_")
	if len(words)-1 > maxMixedSeparators {
		var names []string
		for _, separator := range separators {
			names = append(names, strings.Join(words, separator))
		}
		return names
	}
	names := words[:1]
	for _, word := range words[1:] {
		var extended []string
		for _, prefix := range names {
			for _, separator := range separators {
				extended = append(extended, prefix+separator+word)
			}
		}
		names = extended
	}
	return names
}
