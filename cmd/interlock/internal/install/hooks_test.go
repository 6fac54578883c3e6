package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

var testCommand = Command{Executable: "/bin/interlock", Policy: "/p/interlock.yaml", State: "/state", Root: "/p"}

// newConfig returns the unloaded project configuration of hostName, in a new project under a new home directory.
func newConfig(t *testing.T, hostName string) *Config {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the commands use Unix paths")
	}
	t.Setenv("HOME", t.TempDir())
	for _, h := range hosts {
		t.Setenv(h.directoryVariable, "")
	}
	project := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(project, ".git"), 0o700))
	c, err := Locate(hostName, false, project)
	require.NoError(t, err)
	return c
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// installHooks loads, edits and saves c, and returns the changed events.
func installHooks(t *testing.T, c *Config, command Command) []string {
	t.Helper()
	require.NoError(t, c.Load())
	changedEvents, err := c.SetHooks(command)
	require.NoError(t, err)
	require.NoError(t, c.Save())
	return changedEvents
}

func uninstallHooks(t *testing.T, c *Config) {
	t.Helper()
	require.NoError(t, c.Load())
	require.NotEmpty(t, c.RemoveHooks())
	require.NoError(t, c.Save())
}

func TestEachHostGetsItsOwnFormat(t *testing.T) {
	formatLine := func(hostName, event string) string {
		return `"'/bin/interlock' hook ` + hostName + ` --event ` + event + ` --policy '/p/interlock.yaml' --state '/state' --root '/p'"`
	}
	formatGroup := func(hostName, event, fields string) string {
		return `[{"matcher": "*", "hooks": [{"type": "command", "command": ` + formatLine(hostName, event) + `, ` + fields + `}]}]`
	}
	const blocking = `"timeout": 30, "onFailure": "block"`
	formatEvents := func(hostName string, postEvents ...string) string {
		text := `{"hooks": {"PreToolUse": ` + formatGroup(hostName, "pre", blocking)
		for _, event := range postEvents {
			text += `, "` + event + `": ` + formatGroup(hostName, "post", blocking)
		}
		return text + "}}"
	}
	for hostName, expected := range map[string]string{
		"claude": formatEvents("claude", "PostToolUse", "PostToolUseFailure"),
		"qwen": `{"hooks": {"PreToolUse": ` + formatGroup("qwen", "pre", blocking) + `, "PostToolUse": ` + formatGroup("qwen", "post", blocking) +
			`, "PostToolUseFailure": ` + formatGroup("qwen", "post", `"timeout": 30`) + `}}`,
		"codex": formatEvents("codex", "PostToolUse"),
		"gemini": `{"hooks": {"BeforeTool": ` + formatGroup("gemini", "pre", `"timeout": 30000`) +
			`, "AfterTool": ` + formatGroup("gemini", "post", `"timeout": 30000`) + `}}`,
		"copilot": `{"version": 1, "hooks": {"preToolUse": [{"type": "command", "timeoutSec": 30, "bash": ` + formatLine("copilot", "pre") +
			`}], "postToolUse": [{"type": "command", "timeoutSec": 30, "bash": ` + formatLine("copilot", "post") + `}]}}`,
	} {
		t.Run(hostName, func(t *testing.T) {
			c := newConfig(t, hostName)
			assert.NotEmpty(t, installHooks(t, c, testCommand))
			installed := readFile(t, c.Path)
			assert.JSONEq(t, expected, installed)
			assert.Empty(t, installHooks(t, c, testCommand))
			assert.Equal(t, installed, readFile(t, c.Path))

			uninstallHooks(t, c)
			if hostName == "copilot" {
				assert.NoFileExists(t, c.Path)
			} else {
				assert.Equal(t, "{}\n", readFile(t, c.Path))
			}
		})
	}
}

