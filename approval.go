package interlock

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/reason"
)

// A Resolver decides escalations, usually by asking a person (section 9).
type Resolver interface {
	// Resolve returns the result of req.Approve or req.Reject. It may be called
	// concurrently and should return when ctx ends. If it fails, panics or
	// outlasts the approval timeout, the action is blocked.
	Resolve(ctx context.Context, req ApprovalRequest) (Resolution, error)
}

// ResolverFunc makes a [Resolver] of a function.
type ResolverFunc func(context.Context, ApprovalRequest) (Resolution, error)

// Resolve calls f.
func (f ResolverFunc) Resolve(ctx context.Context, req ApprovalRequest) (Resolution, error) {
	return f(ctx, req)
}

// An ApprovalRequest asks whether an escalated action may proceed.
type ApprovalRequest struct {
	Identity string // of Context; a resolution must repeat it
	Point    Point
	Verdict  Verdict      // the escalation that won
	Context  AgentContext // after earlier transforms, and after the redactor

	// Policy is [Config.Policy]. It is not on the wire.
	Policy string
	// Masker is [Config.Masker], which may be nil. Apply it to whatever is stored or shown.
	Masker Masker
	// Objections holds every deny that an approval would lift. It is not on the wire.
	Objections []Verdict
	// Rewrites holds the transforms that a parallel profile dropped because
	// they lost to the escalation. It is neither redacted nor on the wire.
	Rewrites []Rewrite

	original AgentContext // before the redactor
}

// Unredacted returns the action itself, whatever the redactor hid. Bind an
// approval to it, and show only Context.
func (r ApprovalRequest) Unredacted() AgentContext { return cmp.Or(r.original, r.Context) }

// Edit blocks a tool call and proposes other arguments, which the host is to
// emit as a new call so that they are evaluated too; package guard does.
func (r ApprovalRequest) Edit(args Value) Resolution {
	resolution := r.Reject(reason.Edited, "An approver changed the arguments.")
	resolution.Edited = args
	return resolution
}

// Approve lets the action proceed. If a rewrite lost to the escalation, the
// approval carries it, so that a masked value stays masked; if several did,
// they cannot be combined and the result is a rejection. Under [Spec08] an
// approval cannot transform, so the result is a rejection if any did.
func (r ApprovalRequest) Approve() Resolution {
	verdict := Allow()
	switch {
	case len(r.Rewrites) == 0:
	case !r.Unredacted().data().approvalsCanTransform:
		return r.Reject("conflicting_rewrites", "An interceptor rewrote the target, and an approval cannot apply that. Use a sequential profile.")
	case len(r.Rewrites) == 1:
		verdict = Verdict{Decision: DecisionTransform, Transform: new(r.Rewrites[0])}
	default:
		return r.Reject("conflicting_rewrites", "Several interceptors rewrote the target, and an approval can apply only one.")
	}
	return Resolution{Outcome: Approved, Identity: r.Identity, Verdict: &verdict}
}

// Reject blocks the action.
func (r ApprovalRequest) Reject(reason, message string) Resolution {
	return Resolution{Outcome: Rejected, Identity: r.Identity, Verdict: new(Deny(reason, message))}
}

// MarshalJSON writes the contract's approval request.
func (r ApprovalRequest) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Identity *string      `json:"context_identity"`
		Point    Point        `json:"interception_point"`
		Verdict  Verdict      `json:"verdict"`
		Context  AgentContext `json:"context,omitzero"`
	}{nilIfEmpty(&r.Identity), r.Point, r.Verdict, r.Context})
}

// ApprovalOutcome is the kind of a [Resolution].
type ApprovalOutcome string

const (
	Approved   ApprovalOutcome = "approve"    // with an allow or, under Spec01, a transform
	Rejected   ApprovalOutcome = "reject"     // with a deny
	Unresolved ApprovalOutcome = "unresolved" // with no verdict
)

// A Resolution is the response to an [ApprovalRequest]. One built by hand is taken as it
// is: no interceptor evaluates its transform again.
type Resolution struct {
	Outcome  ApprovalOutcome
	Identity string
	Verdict  *Verdict
	Edited   Value // see [ApprovalRequest.Edit]; it is not on the wire
	// AfterEdit is optional, and goes to [EditedError] with Edited.
	AfterEdit func(ctx context.Context, outcome Outcome, err error) error

	// RequestID and Approvers are optional, and go to [Record.Approvals]. They are not on the wire.
	RequestID string
	Approvers []string
}

type wireResolution struct {
	Outcome  ApprovalOutcome `json:"outcome"`
	Identity *string         `json:"context_identity"`
	Verdict  *Verdict        `json:"verdict,omitempty"`
}

