package proxy

import (
	"context"
	"crypto/sha256"
	"strings"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
)

// approvalInputKey is the key of the proxy's elicitation in inputRequests and inputResponses.
const approvalInputKey = "interlock/approval"

// An approvalRound is an input_required result of the proxy's own, as revision
// 2026-07-28 has them, until the client retries.
type approvalRound struct {
	requestID string
	// The raw requestState and inputResponses that the call had for the server, or "".
	serverState, serverResponses string
}

// An approvalRoundKey identifies the one retry that may complete an approvalRound.
type approvalRoundKey struct {
	session    *session
	state      string            // the canonicalizeID of the proxy's requestState
	callDigest [sha256.Size]byte // of the method, the name and the canonical arguments
}

// canRequireInput reports whether the response to p may be an input_required
// result with an elicitation.
func (p *pendingMessage) canRequireInput() bool {
	if p.id == "" || !p.request.hasResultType {
		return false
	}
	if p.method != mcpwire.CallTool && p.method != mcpwire.ReadResource {
		return false
	}
	return supportsFormElicitation(readObject(p.params.get("_meta")).get(metaCapabilities))
}

// computeRoundKey returns the key for p's call and the raw state. It fails if the
// arguments are not valid JSON.
func (p *pendingMessage) computeRoundKey(state string) (approvalRoundKey, error) {
	name, arguments, _ := p.readCall()
	if arguments == "" || arguments == "null" {
		arguments = "{}"
	}
	if err := ijson.Check(arguments, ijson.MaxDepth); err != nil {
		return approvalRoundKey{}, err
	}
	call, _, err := ijson.AppendCanonical([]byte(ijson.Quote(p.method)+ijson.Quote(name)), arguments, ijson.Exact)
	return approvalRoundKey{p.relay.session, canonicalizeID(state), sha256.Sum256(call)}, err
}

// beginApprovalRound returns the input_required response that asks for the approval
// which blockErr reports as pending. It returns "" if the client cannot be asked.
func (p *pendingMessage) beginApprovalRound(ctx context.Context, blockErr error) string {
	proxy := p.relay.proxy
	requestID, isPending := approval.PendingID(blockErr)
	if !isPending || requestID == p.dismissedRequestID {
		return ""
	}
	if proxy.Approvals.ClientApprover == "" || !p.canRequireInput() {
		return ""
	}
	request, err := proxy.Approvals.Queue.Get(ctx, requestID)
	if err != nil {
		proxy.Logger.Error("interlock: an approval request could not be read", "id", requestID, "error", err)
		return ""
	}
	if !proxy.acceptsClientReview(request) {
		return ""
	}
	state := proxy.newReservedID()
	key, err := p.computeRoundKey(state)
	if err != nil {
		return ""
	}
	round := approvalRound{request.ID, strings.Clone(p.params.get("requestState")), strings.Clone(p.params.get("inputResponses"))}
	proxy.approvalRounds.Add(key, round, len(round.serverState)+len(round.serverResponses))
	return formatResultResponse(p.id, `{"resultType":"input_required","inputRequests":{"`+approvalInputKey+`":{"method":"`+elicitMethod+
		`","params":`+formatElicitationParams(request)+`}},"requestState":`+state+"}")
}

// completeApprovalRound submits the review in p, whose requestState is reserved, and
// restores the call to what the server expects. If that state is unknown, was used
// before, or belongs to another call or agent session, the review is ignored and p
// becomes a first round.
func (p *pendingMessage) completeApprovalRound(ctx context.Context) {
	key, err := p.computeRoundKey(p.params.get("requestState"))
	if err != nil {
		return // the guard denies invalid arguments
	}
	round, found := p.relay.proxy.approvalRounds.Take(key)
	if found {
		action := parseElicitationAction(readObject(p.params.get("inputResponses")).get(approvalInputKey))
		p.relay.proxy.submitReview(ctx, round.requestID, action)
		p.declined = action == actionDecline
		if action == actionCancel {
			p.dismissedRequestID = round.requestID
		}
	}
	params := replaceMember(p.params, "requestState", round.serverState)
	params = replaceMember(params, "inputResponses", round.serverResponses)
	p.message = readMessage(p.withPayload(params.text))
	p.params = readObject(p.payload)
}

// replaceMember returns the checked object o with the raw value at key, or without
// key if value is empty.
func replaceMember(o object, key, value string) object {
	if value != "" {
		return readObject(o.with(key, value))
	}
	if o.get(key) == "" {
		return o
	}
	editor := ijson.NewEditor(o.text)
	editor.Delete(o.text, o.get(key))
	return readObject(editor.Apply())
}
