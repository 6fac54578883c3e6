// Package limits bounds what agents spend, how often they call, and how much
// they run at once.
//
// A [Limiter] is one interceptor. It reserves all of a call's limits in one
// transaction, just before the call runs and on the arguments that it will run
// with, so parallel calls cannot overspend and a blocked call costs nothing.
// Limiters that share a [store.Store] share their counters.
package limits

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/quagmt/udecimal"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/toolname"
)

// A Limit is one bound. Set exactly one of Max, MaxPerCall, Concurrent, Depth,
// Unique, Repeats, Tokens and Denials; only Max and MaxPerCall go together.
type Limit struct {
	Name    string // the reason of its denials, and the name of its counters
	Message string // replaces the explanation in its denials

	Tools, Agents []string // globs, without regard to case; none means all
	// These are globs too. A call that lacks the value matches none, not even "*".
	Tenants, Actors, Environments, Servers []string

	// Observe makes the limit count, and record a warning for each call that it
	// would deny, without denying it. It does not count such a call.
	Observe bool

	Per      Scope
	EachTool bool          // keep a separate counter for each tool
	Window   time.Duration // sliding; zero: never resets

	Max        string    // of the total cost, an exact decimal such as "0.3"
	MaxPerCall string    // of one call's cost
	Cost       Extractor // a number that is not negative; nil: each call costs 1

	Concurrent int // calls running at once
	// Lease is how long a slot stays reserved without a renewal; zero means
	// 5 min. It is renewed for as long as package guard runs the call.
	Lease time.Duration

	Depth   int       // how many calls may enclose a call
	Unique  Extractor // a value that only one call may use
	Repeats int       // calls with the same fingerprint
	Tokens  int64     // of model calls; once they are spent, the next is denied
	Denials int       // denied calls, after which every call needs approval
}

// A ConfigError is one invalid field of a [Limit]. [New] joins all that it finds.
type ConfigError struct {
	Index   int    // in Config.Limits
	Limit   string // its name
	Field   string // of Limit, such as "MaxPerCall"
	Problem string // the rest of a sentence that starts with the field
}

// Error names the limit and the field.
func (e *ConfigError) Error() string {
	return fmt.Sprintf("limit %q: %s %s", e.Limit, e.Field, e.Problem)
}

// A kind is what a limit counts. It is part of its keys.
type kind string

const (
	calls      kind = "calls"
	cost       kind = "cost"
	concurrent kind = "concurrent"
	depth      kind = "depth"
	unique     kind = "unique"
	repeats    kind = "repeats"
	tokens     kind = "tokens"
	denials    kind = "denials"
)

const (
	defaultLease = 5 * time.Minute
	minDuration  = time.Millisecond
	maxDuration  = 50 * 365 * 24 * time.Hour
	maxNameSize  = 200 // a longer part of a key cannot be read back
)

// A rule is a validated Limit. Only lastKey changes after [New] returns.
type rule struct {
	Limit
	kind                                   kind
	agents                                 *toolname.Set
	tenants, actors, environments, servers *toolname.Set
	max, perCall                           udecimal.Decimal
	lastKey                                atomic.Pointer[counterKey]
}

// An errorReporter records a [ConfigError] for a field of the limit that is being
// compiled.
type errorReporter func(field, message string)

// compileRule validates limit and applies its defaults. The rule is usable only if report
// was not called.
func compileRule(limit Limit, report errorReporter) *rule {
	r := &rule{Limit: limit}
	if !isValidName(r.Name) {
		report("Name", `must be 1 to 200 bytes of text that does not start with "host_error:"`)
	}
	if !utf8.ValidString(r.Message) {
		report("Message", "must be valid UTF-8")
	}
	if !r.Per.isValid() {
		report("Per", "must be Global alone, or any of Session, Agent, Tenant and Actor")
	}
	r.Per = r.Per.normalize()
	r.agents = compileGlobs("Agents", r.Agents, report)
	r.tenants = compileGlobs("Tenants", r.Tenants, report)
	r.actors = compileGlobs("Actors", r.Actors, report)
	r.environments = compileGlobs("Environments", r.Environments, report)
	r.servers = compileGlobs("Servers", r.Servers, report)
	checkDuration("Window", r.Window, report)
	checkDuration("Lease", r.Lease, report)
	r.chooseKind(report)
	if r.kind != "" {
		r.checkOptions(report)
	}
	r.Lease = cmp.Or(r.Lease, defaultLease)
	return r
}

