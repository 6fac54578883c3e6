package approval

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/interlock/interlock"
)

const (
	defaultPageLimit = 100
	// maxPageSize ends a page once its arguments and edits have this many bytes.
	maxPageSize = 8 << 20
)

// A Query selects one page of requests. A zero field selects all.
type Query struct {
	Statuses []Status
	Tenant   string // compared exactly
	// These are complete names, in any letter case. By is that of any approver.
	Agent, Tool, Rule, By string
	// Text is a part of any id, name, message, argument or reason, in any letter case.
	Text string
	// Since and Until bound the time of the last vote. Until is exclusive.
	Since, Until time.Time

	Limit  int    // zero: 100
	Cursor string // the [Page.Next] of the previous page
}

// A Page is a part of a list. It can have fewer than [Query.Limit] items, and
// still not be the last.
type Page[T any] struct {
	Items []T
	Next  string // empty on the last page
	Total int    // of all pages; zero for the history, which is not counted
}

func (q *Query) getLimit() int {
	if q.Limit < 1 {
		return defaultPageLimit
	}
	return q.Limit
}

func (q *Query) matchesTime(at time.Time) bool {
	return !at.Before(q.Since) && (q.Until.IsZero() || at.Before(q.Until))
}

func (q *Query) matchesRequest(r *Request) bool {
	switch {
	case len(q.Statuses) > 0 && !slices.Contains(q.Statuses, r.Status):
	case q.Tenant != "" && !r.HasTenant(q.Tenant):
	case q.Agent != "" && !strings.EqualFold(r.Agent, q.Agent):
	case q.Tool != "" && !strings.EqualFold(r.Tool, q.Tool):
	case q.Rule != "" && !slices.ContainsFunc(r.Rules, func(rule string) bool { return strings.EqualFold(rule, q.Rule) }):
	case q.By != "" && !slices.ContainsFunc(r.Votes, func(v Vote) bool { return strings.EqualFold(v.By, q.By) }):
	case !q.matchesTime(r.getLastVote().At):
	default:
		return q.Text == "" || r.containsText(strings.ToLower(strings.TrimSpace(q.Text)))
	}
	return false
}

// containsText reports whether any text of r contains lowerText, in any letter case.
func (r *Request) containsText(lowerText string) bool {
	texts := slices.Concat([]string{r.ID, r.Agent, r.Actor, r.Tenant, r.Session, r.Environment, r.Server, r.Tool}, r.Rules, r.Messages)
	for _, vote := range r.Votes {
		texts = append(texts, vote.By, vote.Reason)
	}
	for _, value := range [...]interlock.Value{r.Arguments, r.Edit} {
		texts = append(texts, value.String())
		if strings.Contains(value.String(), `\`) {
			texts = slices.AppendSeq(texts, value.Strings())
		}
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), lowerText) })
}

func (r Request) getPayloadSize() int { return len(r.Arguments.String()) + len(r.Edit.String()) }

func newCursorError() error {
	return newReviewError(ErrInvalidQuery, `The cursor is not one that this list returned as "next".`)
}

// A sortKey orders a list by time, and then by id.
type sortKey struct {
	unixNano int64
	id       string
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(k.unixNano, other.unixNano), cmp.Compare(k.id, other.id))
}

// A pageItem is an element of a list that selectPage can divide.
type pageItem interface {
	getSortKey() sortKey
	getPayloadSize() int
}

func (r Request) getSortKey() sortKey { return sortKey{r.Created.UnixNano(), r.ID} }

// selectPage sorts items, and returns the page that query specifies.
func selectPage[T pageItem](items []T, query *Query) (Page[T], error) {
	slices.SortFunc(items, func(a, b T) int { return a.getSortKey().compare(b.getSortKey()) })
	page := Page[T]{Total: len(items)}
	if query.Cursor != "" {
		digits, id, found := strings.Cut(query.Cursor, ".")
		unixNano, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || !found {
			return Page[T]{}, newCursorError()
		}
		items = slices.DeleteFunc(items, func(item T) bool { return item.getSortKey().compare(sortKey{unixNano, id}) <= 0 })
	}
	size := 0
	for index, item := range items {
		if index == query.getLimit() || size >= maxPageSize {
			last := items[index-1].getSortKey()
			page.Next = strconv.FormatInt(last.unixNano, 10) + "." + last.id
			break
		}
		page.Items = append(page.Items, item)
		size += item.getPayloadSize()
	}
	return page, nil
}

// ListPage is [Queue.List] for one page of the requests that match query.
func (q *Queue) ListPage(ctx context.Context, query Query) (Page[Request], error) {
	requests, listErr := q.List(ctx, query.Statuses...)
	requests = slices.DeleteFunc(requests, func(r Request) bool { return !query.matchesRequest(&r) })
	page, err := selectPage(requests, &query)
	return page, cmp.Or(err, listErr)
}
