package proxy

import (
	"errors"
	"strconv"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/cmd/interlock/internal/pins"
	"github.com/interlock/interlock/grant"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpcall"
	"github.com/interlock/interlock/internal/mcpwire"
)

// A runningCall is a request that was evaluated and allowed.
type runningCall struct {
	running      *mcpcall.Call
	id, name     string
	proposedSize int // of the client's arguments, in bytes
	isTool       bool
}

func (p *Proxy) newCallID() string { return p.callPrefix + strconv.FormatUint(p.calls.Add(1), 10) }

// readCall returns the tool name and raw arguments that interceptors see for p.
// invalidKey is the member of params that must be a string and is not, or "".
func (p *pendingMessage) readCall() (name, arguments, invalidKey string) {
	name = p.request.method
	requiredKey := ""
	switch {
	case p.kind == mcpwire.Tool:
		requiredKey = "name"
		// Records outlive the call, so its name must not retain the message.
		name = strings.Clone(ijson.Unquote(p.params.get("name")))
		arguments = p.params.get("arguments")
	case p.kind == mcpwire.Extension:
		arguments = mcpwire.ExtractArguments(p.params.text)
	case p.method != mcpwire.ReadResource && p.params.get("uri") == "":
		arguments = "{}" // the server's error depends on its revision
	default:
		requiredKey = "uri"
		arguments = `{"uri":` + p.params.get("uri") + "}"
	}
	if requiredKey != "" && ijson.Kind(p.params.get(requiredKey)) != '"' {
		return "", "", requiredKey
	}
	return name, arguments, ""
}

// beginCall evaluates the call in p, and sets p's delivery.
func (r *relay) beginCall(p *pendingMessage) {
	if r.proxy.isReserved(p.params.get("requestState")) {
		p.completeApprovalRound(p.evaluationContext)
	}
	name, arguments, invalidKey := p.readCall()
	if invalidKey != "" {
		p.toClient = formatErrorResponse(p.id, rpcInvalidParams, "params."+invalidKey+" must be a string")
		return
	}
	c := &runningCall{id: r.proxy.newCallID(), name: name, proposedSize: len(arguments), isTool: p.kind == mcpwire.Tool}
	var err error
	c.running, err = r.proxy.rounds.Begin(r.withSession(p.evaluationContext), r.proxy.Tools, mcpcall.Request{
		ToolCall:     interlock.ToolCall{ID: c.id, Name: name, Args: toRawJSON(arguments)},
		Kind:         p.kind,
		State:        ijson.Unquote(p.params.get("requestState")),
		HasResponses: p.params.get("inputResponses") != "",
		Waiter:       p,
	})
	if err != nil {
		if p.canceller.isCancelled() {
			return
		}
		p.toClient = p.beginApprovalRound(p.evaluationContext, err)
		if p.toClient == "" {
			p.toClient = p.request.formatDenial(r.explainError(err), c.isTool)
		}
		return
	}
	if p.declined { // the policy has stopped asking since the user was asked
		c.running.Abandon()
		p.toClient = p.request.formatDenial("This action did not run. "+declinedMessage, c.isTool)
		return
	}
	params := p.params
	p.rewritten = c.running.Rewritten()
	if p.rewritten {
		params, err = p.rewriteParams(c.running.Args())
		if err != nil {
			c.running.Abandon()
			p.toClient = p.request.formatDenial(r.explainError(err), c.isTool)
			return
		}
	}
	p.request.call = c
	if c.isTool {
		p.grant, _ = grant.FromContext(c.running.Context())
	}
	switch {
	case p.grant != "":
		p.toServer = p.withPayload(params.with("_meta", readObject(params.get("_meta")).with(metaGrant, ijson.Quote(p.grant))))
	case p.rewritten && p.payload == "":
		p.toServer = readObject(p.text).with("params", params.text)
	default:
		p.toServer = p.withPayload(params.text)
	}
}

// rewriteParams returns the message's params with the evaluated arguments in place of the client's.
func (p *pendingMessage) rewriteParams(arguments interlock.Value) (object, error) {
	key := "arguments"
	if p.kind == mcpwire.Resource {
		key, arguments = "uri", arguments.Member("uri")
	}
	if arguments.IsZero() || ijson.Kind(p.params.text) == '[' {
		return object{}, errTypeMismatch
	}
	text := removeLineBreaks(arguments.String())
	if p.kind == mcpwire.Extension {
		return readObject(mcpwire.ReplaceArguments(p.params.text, text)), nil
	}
	return readObject(p.params.with(key, text)), nil
}

var (
	errTypeMismatch = errors.New("the rewritten value does not have the type of the MCP message")
	errAmbiguous    = errors.New("in the server's response, " + ambiguousKey)
)

// explainError returns the client's message for err, which stopped an action.
func (r *relay) explainError(err error) string {
	if text, blocked := guard.Explain(err); blocked {
		return text
	}
	for _, known := range []error{errTypeMismatch, errAmbiguous, errUnknownTask, errReservedID, errInvalidList, pins.ErrTooLarge, mcpcall.ErrSubscriptionRewritten} {
		if errors.Is(err, known) {
			return "Interlock withheld this: " + err.Error() + "."
		}
	}
	r.proxy.Logger.Error("interlock: a message could not be evaluated", "error", err)
	return "Interlock could not evaluate this, so it was blocked. Tell the user."
}

// formatDenial returns the response that denies q: a tool result with text, which
// the model reads, or else a protocol error.
func (q *request) formatDenial(text string, asTool bool) string {
	if !asTool || q.asTask {
		return formatErrorResponse(q.id, rpcInternalError, text)
	}
	result := formatToolError(text, q.hasResultType)
	if q.taskID != "" {
		result = readObject(result).with("_meta", `{"`+metaRelatedTask+`":{"taskId":`+ijson.Quote(q.taskID)+"}}")
	}
	return formatResultResponse(q.id, result)
}

func formatToolError(text string, hasResultType bool) string {
	result := `"content":[{"type":"text","text":` + ijson.Quote(text) + `}],"isError":true}`
	if hasResultType {
		return `{"resultType":"complete",` + result
	}
	return "{" + result
}
