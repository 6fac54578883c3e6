package hook

import (
	"context"
	"errors"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/limits"
	"github.com/interlock/interlock/policy"
)

// evaluateCall evaluates a pre-tool event, before or after the peer if there is one.
func (v *evaluation) evaluateCall(ctx context.Context) (Response, error) {
	x, err := openExchange(v.state.Dir(), peerDirName, v.getToolKey())
	if err != nil {
		return Response{}, err
	}
	defer x.close()
	callKey := v.buildCallKey(v.buildArgsKey(v.event.args))
	peer := v.takeHandoff(x, callKey)

	own := &handoff{Installation: v.installation, CallKeys: []string{callKey}}
	response, err := v.beginCall(ctx, own, peer)
	if err != nil {
		own.BlockReason = explainBlock(v.event, err)
		block, isBlock := errors.AsType[*interlock.BlockedError](err)
		if isBlock && peer != nil && block.Verdict.Reason == peerBlockedReason {
			own.BlockReason = peer.BlockReason
		}
		response = v.dialect.buildBlock(v.event, own.BlockReason)
	}
	switch {
	case peer == nil:
		x.addRecord(v.buildHandoffKey(v.installation.IsProject), encodeJSON(own), handoffLifetime)
	case err != nil && peer.BlockReason == "":
		v.refundPeer(ctx, peer)
	}
	return response, x.write()
}

// beginCall evaluates the call and, if it may proceed, suspends it for the post-tool
// process. It records what it did in own. peer may be nil.
func (v *evaluation) beginCall(ctx context.Context, own, peer *handoff) (Response, error) {
	var first []policy.Interceptor
	var paidCounters []string
	if peer != nil {
		paidCounters = peer.Counters
		v.resolver.peerApprovals = peer.Approvals
		if peer.BlockReason != "" {
			first = append(first, newPeerBlocker())
		}
	}
	g, err := v.newGuard(v.policy, first...)
	if err != nil {
		return Response{}, err
	}
	chargeContext, charges := limits.WithSharedCharges(ctx, paidCounters)
	call, err := g.Begin(chargeContext, v.getToolCall())
	own.Counters = charges.ListCounters()
	if err != nil {
		return Response{}, err
	}

	args := call.Args()
	question, approvals := v.resolver.getResults()
	own.ArgsKey = v.buildArgsKey(args.String())
	own.CallKeys = append(own.CallKeys, v.buildCallKey(own.ArgsKey))
	own.Approvals = approvals
	own.HasAsked = question != "" || len(approvals) > 0
	err = v.validateRewrite(args)
	if err == nil && peer != nil {
		paidContext, _ := limits.WithSharedCharges(ctx, own.Counters)
		err = v.reconcileRewrites(paidContext, g, args, own, peer)
	}
	if err != nil {
		abortCall(call)
		return Response{}, err
	}
	err = call.Suspend(ctx, v.newCallStore(), v.buildToken(v.installation, args.String()))
	return v.buildProceed(question, args), err
}

// abortCall ends a call that will not run, which refunds its charges.
func abortCall(call *guard.Call) {
	result := interlock.ToolResult{Value: "the call did not run", IsError: true}
	_, _, _ = call.EndWithOutcome(result, guard.Outcome{Status: guard.PreconditionFailed}) // there is no result to use
}
