package proxy

import (
	"context"
	"sync"

	"github.com/interlock/interlock"
)

// reasonCancelled is the recorded reason for a call that was cancelled while it waited for approval.
const reasonCancelled = "cancelled"

// A canceller cancels the evaluation of one request. If the request is waiting
// for approval, it ends only the wait, with a denial for [reasonCancelled]: an
// emitter records the end of its own context as an interceptor's failure. It is
// safe for concurrent use.
type canceller struct {
	cancelEvaluation context.CancelFunc

	mu         sync.Mutex
	cancelled  bool
	cancelWait context.CancelFunc // nil unless the request is waiting
}

// newCanceller returns the context for an evaluation, which has only the values of parent.
func newCanceller(parent context.Context) (context.Context, *canceller) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	return ctx, &canceller{cancelEvaluation: cancel}
}

func (c *canceller) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.cancelled:
	case c.cancelWait != nil:
		c.cancelWait()
	default:
		c.cancelEvaluation()
	}
	c.cancelled = true
}

func (c *canceller) isCancelled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cancelled
}

func (c *canceller) setWait(cancelWait context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancelWait = cancelWait
}

// resolve returns the resolution of resolver, or a rejection of req if the request
// was cancelled meanwhile. It calls onWait once a cancellation would end only the wait.
func (c *canceller) resolve(ctx context.Context, req interlock.ApprovalRequest, resolver interlock.Resolver, onWait func()) (interlock.Resolution, error) {
	ctx, cancelWait := context.WithCancel(ctx)
	defer cancelWait()
	c.setWait(cancelWait)
	onWait()
	resolution, err := resolver.Resolve(ctx, req)
	c.setWait(nil)
	if c.isCancelled() {
		return req.Reject(reasonCancelled, "The request was cancelled while it waited for approval."), nil
	}
	return resolution, err
}