func TestUninstallRestoresEveryByte(t *testing.T) {
	const otherGroup = `{"matcher": "x", "hooks": [{"type": "command", "command": "other hook qwen"}]}`
	for name, original := range map[string]string{
		"empty object":     "{}",
		"one line":         `{"b":1e3,"a":"\u00e9"}`,
		"tabs":             "{\n\t\"b\": 12345678901234567890\n}\n",
		"mark and CRLF":    "\ufeff{\r\n    \"b\": 1 // last\r\n}\r\n\r\n",
		"comments":         "// first\n{\n  /* a */ \"a\": \"//\", // b\n  \"b\": 2 /* c */\n  // d\n} // last",
		"only a comment":   "{\n  // none yet\n}\n",
		"other hooks":      "{\n  \"hooks\": {\n    \"PreToolUse\": [\n      " + otherGroup + " // mine\n    ]\n  },\n  \"z\": null\n}\n",
		"inline hooks":     "{\n  \"hooks\": {\"PostToolUse\": [" + otherGroup + ", 7]}\n}",
		"commented event":  "{\n  \"hooks\": {\n    \"PostToolUse\": [\n      // off\n    ]\n  }\n}\n",
		"escaped key":      "{\n  \"hook\\u0073\": {\n    \"Other\": []\n  }\n}\n",
		"space before end": `{ "a": 1 }`,
	} {
		t.Run(name, func(t *testing.T) {
			c := newConfig(t, "qwen")
			writeFile(t, c.Path, original)
			installHooks(t, c, testCommand)
			installed := readFile(t, c.Path)
			if strings.Contains(original, "\r\n") {
				assert.Equal(t, strings.Count(installed, "\n"), strings.Count(installed, "\r\n"))
			}
			assert.Empty(t, installHooks(t, c, testCommand), installed)
			uninstallHooks(t, c)
			assert.Equal(t, original, readFile(t, c.Path))
		})
	}
}

func TestInstallFollowsTheFilesIndentation(t *testing.T) {
	c := newConfig(t, "gemini")
	writeFile(t, c.Path, "{\n\t\"a\": 1 // note\n}\n")
	installHooks(t, c, testCommand)
	const expectedStart = "{\n\t\"a\": 1, // note\n\t\"hooks\": {\n\t\t\"BeforeTool\": [\n\t\t\t{\n\t\t\t\t\"matcher\": \"*\",\n"
	assert.Regexp(t, `(?s)^\Q`+expectedStart+`\E.*\n\t\t\t}\n\t\t]\n\t}\n}\n$`, readFile(t, c.Path))
}

func TestInstallRepairsItsOwnHandlersOnly(t *testing.T) {
	c := newConfig(t, "codex")
	writeFile(t, c.Path, `{"hooks": {
		"PreToolUse": [
			{"matcher": "Bash", "hooks": [{"command": "interlock hook codex"}, {"command": "lint"} , {"command": "interlock hook codex"}]},
			{"hooks": [{"command": "/old/renamed hook codex --event=pre --policy /a --state /b"}]},
			{"hooks": [{"command": "echo interlock hook codex"}, {"command": "interlock hook codex | tee log"}]}],
		"PostToolUse": [{"hooks": [{"command": "/old/interlock hook codex"}]}, {"hooks": [{"command": "format"}]}]}}`)
	installHooks(t, c, testCommand)
	listCommands := func(event string) (commands []string) {
		for _, command := range gjson.Get(readFile(t, c.Path), "hooks."+event+".#.hooks.#.command|@flatten").Array() {
			commands = append(commands, command.Str)
		}
		return commands
	}
	others := []string{"lint", "echo interlock hook codex", "interlock hook codex | tee log"}
	assert.Equal(t, append(others, testCommand.formatLine("codex", preEvent)), listCommands("PreToolUse"))
	assert.Equal(t, []string{testCommand.formatLine("codex", postEvent), "format"}, listCommands("PostToolUse"))
	uninstallHooks(t, c)
	assert.Equal(t, others, listCommands("PreToolUse"))
	assert.Equal(t, []string{"format"}, listCommands("PostToolUse"))
}

func TestLoadNamesWhyAFileCannotBeEdited(t *testing.T) {
	for content, expected := range map[string]string{
		"{\n  \"a\": }":                 "line 2",
		`[]`:                            "not a JSON object",
		`{"a": [1,]}`:                   "comma before a closing bracket",
		"{} // note":                    "has comments",
		`{"hooks": {}, "hooks": {}}`:    "ambiguous",
		`{"hooks": []}`:                 `"hooks" is not an object`,
		`{"hooks": {"PreToolUse": {}}}`: `"hooks.PreToolUse" is not an array`,
		"\xff\xfe{\x00}\x00":            "UTF-16",
	} {
		c := newConfig(t, "claude")
		writeFile(t, c.Path, content)
		assert.ErrorContains(t, c.Load(), expected, content)
	}
}

