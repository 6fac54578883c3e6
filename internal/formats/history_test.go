package formats

import (
	"bytes"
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
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

var historyDirectory = flag.String("write-history", "", "a new directory for a sample store that has a history of approvals")

const historyPolicy = `version: 1
rules:
  - {name: payments, tools: [pay], action: ask}
  - {name: large, tools: [pay], when: args.amount > 1000, action: ask, approvers: 2}
`

// A historyFixture makes one agent session's payments.
type historyFixture struct {
	t       *testing.T
	queue   *approval.Queue
	emitter *interlock.Emitter
	guard   *guard.Guard
}

func newHistoryFixture(t *testing.T, s store.Store) *historyFixture {
	f := &historyFixture{t: t, queue: approval.NewQueue(approval.Config{Store: s})}
	f.emitter = must(must(policy.Parse("interlock.yaml", []byte(historyPolicy))).Emitter(policy.Options{Resolver: f.queue}))
	f.guard = guard.New(f.emitter, interlock.NewBuilder(interlock.Session{AgentID: "team/support", ID: "s1"}))
	return f
}

// beginPayment returns the id of the request that the call waits for, or the arguments that it may run with.
func (f *historyFixture) beginPayment(amount string) string {
	call, err := f.guard.Begin(f.t.Context(), interlock.ToolCall{Name: "pay", Args: json.RawMessage(`{"amount":` + amount + `}`)})
	if id, isPending := approval.PendingID(err); isPending {
		return id
	}
	require.NoError(f.t, err)
	return call.Args().String()
}

// writeHistorySamples exports a store with a call that awaits its outcome, a revoked
// answer, an edit that raised its request's requirement, and one that needs a second request.
func writeHistorySamples(t *testing.T, dir string) {
	ctx, s := t.Context(), store.NewMemory()
	f := newHistoryFixture(t, s)
	id := must(f.queue.Approve(ctx, f.beginPayment("1"), approval.Answer{By: "on-call", Remember: true})).ID
	f.beginPayment("1")
	must(f.queue.Revoke(ctx, id, approval.Answer{By: "finance"}))
	must(f.queue.Approve(ctx, f.beginPayment("2"), approval.Answer{By: "on-call", Edit: must(interlock.NewValue(map[string]int{"amount": 2000})), Emitter: f.emitter}))
	must(f.queue.Approve(ctx, f.beginPayment("3"), approval.Answer{By: "on-call", Edit: must(interlock.NewValue(map[string]int{"amount": 3000}))}))
	must(f.queue.Approve(ctx, f.beginPayment("3"), approval.Answer{By: "on-call"}))
	var export bytes.Buffer
	require.NoError(t, store.Export(ctx, s, &export))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "state.jsonl"), export.Bytes(), 0o600))
}

func assertHistorySamplesOpen(t *testing.T, dir string) {
	ctx, s := t.Context(), store.NewMemory()
	require.NoError(t, store.Import(ctx, s, bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "state.jsonl"))))))
	f := newHistoryFixture(t, s)
	history := must(f.queue.ListHistory(ctx, approval.Query{})).Items
	require.Len(t, history, 2)
	assert.Equal(t, approval.RunWaiting, history[0].Run.Status)
	assert.Equal(t, "finance", history[1].Revoked.By)
	require.NoError(t, f.queue.RecordOutcome(ctx, "team/support", history[1].Run.DecisionID, guard.Succeeded))
	assert.EqualValues(t, guard.Succeeded, must(f.queue.Get(ctx, history[1].ID)).Run.Status)

	for _, r := range must(f.queue.List(ctx, approval.Pending)) {
		must(f.queue.Approve(ctx, r.ID, approval.Answer{By: "finance", Revision: r.Revision}))
	}
	assert.JSONEq(t, `{"amount":2000}`, f.beginPayment("2"))
	assert.JSONEq(t, `{"amount":3000}`, f.beginPayment("3"))
}

func TestHistorySamplesOpen(t *testing.T) {
	dir := createSampleDirectory(t, *historyDirectory)
	synctest.Test(t, func(t *testing.T) { writeHistorySamples(t, dir) })
	stored := must(filepath.Glob("testdata/history*"))
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		synctest.Test(t, func(t *testing.T) { assertHistorySamplesOpen(t, dir) })
	}
}
