package detect

import (
	"slices"
	"strings"
)

// A match is a range of bytes to replace. It is small, since a text can have one in every ten bytes.
type match struct {
	start, end int
	*placeholder
}

// A placeholder describes the text that replaces a match. It is shared between matches, and immutable.
type placeholder struct {
	kind   string
	quote  string // surrounds the placeholder, where it replaces a JSON number
	suffix string // follows it, to keep a key distinct
	depth  int    // how many JSON strings enclose the match
}

// A placeholderCache interns placeholders. A text has few distinct ones, so it
// is searched linearly. Its zero value is empty.
type placeholderCache []*placeholder

// intern returns a pointer to a placeholder equal to p. It is shared unless p
// has a suffix, of which there is no bounded number.
func (c *placeholderCache) intern(p placeholder) *placeholder {
	for _, cached := range *c {
		if *cached == p {
			return cached
		}
	}
	added := new(p)
	if p.suffix == "" {
		*c = append(*c, added)
	}
	return added
}

// appendMatch appends m, which lies in a text of textSize bytes. A long list grows
// to the size that the density of its matches predicts, since repeated growth
// would leave several times the text as garbage.
func appendMatch(found []match, m match, textSize int) []match {
	const minPredictedCount, maxGrowthFactor = 16, 16
	if count := len(found); count == cap(found) && count >= minPredictedCount {
		factor := min(1.05*float64(textSize)/float64(m.end), maxGrowthFactor)
		found = slices.Grow(found, int(float64(count)*(factor-1)))
	}
	return append(found, m)
}

// mergeMatches sorts matches and joins those that overlap. Of two that start
// together, the one found later names the kind: a token's format is seen after
// the name that it is assigned to, and is more specific.
func mergeMatches(found []match) []match {
	if len(found) < 2 {
		return found
	}
	byStart := func(a, b match) int { return a.start - b.start }
	if !slices.IsSortedFunc(found, byStart) {
		slices.SortStableFunc(found, byStart)
	}
	var cache placeholderCache
	merged := found[:1]
	for _, m := range found[1:] {
		last := &merged[len(merged)-1]
		if m.start >= last.end {
			merged = append(merged, m)
			continue
		}
		if m.start == last.start && m.end >= last.end && m.kind != last.kind {
			last.placeholder = cache.intern(placeholder{kind: m.kind, quote: last.quote, suffix: last.suffix, depth: last.depth})
		}
		last.end = max(last.end, m.end)
	}
	return merged
}

// replaceMatches substitutes a placeholder for each match. found must be sorted and must not overlap.
func replaceMatches(text string, found []match) string {
	if len(found) == 0 {
		return text
	}
	size := len(text)
	for _, m := range found {
		size += len(placeholderPrefix+"]") + len(m.kind) + 2*len(m.quote) + len(m.suffix) - (m.end - m.start)
	}
	var out strings.Builder
	out.Grow(size)
	done := 0
	for _, m := range found {
		out.WriteString(text[done:m.start])
		out.WriteString(m.quote)
		out.WriteString(placeholderPrefix)
		out.WriteString(m.kind)
		out.WriteByte(']')
		out.WriteString(m.suffix)
		out.WriteString(m.quote)
		done = m.end
	}
	out.WriteString(text[done:])
	return out.String()
}
