package audit

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
)

// Unreported returns, oldest first, the pre_tool_call decisions that match f
// and let a call start, but that no outcome follows. In evaluate-only mode a
// denial lets the call start too. Calls that are still running are among them:
// leave those out with [Filter.Until], which does not hide later outcomes.
func Unreported(ctx context.Context, path string, f Filter) ([]Entry, error) {
	var finder unreportedFinder
	if err := scanCalls(ctx, path, f, finder.add); err != nil {
		return nil, err
	}
	var entries []Entry
	for e, err := range finder.decodeEntries() {
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Contradicted returns, oldest first, the outcomes that report success for a
// call that was blocked. A denial in evaluate-only mode blocks nothing.
//
// [Filter.Since] and [Filter.Until] apply to the outcome. Kind is ignored. The
// other fields apply to the decision, since whoever reports an outcome may not
// know them; for the same reason the outcomes are given the decision's names.
func Contradicted(ctx context.Context, path string, f Filter) ([]Entry, error) {
	var finder contradictionFinder
	if err := scanCalls(ctx, path, f, finder.add); err != nil {
		return nil, err
	}
	return finder.entries, nil
}

// Reconcile returns the results of [Unreported] and [Contradicted], in one pass over the log.
// The unreported calls, which may be most of a log, are decoded as they are yielded.
func Reconcile(ctx context.Context, path string, f Filter) (unreported iter.Seq2[Entry, error], contradicted []Entry, err error) {
	var calls unreportedFinder
	var outcomes contradictionFinder
	if err := scanCalls(ctx, path, f, calls.add, outcomes.add); err != nil {
		return nil, nil, err
	}
	return calls.decodeEntries(), outcomes.entries, nil
}

// scanCalls passes each pre_tool_call decision and each outcome, decoded, to the
// visitors, with the normalized filter.
func scanCalls(ctx context.Context, path string, f Filter, visitors ...func(*Filter, *parsedEntry)) error {
	f, err := f.normalize()
	if err != nil {
		return err
	}
	for parsed, err := range parseEntries(readLines(ctx, path)) {
		if err != nil {
			return err
		}
		e, err := parsed.borrow()
		if err != nil {
			return err
		}
		isToolCall := e.Kind == KindDecision && e.Record != nil && e.Record.Point == interlock.PreToolCall
		if !isToolCall && e.Kind != KindOutcome {
			continue
		}
		for _, visit := range visitors {
			visit(&f, parsed)
		}
	}
	return nil
}

// allowsAction reports whether the action went ahead after the decision r.
func allowsAction(r *interlock.Record) bool {
	if r.Verdict.Decision != interlock.DecisionDeny {
		return true
	}
	return r.Mode == interlock.EvaluateOnly && r.Verdict.Reason != string(interlock.ErrContextInvalid)
}

// An openCall is a decision that has no outcome so far.
type openCall struct {
	index int64
	raw   rawEntry
}

type unreportedFinder struct {
	open map[string][]openCall // by decision ID; a context that is emitted twice has one ID
}

func (u *unreportedFinder) add(f *Filter, parsed *parsedEntry) {
	if u.open == nil {
		u.open = map[string][]openCall{}
	}
	e := &parsed.entry
	switch id := e.Decision; {
	case e.Kind == KindDecision:
		if allowsAction(e.Record) && f.matchesParsed(parsed) {
			u.open[id] = append(u.open[id], openCall{e.Index, parsed.raw})
		}
	case len(u.open[id]) > 1:
		u.open[id] = u.open[id][1:]
	default:
		delete(u.open, id)
	}
}

// decodeEntries yields the open calls, oldest first.
func (u *unreportedFinder) decodeEntries() iter.Seq2[Entry, error] {
	calls := make([]openCall, 0, len(u.open))
	for _, sameID := range u.open {
		calls = append(calls, sameID...)
	}
	slices.SortFunc(calls, func(a, b openCall) int { return cmp.Compare(a.index, b.index) })
	return func(yield func(Entry, error) bool) {
		var parsed parsedEntry
		for _, call := range calls {
			e, err := parsed.decode(call.raw)
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

type callNames struct{ agent, session, tool, call, tenant, actor, environment, server string }

type contradictionFinder struct {
	blocked map[string]callNames // by decision ID
	running map[string]int       // a context that is emitted twice has one ID, and may be allowed once
	entries []Entry
}

func (c *contradictionFinder) add(f *Filter, parsed *parsedEntry) {
	if c.blocked == nil {
		c.blocked, c.running = map[string]callNames{}, map[string]int{}
	}
	e := &parsed.entry
	switch id := e.Decision; {
	case e.Kind == KindDecision && allowsAction(e.Record):
		c.running[strings.Clone(id)]++
		delete(c.blocked, id)
	case e.Kind == KindDecision:
		c.addBlocked(*f, parsed)
	case c.running[id] > 1:
		c.running[strings.Clone(id)]--
	case c.running[id] == 1:
		delete(c.running, id)
	default:
		c.addOutcome(Filter{Since: f.Since, Until: f.Until}, parsed)
	}
}

// addBlocked copies the names of a blocked call, so as not to retain its line.
func (c *contradictionFinder) addBlocked(subject Filter, parsed *parsedEntry) {
	subject.Kind, subject.Since, subject.Until = "", time.Time{}, time.Time{}
	if !subject.matchesParsed(parsed) {
		return
	}
	e := &parsed.entry
	c.blocked[strings.Clone(e.Decision)] = callNames{
		strings.Clone(e.Agent), strings.Clone(e.Session), strings.Clone(e.Tool), strings.Clone(e.Call),
		strings.Clone(e.Tenant), strings.Clone(e.Actor), strings.Clone(e.Environment), strings.Clone(e.Server),
	}
}

// addOutcome handles an outcome of a call that is not running.
func (c *contradictionFinder) addOutcome(period Filter, parsed *parsedEntry) {
	names, wasBlocked := c.blocked[parsed.entry.Decision]
	succeeded := parsed.entry.Outcome != nil && parsed.entry.Outcome.Status == guard.Succeeded
	if !wasBlocked || !succeeded || !period.matchesParsed(parsed) {
		return
	}
	e := parsed.detach()
	e.Agent, e.Session, e.Tool, e.Call = names.agent, names.session, names.tool, names.call
	e.Tenant, e.Actor, e.Environment, e.Server = names.tenant, names.actor, names.environment, names.server
	c.entries = append(c.entries, e)
}
