package audit

import (
	"context"
	"iter"
	"strings"
	"time"
)

// A Position identifies an entry, from which a [Search] continues. It remains valid
// when files are rotated or pruned. In another log, it stands for its Time.
type Position struct {
	Index int64
	Time  time.Time
}

// A Query selects the entries of a [Search], and bounds its work.
type Query struct {
	Filter
	// Hint is text that each entry of interest has in a string, in any letter case. Entries
	// without it may be skipped before they are decoded, so the caller must still check.
	Hint string
	// From is the newest entry to examine, as an earlier search returned it. Zero: the log's last.
	From Position
	// The search ends after MaxExamined entries, selected or not, or MaxDuration. Zero means no bound.
	MaxExamined int
	MaxDuration time.Duration
}

// Search calls accept with the entries that q selects, newest first, until accept returns
// false or a bound of q is reached. It returns the position of the first entry that was
// declined or not examined, or the zero Position if none is left.
//
// It finds q.From and q.Until by binary search, and ends at the first entry before q.Since.
// Where the clock stepped back across either time, entries within that step may be missed.
func Search(ctx context.Context, path string, q Query, accept func(Entry) bool) (next Position, err error) {
	s := newSearch(q)
	lines := s.selectLines(readLinesBackwardFrom(ctx, path, s.getSeekPredicate()))
	for e, err := range filterEntries(parseEntriesBackward(lines), q.Filter) {
		if err != nil {
			return Position{}, err
		}
		position := Position{e.Index, e.Time}
		if !s.isAfterStart(position) && !accept(e) {
			return position, nil
		}
	}
	if s.isForeignPosition {
		q.From, q.Until = Position{}, q.From.Time.Add(time.Nanosecond)
		return Search(ctx, path, q, accept)
	}
	return s.next, nil
}

// A search is the state of one call of [Search].
type search struct {
	Query
	hint    string // in lower case; empty if it cannot be used
	started time.Time

	examinedCount     int
	next              Position // set when a bound is reached
	isForeignPosition bool     // the log has no entry at From
}

func newSearch(q Query) *search {
	s := &search{Query: q, started: time.Now()}
	if !strings.ContainsFunc(q.Hint, mayBeEscaped) {
		s.hint = strings.ToLower(q.Hint)
	}
	return s
}

// mayBeEscaped reports whether a JSON encoder may write r as an escape sequence.
func mayBeEscaped(r rune) bool { return r < ' ' || strings.ContainsRune("\"\\<>&\u2028\u2029", r) }

// isAfterStart reports whether the entry at p is newer than the first one to examine.
func (s *search) isAfterStart(p Position) bool {
	if s.From.Index > 0 {
		return p.Index > s.From.Index
	}
	return !s.Until.IsZero() && !p.Time.Before(s.Until)
}

// getSeekPredicate returns isAfterStart, or nil if the search starts at the end of the log.
func (s *search) getSeekPredicate() func(Position) bool {
	if s.From.Index == 0 && s.Until.IsZero() {
		return nil
	}
	return s.isAfterStart
}

// selectLines yields the lines that are worth parsing, and ends at the bounds of the search.
// Lines without a position, and the entries that explain them, are left to the parser.
func (s *search) selectLines(lines iter.Seq2[storedLine, error]) iter.Seq2[storedLine, error] {
	return func(yield func(storedLine, error) bool) {
		for l, err := range lines {
			position, hasPosition := l.parsePosition()
			isSkipped := hasPosition && s.isAfterStart(position)
			if hasPosition && !isSkipped {
				if !s.examinePosition(position) {
					return
				}
				isSkipped = s.hint != "" && !strings.Contains(strings.ToLower(l.text), s.hint)
			}
			if isSkipped && !rawEntry(l.text).explainsTornLines() {
				continue
			}
			if !yield(l, err) {
				return
			}
		}
	}
}

// examinePosition counts the entry at p, or reports false if the search ends before it.
func (s *search) examinePosition(p Position) bool {
	const clockInterval = 256 // entries between readings of the clock
	isFirst := s.examinedCount == 0
	switch {
	case isFirst && s.From.Index > 0 && !p.Time.Equal(s.From.Time):
		s.isForeignPosition = true
	case p.Time.Before(s.Since):
	case s.MaxExamined > 0 && s.examinedCount >= s.MaxExamined:
		s.next = p
	case s.MaxDuration > 0 && !isFirst && s.examinedCount%clockInterval == 0 && time.Since(s.started) >= s.MaxDuration:
		s.next = p
	default:
		s.examinedCount++
		return true
	}
	return false
}
