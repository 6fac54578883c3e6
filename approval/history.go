package approval

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/interlock/interlock"
)

// The history is a copy of each answered request, under its id, and a sequence of
// consecutive positions, one for each vote. A request is listed at the position of its
// last vote. So a page reads only its own entries, and a list of open requests none.

const (
	defaultHistoryRetention = 31 * 24 * time.Hour
	historyBatchSize        = 128
	// historySearchTime ends a page whose filter matches few entries.
	historySearchTime = 3 * time.Second
	// maxClockSkew is how far the times of votes from different machines may be out of order.
	maxClockSkew = 10 * time.Minute
)

var historyHeadKey = buildKey(historyKind, "head")

func buildHistoryKey(position int64) string {
	return buildKey(historyKind, strconv.FormatInt(position, 10))
}

// A historyHead is the newest position, from 1, and when it expires. No position
// expires before an earlier one, so the first that is missing ends the history.
type historyHead struct {
	Position int64     `json:"position"`
	Expires  time.Time `json:"expires"`
}

// A historyPosition is one vote.
type historyPosition struct {
	RequestID string    `json:"request"`
	At        time.Time `json:"at"`
}

func (q *Queue) readHistoryHead(ctx context.Context) (historyHead, error) {
	head, err := readValue[historyHead](ctx, q, historyHeadKey)
	if head == nil {
		return historyHead{}, err
	}
	return *head, nil
}

// getHistoryDeadline returns when r is removed from the history.
func (r *record) getHistoryDeadline() time.Time {
	return r.Expires.Add(cmp.Or(r.HistoryRetention, defaultHistoryRetention))
}

// appendToHistory lists r at position, or returns errStaleSnapshot if that is not the
// next one. The caller stores r.
func (t *transaction) appendToHistory(r *record, position int64) error {
	head := getValue[historyHead](t, historyHeadKey)
	if head.Position+1 != position {
		return errStaleSnapshot
	}
	head.Position, r.HistoryPosition = position, position
	if deadline := r.getHistoryDeadline(); deadline.After(head.Expires) {
		head.Expires = deadline
	}
	putValue(t, historyHeadKey, head, head.Expires)
	putValue(t, buildHistoryKey(position), historyPosition{r.ID, t.now}, head.Expires)
	return nil
}

// putHistoryCopy stores the history's copy of r, if r has been answered.
func (t *transaction) putHistoryCopy(r *record) {
	if len(r.Votes) == 0 {
		return
	}
	answered := *r
	answered.Waiters, answered.Context, answered.PolicySource = nil, interlock.Value{}, interlock.Value{}
	key := buildKey(answeredKind, r.ID)
	if answered.Arguments.IsZero() { // a withdrawn request has dropped them
		answered.Arguments = getValue[record](t, key).Arguments
	}
	putValue(t, key, &answered, r.getHistoryDeadline())
}

// ListHistory returns a page of the requests that somebody has answered and that are
// not pending, latest answer first. If one is corrupt, it returns an error together
// with the others.
func (q *Queue) ListHistory(ctx context.Context, query Query) (Page[Request], error) {
	head, err := q.readHistoryHead(ctx)
	if err != nil {
		return Page[Request]{}, err
	}
	search := historySearch{queue: q, query: &query, position: head.Position}
	if query.Cursor != "" {
		position, err := strconv.ParseInt(query.Cursor, 10, 64)
		if err != nil || position < 1 {
			return Page[Request]{}, newCursorError()
		}
		search.position = min(position, head.Position)
	}
	deadline := time.Now().Add(historySearchTime)
	for search.position > 0 && !search.isPageFull && time.Now().Before(deadline) {
		if err := search.readBatch(ctx); err != nil {
			return Page[Request]{}, err
		}
	}
	page := Page[Request]{Items: search.items}
	if search.position > 0 {
		page.Next = strconv.FormatInt(search.position, 10)
	}
	return page, search.decodeErr
}

// A historySearch collects one page of the history.
type historySearch struct {
	queue    *Queue
	query    *Query
	position int64 // the next to read; zero at the end

	items       []Request
	payloadSize int
	isPageFull  bool // position has a further match
	decodeErr   error
}

// readBatch adds the matches among the next positions, until the page is full.
func (s *historySearch) readBatch(ctx context.Context) error {
	positions, keys, nextPosition, err := s.readPositions(ctx)
	if err != nil || len(keys) == 0 {
		s.position = nextPosition
		return err
	}
	values, err := s.queue.readValues(ctx, keys...)
	if err != nil {
		return err
	}
	now := s.queue.now()
	for index, value := range values {
		r, err := decodeRecord(value, now)
		s.setDecodeError(keys[index], err)
		if r == nil || r.HistoryPosition != positions[index] || r.Status == Pending || !s.query.matchesRequest(&r.Request) {
			continue
		}
		if len(s.items) == s.query.getLimit() || s.payloadSize >= maxPageSize {
			s.position, s.isPageFull = positions[index], true
			return nil
		}
		s.items = append(s.items, r.Request)
		s.payloadSize += r.getPayloadSize()
	}
	s.position = nextPosition
	return nil
}

// readPositions reads a batch of positions, from s.position down. It returns those in
// the query's time range, the keys of their requests, and the position after the batch.
func (s *historySearch) readPositions(ctx context.Context) (positions []int64, requestKeys []string, nextPosition int64, err error) {
	nextPosition = max(0, s.position-historyBatchSize)
	var keys []string
	for position := s.position; position > nextPosition; position-- {
		keys = append(keys, buildHistoryKey(position))
	}
	values, err := s.queue.readValues(ctx, keys...)
	if err != nil {
		return nil, nil, 0, err
	}
	for index, value := range values {
		vote, err := decodeValue[historyPosition](value)
		switch {
		case err != nil:
			s.setDecodeError(keys[index], err)
		case vote == nil, vote.At.Add(maxClockSkew).Before(s.query.Since):
			return positions, requestKeys, 0, nil
		case s.query.matchesTime(vote.At):
			positions = append(positions, s.position-int64(index))
			requestKeys = append(requestKeys, buildKey(answeredKind, vote.RequestID))
		}
	}
	return positions, requestKeys, nextPosition, nil
}

func (s *historySearch) setDecodeError(key string, err error) {
	if err != nil {
		s.decodeErr = fmt.Errorf("%w, at %s", err, key)
	}
}
