package ijson

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The two-byte escapes of the canonical form, and what each stands for.
const (
	shortEscapes = `"\bfnrt`
	shortEscaped = "\"\\\b\f\n\r\t"
)

// byteEncodings holds how a canonical string encodes each byte: up to six bytes,
// the first one lowest, with their count in the top byte.
var byteEncodings = func() (table [256]uint64) {
	for c := range table {
		encoding := []byte{byte(c)}
		if i := strings.IndexByte(shortEscaped, byte(c)); i >= 0 {
			encoding = []byte{'\\', shortEscapes[i]}
		} else if c < ' ' {
			encoding = fmt.Appendf(nil, `\u%04x`, c)
		}
		entry := [8]byte{7: byte(len(encoding))}
		copy(entry[:], encoding)
		table[c] = binary.LittleEndian.Uint64(entry[:])
	}
	return table
}()

// unescaped maps the second byte of a two-byte escape to what it stands for.
var unescaped = func() (table [256]byte) {
	for i := range len(shortEscapes) {
		table[shortEscapes[i]] = shortEscaped[i]
	}
	table['/'] = '/'
	return table
}()

// hexValues is negative for a byte that is no hexadecimal digit.
var hexValues = func() (table [256]int8) {
	for c := range table {
		table[c] = int8(max(strings.IndexByte("0123456789abcdef", byte(c)), strings.IndexByte("0123456789ABCDEF", byte(c))))
	}
	return table
}()

// AppendString appends s as a canonical JSON string. If s is not valid UTF-8
// it returns dst as it was, and false.
func AppendString(dst []byte, s string) (out []byte, ok bool) {
	plain := plainEnd(s, 0)
	if plain < len(s) && !validUTF8(s[plain:]) {
		return dst, false
	}
	dst = append(append(slices.Grow(dst, len(s)+2), '"'), s[:plain]...)
	if plain < len(s) {
		dst = appendEscaped(dst, s[plain:])
	}
	return append(dst, '"'), true
}

// appendEscaped copies the runs that need no escape. Where those are short, it
// encodes a chunk at a time from the table, with no branch for text to mispredict.
func appendEscaped(dst []byte, s string) []byte {
	const chunk, bufferSize = 160, 1024 // bufferSize is a power of two, at least 6*chunk
	var buf [bufferSize + 8]byte
	for s != "" {
		run, size := unescapedEnd(s), chunk
		if run >= 16 {
			size = 8
		}
		part, n := s[run:min(len(s), run+size)], uint64(0)
		for i := range len(part) {
			encoding := byteEncodings[part[i]]
			binary.LittleEndian.PutUint64(buf[n%bufferSize:][:8], encoding)
			n += encoding >> 56
		}
		dst, s = append(append(dst, s[:run]...), buf[:n]...), s[run+len(part):]
	}
	return dst
}

// unescapedEnd skips the complete words in which no byte needs an escape.
func unescapedEnd(s string) (i int) {
	for ; i+8 <= len(s); i += 8 {
		if w := word(s[i : i+8]); needsEscape(w)&^w&highBits != 0 {
			break
		}
	}
	return i
}

func appendCanonicalRune(dst []byte, r rune) []byte {
	if r >= utf8.RuneSelf {
		return utf8.AppendRune(dst, r)
	}
	encoding := byteEncodings[r]
	return binary.LittleEndian.AppendUint64(dst, encoding)[:len(dst)+int(encoding>>56)]
}

// Unquote decodes a checked string literal. It allocates only for escapes,
// and returns "" for any other kind of value.
func Unquote(literal string) string {
	literal = strings.TrimSpace(literal)
	if len(literal) < 2 || literal[0] != '"' {
		return ""
	}
	return Unescape(literal[1 : len(literal)-1])
}

// Unescape decodes the content of a checked string literal, or a part of it that
// splits no escape. It allocates only for escapes.
func Unescape(s string) string {
	if strings.IndexByte(s, '\\') < 0 {
		return s
	}
	return view(appendUnescaped(nil, s))
}

// appendUnescaped decodes the inside of a checked string, which never grows.
func appendUnescaped(dst []byte, s string) []byte {
	n := len(dst)
	dst = slices.Grow(dst, len(s))[:n+len(s)]
	for i := 0; i < len(s); {
		if i+8 <= len(s) {
			w := word(s[i : i+8])
			binary.LittleEndian.PutUint64(dst[n:], w)
			found := equalsByte(w, '\\')
			if found == 0 {
				i, n = i+8, n+8
				continue
			}
			plain := bits.TrailingZeros64(found) / 8
			i, n = i+plain, n+plain
		} else if s[i] != '\\' {
			dst[n] = s[i]
			i, n = i+1, n+1
			continue
		}
		if c := unescaped[byteAt(s, i+1)]; c != 0 {
			dst[n] = c
			i, n = i+2, n+1
			continue
		}
		r, size := readEscape(s[i:])
		i, n = i+max(size, 1), n+utf8.EncodeRune(dst[n:], r)
	}
	return dst[:n]
}

// readEscape decodes the escape, or the surrogate pair, that starts s. A lone
// surrogate comes back as it is. The size is 0 if the escape is malformed.
func readEscape(s string) (r rune, size int) {
	if c := unescaped[byteAt(s, 1)]; c != 0 {
		return rune(c), 2
	}
	r = readCodeUnit(s)
	if r < 0 {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		if pair := utf16.DecodeRune(r, readCodeUnit(s[6:])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

// readCodeUnit is negative unless s starts with \u and four hexadecimal digits.
func readCodeUnit(s string) rune {
	if len(s) < 6 || s[:2] != `\u` {
		return -1
	}
	return rune(hexValues[s[2]])<<12 | rune(hexValues[s[3]])<<8 | rune(hexValues[s[4]])<<4 | rune(hexValues[s[5]])
}

// Quote returns s as a JSON string. Each run of invalid UTF-8 becomes U+FFFD.
func Quote(s string) string {
	quoted, _ := AppendString(nil, strings.ToValidUTF8(s, "\uFFFD")) // fails only on invalid UTF-8
	return string(quoted)
}
