package proxy

import (
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/interlock/interlock/grant"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/loopback"
	"github.com/interlock/interlock/internal/lru"
	"github.com/interlock/interlock/internal/mcpwire"
	"github.com/interlock/interlock/store"
)

// HTTPConfig configures [Proxy.Handler].
type HTTPConfig struct {
	Upstream *url.URL
	// Hosts and Origins are allowed besides loopback. A host without a port
	// is allowed on any.
	Hosts, Origins []string
	// Store records which protocol sessions the upstream issued. It is required.
	Store store.Store
}

const (
	httpIdleTime = 24 * time.Hour

	sessionHeader = "Mcp-Session-Id"
)

type httpHandler struct {
	*Proxy
	cfg       HTTPConfig
	transport *http.Transport

	relays   lru.Map[string, *relay]        // by the id of a protocol session that the upstream issued
	sessions lru.Map[string, *session]      // by credential
	mirrors  lru.Map[string, []paramMirror] // by credential and tool
}

// Handler serves the Streamable HTTP transport at every path, for cfg.Upstream.
func (p *Proxy) Handler(cfg HTTPConfig) http.Handler {
	return &httpHandler{
		Proxy: p,
		cfg:   cfg,
		transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment, // which exempts loopback
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			DisableCompression:  true,
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     90 * time.Second,
		},
		relays:   lru.Map[string, *relay]{MaxEntries: maxCacheEntries, TTL: httpIdleTime, OnEvict: (*relay).endSession},
		sessions: lru.Map[string, *session]{MaxEntries: maxCacheEntries, TTL: httpIdleTime, OnEvict: (*session).close},
		mirrors:  lru.Map[string, []paramMirror]{MaxEntries: maxCacheEntries, TTL: httpIdleTime},
	}
}

func (h *httpHandler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if status, reason := h.validateRequest(req); reason != "" {
		if status == http.StatusMethodNotAllowed {
			w.Header().Set("Allow", "GET, POST, DELETE, OPTIONS")
		}
		writeJSON(w, status, formatErrorResponse("", rpcInvalidRequest, reason))
		return
	}
	x := &httpExchange{httpHandler: h, w: w, req: req, target: h.cfg.Upstream, header: h.newUpstreamHeader(req)}
	if err := x.joinSession(); err != nil {
		x.writeStoreError(err)
		return
	}

	switch p := req.URL.EscapedPath(); {
	case req.Method == http.MethodPost:
		if !x.evaluatePost() {
			return
		}
	case req.Method == http.MethodGet && strings.HasPrefix(p, "/.well-known/"):
		if !isOAuthDocument(p) {
			http.NotFound(w, req)
			return
		}
		x.target = &url.URL{Scheme: x.target.Scheme, Host: x.target.Host, Path: p}
	}
	x.forward()
}

// validateRequest returns the status and reason that reject req before its body is read,
// or an empty reason.
func (h *httpHandler) validateRequest(req *http.Request) (status int, reason string) {
	host := (&url.URL{Host: req.Host}).Hostname()
	if !loopback.IsHost(host) && !slices.ContainsFunc(h.cfg.Hosts, func(allowed string) bool {
		return strings.EqualFold(allowed, req.Host) || strings.EqualFold(strings.Trim(allowed, "[]"), host)
	}) {
		return http.StatusForbidden, "this Host is not allowed; the proxy's --allow-host adds one"
	}
	for _, origin := range req.Header["Origin"] {
		if u, err := url.Parse(origin); err == nil && loopback.IsHost(u.Hostname()) {
			continue
		}
		if !slices.ContainsFunc(h.cfg.Origins, func(allowed string) bool {
			return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin)
		}) {
			return http.StatusForbidden, "this Origin is not allowed; the proxy's --allow-origin adds one"
		}
	}
	for _, name := range [...]string{sessionHeader, "Authorization", "Content-Type"} {
		if len(req.Header[name]) > 1 {
			return http.StatusBadRequest, "the header " + name + " is repeated"
		}
	}
	switch req.Method {
	case http.MethodGet, http.MethodDelete, http.MethodOptions: // forwarded without a body
	case http.MethodPost:
		if kind, utf8 := parseMediaType(req.Header); kind != "application/json" || !utf8 || getContentEncoding(req.Header) != "" {
			return http.StatusUnsupportedMediaType, "send application/json, in UTF-8 and not compressed"
		}
	default:
		return http.StatusMethodNotAllowed, "an MCP endpoint does not take this HTTP method"
	}
	return 0, ""
}

