package proxy

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/internal/lru"
	"github.com/interlock/interlock/internal/mcpwire"
)

// maxPending bounds the requests that a server has not responded to.
const maxPending = 16384

// A relay evaluates the messages of one space of JSON-RPC ids. It is safe for
// concurrent use.
type relay struct {
	proxy   *Proxy
	session *session
	// clientCanElicit reports that the client declared form elicitation in initialize.
	clientCanElicit atomic.Bool

	toolListeners toolListeners

	mu       sync.Mutex
	requests map[string]*request // by canonicalizeID
	// abortedIDs holds the ids that the server may still respond to. If one were used
	// again, a late result would be evaluated as that of another request.
	abortedIDs lru.Map[string, struct{}]
	// Both are by canonicalizeID, and nil until a call waits for approval.
	elicitations  map[string]*elicitation // the proxy's own, by id
	progressSteps map[string]int          // the last that the proxy sent, by progress token
}

// A request is a client's, from its arrival to its response. Until it is sent it
// belongs to the goroutine that evaluates it, and then to whoever takes it.
type request struct {
	id, key       string // raw, and its canonicalizeID; empty for a notification
	method        string
	hasResultType bool   // its revision requires resultType
	asTask        bool   // the client can only read a task, or an error, as its response
	paged         bool   // it asks for a later page of a list
	taskID        string // of the task that it refers to
	call          *runningCall

	interrupt   context.CancelFunc // ends its evaluation
	sent        bool
	progressKey string // in relay.progressSteps, or ""; guarded by relay.mu
}

func (p *Proxy) newRelay(s *session) *relay {
	return &relay{
		proxy:      p,
		session:    s,
		requests:   map[string]*request{},
		abortedIDs: lru.Map[string, struct{}]{MaxEntries: maxCacheEntries, TTL: time.Hour},
	}
}

// withSession returns a context in which guards emit for the relay's agent session.
func (r *relay) withSession(ctx context.Context) context.Context {
	if r.proxy.Session != "" {
		ctx = interceptors.WithSharedLabels(ctx)
	}
	return guard.WithSession(ctx, r.session.guard)
}

// countPending returns how many requests are being evaluated or await the server.
func (r *relay) countPending() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.requests)
}

// expectsResponse reports whether a request is pending that will end by itself, as a subscription will not.
func (r *relay) expectsResponse() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range r.requests {
		if q.method != mcpwire.Listen {
			return true
		}
	}
	return false
}

// registerRequest makes q pending, or returns the reason why it cannot be.
func (r *relay) registerRequest(q *request) (rejectionReason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, late := r.abortedIDs.Get(q.key); late || r.requests[q.key] != nil {
		return "its id is that of a request which the server has not responded to"
	}
	r.requests[q.key] = q
	return ""
}

// finishEvaluation ends the evaluation of q. It reports false if q was cancelled meanwhile.
func (r *relay) finishEvaluation(q *request, send bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.requests[q.key] != q {
		return false
	}
	q.sent = send
	if !send {
		r.removeRequest(q)
	}
	return true
}

// removeRequest ends the pending state of q. The caller holds r.mu.
func (r *relay) removeRequest(q *request) {
	delete(r.requests, q.key)
	if q.progressKey != "" {
		delete(r.progressSteps, q.progressKey)
	}
}

// take returns the request that a response to id belongs to, or nil.
func (r *relay) take(id string) *request {
	key := canonicalizeID(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.requests[key]
	if q == nil || !q.sent {
		r.abortedIDs.Take(key)
		return nil
	}
	r.removeRequest(q)
	return q
}

// cancel ends a request for the client, and reports whether the server may know it.
func (r *relay) cancel(id string) (forward bool) {
	r.mu.Lock()
	q := r.requests[canonicalizeID(id)]
	if q != nil {
		r.abortRequest(q)
	}
	r.mu.Unlock()
	if q != nil {
		q.stop()
	}
	return q == nil || q.sent
}

// abortRequest removes q, and reserves its id if it was sent. The caller holds r.mu.
// Afterwards, q.sent no longer changes.
func (r *relay) abortRequest(q *request) {
	r.removeRequest(q)
	if q.sent {
		r.abortedIDs.Add(q.key, struct{}{}, len(q.key))
	}
}

// stop ends a request that is no longer pending and will get no result.
func (q *request) stop() {
	if q.sent {
		q.abandon()
	} else if q.interrupt != nil {
		q.interrupt()
	}
}

func (q *request) abandon() {
	if q.call != nil {
		q.call.running.Abandon()
	}
}

// fail returns an error response for each pending request. Running calls are
// abandoned, and waiting ones cancelled.
func (r *relay) fail(reason string) []string { return r.failAll(reason, true) }

func (r *relay) failAll(reason string, includeUnsent bool) (responses []string) {
	var failed []*request
	r.mu.Lock()
	for _, q := range r.requests {
		if q.sent || includeUnsent {
			r.abortRequest(q)
			failed = append(failed, q)
		}
	}
	r.mu.Unlock()
	for _, q := range failed {
		q.stop()
		responses = append(responses, formatErrorResponse(q.id, rpcInternalError, reason))
	}
	return responses
}

// failRequests is fail for the requests in sent, a delivery's toServer, that
// are still pending. It returns "" if there are none.
func (r *relay) failRequests(sent, reason string) string {
	messages, batch := readMessages(sent)
	responses := make([]string, len(messages))
	for i, m := range messages {
		if !m.response {
			responses[i] = r.failRequest(m.id, reason)
		}
	}
	return joinBatch(sent, batch, responses)
}

// failRequest abandons the sent request id and returns its error response, or "".
func (r *relay) failRequest(id, reason string) string {
	q := r.take(id)
	if q == nil {
		return ""
	}
	q.abandon()
	return formatErrorResponse(q.id, rpcInternalError, reason)
}
