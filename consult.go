package interlock

import (
	"context"
	"errors"
	"slices"

	"github.com/interlock/interlock/composition"
	"github.com/interlock/interlock/internal/emitstate"
)

// consultations is what the calls of the resolver have produced in one emission.
type consultations struct {
	verdicts     []*Verdict
	approvals    []Approval
	offeredCount int // how many slots they have covered
}

// Consult implements [composition.Host].
func (e *emission) Consult(escalation *Verdict) (*Verdict, composition.Consultation) {
	if e.current.Point() == AgentShutdown || e.isObserving() {
		return escalation, composition.NotAsked
	}
	e.hookDenial = e.previewBeforeHooks(escalation)
	if e.hookDenial != nil {
		return e.hookDenial.Verdict, composition.NotAsked
	}
	if e.config.Resolver == nil || e.options.Preview {
		return escalation, composition.NotAsked
	}
	if e.consultations == nil {
		e.consultations = new(consultations)
	}
	v := e.callResolver(escalation)
	e.consultations.verdicts = append(e.consultations.verdicts, v)
	if v.permits() {
		return v, composition.Approved
	}
	return v, composition.Rejected
}

// callResolver returns the verdict of the resolution, or the deny for a failed consultation.
func (e *emission) callResolver(escalation *Verdict) *Verdict {
	request, denial := e.newApprovalRequest(escalation)
	if denial != nil {
		return denial
	}
	resolver := e.newCallee(e.ctx, noOwner, e.config.ApprovalTimeout)
	resolution, err := callWithTimeout(resolver, func(ctx context.Context) (Resolution, error) {
		return e.getResolver().Resolve(ctx, request)
	})
	if invalid, ok := errors.AsType[*invalidResolutionError](err); ok {
		return invalid.denial
	}
	if err != nil {
		return e.failConsultation("the resolver", err)
	}
	v := resolution.toVerdict(request.Identity, e.current.data().contract)
	isEdit := v.Decision == DecisionDeny && v.hostError() == "" && !resolution.Edited.IsZero()
	if (v.permits() || isEdit) && (resolution.RequestID != "" || len(resolution.Approvers) > 0) {
		e.consultations.approvals = append(e.consultations.approvals, Approval{resolution.RequestID, slices.Clone(resolution.Approvers)})
	}
	if isEdit {
		e.causes = append(e.causes, &EditedError{Args: resolution.Edited, AfterEdit: resolution.AfterEdit})
	}
	return v
}

// listApprovals returns the approvals for the record: that of the edit which
// produced the call, if any, and then those of this emission.
func (e *emission) listApprovals() (approvals []Approval) {
	if e.consultations != nil {
		approvals = e.consultations.approvals
	}
	if e.original.data().caller.EditOf == nil {
		return approvals
	}
	edit, found := emitstate.GetOption[emitstate.EditApproval](e.ctx)
	isListed := slices.ContainsFunc(approvals, func(a Approval) bool { return a.RequestID == edit.RequestID })
	if !found || isListed {
		return approvals
	}
	return append([]Approval{Approval(edit)}, approvals...)
}

// newApprovalRequest returns the request for escalation, or the deny for a
// failure of the redactor or the identity provider.
func (e *emission) newApprovalRequest(escalation *Verdict) (request ApprovalRequest, denial *Verdict) {
	request = ApprovalRequest{
		Point:    e.current.Point(),
		Verdict:  escalation.clone(),
		Context:  e.current,
		Policy:   e.config.Policy,
		Masker:   e.masker,
		original: e.current,
	}
	invokedCount := e.countInvoked()
	for index := e.consultations.offeredCount; index < invokedCount; index++ {
		v := e.slots[index].verdict
		details := e.slots[index].getEscalationDetails()
		switch {
		case details != nil:
			details.addToRequest(&request, e.config.Composition.Parallel())
		case !v.permits():
			request.Objections = append(request.Objections, v.clone())
		case v.Transform != nil && e.config.Composition.Parallel():
			request.Rewrites = append(request.Rewrites, *v.Transform)
		}
	}
	e.consultations.offeredCount = invokedCount

	if e.config.Redactor != nil {
		redactor, original := e.newCallee(e.ctx, noOwner, e.config.Timeout), e.current
		redacted, err := callWithTimeout(redactor, func(context.Context) (AgentContext, error) {
			redacted := e.config.Redactor(original)
			return redacted, redacted.Err()
		})
		if err != nil {
			return request, e.failConsultation("the redactor", err)
		}
		request.Context = redacted
	}
	request.Identity, denial = e.computeIdentity(request.Context)
	return request, denial
}

func (e *emission) failConsultation(calleeName string, err error) *Verdict {
	if e.ctx.Err() != nil {
		return cancelledVerdict
	}
	return e.recordFailure(ErrApprovalResolverFailed, calleeName, err)
}
