package proxy

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/internal/reason"
)

// A clientChannel is what a transport provides to the calls of one message or batch
// that wait for approval. Its methods are called one at a time, from any goroutine,
// and only until handleClientMessage returns.
type clientChannel interface {
	// beginWait is called once, before the first wait.
	beginWait()
	// sendToClient sends a request or notification ahead of the response, and reports
	// whether it could.
	sendToClient(message string) bool
}

// A waitNotifier enforces the contract of a clientChannel. It is safe for concurrent use.
type waitNotifier struct {
	mu        sync.Mutex
	channel   clientChannel // nil: there is none, or it is disabled
	signalled bool
}

func (n *waitNotifier) signal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.channel != nil && !n.signalled {
		n.signalled = true
		n.channel.beginWait()
	}
}

func (n *waitNotifier) send(message string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.channel != nil && n.channel.sendToClient(message)
}

// disable waits for a call of the channel that is in progress, and prevents later ones.
func (n *waitNotifier) disable() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.channel = nil
}

// An approvalWait is one consultation of the resolver for a client's message.
type approvalWait struct {
	message  *pendingMessage
	senders  sync.WaitGroup // the goroutines that elicit and report progress
	declined atomic.Bool
}

// WaitForApproval implements mcpcall.Waiter. While the call waits in the queue, the
// client gets an elicitation or progress notifications. A call that the user declined
// is rejected whatever the queue resolves.
func (p *pendingMessage) WaitForApproval(ctx context.Context, req interlock.ApprovalRequest, resolver interlock.Resolver) (interlock.Resolution, error) {
	if p.declined {
		return req.Reject(reason.ApprovalRejected, declinedMessage), nil
	}
	w := &approvalWait{message: p}
	resolution, err := p.canceller.resolve(approval.WithWaitHook(ctx, w.notifyClient), req, resolver, p.notifier.signal)
	w.senders.Wait() // so the review is audited before the call, and no notification follows the response
	if w.declined.Load() {
		return req.Reject(reason.ApprovalRejected, declinedMessage), nil
	}
	return resolution, err
}

// notifyClient is an [approval.WaitHook].
func (w *approvalWait) notifyClient(ctx context.Context, request approval.Request, endWait func()) {
	p := w.message
	acceptsReview := p.relay.proxy.acceptsClientReview(request)
	if acceptsReview && p.canRequireInput() {
		endWait() // beginApprovalRound asks in the response
		return
	}
	elicits := acceptsReview && p.canElicit()
	w.senders.Go(func() { p.reportProgress(ctx, request.ID, elicits) })
	if !elicits {
		return
	}
	w.senders.Go(func() {
		action := p.elicit(ctx, request)
		if action == actionDecline {
			w.declined.Store(true)
		}
		p.relay.proxy.submitReview(ctx, request.ID, action)
		if action != actionNone {
			endWait()
		}
	})
}
