package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/policy"
)

func TestChecksAndTestsApplyTheCommonToolNames(t *testing.T) {
	p, dir := loadPackProject(t, `default: allow
rules: [{name: no-shell, tools: [shell], action: deny}]
tests:
  - {tool: Bash, expect: deny, rule: no-shell}
  - {tool: run_shell_command, agent: qwen, expect: deny}
  - {tool: run_shell_command, agent: claude, expect: allow}
  - {tool: Bash, agent: billing, expect: allow}
  - {tool: Bash, server: files, expect: allow}
  - {tool: Read, expect: allow}`)
	assertPackDecision(t, p, newShellCall(dir, "ls"), policy.Deny)
	assertPackDecision(t, p, policy.Call{Tool: "Bash", Agent: "billing"}, policy.Allow)
	report, err := p.Test(t.Context())
	require.NoError(t, err)
	require.Len(t, report.Results, 6)
	for _, result := range report.Results {
		assert.True(t, result.Passed, "line %d", result.Line)
	}
}
