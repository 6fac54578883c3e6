package limits

import (
	"slices"
	"time"
)

// A Definition describes one of a limiter's limits, whether or not it has been used.
type Definition struct {
	Name string
	Kind string // as [Usage.Kind], or "depth"
	// Per names the ids that select a counter: "global" alone, or any of "agent", "session", "tenant" and "actor".
	Per []string
	// Counted is false for a limit that evaluates each call by itself, and so has no counters.
	Counted         bool
	Max, MaxPerCall string // exact decimals, or empty
	Window          time.Duration
	Tools           []string
	EachTool        bool
	Observed        bool
}

// ListDefinitions returns the limits that f.Limit and f.Tenant select, in the configured
// order. A tenant selects those that apply to it and share no counter with another tenant.
func (l *Limiter) ListDefinitions(f Filter) []Definition {
	var definitions []Definition
	for _, r := range l.selectRules(f) {
		d := Definition{
			Name: r.Name, Kind: string(r.kind), Per: r.Per.listNames(), Counted: r.hasCounters(),
			Window: r.Window, Tools: slices.Clone(r.Tools), EachTool: r.EachTool, Observed: r.Observe,
		}
		if r.kind != unique && (r.kind != cost || r.Max != "") {
			d.Max = r.max.String()
		}
		if r.MaxPerCall != "" {
			d.MaxPerCall = r.perCall.String()
		}
		definitions = append(definitions, d)
	}
	return definitions
}

// selectRules returns the rules of [Limiter.ListDefinitions] in a new slice.
func (l *Limiter) selectRules(f Filter) (selected []*rule) {
	for _, r := range l.rules {
		switch {
		case f.Limit != "" && f.Limit != r.Name:
		case f.Tenant != "" && !r.tenants.MatchPresent(f.Tenant):
		case f.Tenant != "" && r.hasCounters() && !r.separatesTenants():
		default:
			selected = append(selected, r)
		}
	}
	return selected
}

// hasCounters reports whether r stores anything.
func (r *rule) hasCounters() bool { return r.kind != depth && (r.kind != cost || r.Max != "") }

// listNames returns the names of the normalized scope s, without those that another implies.
func (s Scope) listNames() (names []string) {
	switch {
	case s == Global:
		return []string{"global"}
	case s.includes(Session):
		names = append(names, "session")
	case s.includes(Agent):
		names = append(names, "agent")
	}
	switch {
	case s.includes(Actor):
		names = append(names, "actor")
	case s.includes(Tenant):
		names = append(names, "tenant")
	}
	return names
}
