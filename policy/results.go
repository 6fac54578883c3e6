package policy

import "github.com/interlock/interlock/interceptors"

// ForResults returns p for a short-lived process that evaluates only the results
// of calls. It treats results as p does, and compiles sooner, because it omits the
// rules unless one has "label", "after" or "set". It allows no call that p would
// not, but may deny any.
func (p *Policy) ForResults() *Policy {
	for _, r := range p.rules {
		// Labels are stored at a result, and a host needs "set" to identify a rewritten call.
		if r.Label != "" || len(r.After) > 0 || r.Set != nil {
			return p
		}
	}
	derived := *p
	derived.defaultAction = interceptors.Deny
	derived.rules = nil
	return &derived
}
