package detect

import (
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

// MaxNumber is the largest number that a placeholder can have.
const MaxNumber = 999_999_999

// A Match is a range of the searched text that holds sensitive data.
type Match struct {
	Start, End int
	// Number is zero in a search's result. [Replace] writes any other value into the placeholder.
	Number int
	format *placeholder
}

// Kind returns the kind that m's placeholder names.
func (m Match) Kind() string { return m.format.kind }

// DecodeValue returns the data that m matches in text, without JSON escapes.
func (m Match) DecodeValue(text string) string {
	value := text[m.Start:m.End]
	for depth := 0; depth < m.format.depth && strings.Contains(value, `\`); depth++ {
		value = ijson.Unescape(value)
	}
	return value
}

// FindTextMatches returns the sorted, non-overlapping matches in text.
func (s *Scanner) FindTextMatches(text string) []Match { return exportMatches(s.findMatches(text)) }

// FindJSONMatches returns the sorted, non-overlapping matches in checked JSON text.
func (s *Scanner) FindJSONMatches(text string) []Match {
	return exportMatches(s.findJSONMatches(text, 0, false))
}

func exportMatches(found []match) []Match {
	matches := make([]Match, len(found))
	for i, m := range found {
		matches[i] = Match{Start: m.start, End: m.end, format: m.placeholder}
	}
	return matches
}

// Replace substitutes a placeholder for each of matches, which are some or all
// of the result of one search of text, in order.
func Replace(text string, matches []Match) string {
	found := make([]match, len(matches))
	for i, m := range matches {
		found[i] = match{m.Start, m.End, m.format}
		if m.Number == 0 {
			continue
		}
		numbered := *m.format
		numbered.kind += ":" + strconv.Itoa(m.Number)
		isEntireKey := byteAt(text, m.Start-1) == '"' && isOneOf(byteAt(text, m.End), `"\`)
		if isEntireKey {
			numbered.suffix = "" // the number makes it distinct
		}
		found[i].placeholder = &numbered
	}
	return replaceMatches(text, found)
}

// A Placeholder is an occurrence of "[REDACTED:kind:number]".
type Placeholder struct {
	Start, End int
	Kind       string
	Number     int
}

// FindNumberedPlaceholders returns, in order, the placeholders in text that
// [Replace] could have written with a number. It does not decode JSON escapes.
func FindNumberedPlaceholders(text string) (found []Placeholder) {
	for start := 0; ; start += len(placeholderPrefix) {
		skipped := strings.Index(text[start:], placeholderPrefix)
		if skipped < 0 {
			return found
		}
		start += skipped
		end := placeholderEnd(text, start)
		if end == 0 {
			continue
		}
		kind, digits, _ := strings.Cut(text[start+len(placeholderPrefix):end-1], ":")
		if digits == "" || digits[0] == '0' || len(digits) > maxNumberDigits || len(kind) > maxKind {
			continue
		}
		number, _ := strconv.Atoi(digits) // at most maxNumberDigits digits
		found = append(found, Placeholder{start, end, kind, number})
	}
}
