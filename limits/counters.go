package limits

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/quagmt/udecimal"

	"github.com/interlock/interlock/store"
)

// A Counter is a [Usage] with the times at which its charges leave the window.
type Counter struct {
	Usage
	Window time.Duration
	// FreesAt is when Used next falls to a value below Max, and ResetsAt is when it
	// reaches zero, if nothing more is charged. Both are zero without a Window.
	FreesAt, ResetsAt time.Time
	// Partial specifies that other pages may have more of this "unique" or "repeats"
	// counter. Its Used is the sum of their values, or the maximum, respectively.
	Partial bool
}

// A CounterQuery selects one page of counters.
type CounterQuery struct {
	Filter
	// Cursor is what the previous page with the same Filter returned, or empty for the first.
	Cursor      string
	MaxCounters int // at least 1
	// The page ends after about MaxExamined stored counters or MaxDuration. Zero means no bound.
	MaxExamined int
	MaxDuration time.Duration
}

// ListCounters returns a page of the counters that are above zero, sorted as by
// [Limiter.Usage], and the cursor of the next page, which is empty after the last.
// A page may be short or empty although more follow. Pages come in the store's order,
// and a cursor may name counters that q.Filter does not select; see [store.ScanPage].
func (l *Limiter) ListCounters(ctx context.Context, q CounterQuery) (counters []Counter, next string, err error) {
	if q.MaxCounters < 1 {
		return nil, "", fmt.Errorf("limits: CounterQuery.MaxCounters is %d, but must be at least 1", q.MaxCounters)
	}
	rules := slices.DeleteFunc(l.selectRules(q.Filter), func(r *rule) bool { return !r.hasCounters() })
	set := newCounterSet(rules, q.Filter, l.clock())
	switch {
	case len(rules) == 0:
	case len(rules) > 1:
		next, err = l.scanCounters(ctx, set, store.Key(keyspace, ""), q)
	case rules[0].Per == Global && !rules[0].EachTool && !rules[0].hasKeyPerValue():
		err = l.readCounter(ctx, set, rules[0].formatKey(counterOwner{}))
	default:
		next, err = l.scanCounters(ctx, set, store.Key(keyspace, rules[0].Name, ""), q)
	}
	if err != nil {
		return nil, "", err
	}
	return set.listSorted(q.Cursor != "" || next != ""), next, nil
}

// readCounter adds the counter at key to set, without the scan that on Redis visits every key.
func (l *Limiter) readCounter(ctx context.Context, set *counterSet, key string) error {
	values, err := l.store.Get(ctx, key)
	if err != nil {
		return fmt.Errorf("reading the limits: %w", err)
	}
	return set.addEntry(store.Entry{Key: key, Value: values[0]})
}

// scanCounters adds one page of the counters with prefix to set, and returns the next cursor.
func (l *Limiter) scanCounters(ctx context.Context, set *counterSet, prefix string, q CounterQuery) (next string, err error) {
	request := store.PageRequest{Prefix: prefix, Cursor: q.Cursor, Match: set.selectsKey}
	started, examinedCount := time.Now(), 0
	for {
		request.MaxEntries = q.MaxCounters - len(set.totals)
		page, err := store.ScanPage(ctx, l.store, request)
		if err != nil {
			return "", fmt.Errorf("reading the limits: %w", err)
		}
		for _, e := range page.Entries {
			if err := set.addEntry(e); err != nil {
				return "", err
			}
		}
		request.Cursor = page.Next
		examinedCount += page.ExaminedCount
		switch {
		case page.Next == "":
		case len(set.totals) > q.MaxCounters/2: // filling the rest could take a read for each unique value
		case q.MaxExamined > 0 && examinedCount >= q.MaxExamined:
		case q.MaxDuration > 0 && time.Since(started) >= q.MaxDuration:
		default:
			continue
		}
		return page.Next, nil
	}
}

// hasKeyPerValue reports whether one [Usage] of r combines the keys of many digests.
func (r *rule) hasKeyPerValue() bool { return r.kind == unique || r.kind == repeats }

// A counterSet accumulates stored counters by their owner.
type counterSet struct {
	rules  map[string]*rule // by name
	filter Filter
	now    int64
	totals map[Usage]counterTotal // each key has only Limit, Kind and the ids
}

