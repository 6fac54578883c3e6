package formats

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/gateway"
	"github.com/interlock/interlock/grant"
	"github.com/interlock/interlock/store"
	"github.com/interlock/interlock/store/embedded"
)

func TestEveryReleasesFormatsOpen(t *testing.T) {
	dirs := must(filepath.Glob("testdata/v*"))
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { assertSamplesOpen(t, dir) })
	}
}

func assertSamplesOpen(t *testing.T, dir string) {
	readSample := func(name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }
	assertAuditLog(t, filepath.Join(dir, "audit.jsonl"))
	assertCapture(t, readSample("capture.jsonl"))
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory()
		require.NoError(t, store.Import(t.Context(), s, bytes.NewReader(readSample("state.jsonl"))))
		assertState(t, s, string(readSample("grant.txt")))
	})
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "state.db")
		decompressFile(t, filepath.Join(dir, "state.db.gz"), path)
		s := must(embedded.Open(path))
		defer s.Close()
		assertState(t, s, string(readSample("grant.txt")))
	})
}

func decompressFile(t *testing.T, source, destination string) {
	decompressor := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(source)))))
	require.NoError(t, os.WriteFile(destination, must(io.ReadAll(decompressor)), 0o600))
}

func assertAuditLog(t *testing.T, path string) {
	assert.Equal(t, audit.Report{Entries: 8, Covered: 8, Files: 2}, must(audit.Verify(t.Context(), audit.VerifyConfig{Path: path})))
	var actual []string
	for e, err := range audit.Read(t.Context(), path, audit.Filter{Agent: "team/support", Session: "s1"}) {
		require.NoError(t, err)
		switch e.Kind {
		case audit.KindDecision:
			assert.Equal(t, e.Decision, e.Record.ID())
			actual = append(actual, e.Tool+" "+string(e.Result()))
		case audit.KindOutcome:
			actual = append(actual, fmt.Sprint(e.Outcome.Status, " ", e.Outcome.DurationMS))
		default:
			actual = append(actual, e.Approval.By+" "+e.Approval.Answer)
		}
	}
	assert.Equal(t, []string{"pay allow", "succeeded 1000", "read allow", "read allow", "send deny", "wire ask", "on-call approve"}, actual)
}

func assertCapture(t *testing.T, text []byte) {
	var actual []string
	for c, err := range audit.ReadCapture(bytes.NewReader(text)) {
		require.NoError(t, err)
		require.NoError(t, c.Context.Err())
		actual = append(actual, fmt.Sprint(c.Record.ToolName, " ", c.Context.Target(), " ", c.Record.Verdict.Decision))
	}
	assert.Equal(t, []string{"pay " + payment + " allow", "read {} allow", `read "text" allow`, "send {} deny", "wire " + transfer + " deny"}, actual)
}

// assertState continues from the state that writeSamples left, so each key must be found as well as read.
func assertState(t *testing.T, s store.Store, token string) {
	ctx, h := t.Context(), newHost(s, nil)
	listUsage := func() (list []string) {
		for _, u := range must(h.limiter.Usage(ctx)) {
			list = append(list, u.Kind+" "+u.Used)
		}
		return list
	}
	getReason := func(tool, args string) string {
		out, _ := h.callTool(t, tool, args)
		return out.Verdict.Reason
	}
	assert.Equal(t, []string{"calls 1", "concurrent 1", "cost 12.5", "denials 1", "repeats 1", "tokens 42", "unique 1"}, listUsage())
	assert.Equal(t, []string{"unique", "repeats", "leak", "default"},
		[]string{getReason("pay", payment), getReason("read", `{}`), getReason("send", `{}`), getReason("pay", `{"amount":1,"order":8}`)})
	require.NoError(t, h.limiter.Settle(ctx, "r1", false))
	assert.Equal(t, []string{"calls 1", "concurrent 1", "cost 1", "denials 4", "repeats 1", "tokens 42", "unique 1"}, listUsage())

	requests := must(h.queue.List(ctx, approval.Pending))
	require.Len(t, requests, 1)
	assert.Equal(t, []string{transfer, "Checked."}, []string{requests[0].Arguments.String(), requests[0].Votes[0].Reason})
	must(h.queue.Approve(ctx, requests[0].ID, approval.Answer{By: "finance"}))
	must(h.callTool(t, "wire", transfer))
	assert.Equal(t, approval.Spent, must(h.queue.Get(ctx, requests[0].ID)).Status)

	h.Builder = interlock.NewBuilder(interlock.Session{AgentID: "rogue"})
	assert.Equal(t, "stopped", getReason("other", `{}`))

	credentials := gateway.NewCredentials(s)
	list := must(credentials.List(ctx))
	require.Len(t, list, 1)
	assert.Equal(t, "On-call approver", list[0].Name+" "+string(list[0].Role))
	require.NoError(t, credentials.Revoke(ctx, "on-call"))
	assert.Empty(t, must(credentials.List(ctx)))

	_, err := h.verifier.Verify(ctx, token, grant.Call{Tool: "pay", Args: json.RawMessage(payment)})
	assert.ErrorIs(t, err, grant.Replayed)
}
