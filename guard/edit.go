package guard

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/emitstate"
)

// maxEditCount stops a resolver that responds to every call with an edit.
const maxEditCount = 4

// Evaluate emits a context that the host has built itself or read from the wire,
// at any point. If an approver edits a tool call, it emits the edited call too,
// and returns that outcome. Enrichers run, but no agent session is involved: the
// context's provenance is used as it is.
func (g *Guard) Evaluate(ctx context.Context, c interlock.AgentContext) (interlock.Outcome, error) {
	s := scope{guard: g}
	return s.emitWithEdits(ctx, c, nil, nil)
}

// Refuse records a denial of the host's own; see [interlock.Emitter.Refuse].
func (g *Guard) Refuse(ctx context.Context, c interlock.AgentContext, reason interlock.HostError, message string) (interlock.Outcome, error) {
	return g.emitter.Refuse(ctx, c, reason, message)
}

// emitWithEdits emits c. Each time an approver edits its arguments, it emits
// the edited call as a new one, so that every interceptor evaluates what will
// run. call is the Call that c starts, or nil.
func (s *scope) emitWithEdits(ctx context.Context, c interlock.AgentContext, validateArgs validator, call *Call) (interlock.Outcome, error) {
	metadataBeforeEnrichers := slices.Clip(s.metadata)
	outcome, err := s.enrichAndEmit(ctx, c.Constrain(validateArgs))
	var edits []*interlock.EditedError
	for err != nil && len(edits) < maxEditCount {
		edit, edited := errors.AsType[*interlock.EditedError](err)
		if !edited {
			break
		}
		edits = append(edits, edit)
		if call != nil {
			call.discardHooks()
		}
		s.metadata = metadataBeforeEnrichers
		c = s.applyEdit(c, edit.Args)
		if validateArgs != nil && validateArgs(c.Target()) != nil {
			denied, denial := s.guard.emitter.Refuse(ctx, s.addMetadata(c), interlock.ErrTransformInvalid, "the approver's arguments do not fit the tool")
			outcome, err = denied, cmp.Or(denial, err) // an emitter that only evaluates returns no denial
			break
		}
		outcome, err = s.enrichAndEmit(withEditApproval(ctx, outcome.Record.Approvals), c.Constrain(validateArgs))
	}
	for _, edit := range edits {
		s.reportEditedCall(ctx, edit, outcome, err)
	}
	return outcome, err
}

// reportEditedCall passes the last emission's result to the resolver that proposed
// edit. The decision stands, so a failure is only logged.
func (s *scope) reportEditedCall(ctx context.Context, edit *interlock.EditedError, outcome interlock.Outcome, emitErr error) {
	if edit.AfterEdit == nil {
		return
	}
	err := callRecovering(func() error { return edit.AfterEdit(ctx, outcome, emitErr) })
	if err != nil {
		s.guard.emitter.Logger().ErrorContext(ctx, "interlock: the result of an edited call could not be stored", "error", err)
	}
}

// withEditApproval returns the context for the emission of an edited call.
// approvals are those of the original call, and end with that of the edit.
func withEditApproval(ctx context.Context, approvals []interlock.Approval) context.Context {
	if len(approvals) == 0 {
		return ctx
	}
	return emitstate.WithOption(ctx, emitstate.EditApproval(approvals[len(approvals)-1]))
}

// applyEdit returns the tool call that has args in place of those of original.
func (s *scope) applyEdit(original interlock.AgentContext, args interlock.Value) interlock.AgentContext {
	s.editOf = new(original.Sequence())
	if s.session != nil {
		return s.session.builder.PreToolCall(original.CallID(), original.ToolName(), args)
	}
	provenance := original.Provenance()
	provenance.EditOf = s.editOf
	return original.Replace("$target", args).WithProvenance(provenance)
}