// compileGlobs returns the set of the globs in field, or nil if there are none.
func compileGlobs(field string, globs []string, report errorReporter) *toolname.Set {
	set, err := toolname.Compile(globs)
	if err != nil {
		report(field, "has a bad pattern: "+err.Error())
	}
	return set
}

// matchesCaller reports whether r applies to the caller of c.
func (r *rule) matchesCaller(c interlock.AgentContext) bool {
	return r.agents.Match(c.AgentID()) &&
		r.tenants.MatchPresent(c.TenantID()) &&
		r.actors.MatchPresent(c.ActorID()) &&
		r.environments.MatchPresent(c.Environment()) &&
		r.servers.MatchPresent(c.Server())
}

// isValidName reports whether name can be both a part of a key and a verdict's reason.
func isValidName(name string) bool {
	if name == "" || len(name) > maxNameSize {
		return false
	}
	return utf8.ValidString(name) && !strings.HasPrefix(name, "host_error:")
}

func checkDuration(field string, d time.Duration, report errorReporter) {
	if d != 0 && (d < minDuration || d > maxDuration) {
		report(field, "must be between a millisecond and 50 years")
	}
}

// chooseKind sets r's kind and bounds from the one bounding field that may be set.
func (r *rule) chooseKind(report errorReporter) {
	var kindField string
	setKind := func(field string, k kind, bound udecimal.Decimal) {
		if kindField != "" {
			report(field, "cannot be combined with "+kindField+"; make it a limit of its own")
			return
		}
		kindField, r.kind, r.max = field, k, bound
	}
	parseDecimal := func(field, literal string) udecimal.Decimal {
		d, err := parseAmount(cmp.Or(literal, "0"))
		if err != nil {
			report(field, err.Error())
		}
		return d
	}
	setCountKind := func(field string, k kind, n int64) {
		if n < 0 {
			report(field, errNegative.Error())
		}
		if n != 0 {
			setKind(field, k, udecimal.MustFromInt64(n, 0))
		}
	}
	r.perCall = parseDecimal("MaxPerCall", r.MaxPerCall)
	switch {
	case r.Max != "" && r.Cost == nil:
		setKind("Max", calls, parseDecimal("Max", r.Max))
	case r.Max != "":
		setKind("Max", cost, parseDecimal("Max", r.Max))
	case r.MaxPerCall != "":
		setKind("MaxPerCall", cost, udecimal.Zero)
	}
	setCountKind("Concurrent", concurrent, int64(r.Concurrent))
	setCountKind("Depth", depth, int64(r.Depth))
	if r.Unique != nil {
		setKind("Unique", unique, udecimal.One)
	}
	setCountKind("Repeats", repeats, int64(r.Repeats))
	setCountKind("Tokens", tokens, r.Tokens)
	setCountKind("Denials", denials, int64(r.Denials))
	if kindField == "" {
		report("Max", "or one of MaxPerCall, Concurrent, Depth, Unique, Repeats, Tokens and Denials must be set")
	}
}

// checkOptions reports the fields that r's kind would ignore.
func (r *rule) checkOptions(report errorReporter) {
	stateless := !r.hasCounters()
	for _, option := range []struct {
		field   string
		ignored bool
	}{
		{"Cost", r.Cost != nil && r.kind != cost},
		{"Lease", r.Lease != 0 && r.kind != concurrent},
		{"Window", r.Window != 0 && (stateless || r.kind == concurrent)},
		{"EachTool", r.EachTool && (stateless || r.kind == tokens)},
		{"Tools", len(r.Tools) > 0 && r.kind == tokens},
	} {
		if option.ignored {
			report(option.field, "has no meaning for this kind of limit")
		}
	}
	if r.MaxPerCall != "" && r.Cost == nil {
		report("MaxPerCall", "needs a Cost")
	}
}

// compileRules compiles limits into l, and returns every *ConfigError, joined.
func (l *Limiter) compileRules(limits []Limit) error {
	var configErrors []error
	names := map[string]bool{}
	for i, limit := range limits {
		report := func(field, message string) {
			configErrors = append(configErrors, &ConfigError{i, limit.Name, field, message})
		}
		if names[limit.Name] && limit.Name != "" {
			report("Name", "is taken by an earlier limit")
		}
		names[limit.Name] = true
		r := compileRule(limit, report)
		if err := l.tools.Add(i, r.Tools); err != nil {
			report("Tools", "has a bad pattern: "+err.Error())
		}
		l.rules = append(l.rules, r)
		l.kinds[r.kind] = true
	}
	return errors.Join(configErrors...)
}
