package hook

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/policy"
)

// With both a user and a project installation, a host runs two hook processes
// for each event. Each is the other's peer, and enforces its own policy. Neither
// reads the host's configuration, which does not state whether the peer is
// trusted and will run. The first leaves a handoff, which the second consumes.

const (
	handoffLifetime = time.Minute    // longer than a host waits for a hook
	pairLifetime    = 24 * time.Hour // as long as a call can stay suspended

	peerBlockedReason = "other_installation"
)

// A handoff is what the first process did about a call. It holds no arguments.
type handoff struct {
	Installation installation `json:"installation"`
	// CallKeys identify the call as it was proposed and, for a host that passes a
	// rewrite on to the next hook, as it was rewritten.
	CallKeys []string `json:"calls"`
	// BlockReason is the text for the model, or empty if the call may proceed.
	BlockReason string `json:"block,omitempty"`

	ArgsKey   string          `json:"args,omitempty"` // identifies the arguments that may run
	HasAsked  bool            `json:"asked,omitempty"`
	Counters  []string        `json:"counters,omitempty"` // that were charged
	Approvals []spentApproval `json:"approvals,omitempty"`
}

// getToolKey identifies the event's agent session and tool.
func (v *evaluation) getToolKey() string {
	return computeDigest(v.dialect.name, v.event.sessionID, v.event.tool)
}

// buildHandoffKey returns the key of the handoffs from a project or a user installation.
func (v *evaluation) buildHandoffKey(isProject bool) string {
	return v.getToolKey() + "/" + strconv.FormatBool(isProject)
}

// buildArgsKey identifies args without revealing the token that is derived from them.
func (v *evaluation) buildArgsKey(args string) string {
	return computeDigest("handoff", v.event.digestArgs(args))
}

// buildCallKey identifies the event's call, given the key of its arguments.
func (v *evaluation) buildCallKey(argsKey string) string {
	if v.event.callID == "" {
		return argsKey
	}
	return computeDigest("handoff", v.event.callID)
}

// takeHandoff removes and returns the peer's handoff for the call, or nil. It
// prefers an allowed one, because a host may skip the second hook after a block.
func (v *evaluation) takeHandoff(x *exchange, callKey string) *handoff {
	for _, isBlocked := range []bool{false, true} {
		found, index := findRecord(x, v.buildHandoffKey(!v.installation.IsProject), func(h handoff) bool {
			return slices.Contains(h.CallKeys, callKey) && (h.BlockReason != "") == isBlocked
		})
		if index >= 0 {
			x.removeRecord(index)
			x.replaceRecords(v.getToolKey(), encodeJSON([]installation{v.installation, found.Installation}), pairLifetime)
			return &found
		}
	}
	return nil
}

// findPeerGuard returns the guard of the peer of the session's latest call of the tool, or nil.
func (v *evaluation) findPeerGuard() (*guard.Guard, error) {
	x, err := openExchange(v.state.Dir(), peerDirName, v.getToolKey())
	if err != nil {
		return nil, err
	}
	pair, _ := findRecord(x, v.getToolKey(), func([]installation) bool { return true })
	x.close()
	index := slices.IndexFunc(pair, func(i installation) bool { return i.IsProject != v.installation.IsProject })
	if index < 0 {
		return nil, nil
	}
	g, err := v.newPeerGuard(pair[index])
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // it was uninstalled; otherwise it would have blocked the call
	}
	return g, err
}

func (v *evaluation) newPeerGuard(peer installation) (*guard.Guard, error) {
	p, err := app.LoadHookPolicy(peer.PolicyPath, peer.Root, peer.PresumedRoot)
	if err != nil {
		return nil, err
	}
	return v.newGuard(p)
}

// newPeerBlocker returns the interceptor for a call that the peer has blocked. It
// denies at the last step, so that the policy can open its own approval request
// but spends no approval and no budget.
func newPeerBlocker() policy.Interceptor {
	deny := func(ctx context.Context, _ interlock.Ending) (interlock.Verdict, error) {
		if interlock.IsPreview(ctx) {
			return interlock.Allow(), nil
		}
		return interlock.Deny(peerBlockedReason, "The policy of the other installation blocked this call."), nil
	}
	return policy.Interceptor{Name: "hook.peer", Interceptor: interlock.InterceptorFunc(
		func(ctx context.Context, _ interlock.AgentContext) (interlock.Verdict, error) {
			interlock.BeforeAction(ctx, deny)
			return interlock.Allow(), nil
		})}
}

// refundPeer ends the call that the peer allowed and this process blocks. After a
// failure the call stays charged, which exceeds no limit.
func (v *evaluation) refundPeer(ctx context.Context, peer *handoff) {
	g, err := v.newPeerGuard(peer.Installation)
	if err != nil {
		return
	}
	call, err := v.resumeCall(ctx, g, peer.Installation)
	if err == nil {
		abortCall(call)
	}
}

var errConflictingRewrites = errors.New("the user's policy and the project's policy do not accept the same rewrite of this call; " +
	`keep "set" rules for one tool in one of them`)

// reconcileRewrites fails unless both policies accept the arguments that the host
// will run. own is this process's result, args its arguments, and g its guard.
func (v *evaluation) reconcileRewrites(ctx context.Context, g *guard.Guard, args interlock.Value, own, peer *handoff) error {
	if own.ArgsKey == peer.ArgsKey {
		return nil
	}
	peerGuard, err := v.newPeerGuard(peer.Installation)
	if err != nil {
		return err
	}
	proposedKey := v.buildArgsKey(v.event.args)
	if peer.ArgsKey == proposedKey {
		return v.validatePeerRewrite(ctx, peerGuard, args, peer.HasAsked)
	}
	if own.ArgsKey != proposedKey { // the host would apply only one of two rewrites
		return errConflictingRewrites
	}
	peerArgs := v.previewRewrite(ctx, peerGuard)
	if v.buildArgsKey(peerArgs.String()) != peer.ArgsKey {
		return errConflictingRewrites
	}
	return v.validatePeerRewrite(ctx, g, peerArgs, own.HasAsked)
}

// validatePeerRewrite fails unless g accepts args, which its peer wrote, as they are.
func (v *evaluation) validatePeerRewrite(ctx context.Context, g *guard.Guard, args interlock.Value, hasAsked bool) error {
	outcome, err := g.Check(ctx, v.tool, args)
	isAccepted := err == nil || hasAsked && outcome.Verdict.Action() == interlock.ActionAsk
	if !isAccepted || digestArgs(outcome.Context.Target().String()) != digestArgs(args.String()) {
		return errConflictingRewrites
	}
	return nil
}
