package audit

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/masker"
)

// A Result is the action that a decision took.
type Result = interlock.Action

// The results of a decision.
const (
	ResultAllow     = interlock.ActionAllow
	ResultDeny      = interlock.ActionDeny
	ResultAsk       = interlock.ActionAsk // an escalation that nobody has approved or rejected
	ResultTransform = interlock.ActionTransform
)

// Result returns what a decision came to, or "" for other kinds of entry. In
// evaluate-only mode it is what would have been enforced.
func (e Entry) Result() Result {
	if e.Kind != KindDecision || e.Record == nil {
		return ""
	}
	return e.Record.Verdict.Action()
}

// A Filter selects the entries that match all of its fields that are set.
type Filter struct {
	Agent, Session string
	Tool           string    // without regard to case, as are Agent, Result and Kind
	Result         Result    // only decisions have one
	Kind           Kind      // empty: every kind but [KindClose]
	Since, Until   time.Time // from Since, up to but not including Until

	Tenant, Actor       string // exactly
	Environment, Server string // without regard to case
	// Approver selects the calls that this person approved, and the approval
	// entries of their answers, without regard to case.
	Approver string
	// FieldName selects the entries that have this field. FieldValue, if set, must be
	// the field's string, a number equal to its number, or else its compact JSON.
	FieldName, FieldValue string
}

// normalize rejects a misspelt filter, which would pass for an empty log.
func (f Filter) normalize() (Filter, error) {
	f.Result, f.Kind = Result(strings.ToLower(string(f.Result))), Kind(strings.ToLower(string(f.Kind)))
	switch f.Result {
	case "", ResultAllow, ResultDeny, ResultAsk, ResultTransform:
	default:
		return f, fmt.Errorf("audit: unknown result %q; use allow, deny, ask or transform", f.Result)
	}
	switch f.Kind {
	case "", KindDecision, KindApproval, KindOutcome, KindPin, KindPrune, KindCrash, KindResume, KindClose:
	default:
		return f, fmt.Errorf("audit: unknown kind %q; use decision, approval, outcome, pin, prune, crash, resume or close", f.Kind)
	}
	if f.FieldName == "" && f.FieldValue != "" {
		return f, errors.New("audit: Filter.FieldValue is set without Filter.FieldName")
	}
	return f, nil
}

func (f *Filter) matches(r rawEntry) bool { return f.matchesOfKind(r, r.kind()) }

// matchesParsed is matches for a line that may be decoded already.
func (f *Filter) matchesParsed(p *parsedEntry) bool {
	if !p.isDecoded {
		return f.matches(p.raw)
	}
	return f.matchesOfKind(p.raw, p.entry.Kind)
}

func (f *Filter) matchesOfKind(r rawEntry, kind Kind) bool {
	switch {
	case f.Kind == "" && kind == KindClose:
		return false
	case f.Kind != "" && kind != f.Kind:
		return false
	case f.Agent != "" && !matchesNameFold(r.get("agent"), f.Agent):
		return false
	case f.Session != "" && !matchesName(r.get("session"), f.Session):
		return false
	case f.Tool != "" && !matchesNameFold(r.get("tool"), f.Tool):
		return false
	case f.Tenant != "" && !matchesID(r.get("tenant"), f.Tenant):
		return false
	case f.Actor != "" && !matchesID(r.get("actor"), f.Actor):
		return false
	case f.Environment != "" && !matchesNameFold(r.get("environment"), f.Environment):
		return false
	case f.Server != "" && !matchesNameFold(r.get("server"), f.Server):
		return false
	case f.Approver != "" && !r.hasApprover(f.Approver):
		return false
	case f.FieldName != "" && !r.hasField(f.FieldName, f.FieldValue):
		return false
	case !f.matchesPeriod(r):
		return false
	}
	return f.Result == "" || r.result() == f.Result
}

// matchesID is matchesName for a tenant or an actor, which may be stored masked.
func matchesID(stored, expected string) bool {
	return matchesName(stored, expected) || masker.MatchesID(stored, expected)
}

// hasApprover reports whether name approved r's call, or gave the answer that r records.
func (r rawEntry) hasApprover(name string) bool {
	for _, approver := range gjson.Get(string(r), "approvals.#.approvers|@flatten").Array() {
		if matchesNameFold(approver.Str, name) {
			return true
		}
	}
	return matchesNameFold(r.get("approval.by"), name)
}

// hasField reports whether r has the field name, with the value expected unless that is empty.
func (r rawEntry) hasField(name, expected string) bool {
	value, exists := gjson.Get(string(r), "fields").Map()[truncateText(name, maxName)]
	switch {
	case !exists || expected == "":
		return exists
	case value.Type == gjson.Number:
		return isSameNumber(value.Raw, expected)
	}
	return matchesName(formatFieldValue(value), expected)
}

// isSameNumber compares decimal numbers precisely enough for every digit that a field stores.
func isSameNumber(stored, expected string) bool {
	const precision = 4 * maxFieldValueSize
	a, _, storedErr := big.ParseFloat(stored, 10, precision, big.ToNearestEven)
	b, _, expectedErr := big.ParseFloat(expected, 10, precision, big.ToNearestEven)
	return storedErr == nil && expectedErr == nil && a.Cmp(b) == 0
}

// matchesNameFold ignores case, except in a name that the writer truncated.
func matchesNameFold(stored, expected string) bool {
	return strings.EqualFold(stored, expected) || matchesName(stored, expected)
}

// matchesName takes a long name either in full or as the writer truncated it.
func matchesName(stored, expected string) bool {
	return stored == expected || len(stored) > maxName && stored == truncateText(expected, maxName)
}

func (f *Filter) matchesPeriod(r rawEntry) bool {
	if f.Since.IsZero() && f.Until.IsZero() {
		return true
	}
	at, err := time.Parse(time.RFC3339, r.get("time"))
	// Decoding reports a time that is none.
	return err != nil || !at.Before(f.Since) && (f.Until.IsZero() || at.Before(f.Until))
}

// A rawEntry is an entry as valid JSON text. Looking at a few of its members
// costs far less than decoding it.
type rawEntry string

func (r rawEntry) get(path string) string { return gjson.Get(string(r), path).Str }

func (r rawEntry) kind() Kind { return Kind(r.get("kind")) }

// anyApproval replaces a stored approval, whose content does not affect the action.
var anyApproval, _ = interlock.NewValue(struct{}{}) // cannot fail

func (r rawEntry) result() Result {
	stored := gjson.Get(string(r), "record.verdict")
	verdict := interlock.Verdict{Decision: interlock.Decision(stored.Get("decision").Str)}
	if stored.Get("approval").IsObject() {
		verdict.Approval = anyApproval
	}
	return verdict.Action()
}
