package browser

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
)

// A pastDecision is a decision in the audit log before the service starts.
type pastDecision struct {
	age                 time.Duration
	agent, tenant, tool string
	verdict             interlock.Verdict
}

// writePastDecisions writes decisions, which must be oldest first, to the audit log of a new state
// directory. It returns the options of a service that uses the directory.
func writePastDecisions(t *testing.T, decisions []pastDecision) serviceOptions {
	t.Helper()
	directory := filepath.Join(t.TempDir(), "state")
	endTime := time.Now()
	// The log takes each entry's time from the clock, which in the bubble starts in the year 2000.
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(endTime.Add(-decisions[0].age)))
		log, err := audit.Open(audit.Config{Path: filepath.Join(directory, "audit.jsonl"), CheckpointEvery: 24 * time.Hour})
		require.NoError(t, err)
		for i, d := range decisions {
			time.Sleep(time.Until(endTime.Add(-d.age)))
			emitter := interlock.NewEmitter(interlock.Config{Sink: log})
			emitter.Register("policy", interlock.InterceptorFunc(func(context.Context, interlock.AgentContext) (interlock.Verdict, error) {
				return d.verdict, nil
			}))
			session := interlock.Session{AgentID: d.agent, ID: fmt.Sprintf("run-%d", 100+i/8)}
			session.Metadata.Tenant.ID = d.tenant
			call := interlock.NewBuilder(session).PreToolCall(fmt.Sprint(i), d.tool, map[string]int{"order": i})
			_, err := emitter.Emit(t.Context(), call)
			require.Equal(t, d.verdict.Action() == interlock.ActionAllow, err == nil, "decision %d: %v", i, err)
		}
		require.NoError(t, log.Close())
	})
	return serviceOptions{environment: []string{"INTERLOCK_STATE=" + directory}}
}

// generatePastDecisions returns count decisions in the 20 hours that ended 2 hours ago, most of them in the middle.
func generatePastDecisions(count int) []pastDecision {
	allow := interlock.Verdict{Decision: interlock.DecisionAllow}
	samples := []pastDecision{
		{agent: "billing-bot", tool: "refund", verdict: allow},
		{agent: "billing-bot", tool: "get_invoice", verdict: allow},
		{agent: "support-bot", tool: "get_order", verdict: allow},
		{agent: "support-bot", tool: "search_tickets", verdict: allow},
		{agent: "release-bot", tool: "get_status", verdict: allow},
		{agent: "billing-bot", tool: "refund", verdict: interlock.Escalate("large-refunds", "Refunds over 100 need a person's approval.")},
		{agent: "support-bot", tool: "send_email", verdict: interlock.Escalate("outgoing-mail", "Mail to customers is read first.")},
		{agent: "billing-bot", tool: "refund", verdict: interlock.Deny("refund-ceiling", "Refunds over 50,000 go through finance.")},
	}
	random := rand.New(rand.NewPCG(1, 2))
	decisions := make([]pastDecision, count)
	for i := range decisions {
		decisions[i] = samples[random.IntN(len(samples))]
		decisions[i].tenant = []string{"acme", "globex"}[i%2]
		decisions[i].age = 2*time.Hour + time.Duration(random.Int64N(int64(10*time.Hour))+random.Int64N(int64(10*time.Hour)))
	}
	slices.SortFunc(decisions, func(a, b pastDecision) int { return cmp.Compare(b.age, a.age) })
	return decisions
}

// openViewAs signs in as approver, and shows view.
func (s *service) openViewAs(approver, view string, width int64) *tab {
	s.t.Helper()
	b := s.openTabAs(approver, width)
	b.click(`nav [href="#` + view + `"]`)
	return b
}

// setFieldValue sets a field that has a native picker, such as a menu or a date.
func (b *tab) setFieldValue(selector, value string) {
	b.t.Helper()
	b.waitUntil(`document.querySelector(%q).checkVisibility()`, selector)
	actual := b.evaluateScript(`(e => { e.value = %q; e.dispatchEvent(new Event("input", {bubbles: true})); return e.value })(document.querySelector(%q))`, value, selector)
	require.Equal(b.t, value, actual)
}

func (b *tab) waitForElementCount(selector string, expected int) {
	b.t.Helper()
	b.waitUntil(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).length === %d`, selector, expected)
}
