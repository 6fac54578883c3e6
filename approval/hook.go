package approval

import (
	"context"

	"github.com/interlock/interlock/internal/emitstate"
)

// A WaitHook is called each time a call starts to wait in a [Queue] for the pending
// request r, whether the call created r or found it. It must not block, and may use
// the queue. ctx ends with the wait. endWait, which any goroutine may call, ends the
// wait as if [Config.Wait] had elapsed.
type WaitHook func(ctx context.Context, r Request, endWait func())

// WithWaitHook returns a context whose call, and no nested one, reports its waits to hook.
func WithWaitHook(ctx context.Context, hook WaitHook) context.Context {
	return emitstate.WithOption(ctx, hook)
}
