package ijson

import (
	"bytes"
	"math/bits"
	"strconv"
	"strings"
)

// Numbers specifies what the canonical form does with a number that a double cannot
// hold. Every mode writes -0 as 0.
type Numbers uint8

const (
	// Exact gives a number its RFC 8785 representation if that has the same value,
	// and otherwise writes the literal as it stands.
	Exact Numbers = iota
	// Doubles is Rounded, but rejects an integer literal beyond ±(2^53-1).
	Doubles
	// Rounded is unmodified RFC 8785: each number becomes the nearest double.
	Rounded
)

const (
	// A decimal of safeDigits digits, its point within ±safePoint, is already
	// the shortest representation of its nearest double.
	safeDigits = 15
	safePoint  = 300

	maxSafeInteger = "9007199254740991"

	messageLargeInteger = "the integer is beyond ±(2^53-1); send it as a string, or use the exact-sha256 identity provider"
)

// readNumber reads the number at start. It calls formatNumber unless the
// literal is evidently in range and, if s is canonical, in canonical form.
func (s *scanner) readNumber(start int) int {
	text, integer := s.text, start
	if byteAt(text, integer) == '-' {
		integer++
	}
	point := digitsEnd(text, integer)
	if point == integer {
		return s.failNotValue(start)
	}
	belowOne := text[integer] == '0'
	if belowOne && point > integer+1 {
		return s.failExpected(integer, "a number without leading zeros")
	}

	end, canonical := point, point-integer <= safeDigits && (!belowOne || integer == start)
	if byteAt(text, point) == '.' {
		end = digitsEnd(text, point+1)
		if end == point+1 {
			return s.failExpected(end, "a digit")
		}
		canonical = end-integer <= safeDigits+1 && text[end-1] != '0' &&
			(!belowOne || !strings.HasPrefix(text[point:], ".000000"))
	}
	if byteAt(text, end)|0x20 == 'e' {
		digits := end + 1
		if c := byteAt(text, digits); c == '+' || c == '-' {
			digits++
		}
		end = digitsEnd(text, digits)
		if end == digits {
			return s.failExpected(end, "a digit")
		}
	} else if canonical || !s.canonical && point-integer < safePoint ||
		end > point && isCanonicalFraction(text[integer:point], text[point+1:end]) {
		return end
	}

	if s.canonical && end == point && !isSafeInteger(text[integer:end]) {
		s.unportable = true
		if s.numbers == Doubles {
			return s.fail(messageLargeInteger)
		}
	}
	return s.formatNumber(integer, end, integer > start)
}

func digitsEnd(text string, i int) int {
	for ; i+8 <= len(text); i += 8 {
		w := word(text[i:i+8]) ^ lowBits*'0'
		if found := (w + lowBits*(0x80-10) | w) & highBits; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for uint(i) < uint(len(text)) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

func isSafeInteger(digits string) bool {
	return len(digits) < len(maxSafeInteger) || len(digits) == len(maxSafeInteger) && digits <= maxSafeInteger
}

// formatNumber checks the range of the unsigned literal text[start:end] and puts its
// canonical representation in the compact text.
func (s *scanner) formatNumber(start, end int, negative bool) int {
	literal := s.text[start:end]
	s.digits = append(s.digits[:0], '.')
	var d decimal
	s.digits, d = appendDecimal(s.digits, literal)
	if d.point < safePoint && !s.canonical {
		return end
	}

	var buf, digits [32]byte
	if len(d.digits) > safeDigits && !d.isShortest() || d.point >= safePoint || d.point <= -safePoint {
		// ParseFloat misreads literals whose exponent makes up for thousands
		// of zeros, so it gets the decimal and not the literal.
		s.digits = strconv.AppendInt(append(s.digits, 'e'), int64(d.point), 10)
		f, err := strconv.ParseFloat(view(s.digits), 64)
		if err != nil {
			return s.fail(messageOverflow)
		}
		if !s.canonical {
			return end
		}
		_, nearest := appendDecimal(digits[:0], view(strconv.AppendFloat(buf[:0], f, 'e', -1, 64)))
		if nearest.point != d.point || !bytes.Equal(nearest.digits, d.digits) {
			s.unportable = true
			if s.numbers == Exact {
				return end
			}
			d = nearest
		}
	}

	if negative && len(d.digits) == 0 {
		start--
	}
	formatted := s.appendFormatted(buf[:0], d)
	if string(formatted) != s.text[start:end] {
		s.omitRange(start, end)
		s.rewritten = append(s.rewritten, formatted...)
	}
	return end
}

// A decimal is 0.digits × 10^point, with no zero at either end of digits.
// Zero is the zero decimal.
type decimal struct {
	digits []byte
	point  int
}

// appendDecimal reads an unsigned number literal, storing its digits in buf.
func appendDecimal(buf []byte, literal string) ([]byte, decimal) {
	point := digitsEnd(literal, 0)
	integer, fraction, end := literal[:point], "", point
	if byteAt(literal, point) == '.' {
		end = digitsEnd(literal, point+1)
		fraction = literal[point+1 : end]
	}
	if integer == "0" {
		significant := strings.TrimLeft(fraction, "0")
		integer, fraction, point = "", significant, len(significant)-len(fraction)
		if fraction == "" {
			return buf, decimal{}
		}
	}
	if end < len(literal) {
		// Past this limit a number is out of range whatever its digits are.
		limit := int64(len(literal)) + 2*safePoint
		var exponent int64
		for i := end + 1; i < len(literal); i++ {
			if digit := literal[i] - '0'; digit <= 9 {
				exponent = min(exponent*10+int64(digit), limit)
			}
		}
		if literal[end+1] == '-' {
			exponent = -exponent
		}
		point += int(exponent)
	}
	base := len(buf)
	buf = append(append(buf, integer...), fraction...)
	for buf[len(buf)-1] == '0' {
		buf = buf[:len(buf)-1]
	}
	return buf, decimal{buf[base:], point}
}

// appendFormatted appends d as ECMAScript's Number::toString formats it, but with zero runs.
func (s *scanner) appendFormatted(dst []byte, d decimal) []byte {
	switch n := len(d.digits); {
	case n == 0:
		return append(dst, '0')
	case d.point > 21 || d.point <= -6:
		dst = append(dst, d.digits[0])
		if n > 1 {
			dst = append(append(dst, '.'), d.digits[1:]...)
		}
		dst = append(dst, 'e')
		if d.point > 0 {
			dst = append(dst, '+')
		}
		return strconv.AppendInt(dst, int64(d.point-1), 10)
	case d.point >= n:
		return s.appendZeroRun(append(dst, d.digits...), d.point-n)
	case d.point > 0:
		return append(append(append(dst, d.digits[:d.point]...), '.'), d.digits[d.point:]...)
	}
	return append(s.appendZeroRun(append(dst, "0."...), -d.point), d.digits...)
}
