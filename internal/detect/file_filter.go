package detect

import "strings"

const (
	maxGramSize    = 4
	maxGramStride  = 16
	gramFilterBits = 18
)

// A gramFilter lets a search test only every stride-th position of a text. Each
// occurrence of a needle has one such position among its first stride bytes, so
// the filter holds the hashes of the grams that start at those bytes.
type gramFilter struct {
	stride int
	mask   uint32 // of the gram in four little-endian bytes
	bits   [1 << gramFilterBits / 64]uint64
}

func newGramFilter(needles needleSet) *gramFilter {
	minLength := maxGramSize + maxGramStride - 1
	for needle := range needles {
		minLength = min(minLength, len(needle))
	}
	gramSize := min(minLength, maxGramSize)
	f := &gramFilter{stride: minLength - gramSize + 1, mask: 1<<(8*gramSize) - 1}
	for needle := range needles {
		padded := needle[:minLength] + "\x00\x00\x00"
		for offset := range f.stride {
			hash := f.hashGram(padded[offset:])
			f.bits[hash/64] |= 1 << (hash % 64)
		}
	}
	return f
}

// hashGram hashes the gram at the start of text, which has at least maxGramSize bytes.
func (f *gramFilter) hashGram(text string) uint32 {
	_ = text[3]
	gram := uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
	return (gram & f.mask) * 0x9e3779b1 >> (32 - gramFilterBits)
}

// findCandidate returns the first of position, position+stride, ... that may be
// in a needle. A position too near the end of text to test is a candidate.
func (f *gramFilter) findCandidate(text string, position int) int {
	for ; position+maxGramSize <= len(text); position += f.stride {
		hash := f.hashGram(text[position:])
		if f.bits[hash/64]&(1<<(hash%64)) != 0 {
			break
		}
	}
	return position
}

// minPrefilteredSize is the size, in bytes, from which JSON is searched before it is decoded.
const minPrefilteredSize = 4 << 10

// mayMatchJSON reports false only if no string in the JSON text has a needle, at
// any level of nesting. It does not decode the strings.
func (x *FileIndex) mayMatchJSON(text string) bool {
	if len(text) < minPrefilteredSize {
		return true
	}
	literals := x.getLiteralIndex()
	return literals == nil || hasUnusualEscape(text) || len(literals.findNeedles(text)) > 0
}

// buildLiteralIndex indexes, for each needle, its longest part that JSON encoders
// do not escape. It returns nil if a needle has none.
func (s needleSet) buildLiteralIndex() *FileIndex {
	mayBeEscaped := func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\/<>&`, r) }
	literals := needleSet{}
	for needle := range s {
		longest := ""
		for part := range strings.FieldsFuncSeq(needle, mayBeEscaped) {
			if len(part) > len(longest) {
				longest = part
			}
		}
		if longest == "" {
			return nil
		}
		literals[longest] = scopeAnywhere
	}
	return literals.buildIndex()
}

// hasUnusualEscape reports whether text has a \u escape of printable ASCII other than "<", ">" and "&".
func hasUnusualEscape(text string) bool {
	for {
		_, rest, found := strings.Cut(text, `\u00`)
		if !found {
			return false
		}
		code := rest[:min(len(rest), 2)]
		isPrintable := isOneOf(byteAt(code, 0), "234567")
		if isPrintable && code != "3c" && code != "3e" && code != "26" {
			return true
		}
		text = rest
	}
}
