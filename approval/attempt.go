package approval

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/reason"
)

// An attemptResult is the result of one transaction of a waiter. If it has no
// resolution and the wait has not expired, the call waits for record.
type attemptResult struct {
	record      *record               // that the call waits for or has spent
	resolution  *interlock.Resolution // nil while there is no answer
	waitExpired bool                  // Config.Wait has elapsed, and the call gets the request's id
	created     bool
	spent       bool
}

// runAttempt reads a snapshot and runs applyAttempt in one transaction. The caller
// retries on errStaleSnapshot.
func (w *waiter) runAttempt(ctx context.Context, awaitedID string) (attemptResult, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finalized {
		return attemptResult{}, context.Canceled
	}
	if err := ctx.Err(); err != nil {
		return attemptResult{}, err
	}
	snap, err := w.readSnapshot(ctx, awaitedID)
	if err != nil {
		return attemptResult{}, err
	}
	err = w.queue.runTransaction(ctx, snap.keys, func(t *transaction) error {
		result, err := w.applyAttempt(t, snap)
		if err == nil && t.err == nil {
			w.last = result
		}
		return err
	})
	w.done = err == nil && (w.last.resolution != nil || w.last.waitExpired)
	return w.last, err
}

// A snapshot is what is read before a transaction, because a store update must name
// its keys in advance. The transaction fails with errStaleSnapshot if it needs any
// other key.
type snapshot struct {
	keys      []string               // all that the transaction may access
	ids       []string               // of the existing requests whose keys are in keys
	awaitedID string                 // the request that the call has been waiting for, or ""
	edits     map[string]pendingEdit // by request id

	newRequest *Request              // to create; nil if there is an open request to join
	newContext interlock.Value       // for record.Context
	rejection  *interlock.Resolution // set if newRequest is too large to create
}

// readSnapshot finds the requests that can resolve the call, and builds a new one if
// none is open.
func (w *waiter) readSnapshot(ctx context.Context, awaitedID string) (*snapshot, error) {
	values, err := w.queue.readValues(ctx, w.callKey, w.editKey)
	if err != nil {
		return nil, err
	}
	index, indexErr := decodeValue[deadlines](values[0])
	approvedEdit, editErr := decodeValue[editApproval](values[1])
	if err := errors.Join(indexErr, editErr); err != nil {
		return nil, err
	}
	snap := &snapshot{keys: []string{w.callKey, w.agentKey, w.rememberKey, w.editKey, w.decisionKey}, awaitedID: awaitedID, edits: map[string]pendingEdit{}}
	if index != nil {
		snap.ids = slices.Collect(maps.Keys(*index))
	}
	joinable := false
	for _, id := range snap.ids {
		r, err := w.queue.loadRecord(ctx, id)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		joinable = joinable || r.isOpen()
		if (r.Status == Approved || r.Status == Spent) && !r.Edit.IsZero() {
			snap.edits[id] = w.prepareEdit(r)
		}
	}
	if approvedEdit != nil {
		snap.ids = append(snap.ids, approvedEdit.ID)
	}
	if awaitedID != "" {
		snap.ids = append(snap.ids, awaitedID)
	}
	for _, id := range snap.ids {
		snap.keys = append(snap.keys, buildKey(requestKind, id))
	}
	snap.keys = append(snap.keys, snap.listEditKeys()...)
	if !joinable {
		newRequest, rejection := buildRequest(w.queue.mask, w.req, w.requirement, w.queue.cfg.MaxSize)
		newRequest.ID, newRequest.EditOf = newID(), w.editedRequestID
		if rejection == nil {
			snap.newContext = marshalPreviewContext(ctx, w.queue.mask.And(w.req.Masker), w.req)
		}
		snap.newRequest, snap.rejection = &newRequest, rejection
		snap.keys = append(snap.keys, buildKey(requestKind, newRequest.ID))
	}
	slices.Sort(snap.keys)
	snap.keys = slices.Compact(snap.keys)
	return snap, nil
}

// applyAttempt resolves the call from the first of these that exists: the approval of
// an edit, a rejection, an approval, the awaited request's expiry, an edit whose call was
// blocked, a remembered vote. Otherwise it joins or creates a pending request.
func (w *waiter) applyAttempt(t *transaction, snap *snapshot) (attemptResult, error) {
	edited, err := w.findEditedRequest(t, snap)
	if err != nil {
		return attemptResult{}, err
	}
	if edited != nil {
		t.deleteValue(w.editKey)
		return w.spendApproval(t, edited), nil
	}

	requests, err := w.groupRequestsByStatus(t, snap)
	if err != nil {
		return attemptResult{}, err
	}
	if rejected := requests[Rejected]; rejected != nil {
		return w.rejectByVote(rejected.getLastVote()), nil
	}
	if approved := requests[Approved]; approved != nil {
		if approved.Edit.IsZero() {
			t.removeFromIndex(w.callKey, approved)
			return w.spendApproval(t, approved), nil
		}
		return w.resolveWithEdit(t, snap, approved)
	}

	// If the awaited request was spent by another call, this call creates a new one below.
	if snap.awaitedID != "" {
		awaited := t.getRecord(snap.awaitedID)
		if awaited == nil || awaited.Status == Expired {
			return w.rejectCall(reason.ApprovalExpired, "The request for approval "+snap.awaitedID+" expired."), nil
		}
	}

	pending := requests[Pending]
	vote := getValue[rememberedVote](t, w.rememberKey)
	hasRememberedVote := t.now.Before(vote.getExpiry())
	isAlreadyWaiting := pending != nil && pending.ID == snap.awaitedID
	if forwarded := requests[Spent]; forwarded != nil && !forwarded.ForwardUntil.IsZero() && !isAlreadyWaiting {
		return w.resolveWithEdit(t, snap, forwarded)
	}
	if hasRememberedVote && !isAlreadyWaiting {
		if pending != nil { // approving it later would let the call run a second time
			t.markWithdrawn(pending)
			t.putRecord(pending)
		}
		return w.resolveByRememberedVote(vote), nil
	}
	if pending != nil {
		return w.joinRequest(t, pending, false), nil
	}
	return w.createRequest(t, snap)
}

