package codingagents

import (
	"encoding/json/v2"
	"fmt"
	"runtime"
	"strings"

	"github.com/tidwall/gjson"
)

// A toolCall is a call as the model makes it.
type toolCall struct {
	name      string
	arguments any
}

type object = map[string]any

func formatJSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// A host describes how to run one coding agent without a terminal, and its tools.
type host struct {
	name        string
	program     string // relative to node_modules; Node runs a .js file
	arguments   []string
	environment []string
	// newSettings returns the files that the user has before `interlock install`,
	// by path relative to HOME. They select the scripted model, trust the project
	// and add the MCP server.
	newSettings func(projectDirectory string) map[string]string
	api         modelAPI

	projectHookFile string // relative to the project
	globalHookFile  string // relative to HOME

	usesQueue               bool // an ask goes to Interlock's approval queue, not to the host's prompt
	masksFailedCommand      bool // a hook can replace the output of a command that exits non-zero
	stopsAfterFailedCommand bool // a hook cannot replace that output, but can end the turn

	// directoryArgument is the shell tool's argument for its working directory.
	directoryArgument string
	retainsDirectory  bool // a command starts in the directory that an earlier `cd` selected

	newShellCall func(command string) toolCall
	newReadCall  func(path string) toolCall
	newWriteCall func(path, content string) toolCall
	// newEditCall replaces oldLine, a complete line that occurs once in the file.
	newEditCall func(path, oldLine, newLine string) toolCall
	// newMCPCall calls a tool of the MCP server.
	newMCPCall func(tool string) toolCall
	// needsToolSearch specifies that tool_search must load an MCP tool before its first call.
	needsToolSearch bool
}

// The MCP server's name has punctuation, which some hosts replace. Its script is in the project.
const (
	mcpServerName   = "my-demo"
	mcpServerScript = "mcp-server.mjs"
)

var mcpServers = object{mcpServerName: object{"command": "node", "args": []string{mcpServerScript}}}

const fakeAPIKey = "fake-key"

// npmPlatform is the suffix of the packages that hold this machine's binaries.
var npmPlatform = "linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

var hosts = []host{claude, codex, gemini, copilot, qwen}

var claude = host{
	name:      "claude",
	program:   "@anthropic-ai/claude-code-" + npmPlatform + "/claude",
	arguments: []string{"-p", "go", "--model", "sonnet", "--permission-mode", "manual", "--allowedTools", "Bash,Read,Write,Edit,mcp__" + mcpServerName},
	environment: []string{
		"ANTHROPIC_BASE_URL=" + modelURL, "ANTHROPIC_API_KEY=" + fakeAPIKey,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1",
	},
	newSettings: func(string) map[string]string {
		return map[string]string{".claude.json": formatJSON(object{"mcpServers": mcpServers})}
	},
	newMCPCall:       func(tool string) toolCall { return toolCall{"mcp__" + mcpServerName + "__" + tool, object{}} },
	api:              messagesAPI,
	projectHookFile:  ".claude/settings.local.json",
	globalHookFile:   ".claude/settings.json",
	retainsDirectory: true,
	newShellCall:     func(command string) toolCall { return toolCall{"Bash", object{"command": command}} },
	newReadCall:      func(path string) toolCall { return toolCall{"Read", object{"file_path": path}} },
	newWriteCall: func(path, content string) toolCall {
		return toolCall{"Write", object{"file_path": path, "content": content}}
	},
	newEditCall: func(path, oldLine, newLine string) toolCall {
		return toolCall{"Edit", object{"file_path": path, "old_string": oldLine, "new_string": newLine}}
	},
}

const codexSettings = `model = "gpt-5.5"
model_provider = "local"
check_for_update_on_startup = false
web_search = "disabled"

[analytics]
enabled = false

[features]
plugins = false
apps = false
daemon_auto_start = false

[model_providers.local]
name = "local"
base_url = "` + modelURL + `/v1"
env_key = "MODEL_API_KEY"
wire_api = "responses"

[mcp_servers.` + mcpServerName + `]
command = "node"
args = ["` + mcpServerScript + `"]
required = true
startup_timeout_sec = 120

[projects.%q]
trust_level = "trusted"
`

var codex = host{
	name:    "codex",
	program: "@openai/codex/bin/codex.js",
	// The last flag stands for the user's step of trusting the hook in /hooks.
	arguments:   []string{"exec", "--skip-git-repo-check", "-s", "workspace-write", "--dangerously-bypass-hook-trust", "go"},
	environment: []string{"MODEL_API_KEY=" + fakeAPIKey},
	newSettings: func(projectDirectory string) map[string]string {
		return map[string]string{".codex/config.toml": fmt.Sprintf(codexSettings, projectDirectory)}
	},
	api:                responsesAPI,
	projectHookFile:    ".codex/hooks.json",
	globalHookFile:     ".codex/hooks.json",
	usesQueue:          true,
	masksFailedCommand: true,
	directoryArgument:  "workdir",
	newShellCall:       newCodexShellCall,
	newReadCall:        func(path string) toolCall { return newCodexShellCall("cat " + quoteShellWord(path)) },
	newWriteCall: func(path, content string) toolCall {
		return newCodexPatchCall("*** Add File: " + path + "\n+" + strings.ReplaceAll(content, "\n", "\n+"))
	},
	newEditCall: func(path, oldLine, newLine string) toolCall {
		return newCodexPatchCall("*** Update File: " + path + "\n@@\n-" + oldLine + "\n+" + newLine)
	},
	newMCPCall: func(tool string) toolCall {
		return toolCall{strings.ReplaceAll("mcp__"+mcpServerName+"/"+tool, "-", "_"), object{}}
	},
}

