package approval

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/masker"
	"github.com/interlock/interlock/internal/reason"
)

// maxContextSize bounds the context, without arguments, that a request stores for previews.
const maxContextSize = 16 << 10

// An EditResult is what the policy would do to an edited call.
type EditResult string

// The results of [Queue.CheckEdit].
const (
	EditAllowed       EditResult = "allow"
	EditNeedsApproval EditResult = "ask"
	EditDenied        EditResult = "deny"
	EditUnknown       EditResult = "unknown" // it cannot be evaluated in advance
)

// An EditCheck is the evaluation of an edit before the agent repeats its call.
type EditCheck struct {
	Result    EditResult `json:"decision"`
	Approvers int        `json:"approvers"` // that the request needs with the edit, including the editor
	Rules     []string   `json:"rules"`     // that ask, or the one that denies
	Message   string     `json:"message"`   // for the approver
}

// CheckEdit validates a.Edit as [Queue.Approve] would, and previews the edited
// call on a.Emitter. It changes nothing.
//
// The queue has only masked values, so it also previews the original call. If
// that does not explain the request, the result is [EditUnknown]. In every case the
// edited call is evaluated again, with its real values, before it runs.
func (q *Queue) CheckEdit(ctx context.Context, id string, a Answer) (EditCheck, error) {
	edit, err := q.evaluateEdit(ctx, id, a)
	if err != nil {
		return EditCheck{}, err
	}
	return edit.check, nil
}

// GetPolicySource returns the [Config.PolicySource] of the queue that made a
// pending request. It is zero if there is none.
func (q *Queue) GetPolicySource(ctx context.Context, id string) (interlock.Value, error) {
	r, err := q.loadRecord(ctx, id)
	if err != nil {
		return interlock.Value{}, err
	}
	return r.PolicySource, nil
}

// A checkedEdit is a valid edit of one revision of a request.
type checkedEdit struct {
	arguments        interlock.Value
	changesArguments bool
	check            EditCheck
	shown            shownRequirement // of the request, with the edit
	required         *requirement     // of the edited call, without secrets; nil if it is not known to ask
}

// A shownRequirement is the fields of a Request that an edit can extend.
type shownRequirement struct {
	Rules     []string `json:"rules"`
	Messages  []string `json:"messages,omitempty"`
	Approvers int      `json:"approvers"`
}

// getOriginalRequirement returns what r required before any edit.
func (r *record) getOriginalRequirement() shownRequirement {
	if r.Original != nil {
		return *r.Original
	}
	return shownRequirement{r.Rules, r.Messages, r.Approvers}
}

// applyEdit makes edit the next revision of r.
func (r *record) applyEdit(edit *checkedEdit) {
	r.Original = new(r.getOriginalRequirement())
	r.Rules, r.Messages, r.Approvers = edit.shown.Rules, edit.shown.Messages, edit.shown.Approvers
	r.Edit, r.Check, r.EditRequirement = edit.arguments, new(edit.check), edit.required
	r.QueueOnly = r.QueueOnly || edit.required != nil && edit.required.QueueOnly
	r.Revision++
}

