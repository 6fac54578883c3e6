package proxy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/cmd/interlock/internal/pins"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
)

// ownRequestTimeout bounds the wait for a stdio server's response to the proxy's own request.
const ownRequestTimeout = 10 * time.Second

// needsPinCheck reports whether a message must be passed to checkPinsBeforeCall.
func (p *Proxy) needsPinCheck() bool { return p.Pins != nil && !p.Pins.IsListed() }

// checkPinsBeforeCall lists the server's tools if text, a client's message or batch,
// has a tool call that a list could affect. A client may have its list from a cache
// or an earlier process. If the server gives no list, the stored pins apply.
func (p *Proxy) checkPinsBeforeCall(ctx context.Context, text string, send requestSender) {
	messages, _ := readMessages(text)
	index := slices.IndexFunc(messages, func(m message) bool {
		m.checkPayload()
		return m.method == mcpwire.CallTool && m.rejectionReason == ""
	})
	if index < 0 {
		return
	}
	needsList, err := p.Pins.NeedsList(ctx)
	if err != nil {
		return // the call's evaluation reports the store's failure
	}
	if needsList {
		for page := range p.listToolPages(gjson.Parse(messages[index].payload), send) {
			if !page.Exists() {
				return // the next call, which may have a valid credential, tries again
			}
			tools := readTools(page.Get("tools").Raw)
			p.cacheOutputSchemas(tools)
			_, err := p.recordTools(ctx, tools)
			if err != nil {
				p.Logger.Warn("interlock: a list of tools was not pinned", "error", err)
			}
			if errors.Is(err, pins.ErrTooLarge) {
				break
			}
			if err != nil {
				return
			}
		}
	}
	p.Pins.SetListed(true)
}

// checkPins calls checkPinsBeforeCall, if necessary, for the body of a POST.
func (x *httpExchange) checkPins(text string) {
	if x.needsPinCheck() {
		x.checkPinsBeforeCall(x.req.Context(), text, x.sendListRequest)
	}
}

// An ownRequest is a request of the proxy's own that a stdio server has yet to respond to.
type ownRequest struct {
	id     string
	result chan gjson.Result // has capacity for the one result
}

// checkPins calls checkPinsBeforeCall, if necessary, for a client's line. Only the
// goroutine that reads the client calls it, so later messages keep their order.
func (s *stdio) checkPins(ctx context.Context, text string) {
	p := s.relay.proxy
	if !p.needsPinCheck() {
		return
	}
	p.checkPinsBeforeCall(ctx, text, func(request string) gjson.Result {
		pending := &ownRequest{id: gjson.Get(request, "id").Str, result: make(chan gjson.Result, 1)}
		s.ownRequest.Store(pending)
		defer s.ownRequest.Store(nil)
		s.toServer.write(formatSingleLine(request) + "\n")
		select {
		case result := <-pending.result:
			return result
		case <-ctx.Done():
		case <-time.After(ownRequestTimeout):
			p.Logger.Warn("interlock: the server did not list its tools; the stored pins apply", "timeout", ownRequestTimeout)
			p.Pins.SetListed(true) // or every call would wait
		}
		return gjson.Result{}
	})
}

// takeOwnResponse reports whether text, a server's line, is the response to the
// proxy's own request, and if so delivers its result.
func (s *stdio) takeOwnResponse(text string) bool {
	pending := s.ownRequest.Load()
	if pending == nil {
		return false
	}
	m := readMessage(text)
	if !m.response || ijson.Unquote(m.id) != pending.id || !s.ownRequest.CompareAndSwap(pending, nil) {
		return false
	}
	pending.result <- parseResult(text)
	return true
}
