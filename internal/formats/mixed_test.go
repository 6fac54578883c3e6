package formats

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/store"
)

var mixedDirectory = flag.String("write-mixed", "", "a new directory for samples that have both contract versions")

var specs = []interlock.Spec{interlock.Spec01, interlock.Spec08}

func newGuard(spec interlock.Spec, sink interlock.Sink, outcomes guard.OutcomeSink) *guard.Guard {
	emitter := interlock.NewEmitter(interlock.Config{Sink: sink})
	emitter.Register("allow", interceptors.AllowAll())
	builder := interlock.NewBuilder(interlock.Session{
		Spec: spec, AgentID: "team/support", ID: "s1", Metadata: interlock.Metadata{Tenant: interlock.Tenant{ID: "acme"}},
	})
	return guard.New(emitter, builder, guard.WithOutcomes(outcomes))
}

// writeMixedSamples fills dir with a decision, a capture and a suspended call of
// each contract version. The log is rotated between them, so it has a resume entry.
func writeMixedSamples(t *testing.T, dir string) {
	path, s := filepath.Join(dir, "audit.jsonl"), store.NewMemory()
	log := must(audit.Open(audit.Config{Path: path, Logger: slog.New(slog.DiscardHandler)}))
	capture := must(audit.OpenCapture(filepath.Join(dir, "capture.jsonl"), nil))
	for index, spec := range specs {
		if index == 1 {
			require.NoError(t, os.WriteFile(path+".1", must(os.ReadFile(path)), 0o600))
			require.NoError(t, os.Truncate(path, 0))
		}
		g := newGuard(spec, interlock.Sinks(log, capture), log)
		call := must(g.Begin(t.Context(), interlock.ToolCall{ID: "c1", Name: "pay", Args: json.RawMessage(payment)}))
		require.NoError(t, call.Suspend(t.Context(), s, string(spec)))
	}
	var export bytes.Buffer
	require.NoError(t, store.Export(t.Context(), s, &export))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "state.jsonl"), export.Bytes(), 0o600))
	for _, err := range []error{s.Close(), log.Close(), capture.Close(), os.Remove(filepath.Join(dir, "audit.key")), os.Remove(filepath.Join(dir, "audit.lock"))} {
		require.NoError(t, err)
	}
}

func assertMixedSamplesOpen(t *testing.T, dir string) {
	ctx, path := t.Context(), filepath.Join(dir, "audit.jsonl")
	assert.Len(t, must(audit.Verify(ctx, audit.VerifyConfig{Path: path})).Archives, 1)
	entries := must(audit.Last(ctx, path, 9, audit.Filter{}))
	require.Len(t, entries, 2)
	assert.Equal(t, []any{audit.KindResume, audit.CauseTruncated}, []any{entries[0].Kind, entries[0].Cause})
	assert.Equal(t, entries[1].Decision, entries[1].Record.ID())

	var capturedIDs, resumedIDs []string
	for c, err := range audit.ReadCapture(bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "capture.jsonl"))))) {
		require.NoError(t, err)
		assert.Equal(t, []any{specs[c.Line-1], "s1", "acme"}, []any{c.Context.Spec(), c.Context.SessionID(), c.Context.TenantID()})
		capturedIDs = append(capturedIDs, c.Record.ID())
	}
	require.Len(t, capturedIDs, len(specs))
	assert.Equal(t, entries[1].Decision, capturedIDs[1])

	s := store.NewMemory()
	defer s.Close()
	require.NoError(t, store.Import(ctx, s, bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "state.jsonl"))))))
	g := newGuard(interlock.Spec01, nil, guard.OutcomeFunc(func(_ context.Context, o guard.Outcome) error {
		resumedIDs = append(resumedIDs, o.DecisionID)
		return nil
	}))
	for _, spec := range specs {
		call := must(g.Resume(ctx, s, string(spec)))
		assert.Equal(t, payment, call.Args().String())
		_, _, err := call.End(interlock.ToolResult{Value: "paid"})
		require.NoError(t, err)
	}
	assert.Equal(t, capturedIDs, resumedIDs)
}

func TestMixedVersionSamplesOpen(t *testing.T) {
	dir := createSampleDirectory(t, *mixedDirectory)
	synctest.Test(t, func(t *testing.T) { writeMixedSamples(t, dir) })
	stored := must(filepath.Glob("testdata/mixed*"))
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		synctest.Test(t, func(t *testing.T) { assertMixedSamplesOpen(t, dir) })
	}
}

func TestReleasedLogAcceptsEntriesOfEachVersion(t *testing.T) {
	// The sample has no private key, so its entries are copied under a new one.
	dir, emptyDirectory := t.TempDir(), t.TempDir()
	empty := must(audit.Open(audit.Config{Path: filepath.Join(emptyDirectory, "audit.jsonl")}))
	for source, names := range map[string][]string{
		emptyDirectory: {"audit.key", "audit.pub", "audit.checkpoints"},
		"testdata/v1":  {"audit.jsonl", "audit-000000000001.jsonl"},
	} {
		for _, name := range names {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), must(os.ReadFile(filepath.Join(source, name))), 0o600))
		}
	}
	require.NoError(t, empty.Close())

	path := filepath.Join(dir, "audit.jsonl")
	log := must(audit.Open(audit.Config{Path: path}))
	for _, spec := range specs {
		must(newGuard(spec, log, log).Begin(t.Context(), interlock.ToolCall{Name: "pay"}))
	}
	require.NoError(t, log.Close())
	assert.Equal(t, audit.Report{Entries: 11, Covered: 11, Files: 2}, must(audit.Verify(t.Context(), audit.VerifyConfig{Path: path})))
	assert.True(t, bytes.HasPrefix(must(os.ReadFile(path)), must(os.ReadFile("testdata/v1/audit.jsonl"))))
}
