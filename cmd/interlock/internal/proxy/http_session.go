package proxy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"github.com/interlock/interlock/store"
)

// issuedLifetime is as long as a session's labels last.
const issuedLifetime = 90 * 24 * time.Hour

// issuedMarker is the stored value for a protocol session whose start a proxy
// observed. For any other, the value is the hashed credential that first used it.
const issuedMarker = "1"

// joinSession finds the exchange's relay and agent session.
func (x *httpExchange) joinSession() error {
	// The scheme is not part of a credential.
	if words := strings.Fields(x.header.Get("Authorization")); len(words) > 0 {
		x.credential = hashID("credential-", strings.Join(words[min(1, len(words)-1):], " "))
	}
	id := x.header.Get(sessionHeader)
	x.relay, x.shared = x.relays.Get(id)
	if x.shared {
		return nil
	}
	owner := x.credential
	if id != "" {
		// The upstream's session may have been evicted from x.relays, but its labels are still stored.
		issued, err := x.cfg.Store.Get(x.req.Context(), x.formatIssuedKey(id))
		if err != nil {
			return err
		}
		switch binding := string(issued[0]); binding {
		case issuedMarker:
			x.shared = true
			x.relay, err = x.storeSession(id)
			return err
		case "":
			x.unbound = x.credential != ""
		default:
			owner = binding
		}
	}
	agent := x.process
	if owner != "" {
		agent = x.sessions.GetOrCreate(owner, func() *session { return x.newSession(owner) })
	}
	x.relay = x.newRelay(agent)
	return nil
}

// trackSession records that a protocol session began or ended. Only an id that
// the upstream chose counts: some servers echo whatever the client sent.
func (x *httpExchange) trackSession(resp *http.Response) (err error) {
	asked, issued, ok := x.header.Get(sessionHeader), resp.Header.Get(sessionHeader), resp.StatusCode/100 == 2
	switch {
	case ok && x.method == "initialize" && issued != "" && issued != asked:
		var r *relay
		r, err = x.storeSession(issued)
		if err == nil {
			r.clientCanElicit.Store(x.relay.clientCanElicit.Load())
		}
	case ok && x.req.Method == http.MethodDelete:
		if r, known := x.relays.Take(asked); known {
			r.endSession()
		}
	case ok && x.unbound:
		err = x.bindSession(asked)
	}
	return err
}

// bindSession assigns a protocol session that started elsewhere to the agent
// session of the request's credential, so that a refreshed token keeps its labels.
func (x *httpExchange) bindSession(id string) error {
	return x.cfg.Store.Update(x.req.Context(), []string{x.formatIssuedKey(id)}, func(entries []store.Entry) error {
		if entries[0].Value == nil {
			entries[0].Set([]byte(x.credential), issuedLifetime)
		}
		return nil
	})
}

// storeSession returns the relay of a protocol session, once the store knows the session.
func (x *httpExchange) storeSession(id string) (*relay, error) {
	err := x.cfg.Store.Update(x.req.Context(), []string{x.formatIssuedKey(id)}, func(entries []store.Entry) error {
		entries[0].Set([]byte(issuedMarker), issuedLifetime)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return x.relays.GetOrCreate(id, func() *relay { return x.newRelay(x.newSession(hashID("mcp-", id))) }), nil
}

func (x *httpExchange) formatIssuedKey(id string) string {
	return store.Key("mcp-session", x.Agent, hashID("mcp-", id))
}

func (x *httpExchange) writeStoreError(err error) {
	const reason = "Interlock's store failed or did not respond; try again later"
	x.Logger.Error("interlock: the store failed", "error", err)
	x.respond(http.StatusServiceUnavailable, cmp.Or(x.endCalls(reason), formatErrorResponse("", rpcInternalError, reason)))
}

// endSession ends a protocol session's relay, and its agent session with it.
func (r *relay) endSession() {
	r.fail("the session has ended")
	r.session.close()
}

// hashID names an agent session after a secret that records must not hold.
func hashID(prefix, secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return prefix + hex.EncodeToString(sum[:16])
}
