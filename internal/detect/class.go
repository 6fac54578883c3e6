package detect

import (
	"slices"
	"strings"
)

// A class is a set of bytes.
type class uint16

const (
	digit class = 1 << iota
	lower
	upper
	underscore
	dash
	dot
	base64Sign
	hexDigit
	blank
	unquotedByte // may be in a value that has no quotes
	userInfo     // may be between "://" and "@"
	mailSign
	tilde
	openingBracket // "[" or "{"
	hidingByte     // may be in a value that is hidden, as in "xxxx" or "••••"

	letter   = lower | upper
	alnum    = letter | digit
	word     = alnum | underscore
	urlSafe  = word | dash
	dotted   = urlSafe | dot
	base64   = alnum | base64Sign
	token68  = dotted | base64Sign
	mailName = dotted | mailSign
)

const (
	digits   = "0123456789"
	capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var classes = func() (table [256]class) {
	for c := '!'; c <= 0xFF; c++ {
		table[c] = unquotedByte | userInfo
	}
	toggle := func(c class, members string) {
		for _, b := range []byte(members) {
			table[b] ^= c
		}
	}
	toggle(unquotedByte, "\"'`\\")
	toggle(userInfo, "\"`\\/<>")
	toggle(digit|hexDigit, digits)
	toggle(upper, capitals)
	toggle(lower, "abcdefghijklmnopqrstuvwxyz")
	toggle(hexDigit, "abcdefABCDEF")
	toggle(underscore, "_")
	toggle(dash, "-")
	toggle(dot, ".")
	toggle(base64Sign, "+/=")
	toggle(blank, " \t")
	toggle(mailSign, "+%")
	toggle(tilde, "~")
	toggle(openingBracket, "[{")
	toggle(hidingByte, "*xX.-_\xE2")
	return table
}()

func (c class) contains(b byte) bool { return classes[b]&c != 0 }

// all reports whether every byte of text is in c.
func (c class) all(text string) bool { return runEnd(text, 0, c) == len(text) }

// classesIn returns every class that some byte of text is in.
func classesIn(text string) (seen class) {
	for i := range len(text) {
		seen |= classes[text[i]]
	}
	return seen
}

// runEnd returns the first index from i on whose byte is not in c.
func runEnd(text string, i int, c class) int {
	for i < len(text) && c.contains(text[i]) {
		i++
	}
	return i
}

// runStart returns the start of the run of c that ends before i, but no less than minIndex.
func runStart(text string, i, minIndex int, c class) int {
	for i > max(minIndex, 0) && c.contains(text[i-1]) {
		i--
	}
	return i
}

// byteAt returns 0 outside text.
func byteAt(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// isOneOf reports whether b is in set. For short sets, the loop is faster than strings.IndexByte.
func isOneOf(b byte, set string) bool {
	for i := range len(set) {
		if set[i] == b {
			return true
		}
	}
	return false
}

func hasSuffix(text string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(text, suffix) {
			return true
		}
	}
	return false
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// startsWord reports whether no letter or digit comes before i, other than one
// that ends an escape such as \n, \u003d or %3D, or a terminal's colour code.
func startsWord(text string, i int) bool {
	if !alnum.contains(byteAt(text, i-1)) {
		return true
	}
	switch before := text[:i]; {
	case byteAt(text, i-2) == '\\':
		return isOneOf(text[i-1], "nrtbf")
	case byteAt(text, i-3) == '%':
		return hexDigit.all(before[i-2:])
	case byteAt(text, i-6) == '\\' && text[i-5] == 'u':
		return hexDigit.all(before[i-4:])
	case text[i-1] == 'm':
		code := runStart(text, i-1, i-4, digit)
		return code < i-1 && isOneOf(byteAt(text, code-1), "[;")
	}
	return false
}
