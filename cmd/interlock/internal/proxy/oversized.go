package proxy

import (
	"fmt"
	"regexp"
	"sync"

	"github.com/interlock/interlock/internal/ijson"
)

// endSize is how much of each end of an oversized message is kept.
const endSize = 64 << 10

// lastScalars matches the members with scalar values that end an object. In
// valid JSON a quote between a comma and a letter can only open a string.
var lastScalars = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:,\s*"[a-zA-Z]\w*"\s*:\s*(?:"(?:[^"\\]|\\.)*"|[-+.\w]+)\s*)+}\s*$`)
})

// rejectOversized returns the error responses for a message over its size limit. head
// and tail are its two ends; if tail is empty, head is the complete message. A
// server's response whose id is unknown fails every request that was sent.
func (r *relay) rejectOversized(fromServer bool, head, tail string) delivery {
	reason := "Interlock rejected a message of over 32 MiB"
	if !fromServer && r.proxy.MaxRequestSize < maxMessageSize {
		reason = fmt.Sprintf("Interlock rejected a message of over %d bytes, the proxy's --max-request-size", r.proxy.MaxRequestSize)
	}
	o := readObject(head)
	if n := len(o.members); n > 0 && tail != "" {
		o.members[n-1].value = "null" // truncated
	}
	if end := lastScalars().FindString(tail); end != "" && ijson.Kind(head) == '{' {
		o.members = append(o.members, readObject("{"+end[1:]).members...)
	}
	id := o.get("id")
	if !isID(id) || o.isAmbiguous("id") {
		id = ""
	}
	isRequest := o.get("method") != "" || o.get("params") != ""
	responses := !isRequest && (o.get("result") != "" || o.get("error") != "")
	d := delivery{malformed: true}
	switch {
	case !fromServer && responses && id != "" && !r.proxy.isReserved(id):
		d.toServer, d.toClient = formatErrorResponse(id, rpcInternalError, reason), formatErrorResponse("", rpcInvalidRequest, reason)
	case !fromServer:
		if r.isPending(id) {
			id = "" // the client would take the error for the other request's response
		}
		d.toClient = formatErrorResponse(id, rpcInvalidRequest, reason)
	case isRequest && id != "":
		d.toServer = formatErrorResponse(id, rpcInvalidRequest, reason)
	case isRequest:
		r.proxy.Logger.Warn("interlock: dropped a notification of over 32 MiB from the server")
	case id != "":
		d.toClient = r.failRequest(id, reason+" from the server")
	default:
		d.failures = r.failAll(reason+" from the server", false)
		if len(d.failures) > 0 {
			d.toClient, d.failures = d.failures[0], d.failures[1:]
		}
	}
	return d
}

func (r *relay) isPending(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests[canonicalizeID(id)] != nil
}
