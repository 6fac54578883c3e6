package interceptors

import (
	"errors"
	"slices"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors/internal/shell"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/internal/ijson"
)

// An evaluation is the state of one call while a rule set evaluates it.
type evaluation struct {
	matchInput
	matched *[]string // if not nil, collects the names of the rules that match
}

// A storeError is a matcher's failure to read the store. It denies the call
// even in a rule that only observes, and its text is not shown to the model.
type storeError struct{ error }

func isStoreError(err error) bool {
	_, found := errors.AsType[storeError](err)
	return found
}

// matchRule runs r's content matchers. A rule that fails is listed as matched,
// unless the store caused the failure.
func (e *evaluation) matchRule(r *rule) (shell.Match, error) {
	result, err := r.match(contentStage, &e.matchInput)
	if e.matched == nil || isStoreError(err) {
		return result, err
	}
	if result != shell.No || err != nil {
		*e.matched = append(*e.matched, r.Name)
	}
	return result, err
}

// rewriteArguments applies the matching Set rules in order, each to the result of the previous one.
func (e *evaluation) rewriteArguments(rules []*rule) interlock.Verdict {
	verdict := interlock.Allow()
	for _, r := range rules {
		if err := e.extractOperands([]*rule{r}); err != nil {
			return interlock.Deny(invalidArgumentsReason, err.Error())
		}
		result, err := e.matchRule(r)
		if isStoreError(err) {
			return denyForStoreError(e.ctx, err)
		}
		current := e.call.Target().String()
		merged := current
		if result != shell.No {
			merged, err = args.Merge(current, r.patch)
		}
		switch {
		case err == nil && merged == current:
		case r.Observe:
			verdict.Warnings = append(verdict.Warnings, interlock.Warning{Reason: r.Name, Message: "observed only, would rewrite"})
		case err != nil:
			return interlock.Deny(r.Name, err.Error())
		default:
			e.call = e.call.Replace("$target", ijson.Text(merged))
			if err := e.call.Err(); err != nil {
				return interlock.Deny(r.Name, err.Error())
			}
			warnings := verdict.Warnings
			verdict = interlock.Transform("$target", e.call.Target())
			verdict.Reason, verdict.Message, verdict.Warnings = r.Name, r.Message, warnings
		}
	}
	return verdict
}

// labelResult returns an allow with the labels of the rules that match the call
// that produced a result. A rule that cannot be evaluated applies its label,
// since a label only restricts.
func (e *evaluation) labelResult(rules []*rule) interlock.Verdict {
	verdict := interlock.Allow()
	rules = slices.DeleteFunc(rules, func(r *rule) bool { return r.Label == "" || r.Observe })
	if len(rules) == 0 {
		return verdict
	}
	e.labeling = true
	extractErr := e.extractOperands(rules)
	for _, r := range rules {
		result, err := e.matchRule(r)
		if isStoreError(err) {
			return denyForStoreError(e.ctx, err)
		}
		if result != shell.No || err != nil || extractErr != nil {
			verdict.Labels = append(verdict.Labels, r.Label)
		}
	}
	return verdict
}
