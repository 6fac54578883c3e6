package ijson

import (
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	messageSurrogate = `a \u escape is half of a surrogate pair; send both halves or neither`
	messageEscape    = `a backslash starts no valid escape; write a backslash as \\`
	messageControl   = `a string holds a raw control character; escape it, as \n or \u0000`
)

// readStringRest reads a string from a character boundary within it.
func (s *scanner) readStringRest(i int) int {
	text := s.text
	for {
		i = canonicalEnd(text, i)
		switch {
		case i == len(text):
			return s.failExpected(i, "a closing quote")
		case text[i] == '"':
			return i + 1
		case text[i] < ' ':
			return s.fail(messageControl)
		case text[i] != '\\':
			return s.fail(messageUTF8)
		}
		for byteAt(text, i) == '\\' {
			if end := s.readWideEscapes(i); end > i {
				i = end
				continue
			}
			r, size := readEscape(text[i:])
			switch {
			case size == 0:
				return s.fail(messageEscape)
			case !utf8.ValidRune(r):
				return s.fail(messageSurrogate)
			case s.canonical:
				s.omitRange(i, i+size)
				s.rewritten = appendCanonicalRune(s.rewritten, r)
			}
			i += size
		}
		i = plainEnd(text, i)
	}
}

// readWideEscapes reads a run of the escapes that stand for three bytes each, as
// which many encoders write Chinese, Japanese and Korean.
func (s *scanner) readWideEscapes(start int) int {
	var buf [96]byte
	rest, n := s.text[start:], 0
	for ; n <= len(buf)-3; n += 3 {
		r := readCodeUnit(rest)
		if r < 0x800 || utf16.IsSurrogate(r) {
			break
		}
		buf[n], buf[n+1], buf[n+2] = 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F
		rest = rest[6:]
	}
	if s.canonical && n > 0 {
		s.omitRange(start, start+2*n)
		s.rewritten = append(s.rewritten, buf[:n]...)
	}
	return start + 2*n
}

// Words of eight bytes are tested at once. A test sets the high bit of the
// first byte that passes it; the bits of later bytes mean nothing.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// word loads eight bytes, the first one lowest.
func word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// equalsByte tests for the byte c.
func equalsByte(w uint64, c byte) uint64 {
	w ^= lowBits * uint64(c)
	return (w - lowBits) &^ w & highBits
}

// needsEscape tests ASCII bytes for a quote, a control character or a backslash.
func needsEscape(w uint64) uint64 {
	// Flipping bit 1 puts the quote next to the control characters.
	return ((w ^ lowBits*2) - lowBits*(' '+1)) | ((w ^ lowBits*'\\') - lowBits)
}

