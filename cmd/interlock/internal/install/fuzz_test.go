package install

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tailscale/hujson"
)

// parseHooksText returns h's configuration with the content text, without using a file.
func parseHooksText(h *host, text string) (*Config, error) {
	d, err := parseDocument([]byte(text), h.acceptsComments)
	if err != nil {
		return nil, err
	}
	c := &Config{host: h, document: d}
	return c, c.validateStructure()
}

// FuzzHooksRoundTrip installs and uninstalls the hooks of every host in text.
func FuzzHooksRoundTrip(f *testing.F) {
	if runtime.GOOS == "windows" {
		f.Skip("the commands use Unix paths")
	}
	for _, seed := range []string{
		"",
		`{"version":1,"hooks":{"preToolUse":[{"bash":"lint"}],"PreToolUse":[]}}`,
		"\ufeff{\r\n\t\"model\": 1e3 // last\r\n}\r\n// end",
		`{"hooks":/**/{}}`,
		"{// a\n\"hooks\" /* b */: // c\n{} /* d */\n}",
		"{\n  \"hooks\": { /* none */ }\n}\n",
		`{"hooks": {"BeforeTool": [{"matcher": "a", "hooks": [{"command": "lint"} /* mine */]}] /* end */}}`,
		`{"hooks": {"PreToolUse": [{"hooks": [{"command": "interlock hook qwen"}, {"command": "a 'b' $c"}]}]}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for i := range hosts {
			requireHooksRoundTrip(t, &hosts[i], text)
		}
	})
}

func requireHooksRoundTrip(t *testing.T, h *host, original string) {
	c, err := parseHooksText(h, original)
	if err != nil {
		return
	}
	_, wasInstalled := c.FindCommand()
	isExact := !wasInstalled && isRestoredExactly(c)
	originalComments := listComments(&c.document.root)
	_, err = c.SetHooks(testCommand)
	require.NoError(t, err)

	installed := string(c.document.encode())
	c, err = parseHooksText(h, installed)
	require.NoError(t, err, installed)
	changedEvents, err := c.SetHooks(testCommand)
	require.NoError(t, err)
	require.Empty(t, changedEvents, installed)
	require.Equal(t, installed, string(c.document.encode()))

	require.Equal(t, h.listEvents(), c.RemoveHooks())
	uninstalled := string(c.document.encode())
	c, err = parseHooksText(h, uninstalled)
	require.NoError(t, err, uninstalled)
	_, isInstalled := c.FindCommand()
	require.False(t, isInstalled, uninstalled)
	if isExact {
		require.Equal(t, original, uninstalled)
	}
	if !wasInstalled {
		require.Equal(t, originalComments, listComments(&c.document.root), uninstalled)
	}
	originalConfig, err := parseHooksText(h, original)
	require.NoError(t, err)
	originalConfig.RemoveHooks()
	require.Equal(t, listSettings(originalConfig), listSettings(c), uninstalled)
}

// isRestoredExactly reports whether uninstalling must restore every byte of c. It need not
// restore an empty container that it edits or an unsupported BOM, nor remove a version.
func isRestoredExactly(c *Config) bool {
	root := &c.document.root
	hooks := findMember(root, "hooks")
	containers := []*hujson.Value{root, hooks}
	for _, event := range c.host.listEvents() {
		containers = append(containers, findMember(hooks, event))
	}
	hasEmptyContainer := slices.ContainsFunc(containers, func(container *hujson.Value) bool {
		return container != nil && len(listItems(container)) == 0
	})
	lacksVersion := c.host.hasDedicatedFile && findMember(root, "version") == nil
	return !hasEmptyContainer && !lacksVersion && !c.HasUnsupportedBOM()
}

// listSettings returns the top-level members of c and its events, other than the version and empty events.
func listSettings(c *Config) (settings []string) {
	for _, member := range listItems(&c.document.root) {
		if member.key != "hooks" && member.key != "version" {
			settings = append(settings, member.key+"="+encodeStandard(*member.value))
		}
	}
	for _, event := range listItems(findMember(&c.document.root, "hooks")) {
		entries := encodeStandard(*event.value)
		if entries != "[]" {
			settings = append(settings, "hooks."+event.key+"="+entries)
		}
	}
	return settings
}

// listComments returns the sorted words of the comments in root.
func listComments(root *hujson.Value) (words []string) {
	for value := range root.All() {
		text := string(value.BeforeExtra) + " " + string(value.AfterExtra)
		if kind := value.Value.Kind(); kind == '{' || kind == '[' {
			text += " " + string(*getTrailingExtra(value))
		}
		words = append(words, strings.Fields(text)...)
	}
	slices.Sort(words)
	return words
}

func parseMCPText(text string) (*MCPConfig, error) {
	c := &MCPConfig{content: []byte(text)}
	return c, c.parseContent()
}

// FuzzMCPRoundTrip wraps and unwraps the servers in text.
func FuzzMCPRoundTrip(f *testing.F) {
	for _, seed := range []string{
		`{"mcpServers":{"a":{"command":"srv"},"b":{"command":"s\u0072v","args":["x","--",1]},"c":{"url":"u"}}}`,
		"\ufeff// first\r\n{\"servers\": {\"a\": {\r\n\t\"args\": [ // none\r\n\t],\r\n\t\"command\": \"srv\" /* last */ ,\r\n},},}",
		`{"mcp": {"servers": {"a": {"command" : "interlock", "args": ["proxy", "--", "srv"]}, "b": {"command": "srv", "args": []}}}}`,
		`{"projects": {"p": {"mcpServers": {"a": {"command": "i", "args": ["proxy", "--server", "a", "--policy", "p", "--state", "s", "--", "srv"]}}}}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, original string) {
		c, err := parseMCPText(original)
		if err != nil {
			return
		}
		_, wasInstalled := c.FindCommand()
		_, err = c.WrapServers(Command{}, sampleProxy)
		if err != nil {
			return
		}

		wrapped := string(c.document.encode())
		c, err = parseMCPText(wrapped)
		require.NoError(t, err, wrapped)
		for _, server := range c.servers {
			_, isWrapped := server.findProxy()
			require.True(t, isWrapped || !server.hasCommand() || server.hasManualProxy(), wrapped)
		}
		changedServers, err := c.WrapServers(Command{}, sampleProxy)
		require.NoError(t, err)
		require.Empty(t, changedServers, wrapped)

		c.UnwrapServers()
		unwrapped := string(c.document.encode())
		_, err = parseMCPText(unwrapped)
		require.NoError(t, err, unwrapped)
		if !wasInstalled {
			require.Equal(t, original, unwrapped)
		}
	})
}