// evaluateEdit validates and previews a.Edit, for the revision a.Revision of the request with id.
func (q *Queue) evaluateEdit(ctx context.Context, id string, a Answer) (*checkedEdit, error) {
	switch text := a.Edit.String(); {
	case ijson.Kind(text) != '{':
		return nil, newReviewError(ErrInvalidAnswer, "The edit must be a JSON object.")
	case len(text) > q.cfg.MaxSize:
		return nil, newReviewError(ErrInvalidAnswer, "The edit has %d bytes, but may have at most %d.", len(text), q.cfg.MaxSize)
	case a.Remember:
		return nil, newReviewError(ErrInvalidAnswer, "An edit cannot be remembered, because it applies to one call.")
	}
	r, err := q.loadRecord(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := r.validateRevision(a.Revision); err != nil {
		return nil, err
	}
	if err := r.ValidateEdit(); err != nil {
		return nil, err
	}
	mask, err := q.buildMasker(r)
	if err != nil {
		return nil, err
	}
	if mask.Value(a.Edit) != a.Edit {
		return nil, newReviewError(ErrInvalidAnswer, "The edit holds a secret or other masked data, which cannot be stored. Remove it, or reject the request and give the agent a reason.")
	}
	if _, err := restoreValue(a.Edit.String(), r.Arguments.String(), r.Arguments.String()); err != nil {
		return nil, newReviewError(ErrInvalidAnswer, "The edit adds or moves a REDACTED placeholder, so it is unclear which hidden value is meant. Leave each where it was, or replace it.")
	}

	current := r.Edit
	if current.IsZero() {
		current = r.Arguments
	}
	edit := &checkedEdit{arguments: a.Edit, changesArguments: !isSameValue(a.Edit.String(), current.String()), shown: r.getOriginalRequirement()}
	if a.Emitter == nil {
		edit.setResult(EditUnknown, "The edit was not evaluated in advance. The policy evaluates it when the agent repeats the call.")
		return edit, nil
	}
	c := r.buildPreviewContext()
	edit.comparePreviews(previewCall(ctx, a.Emitter, mask, c, r.Arguments), previewCall(ctx, a.Emitter, mask, c, a.Edit))
	return edit, ctx.Err()
}

func (e *checkedEdit) setResult(result EditResult, message string) {
	e.check = EditCheck{Result: result, Approvers: e.shown.Approvers, Rules: e.shown.Rules, Message: message}
}

// comparePreviews sets the check from the previews of the original and the edited
// call, and adds to the request what the edited call requires.
func (e *checkedEdit) comparePreviews(original, edited preview) {
	const evaluatedLater = " The policy evaluates it when the agent repeats the call."
	explainsRequest := original.action == interlock.ActionAsk && original.shown.Approvers == e.shown.Approvers && slices.Equal(original.shown.Rules, e.shown.Rules)
	isDenied := edited.action == interlock.ActionDeny
	switch {
	case isDenied && edited.failed:
		e.setResult(EditUnknown, "The evaluation of the edit failed."+evaluatedLater)
	case isDenied && original.action == interlock.ActionDeny && original.rule == edited.rule:
		e.setResult(EditUnknown, fmt.Sprintf("The effect of the edit is unknown, because %q denies a preview of the original call too.", edited.rule)+evaluatedLater)
	case isDenied:
		e.setResult(EditDenied, strings.TrimSpace(fmt.Sprintf("The policy would deny the edited call, by the rule %q. %s", edited.rule, edited.message)))
		e.check.Rules = []string{edited.rule}
	case edited.action == interlock.ActionAsk && (explainsRequest || original.action != interlock.ActionAsk):
		e.addRequirement(edited)
	case !explainsRequest:
		e.setResult(EditUnknown, "The effect of the edit is unknown, because it depends on data that the request does not store."+evaluatedLater)
	case e.shown.Approvers > 1:
		e.setResult(EditAllowed, fmt.Sprintf("The policy allows the edited call. The request still needs %d approvers.", e.shown.Approvers))
	default:
		e.setResult(EditAllowed, "The policy allows the edited call.")
	}
}

// addRequirement extends the request by the rules and the approver count of the edited call.
func (e *checkedEdit) addRequirement(edited preview) {
	before := e.shown
	addedRules := slices.DeleteFunc(slices.Clone(edited.shown.Rules), func(rule string) bool { return slices.Contains(before.Rules, rule) })
	e.required = new(edited.required.withoutSecrets())
	e.shown.Rules = slices.Concat(before.Rules, addedRules)
	e.shown.Approvers = max(before.Approvers, edited.shown.Approvers)

	message := "The edited call needs the same approval as the original."
	if e.shown.Approvers > before.Approvers {
		message = fmt.Sprintf("The edited call needs %d approvers instead of %d.", e.shown.Approvers, before.Approvers)
	} else if len(addedRules) > 0 {
		message = "The edited call needs no more approvers than the original."
	}
	if len(addedRules) > 0 {
		message += " It also matches: " + strings.Join(addedRules, ", ") + "."
		if edited.message != "" && !slices.Contains(before.Messages, edited.message) {
			e.shown.Messages = append(slices.Clip(before.Messages), edited.message)
		}
	}
	e.setResult(EditNeedsApproval, message)
}

// A preview is the result of a call that was emitted with no side effect. Its text
// is masked, except in required.
type preview struct {
	action        interlock.Action
	failed        bool // it was denied by an error, and not by a rule
	rule, message string
	required      requirement
	shown         shownRequirement
}

// previewCall emits c with args, in which plain text replaces each placeholder: a
// policy denies a call that has one.
func previewCall(ctx context.Context, e *interlock.Emitter, mask masker.Masker, c interlock.AgentContext, args interlock.Value) preview {
	c = c.Replace("$target", json.RawMessage(getPlaceholderPattern().ReplaceAllLiteralString(args.String(), "masked")))
	outcome, err := e.Emit(interlock.Preview(ctx), c)
	if err == nil {
		return preview{action: interlock.ActionAllow}
	}
	v := outcome.Verdict
	p := preview{action: interlock.ActionDeny, rule: mask.Text(v.Reason), message: mask.Text(v.Message)}
	p.failed = strings.HasPrefix(v.Reason, "host_error:") || v.Reason == reason.StoreUnavailable
	if v.Action() != interlock.ActionAsk {
		return p
	}
	required, rejection := parseRequirement(interlock.ApprovalRequest{Verdict: v, Context: c})
	if rejection == nil {
		p.action, p.required = interlock.ActionAsk, required
		p.shown = shownRequirement{Rules: maskRules(mask.Text, required.Rules), Approvers: required.Approvers}
	}
	return p
}

// marshalPreviewContext returns req's context, masked and without its arguments. The
// result is zero unless it is a tool call and has at most maxContextSize bytes.
func marshalPreviewContext(ctx context.Context, mask masker.Masker, req interlock.ApprovalRequest) interlock.Value {
	c := req.Context
	if c.Point() != interlock.PreToolCall {
		return interlock.Value{}
	}
	// A host can bind an approval to a more specific server name than the one that rules match.
	if emitted, _, found := interlock.ContextsFrom(ctx); found && c == req.Unredacted() {
		c = c.With(interlock.Metadata{Server: emitted.Server()})
	}
	text, err := c.Replace("$target", json.RawMessage("{}")).MarshalWithCaller()
	var stored interlock.Value
	if err != nil || len(text) > maxContextSize || stored.UnmarshalJSON(text) != nil {
		return interlock.Value{}
	}
	return mask.Value(stored)
}

// buildPreviewContext returns the stored context of r's call or, if r has none, a
// context with r's caller.
func (r *record) buildPreviewContext() interlock.AgentContext {
	stored := interlock.ParseContextWithCaller([]byte(r.Context.String()))
	if stored.Err() == nil {
		return stored
	}
	metadata := interlock.Metadata{Tenant: interlock.Tenant{ID: r.Tenant}, Actor: interlock.Actor{ID: r.Actor}, Environment: r.Environment, Server: r.Server}
	return interlock.NewBuilder(interlock.Session{ID: r.Session, AgentID: r.Agent, Metadata: metadata}).PreToolCall("preview", r.Tool, nil)
}