// plainEnd skips ASCII that a string holds unescaped.
func plainEnd(text string, i int) int {
	for ; i+8 <= len(text); i += 8 {
		w := word(text[i : i+8])
		if found := (needsEscape(w) | w) & highBits; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && transitions[text[i]]>>between&stateMask == between {
		i++
	}
	return i
}

// The states of an automaton that accepts the inside of a canonical string,
// but for \u escapes. A state is the offset of its six bits in a row of
// transitions, so a step is one shift, with no branch for text to mispredict.
const (
	stopped = 6 * iota // never left
	between            // two characters
	afterBackslash
	needOne // continuation bytes
	needTwo
	needThree
	afterE0 // lead bytes that restrict the next one
	afterED
	afterF0
	afterF4

	stateMask = 63
)

var transitions = func() (table [256]uint64) {
	for _, t := range []struct{ from, low, high, to uint64 }{
		{between, ' ', '"' - 1, between},
		{between, '"' + 1, '\\' - 1, between},
		{between, '\\', '\\', afterBackslash},
		{between, '\\' + 1, 0x7F, between},
		{between, 0xC2, 0xDF, needOne},
		{between, 0xE0, 0xE0, afterE0},
		{between, 0xE1, 0xEC, needTwo},
		{between, 0xED, 0xED, afterED},
		{between, 0xEE, 0xEF, needTwo},
		{between, 0xF0, 0xF0, afterF0},
		{between, 0xF1, 0xF3, needThree},
		{between, 0xF4, 0xF4, afterF4},
		{needOne, 0x80, 0xBF, between},
		{needTwo, 0x80, 0xBF, needOne},
		{needThree, 0x80, 0xBF, needTwo},
		{afterE0, 0xA0, 0xBF, needOne},
		{afterED, 0x80, 0x9F, needOne},
		{afterF0, 0x90, 0xBF, needTwo},
		{afterF4, 0x80, 0x8F, needTwo},
	} {
		for c := t.low; c <= t.high; c++ {
			table[c] |= t.to << t.from
		}
	}
	for _, c := range shortEscapes {
		table[c] |= between << afterBackslash
	}
	return table
}()

// utf8Transitions accepts any UTF-8, since it treats all of ASCII as a letter.
var utf8Transitions = func() [256]uint64 {
	table := transitions
	for c := range utf8.RuneSelf {
		table[c] = between << between
	}
	return table
}()

// validUTF8 is utf8.ValidString, which takes several times as long beyond ASCII.
func validUTF8(s string) bool {
	state, t := uint64(between), &utf8Transitions
	for ; len(s) >= 16; s = s[16:] {
		if (word(s)|word(s[8:]))&highBits != 0 || state&stateMask != between {
			state = advance(t, advance(t, advance(t, advance(t, state, s), s[4:]), s[8:]), s[12:])
		}
	}
	for i := range len(s) {
		state = t[s[i]] >> (state & stateMask)
	}
	return state&stateMask == between
}

// advance runs an automaton over four bytes. Only the low six bits of a state count.
func advance(table *[256]uint64, state uint64, b string) uint64 {
	state = table[b[0]] >> (state & stateMask)
	state = table[b[1]] >> (state & stateMask)
	state = table[b[2]] >> (state & stateMask)
	return table[b[3]] >> (state & stateMask)
}

// canonicalEnd skips the complete characters and escapes that the automaton accepts.
func canonicalEnd(text string, i int) int {
	if c := byteAt(text, i); c == '"' || c == '\\' && byteAt(text, i+1) == 'u' {
		return i
	}
	state, t := uint64(between), &transitions
	for long := i + 2*lane; i+16 <= len(text); {
		b := text[i : i+16]
		next := advance(t, advance(t, advance(t, advance(t, state, b), b[4:]), b[8:]), b[12:])
		if next&stateMask == stopped {
			break
		}
		i, state = i+16, next
		if i >= long {
			i, state = advanceLanes(text, i, state)
			long = i + 2*lane
		}
	}
	for ; i < len(text); i++ {
		next := transitions[text[i]] >> (state & stateMask)
		if next&stateMask == stopped {
			break
		}
		state = next
	}
	if state&stateMask != between { // back to the start of the incomplete character or escape
		for i--; !utf8.RuneStart(text[i]); i-- {
		}
	}
	return i
}

const lane = 256

// advanceLanes runs the automaton to within two lanes of where it stops. Each
// step waits for the one before, so two runs side by side are faster than one.
func advanceLanes(text string, i int, state uint64) (int, uint64) {
	for i+2*lane <= len(text) {
		// The second lane starts within the first, at a byte that the first
		// can only accept between two characters.
		j := i + lane - 1
		for j > i && (!utf8.RuneStart(text[j]) || text[j-1] == '\\') {
			j--
		}
		if j == i {
			break
		}
		var first, second uint64
		if len(text) >= minPairTextSize {
			first, second = advanceBothByPairs(getPairTransitions(), text[i:], text[j:], state, between)
		} else {
			first, second = advanceBoth(&transitions, text[i:], text[j:], state, between)
		}
		if first&stateMask == stopped || second&stateMask == stopped {
			break
		}
		i, state = j+lane, second
	}
	return i, state
}

// advanceBoth runs an automaton over one lane of a and one of b.
func advanceBoth(table *[256]uint64, a, b string, x, y uint64) (uint64, uint64) {
	_, _, _ = a[lane-1], b[lane-1], table[0]
	for k := 0; k <= lane-4; k += 4 {
		x, y = table[a[k]]>>(x&stateMask), table[b[k]]>>(y&stateMask)
		x, y = table[a[k+1]]>>(x&stateMask), table[b[k+1]]>>(y&stateMask)
		x, y = table[a[k+2]]>>(x&stateMask), table[b[k+2]]>>(y&stateMask)
		x, y = table[a[k+3]]>>(x&stateMask), table[b[k+3]]>>(y&stateMask)
	}
	return x, y
}