func newCodexShellCall(command string) toolCall {
	// After yield_time_ms, codex returns a partial result while the command still runs.
	return toolCall{"exec_command", object{"cmd": command, "login": false, "yield_time_ms": 30000}}
}

func newCodexPatchCall(hunk string) toolCall {
	return toolCall{"apply_patch", "*** Begin Patch\n" + hunk + "\n*** End Patch\n"}
}

// newGeminiSettings returns the settings that gemini and qwen share.
func newGeminiSettings(authType string, modelSettings object) string {
	settings := formatJSON(object{
		"security":   object{"auth": object{"selectedType": authType}, "folderTrust": object{"enabled": true}},
		"privacy":    object{"usageStatisticsEnabled": false},
		"telemetry":  object{"enabled": false},
		"general":    object{"enableAutoUpdate": false},
		"model":      modelSettings,
		"mcpServers": mcpServers,
	})
	return gjson.Get(settings, "@pretty").Raw
}

var gemini = host{
	name:    "gemini",
	program: "@google/gemini-cli/bundle/gemini.js",
	// The included directory is HOME. Outside its workspace, gemini rejects a file tool before any hook runs.
	arguments:   []string{"-m", "gemini-2.5-flash", "--approval-mode", "yolo", "--include-directories", "..", "-p", "go"},
	environment: []string{"GOOGLE_GEMINI_BASE_URL=" + modelURL, "GEMINI_API_KEY=" + fakeAPIKey, "GEMINI_CLI_TRUST_WORKSPACE=true"},
	newSettings: func(string) map[string]string {
		return map[string]string{".gemini/settings.json": newGeminiSettings("gemini-api-key", object{"disableLoopDetection": true})}
	},
	api:                geminiAPI,
	projectHookFile:    ".gemini/settings.json",
	globalHookFile:     ".gemini/settings.json",
	usesQueue:          true,
	masksFailedCommand: true,
	directoryArgument:  "dir_path",
	newShellCall:       func(command string) toolCall { return toolCall{"run_shell_command", object{"command": command}} },
	newReadCall:        func(path string) toolCall { return toolCall{"read_file", object{"file_path": path}} },
	newWriteCall: func(path, content string) toolCall {
		return toolCall{"write_file", object{"file_path": path, "content": content}}
	},
	newEditCall: func(path, oldLine, newLine string) toolCall {
		return toolCall{"replace", object{"file_path": path, "instruction": "Replace the line.", "old_string": oldLine, "new_string": newLine}}
	},
	newMCPCall: func(tool string) toolCall { return toolCall{"mcp_" + mcpServerName + "_" + tool, object{}} },
}

var copilot = host{
	name:      "copilot",
	program:   "@github/copilot-" + npmPlatform + "/copilot",
	arguments: []string{"-p", "go", "--allow-all-tools", "--no-auto-update", "--disable-builtin-mcps"},
	environment: []string{
		"COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false", "COPILOT_MODEL=scripted",
		"COPILOT_PROVIDER_BASE_URL=" + modelURL + "/v1", "COPILOT_PROVIDER_API_KEY=" + fakeAPIKey,
	},
	newSettings: func(projectDirectory string) map[string]string {
		return map[string]string{
			".copilot/config.json":     formatJSON(object{"trustedFolders": []string{projectDirectory}}),
			".copilot/mcp-config.json": formatJSON(object{"mcpServers": mcpServers}),
		}
	},
	api:                chatCompletionsAPI,
	projectHookFile:    ".github/hooks/interlock.json",
	globalHookFile:     ".copilot/hooks/interlock.json",
	masksFailedCommand: true,
	newShellCall: func(command string) toolCall {
		return toolCall{"bash", object{"command": command, "description": "Run a command", "initial_wait": 120}}
	},
	newReadCall: func(path string) toolCall { return toolCall{"view", object{"path": path}} },
	newWriteCall: func(path, content string) toolCall {
		return toolCall{"create", object{"path": path, "file_text": content}}
	},
	newEditCall: func(path, oldLine, newLine string) toolCall {
		return toolCall{"edit", object{"path": path, "old_str": oldLine, "new_str": newLine}}
	},
	newMCPCall: func(tool string) toolCall { return toolCall{mcpServerName + "-" + tool, object{}} },
}

var qwen = host{
	name:        "qwen",
	program:     "@qwen-code/qwen-code/cli-entry.js",
	arguments:   []string{"--approval-mode", "yolo", "-p", "go"},
	environment: []string{"OPENAI_BASE_URL=" + modelURL + "/v1", "OPENAI_API_KEY=" + fakeAPIKey, "OPENAI_MODEL=scripted"},
	newSettings: func(projectDirectory string) map[string]string {
		return map[string]string{
			".qwen/settings.json":       newGeminiSettings("openai", object{}),
			".qwen/trustedFolders.json": formatJSON(object{projectDirectory: "TRUST_FOLDER"}),
		}
	},
	api:                     chatCompletionsAPI,
	projectHookFile:         ".qwen/settings.json",
	globalHookFile:          ".qwen/settings.json",
	stopsAfterFailedCommand: true,
	directoryArgument:       "directory",
	newShellCall:            gemini.newShellCall,
	newReadCall:             gemini.newReadCall,
	newWriteCall:            gemini.newWriteCall,
	newEditCall: func(path, oldLine, newLine string) toolCall {
		return toolCall{"edit", object{"file_path": path, "old_string": oldLine, "new_string": newLine}}
	},
	newMCPCall: func(tool string) toolCall {
		return toolCall{"tool_call", object{"name": claude.newMCPCall(tool).name, "arguments": object{}}}
	},
	needsToolSearch: true,
}

// quoteShellWord returns text as one word of a POSIX shell.
func quoteShellWord(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
