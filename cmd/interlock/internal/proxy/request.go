package proxy

import (
	"context"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
)

const (
	metaRevision = "io.modelcontextprotocol/protocolVersion"
	metaGrant    = "interlock/grant"

	firstTypedRevision = "2026-07-28"
)

// A pendingMessage is a client's message while handleClientMessage evaluates it.
type pendingMessage struct {
	message
	delivery
	params            object
	kind              mcpwire.Kind
	request           *request        // nil for a response, or a message with a rejectionReason
	subscribedURIs    []string        // of subscriptions/listen
	evaluationContext context.Context // for a call or subscribedURIs
	canceller         *canceller      // of evaluation

	relay    *relay
	notifier *waitNotifier
	// What the user chose, if the message is the retry of an approvalRound.
	declined           bool
	dismissedRequestID string // the client is not asked about it again
}

// handleClientMessage evaluates a message or batch. Calls that wait for approval use
// channel, which may be nil. ctx bounds only the evaluation.
func (r *relay) handleClientMessage(ctx context.Context, text string, channel clientChannel) delivery {
	if len(text) > r.proxy.MaxRequestSize {
		return r.rejectOversized(false, text, "")
	}
	notifier := &waitNotifier{channel: channel}
	defer notifier.disable()
	messages, batch := readMessages(text)
	pending := make([]pendingMessage, len(messages))
	// All are pending before any waits, so that each can be cancelled until they leave together.
	for i := range pending {
		p := &pending[i]
		p.message, p.relay, p.notifier = messages[i], r, notifier
		r.receive(ctx, p)
	}
	for i := range pending {
		r.evaluateRequest(ctx, &pending[i])
	}
	for i := range pending {
		r.dispatch(ctx, &pending[i])
	}
	if !batch {
		return pending[0].delivery
	}
	return joinDeliveries(text, pending)
}

// receive checks a message, and makes a request pending.
func (r *relay) receive(ctx context.Context, p *pendingMessage) {
	if p.rejectionReason != "" || p.response {
		p.checkPayload()
		return
	}
	p.params = readObject(p.payload)
	meta := readObject(p.params.get("_meta"))
	if p.params.truncated || meta.truncated {
		p.rejectionReason = tooManyMembers
		return
	}
	q := &request{id: p.id, key: canonicalizeID(p.id), method: strings.Clone(p.method)}
	q.hasResultType = ijson.Unquote(meta.get(metaRevision)) >= firstTypedRevision
	q.asTask = !q.hasResultType && ijson.Kind(p.params.get("task")) == '{'
	q.paged = ijson.Unquote(p.params.get("cursor")) != ""
	var significantKeys []string // the keys of params that decide what happens to it
	p.kind = mcpwire.Classify(p.method, p.id != "")
	switch {
	case p.kind == mcpwire.Tool:
		significantKeys = []string{"name", "arguments", "task", "requestState", "inputResponses", "_meta"}
	case p.kind == mcpwire.Extension:
		significantKeys = mcpwire.ProtocolParams
	case p.kind == mcpwire.Resource:
		significantKeys = []string{"uri", "requestState", "inputResponses", "_meta"}
	case p.method == mcpwire.Cancelled:
		significantKeys = []string{"requestId"}
	case strings.HasPrefix(p.method, "tasks/"):
		significantKeys = []string{"taskId"}
		q.taskID = ijson.Unquote(p.params.get("taskId"))
	}
	// Bad arguments are left to the guard, so that the attempt is recorded.
	if p.method != mcpwire.CallTool || checkExcept(p.payload, p.params.get("arguments")) != nil {
		p.checkPayload()
	}
	if p.kind == mcpwire.Subscriptions && p.rejectionReason == "" {
		p.readSubscriptions()
	}
	if p.params.isAmbiguous(significantKeys...) || meta.isAmbiguous(metaRevision, metaGrant) {
		p.rejectionReason = ambiguousKey
	}
	if p.rejectionReason != "" {
		return
	}
	if p.kind.IsCall() || len(p.subscribedURIs) > 0 {
		p.evaluationContext, p.canceller = newCanceller(ctx)
		q.interrupt = p.canceller.cancel
	}
	if p.id != "" {
		p.rejectionReason = r.registerRequest(q)
		if p.rejectionReason != "" {
			p.id = "" // the client would take the error for the other request's response
			return
		}
	}
	p.request = q
}

// evaluateRequest sets the delivery of a message that receive has checked.
func (r *relay) evaluateRequest(ctx context.Context, p *pendingMessage) {
	switch {
	case p.method == "" && r.proxy.isReserved(p.id):
		r.completeElicitation(&p.message)
	case p.rejectionReason != "":
		p.toClient, p.malformed = p.formatRejection(), true
		if p.response { // its id is the server's, and the server is waiting
			if p.id != "" {
				p.toServer = formatErrorResponse(p.id, rpcInternalError, "Interlock rejected the client's response: "+p.rejectionReason)
			}
			p.id = ""
			p.toClient = p.formatRejection()
		}
	case p.id != "" && !p.response && r.countPending() > maxPending:
		p.toClient = formatErrorResponse(p.id, rpcInternalError, "Interlock rejected this request: too many are pending")
	case p.evaluationContext != nil:
		if ctx.Err() != nil {
			p.request.interrupt()
		}
		defer context.AfterFunc(ctx, p.request.interrupt)()
		if p.kind == mcpwire.Subscriptions {
			r.evaluateSubscriptions(p)
		} else {
			r.attachPin(p)
			r.beginCall(p)
		}
	case p.method == mcpwire.Cancelled && isID(p.params.get("requestId")) && !r.cancel(p.params.get("requestId")):
		// The server never received the request, so it gets no cancellation.
	case p.method == "initialize":
		r.clientCanElicit.Store(supportsFormElicitation(p.params.get("capabilities")))
		p.toServer = p.text
	default:
		p.toServer = p.text
	}
}

// dispatch marks an allowed request as sent. If it has been cancelled, it clears the delivery.
func (r *relay) dispatch(ctx context.Context, p *pendingMessage) {
	q := p.request
	switch {
	case q == nil:
	case q.id == "": // no response will come, and none may be given
		q.abandon()
		p.toClient = ""
	case q.call != nil && ctx.Err() != nil:
		r.finishEvaluation(q, false)
		fallthrough
	case !r.finishEvaluation(q, p.toServer != ""):
		q.abandon()
		p.delivery = delivery{}
	}
}

// joinDeliveries combines the deliveries of the batch text.
func joinDeliveries(text string, pending []pendingMessage) delivery {
	d := delivery{malformed: true}
	var toServer, toClient []string
	calls := 0
	for i := range pending {
		p := &pending[i]
		toServer, toClient = append(toServer, p.toServer), append(toClient, p.toClient)
		d.malformed, d.rewritten = d.malformed && p.malformed, d.rewritten || p.rewritten
		if p.kind.IsCall() && p.toServer != "" {
			d.grant = p.grant
			calls++
		}
	}
	if calls > 1 {
		d.grant = ""
	}
	d.toServer, d.toClient = joinBatch(text, true, toServer), joinJSONArray(toClient)
	return d
}
