package limits

import (
	"slices"

	"github.com/interlock/interlock"
)

// newObservedWarning returns the record of err, with which r would deny a call if it were enforced.
func (r *rule) newObservedWarning(err error) interlock.Warning {
	return interlock.Warning{Reason: r.Name, Message: "observed only, would deny: " + buildVerdict(err).Message}
}

// suppressIfObserved returns err, unless k's limit is observed: then it stores err in
// k and returns nil. A transaction that runs again replaces what is stored.
func (k *claim) suppressIfObserved(err error) error {
	if !k.Observe {
		return err
	}
	k.suppressedError = err
	return nil
}

// isUnapplied reports whether k was not charged, because it is paid or its observed
// limit would have denied the call.
func isUnapplied(k claim) bool { return k.isPaid || k.suppressedError != nil }

func isEnforced(k claim) bool { return !k.Observe }

// buildClaimsVerdict returns the verdict of a transaction on claims that returned err.
// An error denies only if one of them is enforced. An allow has a warning for each
// observed limit that would have denied.
func buildClaimsVerdict(claims []claim, err error) interlock.Verdict {
	if err != nil && slices.ContainsFunc(claims, isEnforced) {
		return buildVerdict(err)
	}
	v := interlock.Allow()
	for i := range claims {
		switch k := &claims[i]; {
		case err != nil:
			v.Warnings = append(v.Warnings, k.newObservedWarning(err))
		case k.suppressedError != nil:
			v.Warnings = append(v.Warnings, k.newObservedWarning(k.suppressedError))
		}
	}
	return v
}

// filterNewWarnings removes the warnings of limits that r has reported already,
// as it has if an approver was consulted. It modifies warnings.
func (r *reservation) filterNewWarnings(warnings []interlock.Warning) []interlock.Warning {
	if len(warnings) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	warnings = slices.DeleteFunc(warnings, func(w interlock.Warning) bool { return slices.Contains(r.warnedLimits, w.Reason) })
	for _, w := range warnings {
		r.warnedLimits = append(r.warnedLimits, w.Reason)
	}
	return warnings
}