// An httpExchange is one request of the client's and the response to it.
type httpExchange struct {
	*httpHandler
	w   http.ResponseWriter
	req *http.Request

	credential string // hashed; empty without one
	relay      *relay
	unbound    bool // the request has a credential, and a protocol session id that the store does not know
	shared     bool // the relay is a protocol session's, and outlives the exchange

	target    *url.URL
	header    http.Header // for the upstream
	method    string      // of the message, unless it is a batch
	batch     bool
	sent      string // what went upstream, while it may hold a pending request
	responses string // the proxy's own, to the members of a batch that were not forwarded

	failures  []string // errors that the stream has yet to carry
	streaming bool     // the header of an event stream has been written
}

// evaluatePost reads a POST. It reports true if there is something to forward,
// and otherwise writes the response.
func (x *httpExchange) evaluatePost() bool {
	body, err := readBounded(x.req.Body, x.req.ContentLength)
	if err != nil {
		writeJSON(x.w, http.StatusBadRequest, formatErrorResponse("", rpcInvalidRequest, "the body was truncated"))
		return false
	}
	if body.hasOverflowed() || len(body.String()) > x.MaxRequestSize {
		head, tail := body.String(), ""
		if body.hasOverflowed() {
			head, tail = body.head, body.tail()
		}
		d := x.relay.rejectOversized(false, head, tail)
		x.respondToServer(d.toServer)
		writeJSON(x.w, http.StatusRequestEntityTooLarge, d.toClient)
		return false
	}
	text := ijson.TrimBOM(body.String())
	m := readMirrored(text)
	x.method, x.batch = m.method, m.batch
	var mirrors []paramMirror
	if m.method == mcpwire.CallTool {
		mirrors, _ = x.getMirrors(m.name)
	}
	if reason := m.findMismatch(x.header, mirrors); reason != "" {
		writeJSON(x.w, http.StatusBadRequest, m.formatMismatchError(reason))
		return false
	}

	x.checkPins(text)
	d := x.relay.handleClientMessage(x.req.Context(), text, x)
	switch {
	case d.malformed:
		writeJSON(x.w, http.StatusBadRequest, d.toClient)
		return false
	case d.toServer == "" && d.toClient == "":
		if !x.streaming {
			x.w.WriteHeader(http.StatusAccepted)
		}
		return false
	case d.toServer == "":
		x.respond(http.StatusOK, d.toClient)
		return false
	case d.rewritten && !x.remirror(readMirrored(d.toServer)):
		x.respond(http.StatusBadGateway, x.relay.failRequests(d.toServer,
			"the policy changed the arguments, and the server did not list the tool, so its Mcp-Param headers could not be changed to match"))
		return false
	}
	x.sent, x.responses = d.toServer, d.toClient
	if d.grant != "" {
		x.header.Set(grant.Header, d.grant)
	}
	return true
}

func writeJSON(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "application/json")
	writeBody(w, status, text)
}

func writeBody(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.WriteHeader(status)
	_, _ = w.Write(toReadOnlyBytes(text)) // the client has disconnected
}

// parseMediaType returns a body's type, and whether its charset reads as UTF-8.
func parseMediaType(h http.Header) (kind string, utf8 bool) {
	value := h.Get("Content-Type")
	if value == "" || value == "application/json" || value == "text/event-stream" {
		return value, true
	}
	kind, params, err := mime.ParseMediaType(value)
	charset := strings.ToLower(params["charset"])
	return kind, err == nil && (charset == "" || charset == "utf-8" || charset == "utf8" || charset == "us-ascii")
}

// getContentEncoding is empty for a body that is not compressed.
func getContentEncoding(h http.Header) string {
	if encoding := strings.ToLower(strings.Join(h["Content-Encoding"], ",")); encoding != "identity" {
		return encoding
	}
	return ""
}
