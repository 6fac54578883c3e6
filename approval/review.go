package approval

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/interlock/interlock"
)

// An Answer is one person's review of a request.
type Answer struct {
	By     string // required; the caller vouches for it. Letter case does not make a second person
	Reason string // the agent receives the reason for a rejection

	// Edit replaces a tool call's arguments, and voids earlier approvals. It must
	// be an object with nothing that would be masked. A placeholder that it leaves
	// in its position stands for the hidden value.
	Edit interlock.Value
	// Emitter, if it is not nil, previews Edit before it is accepted; see [Queue.CheckEdit].
	Emitter *interlock.Emitter

	// Revision is the [Request.Revision] that the approver saw. An approval
	// applies to no other.
	Revision int
	// RequireRevision applies the same condition to a rejection.
	RequireRevision bool

	// Remember applies the answer to this tool and these rules, whatever the
	// arguments, for the rest of the request's agent session, at most a day.
	// An approval is remembered only if every approver sets Remember.
	Remember bool
}

// Approve adds an approval to a pending request, and returns the request. It
// stays pending until it has as many distinct approvers as it needs, which an
// edit can raise. An edit that changes nothing is a plain approval.
func (q *Queue) Approve(ctx context.Context, id string, a Answer) (Request, error) {
	var edit *checkedEdit
	if !a.Edit.IsZero() {
		var err error
		edit, err = q.evaluateEdit(ctx, id, a)
		if err != nil {
			return Request{}, err
		}
		if edit.check.Result == EditDenied {
			return Request{}, newReviewError(ErrEditDenied, "%s", edit.check.Message)
		}
	}
	return q.recordVote(ctx, id, a, func(r *record, vote Vote) error {
		if err := r.validateRevision(a.Revision); err != nil {
			return err
		}
		if edit != nil && edit.changesArguments {
			r.applyEdit(edit)
			vote.Edited = true
		}
		if err := r.ValidateApproval(vote.By); err != nil {
			return err
		}
		vote.Approved, vote.Revision = true, r.Revision
		r.Votes = append(r.Votes, vote)
		if len(r.Approvals()) >= r.Approvers {
			r.Status, r.Expires = Approved, vote.At.Add(r.Lifetime)
		}
		return nil
	})
}

// Reject ends a request that is pending, or approved but unused, and returns
// it. One rejection is enough, and retries get it until the request expires.
func (q *Queue) Reject(ctx context.Context, id string, a Answer) (Request, error) {
	if !a.Edit.IsZero() {
		return Request{}, newReviewError(ErrInvalidAnswer, "A rejection cannot edit the arguments.")
	}
	return q.recordVote(ctx, id, a, func(r *record, vote Vote) error {
		if err := r.ValidateRejection(); err != nil {
			return err
		}
		if a.RequireRevision && a.Revision != r.Revision {
			return r.newRevisionError()
		}
		vote.Revision = r.Revision
		r.Status, r.Votes = Rejected, append(r.Votes, vote)
		return nil
	})
}

// ValidateApproval returns the error that an approval of r by the named person
// would get, or nil.
func (r Request) ValidateApproval(by string) error {
	if r.Status != Pending {
		return r.newStatusError()
	}
	if slices.ContainsFunc(r.Approvals(), func(v Vote) bool { return strings.EqualFold(v.By, by) }) {
		return newReviewError(ErrConflict, "You have already approved this request. It needs someone other than %s.", by)
	}
	return nil
}

// ValidateEdit returns the error that any edit of r would get, or nil.
func (r Request) ValidateEdit() error {
	switch {
	case r.Status != Pending:
		return r.newStatusError()
	case r.Point != interlock.PreToolCall:
		return newReviewError(ErrInvalidAnswer, "Only a tool call's arguments can be edited.")
	case r.Revision >= maxRevisions:
		return newReviewError(ErrConflict, "This request has been edited %d times, which is the limit.", maxRevisions)
	}
	return nil
}

// ValidateRejection returns the error that a rejection of r would get, or nil.
func (r Request) ValidateRejection() error {
	if r.Status != Pending && r.Status != Approved {
		return r.newStatusError()
	}
	return nil
}

// validateRevision returns a conflict unless r is pending at the given revision.
func (r Request) validateRevision(revision int) error {
	switch {
	case r.Status != Pending:
		return r.newStatusError()
	case r.Revision != revision:
		return r.newRevisionError()
	}
	return nil
}

