package approval

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/internal/emitstate"
	"github.com/interlock/interlock/internal/reason"
)

const (
	minPollInterval = 10 * time.Millisecond
	maxPollInterval = 500 * time.Millisecond
)

// Resolve implements [interlock.Resolver]. A call that is still unanswered
// after [Config.Wait] is blocked with an escalation; see [PendingID].
func (q *Queue) Resolve(ctx context.Context, req interlock.ApprovalRequest) (interlock.Resolution, error) {
	required, rejection := parseRequirement(req)
	if rejection != nil {
		return *rejection, nil
	}
	w := q.newWaiter(ctx, req, required)
	// A cancelled Emit does not wait for Resolve, but it waits for this hook.
	hookRegistered := interlock.AfterEmit(ctx, func(ctx context.Context, end interlock.Ending) error { return w.finalize(ctx, end.Proceeded) })
	resolution, err := w.resolve(ctx)
	if err == nil {
		if resolution.Outcome == interlock.Approved && w.last.spent {
			w.watchOutcome(ctx, req.Unredacted())
		}
		return resolution, nil
	}
	if !hookRegistered {
		err = errors.Join(err, w.finalize(context.WithoutCancel(ctx), false))
	}
	if ctx.Err() != nil {
		return interlock.Resolution{}, ctx.Err()
	}
	// The error may name the store's address, which is not for the agent.
	w.logger.ErrorContext(ctx, "interlock: the approval queue failed", "error", err)
	if errors.Is(err, errCorrupt) {
		return req.Reject(reason.ApprovalUnavailable, "This needs approval, but the store of approvals is corrupt or of another format version."), nil
	}
	return req.Reject(reason.ApprovalUnavailable, "This needs approval, but the store of approvals failed or did not answer. Try again later."), nil
}

// A waiter is the state of one call of [Queue.Resolve]. It alternates between
// runAttempt and waitForReview until the call is resolved or its deadline passes.
type waiter struct {
	queue       *Queue
	req         interlock.ApprovalRequest
	requirement requirement
	token       string
	deadline    time.Time // by the real clock

	logger *slog.Logger

	decisionID      string // of the emission's record; empty outside an emission
	editedRequestID string // of the request whose edit produced the call, or empty

	callKey, agentKey, rememberKey, editKey, decisionKey string

	mu        sync.Mutex // serializes runAttempt and finalize, and guards the fields below
	finalized bool
	last      attemptResult // of the last attempt, whose update may have failed
	done      bool          // last was stored, and ended the wait
}

// newWaiter derives the store keys of req from its unredacted context, and limits the
// wait so that it ends before ctx's deadline.
func (q *Queue) newWaiter(ctx context.Context, req interlock.ApprovalRequest, required requirement) *waiter {
	wait := q.cfg.Wait
	if deadline, ok := ctx.Deadline(); ok {
		remaining := time.Until(deadline)
		wait = min(wait, remaining-min(remaining/4, time.Second))
	}
	c := req.Unredacted()
	fingerprint, requirementDigest := c.Fingerprint(), required.computeDigest()
	call := []string{fingerprint, requirementDigest}
	for _, rewrite := range req.Rewrites {
		call = append(call, rewrite.Path, rewrite.Value.String())
	}
	// The key of a call without a tenant, environment or server omits all three.
	remembered := []string{c.AgentID(), c.SessionID(), c.ActorID(), string(req.Point), c.ToolName(), requirementDigest}
	if c.TenantID() != "" || c.Environment() != "" || c.Server() != "" {
		remembered = append(remembered, c.TenantID(), c.Environment(), c.Server())
	}
	quotaOwner := []string{args.Fold(c.AgentID())}
	if c.TenantID() != "" {
		quotaOwner = append(quotaOwner, c.TenantID())
	}
	var decision emitstate.Decision
	if source := emitstate.GetDecisionSource(ctx); source != nil {
		decision = source.GetDecision()
	}
	edit, _ := emitstate.GetOption[emitstate.EditApproval](ctx)
	return &waiter{
		logger: interlock.LoggerFrom(ctx), decisionID: decision.ID, editedRequestID: edit.RequestID,
		queue: q, req: req, requirement: required, token: newID(), deadline: time.Now().Add(wait),
		callKey:     buildKey(callKind, computeDigest(call...)),
		agentKey:    buildKey(agentKind, computeDigest(quotaOwner...)),
		rememberKey: buildKey(rememberKind, computeDigest(remembered...)),
		editKey:     buildEditKey(c, fingerprint, c.Provenance().EditOf),
		decisionKey: buildDecisionKey(decision.AgentID, decision.ID),
	}
}

