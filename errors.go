package interlock

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

// A HostError is one of the contract's reserved reasons (section 11): a deny
// that the host made, not an interceptor. Test for one with [errors.Is].
type HostError string

const hostErrorPrefix = "host_error:"

const (
	ErrContextInvalid           HostError = hostErrorPrefix + "context_invalid"
	ErrInterceptorFailed        HostError = hostErrorPrefix + "interceptor_failed"
	ErrInterceptorTimeout       HostError = hostErrorPrefix + "interceptor_timeout"
	ErrVerdictInvalid           HostError = hostErrorPrefix + "verdict_invalid"
	ErrTransformInvalid         HostError = hostErrorPrefix + "transform_invalid"
	ErrTransformTargetForbidden HostError = hostErrorPrefix + "transform_target_forbidden"
	ErrTransformConflict        HostError = hostErrorPrefix + "transform_conflict"
	ErrCompositionDisagreement  HostError = hostErrorPrefix + "composition_disagreement"
	ErrApprovalResolverFailed   HostError = hostErrorPrefix + "approval_resolver_failed"
	ErrApprovalUnresolved       HostError = hostErrorPrefix + "approval_unresolved"
	ErrApprovalIdentityMismatch HostError = hostErrorPrefix + "approval_identity_mismatch"
	ErrAdapterUnsupported       HostError = hostErrorPrefix + "adapter_unsupported"
	ErrNoInterceptor            HostError = hostErrorPrefix + "no_interceptor"
	ErrStreamingUnsupported     HostError = hostErrorPrefix + "streaming_unsupported"
)

func (e HostError) Error() string { return string(e) }

var (
	// ErrApprovalRequired marks a block that an approval could still lift.
	ErrApprovalRequired = errors.New("approval required")

	// ErrUnrecorded marks a block whose record the sink did not take.
	ErrUnrecorded = errors.New("the record could not be written")
)

// An EditedError is found by [errors.As] in the block of a call whose
// arguments an approver changed. Emit the call again with Args.
type EditedError struct {
	Args Value
	// AfterEdit, unless it is nil, must be called once with what Emit returned for
	// the edited call or, if that was edited too, for the last one. Package guard
	// does so. Its error does not change the decision.
	AfterEdit func(ctx context.Context, outcome Outcome, err error) error
}

func (*EditedError) Error() string { return "an approver changed the arguments" }

// A BlockedError says that the action must not proceed. [errors.Is] finds its
// [HostError], [ErrApprovalRequired], [ErrUnrecorded], the error of a failed
// interceptor, resolver or sink, and the context's cancellation.
type BlockedError struct {
	Record  Record
	Verdict Verdict // complete, where the record's is truncated

	causes []error
}

// Error names the point, the decider and the reason, never the payload.
func (e *BlockedError) Error() string {
	var text strings.Builder
	text.WriteString("interlock: blocked")
	if e.Record.Point != "" {
		text.WriteString(" at " + string(e.Record.Point))
	}
	if decider := e.Record.Decider(); decider != "" {
		text.WriteString(" by " + strconv.Quote(decider))
	}
	if e.Verdict.Reason != "" {
		text.WriteString(": " + e.Verdict.Reason)
	}
	// Only the host's own messages are known to be free of payload.
	if e.Verdict.hostError() != "" && e.Verdict.Message != "" {
		text.WriteString(": " + e.Verdict.Message)
	}
	if e.Verdict.Escalated() {
		text.WriteString(" (" + ErrApprovalRequired.Error() + ")")
	}
	return text.String()
}

// Unwrap returns what [errors.Is] can find.
func (e *BlockedError) Unwrap() []error {
	var found []error
	if reason := e.Verdict.hostError(); reason != "" {
		found = append(found, reason)
	}
	if e.Verdict.Escalated() {
		found = append(found, ErrApprovalRequired)
	}
	return append(found, e.causes...)
}

// prefixPath moves the path of a JSON error under root. It returns other errors,
// and nil, as they are.
func prefixPath(root string, err error) error {
	if err == nil {
		return nil
	}
	located, ok := errors.AsType[*ijson.Error](err)
	if !ok {
		return err
	}
	moved := *located
	moved.Path = root + strings.TrimPrefix(moved.Path, "$")
	return &moved
}

// newFieldError returns the error for an invalid value at path, with its remedy. Neither may quote a value.
func newFieldError(path, remedy string) error { return &ijson.Error{Path: path, Message: remedy} }
