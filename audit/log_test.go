package audit

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/guard"
)

func newTestRecord(call string) interlock.Record {
	identity := "sha256:" + strings.Repeat("ab", 32)
	return interlock.Record{
		Point: interlock.PreToolCall, Mode: interlock.Enforce, Verdict: interlock.Verdict{Decision: interlock.DecisionAllow},
		InputIdentity: identity, EnforcedIdentity: identity, IdentityProvider: "jcs-sha256", SessionID: "s1", Sequence: 1,
		Timestamp: "2027-01-04T12:00:00Z", Registered: 1, AgentID: "support", ToolName: "refund", CallID: call, Policy: identity,
		Verdicts: []interlock.VerdictSummary{{Decision: interlock.DecisionAllow, Name: "policy"}},
	}
}

func tempLogPath(t testing.TB) string { return filepath.Join(t.TempDir(), "audit.jsonl") }

func mustOpenLog(t testing.TB, cfg Config) *Log {
	l, err := Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return l
}

func mustVerify(t testing.TB, path string) Report {
	report, err := Verify(t.Context(), VerifyConfig{Path: path})
	require.NoError(t, err)
	return report
}

func readRawLines(t testing.TB, path string) []string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return slices.Collect(strings.Lines(string(text)))
}

func decodeLog(t testing.TB, path string) (entries []Entry) {
	for _, line := range readRawLines(t, path) {
		var e Entry
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		entries = append(entries, e)
	}
	return entries
}

func TestLogWritesEachKind(t *testing.T) {
	path, r := tempLogPath(t), newTestRecord("c1")
	l := mustOpenLog(t, Config{Path: path})
	require.NoError(t, l.Write(t.Context(), r))
	require.NoError(t, l.WriteOutcome(t.Context(), guard.Outcome{DecisionID: r.ID(), Status: guard.Succeeded, Duration: 1500 * time.Microsecond}))
	args, err := interlock.NewValue(map[string]string{"card": "payload"})
	require.NoError(t, err)
	votes := []approval.Vote{{By: "a", Approved: true}, {By: "b", Approved: true, Revision: 1}, {By: "c", Approved: true, Revision: 1}, {By: "d", Revision: 1}}
	for n := range 5 {
		require.NoError(t, l.WriteApproval(t.Context(), approval.Request{ID: "r1", Arguments: args, Edit: args, Votes: votes[:n]}))
	}

	entries := decodeLog(t, path)
	require.Equal(t, []string{"support", "s1", "refund", "c1", r.Policy}, []string{entries[0].Agent, entries[0].Session, entries[0].Tool, entries[0].Call, entries[0].Policy})
	require.Equal(t, r.Verdicts, entries[0].Record.Verdicts)
	require.Equal(t, entries[0].Decision, entries[1].Decision)
	require.Equal(t, &Outcome{Status: guard.Succeeded, DurationMS: 1.5}, entries[1].Outcome)
	for i, answer := range []string{"", "approve", "edit", "approve", "reject"} {
		require.Equal(t, answer, entries[2+i].Approval.Answer)
	}
	require.NotContains(t, strings.Join(readRawLines(t, path), ""), "payload")
	require.NoError(t, l.Close())
	require.Equal(t, Report{Entries: 8, Files: 1, Covered: 8}, mustVerify(t, path))
	require.ErrorIs(t, l.Write(t.Context(), r), os.ErrClosed)

	for _, ext := range []string{".jsonl", ".key", checkpointsExt, lockExt} {
		info, err := os.Stat(siblingPath(path, ext))
		require.NoError(t, err)
		if runtime.GOOS != "windows" {
			require.Equal(t, os.FileMode(0o600), info.Mode().Perm())
		}
	}
}

