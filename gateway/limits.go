package gateway

import (
	"context"
	"time"

	"github.com/interlock/interlock/limits"
	"github.com/interlock/interlock/store"
)

// A limitPage is the response of GET /v1/limits.
type limitPage struct {
	Definitions []definitionRow `json:"definitions,omitzero"` // nil after the first page
	Counters    []counterRow    `json:"limits"`
	Next        string          `json:"next,omitempty"`
}

// A definitionRow is the wire form of a [limits.Definition].
type definitionRow struct {
	Name          string   `json:"name"`
	Kind          string   `json:"kind"`
	Per           []string `json:"per"`
	Counted       bool     `json:"counted"`
	Max           string   `json:"max,omitempty"`
	MaxPerCall    string   `json:"max_per_call,omitempty"`
	WindowSeconds float64  `json:"window_seconds,omitempty"`
	Tools         []string `json:"tools,omitempty"`
	EachTool      bool     `json:"each_tool,omitempty"`
	Observed      bool     `json:"observed,omitempty"`
}

// A counterRow is the wire form of a [limits.Counter].
type counterRow struct {
	limits.Usage
	WindowSeconds float64   `json:"window_seconds,omitempty"`
	FreesAt       time.Time `json:"frees_at,omitzero"`
	ResetsAt      time.Time `json:"resets_at,omitzero"`
	Partial       bool      `json:"partial,omitempty"`
}

// listLimits serves GET /v1/limits. A caller with a tenant gets only that tenant's
// counters: any other may include the calls of other tenants.
func (s *service) listLimits(ctx context.Context, r *request) (any, error) {
	query, err := r.parseQuery("name", "agent", "tenant", "session", "actor", "limit", "cursor")
	if err != nil {
		return nil, err
	}
	filter := limits.Filter{Limit: query.Get("name"), Agent: query.Get("agent"), Session: query.Get("session"), Actor: query.Get("actor")}
	filter.Tenant, err = r.caller.resolveTenant(query.Get("tenant"))
	if err != nil {
		return nil, err
	}
	size, err := parseCount(query, "limit", defaultListSize, maxListSize)
	if err != nil {
		return nil, err
	}
	scope := store.Key("limits", filter.Limit, filter.Agent, filter.Tenant, filter.Session, filter.Actor)
	cursor, err := s.openCursor(ctx, scope, query.Get("cursor"))
	if err != nil {
		return nil, err
	}
	limiter, err := s.getLimiter()
	if err != nil {
		return nil, err
	}
	counters, next, err := limiter.ListCounters(ctx, limits.CounterQuery{
		Filter: filter, Cursor: cursor, MaxCounters: size, MaxExamined: computeMaxExamined(query, size), MaxDuration: maxSearchDuration,
	})
	if err != nil {
		return nil, err
	}
	page := limitPage{Counters: make([]counterRow, len(counters))}
	for i, c := range counters {
		page.Counters[i] = counterRow{c.Usage, c.Window.Seconds(), c.FreesAt, c.ResetsAt, c.Partial}
	}
	if cursor == "" {
		page.Definitions = convertDefinitions(limiter.ListDefinitions(filter))
	}
	page.Next, err = s.sealCursor(ctx, scope, next)
	return page, err
}

func convertDefinitions(definitions []limits.Definition) []definitionRow {
	rows := make([]definitionRow, len(definitions))
	for i, d := range definitions {
		rows[i] = definitionRow{
			Name: d.Name, Kind: d.Kind, Per: d.Per, Counted: d.Counted, Max: d.Max, MaxPerCall: d.MaxPerCall,
			WindowSeconds: d.Window.Seconds(), Tools: d.Tools, EachTool: d.EachTool, Observed: d.Observed,
		}
	}
	return rows
}
