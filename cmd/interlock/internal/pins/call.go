package pins

import (
	"context"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/emitstate"
	"github.com/interlock/interlock/internal/reason"
)

// changedReason is the reason of the denial, or the warning, for a call of a changed tool.
const changedReason = "tool_changed"

// A toolStatus is what a pin means for a call. It is immutable.
type toolStatus struct {
	pinner      *Pinner
	tool        string
	annotations interlock.ToolAnnotations // of the accepted definition
	objection   interlock.Warning         // zero if the pin permits the call
}

// isChanged reports false for a nil status.
func (s *toolStatus) isChanged() bool { return s != nil && s.objection.Reason == changedReason }

// computeStatus returns the status of pin's tool. The caller holds p.storeMutex.
func (p *Pinner) computeStatus(pin *Pin) *toolStatus {
	status := &toolStatus{pinner: p, tool: pin.Tool, annotations: pin.FindAccepted(p.cfg.Instance).ParseAnnotations()}
	_, isUnaccepted := p.unaccepted[pin.Tool]
	if isUnaccepted || findInstance(pin.Pending, p.cfg.Instance) >= 0 {
		status.objection = interlock.Warning{
			Reason: changedReason,
			Message: "The server changed this tool's definition. Only the user may review that, with `interlock pins diff " +
				p.cfg.CommandArguments + "`, and accept it, with `interlock pins accept " + p.cfg.CommandArguments + "`.",
		}
	}
	return status
}

// publishStatus updates the status of pin's tool. The caller holds p.storeMutex.
func (p *Pinner) publishStatus(pin *Pin) {
	status := p.computeStatus(pin)
	p.statusMutex.Lock()
	defer p.statusMutex.Unlock()
	p.statuses[pin.Tool] = status
}

// getStatus returns nil for a tool that has no pin.
func (p *Pinner) getStatus(tool string) (status *toolStatus, isLoaded bool) {
	p.statusMutex.RLock()
	defer p.statusMutex.RUnlock()
	return p.statuses[tool], p.statuses != nil
}

// WithStatus returns the context for a call of tool, from which [Intercept] and
// [GetMetadata] read its pin. It uses the store only if the pins are not loaded,
// or to confirm a denial, so that an accepted tool can be called at once.
func (p *Pinner) WithStatus(ctx context.Context, tool string) context.Context {
	status, isLoaded := p.getStatus(tool)
	if !isLoaded || status.isChanged() && p.IsEnforced() {
		status = p.reloadStatus(ctx, tool)
	}
	if status == nil {
		return ctx
	}
	return emitstate.WithOption(ctx, status)
}

// reloadStatus returns the status of tool after reading the store. If this process
// saw a changed definition, it ensures that the store has it for review.
func (p *Pinner) reloadStatus(ctx context.Context, tool string) *toolStatus {
	err := p.withCurrentPins(ctx, func(ctx context.Context) error {
		listed, isUnaccepted := p.unaccepted[tool]
		if !isUnaccepted {
			return nil
		}
		return p.storeListing(ctx, []Tool{listed})
	})
	if err != nil {
		p.cfg.Logger.Error("interlock: the pins could not be read or stored", "error", err)
	}
	status, isLoaded := p.getStatus(tool)
	if !isLoaded {
		objection := interlock.Warning{Reason: reason.StoreUnavailable, Message: "The tool's pin could not be read from the store."}
		return &toolStatus{pinner: p, tool: tool, objection: objection}
	}
	return status
}

// GetMetadata returns the pinned annotations of the call that ctx is for. It is for guard.WithMetadata.
func GetMetadata(ctx context.Context) interlock.Metadata {
	status, found := emitstate.GetOption[*toolStatus](ctx)
	if !found {
		return interlock.Metadata{}
	}
	return interlock.Metadata{ToolAnnotations: status.annotations}
}

// Intercept denies a call of a changed tool or, if pins are not enforced, warns about
// it. The tool may also change while the call waits for approval. Register it at
// pre_tool_call. It never blocks.
func Intercept(ctx context.Context, _ interlock.AgentContext) (interlock.Verdict, error) {
	status, found := emitstate.GetOption[*toolStatus](ctx)
	if found && status.objection.Reason == "" {
		interlock.BeforeAction(ctx, status.evaluateLatest)
	}
	return status.evaluate(), nil
}

// evaluateLatest evaluates the status that has replaced s, or else s.
func (s *toolStatus) evaluateLatest(context.Context, interlock.Ending) (interlock.Verdict, error) {
	latest, _ := s.pinner.getStatus(s.tool)
	return latest.evaluate(), nil
}

// evaluate returns the verdict on a call. A nil status allows it.
func (s *toolStatus) evaluate() interlock.Verdict {
	verdict := interlock.Allow()
	switch {
	case s == nil || s.objection.Reason == "":
	case s.pinner.IsEnforced():
		verdict = interlock.Deny(s.objection.Reason, s.objection.Message)
	default:
		verdict.Warnings = []interlock.Warning{s.objection}
	}
	return verdict
}
