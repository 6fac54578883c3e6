//go:build linux

package soak

import (
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
)

type decisionKey struct {
	tool  string
	point interlock.Point
}

// A decisionIndex has the decision entries of a run.
type decisionIndex map[decisionKey][]audit.Entry

// findEntry returns a decision that let tool proceed at point or, if proceeds is false, one that denied it.
func (d decisionIndex) findEntry(tool string, point interlock.Point, proceeds bool) (entry audit.Entry, found bool) {
	for _, e := range d[decisionKey{tool, point}] {
		if (e.Record.Verdict.Decision != interlock.DecisionDeny) == proceeds {
			return e, true
		}
	}
	return audit.Entry{}, false
}

// readLogs verifies the run's audit logs, and returns their decisions.
func (r *run) readLogs() decisionIndex {
	decisions := decisionIndex{}
	for _, state := range r.states {
		path := filepath.Join(state, "audit.jsonl")
		report, err := audit.Verify(r.t.Context(), audit.VerifyConfig{Path: path})
		require.NoError(r.t, err)
		assert.Equal(r.t, report.Entries, report.Covered, "entries are left unsigned")
		r.t.Logf("verified %d entries in %d files, with %d torn lines", report.Entries, report.Files, len(report.Crashes))
		for e, err := range audit.Read(r.t.Context(), path, audit.Filter{}) {
			require.NoError(r.t, err)
			if e.Kind == audit.KindDecision {
				key := decisionKey{e.Tool, e.Record.Point}
				decisions[key] = append(decisions[key], e)
			}
		}
	}
	return decisions
}

// assertAuditTrail compares what ran, what callers received and what was recorded.
func (r *run) assertAuditTrail(decisions decisionIndex) {
	t := r.t
	r.tools.mu.Lock()
	defer r.tools.mu.Unlock()
	spent := map[string]int{}
	for tool, runs := range r.tools.runs {
		kind := getToolKind(tool)
		if strings.HasPrefix(kind, "pay") {
			spent[kind] += price * len(runs)
		} else if !strings.HasPrefix(kind, "fee") {
			assert.Contains(t, []string{"read", "late", "lookup", "mail", "wire"}, kind, "%s ran", tool)
		}
		assert.Len(t, runs, 1, "%s ran again", tool)
		entry, isRecorded := decisions.findEntry(tool, interlock.PreToolCall, true)
		assert.True(t, isRecorded, "%s ran without its record", tool)
		assert.False(t, entry.Time.After(runs[0].time), "%s ran before its record", tool)
	}
	exhausted := 0
	for name, amount := range spent {
		assert.LessOrEqual(t, amount, budget, "%s was overspent", name)
		if amount+price > budget {
			exhausted++
		}
	}

	counts := map[callResult]int{}
	for _, c := range r.listCompletedCalls() {
		tool := c.tool
		counts[c.result]++
		switch c.result {
		case allowed:
			assert.NotEmpty(t, r.tools.runs[tool], "%s did not run", tool)
			assert.NotEqual(t, "late", getToolKind(tool), "the result of %s was not withheld", tool)
			_, isRecorded := decisions.findEntry(tool, interlock.PostToolCall, true)
			assert.True(t, isRecorded || r.redis != nil && !isResumable(c.call), "the result of %s has no record", tool)
		case denied:
			point := interlock.PreToolCall
			// The stored response of a wire is that of its first attempt, before the approval.
			if r.tools.runs[tool] != nil && getToolKind(tool) != "wire" {
				point = interlock.PostToolCall
			}
			_, isRecorded := decisions.findEntry(tool, point, false)
			assert.True(t, isRecorded, "the denial of %s has no record", tool)
		}
	}
	t.Logf("%d calls: %d allowed, %d denied, %d failed; %d ran; %d budgets used up",
		r.calls.Load(), counts[allowed], counts[denied], counts[failed], len(r.tools.runs), exhausted)
	assert.Positive(t, exhausted, "no budget was reached")
	assert.Positive(t, counts[denied], "nothing was denied")
	assert.Positive(t, counts[failed], "no fault had an effect")
}
