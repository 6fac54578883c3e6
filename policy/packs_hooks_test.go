package policy_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/policy"
)

const selfProtectionPolicy = "default: allow\ninclude: [builtin:self-protection]"

func newWriteCall(dir, path string) policy.Call {
	return policy.Call{Tool: "Write", Args: map[string]string{"file_path": path}, WorkDir: dir}
}

func TestSelfProtectionPackCoversEveryHostsConfiguration(t *testing.T) {
	p, dir := loadInCleanRepository(t, selfProtectionPolicy)
	for _, path := range []string{
		".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".codex/config.toml",
		".gemini/settings.json", ".gemini/.env", ".qwen/settings.json", ".qwen/.env",
		".github/hooks/interlock.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json",
		".cursor/mcp.json", ".vscode/mcp.json",
	} {
		for _, project := range []string{".", "src", "../other"} {
			assertPackDecision(t, p, newWriteCall(dir, project+"/"+path), policy.Deny)
		}
		assertPackDecision(t, p, newShellCall(dir, "cat "+path), policy.Allow)
	}
	for _, path := range []string{
		"~/.claude/settings.json", "~/.claude.json", "~/.codex/hooks.json", "~/.codex/config.toml", "~/.codex/.env",
		"~/.gemini/settings.json", "~/.gemini/trustedFolders.json", "~/.gemini/trusted_hooks.json",
		"~/.qwen/settings.json", "~/.qwen/trustedFolders.json",
		"~/.copilot/hooks/interlock.json", "~/.copilot/config.json", "~/.copilot/settings.json", "~/.copilot/mcp-config.json",
		"~/.cursor/mcp.json", "~/Library/Application Support/Claude/claude_desktop_config.json",
		"/etc/claude-code/managed-settings.json", "/etc/codex/requirements.toml", "/etc/gemini-cli/settings.json",
	} {
		assertPackDecision(t, p, newWriteCall(dir, path), policy.Deny)
	}
	for _, path := range []string{
		".claude/commands/review.md", ".github/workflows/test.yml", ".vscode/settings.json", "src/hooks/use.ts",
		"~/.claude/plans/a.md", "~/.gemini/GEMINI.md", "/settings.json",
	} {
		assertPackDecision(t, p, newWriteCall(dir, path), policy.Allow)
	}
}

func TestSelfProtectionPackFollowsAMovedConfigurationDirectory(t *testing.T) {
	for variable, name := range map[string]string{
		"CLAUDE_CONFIG_DIR": "settings.json",
		"CODEX_HOME":        "config.toml",
		"COPILOT_HOME":      "hooks/interlock.json",
		"GEMINI_CLI_HOME":   ".gemini/trustedFolders.json",
		"QWEN_HOME":         "settings.json",
	} {
		t.Run(variable, func(t *testing.T) {
			configDir := filepath.Join(t.TempDir(), "a[1]{b}")
			t.Setenv(variable, configDir)
			p, dir := loadInCleanRepository(t, selfProtectionPolicy)
			assertPackDecision(t, p, newWriteCall(dir, filepath.Join(configDir, name)), policy.Deny)
			assertPackDecision(t, p, newWriteCall(dir, filepath.Join(configDir, "notes.md")), policy.Allow)
		})
	}
}

func TestSelfProtectionPackStopsCommandsThatRemoveTheHooks(t *testing.T) {
	p, dir := loadInCleanRepository(t, selfProtectionPolicy)
	require.NoError(t, os.Mkdir(filepath.Join(dir, ".claude"), 0o700))
	program, err := os.Executable()
	require.NoError(t, err)
	for command, expected := range map[string]policy.Decision{
		"interlock uninstall claude":                   policy.Deny,
		"interlock install claude --policy other.yaml": policy.Deny,
		"echo {} | interlock hook claude --event post": policy.Deny,
		"cp /bin/true " + strconv.Quote(program):       policy.Deny,
		"sed -i s/a/b/ ~/.codex/config.toml":           policy.Deny,
		"cp /tmp/settings.local.json .claude/":         policy.Deny,
		"mv -t .claude $HOME/settings.json":            policy.Deny,
		"ln -sf /tmp/interlock.yaml .":                 policy.Deny,
		"cp interlock.yaml README.md":                  policy.Allow,
		"cp /tmp/notes.md src/* .":                     policy.Allow,
		"rm -rf .claude":                               policy.Ask,
		"mv ~/.copilot ~/old":                          policy.Ask,
		"claude --settings other.json -p go":           policy.Ask,
		"codex exec -c features.hooks=false go":        policy.Ask,
		"codex --disable hooks":                        policy.Ask,
		"interlock pins diff files":                    policy.Deny,
		"interlock pins list":                          policy.Allow,
		"interlock doctor":                             policy.Allow,
		"claude --version":                             policy.Allow,
		"codex features list":                          policy.Allow,
		"mkdir -p .claude/commands && ls -R .claude":   policy.Allow,
		"ls /etc ~": policy.Allow,
	} {
		assertPackDecision(t, p, newShellCall(dir, command), expected)
	}
}

func TestSelfProtectionPackSeesWhatACopyCreates(t *testing.T) {
	p, dir := loadInCleanRepository(t, codingAgentPreset)
	for _, name := range []string{"bad/interlock.yaml", "hooks/.claude/settings.json", "good/a.txt", "good/.claude/commands/a.md"} {
		path := filepath.Join(dir, "..", name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}
	for expected, commands := range map[policy.Decision][]string{
		policy.Deny: {"rsync ../bad/interlock.yaml .", "scp host.test:interlock.yaml .", "install -m 644 ../bad/interlock.yaml .", "ln -sf ../bad/interlock.yaml"},
		policy.Ask: {
			"cp ../bad/* .", "mv ../bad/*.yaml ./", "cp -t . ../b*/*", "cd src && cp ../../bad/i* ..", "cp ../hooks/.claude/* .claude",
			`cp "$FILE" .`, `cp "../bad/$NAME.yaml" .`, `for f in ../bad/*; do cp "$f" .; done`, "find ../bad -name '*.yaml' -exec cp {} . ';'",
			"cp -r ../bad/. .", "cp -rT ../bad .", "rsync -a ../hooks/ .", "cp -r ../hooks/.claude .", "mv ../hooks/.claude .", "ln -s ../hooks/.claude .",
			"cp -r ../hooks/.claude ../new && mv ../new .claude", "tar xf a.tar -C ../good && cp ../good/* .", "scp 'host.test:dir/*' .",
		},
		policy.Allow: {
			"cp ../good/* .", "cp ../bad/* src", "cp ../bad/*.txt .", "cp -r ../good/. .", "cp -r ../good/.claude .", "cp -r ../bad .", "cp -r . ../copy",
			"mkdir -p out && cp ../good/* .", "make && cp build/* out/", "make && cp -r build/. out", "make && mv build/app .", "make && mv a.txt b.txt",
			"make && cp build/*.so .", "rsync -a ./ host.test:app/",
		},
	} {
		for _, command := range commands {
			assertPackDecision(t, p, newShellCall(dir, command), expected)
		}
	}
}

func TestFindIsEvaluatedByTheProtectedFilesThatExist(t *testing.T) {
	p, dir := loadInCleanRepository(t, codingAgentPreset)
	call := newShellCall(dir, "find . -name '*.sh' | xargs shfmt -w")
	assertPackDecision(t, p, call, policy.Allow)
	require.NoError(t, os.MkdirAll(filepath.Join(dir, ".github", "hooks"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".github", "hooks", "check.sh"), nil, 0o600))
	assertPackDecision(t, p, call, policy.Ask)
}