// buildEditKey returns the key of an editApproval. editOf is the sequence number of
// the original call, or nil. It binds the key to the one emission that follows the
// edit, because an edited call that needs no approval leaves its editApproval unused.
func buildEditKey(c interlock.AgentContext, fingerprint string, editOf *int64) string {
	original := ""
	if editOf != nil {
		original = strconv.FormatInt(*editOf, 10)
	}
	return buildKey(editKind, computeDigest(fingerprint, c.SessionID(), c.CallID(), original))
}

// resolve returns the call's resolution, or an error if the store fails or ctx ends.
func (w *waiter) resolve(ctx context.Context) (interlock.Resolution, error) {
	awaitedID := ""
	for {
		result, err := w.runAttempt(ctx, awaitedID)
		if errors.Is(err, errStaleSnapshot) {
			continue
		}
		if err != nil {
			return interlock.Resolution{}, err
		}
		if onRequest := w.queue.cfg.OnRequest; result.created && onRequest != nil {
			onRequest(ctx, result.record.Request)
		}
		if result.resolution != nil {
			return *result.resolution, nil
		}
		if result.waitExpired {
			return w.buildPendingResolution(result.record)
		}
		awaitedID = result.record.ID
		err = w.waitForRequest(ctx, result.record.Request)
		if err != nil && !errors.Is(err, ErrNotFound) { // the next attempt reports a missing request as expired
			return interlock.Resolution{}, err
		}
	}
}

// waitForRequest calls the [WaitHook] of ctx, if any, and returns when r is not pending
// or the wait ends. If the hook ends the wait, that becomes w's deadline.
func (w *waiter) waitForRequest(ctx context.Context, r Request) error {
	waitContext, endWait := context.WithDeadline(ctx, w.deadline)
	defer endWait()
	hook, _ := emitstate.GetOption[WaitHook](ctx)
	if hook != nil {
		hook(waitContext, r, endWait)
	}
	_, err := w.queue.waitForReview(ctx, r.ID, waitContext.Done())
	if waitContext.Err() != nil {
		w.deadline = time.Now()
	}
	return err
}

// buildPendingResolution returns the escalation that blocks a call whose request r has
// no answer yet.
func (w *waiter) buildPendingResolution(r *record) (interlock.Resolution, error) {
	// The id comes first, because a record truncates its message.
	var message strings.Builder
	message.WriteString("Request " + r.ID + " is waiting for approval.")
	if getInstructions := w.queue.cfg.HowToApprove; getInstructions != nil {
		message.WriteString(" " + getInstructions(r.ID))
	}
	for _, ruleMessage := range r.Messages {
		message.WriteString(" " + ruleMessage)
	}
	verdict := interlock.Escalate(reason.ApprovalPending, message.String())
	var err error
	verdict.Approval, err = interlock.NewValue(map[string]string{"id": r.ID})
	return interlock.Resolution{Outcome: interlock.Rejected, Identity: w.req.Identity, Verdict: &verdict}, err
}

// finalize ends the waiter, concurrently with resolve if the call was cancelled. If
// the action did not proceed, it restores the approval that the call spent, and
// withdraws an open request that is not retained and has no other waiter.
func (w *waiter) finalize(ctx context.Context, proceeded bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finalized = true
	request := w.last.record
	if proceeded || request == nil {
		return nil
	}
	if w.done && !w.last.spent { // the agent has the request's id, and may retry
		return nil
	}
	var withdrawn *Request
	err := w.queue.runTransaction(ctx, []string{buildKey(requestKind, request.ID), request.CallKey, request.AgentKey}, func(t *transaction) error {
		withdrawn = nil // the update may be retried
		r := t.getRecord(request.ID)
		if r == nil {
			return nil
		}
		if r.Status == Spent && r.SpentBy == w.token {
			r.Status, r.SpentBy, r.Run = Approved, "", nil
			r.Retained = r.Retained || w.done
			t.addToIndex(r.CallKey, r)
		}
		maps.DeleteFunc(r.Waiters, func(token string, end time.Time) bool { return token == w.token || end.Before(t.now) })
		if r.isOpen() && !r.Retained && len(r.Waiters) == 0 {
			t.markWithdrawn(r)
			withdrawn = new(r.Request)
		}
		t.putRecord(r)
		return nil
	})
	if err == nil && withdrawn != nil && w.queue.cfg.OnWithdraw != nil {
		w.queue.cfg.OnWithdraw(ctx, *withdrawn)
	}
	return err
}
