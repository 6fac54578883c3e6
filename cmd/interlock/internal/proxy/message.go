package proxy

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
)

// The codes of the errors that a relay makes.
const (
	rpcParseError     = -32700
	rpcInvalidRequest = -32600
	rpcInvalidParams  = -32602
	rpcInternalError  = -32603
)

// governedMethods are those that a lenient peer must not get in another representation.
var governedMethods = []string{
	mcpwire.CallTool, mcpwire.ListTools, mcpwire.ReadResource, mcpwire.Cancelled, mcpwire.TaskResult, "tasks/get", "tasks/cancel", "tasks/update",
	"notifications/tasks", "notifications/tasks/status",
}

const (
	maxIDSize    = 1024
	maxBatchSize = 1024
	ambiguousKey = "a protocol key is repeated or in another letter case"

	tooManyMembers = "a protocol object has more than 4096 members"
)

// A message is one JSON-RPC message. Its envelope has been checked, but not
// its payload: whoever passes that on must check it, or have a builder do so.
type message struct {
	text            string
	id              string // raw; "" unless it is a string or a number
	method          string
	payload         string // raw: the params, the result or the error
	response        bool
	failed          bool   // the payload is an error
	rejectionReason string // why it must not be passed on
}

// readMessage parses and validates the envelope of text.
func readMessage(text string) message {
	o := readObject(text)
	id, method, result, failure := o.get("id"), o.get("method"), o.get("result"), o.get("error")
	m := message{text: text, method: ijson.Unquote(method), payload: o.get("params")}
	if isID(id) && ijson.Offset(text, id)+len(id) < len(text) { // or it may have been truncated
		m.id = strings.Clone(id) // a pending id must not keep a large message alive
	}
	responses := result != "" || failure != ""
	isRequest := method != "" || m.payload != ""
	m.response = responses && !isRequest
	if m.response {
		m.payload = result
		m.failed = failure != "" && failure != "null"
		if m.failed {
			m.payload = failure
		}
	}
	if o.truncated {
		m.rejectionReason = tooManyMembers
		return m
	}
	switch err := checkExcept(text, m.payload); {
	case o.isAmbiguous("jsonrpc", "id", "method", "params", "result", "error"):
		m.rejectionReason = ambiguousKey
	case err != nil:
		m.rejectionReason = "$" + err.Error()
	case ijson.Unquote(o.get("jsonrpc")) != "2.0":
		m.rejectionReason = `a message is an object with "jsonrpc":"2.0"`
	case responses && isRequest:
		m.rejectionReason = "a message cannot be both a request and a response"
	case m.response && (m.payload == "" || m.failed && result != "" && result != "null"):
		m.rejectionReason = "a response has either a result or an error"
	case m.id == "" && id != "" && (id != "null" || !m.failed), m.id == "" && m.response && !m.failed:
		m.rejectionReason = "an id is a string or a number, of at most 1 KiB"
	case !m.response && !isCanonicalMethod(method, m.method):
		m.rejectionReason = "a method is a string, without escapes and in the protocol's representation"
	case !m.response && strings.Contains(method, `\`):
		// Some encoders escape every slash. The other side gets the representation that was evaluated.
		return readMessage(ijson.Replace(text, method, ijson.Quote(m.method)))
	}
	return m
}

func isID(raw string) bool {
	kind := ijson.Kind(raw)
	return (kind == '"' || kind == '0') && len(raw) <= maxIDSize && ijson.Check(raw, 0) == nil
}

// isCanonicalMethod reports whether the raw method name has no escape except \/, and is
// not a variant of one of governedMethods in letter case or whitespace.
func isCanonicalMethod(raw, name string) bool {
	if name == "" || strings.Contains(strings.ReplaceAll(raw, `\/`, "/"), `\`) {
		return false
	}
	trimmed := strings.TrimSpace(name)
	return !slices.ContainsFunc(governedMethods, func(m string) bool { return m != name && strings.EqualFold(m, trimmed) })
}

// canonicalizeID is the same for two representations of one id, and differs for 1 and "1".
func canonicalizeID(id string) string {
	if !strings.ContainsAny(id, `\.eE-`) {
		return id
	}
	key, _, _ := ijson.AppendCanonical(nil, id, ijson.Exact)
	return string(key)
}

// checkPayload sets the rejectionReason of a payload that no builder will read.
func (m *message) checkPayload() {
	if m.rejectionReason == "" && m.payload != "" {
		if err := ijson.Check(m.payload, ijson.MaxDepth); err != nil {
			m.rejectionReason = "the payload at $" + err.Error()
		}
	}
}

// withPayload returns the message with another payload.
func (m *message) withPayload(payload string) string {
	return ijson.Replace(m.text, m.payload, payload)
}

// formatRejection is the error response to a message that has a rejectionReason.
func (m *message) formatRejection() string {
	code, id := rpcInvalidRequest, m.id
	if !json.Valid(toRawJSON(m.text)) {
		code = rpcParseError
	}
	if readObject(m.text).isAmbiguous("id") {
		id = ""
	}
	return formatErrorResponse(id, code, "Interlock rejected this message: "+m.rejectionReason)
}

// readMessages reads a message or a batch. A batch that cannot be read is one
// message with a rejectionReason.
func readMessages(text string) (messages []message, batch bool) {
	if ijson.Kind(text) != '[' {
		return []message{readMessage(text)}, false
	}
	if json.Valid(toRawJSON(text)) {
		for element := range ijson.Elements(text) {
			messages = append(messages, readMessage(element))
			if len(messages) > maxBatchSize {
				break
			}
		}
	}
	if len(messages) == 0 || len(messages) > maxBatchSize {
		return []message{{text: text, rejectionReason: "a batch is a JSON array of 1 to 1024 messages"}}, false
	}
	return messages, true
}

// joinBatch returns what to send for text, given what to send for each of its messages.
func joinBatch(text string, batch bool, parts []string) string {
	switch {
	case !batch:
		return parts[0]
	case slices.Equal(parts, slices.Collect(ijson.Elements(text))):
		return text
	}
	return joinJSONArray(parts)
}

// formatErrorResponse responds to the raw id. If that is empty the member is omitted,
// because MCP does not allow a null id.
func formatErrorResponse(id string, code int, message string) string {
	if id == "" {
		return `{"jsonrpc":"2.0","error":` + formatErrorObject(code, message) + "}"
	}
	return `{"jsonrpc":"2.0","id":` + id + `,"error":` + formatErrorObject(code, message) + "}"
}

func formatErrorObject(code int, message string) string {
	return `{"code":` + strconv.Itoa(code) + `,"message":` + ijson.Quote(message) + "}"
}

func formatResultResponse(id, result string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + "}"
}
