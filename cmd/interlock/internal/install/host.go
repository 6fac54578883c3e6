// Package install adds Interlock's hooks to a coding agent's configuration and its
// proxies to an MCP client's, removes them, and diagnoses them.
package install

import "time"

// hookTimeout is how long a host waits for a hook command. The command's own deadline is shorter.
const hookTimeout = 30 * time.Second

// A host describes the hook configuration of one coding agent. Paths use slashes.
type host struct {
	name string

	// projectFile holds a project's hooks. It starts at the project directory.
	projectFile string
	// usesRepositoryRoot specifies that the project directory is the root of the
	// git repository, if there is one, instead of the working directory.
	usesRepositoryRoot bool
	// userFile holds the user's hooks. It starts at the user directory, which is
	// homeSubdirectory in the home directory unless directoryVariable is set.
	userFile         string
	homeSubdirectory string
	// directoryVariable is the environment variable that replaces the user directory
	// or, if variableIsHome is true, the home directory.
	directoryVariable string
	variableIsHome    bool

	preEvent   string
	postEvents []string

	// hasDedicatedFile specifies Copilot's format: a versioned file that Interlock
	// names, whose events list handlers instead of matcher groups.
	hasDedicatedFile bool
	acceptsComments  bool
	acceptsBOM       bool // otherwise the host ignores or rejects a file with a byte-order mark
	timeoutUnit      time.Duration
	// onFailureEvents are the events whose handlers accept onFailure.
	onFailureEvents []string

	// projectSettings and userSettings are the files that can disable hooks, highest precedence first.
	projectSettings, userSettings []string
	// findSwitch reads the setting that disables hooks from the content of such a file.
	findSwitch func(content []byte) hookSwitch

	// steps are what the user must do after any installation, and projectSteps after a project's.
	steps, projectSteps []string
}

var hosts = []host{
	{
		name: "claude",
		// Unlike settings.json, this file is not shared, so it can hold one machine's paths.
		projectFile: ".claude/settings.local.json",
		userFile:    "settings.json", homeSubdirectory: ".claude", directoryVariable: "CLAUDE_CONFIG_DIR",
		preEvent: "PreToolUse", postEvents: []string{"PostToolUse", "PostToolUseFailure"},
		acceptsBOM: true, timeoutUnit: time.Second, onFailureEvents: []string{"PreToolUse", "PostToolUse", "PostToolUseFailure"},
		projectSettings: []string{".claude/settings.local.json", ".claude/settings.json"},
		userSettings:    []string{"settings.json"},
		findSwitch:      findDisableAllHooks,
	},
	{
		name:        "codex",
		projectFile: ".codex/hooks.json",
		userFile:    "hooks.json", homeSubdirectory: ".codex", directoryVariable: "CODEX_HOME",
		preEvent: "PreToolUse", postEvents: []string{"PostToolUse"},
		timeoutUnit: time.Second, onFailureEvents: []string{"PreToolUse", "PostToolUse"},
		projectSettings: []string{".codex/config.toml"},
		userSettings:    []string{"config.toml"},
		findSwitch:      findCodexFeature,
		steps:           []string{"In codex, run /hooks and trust both Interlock hooks. It silently skips a hook that is not trusted."},
		projectSteps:    []string{"Trust this directory when codex asks. It loads a project's hooks only in a trusted directory."},
	},
	{
		name:        "gemini",
		projectFile: ".gemini/settings.json",
		userFile:    "settings.json", homeSubdirectory: ".gemini", directoryVariable: "GEMINI_CLI_HOME", variableIsHome: true,
		preEvent: "BeforeTool", postEvents: []string{"AfterTool"},
		acceptsComments: true, timeoutUnit: time.Millisecond,
		projectSettings: []string{".gemini/settings.json"},
		userSettings:    []string{"settings.json"},
		findSwitch:      findGeminiHooksConfig,
		projectSteps:    []string{"Start gemini in this directory, and trust it. It skips a project's hooks in an untrusted directory, and in a subdirectory."},
	},
	{
		name:        "copilot",
		projectFile: ".github/hooks/interlock.json", usesRepositoryRoot: true,
		userFile: "hooks/interlock.json", homeSubdirectory: ".copilot", directoryVariable: "COPILOT_HOME",
		preEvent: "preToolUse", postEvents: []string{"postToolUse"},
		hasDedicatedFile: true, timeoutUnit: time.Second,
		projectSettings: []string{".github/copilot/settings.local.json", ".github/copilot/settings.json"},
		userSettings:    []string{"settings.json", "config.json"},
		findSwitch:      findDisableAllHooks,
		projectSteps: []string{
			"Trust this directory when copilot asks. In any other, \"copilot -p\" skips a project's hooks unless GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true.",
		},
	},
	{
		name:        "qwen",
		projectFile: ".qwen/settings.json",
		userFile:    "settings.json", homeSubdirectory: ".qwen", directoryVariable: "QWEN_HOME",
		preEvent: "PreToolUse", postEvents: []string{"PostToolUse", "PostToolUseFailure"},
		acceptsComments: true, acceptsBOM: true, timeoutUnit: time.Second,
		// On any other event, onFailure causes a warning at each start.
		onFailureEvents: []string{"PreToolUse", "PostToolUse"},
		projectSettings: []string{".qwen/settings.json"},
		userSettings:    []string{"settings.json"},
		findSwitch:      findDisableAllHooks,
		projectSteps: []string{
			"Start qwen in this directory, and approve the hooks when it asks. It skips a project's hooks in a subdirectory.",
			"Before you use \"qwen -p\", set security.folderTrust.enabled in your user settings and trust this directory, or it can skip the hooks.",
		},
	},
}

// listEvents returns the names of the events that Interlock handles, the pre-tool event first.
func (h *host) listEvents() []string {
	return append([]string{h.preEvent}, h.postEvents...)
}
