package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
)

const allPoints interlock.Point = "all"

const decisionCursorScope = "decisions"

// A decisionFilter is the query parameters that the list and the summary of decisions share.
type decisionFilter struct {
	entries  audit.Filter // what the audit log applies itself
	point    interlock.Point
	result   audit.Result
	id, text string // in lower case
}

// parseDecisionFilter reads the query, which may also have the parameters otherNames.
func (r *request) parseDecisionFilter(otherNames ...string) (f decisionFilter, query url.Values, err error) {
	filterNames := []string{"q", "id", "agent", "tenant", "session", "tool", "result", "point", "since", "until"}
	query, err = r.parseQuery(append(filterNames, otherNames...)...)
	if err != nil {
		return f, nil, err
	}
	f = decisionFilter{
		entries: audit.Filter{Kind: audit.KindDecision, Agent: query.Get("agent"), Session: query.Get("session"), Tool: query.Get("tool")},
		point:   cmp.Or(interlock.Point(query.Get("point")), interlock.PreToolCall),
		result:  audit.Result(strings.ToLower(query.Get("result"))),
		id:      strings.ToLower(strings.TrimSpace(query.Get("id"))),
		text:    strings.ToLower(strings.TrimSpace(query.Get("q"))),
	}
	switch {
	case f.point != interlock.PreToolCall && f.point != allPoints:
		return f, nil, newInvalidRequestError("The point must be pre_tool_call or all.")
	case f.result == resultEdited:
		f.entries.Result = audit.ResultDeny
	case f.result == "" || slices.Contains(results[:], f.result):
		f.entries.Result = f.result
	default:
		return f, nil, newInvalidRequestError("The result must be allow, deny, ask, transform or edited.")
	}
	f.entries.Tenant, err = r.caller.resolveTenant(query.Get("tenant"))
	if err != nil {
		return f, nil, err
	}
	f.entries.Since, f.entries.Until, err = parseDecisionPeriod(query)
	return f, query, err
}

// parseDecisionPeriod returns the parameters since and until, or zero for one that is empty.
func parseDecisionPeriod(query url.Values) (since, until time.Time, err error) {
	since, sinceErr := parseTime(query, "since")
	until, untilErr := parseTime(query, "until")
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return since, until, err
	}
	if !until.IsZero() && !since.Before(until) {
		return since, until, errEmptyPeriod
	}
	return since, until, nil
}

var errEmptyPeriod = newInvalidRequestError("The start of the period must be before its end.")

// buildQuery returns a search of the audit log for the entries that f may select.
func (f *decisionFilter) buildQuery() audit.Query {
	return audit.Query{Filter: f.entries, Hint: cmp.Or(f.id, f.text), MaxDuration: maxSearchDuration}
}

// matchesRow applies the conditions that buildQuery does not.
func (f *decisionFilter) matchesRow(row *decisionRow) bool {
	switch {
	case row.Result != "" && f.point != allPoints && row.Point != f.point:
		return false
	case f.result != "" && row.Result != f.result:
		return false
	case f.id != "" && row.ID != f.id && !strings.EqualFold(row.ApprovalID, f.id):
		return false
	}
	return f.text == "" || row.containsText(f.text)
}

// searchAuditLog is [audit.Search] on the service's log. Without a log it finds nothing.
func (s *service) searchAuditLog(ctx context.Context, q audit.Query, accept func(audit.Entry) bool) (audit.Position, error) {
	if s.AuditPath == "" {
		return audit.Position{}, nil
	}
	next, err := audit.Search(ctx, s.AuditPath, q, accept)
	if err != nil {
		return next, s.newAuditError(ctx, err)
	}
	return next, nil
}

// A decisionPage is the response of GET /v1/decisions.
type decisionPage struct {
	Recording bool          `json:"recording"`
	Decisions []decisionRow `json:"decisions"`
	Next      string        `json:"next,omitempty"`
}

// listDecisions serves GET /v1/decisions, newest first.
func (s *service) listDecisions(ctx context.Context, r *request) (any, error) {
	filter, query, err := r.parseDecisionFilter("limit", "cursor")
	if err != nil {
		return nil, err
	}
	size, err := parseCount(query, "limit", defaultListSize, maxListSize)
	if err != nil {
		return nil, err
	}
	search := filter.buildQuery()
	search.MaxExamined = computeMaxExamined(query, size)
	search.From, err = s.openPosition(ctx, query.Get("cursor"))
	if err != nil {
		return nil, err
	}
	page := decisionPage{Recording: s.AuditPath != "", Decisions: []decisionRow{}}
	next, err := s.searchAuditLog(ctx, search, func(e audit.Entry) bool {
		row := newDecisionRow(&e)
		if e.Record == nil || !filter.matchesRow(&row) {
			return true
		}
		if len(page.Decisions) == size {
			return false
		}
		page.Decisions = append(page.Decisions, row)
		return true
	})
	if err != nil {
		return nil, err
	}
	page.Next, err = s.sealPosition(ctx, next)
	return page, err
}

// sealPosition returns the cursor for p, or "" for the zero Position.
func (s *service) sealPosition(ctx context.Context, p audit.Position) (string, error) {
	if p.Index == 0 {
		return "", nil
	}
	text, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	return s.sealCursor(ctx, decisionCursorScope, string(text))
}

// openPosition is the inverse of sealPosition.
func (s *service) openPosition(ctx context.Context, cursor string) (p audit.Position, err error) {
	text, err := s.openCursor(ctx, decisionCursorScope, cursor)
	if err != nil || text == "" {
		return p, err
	}
	err = json.Unmarshal([]byte(text), &p)
	return p, err
}
