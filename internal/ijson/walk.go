package ijson

import (
	"iter"
	"math/bits"
	"strings"
)

// Kind distinguishes values by their first byte that is not whitespace. It
// returns '{', '[', '"', '0' for a number, 't' for true or false, 'n' for
// null, and 0 if text is blank or starts as no value does.
func Kind(text string) byte {
	switch c := byteAt(text, spaceEnd(text, 0)); {
	case c == '{', c == '[', c == '"', c == 't', c == 'n':
		return c
	case c == 'f':
		return 't'
	case c == '-', c-'0' <= 9:
		return '0'
	}
	return 0
}

// Strings yields every key and string of checked text, decoded, in order.
func Strings(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < len(text); {
			if text[i] != '"' {
				i++
				continue
			}
			var s string
			s, i = readString(text, i)
			if !yield(s) {
				return
			}
		}
	}
}

// Members yields the decoded keys and raw values of a checked object, in
// order, and nothing for any other kind of value.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i := firstItem(object, 0, '{'); i != failed; {
			key, start := readKey(object, i)
			end := valueEnd(object, start)
			if !yield(key, object[start:end]) {
				return
			}
			i = nextItem(object, end)
		}
	}
}

// Elements yields the raw values of a checked array, and nothing for any other
// kind of value.
func Elements(array string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := firstItem(array, 0, '['); i != failed; {
			end := valueEnd(array, i)
			if !yield(array[i:end]) {
				return
			}
			i = nextItem(array, end)
		}
	}
}

// Descend reads the checked value that text starts with, and returns its size.
// For each member or element, visit gets the decoded key and the text from the
// value on, and returns that value's size. It may call Descend for that, so
// that a complete tree is read in one pass; a nil visit only measures.
func Descend(text string, visit func(key, rest string) (size int)) (size int) {
	size = spaceEnd(text, 0)
	opener := byteAt(text, size)
	if visit == nil || opener != '{' && opener != '[' {
		return valueEnd(text, size)
	}
	size++
	for i := firstItem(text, 0, opener); i != failed; i = nextItem(text, size) {
		key := ""
		if opener == '{' {
			key, i = readKey(text, i)
		}
		size = i + visit(key, text[i:])
	}
	return min(spaceEnd(text, size)+1, len(text))
}

// firstItem finds the first member or element of the value at i. It returns
// failed if the value is empty or does not start with opener.
func firstItem(text string, i int, opener byte) int {
	i = spaceEnd(text, i)
	if byteAt(text, i) != opener {
		return failed
	}
	i = spaceEnd(text, i+1)
	if byteAt(text, i) == '}' || byteAt(text, i) == ']' {
		return failed
	}
	return i
}

// nextItem finds the member or element after the one that ends at i, or
// returns failed.
func nextItem(text string, i int) int {
	i = spaceEnd(text, i)
	if byteAt(text, i) != ',' {
		return failed
	}
	return spaceEnd(text, i+1)
}

// readKey decodes the key at i and finds its value.
func readKey(text string, i int) (key string, value int) {
	key, i = readString(text, i)
	return key, spaceEnd(text, min(spaceEnd(text, i)+1, len(text)))
}

// readString decodes the string at i.
func readString(text string, i int) (s string, end int) {
	plain := plainEnd(text, i+1)
	if byteAt(text, plain) == '"' {
		return text[i+1 : plain], plain + 1
	}
	end = stringEnd(text, plain)
	return Unquote(text[i:end]), end
}

// stringEnd finds the end of the string that i is inside.
func stringEnd(text string, i int) int {
	// Most strings are short, and end sooner than IndexByte starts.
	for limit := min(i+24, len(text)); i+8 <= limit; i += 8 {
		w := word(text[i : i+8])
		found := equalsByte(w, '"') | equalsByte(w, '\\')
		if found == 0 {
			continue
		}
		i += bits.TrailingZeros64(found) / 8
		if text[i] == '"' {
			return i + 1
		}
		break
	}
	for i < len(text) {
		skipped := strings.IndexByte(text[i:], '"')
		if skipped < 0 {
			break
		}
		quote := i + skipped
		run := quote
		for run > i && text[run-1] == '\\' {
			run--
		}
		i = quote + 1
		if (quote-run)%2 == 0 {
			return i
		}
	}
	return len(text)
}

// valueEnd finds the end of the value at i.
func valueEnd(text string, i int) int {
	switch byteAt(text, i) {
	case '"':
		return stringEnd(text, i+1)
	case '{', '[':
		return containerEnd(text, i)
	}
	for i < len(text) && text[i] > ' ' && text[i] != ',' && text[i] != ']' && text[i] != '}' {
		i++
		if text[i-1] == '.' {
			i = digitsEnd(text, i)
		}
	}
	return i
}

// containerEnd finds the end of the object or array at i.
func containerEnd(text string, i int) int {
	for depth := 0; ; {
		i = findDelimiter(text, i)
		if i == len(text) {
			return i
		}
		c := text[i]
		i++
		switch c {
		case '"':
			i = stringEnd(text, i)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
}

// findDelimiter returns the index of the first quote or bracket from i on, or
// len(text). Index i must be outside any string of checked text.
func findDelimiter(text string, i int) int {
	// The four brackets differ only in these bits, and so do no other bytes outside a string.
	const bracketBits = 0x26
	for ; i+8 <= len(text); i += 8 {
		w := word(text[i : i+8])
		found := equalsByte(w, '"') | equalsByte(w|lowBits*bracketBits, '['|bracketBits)
		if found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] != '"' && text[i]|bracketBits != '['|bracketBits {
		i++
	}
	return i
}
