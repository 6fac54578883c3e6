// Package ijson is Interlock's one strict JSON parser. It checks text,
// writes the canonical form of RFC 8785, and reads or edits parts of
// checked text without decoding the rest.
//
// Beyond bad syntax it rejects what two parsers could interpret differently:
// invalid UTF-8, lone surrogates, duplicate keys and numbers that overflow a
// double.
package ijson

import (
	"slices"
	"strconv"
	"strings"
)

// MaxDepth is how many arrays and objects may enclose a value.
const MaxDepth = 128

// MaxOpenMembers is how many keys an object may have, counting the keys that
// precede it in the objects that enclose it. Each is held in memory to detect duplicates.
const MaxOpenMembers = 250_000

// Error reports where a value is invalid and how to fix it, never quoting a value.
type Error struct {
	// Path is relative, like `.rows[3].price` or `["odd key"]`, and empty for
	// the root. It is printable UTF-8 of at most 100 bytes.
	Path string
	// Message describes the error and its remedy.
	Message string
	// Cause is optional. It is not printed, as it may quote a value.
	Cause error
}

func (e *Error) Error() string { return e.Path + ": " + e.Message }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Messages that JSON text and Go values share.
const (
	messageNotFinite = "NaN and infinities are not JSON; send null or a string instead"
	messageOverflow  = "the number overflows a double; send it as a string"
	messageUTF8      = "the text is not valid UTF-8; send binary data as base64"
	messageDuplicate = "the key appears twice in its object; keep one"
	messageWidth     = "the object has more than 250,000 keys; send an array, or split it"
	messageDepth     = "the value is nested too deeply; flatten it"
)

// Messages are truncated at 256 bytes, so a path must leave space for the remedy.
const (
	maxPathBytes = 100
	maxKeyBytes  = 32
	ellipsis     = "…"
)

// A segment is one step of a path: an object's key or an array's index.
type segment struct {
	key   string
	index int // negative for a key
}

func keySegment(key string) segment { return segment{key: key, index: -1} }
func indexSegment(i int) segment    { return segment{index: i} }

func (s segment) String() string {
	if s.index >= 0 {
		return "[" + strconv.Itoa(s.index) + "]"
	}
	quoted := strconv.Quote(s.key[:min(len(s.key), maxKeyBytes+1)])
	switch {
	case len(quoted)-2 > maxKeyBytes || !isLikelyFieldName(s.key):
		return `["` + ellipsis + `"]`
	case isName(s.key):
		return "." + s.key
	}
	return "[" + quoted + "]"
}

// isLikelyFieldName distinguishes a field's name from a key that may be data, such as a token,
// an address or an account number. Paths reach records, which hold no payload.
func isLikelyFieldName(key string) bool {
	digitCount, uppercaseCount := 0, 0
	for _, c := range []byte(key) {
		switch {
		case c-'0' <= 9:
			digitCount++
		case c-'A' < 26:
			uppercaseCount++
		case c == '@' || c == ':' || c == '=':
			return false
		}
	}
	isShortWord := len(key) <= 12 && digitCount == 0
	return digitCount <= 2 && (uppercaseCount <= 4 || isShortWord)
}

// formatPath formats segments, outermost first, as an [Error.Path]. It elides
// keys that may be data, and the middle of a deep path.
func formatPath(segments []segment) string {
	parts := make([]string, len(segments))
	for i, s := range segments {
		parts[i] = s.String()
	}
	if complete := strings.Join(parts, ""); len(complete) <= maxPathBytes {
		return complete
	}
	var head, tail string
	for _, part := range parts {
		if len(head)+len(part) > maxPathBytes/2 {
			break
		}
		head += part
	}
	head += ellipsis
	for _, part := range slices.Backward(parts) {
		if len(head)+len(part)+len(tail) > maxPathBytes {
			break
		}
		tail = part + tail
	}
	return head + tail
}

// isName reports whether a path can have key after a dot.
func isName(key string) bool { return key != "" && nameLen(key) == len(key) }

// nameLen counts the letters, digits, underscores and hyphens that start s.
func nameLen(s string) int {
	for i := range len(s) {
		c := s[i]
		isLetter := c|0x20-'a' < 26
		isDigit := c-'0' <= 9
		if !isLetter && !isDigit && c != '_' && c != '-' {
			return i
		}
	}
	return len(s)
}
