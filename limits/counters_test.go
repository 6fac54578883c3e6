package limits_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/storetest"
	"github.com/interlock/interlock/limits"
)

// collectCounters returns the counters of all pages of q.
func (r fixture) collectCounters(t *testing.T, q limits.CounterQuery) (all []limits.Counter) {
	for {
		counters, next, err := r.ListCounters(t.Context(), q)
		require.NoError(t, err)
		require.LessOrEqual(t, len(counters), q.MaxCounters)
		all = append(all, counters...)
		if next == "" {
			return all
		}
		q.Cursor = next
	}
}

func TestCounterPagesAddUpToTheUsage(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		r := newFixture(t, b.Store,
			limits.Limit{Name: "rate", Max: "5", Per: limits.Session},
			limits.Limit{Name: "once", Unique: amount},
			limits.Limit{Name: "total", Max: "100", Per: limits.Global})
		for i := range 20 {
			require.Empty(t, r.withSession("bot", strconv.Itoa(i)).callPay(fmt.Sprintf(`{"amount":%d}`, i)))
		}
		for _, size := range []int{1, 7, 100} {
			sums := map[string]int{}
			for _, c := range r.collectCounters(t, limits.CounterQuery{MaxCounters: size}) {
				used, err := strconv.Atoi(c.Used)
				require.NoError(t, err)
				sums[c.Limit] += used
				assert.Equal(t, c.Limit == "once" && size < 100, c.Partial)
			}
			assert.Equal(t, map[string]int{"rate": 20, "once": 20, "total": 20}, sums)
		}
		for filter, expected := range map[limits.Filter]int{
			{Limit: "rate"}: 20, {Limit: "total"}: 1, {Limit: "total", Agent: "bot"}: 0, {Session: "3"}: 1, {Limit: "unknown"}: 0,
		} {
			assert.Len(t, r.collectCounters(t, limits.CounterQuery{Filter: filter, MaxCounters: 6}), expected, "%+v", filter)
		}
	})
}

func TestCounterReportsWhenItFreesUp(t *testing.T) {
	r := newFixture(t, nil,
		limits.Limit{Name: "hourly", Max: "2", Window: time.Hour},
		limits.Limit{Name: "lifetime", Max: "9"},
		limits.Limit{Name: "once", Unique: amount, Window: time.Hour})
	require.Empty(t, r.setClock(0).callPay(`{"amount":1}`))
	require.Empty(t, r.setClock(20*time.Minute).callPay(`{"amount":2}`))
	counters := r.collectCounters(t, limits.CounterQuery{MaxCounters: 100})
	require.Len(t, counters, 3)
	for _, c := range []limits.Counter{counters[0], counters[2]} {
		assert.WithinDuration(t, clockStart.Add(time.Hour), c.FreesAt, time.Microsecond, c.Limit)
		assert.WithinDuration(t, clockStart.Add(80*time.Minute), c.ResetsAt, time.Microsecond, c.Limit)
	}
	assert.Zero(t, counters[1].FreesAt)
	assert.Equal(t, "hourly", r.setClock(time.Hour-time.Second).callPay(`{"amount":3}`))
	assert.Empty(t, r.setClock(time.Hour).callPay(`{"amount":3}`))
}

func TestCounterOverItsMaximumFreesUpWhenItFallsBelowIt(t *testing.T) {
	s := storetest.New(t, "memory").Store
	r := newFixture(t, s, limits.Limit{Name: "hourly", Max: "3", Window: time.Hour})
	for i := range 3 {
		require.Empty(t, r.setClock(time.Duration(i)*10*time.Minute).callPay(`{}`))
	}
	lowered := newFixture(t, s, limits.Limit{Name: "hourly", Max: "2", Window: time.Hour}).setClock(30 * time.Minute)
	counters := lowered.collectCounters(t, limits.CounterQuery{MaxCounters: 1})
	assert.WithinDuration(t, clockStart.Add(70*time.Minute), counters[0].FreesAt, time.Microsecond)
}

func TestDefinitionsForATenantOmitSharedAndForeignLimits(t *testing.T) {
	r := newFixture(t, nil,
		limits.Limit{Name: "shared", Max: "5"},
		limits.Limit{Name: "foreign", Max: "5", Per: limits.Tenant, Tenants: []string{"globex"}},
		limits.Limit{Name: "own", Max: "5", Per: limits.Agent | limits.Actor, Window: time.Hour},
		limits.Limit{Name: "cap", Cost: amount, MaxPerCall: "2"})
	assert.Len(t, r.ListDefinitions(limits.Filter{}), 4)
	assert.Equal(t, []limits.Definition{
		{Name: "own", Kind: "calls", Per: []string{"agent", "actor"}, Counted: true, Max: "5", Window: time.Hour},
		{Name: "cap", Kind: "cost", Per: []string{"agent"}, MaxPerCall: "2"},
	}, r.ListDefinitions(limits.Filter{Tenant: "acme"}))
}
