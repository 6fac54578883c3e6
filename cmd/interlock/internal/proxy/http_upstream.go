package proxy

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
	"github.com/interlock/interlock/internal/sse"
)

const (
	httpNoResponse = "the server ended its response without a response"
	httpBroken     = "the connection to the server broke"
)

// send makes one request of the upstream. It follows no redirect.
func (x *httpExchange) send(method string, header http.Header, body string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(x.req.Context(), method, x.target.String(), strings.NewReader(body))
	if err != nil {
		return nil, errors.New("the upstream URL is invalid") // err would quote it, secrets and all
	}
	req.Header = header
	if user := x.target.User; user != nil && header.Get("Authorization") == "" {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	return x.transport.RoundTrip(req)
}

// forward sends the request on and gives the client the evaluated response.
func (x *httpExchange) forward() {
	resp, err := x.send(x.req.Method, x.header, x.sent)
	if err != nil {
		if x.req.Context().Err() == nil {
			x.Logger.Warn("the server cannot be reached", "error", err)
		}
		x.writeBadGateway("the server cannot be reached")
		return
	}
	defer resp.Body.Close()
	if err := x.trackSession(resp); err != nil {
		x.writeStoreError(err)
		return
	}

	var body io.Reader = resp.Body
	switch getContentEncoding(resp.Header) {
	case "":
	case "gzip": // although the request did not accept it
		body, err = gzip.NewReader(body)
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		x.writeBadGateway("the server's response is in an encoding that cannot be evaluated")
		return
	}

	copyResponseHeader(x.w.Header(), resp.Header)
	x.redirectChallenges(x.w.Header())
	if resp.StatusCode/100 == 3 && x.target == x.cfg.Upstream {
		// A client that followed it would reach the server without evaluation.
		x.w.Header().Del("Location")
		x.Logger.Warn("the server redirects; give --upstream its final URL", "status", resp.StatusCode)
	}
	if kind, _ := parseMediaType(resp.Header); kind == "text/event-stream" {
		x.stream(resp.StatusCode, body)
	} else {
		x.reply(resp, body)
	}
}

// evaluateServerMessage returns what the client gets for one message of the server's.
func (x *httpExchange) evaluateServerMessage(message *boundedText) string {
	var d delivery
	switch {
	case !message.hasOverflowed():
		d = x.relay.handleServerMessage(x.req.Context(), ijson.TrimBOM(message.String()))
	case x.req.Method == http.MethodPost && !gjson.Get(message.head, "method").Exists() && !gjson.Get(message.head, "params").Exists():
		// It can only be the response to this POST, so the session's other calls continue.
		d.toClient = x.endCalls("Interlock rejected a message of over 32 MiB from the server")
	default:
		d = x.relay.rejectOversized(true, message.head, message.tail())
	}
	x.failures = d.failures
	x.respondToServer(d.toServer)
	if x.method == mcpwire.ListTools {
		x.cacheMirrors(gjson.Get(d.toClient, "result"))
	}
	return d.toClient
}

// respondToServer posts the proxy's rejection of a request that the server made, if any.
func (x *httpExchange) respondToServer(text string) {
	if text == "" {
		return
	}
	resp, err := x.send(http.MethodPost, x.newOwnHeader(), text)
	if err != nil {
		x.Logger.Warn("the server cannot be reached", "error", err)
		return
	}
	resp.Body.Close()
}

// endCalls fails the exchange's requests that are still pending.
func (x *httpExchange) endCalls(reason string) string {
	if x.sent == "" || x.relay.countPending() == 0 {
		return ""
	}
	return x.relay.failRequests(x.sent, reason)
}

func (x *httpExchange) writeBadGateway(reason string) {
	x.respond(http.StatusBadGateway, cmp.Or(x.merge(x.endCalls(reason), x.responses), formatErrorResponse("", rpcInternalError, reason)))
}

// reply relays a response that is not a stream.
func (x *httpExchange) reply(resp *http.Response, from io.Reader) {
	body, err := readBounded(from, resp.ContentLength)
	if err != nil {
		x.writeBadGateway(httpBroken)
		return
	}
	var evaluated string
	if body.hasOverflowed() || isJSONRPC(body.String()) {
		evaluated = x.evaluateServerMessage(body)
	}
	if x.streaming { // the client cannot get the status any more
		x.respond(resp.StatusCode, evaluated)
		x.respond(resp.StatusCode, x.endCalls(fmt.Sprintf("%s, with HTTP status %d", httpNoResponse, resp.StatusCode)))
		x.respond(resp.StatusCode, x.responses)
		return
	}
	status, failed := resp.StatusCode, x.endCalls(httpNoResponse)
	switch ok := status/100 == 2; {
	case ok && (evaluated != "" || failed != "" || x.responses != ""):
		if status == http.StatusAccepted || status == http.StatusNoContent {
			status = http.StatusOK
		}
		writeJSON(x.w, status, x.merge(evaluated, failed, x.responses))
	case evaluated != "":
		writeJSON(x.w, status, x.merge(evaluated, x.responses))
	case ok && isJSONRPC(body.String()), body.hasOverflowed():
		writeBody(x.w, status, "") // the relay withheld it
	default:
		writeBody(x.w, status, x.rewriteResourceURL(x.maskBody(resp.Header, body.String())))
	}
}

// isJSONRPC reports whether a client could take text for a message or a batch.
func isJSONRPC(text string) bool {
	text = ijson.TrimBOM(text)
	kind := ijson.Kind(text)
	return kind == '[' || kind == '{' && (gjson.Get(text, "jsonrpc").Exists() || gjson.Get(text, "result").Exists())
}

// maskBody masks what is no message, such as an error page or an OAuth
// document, as the relay would a log message. It withholds what it cannot read.
func (x *httpExchange) maskBody(header http.Header, text string) string {
	_, declared := parseMediaType(header)
	readable := declared && utf8.ValidString(text) || !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	if text == "" || !readable || strings.Contains(text, "\x00") || gjson.Get(text, "result").Exists() {
		return ""
	}
	log, _ := ijson.AppendString([]byte(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":`), text)
	return gjson.Get(x.relay.handleServerMessage(x.req.Context(), string(log)+"}}").toClient, "params.data").Str
}

// merge joins messages and batches into one body. The first that is not empty
// stands alone unless the client sent a batch.
func (x *httpExchange) merge(parts ...string) string {
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	if len(parts) < 2 || !x.batch {
		return cmp.Or(parts...)
	}
	var members []string
	for _, part := range parts {
		if ijson.Kind(part) == '[' {
			members = slices.AppendSeq(members, ijson.Elements(part))
		} else {
			members = append(members, part)
		}
	}
	return "[" + strings.Join(members, ",") + "]"
}

// stream relays events, each as soon as it is complete.
func (x *httpExchange) stream(status int, from io.Reader) {
	x.beginStream(status)
	flusher := http.NewResponseController(x.w)
	var writing sync.Mutex // announceAcceptedPins sends from another goroutine
	send := func(e *sse.Event, data string) error {
		writing.Lock()
		defer writing.Unlock()
		return cmp.Or(e.Write(x.w, data), flusher.Flush())
	}
	sendOwnMessage := func(data string) error {
		if data == "" {
			writing.Lock()
			defer writing.Unlock()
			return flusher.Flush()
		}
		return send(sse.NewEvent("message"), data)
	}

	events := sse.NewReader(from)
	defer events.Release()
	resumable := false
	defer x.announceAcceptedPins(sendOwnMessage)()
	err := sendOwnMessage(x.responses)
	for err == nil {
		var e *sse.Event
		var buffer boundedText
		e, err = events.ReadEvent(&buffer)
		if err != nil {
			break
		}
		data := buffer.String()
		if buffer.hasOverflowed() || strings.TrimSpace(data) != "" {
			data = x.evaluateServerMessage(&buffer)
			if data == "" {
				e.RemoveData() // its id and retry still apply
			} else if x.shared && x.isFinalResponse(data) {
				x.sent = "" // the id may be another request's by the time the stream ends
			}
		}
		err = send(e, data)
		for ; len(x.failures) > 0; x.failures = x.failures[1:] {
			err = cmp.Or(err, sendOwnMessage(x.failures[0]))
		}
		resumable = resumable || e.HasID && x.shared
	}

	switch ended, left := errors.Is(err, io.EOF), x.req.Context().Err() != nil; {
	case resumable && (ended || left):
		// The response may yet come on a GET that resumes the stream.
	case ended || left:
		_ = sendOwnMessage(x.endCalls(httpNoResponse))
	case x.req.Method == http.MethodGet && x.header.Get("Last-Event-Id") != "":
		for _, failure := range x.relay.fail(httpBroken) {
			_ = sendOwnMessage(failure)
		}
	default:
		_ = sendOwnMessage(x.endCalls(httpBroken))
	}
}

// isFinalResponse reports whether message is the response to the exchange's only request.
func (x *httpExchange) isFinalResponse(message string) bool {
	if x.batch || x.sent == "" || gjson.Get(message, "method").Exists() {
		return false
	}
	return gjson.Get(message, "id").Raw == gjson.Get(x.sent, "id").Raw
}
