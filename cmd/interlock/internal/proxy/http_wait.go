package proxy

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/interlock/interlock/internal/sse"
)

// beginWait implements clientChannel. Each exchange has its own goroutine, so a wait blocks no other.
func (x *httpExchange) beginWait() {}

// sendToClient implements clientChannel. The first message makes the response an
// event stream with status 200, whatever the upstream responds later.
func (x *httpExchange) sendToClient(message string) bool {
	if !x.streaming {
		accept := strings.ToLower(strings.Join(x.req.Header["Accept"], ","))
		if !strings.Contains(accept, "text/event-stream") {
			return false
		}
		header := x.w.Header()
		header.Set("Cache-Control", "no-cache")
		header.Set("X-Accel-Buffering", "no")
		// The upstream's CORS headers would come too late. validateRequest has allowed
		// this origin, and a browser has sent its preflight request to the upstream.
		if origin := x.req.Header.Get("Origin"); origin != "" {
			header.Set("Access-Control-Allow-Origin", origin)
		}
		x.beginStream(http.StatusOK)
	}
	return x.writeEvent(message) == nil
}

// beginStream writes the header of an event stream, unless that has been done.
func (x *httpExchange) beginStream(status int) {
	if !x.streaming {
		x.streaming = true
		x.w.Header().Set("Content-Type", "text/event-stream")
		x.w.WriteHeader(status)
	}
}

// writeEvent writes message, unless it is empty, to the event stream, and flushes that.
func (x *httpExchange) writeEvent(message string) error {
	var err error
	if message != "" {
		err = sse.NewEvent("message").Write(x.w, message)
	}
	return cmp.Or(err, http.NewResponseController(x.w).Flush())
}

// respond sends text as the JSON body with status, or as an event if the stream has begun.
func (x *httpExchange) respond(status int, text string) {
	if x.streaming {
		_ = x.writeEvent(text) // the client has disconnected
		return
	}
	writeJSON(x.w, status, text)
}