// findEditedRequest returns the request whose approver's edit produced this call,
// or nil if there is none or its approval does not satisfy w.requirement.
func (w *waiter) findEditedRequest(t *transaction, snap *snapshot) (*record, error) {
	approval := getValue[editApproval](t, w.editKey)
	if !t.now.Before(approval.Expires) || !approval.Requirement.includes(w.requirement.withoutSecrets()) {
		return nil, nil
	}
	if !slices.Contains(snap.ids, approval.ID) {
		return nil, errStaleSnapshot
	}
	r := t.getRecord(approval.ID)
	if r == nil || r.Status != Spent {
		return nil, nil
	}
	return r, nil
}

// groupRequestsByStatus returns one of the call's requests for each status, and
// prefers the awaited one. A call has several requests if an approval was
// restored after a second request was created.
func (w *waiter) groupRequestsByStatus(t *transaction, snap *snapshot) (map[Status]*record, error) {
	requests := map[Status]*record{}
	for _, id := range slices.Sorted(maps.Keys(t.getDeadlines(w.callKey))) {
		if !slices.Contains(snap.ids, id) {
			return nil, errStaleSnapshot
		}
		r := t.getRecord(id)
		if r == nil {
			continue
		}
		if requests[r.Status] == nil || id == snap.awaitedID {
			requests[r.Status] = r
		}
	}
	return requests, nil
}

// createRequest stores snap.newRequest and joins it, unless it is too large or the
// agent has Config.MaxPending requests for the tenant.
func (w *waiter) createRequest(t *transaction, snap *snapshot) (attemptResult, error) {
	cfg := &w.queue.cfg
	switch {
	case snap.newRequest == nil || t.getRecord(snap.newRequest.ID) != nil:
		return attemptResult{}, errStaleSnapshot
	case snap.rejection != nil:
		return attemptResult{resolution: snap.rejection}, nil
	case len(t.getDeadlines(w.agentKey)) >= cfg.MaxPending:
		return w.rejectCall(reasonFull, "This needs approval, but the agent already has "+strconv.Itoa(cfg.MaxPending)+" requests waiting. Try again once some are answered."), nil
	}
	r := &record{Request: *snap.newRequest, Lifetime: max(cfg.TTL, time.Millisecond), CallKey: w.callKey, AgentKey: w.agentKey, RememberKey: w.rememberKey}
	r.Detections = listDetections(cfg.Detector, w.req.Masker)
	r.Context, r.PolicySource, r.HistoryRetention = snap.newContext, cfg.PolicySource, cfg.HistoryRetention
	r.Status, r.Created, r.Expires = Pending, t.now, t.now.Add(r.Lifetime)
	t.addToIndex(w.callKey, r)
	t.addToIndex(w.agentKey, r)
	return w.joinRequest(t, r, true), nil
}

// joinRequest registers the call as a waiter of r. If the wait has expired, it marks r
// as retained instead, because the agent receives r's id.
func (w *waiter) joinRequest(t *transaction, r *record, created bool) attemptResult {
	result := attemptResult{record: r, created: created}
	changed := !r.Retained // a retained request does not track its waiters
	if remaining := time.Until(w.deadline); remaining <= 0 {
		r.Retained, result.waitExpired = true, true
	} else if r.Waiters == nil {
		r.Waiters = map[string]time.Time{w.token: t.now.Add(remaining + storeTimeout)}
	} else {
		r.Waiters[w.token] = t.now.Add(remaining + storeTimeout)
	}
	if changed {
		t.putRecord(r)
	}
	return result
}

// spendApproval approves the call and records w.token, with which finalize can restore
// the approval.
func (w *waiter) spendApproval(t *transaction, r *record) attemptResult {
	r.Status, r.SpentBy = Spent, w.token
	r.Run = &Run{Status: RunAllowed, At: t.now, DecisionID: w.decisionID}
	t.setDeadline(w.decisionKey, r.ID, t.now.Add(outcomeTimeout))
	t.putRecord(r)
	return attemptResult{record: r, spent: true, resolution: new(buildApproval(w.req, r.ID, r.listApprovers()))}
}

// resolveByRememberedVote approves or rejects the call as vote specifies.
func (w *waiter) resolveByRememberedVote(vote rememberedVote) attemptResult {
	if !vote.Approved {
		return w.rejectByVote(vote.Vote)
	}
	if len(vote.Approvers) == 0 {
		vote.Approvers = []string{vote.By}
	}
	return attemptResult{resolution: new(buildApproval(w.req, vote.RequestID, vote.Approvers))}
}

// rejectByVote rejects the call with vote's reason.
func (w *waiter) rejectByVote(vote Vote) attemptResult {
	if vote.Reason == "" {
		return w.rejectCall(reason.ApprovalRejected, "An approver rejected this.")
	}
	return w.rejectCall(reason.ApprovalRejected, "An approver rejected this: "+vote.Reason)
}

func (w *waiter) rejectCall(denialReason, message string) attemptResult {
	return attemptResult{resolution: new(w.req.Reject(denialReason, message))}
}