func TestSavePreservesALinkAndThePermissions(t *testing.T) {
	c := newConfig(t, "claude")
	target := filepath.Join(t.TempDir(), "settings.json")
	require.NoError(t, os.MkdirAll(filepath.Dir(c.Path), 0o700))
	require.NoError(t, os.Symlink(target, c.Path))
	require.ErrorContains(t, c.Load(), "link to a missing file")

	writeFile(t, target, " \n")
	require.NoError(t, os.Chmod(target, 0o664))
	installHooks(t, c, testCommand)
	assert.Contains(t, readFile(t, target), "PreToolUse")
	info, err := os.Stat(target)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o664), info.Mode())
	entries, err := os.ReadDir(filepath.Dir(target))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestQuotedPathsSurviveTheShellAndTheParser(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it uses sh")
	}
	const path = "/a b/it's \"x\" $HOME ${HOME} `id` \\ * {a,b} é$"
	assert.NotRegexp(t, `\$[\w{]`, quotePath(path), "gemini and qwen would expand it")
	output, err := exec.CommandContext(t.Context(), "sh", "-c", "printf %s "+quotePath(path)).Output()
	require.NoError(t, err)
	assert.Equal(t, path, string(output))

	expected := Command{Executable: path, Policy: path, State: path, Root: path}
	actual, isOurs := parseCommand("qwen", expected.formatLine("qwen", preEvent))
	assert.True(t, isOurs)
	assert.Equal(t, expected, actual)
	assert.ErrorContains(t, Command{Root: "/a\nb"}.validate(), "control character")
}

func TestLocateFollowsTheHostsVariablesAndTheRepositoryRoot(t *testing.T) {
	project := newConfig(t, "copilot").projectDir
	c, err := Locate("copilot", false, filepath.Join(project, "src"))
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(project, ".github/hooks/interlock.json"), c.Path)

	for _, row := range [][3]string{
		{"claude", "CLAUDE_CONFIG_DIR", "/moved/settings.json"},
		{"codex", "CODEX_HOME", "/moved/hooks.json"},
		{"gemini", "GEMINI_CLI_HOME", "/moved/.gemini/settings.json"},
		{"copilot", "COPILOT_HOME", "/moved/hooks/interlock.json"},
		{"qwen", "QWEN_HOME", "/moved/settings.json"},
	} {
		t.Setenv(row[1], "/moved")
		c, err := Locate(row[0], true, project)
		require.NoError(t, err)
		assert.Equal(t, row[2], c.Path)
	}
}

func TestSettingsThatDisableHooksAreFound(t *testing.T) {
	const disabled, enabled = `{"disableAllHooks": true}`, `{"disableAllHooks": false}`
	for _, row := range []struct {
		hostName, userSettings, projectSettings string
		expectedCount                           int
	}{
		{"claude", "\ufeff" + disabled, "{}", 1},
		{"claude", disabled, enabled, 0},
		{"claude", enabled, disabled, 1},
		{"qwen", "{}", disabled + " // note", 1},
		{"copilot", disabled, "{", 1},
		{"gemini", `{"hooksConfig": {"enabled": false}}`, "{}", 1},
		{"gemini", `{"hooksConfig": {"disabled": ["interlock hook gemini"]}}`, `{"hooksConfig": {"enabled": true}}`, 1},
		{"gemini", `{"hooksConfig": {"disabled": ["lint"]}}`, "{}", 0},
		{"codex", "[features] # x\r\nhooks = false # y\r\n", "", 1},
		{"codex", "", "features.hooks = false", 1},
		{"codex", "[features]\n[other]\nhooks = false", "", 0},
	} {
		c := newConfig(t, row.hostName)
		writeFile(t, filepath.Join(c.userDir, c.host.userSettings[0]), row.userSettings)
		writeFile(t, filepath.Join(c.projectDir, c.host.projectSettings[0]), row.projectSettings)
		assert.Len(t, c.findDisabledHooks(), row.expectedCount, "%+v", row)
	}
}
