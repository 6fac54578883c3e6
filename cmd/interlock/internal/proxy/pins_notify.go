package proxy

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/mcpwire"
)

const (
	toolListChanged          = "notifications/tools/list_changed"
	subscriptionAcknowledged = "notifications/subscriptions/acknowledged"
	metaSubscription         = "io.modelcontextprotocol/subscriptionId"

	toolListChangedNotification = `{"jsonrpc":"2.0","method":"` + toolListChanged + `"}`
)

// toolListeners records how a relay's client receives notifications/tools/list_changed.
type toolListeners struct {
	mutex sync.Mutex
	// isImplicit reports that its revision sends notifications without a subscription.
	isImplicit bool
	// subscriptionIDs are the raw ids of subscriptions/listen requests, some of which may have ended.
	subscriptionIDs []string
}

// trackRevision records the revision of q, a request that describes the server.
func (r *relay) trackRevision(q *request) {
	if q.method == "initialize" || q.method == mcpwire.ListTools {
		r.toolListeners.mutex.Lock()
		defer r.toolListeners.mutex.Unlock()
		r.toolListeners.isImplicit = !q.hasResultType
	}
}

// trackToolNotification records what m, a server's notification, means for the list of tools.
func (r *relay) trackToolNotification(m *message) {
	switch {
	case r.proxy.Pins == nil:
	case m.method == toolListChanged:
		r.proxy.Pins.SetListed(false)
	case m.method == subscriptionAcknowledged && gjson.Get(m.payload, "notifications.toolsListChanged").Type == gjson.True:
		id := gjson.Get(m.payload, "_meta."+gjson.Escape(metaSubscription)).Raw
		if !isID(id) {
			return
		}
		listeners := &r.toolListeners
		listeners.mutex.Lock()
		defer listeners.mutex.Unlock()
		listeners.subscriptionIDs = slices.DeleteFunc(listeners.subscriptionIDs, func(other string) bool {
			return canonicalizeID(other) == canonicalizeID(id) || !r.isPending(other)
		})
		listeners.subscriptionIDs = append(listeners.subscriptionIDs, id)
	}
}

// formatListChanges returns the notifications that tell the relay's client that the list of tools has changed.
func (r *relay) formatListChanges() (notifications []string) {
	r.toolListeners.mutex.Lock()
	defer r.toolListeners.mutex.Unlock()
	for _, id := range r.toolListeners.subscriptionIDs {
		if r.isPending(id) {
			params := `{"_meta":{"` + metaSubscription + `":` + id + "}}"
			notifications = append(notifications, readObject(toolListChangedNotification).with("params", params))
		}
	}
	if len(notifications) == 0 && r.toolListeners.isImplicit {
		return []string{toolListChangedNotification}
	}
	return notifications
}

// watchPins calls notify, on another goroutine, each time a changed tool is accepted
// and until ctx ends. The returned channel is closed after the last call.
func (p *Proxy) watchPins(ctx context.Context, notify func()) <-chan struct{} {
	finished := make(chan struct{})
	if p.Pins == nil {
		close(finished)
		return finished
	}
	accepted := p.Pins.WatchAcceptance()
	go func() {
		defer close(finished)
		for {
			select {
			case <-ctx.Done():
				return
			case <-accepted:
				accepted = p.Pins.WatchAcceptance()
				notify()
			}
		}
	}()
	return finished
}

// announceAcceptedPins notifies the client of each acceptance until ctx ends. It does not block.
func (s *stdio) announceAcceptedPins(ctx context.Context) {
	s.relay.proxy.watchPins(ctx, func() {
		for _, notification := range s.relay.formatListChanges() {
			s.toClient.reply(notification)
		}
	})
}

// announceAcceptedPins notifies the client of each acceptance, if the exchange's event
// stream is one for notifications. It calls send on another goroutine, until stop returns.
func (x *httpExchange) announceAcceptedPins(send func(message string) error) (stop func()) {
	isStandalone := x.req.Method == http.MethodGet
	if !isStandalone && x.method != mcpwire.Listen {
		return func() {}
	}
	ctx, cancel := context.WithCancel(x.req.Context())
	finished := x.watchPins(ctx, func() {
		notifications := []string{toolListChangedNotification}
		if !isStandalone {
			notifications = x.relay.formatListChanges()
		}
		for _, notification := range notifications {
			_ = send(notification) // a failure also ends the stream's own loop
		}
	})
	return func() {
		cancel()
		<-finished
	}
}
