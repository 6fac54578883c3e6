package ijson

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"
)

// Check returns an [*Error] unless text is exactly one strict JSON value,
// with whitespace around it or not, nested in at most maxDepth containers.
func Check(text string, maxDepth int) error {
	s := newScanner(text)
	err := s.scan(maxDepth)
	s.release()
	return err
}

// A scanner checks text in one pass. For the canonical form, that pass also
// yields the compact text, which is canonical but for the order of keys, and
// records which objects are out of order. Each byte then moves once, however
// many unsorted objects enclose it, until there are more than maxDeferred.
//
// Its methods take an offset into text and return the one after what they
// read, or failed.
type scanner struct {
	text       string
	canonical  bool
	numbers    Numbers
	unportable bool

	// The compact text is rewritten + text[copied:], so text that needs no
	// rewriting is never copied here.
	rewritten       []byte
	copied          int
	elidedZeroCount int // by how many bytes the zero runs in rewritten expand

	open      []member // of the objects being read, innermost last
	sortKeys  []byte   // of the open members whose keys are not plain ASCII
	objects   []object // in the order they open
	sorted    []span   // members of the objects that were out of order
	reordered []byte   // scratch space of sortInPlace and WriteToHash
	digits    []byte   // of the number being read

	outline outline

	message   string
	errorPath []segment // the path of the error, innermost first

	oversized int // uses in a row that needed little of large buffers
}

const failed = -1

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// newScanner returns a pooled scanner for text. The caller must release it.
func newScanner(text string) *scanner {
	s := scanners.Get().(*scanner)
	s.text = text
	return s
}

func (s *scanner) release() {
	if s.reset() {
		scanners.Put(s)
	}
}

// reset readies s for another text. It reports false for a scanner whose large
// buffers a run of small texts would otherwise keep alive.
func (s *scanner) reset() (reusable bool) {
	const small, maxOversizedUses = 256 << 10, 64
	held := cap(s.rewritten) + cap(s.sortKeys) + cap(s.digits) + cap(s.reordered) +
		cap(s.open)*int(unsafe.Sizeof(member{})) +
		cap(s.objects)*int(unsafe.Sizeof(object{})) +
		cap(s.sorted)*int(unsafe.Sizeof(span{}))
	if held <= small+32*len(s.text) {
		s.oversized = 0
	} else {
		s.oversized++
	}
	if s.oversized > maxOversizedUses {
		return false
	}
	s.text, s.canonical, s.unportable, s.copied, s.errorPath = "", false, false, 0, nil
	s.elidedZeroCount = 0
	s.rewritten, s.sortKeys = s.rewritten[:0], s.sortKeys[:0]
	s.open, s.objects, s.sorted = s.open[:0], s.objects[:0], s.sorted[:0]
	return true
}

// maxTextSize keeps every offset into the compact text within an int32.
const maxTextSize = 1 << 30

// scan reads all of s.text, and returns an [*Error] if it is invalid.
func (s *scanner) scan(maxDepth int) error {
	if len(s.text) > maxTextSize {
		return TooLarge(maxTextSize)
	}
	i := s.readValue(s.skipSpace(0), maxDepth)
	if i != failed {
		i = s.skipSpace(i)
		if i == len(s.text) {
			return nil
		}
		s.failExpected(i, "nothing after the value")
	}
	slices.Reverse(s.errorPath)
	return &Error{Path: formatPath(s.errorPath), Message: s.message}
}

// readValue reads a value that may open remainingDepth more levels of containers.
func (s *scanner) readValue(i, remainingDepth int) int {
	switch c := byteAt(s.text, i); c {
	case '"':
		i = plainEnd(s.text, i+1)
		if byteAt(s.text, i) == '"' {
			return i + 1
		}
		return s.readStringRest(i)
	case '{', '[':
		if remainingDepth <= 1 {
			s.outline.reachedMaxDepth = true
			if remainingDepth <= 0 {
				return s.fail(messageDepth)
			}
		}
		if c == '{' {
			return s.readObject(i, remainingDepth-1)
		}
		return s.readArray(i, remainingDepth-1)
	case 't':
		if strings.HasPrefix(s.text[i:], "true") {
			return i + len("true")
		}
	case 'f':
		if strings.HasPrefix(s.text[i:], "false") {
			return i + len("false")
		}
	case 'n':
		if strings.HasPrefix(s.text[i:], "null") {
			return i + len("null")
		}
	default:
		return s.readNumber(i)
	}
	return s.failNotValue(i)
}

