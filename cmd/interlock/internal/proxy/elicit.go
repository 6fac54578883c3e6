package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/termsafe"
)

const (
	elicitMethod     = "elicitation/create"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"

	// approvalSchema has a property because a client may accept an empty form
	// without showing it.
	approvalSchema = `{"type":"object","properties":{"approve":{"type":"boolean","title":"Run this call once","default":true}}}`

	declinedMessage = "The user declined this in the MCP client."

	// longArgumentsSize is the size, in bytes, past which a client's dialog may truncate arguments.
	longArgumentsSize = 1000
)

// ApprovalConfig configures what a client receives while its call needs approval.
type ApprovalConfig struct {
	// Queue is the queue behind the resolver of [Config.Tools]. ClientApprover requires it.
	Queue *approval.Queue
	// ClientApprover is the approver's name for reviews that the client submits
	// through elicitation. If it is empty, the client is never asked.
	ClientApprover string
	// HowToApprove, if not nil, returns a sentence for progress notifications.
	HowToApprove func(requestID string) string
}

// An elicitationAction is the meaning of a client's response to the proxy's elicitation.
type elicitationAction int

const (
	actionNone    elicitationAction = iota // no response, an error or an invalid result
	actionAccept                           // approves the request
	actionDecline                          // rejects the request
	actionCancel                           // leaves the request pending
)

// parseElicitationAction reads the checked JSON of an ElicitResult, which may be empty.
func parseElicitationAction(text string) elicitationAction {
	result := readObject(text)
	content := readObject(result.get("content"))
	if result.isAmbiguous("action", "content") || content.isAmbiguous("approve") {
		return actionNone
	}
	switch ijson.Unquote(result.get("action")) {
	case "accept":
		approve := content.get("approve")
		if approve != "" && approve != "true" {
			return actionDecline
		}
		return actionAccept
	case "decline":
		return actionDecline
	case "cancel":
		return actionCancel
	}
	return actionNone
}

// supportsFormElicitation reports whether a client's capabilities include form
// mode, which an elicitation object without modes also declares.
func supportsFormElicitation(capabilities string) bool {
	modes := readObject(readObject(capabilities).get("elicitation"))
	if ijson.Kind(modes.text) != '{' {
		return false
	}
	return ijson.Kind(modes.get("form")) == '{' || modes.get("url") == ""
}

// acceptsClientReview reports whether the client's review alone may resolve request.
func (p *Proxy) acceptsClientReview(request approval.Request) bool {
	if p.Approvals.ClientApprover == "" || request.QueueOnly {
		return false
	}
	return request.Status == approval.Pending && request.Approvers == 1
}

// submitReview stores an accept or a decline in the queue, as the review of the
// request with requestID. It ignores any other action. A failure leaves the request
// as it was, and only the queue's resolution can allow the call.
func (p *Proxy) submitReview(ctx context.Context, requestID string, action elicitationAction) {
	ctx = context.WithoutCancel(ctx) // the queue has its own timeout
	review := approval.Answer{By: p.Approvals.ClientApprover}
	var err error
	switch action {
	case actionAccept:
		_, err = p.Approvals.Queue.Approve(ctx, requestID, review)
	case actionDecline:
		review.Reason = declinedMessage
		_, err = p.Approvals.Queue.Reject(ctx, requestID, review)
	default:
	}
	if err != nil && !errors.Is(err, approval.ErrConflict) { // a conflict: another approver was first, or it expired
		p.Logger.Error("interlock: the client's review could not be stored", "id", requestID, "error", err)
	}
}

// formatElicitationParams returns the params of the elicitation for request. They
// omit the mode, which defaults to form and does not exist in revision 2025-06-18.
func formatElicitationParams(request approval.Request) string {
	return `{"message":` + ijson.Quote(formatElicitationMessage(request)) + `,"requestedSchema":` + approvalSchema + "}"
}

// formatElicitationMessage describes request, which the queue has masked. Text from
// the agent is escaped and indented, so a client that renders Markdown shows it as code.
func formatElicitationMessage(request approval.Request) string {
	const indent = "    "
	var text strings.Builder
	writeField := func(name, value string) {
		fmt.Fprintf(&text, "%s%s: %s\n", indent, name, termsafe.Escape(value))
	}
	text.WriteString("Interlock: this call needs your approval.")
	if request.Masked {
		text.WriteString(" Sensitive parts are masked here; the tool gets the real values.")
	}
	arguments := request.Arguments.String()
	if len(arguments) > longArgumentsSize {
		fmt.Fprintf(&text, " Its arguments have %d bytes; if they are truncated here, run: interlock approvals show %s", len(arguments), request.ID)
	}
	text.WriteString("\n\n")
	writeField("Tool", request.Tool)
	writeField("Server", cmp.Or(request.Server, request.Agent))
	writeField("Rule", strings.Join(request.Rules, ", "))
	for _, message := range request.Messages {
		writeField("Reason", message)
	}
	writeField("Request", request.ID)
	text.WriteString(indent + "Arguments: " + strings.Join(termsafe.FormatJSONLines(arguments), "\n"+indent))
	return text.String()
}
