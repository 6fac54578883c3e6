// Package termsafe makes untrusted text safe to print on a terminal.
package termsafe

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Escape returns s as one line in which nothing is invisible. Control
// characters, bidirectional overrides, zero-width and blank runes other than
// the space, and invalid bytes become Go escapes such as \n and \u202e.
// Backslashes stay as they are, so the result is for reading, not for parsing.
func Escape(s string) string {
	if isPrintableASCII(s) || utf8.ValidString(s) && !strings.ContainsFunc(s, isInvisible) {
		return s
	}
	var text strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&text, `\x%02x`, s[0])
		case isInvisible(r):
			text.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			text.WriteString(s[:size])
		}
		s = s[size:]
	}
	return text.String()
}

func isPrintableASCII(s string) bool {
	for i := range len(s) {
		if s[i]-' ' > '~'-' ' {
			return false
		}
	}
	return true
}

// EscapeJSON returns JSON text with its invisible characters as \u escapes, which
// mean the same to a program and nothing to a terminal.
func EscapeJSON(text []byte) []byte {
	var escaped []byte
	copied := 0
	for i := 0; i < len(text); {
		if text[i] < 0x7f { // JSON has escaped the control characters
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if isInvisible(r) || r == utf8.RuneError {
			escaped, copied = append(escaped, text[copied:i]...), i+size
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
		}
		i += size
	}
	if copied == 0 {
		return text
	}
	return append(escaped, text[copied:]...)
}

const brailleBlank = '\u2800'

// isInvisible reports whether r is a control or format character, or is rendered blank and is not the space.
func isInvisible(r rune) bool {
	isIdeograph := 0x4e00 <= r && r <= 0x9fff
	isPictograph := 0x1f300 <= r && r <= 0x1f64f
	if isIdeograph || isPictograph { // avoids the table searches below
		return false
	}
	if !strconv.IsPrint(r) {
		return true
	}
	if r <= unicode.MaxLatin1 {
		return false
	}
	return r == brailleBlank || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}
