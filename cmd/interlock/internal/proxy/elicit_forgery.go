package proxy

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
)

// serverLabel precedes a server's elicitation that a user could take for the proxy's.
const serverLabel = "This question is from the MCP server, and is not an approval request of the proxy:\n\n"

var errReservedID = errors.New("the server used a request id or requestState that is reserved for the proxy's approval requests")

// deriveReservedPrefix returns the start of the request ids and requestState values
// of a proxy's own elicitations. It is stable across restarts, so that a late response
// does not reach the server, and differs between proxies in a chain.
func deriveReservedPrefix(agent, server string) string {
	return hashID("interlock-approval-", agent+"\x00"+server) + "-"
}

// newReservedID returns a raw JSON string with 128 random bits, which no server receives.
func (p *Proxy) newReservedID() string { return ijson.Quote(p.reservedPrefix + rand.Text()) }

// isReserved reports whether raw, which need not be checked, is a string that only the proxy may issue.
func (p *Proxy) isReserved(raw string) bool {
	return len(raw) > len(p.reservedPrefix) && ijson.IsString(raw) && strings.HasPrefix(ijson.Unquote(raw), p.reservedPrefix)
}

// screenServerRequest returns the params of a server's request or notification, with
// a label if it needs one. It returns errReservedID if the client would take m for
// the proxy's elicitation, or for its cancellation.
func (p *Proxy) screenServerRequest(m *message) (object, error) {
	params := readObject(m.payload)
	isReservedRequestID := func(field member) bool {
		return strings.EqualFold(field.key, "requestId") && p.isReserved(field.value)
	}
	switch {
	case p.isReserved(m.id):
		return object{}, errReservedID
	case m.method == mcpwire.Cancelled && (params.truncated || slices.ContainsFunc(params.members, isReservedRequestID)):
		return object{}, errReservedID
	case m.method == elicitMethod:
		editor := ijson.NewEditor(params.text)
		labelImitation(editor, params.text)
		return readObject(editor.Apply()), nil
	}
	return params, nil
}

// screenServerResult is screenServerRequest for a result, whose requestState and
// inputRequests have the same roles.
func (p *Proxy) screenServerResult(result object) (object, error) {
	var editor *ijson.Editor
	for _, field := range result.members {
		switch {
		case strings.EqualFold(field.key, "requestState") && p.isReserved(field.value):
			return object{}, errReservedID
		case field.key == "inputRequests" && editor == nil:
			editor = ijson.NewEditor(result.text)
			for _, inputRequest := range ijson.Members(field.value) {
				labelImitation(editor, readObject(inputRequest).get("params"))
			}
		}
	}
	if editor == nil {
		return result, nil
	}
	return readObject(editor.Apply()), nil
}

// labelImitation adds serverLabel to the message in an elicitation's params, if it names Interlock.
func labelImitation(editor *ijson.Editor, params string) {
	for key, value := range ijson.Members(params) {
		if !strings.EqualFold(key, "message") || !ijson.IsString(value) {
			continue
		}
		text := ijson.Unquote(value)
		if strings.Contains(strings.ToLower(text), "interlock") {
			editor.Set(value, ijson.Quote(serverLabel+text))
		}
	}
}
