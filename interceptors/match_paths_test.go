package interceptors_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/interlocktest"
)

// assertActionsInTree creates the empty files in a new project, and evaluates each line there under rule.
func assertActionsInTree(t *testing.T, rule Rule, files list, linesByAction map[Action]list) {
	t.Helper()
	project := t.TempDir()
	for _, name := range files {
		file := filepath.Join(project, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, nil, 0o600))
	}
	rules, err := NewRules(RulesConfig{Default: Allow, Dir: project, WorkDir: project, Rules: []Rule{rule}})
	require.NoError(t, err)
	for expected, lines := range linesByAction {
		for _, line := range lines {
			verdict, err := rules.Intercept(t.Context(), interlocktest.ToolCall("shell", map[string]string{"command": line}))
			require.NoError(t, err)
			assert.Equal(t, expected, verdict.Action(), line)
		}
	}
}

func TestFindExtensionMatchesExistingHiddenFiles(t *testing.T) {
	rule := Rule{Name: "env", Paths: list{"**/.env.*"}, Except: list{"**/.env.example"}, Action: Deny}
	assertActionsInTree(t, rule, list{"app/deep/.env.py", "app/a.go", "lib/a.py", ".env.example"}, map[Action]list{
		Ask: {
			"find . -name '*.py' -exec cat {} +", "find app -iname '*.PY' | xargs cat", "cd app && cat $(find . -name '*.py')",
			"find . -name '*.py' -delete", "find -L lib -name '*.py' | xargs cat", `find "$DIR" -name '*.py' | xargs cat`,
			"find a* -name '*.py' | xargs cat",
		},
		Allow: {"find lib -name '*.py' -exec cat {} +", "find . -name '*.go' | xargs cat", "find . -name '*.example' | xargs cat"},
	})
}

func TestFindDeleteMatchesExistingFiles(t *testing.T) {
	rule := Rule{Name: "hooks", Paths: list{"ci/hooks", "policy.yaml"}, Access: AccessWrite, Action: Deny}
	assertActionsInTree(t, rule, list{"ci/hooks/a/check.sh", "ci/hooks/.b.rc", "src/a.pyc", "policy.yaml"}, map[Action]list{
		Ask: {
			"find . -name '*.sh' -delete", "find . -name '*.rc' | xargs rm", "find . -name 'pol*' -delete",
			"find . -name 'c?' -exec rm -r {} +", "find ci/hooks/a/check.sh -name '*.sh' -delete", "find . -follow -name '*.pyc' -delete",
		},
		Allow: {"find . -name '*.pyc' -delete", "find . -name __pycache__ -exec rm -r {} +"},
	})
}

func TestExceptConsidersTheContentsOfATree(t *testing.T) {
	rule := Rule{Name: "private", Paths: list{"private/**"}, Except: list{"private/*.pub", "private/open/**"}, Action: Deny}
	assertActionsInTree(t, rule, list{"private/keys.pub/id", "private/a.pub", "private/open/a/b"}, map[Action]list{
		Ask:   {"grep -r x private/keys.pub", "cp -r private/keys.pub out"},
		Allow: {"grep -r x private/a.pub", "grep -r x private/open", "ls private/keys.pub"},
	})
}

func TestQuotedTildeIsHomeWhereItMayBeExpanded(t *testing.T) {
	rules, err := NewRules(RulesConfig{Default: Allow, Dir: t.TempDir(), WorkDir: t.TempDir(), Rules: []Rule{{Name: "ssh", Paths: list{"~/.ssh"}, Action: Deny}}})
	require.NoError(t, err)
	for _, c := range []struct {
		tool     string
		command  any
		expected Action
	}{
		{"shell", "rm -r '~/.ssh'", Allow},
		{"shell", "rm -r ~/.ssh", Deny},
		{"shell", "./rm -r '~/.ssh'", Deny},
		{"shell", "unlisted '~/.ssh'", Deny},
		{"shell", list{"rm", "-r", "~/.ssh"}, Deny},
		{"shell", `pwsh -c "rm '~/.ssh'"`, Deny},
		{"powershell", "rm '~/.ssh'", Deny},
	} {
		verdict, err := rules.Intercept(t.Context(), interlocktest.ToolCall(c.tool, map[string]any{"command": c.command}))
		require.NoError(t, err)
		assert.Equal(t, c.expected, verdict.Action(), "%s %v", c.tool, c.command)
	}
}
