package proxy

import (
	"encoding/binary"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

// sanitizeSurrogates writes U+FFFD for each escape that is half of a surrogate
// pair, as a JavaScript server leaves when it shortens a string. Readers
// disagree about those, so the client gets the text that was evaluated.
func sanitizeSurrogates(text string) string {
	const size = len(`\ud800`)
	editor := ijson.NewEditor(text)
	for at := 0; ; {
		at = findSurrogatePrefix(text, at)
		if at == len(text) {
			return editor.Apply()
		}
		switch half := classifySurrogate(text[at:]); {
		case half == 0 || isEscaped(text, at):
			at++
		case half == highHalf && classifySurrogate(text[at+size:]) == lowHalf:
			at += 2 * size
		default:
			editor.Set(text[at:at+size], `\ufffd`)
			at += size
		}
	}
}

// findSurrogatePrefix returns the index of the first `\ud` or `\uD` from start on, or len(text).
// It tests eight positions at once, because strings.Index stops at every backslash.
func findSurrogatePrefix(text string, start int) int {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	rest := toRawJSON(text[start:])
	for ; len(rest) >= 10; rest = rest[8:] {
		// A byte of mismatch is zero where the prefix starts.
		mismatch := binary.LittleEndian.Uint64(rest) ^ lowBits*'\\'
		mismatch |= binary.LittleEndian.Uint64(rest[1:9]) ^ lowBits*'u'
		mismatch |= (binary.LittleEndian.Uint64(rest[2:10]) | lowBits*0x20) ^ lowBits*'d'
		if (mismatch-lowBits)&^mismatch&highBits != 0 {
			break
		}
	}
	for ; len(rest) >= 3; rest = rest[1:] {
		if rest[0] == '\\' && rest[1] == 'u' && rest[2]|0x20 == 'd' {
			return len(text) - len(rest)
		}
	}
	return len(text)
}

const highHalf, lowHalf = 1, 2

// classifySurrogate returns highHalf or lowHalf if text starts with such an escape, or else 0.
func classifySurrogate(text string) int {
	if len(text) < 6 || text[:2] != `\u` || text[2]|0x20 != 'd' {
		return 0
	}
	hasHexDigits := isHex(text[3]) && isHex(text[4]) && isHex(text[5])
	if !hasHexDigits || text[3] < '8' {
		return 0
	}
	if text[3]|0x20 < 'c' {
		return highHalf
	}
	return lowHalf
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }

// isEscaped reports whether the backslash at an offset is the second of a pair.
func isEscaped(text string, at int) bool {
	return (at-len(strings.TrimRight(text[:at], `\`)))%2 == 1
}
