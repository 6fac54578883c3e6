package audit

import (
	"encoding/json/v2"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/guard"
)

// createVariedLines returns lines, as the writer produces them, that have every member between them.
func createVariedLines(t testing.TB) (lines []string) {
	path := tempLogPath(t)
	l := mustOpenLog(t, Config{Path: path})
	value, err := interlock.NewValue(map[string]any{"list": []any{1.5, nil, "é"}})
	require.NoError(t, err)
	verdicts := []interlock.Verdict{
		interlock.Allow(), interlock.Deny("rule", "a \"quoted\" <é>\n\u2028"), interlock.Escalate("ask", ""), interlock.Warn("late", "message"),
		{Decision: interlock.DecisionTransform, Transform: &interlock.Rewrite{Path: "$target.a"}, Labels: []string{"a", "b"}},
		{Decision: interlock.DecisionDeny, Evidence: &interlock.Evidence{Artefact: "sha256:1"}},
		interlock.Warn("", "no reason"),
	}
	for i, verdict := range verdicts {
		r := newTestRecord("c")
		r.Verdict, r.Composition = verdict, profiles[i]
		r.Verdicts = make([]interlock.VerdictSummary, i*i%11)
		if i%2 == 1 {
			r.Spec, r.Nonce, r.DecidedBy, r.InputIdentity = interlock.Spec08, "nonce", new(i), ""
			r.TenantID, r.ActorID, r.Environment, r.Server = "acme", "u7", "production", "shop"
			r.Fields = []interlock.Field{{Name: "b", Value: value}, {Name: "a", Value: value.Member("list")}}
		}
		if i%3 == 0 {
			r.Trace, r.Declaration = interlock.Trace{TraceID: "t", SpanID: "s"}, "declaration"
			r.FoldTruncated, r.ResolvedBy = true, interlock.ByApproval
			r.Approvals = []interlock.Approval{{RequestID: "r1", Approvers: []string{"on-call"}}}
			r.Verdicts = append(r.Verdicts, interlock.VerdictSummary{Index: 1, Reason: "r", Name: "n", SubstitutedFor: interlock.ErrInterceptorFailed})
		}
		require.NoError(t, l.Write(t.Context(), r))
		outcome := guard.Outcome{Decision: r, Status: guard.Succeeded, Duration: time.Duration(i) * 1234567}
		outcome.Measurements = make([]guard.Measurement, i%2)
		require.NoError(t, l.WriteOutcome(t.Context(), outcome))
	}
	require.NoError(t, l.WriteApproval(t.Context(), approval.Request{ID: "r1", Votes: []approval.Vote{{By: "on-call"}}}))
	require.NoError(t, l.Close())
	for _, line := range readRawLines(t, path) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// requireSameAsUnmarshal reports whether decodeCompact accepts line, and then requires the result of json.Unmarshal.
func requireSameAsUnmarshal(t *testing.T, line string, buffer *entryBuffer) bool {
	var expected, actual Entry
	if !decodeCompact(line, &actual, buffer) {
		return false
	}
	require.NoError(t, json.Unmarshal([]byte(line), &expected), line)
	require.Equal(t, expected, actual, line)
	return true
}

func TestDecodeCompactAgreesWithUnmarshal(t *testing.T) {
	const alphabet = "{}[]\",:\\ 0-.eZun\x00\xff"
	random := rand.New(rand.NewPCG(1, 2))
	var buffer entryBuffer
	for _, line := range createVariedLines(t) {
		require.True(t, requireSameAsUnmarshal(t, line, &buffer), "the writer's line takes the slow path: %s", line)
		for offset := range len(line) {
			require.False(t, requireSameAsUnmarshal(t, line[:offset], &buffer))
			character := string([]byte{alphabet[random.IntN(len(alphabet))]})
			requireSameAsUnmarshal(t, line[:offset]+line[offset+1:], &buffer)
			requireSameAsUnmarshal(t, line[:offset]+character+line[offset+random.IntN(2):], &buffer)
		}
	}
}

func TestDetachedEntriesShareNoMemory(t *testing.T) {
	var parsed parsedEntry
	var expected, actual []Entry
	for _, line := range createVariedLines(t) {
		e, err := parsed.decode(rawEntry(line))
		require.NoError(t, err)
		actual = append(actual, e)
		e, err = rawEntry(" " + line).decode() // by json.Unmarshal
		require.NoError(t, err)
		expected = append(expected, e)
	}
	require.Equal(t, expected, actual)
}

func FuzzDecodeCompact(f *testing.F) {
	for _, line := range createVariedLines(f) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) { requireSameAsUnmarshal(t, line, new(entryBuffer)) })
}
