package detect

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/interlock/interlock/internal/ijson"
)

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// isEscaped reports whether an odd number of backslashes comes before i.
func isEscaped(text string, i int) bool {
	run := i
	for run > 0 && text[run-1] == '\\' {
		run--
	}
	return (i-run)%2 == 1
}

// stringEnd returns the end of the JSON string that opens at i.
func stringEnd(text string, i int) int {
	for {
		i += 1 + strings.IndexByte(text[i+1:], '"')
		if !isEscaped(text, i) {
			return i + 1
		}
	}
}

// isKey reports whether the JSON string that ends at i is a key.
func isKey(text string, i int) bool { return byteAt(text, spaceEnd(text, i)) == ':' }

func spaceEnd(text string, i int) int {
	for i < len(text) && text[i] <= ' ' {
		i++
	}
	return i
}

// escapedLine returns the line around byte i of a JSON string's inside, with
// the \n that ends it.
func escapedLine(inside string, i int) (start, end int) {
	endsLine := func(i int) bool { return inside[i] == '\\' && inside[i+1] == 'n' && !isEscaped(inside, i) }
	for start = i; start > 0 && (start < 2 || !endsLine(start-2)); {
		start--
	}
	for end = max(start, i-1); ; end++ {
		skipped := strings.Index(inside[end:], `\n`)
		if skipped < 0 {
			return start, len(inside)
		}
		end += skipped
		if endsLine(end) {
			return start, end + 2
		}
	}
}

// decode decodes part of a JSON string's inside.
func decode(inside string) string {
	line, _ := strings.CutSuffix(inside, `\n`)
	endsInShortName := hasSuffixFold(line, "key") || hasSuffixFold(line, "pwd") // whose trigger includes the line feed
	if !endsInShortName && !strings.Contains(line, `\`) {
		return line // the end of the text ends a line as well
	}
	return ijson.Unescape(inside)
}

// A cursor moves forward through a JSON string and its decoded text together.
type cursor struct {
	text             string
	written, decoded int
}

// seek returns where the given byte of the decoded text is written.
func (c *cursor) seek(decoded int) int {
	for c.decoded < decoded {
		written, size := 2, 1
		switch plain := strings.IndexByte(c.text[c.written:c.written+decoded-c.decoded], '\\'); {
		case plain < 0:
			written, size = decoded-c.decoded, decoded-c.decoded
		case plain > 0:
			written, size = plain, plain
		case c.text[c.written+1] == 'u':
			code, _ := strconv.ParseUint(c.text[c.written+2:c.written+6], 16, 16)
			written, size = 6, utf8.RuneLen(rune(code))
			if utf16.IsSurrogate(rune(code)) {
				written, size = 12, 4
			}
		}
		c.written, c.decoded = c.written+written, c.decoded+size
	}
	return c.written
}
