package detect

import (
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

const (
	placeholderPrefix = "[REDACTED:"
	maxKind           = 64
	maxNumberDigits   = 9
)

// HasPlaceholder reports whether a string or key of checked JSON text holds a
// placeholder, however it is escaped, in JSON within a string too.
func HasPlaceholder(text string) bool {
	if !strings.Contains(text, `\u00`) {
		return containsPlaceholder(text) // no other escape encodes any of its characters
	}
	for s := range ijson.Strings(text) {
		for depth := 0; depth < maxNesting && strings.Contains(s, `\u00`); depth++ {
			s = unescapeASCII(s)
		}
		if containsPlaceholder(s) {
			return true
		}
	}
	return false
}

// unescapeASCII decodes the \u00XX escapes in text that need not be JSON.
func unescapeASCII(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\u00`)
		if !found || len(after) < 2 {
			return out.String() + text
		}
		out.WriteString(strings.TrimRight(before, `\`))
		text = after
		if runEnd(after[:2], 0, hexDigit) == 2 {
			out.WriteString(ijson.Unquote(`"\u00` + after[:2] + `"`))
			text = after[2:]
		}
	}
}

func containsPlaceholder(text string) bool {
	for i := 0; ; i++ {
		// Brackets are common in code; the word is not.
		skipped := strings.Index(text[i:], placeholderPrefix[1:])
		if skipped < 0 {
			return false
		}
		i += skipped
		if i > 0 && placeholderEnd(text, i-1) > 0 {
			return true
		}
	}
}

// placeholderEnd returns the end of the placeholder that starts at i, or 0.
func placeholderEnd(text string, i int) int {
	if !strings.HasPrefix(text[i:], placeholderPrefix) {
		return 0
	}
	kind := i + len(placeholderPrefix)
	end := runEnd(text, kind, urlSafe)
	if end == kind {
		return 0
	}
	if byteAt(text, end) == ':' && digit.contains(byteAt(text, end+1)) {
		end = runEnd(text, end+1, digit)
	}
	if byteAt(text, end) != ']' {
		return 0
	}
	return end + 1
}

// placeholderAround returns the placeholder that holds byte i, or two zeros.
func placeholderAround(text string, i int) (start, end int) {
	from := max(0, i-len(placeholderPrefix)-maxKind-len(":")-maxNumberDigits)
	if at := strings.LastIndexByte(text[from:i+1], '['); at >= 0 {
		if end := placeholderEnd(text, from+at); end > i {
			return from + at, end
		}
	}
	return 0, 0
}

// ContainsPlaceholderPrefix reports whether text has the start of a placeholder.
func ContainsPlaceholderPrefix(text string) bool { return strings.Contains(text, placeholderPrefix) }
