package approval

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/reason"
)

// ErrNotApproved marks a request that ended without an approval to use. The
// service's client returns the same value.
var ErrNotApproved = reason.ErrNotApproved

// A Waiter waits for the review of a request. A [Queue] and the service's client implement it.
type Waiter interface {
	// Wait returns nil once the request with id is approved, and otherwise
	// [ErrNotApproved], ctx's error or the failure to read the request.
	Wait(ctx context.Context, id string) error
}

// WaitAndRetry runs call. Each time that is blocked with a pending request, it
// waits for the approval and runs call again. call must make one guarded call,
// with the same arguments each time, and have no other effect.
//
// If the request ends unapproved, the error matches [ErrNotApproved]. If ctx ends
// or waiter fails, the error also wraps the block, so [guard.PendingID] returns the id.
// A block of a tool's result or a model's response is returned at once, because
// a retry would repeat an action that has already run.
func WaitAndRetry[T any](ctx context.Context, waiter Waiter, call func(context.Context) (T, error)) (T, error) {
	for {
		result, callErr := call(ctx)
		id, pending := guard.PendingID(callErr)
		if !pending || followsAction(callErr) {
			return result, callErr
		}
		err := waiter.Wait(ctx, id)
		if errors.Is(err, ErrNotApproved) {
			return result, err
		}
		if err != nil {
			return result, fmt.Errorf("approval: waiting for request %s: %w: %w", id, err, callErr)
		}
	}
}

// followsAction reports whether err is a block at a point after a tool or a model has run.
func followsAction(err error) bool {
	block, ok := errors.AsType[*interlock.BlockedError](err)
	return ok && (block.Record.Point == interlock.PostToolCall || block.Record.Point == interlock.PostModelCall)
}

// Wait returns when the request with id is not pending, ctx ends or the store
// fails. It finds answers from other processes by polling. If it returns nil,
// repeat the call. A request that was rejected, withdrawn or spent, or has
// expired, is [ErrNotApproved].
func (q *Queue) Wait(ctx context.Context, id string) error {
	r, err := q.waitForReview(ctx, normalizeID(id), nil)
	switch {
	case err != nil:
		return err
	case r.Status == Approved:
		return nil
	case r.Status == Rejected && r.getLastVote().Reason != "":
		return fmt.Errorf("%w: its request is %s: %s", ErrNotApproved, r.Status, r.getLastVote().Reason)
	}
	return fmt.Errorf("%w: its request is %s", ErrNotApproved, r.Status)
}

// waitForReview returns the request with id once it is not pending, or when
// timeout is closed. A nil timeout never is.
func (q *Queue) waitForReview(ctx context.Context, id string, timeout <-chan struct{}) (*record, error) {
	answered, stop := q.watchRequest(id)
	defer stop()
	for interval := minPollInterval; ; interval = min(2*interval, maxPollInterval) {
		r, err := q.loadRecord(ctx, id)
		if err != nil || r.Status != Pending {
			return r, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeout:
			return r, nil
		case <-answered:
		case <-time.After(interval):
		}
	}
}