// MarshalJSON writes the contract's approval resolution.
func (r Resolution) MarshalJSON() ([]byte, error) {
	return json.Marshal(wireResolution{r.Outcome, nilIfEmpty(&r.Identity), r.Verdict})
}

// UnmarshalJSON reads a [Spec01] resolution, and checks types only. A resolver that
// receives one from another process uses [ApprovalRequest.ParseResolution].
func (r *Resolution) UnmarshalJSON(data []byte) error {
	var wire wireResolution
	if err := decodeWire(data, &wire); err != nil {
		return err
	}
	*r = Resolution{Outcome: wire.Outcome, Identity: zeroIfNil(wire.Identity), Verdict: wire.Verdict}
	return nil
}

// An invalidResolutionError is a resolution that breaks the contract. The emitter
// denies with its reason, which need not be that of a failed resolver.
type invalidResolutionError struct{ denial *Verdict }

func (e *invalidResolutionError) Error() string { return "invalid resolution: " + e.denial.Message }
func (e *invalidResolutionError) Unwrap() error { return e.denial.hostError() }

// ParseResolution reads and validates the response to r from a resolver in
// another process, in the contract version of r's context. Its verdict is read
// as by [AgentContext.ParseResponse].
//
// The error matches [ErrApprovalIdentityMismatch], [ErrApprovalResolverFailed] or
// [ErrVerdictInvalid], and quotes no value. If a [Resolver] returns it, wrapped or
// not, that is the reason of the deny.
func (r ApprovalRequest) ParseResolution(data []byte) (Resolution, error) {
	resolution, denial := r.readResolution(string(ijson.TrimBOM(data)))
	if denial != nil {
		return Resolution{}, &invalidResolutionError{denial}
	}
	return resolution, nil
}

// readResolution returns the resolution in text, or the deny for an invalid one.
func (r ApprovalRequest) readResolution(text string) (Resolution, *Verdict) {
	err := checkMessage(text)
	if err == nil {
		err = jsonObject.checkKind(text)
	}
	if err != nil {
		return Resolution{}, hostDeny(ErrApprovalResolverFailed, prefixPath("$", err).Error())
	}
	message := Value{text}
	expectedIdentity := "null"
	if r.Identity != "" {
		expectedIdentity = quote(r.Identity)
	}
	identity := message.Member("context_identity")
	if identity.IsZero() || !sameValue(expectedIdentity, identity.text) {
		return Resolution{}, newIdentityMismatch()
	}

	s := r.Unredacted().data()
	resolution := Resolution{Outcome: ApprovalOutcome(message.Get("outcome").Str), Identity: r.Identity}
	var verdictErr error
	if verdictText := message.Member("verdict").orNull().text; ijson.Kind(verdictText) != 'n' {
		resolution.Verdict = new(Verdict)
		*resolution.Verdict, verdictErr = responseReader{s.contract, s.layout}.readVerdict(verdictText)
	}
	verdict := resolution.toVerdict(r.Identity, s.contract)
	switch {
	case verdict.hostError() == ErrApprovalResolverFailed:
		return Resolution{}, verdict
	case verdictErr != nil:
		return Resolution{}, hostDeny(ErrVerdictInvalid, prefixPath("$.verdict", verdictErr).Error())
	case verdict.hostError() == ErrVerdictInvalid:
		return Resolution{}, verdict
	}
	return resolution, nil
}

func newIdentityMismatch() *Verdict {
	return hostDeny(ErrApprovalIdentityMismatch, "the resolution must repeat the request's identity")
}

// toVerdict returns the resolution's verdict, or the deny for a resolution that
// is invalid or does not repeat identity. The contract fixes the order of the checks.
func (r *Resolution) toVerdict(identity string, c *contract) *Verdict {
	switch {
	case r.Identity != identity:
		return newIdentityMismatch()
	case r.Outcome == Unresolved && r.Verdict == nil:
		return hostDeny(ErrApprovalUnresolved, "the resolver could not decide")
	case r.Outcome != Approved && r.Outcome != Rejected || r.Verdict == nil:
		return hostDeny(ErrApprovalResolverFailed, "a resolution is approve or reject with a verdict, or unresolved without one")
	}
	v := r.Verdict.copyOrDefault()
	if err := v.validate(); err != nil {
		return hostDeny(ErrVerdictInvalid, err.Error())
	}
	if v.permits() != (r.Outcome == Approved) {
		return hostDeny(ErrVerdictInvalid, "an approval must carry an allow or a transform, and a rejection a deny")
	}
	if v.Transform != nil && !c.approvalsCanTransform {
		return hostDeny(ErrVerdictInvalid, "under "+string(c.spec)+" an approval must carry an allow")
	}
	return v
}
