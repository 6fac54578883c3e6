package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/interlock/interlock"
)

// The variables that an entry of a rule's "paths" can be.
const (
	policyVariable  = "$policy"  // the top file and the files that it includes
	stateVariable   = "$state"   // [Options.StateDir]
	programVariable = "$program" // this process's executable
)

// hostDirectoryVariables are the environment variables that move a coding agent's
// configuration. An entry of "paths" can start with one, as in "$CODEX_HOME/hooks.json".
var hostDirectoryVariables = []string{"$CLAUDE_CONFIG_DIR", "$CODEX_HOME", "$COPILOT_HOME", "$GEMINI_CLI_HOME", "$QWEN_HOME"}

// testStateDir is the state directory of a policy's tests. Nothing is stored there.
const testStateDir = "/interlock-test-state"

func isPathVariable(pattern string) bool {
	firstElement, _, _ := strings.Cut(pattern, "/")
	return pattern == policyVariable || pattern == stateVariable || pattern == programVariable ||
		slices.Contains(hostDirectoryVariables, firstElement)
}

// expandPathVariables returns patterns with each variable replaced by patterns for its paths.
// An empty stateDir or environment variable has none. It does not modify patterns.
func expandPathVariables(patterns, policyFiles []string, stateDir string) ([]string, error) {
	if !slices.ContainsFunc(patterns, isPathVariable) {
		return patterns, nil
	}
	var expanded []string
	for _, pattern := range patterns {
		if !isPathVariable(pattern) {
			expanded = append(expanded, pattern)
			continue
		}
		variable, relativePattern, _ := strings.Cut(pattern, "/")
		for _, path := range listVariablePaths(variable, policyFiles, stateDir) {
			if path == "" {
				continue
			}
			absolute, err := filepath.Abs(path)
			if err != nil {
				return nil, fmt.Errorf("policy: resolve %s, which is %q: %w", variable, path, err)
			}
			expanded = append(expanded, escapeGlob(absolute)+relativePattern)
		}
	}
	return expanded, nil
}

// listVariablePaths returns the paths that variable names. An unknown path is empty.
func listVariablePaths(variable string, policyFiles []string, stateDir string) []string {
	switch variable {
	case policyVariable:
		return policyFiles
	case stateVariable:
		return []string{stateDir}
	case programVariable:
		return []string{findProgram()}
	default:
		return []string{os.Getenv(strings.TrimPrefix(variable, "$"))}
	}
}

// findProgram returns the path of this process's executable, or "" if the system does not report it.
func findProgram() string {
	path, _ := os.Executable()
	return path
}

// escapeGlob returns the pattern that matches path and what is inside it.
func escapeGlob(path string) string {
	var pattern strings.Builder
	for _, b := range []byte(filepath.ToSlash(path)) {
		switch {
		case strings.IndexByte(`*?[{}\`, b) < 0:
			pattern.WriteByte(b)
		case filepath.Separator == '\\': // a backslash cannot escape
			pattern.Write([]byte{'[', b, ']'})
		default:
			pattern.Write([]byte{'\\', b})
		}
	}
	return pattern.String() + "/"
}

// expandTestVariables returns a test's arguments with each string "$policy" replaced
// by the top file, "$program" by the executable, and a leading "$state/" by testStateDir.
func (p *Policy) expandTestVariables(args any) any {
	value, isValue := args.(interlock.Value)
	if !isValue || !strings.Contains(value.String(), `"$`) {
		return args
	}
	topFile, _ := json.Marshal(p.files[0]) // a string always encodes
	program, _ := json.Marshal(findProgram())
	replacer := strings.NewReplacer(
		`:"`+policyVariable+`"`, ":"+string(topFile),
		`:"`+programVariable+`"`, ":"+string(program),
		`:"`+stateVariable+"/", `:"`+testStateDir+"/",
	)
	return json.RawMessage(replacer.Replace(value.String()))
}
