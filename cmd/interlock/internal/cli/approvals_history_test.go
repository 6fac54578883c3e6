package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/internal/testutil/clitest"
)

func TestHistoryAndRememberedReviews(t *testing.T) {
	fx := newFixture(t, "")
	rejected, remembered := fx.requestApproval(`{"amount":200}`), fx.requestApproval(`{"amount":150}`)
	fx.runCommand(0, "approvals", "reject", rejected, "--by", "finance", "--reason", "Too much")
	assert.Contains(t, fx.runCommand(2, "approvals", "approve", rejected), "This request was already rejected, by finance.")
	fx.runCommand(0, "approvals", "approve", remembered, "--by", "ops", "--remember")
	require.True(t, fx.isAllowed("refund", `{"amount":150}`))

	assert.Regexp(t, remembered+` .* spent +ops +allowed .*\n`+rejected+` .* rejected +finance +not run .* Too much`, fx.runCommand(0, "approvals", "history"))
	for flags, expected := range map[string]int{"-n 0": 2, "-n 1": 1, "--by finance": 1, "--search much": 1, "--until 7d": 0} {
		assert.Equal(t, expected, strings.Count(fx.runCommand(0, strings.Fields("approvals history --json "+flags)...), "\n"), flags)
	}

	assert.Regexp(t, remembered+` +approved +ops .* refund +large`, fx.runCommand(0, "approvals", "remembered"))
	fx.runCommand(0, "approvals", "revoke", remembered, "--by", "finance")
	assert.Empty(t, fx.runCommand(0, "approvals", "remembered"))
	assert.Contains(t, fx.runCommand(2, "approvals", "revoke", remembered), "not remembered")
	assert.Contains(t, fx.runCommand(0, "audit", "tail", "--kind", "approval"), "answer=revoke by=finance")
	assert.Regexp(t, `Revoked +by finance`, fx.runCommand(0, "approvals", "show", remembered))
	fx.requestApproval(`{"amount":151}`)
}

func TestEditIsEvaluatedByThePolicyThatAsked(t *testing.T) {
	fx := newFixture(t, "")
	policyPath := filepath.Join(fx.opts.Dir, "interlock.yaml")
	const overBudget = `{"amount":5000}`
	assert.Contains(t, fx.runCommand(2, "approvals", "approve", fx.requestApproval(`{"amount":150}`), "--edit", overBudget, "--policy", policyPath), `by the rule "spend"`)

	require.NoError(t, fx.state.Close())
	host, err := app.Open(app.Config{State: app.StateConfig{Dir: fx.state.Dir()}, PolicyPath: policyPath})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, host.Close()) })
	fx.emitter, fx.opts = host.Policy.Emitter(), clitest.Options{Dir: t.TempDir(), Env: fx.opts.Env}
	id := fx.requestApproval(`{"amount":151}`)
	assert.Contains(t, fx.runCommand(2, "approvals", "approve", id, "--edit", overBudget), `by the rule "spend"`)
	assert.Contains(t, fx.runCommand(0, "approvals", "approve", id, "--edit", `{"amount":5}`), "The policy allows the edited call.")
}
