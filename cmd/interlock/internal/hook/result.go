package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
)

// evaluateResult evaluates a post-tool event.
func (v *evaluation) evaluateResult(ctx context.Context) (Response, error) {
	g, err := v.newGuard(v.policy.ForResults())
	if err != nil {
		return Response{}, err
	}
	masked, isRewritten, err := v.endCall(ctx, g)
	if err != nil || !isRewritten {
		return Response{}, err
	}
	masked, err = v.addPeerMasks(ctx, masked)
	if err != nil {
		return Response{}, err
	}
	return v.dialect.buildMasked(v.event, masked), nil
}

// endCall ends the suspended call with the event's result. If there is none, as
// when the hook was installed during the call, it evaluates the result alone.
func (v *evaluation) endCall(ctx context.Context, g *guard.Guard) (masked interlock.Value, isRewritten bool, err error) {
	text, isError := v.event.response, v.event.isFailure
	if !isError {
		text, isError = v.dialect.getResult(text)
	}
	result := interlock.ToolResult{Value: json.RawMessage(text), IsError: isError}
	call, err := v.resumeCall(ctx, g, v.installation)
	if errors.Is(err, guard.ErrNotSuspended) {
		return g.Result(ctx, v.getEndedCall(), result)
	}
	if err != nil {
		return masked, false, err
	}
	return call.End(result)
}

// getEndedCall is getToolCall with the id that a post_tool_call context requires.
func (v *evaluation) getEndedCall() interlock.ToolCall {
	call := v.getToolCall()
	call.ID = cmp.Or(call.ID, "unknown")
	return call
}

// addPeerMasks applies the peer's policy to masked. A host uses only one hook's
// replacement, so each must have the masks of both.
func (v *evaluation) addPeerMasks(ctx context.Context, masked interlock.Value) (interlock.Value, error) {
	peer, err := v.findPeerGuard()
	if peer == nil || err != nil {
		return masked, err
	}
	call := v.getEndedCall()
	post := v.newBuilder().PostToolCall(call.ID, call.Name, call.Args, interlock.ToolResult{Value: masked})
	outcome, err := peer.Evaluate(interlock.Preview(ctx), post) // the peer records the result itself
	return outcome.Target, err
}

// resumeCall returns the call that owner has suspended. g enforces owner's policy.
func (v *evaluation) resumeCall(ctx context.Context, g *guard.Guard, owner installation) (*guard.Call, error) {
	call, err := g.Resume(ctx, v.newCallStore(), v.buildToken(owner, v.event.args))
	if !errors.Is(err, guard.ErrNotSuspended) || v.event.callID != "" {
		return call, err
	}
	// The event may have the arguments as they were before a rewrite.
	return g.Resume(ctx, v.newCallStore(), v.buildToken(owner, v.previewRewrite(ctx, g).String()))
}

// previewRewrite returns the event's arguments as g rewrites them.
func (v *evaluation) previewRewrite(ctx context.Context, g *guard.Guard) interlock.Value {
	outcome, _ := g.Check(ctx, v.tool, json.RawMessage(v.event.args)) // a block has the rewritten context too
	return outcome.Context.Target()
}
