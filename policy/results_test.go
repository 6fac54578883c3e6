package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
)

func TestForResultsMasksAsThePolicyDoesAndAllowsNoCall(t *testing.T) {
	p, err := Parse("interlock.yaml", []byte("{version: 1, default: allow, include: builtin:destructive, redact: cards}"))
	require.NoError(t, err)
	result, err := interlock.NewValue("4242 4242 4242 4242")
	require.NoError(t, err)

	actual, err := p.ForResults().Check(t.Context(), Call{Tool: "shell", Result: result})
	require.NoError(t, err)
	assert.Equal(t, Allow, actual.Decision)
	assert.JSONEq(t, `"[REDACTED:card]"`, actual.Target.String())
	assert.Equal(t, p.digest, actual.Record.Policy)

	call := Call{Tool: "shell", Args: map[string]string{"command": "git status"}}
	for expected, evaluated := range map[Decision]*Policy{Deny: p.ForResults(), Allow: p} {
		actual, err = evaluated.Check(t.Context(), call)
		require.NoError(t, err)
		assert.Equal(t, expected, actual.Decision)
	}
}

func TestForResultsRetainsRulesThatAffectResults(t *testing.T) {
	for _, keys := range []string{"label: web", "after: web, action: deny", "set: {limit: 1}"} {
		p, err := Parse("interlock.yaml", []byte("{version: 1, rules: [{name: a, tools: fetch, "+keys+"}]}"))
		require.NoError(t, err)
		assert.Same(t, p, p.ForResults(), keys)
	}
}
