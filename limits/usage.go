package limits

import (
	"context"
	"fmt"
	"slices"

	"github.com/interlock/interlock/internal/keypart"
	"github.com/interlock/interlock/store"
)

// Usage is the state of one counter. Agent, Tenant, Actor, Session and Tool are
// empty where the limit does not distinguish them, or the calls lack them. An id
// that contains a secret is a digest.
type Usage struct {
	Limit string `json:"limit"`
	// Kind is "calls", "cost", "concurrent", "unique", "repeats", "tokens" or "denials".
	Kind    string `json:"kind"`
	Agent   string `json:"agent,omitempty"`
	Tenant  string `json:"tenant,omitempty"`
	Actor   string `json:"actor,omitempty"`
	Session string `json:"session,omitempty"`
	Tool    string `json:"tool,omitempty"`
	// Used and Max are exact decimals. For "unique", Used is how many values are
	// taken and Max is empty; for "repeats", Used is of the most repeated call.
	Used string `json:"used"`
	Max  string `json:"max,omitempty"`
	// Observed specifies that the limit has [Limit.Observe].
	Observed bool `json:"observed,omitempty"`
}

// Usage returns the counters of this limiter's limits that are above zero,
// sorted by limit, agent, tenant, actor, session and tool. It reads all of them;
// [Limiter.ListCounters] reads a page.
func (l *Limiter) Usage(ctx context.Context) ([]Usage, error) {
	set := newCounterSet(l.rules, Filter{}, l.clock())
	for e, err := range l.store.Scan(ctx, store.Key(keyspace, "")) {
		if err != nil {
			return nil, fmt.Errorf("reading the limits: %w", err)
		}
		if err := set.addEntry(e); err != nil {
			return nil, err
		}
	}
	usage := make([]Usage, 0, len(set.totals))
	for _, counter := range set.listSorted(false) {
		usage = append(usage, counter.Usage)
	}
	return usage, nil
}

// matchesScope reports whether u and marker are of a key that r uses.
func (r *rule) matchesScope(u Usage, marker string) bool {
	hasAgent, hasSession, hasTool := u.Agent != "", u.Session != "", u.Tool != ""
	return marker == r.getScopeMarker() &&
		hasAgent == r.Per.includes(Agent) &&
		hasSession == r.Per.includes(Session) &&
		hasTool == r.EachTool
}

// A Filter selects counters by name. An empty field selects all. The letter
// case of Agent does not matter.
type Filter struct{ Limit, Agent, Session, Tenant, Actor string }

// Matches reports whether f selects the counter u.
func (f Filter) Matches(u Usage) bool {
	// A key holds a long id, or one that contains a secret, as a digest.
	matches := func(id, stored string) bool { return stored == id || stored == store.SplitKey(store.Key(id))[0] }
	if f.Limit != "" && !matches(f.Limit, u.Limit) {
		return false
	}
	matchesExactID := func(id, stored string) bool { return id == "" || matches(keypart.Encode(id), keypart.Encode(stored)) }
	if !matchesExactID(f.Session, u.Session) || !matchesExactID(f.Tenant, u.Tenant) || !matchesExactID(f.Actor, u.Actor) {
		return false
	}
	return f.Agent == "" || matches(f.Agent, u.Agent) || matches(keypart.EncodeFolded(f.Agent), keypart.EncodeFolded(u.Agent))
}

// resetBatchSize is how many keys one transaction removes.
const resetBatchSize = 256

// Reset removes the counters that f selects, and returns how many. They may be
// corrupt, or of limits that this limiter does not have.
func (l *Limiter) Reset(ctx context.Context, f Filter) (removed int, err error) {
	var keys []string
	for e, err := range l.store.Scan(ctx, store.Key(keyspace, "")) {
		if err != nil {
			return 0, fmt.Errorf("reading the limits: %w", err)
		}
		u, _ := parseCounterKey(e.Key)
		if f.Matches(u) {
			keys = append(keys, e.Key)
		}
	}
	for batch := range slices.Chunk(keys, resetBatchSize) {
		err := l.store.Update(ctx, batch, func(entries []store.Entry) error {
			for i := range entries {
				entries[i].Set(nil, 0)
			}
			return nil
		})
		if err != nil {
			return removed, fmt.Errorf("resetting the limits: %w", err)
		}
		removed += len(batch)
	}
	return removed, nil
}
