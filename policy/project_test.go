package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/policy"
)

func TestPresumedProjectOnlyRestricts(t *testing.T) {
	p, _ := loadPackProject(t, `default: ask
rules:
  - {name: sources, tools: [Write], paths: [src/**], action: allow}
  - {name: config, paths: [deploy/**], except: [deploy/notes.md], action: deny}`)
	_, dir := loadPackProject(t, "default: ask")
	presumed, err := p.ForPresumedProject(dir)
	require.NoError(t, err)
	assertPackDecision(t, presumed, newWriteCall(dir, "deploy/app.yaml"), policy.Deny)
	assertPackDecision(t, presumed, newWriteCall(dir, "deploy/notes.md"), policy.Deny)
	assertPackDecision(t, presumed, newWriteCall(dir, "src/main.go"), policy.Ask)
	assertPackDecision(t, p, newWriteCall(dir, "deploy/app.yaml"), policy.Ask)
}