// newStatusError returns the conflict for a request that is not pending.
func (r Request) newStatusError() error {
	switch r.Status {
	case Approved:
		return newReviewError(ErrConflict, "This request is already approved, by %s.", strings.Join(r.listApprovers(), " and "))
	case Spent:
		if r.SupersededBy != "" {
			return newReviewError(ErrConflict, "This request was edited, and the edited call has its own request, %s.", r.SupersededBy)
		}
		return newReviewError(ErrConflict, "This request was approved, and the agent has already used the approval.")
	case Rejected:
		return newReviewError(ErrConflict, "This request was already rejected, by %s.", r.getLastVote().By)
	case Withdrawn:
		return newReviewError(ErrConflict, "This request was withdrawn, because its call no longer waits for it.")
	default:
		return newReviewError(ErrConflict, "This request has expired. The agent has to ask again.")
	}
}

// newRevisionError returns the conflict for an answer to another revision of r.
func (r Request) newRevisionError() error {
	// The first vote on a revision is the one that made it.
	index := slices.IndexFunc(r.Votes, func(v Vote) bool { return v.Revision == r.Revision })
	if r.Revision == 0 || index < 0 {
		return newReviewError(ErrConflict, "This request is at revision %d, but the answer is for another. Review it and answer again.", r.Revision)
	}
	return newReviewError(ErrConflict, "The arguments were edited by %s, so your answer was not recorded. Review revision %d and answer again.", r.Votes[index].By, r.Revision)
}

// getLastVote returns the newest vote, or the zero Vote if there is none.
func (r Request) getLastVote() Vote {
	if len(r.Votes) == 0 {
		return Vote{}
	}
	return r.Votes[len(r.Votes)-1]
}

// prepareVote loads the request with id, and returns it with a vote that has the
// validated name and masked reason of a.
func (q *Queue) prepareVote(ctx context.Context, id string, a Answer) (*record, Vote, error) {
	vote := Vote{By: strings.ToValidUTF8(strings.TrimSpace(a.By), "\ufffd"), Remember: a.Remember}
	if vote.By == "" || len(vote.By) > maxNameSize {
		return nil, vote, newReviewError(ErrInvalidAnswer, "The approver's name has %d bytes, but must have 1 to %d.", len(vote.By), maxNameSize)
	}
	if len(a.Reason) > maxReasonSize {
		return nil, vote, newReviewError(ErrInvalidAnswer, "The reason has %d bytes, but may have at most %d. Shorten it.", len(a.Reason), maxReasonSize)
	}
	r, err := q.loadRecord(ctx, id)
	if err != nil {
		return nil, vote, err
	}
	mask, err := q.buildMasker(r)
	if err != nil {
		return nil, vote, err
	}
	vote.Reason = mask.Text(a.Reason)
	return r, vote, nil
}

// recordVote calls applyVote on the request, in a transaction that also updates the
// indexes, the remembered vote and the history. applyVote may run more than once. On
// success, it notifies the waiting calls and Config.OnAnswer.
func (q *Queue) recordVote(ctx context.Context, id string, a Answer, applyVote func(*record, Vote) error) (Request, error) {
	found, vote, err := q.prepareVote(ctx, id, a)
	if err != nil {
		return Request{}, err
	}
	r, err := q.commitVote(ctx, found, vote, applyVote)
	for errors.Is(err, errStaleSnapshot) && ctx.Err() == nil {
		r, err = q.commitVote(ctx, found, vote, applyVote)
	}
	if err != nil {
		return Request{}, err
	}
	q.notifyWatchers(r.ID)
	if q.cfg.OnAnswer != nil {
		q.cfg.OnAnswer(ctx, r.Request)
	}
	return r.Request, nil
}

// commitVote is one attempt of recordVote. It returns errStaleSnapshot if another
// vote took the next position in the history.
func (q *Queue) commitVote(ctx context.Context, found *record, vote Vote, applyVote func(*record, Vote) error) (r *record, err error) {
	head, err := q.readHistoryHead(ctx)
	if err != nil {
		return nil, err
	}
	position := head.Position + 1
	keys := []string{buildKey(requestKind, found.ID), found.CallKey, found.AgentKey, found.RememberKey, historyHeadKey, buildHistoryKey(position)}
	err = q.runTransaction(ctx, keys, func(t *transaction) error {
		r = t.getRecord(found.ID)
		if r == nil {
			return ErrNotFound
		}
		vote.At = t.now
		wasRemembered := t.isRemembered(r)
		if err := applyVote(r, vote); err != nil {
			return err
		}
		r.Revoked = nil
		if r.Status != Pending {
			t.removeFromIndex(r.AgentKey, r)
			t.addToIndex(r.CallKey, r)
		}
		if r.shouldRemember() {
			putValue(t, r.RememberKey, rememberedVote{r.getLastVote(), r.ID, r.listApprovers()}, t.now.Add(reviewedRetention))
		} else if wasRemembered {
			t.deleteValue(r.RememberKey)
		}
		if err := t.appendToHistory(r, position); err != nil {
			return err
		}
		t.putRecord(r)
		return nil
	})
	return r, err
}
