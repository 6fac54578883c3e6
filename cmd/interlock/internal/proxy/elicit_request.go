package proxy

import (
	"context"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/internal/mcpwire"
)

// An elicitation is an elicitation/create request of the proxy's own, as the
// revisions before 2026-07-28 have them.
type elicitation struct {
	id     string                 // raw
	action chan elicitationAction // receives the first response
}

// canElicit reports whether the proxy can send a request to the client while p waits.
func (p *pendingMessage) canElicit() bool {
	return p.id != "" && !p.request.hasResultType && p.relay.clientCanElicit.Load()
}

// elicit asks the client to review request, and returns its action. If ctx ends
// first, it cancels the elicitation and returns actionNone, as it does if the
// transport cannot send.
func (p *pendingMessage) elicit(ctx context.Context, request approval.Request) elicitationAction {
	e := p.relay.registerElicitation()
	defer p.relay.takeElicitation(e.id)
	if !p.notifier.send(`{"jsonrpc":"2.0","id":` + e.id + `,"method":"` + elicitMethod + `","params":` + formatElicitationParams(request) + "}") {
		return actionNone
	}
	select {
	case action := <-e.action:
		return action
	case <-ctx.Done():
	}
	if p.relay.takeElicitation(e.id) == nil { // the response arrived at the same time
		return <-e.action
	}
	p.notifier.send(`{"jsonrpc":"2.0","method":"` + mcpwire.Cancelled + `","params":{"requestId":` + e.id +
		`,"reason":"The call has stopped waiting for approval."}}`)
	return actionNone
}

func (r *relay) registerElicitation() *elicitation {
	e := &elicitation{id: r.proxy.newReservedID(), action: make(chan elicitationAction, 1)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.elicitations == nil {
		r.elicitations = map[string]*elicitation{}
	}
	r.elicitations[canonicalizeID(e.id)] = e
	return e
}

// takeElicitation removes and returns the open elicitation with the raw id, or returns nil.
func (r *relay) takeElicitation(id string) *elicitation {
	key := canonicalizeID(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.elicitations[key]
	delete(r.elicitations, key)
	return e
}

// completeElicitation passes the client's response m, which has a reserved id, to
// its elicitation. A late or repeated response is dropped.
func (r *relay) completeElicitation(m *message) {
	e := r.takeElicitation(m.id)
	switch {
	case e == nil:
	case m.failed || m.rejectionReason != "":
		e.action <- actionNone
	default:
		e.action <- parseElicitationAction(m.payload)
	}
}
