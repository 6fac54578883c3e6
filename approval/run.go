package approval

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
)

// outcomeTimeout is how long after a call was allowed its outcome is still recorded.
const outcomeTimeout = 24 * time.Hour

// A RunStatus is one of the constants below or, once the call's outcome is
// reported, a [guard.Status].
type RunStatus string

// The statuses of a call that has no reported outcome.
const (
	RunAllowed RunStatus = "allowed"
	RunDenied  RunStatus = "denied"  // the edited call was blocked
	RunWaiting RunStatus = "waiting" // the edited call needs the request [Request.SupersededBy]
)

// A Run is what became of the call that used an approval.
type Run struct {
	Status     RunStatus `json:"status"`
	At         time.Time `json:"at,omitzero"`           // of the decision
	DecisionID string    `json:"decision_id,omitempty"` // as in the audit log
	Rule       string    `json:"rule,omitempty"`        // that denied it
	Message    string    `json:"message,omitempty"`
}

func buildDecisionKey(agentID, decisionID string) string {
	return buildKey(decisionKind, computeDigest(agentID, decisionID))
}

// watchOutcome records the outcome of the tool call c, if a guard in this process ends it.
func (w *waiter) watchOutcome(ctx context.Context, c interlock.AgentContext) {
	q, logger := w.queue, w.logger // the hook must not retain the waiter
	guard.AfterCall(ctx, c, func(ctx context.Context, o guard.Outcome) {
		if err := q.WriteOutcome(ctx, o); err != nil {
			logger.ErrorContext(ctx, "interlock: the outcome of an approved call could not be stored", "error", err)
		}
	})
}

// WriteOutcome implements [guard.OutcomeSink]. A guard needs the queue as a sink only
// for calls that it resumes: the queue learns the outcomes of the others by itself.
func (q *Queue) WriteOutcome(ctx context.Context, o guard.Outcome) error {
	if len(o.Decision.Approvals) == 0 {
		return nil
	}
	return q.RecordOutcome(ctx, o.Decision.AgentID, o.DecisionID, o.Status)
}

// RecordOutcome sets [Request.Run] of the requests that an agent's decision has
// spent. It does nothing if there are none, or if they have an outcome.
func (q *Queue) RecordOutcome(ctx context.Context, agentID, decisionID string, status guard.Status) error {
	decisionKey := buildDecisionKey(agentID, decisionID)
	index, err := readValue[deadlines](ctx, q, decisionKey)
	if index == nil {
		return err
	}
	ids := slices.Collect(maps.Keys(*index))
	keys := []string{decisionKey}
	for _, id := range ids {
		keys = append(keys, buildKey(requestKind, id))
	}
	return q.runTransaction(ctx, keys, func(t *transaction) error {
		t.deleteValue(decisionKey)
		for _, id := range ids {
			r := t.getRecord(id)
			if r != nil && r.Run != nil && r.Run.Status == RunAllowed && r.Run.DecisionID == decisionID {
				r.Run.Status = RunStatus(status)
				t.putRecord(r)
			}
		}
		return nil
	})
}