func (s *scanner) readArray(i, remainingDepth int) int {
	i = s.skipSpace(i + 1)
	if byteAt(s.text, i) == ']' {
		return i + 1
	}
	for index := 0; ; index++ {
		i = s.readValue(i, remainingDepth)
		if i == failed {
			return s.prependErrorPath(indexSegment(index))
		}
		i = s.skipSpace(i)
		switch byteAt(s.text, i) {
		case ',':
			i = s.skipSpace(i + 1)
		case ']':
			return i + 1
		default:
			return s.failExpected(i, "a comma or ]")
		}
	}
}

// skipSpace skips whitespace, and drops it from the compact text.
func (s *scanner) skipSpace(i int) int {
	if i < len(s.text) && s.text[i] <= ' ' {
		return s.removeSpace(i)
	}
	return i
}

func (s *scanner) removeSpace(i int) int {
	end := spaceEnd(s.text, i)
	if s.canonical {
		s.omitRange(i, end)
	}
	return end
}

// omitRange leaves text[start:end] out of the compact text. What is next appended to
// s.rewritten replaces it.
func (s *scanner) omitRange(start, end int) {
	if s.copied == 0 {
		// One allocation, since append would leave several times the text as garbage.
		// Apart from zeros, formatting adds at most one byte to four, as in 1e+21.
		s.rewritten = slices.Grow(s.rewritten, len(s.text)+len(s.text)/4+2*maxCompactGrowth)
	}
	if start > s.copied {
		s.rewritten = append(s.rewritten, s.text[s.copied:start]...)
	}
	s.copied = end
}

// compactOffset returns the offset in the compact text of text[i], which is not yet copied.
func (s *scanner) compactOffset(i int) int32 { return int32(len(s.rewritten) + i - s.copied) }

// compactText is valid until s is released.
func (s *scanner) compactText() string {
	if len(s.rewritten) == 0 {
		return s.text[s.copied:]
	}
	s.omitRange(len(s.text), len(s.text))
	return view(s.rewritten)
}

func (s *scanner) fail(message string) int {
	s.message = message
	return failed
}

// prependErrorPath adds an enclosing segment to errorPath, and returns failed.
func (s *scanner) prependErrorPath(step segment) int {
	s.errorPath = append(s.errorPath, step)
	return failed
}

// failExpected records that what was expected at offset i, and returns failed.
func (s *scanner) failExpected(i int, what string) int {
	if i >= len(s.text) {
		return s.fail("the JSON ends early; expected " + what)
	}
	return s.fail("the JSON is malformed at byte " + strconv.Itoa(i) + "; expected " + what)
}

// failNotValue explains why no value starts at i.
func (s *scanner) failNotValue(i int) int {
	rest := s.text[i:]
	if strings.HasPrefix(rest, "\uFEFF") {
		return s.fail("a byte-order mark is not JSON; remove it")
	}
	if c := byteAt(rest, 0); c == '-' || c == '+' {
		rest = rest[1:]
	}
	switch strings.ToLower(rest[:nameLen(rest[:min(len(rest), len("infinity")+1)])]) {
	case "nan", "inf", "infinity":
		return s.fail(messageNotFinite)
	}
	return s.failExpected(i, "a value")
}

// byteAt returns text[i], or past the end 0, which no JSON text holds.
func byteAt(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// spaceEnd returns the index of the first byte from i on that is not JSON whitespace.
func spaceEnd(text string, i int) int {
	for uint(i) < uint(len(text)) && isSpace[text[i]] {
		i++
	}
	return i
}

var isSpace = [256]bool{' ': true, '\t': true, '\n': true, '\r': true}

// view reads b as a string. b must not change while the string is in use.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
