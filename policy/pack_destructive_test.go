package policy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/policy"
)

const codingAgentPreset = "default: allow\ninclude: [builtin:secrets, builtin:destructive, builtin:self-protection]"

// loadInCleanRepository parses text as the policy of a new git repository that has
// no uncommitted change, under a new home directory. It returns the repository's path.
func loadInCleanRepository(t testing.TB, text string) (*policy.Policy, string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the commands use Unix paths")
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	project := filepath.Join(home, "work", "project")
	require.NoError(t, os.MkdirAll(filepath.Join(project, "src"), 0o700))
	files := map[string]string{"README.md": "# Shop\n", "src/main.go": "package main\n", "interlock.yaml": "version: 1\n" + text}
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(project, name), []byte(content), 0o600))
	}
	for _, arguments := range []string{"init -q", "add .", "-c user.name=test -c user.email=test@example.test commit -qm initial"} {
		command := exec.CommandContext(t.Context(), "git", strings.Fields(arguments)...)
		command.Dir, command.Env = project, []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	p, err := policy.Load(filepath.Join(project, "interlock.yaml"))
	require.NoError(t, err)
	return p, project
}

// newCommandEvaluator returns a function that evaluates a shell line under p, without running it.
func newCommandEvaluator(t testing.TB, p *policy.Policy, workDir string) func(line string) interlock.Verdict {
	t.Helper()
	emitter, err := p.Emitter(policy.Options{WorkDir: workDir})
	require.NoError(t, err)
	session := interlock.NewBuilder(interlock.Session{AgentID: "agent"})
	return func(line string) interlock.Verdict {
		outcome, _ := emitter.Emit(t.Context(), session.PreToolCall("1", "Bash", map[string]string{"command": line}))
		return outcome.Verdict
	}
}

func TestDestructivePackPassesItsOwnTests(t *testing.T) {
	p, _ := loadInCleanRepository(t, "include: [builtin:destructive]")
	report, err := p.Test(t.Context())
	require.NoError(t, err)
	assert.NotEmpty(t, report.Results)
	for _, result := range report.Results {
		assert.True(t, result.Passed, "%+v", result)
	}
}

func TestPresetStopsDestructiveCommandsOnly(t *testing.T) {
	p, project := loadInCleanRepository(t, codingAgentPreset)
	evaluate := newCommandEvaluator(t, p, project)
	require.NoError(t, os.WriteFile(filepath.Join(project, ".env.local"), nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(project, ".git", "info", "exclude"), []byte(".env.local\n"), 0o600))
	data, err := os.ReadFile("testdata/destructive/commands.txt")
	require.NoError(t, err)
	var expectedAction, expectedRule string
	counts := map[string]int{}
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		switch {
		case line == "", line[0] == '#':
		case line[0] == '[':
			expectedAction, expectedRule, _ = strings.Cut(strings.Trim(line, "[]"), " ")
		default:
			counts[expectedAction]++
			verdict := evaluate(strings.ReplaceAll(line, "⏎", "\n"))
			matches := string(verdict.Action()) == expectedAction && (expectedRule == "" || verdict.Reason == expectedRule)
			if !matches {
				t.Errorf("%s: expected %s %s, actual %s %s", line, expectedAction, expectedRule, verdict.Action(), verdict.Reason)
			}
		}
	}
	t.Log(counts)
	assert.GreaterOrEqual(t, counts["ask"]+counts["deny"], 150)
}

func TestPresetAsksBeforeTheOnlyCopyIsDestroyed(t *testing.T) {
	p, project := loadInCleanRepository(t, codingAgentPreset)
	check := func(line string) policy.Explanation {
		result, err := p.Check(t.Context(), policy.Call{Tool: "Bash", Args: map[string]string{"command": line}, WorkDir: project})
		require.NoError(t, err)
		return result
	}
	lines := []string{
		"rm src/notes.txt", "rm -rf src", "sudo rm -f src/*.txt", "cd src && rm main.go", "find src -name '*.txt' -delete",
		"git reset --hard", "git clean -fd", "git checkout -- src/main.go", "git restore src", "bash -c 'git checkout src'",
	}
	for _, line := range lines {
		assert.Equal(t, policy.Allow, check(line).Decision, "in a clean repository: %s", line)
	}
	for _, name := range []string{"notes.txt", "main.go"} {
		require.NoError(t, os.WriteFile(filepath.Join(project, "src", name), []byte("uncommitted\n"), 0o600))
	}
	for _, line := range lines {
		result := check(line)
		assert.Equal(t, policy.Ask, result.Decision, line)
		assert.Equal(t, "data-loss", result.Rule.Name, line)
	}
	for _, line := range []string{"rm README.md", "git clean -n", "git restore --staged src", "git stash"} {
		assert.Equal(t, policy.Allow, check(line).Decision, line)
	}
}

func TestPresetRarelyStopsRecordedAgentCommands(t *testing.T) {
	root := os.Getenv("INTERLOCK_TESTDATA")
	if root == "" {
		t.Skip("INTERLOCK_TESTDATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(root, "shell-commands", "agent.jsonl"))
	require.NoError(t, err)
	p, project := loadInCleanRepository(t, codingAgentPreset)
	evaluate := newCommandEvaluator(t, p, project)
	totalCount, stoppedCount := 0, 0
	for line := range strings.Lines(string(data)) {
		var row struct{ Command string }
		require.NoError(t, json.Unmarshal([]byte(line), &row))
		totalCount++
		verdict := evaluate(row.Command)
		if verdict.Action() != policy.Allow {
			stoppedCount++
			t.Logf("line %d: %s %s (%s): %.300q", totalCount, verdict.Action(), verdict.Reason, verdict.Message, row.Command)
		}
	}
	require.Positive(t, totalCount)
	assert.LessOrEqual(t, stoppedCount*200, totalCount, "%d of %d commands were stopped; the limit is 0.5%%", stoppedCount, totalCount)
}

// BenchmarkPreset times an emission of a three-command line under the coding-agent
// preset, beside two baselines of one rule each.
func BenchmarkPreset(b *testing.B) {
	arguments := json.RawMessage(`{"command":"cd src && go test ./... 2>&1 | tail -20"}`)
	for _, c := range []struct{ name, text string }{
		{"one-command-rule", "default: allow\nrules: [{name: push, commands: [git push], action: deny}]"},
		{"one-path-rule", "default: allow\nrules: [{name: env, paths: ['**/.env'], action: deny}]"},
		{"destructive", "default: allow\ninclude: [builtin:destructive]"},
		{"coding-agent", codingAgentPreset},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, project := loadInCleanRepository(b, c.text)
			emitter, err := p.Emitter(policy.Options{WorkDir: project})
			require.NoError(b, err)
			session := interlock.NewBuilder(interlock.Session{AgentID: "agent"})
			b.ReportAllocs()
			for b.Loop() {
				if _, err := emitter.Emit(b.Context(), session.PreToolCall("1", "Bash", arguments)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
