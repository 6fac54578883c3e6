package formats

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/guard"
)

var tenantDirectory = flag.String("write-tenant", "", "a new directory for a sample log that has callers, approvers and fields")

// writeTenantSamples fills dir with the log of one tenant's call, which is pending, approved and then run.
func writeTenantSamples(t *testing.T, dir string) {
	ctx := t.Context()
	log := must(audit.Open(audit.Config{Path: filepath.Join(dir, "audit.jsonl")}))
	queue := approval.NewQueue(approval.Config{})
	emitter := interlock.NewEmitter(interlock.Config{Sink: log, Resolver: queue})
	emitter.Register("ask", interlock.InterceptorFunc(func(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
		interlock.AddField(ctx, "amount", c.Args().Member("amount"))
		return interlock.Escalate("payments", ""), nil
	}))
	builder := interlock.NewBuilder(interlock.Session{AgentID: "team/support", ID: "s1", Metadata: interlock.Metadata{
		Tenant: interlock.Tenant{ID: "acme"}, Actor: interlock.Actor{ID: "u7"}, Environment: "production", Server: "shop",
	}})
	_, err := emitter.Emit(ctx, builder.PreToolCall("c1", "pay", json.RawMessage(payment)))
	id, _ := approval.PendingID(err)
	require.NoError(t, log.WriteApproval(ctx, must(queue.Approve(ctx, id, approval.Answer{By: "on-call"}))))
	paid := must(emitter.Emit(ctx, builder.PreToolCall("c2", "pay", json.RawMessage(payment)))).Record
	require.NoError(t, log.WriteOutcome(ctx, guard.Outcome{Decision: paid, DecisionID: paid.ID(), Status: guard.Succeeded}))
	for _, err := range []error{log.Close(), os.Remove(filepath.Join(dir, "audit.key")), os.Remove(filepath.Join(dir, "audit.lock"))} {
		require.NoError(t, err)
	}
}

func assertTenantSamplesOpen(t *testing.T, dir string) {
	ctx, path := t.Context(), filepath.Join(dir, "audit.jsonl")
	assert.Equal(t, audit.Report{Entries: 5, Covered: 5, Files: 1}, must(audit.Verify(ctx, audit.VerifyConfig{Path: path})))
	entries := must(audit.Last(ctx, path, 9, audit.Filter{Tenant: "acme", Actor: "u7", Environment: "production", Server: "shop"}))
	require.Len(t, entries, 4)
	expected := []audit.ApprovedRequest{{Request: entries[1].Approval.Request, Approvers: []string{"on-call"}}}
	assert.Empty(t, entries[0].Approvals)
	for _, e := range entries[2:] {
		assert.Equal(t, expected, e.Approvals)
		assert.Equal(t, "12.5", e.Fields["amount"].String())
	}
}

func TestTenantSamplesOpen(t *testing.T) {
	dir := createSampleDirectory(t, *tenantDirectory)
	synctest.Test(t, func(t *testing.T) { writeTenantSamples(t, dir) })
	stored := must(filepath.Glob("testdata/tenant*"))
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		assertTenantSamplesOpen(t, dir)
	}
}