// A counterTotal is the amount of a [Counter] and its times, in Unix nanoseconds or zero.
type counterTotal struct {
	used              udecimal.Decimal
	freesAt, resetsAt int64
}

func newCounterSet(rules []*rule, filter Filter, now time.Time) *counterSet {
	s := &counterSet{rules: map[string]*rule{}, filter: filter, now: now.UnixNano(), totals: map[Usage]counterTotal{}}
	for _, r := range rules {
		s.rules[r.Name] = r
	}
	return s
}

// findRule returns the owner and the rule of the counter at key. The rule is nil if the
// filter does not select the counter, or an earlier configuration left it.
func (s *counterSet) findRule(key string) (Usage, *rule) {
	owner, marker := parseCounterKey(key)
	r := s.rules[owner.Limit]
	if r == nil || string(r.kind) != owner.Kind || !r.matchesScope(owner, marker) || !s.filter.Matches(owner) {
		return owner, nil
	}
	return owner, r
}

func (s *counterSet) selectsKey(key string) bool {
	_, r := s.findRule(key)
	return r != nil
}

// addEntry adds e, unless it is not selected or is zero. It fails if e is corrupt.
func (s *counterSet) addEntry(e store.Entry) error {
	owner, r := s.findRule(e.Key)
	if r == nil {
		return nil
	}
	total, err := r.readTotal(e.Value, s.now)
	if err != nil {
		return fmt.Errorf("limit %q: %w; reset the limit", r.Name, err)
	}
	if total.used.IsZero() {
		return nil
	}
	if earlier, exists := s.totals[owner]; exists {
		total = r.mergeTotals(earlier, total)
	}
	s.totals[owner] = total
	return nil
}

// readTotal decodes the stored value of one of r's counters.
func (r *rule) readTotal(value []byte, now int64) (counterTotal, error) {
	if r.kind == concurrent {
		slots, err := readSlots(value, now)
		return counterTotal{used: udecimal.MustFromInt64(int64(len(slots)), 0)}, err
	}
	l, err := readLedger(value, now, r.Window)
	total := counterTotal{used: l.total}
	if err != nil || r.Window == 0 {
		return total, err
	}
	remaining := l.total
	for encoded := range slices.Chunk(l.buckets, bucketSize) {
		b := readBucket(encoded)
		remaining = remaining.Sub(b.amount)
		total.resetsAt = b.latest + int64(r.Window)
		if total.freesAt == 0 && remaining.LessThan(r.max) {
			total.freesAt = total.resetsAt
		}
	}
	return total, nil
}

// mergeTotals combines two keys of one owner: the sum for unique values, and otherwise the larger.
func (r *rule) mergeTotals(a, b counterTotal) counterTotal {
	merged := counterTotal{a.used, a.freesAt, max(a.resetsAt, b.resetsAt)}
	switch {
	case r.kind == unique:
		merged.used, merged.freesAt = a.used.Add(b.used), min(a.freesAt, b.freesAt)
	case b.used.GreaterThan(a.used):
		merged.used, merged.freesAt = b.used, b.freesAt
	case b.used.Equal(a.used):
		merged.freesAt = max(a.freesAt, b.freesAt)
	}
	return merged
}

// listSorted returns the counters. isPartial specifies that s lacks some of the store's keys.
func (s *counterSet) listSorted(isPartial bool) []Counter {
	counters := make([]Counter, 0, len(s.totals))
	for u, total := range s.totals {
		r := s.rules[u.Limit]
		u.Used, u.Observed = total.used.String(), r.Observe
		if r.kind != unique {
			u.Max = r.max.String()
		}
		counters = append(counters, Counter{
			Usage: u, Window: r.Window, Partial: isPartial && r.hasKeyPerValue(),
			FreesAt: convertTime(total.freesAt), ResetsAt: convertTime(total.resetsAt),
		})
	}
	slices.SortFunc(counters, func(a, b Counter) int {
		return cmp.Or(cmp.Compare(a.Limit, b.Limit), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Tenant, b.Tenant),
			cmp.Compare(a.Actor, b.Actor), cmp.Compare(a.Session, b.Session), cmp.Compare(a.Tool, b.Tool))
	})
	return counters
}

// convertTime returns the time of unixNanos in UTC, or the zero time for 0.
func convertTime(unixNanos int64) time.Time {
	if unixNanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, unixNanos).UTC()
}