func TestLogBoundsEntries(t *testing.T) {
	path, long := tempLogPath(t), strings.Repeat("\x01\xff\n", 50_000)
	l, r := mustOpenLog(t, Config{Path: path}), newTestRecord(long)
	r.AgentID, r.SessionID, r.ToolName, r.Timestamp, r.Trace.TraceID = long+"a", long+"b", long, long, long
	r.Verdict.Warnings = []interlock.Warning{{Reason: long}}
	r.Verdicts = slices.Repeat([]interlock.VerdictSummary{{Decision: interlock.DecisionAllow, Reason: long}}, 70)
	require.NoError(t, l.Write(t.Context(), r))
	require.Equal(t, long, r.Verdicts[0].Reason)
	require.NoError(t, l.WriteOutcome(t.Context(), guard.Outcome{Decision: r, Status: guard.Status(long), Measurements: []guard.Measurement{{Name: long}}}))
	require.NoError(t, l.WriteApproval(t.Context(), approval.Request{Agent: r.AgentID, Session: long, Rules: []string{long}, Votes: []approval.Vote{{By: long, Reason: long}}}))
	for _, e := range decodeLog(t, path) {
		require.True(t, e.Cut)
		require.NotEqual(t, e.Agent, e.Session)
	}
	require.EqualValues(t, 3, mustVerify(t, path).Entries) // which rejects longer lines
}

func TestLogRotatesUnderSeveralWritersAndAVerifier(t *testing.T) {
	path := tempLogPath(t)
	var writers errgroup.Group
	for range 3 {
		l := mustOpenLog(t, Config{Path: path, MaxFileSize: 8 << 10, CheckpointEvery: time.Millisecond})
		for i := range 8 {
			r := newTestRecord("c")
			r.Point = []interlock.Point{interlock.PreToolCall, interlock.PostToolCall}[i%2]
			writers.Go(func() (err error) {
				for n := 0; n < 20 && err == nil; n++ {
					err = l.Write(t.Context(), r)
				}
				return err
			})
		}
	}
	for range 10 {
		require.Empty(t, mustVerify(t, path).Crashes)
	}
	require.NoError(t, writers.Wait())
	require.Eventually(t, func() bool { return mustVerify(t, path).Covered == 480 }, time.Minute, 5*time.Millisecond)
	require.Greater(t, mustVerify(t, path).Files, 10)
}

func TestWriteTimesOutOnAHeldLock(t *testing.T) {
	path := tempLogPath(t)
	l, lock := mustOpenLog(t, Config{Path: path}), logLock{path: siblingPath(path, lockExt)}
	require.NoError(t, os.Remove(lock.path)) // as someone might, thinking it stale
	require.NoError(t, lock.lock(t.Context()))
	var withTimeout, withoutTimeout errgroup.Group
	for range 8 {
		withTimeout.Go(func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			return l.Write(ctx, newTestRecord("timed"))
		})
		withoutTimeout.Go(func() error { return l.Write(t.Context(), newTestRecord("unbounded")) })
	}
	require.ErrorIs(t, withTimeout.Wait(), context.DeadlineExceeded)
	require.NoError(t, lock.close())
	require.NoError(t, withoutTimeout.Wait())
	require.Equal(t, 8, strings.Count(strings.Join(readRawLines(t, path), ""), "unbounded"))
	require.EqualValues(t, 8, mustVerify(t, path).Entries)
}

func TestOpenRejectsUnverifiableLog(t *testing.T) {
	path := createSignedLog(t)
	_, err := Open(Config{Path: path, Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))})
	require.ErrorContains(t, err, "another key")
	_, err = Open(Config{Path: path, Checkpoints: path + ".new"})
	require.ErrorContains(t, err, "has no checkpoints")
	require.NoError(t, os.WriteFile(path, []byte("notes\n"), 0o600))
	_, err = Open(Config{Path: path})
	require.ErrorContains(t, err, "not a log")
}

func TestCloseSignsTheEntriesIfRotationFails(t *testing.T) {
	path := tempLogPath(t)
	l, err := Open(Config{Path: path, MaxFileSize: 1, CheckpointEvery: time.Hour})
	require.NoError(t, err)
	require.NoError(t, l.Write(t.Context(), newTestRecord("only")))
	obstacle := formatRotatedName(path, 1)
	require.NoError(t, os.Mkdir(obstacle, 0o700))
	require.ErrorContains(t, l.Close(), "rotation would replace")
	require.NoError(t, os.Remove(obstacle))
	require.Equal(t, Report{Entries: 1, Files: 1, Covered: 1}, mustVerify(t, path))
}
