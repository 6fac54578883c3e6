package approval

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/reason"
)

// A pendingEdit is the edit of one of a call's requests, prepared before a transaction.
type pendingEdit struct {
	stored      interlock.Value // Request.Edit
	restored    interlock.Value // with the call's hidden values; zero if they could not be restored
	approvalKey string          // of the editApproval for the edited call
}

// prepareEdit returns the pendingEdit for r, which has an edit.
func (w *waiter) prepareEdit(r *record) pendingEdit {
	restored, err := w.queue.RestoreEdit(r.Request, w.req)
	if err != nil {
		return pendingEdit{stored: r.Edit}
	}
	c := w.req.Unredacted()
	return pendingEdit{r.Edit, restored, buildEditKey(c, c.Replace("$target", restored).Fingerprint(), new(c.Sequence()))}
}

// resolveWithEdit returns r's edit to the host and stores the editApproval for the
// edited call. It spends r at once, because that call may never reach the queue.
func (w *waiter) resolveWithEdit(t *transaction, snap *snapshot, r *record) (attemptResult, error) {
	edit := snap.edits[r.ID]
	if r.Edit != edit.stored {
		return attemptResult{}, errStaleSnapshot
	}
	t.removeFromIndex(w.callKey, r)
	r.Status, r.SpentBy, r.EditAppliedBy = Spent, "", w.token
	if edit.restored.IsZero() {
		const message = "An approver edited this call, but its masked values could not be restored in the edit. Repeat the call to ask again."
		r.Run = &Run{Status: RunDenied, At: t.now, Rule: reasonInvalid, Message: message}
		t.putRecord(r)
		return w.rejectCall(reasonInvalid, message), nil
	}
	t.putRecord(r)
	approved := w.requirement.withoutSecrets()
	if r.EditRequirement != nil {
		approved.Rules = slices.Concat(approved.Rules, r.EditRequirement.Rules)
		approved.Approvers = max(approved.Approvers, r.EditRequirement.Approvers)
		approved.QueueOnly = approved.QueueOnly || r.EditRequirement.QueueOnly
	}
	putValue(t, edit.approvalKey, editApproval{r.ID, approved, r.Expires}, r.Expires)
	resolution := w.req.Edit(edit.restored)
	resolution.RequestID, resolution.Approvers = r.ID, r.listApprovers()
	resolution.AfterEdit = func(ctx context.Context, outcome interlock.Outcome, err error) error {
		return w.recordEditedCall(ctx, r.ID, outcome, err)
	}
	return attemptResult{resolution: &resolution}, nil
}

// recordEditedCall stores in the request with id what became of the call that its edit
// produced. If a retry may end differently, it lists the spent request in the call's
// index again, so that the retry leads to the edited call.
func (w *waiter) recordEditedCall(ctx context.Context, id string, outcome interlock.Outcome, emitErr error) error {
	mask := w.queue.mask.And(w.req.Masker)
	run := Run{Status: RunAllowed, DecisionID: outcome.Record.ID()}
	nextID, isPending := PendingID(emitErr)
	if isPending {
		run.Status = RunWaiting
	} else if emitErr != nil {
		run.Status, run.Rule, run.Message = RunDenied, mask.Text(outcome.Record.Verdict.Reason), mask.Text(outcome.Record.Verdict.Message)
	}
	if approvals := outcome.Record.Approvals; !isPending && len(approvals) > 0 {
		nextID = approvals[len(approvals)-1].RequestID
	}
	shouldForward := emitErr != nil && (ctx.Err() != nil || isRetryable(outcome, emitErr))
	decisionKey := buildDecisionKey(outcome.Record.AgentID, run.DecisionID)
	if emitErr == nil {
		w.watchOutcome(ctx, outcome.Context)
	}
	keys := []string{buildKey(requestKind, id), w.callKey, decisionKey}
	return w.queue.runTransaction(context.WithoutCancel(ctx), keys, func(t *transaction) error {
		r := t.getRecord(id)
		if r == nil || r.Status != Spent || r.EditAppliedBy != w.token { // its approval was restored
			return nil
		}
		run.At = t.now
		r.Run = new(run)
		if nextID != "" && nextID != id {
			r.SupersededBy = nextID
		}
		if emitErr == nil {
			t.setDeadline(decisionKey, id, t.now.Add(outcomeTimeout))
		}
		if shouldForward {
			r.extendForwarding(t.now, isPending)
			t.setDeadline(w.callKey, id, r.ForwardUntil)
		}
		t.putRecord(r)
		return nil
	})
}

// isRetryable reports whether the block of an edited call is anything but a denial of its arguments.
func isRetryable(outcome interlock.Outcome, err error) bool {
	switch outcome.Verdict.Reason {
	case reasonTooLarge, reasonInvalid, reason.Edited:
		return false
	case reason.StoreUnavailable:
		return true
	}
	return outcome.Record.ResolvedBy != "" || errors.Is(err, interlock.ErrUnrecorded)
}

// extendForwarding sets how long retries lead to r's edited call: while a pending
// request for that call can be approved and used, and at most as long as r is stored.
func (r *record) extendForwarding(now time.Time, isPending bool) {
	if isPending {
		r.ForwardUntil = now.Add(2 * r.Lifetime)
	} else if r.ForwardUntil.IsZero() {
		r.ForwardUntil = now.Add(r.Lifetime)
	}
	if limit := r.Expires.Add(max(reviewedRetention, 2*r.Lifetime)); r.ForwardUntil.After(limit) {
		r.ForwardUntil = limit
	}
}

// listEditKeys returns the keys that resolveWithEdit may write.
func (s *snapshot) listEditKeys() (keys []string) {
	for _, edit := range s.edits {
		if edit.approvalKey != "" {
			keys = append(keys, edit.approvalKey)
		}
	}
	return keys
}
