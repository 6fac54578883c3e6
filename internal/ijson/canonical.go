package ijson

import (
	"hash"
	"slices"
	"unsafe"
)

// AppendCanonical checks text as Check(text, MaxDepth) does and appends its
// RFC 8785 form, formatting numbers according to numbers. On an error it returns dst unchanged.
// portable reports that [Doubles] would succeed with the same bytes as [Exact].
func AppendCanonical(dst []byte, text string, numbers Numbers) (out []byte, portable bool, err error) {
	canonical, err := Canonicalize(text, numbers)
	if err != nil {
		return dst, false, err
	}
	defer canonical.Release()
	return canonical.Append(dst), canonical.IsPortable(), nil
}

// A Canonical is the RFC 8785 form of a text, which can be hashed without ever
// being assembled in memory. It is not safe for concurrent use.
type Canonical struct{ scanner *scanner }

// Canonicalize checks text as [AppendCanonical] does. Unless it returns an
// error, the caller must call [Canonical.Release].
func Canonicalize(text string, numbers Numbers) (Canonical, error) {
	s := newScanner(text)
	s.canonical, s.numbers = true, numbers
	if err := s.scan(MaxDepth); err != nil {
		s.release()
		return Canonical{}, err
	}
	return Canonical{s}, nil
}

// IsZero reports whether c is the zero Canonical, on which only Release may be called.
func (c Canonical) IsZero() bool { return c.scanner == nil }

// IsPortable reports that [Doubles] would succeed with the same bytes as [Exact].
func (c Canonical) IsPortable() bool { return !c.scanner.unportable }

// HasLongSegments reports whether the canonical form consists of so few runs of
// the text that [Canonical.WriteToHash] is faster than hashing a copy.
func (c Canonical) HasLongSegments() bool {
	s := c.scanner
	return s.elidedZeroCount == 0 && len(s.text) >= hashChunkSize*(1+len(s.sorted))
}

// Append appends the canonical form to dst.
func (c Canonical) Append(dst []byte) []byte {
	s := c.scanner
	compact := s.compactText()
	dst = slices.Grow(dst, len(compact)+s.elidedZeroCount)
	var encoder *segmentEncoder
	if s.elidedZeroCount > 0 {
		encoder = &segmentEncoder{hasZeroRuns: true}
	}
	return s.appendSorted(dst, compact, span{end: int32(len(compact))}, encoder)
}

// WriteToHash writes the canonical form to h. It may be called repeatedly.
func (c Canonical) WriteToHash(h hash.Hash) {
	s := c.scanner
	compact := s.compactText()
	encoder := &segmentEncoder{hasZeroRuns: s.elidedZeroCount > 0, hash: h}
	s.reordered = slices.Grow(s.reordered[:0], 2*hashChunkSize)
	h.Write(s.appendSorted(s.reordered, compact, span{end: int32(len(compact))}, encoder))
}

// Release returns the buffers of c to a pool. c must not be used afterwards.
func (c Canonical) Release() {
	if c.scanner != nil {
		c.scanner.release()
	}
}

// hashChunkSize is the number of bytes that a segmentEncoder buffers before it hashes them.
const hashChunkSize = 16 << 10

// A segmentEncoder converts segments of the compact text to the canonical form.
type segmentEncoder struct {
	hasZeroRuns bool      // the compact text has zero runs; see appendZeroRun
	hash        hash.Hash // if not nil, receives the output buffer whenever that is full
}

// appendSegment appends segment to dst with its zero runs expanded. If e has a
// hash, it returns only the output that has not been hashed yet.
func (e *segmentEncoder) appendSegment(dst []byte, segment string) []byte {
	if e.hash != nil && !e.hasZeroRuns && len(segment) >= hashChunkSize {
		e.hash.Write(dst)
		e.hash.Write(unsafe.Slice(unsafe.StringData(segment), len(segment))) //nolint:gosec // Write must not modify its argument
		return dst[:0]
	}
	for segment != "" {
		if e.hash != nil && len(dst) >= hashChunkSize {
			e.hash.Write(dst)
			dst = dst[:0]
		}
		size := min(len(segment), hashChunkSize)
		if e.hasZeroRuns {
			size = findZeroRun(segment[:size])
		}
		if size == 0 {
			dst = append(dst, zeroDigits[:segment[0]]...)
			segment = segment[1:]
			continue
		}
		dst = append(dst, segment[:size]...)
		segment = segment[size:]
	}
	return dst
}

// zeroDigits is the longest run of zeros that formatting adds to a number.
const zeroDigits = "00000000000000000000"

// maxCompactGrowth is by how many bytes the compact text may outgrow the text
// before zeros are elided. Ordinary texts stay below it, and so are copied without expansion.
const maxCompactGrowth = 4 << 10

// appendZeroRun appends count zeros of a formatted number. Past maxCompactGrowth,
// it appends one control byte whose value is count; canonical JSON has no
// control bytes. Without this, an array of 1e20 would grow more than fourfold.
func (s *scanner) appendZeroRun(dst []byte, count int) []byte {
	if count < 2 || len(s.rewritten) < s.copied+maxCompactGrowth {
		return append(dst, zeroDigits[:count]...)
	}
	s.elidedZeroCount += count - 1
	return append(dst, byte(count))
}

// findZeroRun returns the index of the first zero run in compact, or len(compact).
func findZeroRun(compact string) int {
	for i := range len(compact) {
		if compact[i] < ' ' {
			return i
		}
	}
	return len(compact)
}

// appendSorted appends part of the compact text with the members of its objects sorted.
// If encoder is nil, the bytes are copied unchanged.
func (s *scanner) appendSorted(dst []byte, compact string, part span, encoder *segmentEncoder) []byte {
	for index := part.firstObject; int(index) < len(s.objects) && s.objects[index].start < part.end; {
		o := &s.objects[index]
		if o.first == o.last {
			index++
			continue
		}
		dst = appendSegment(dst, compact[part.start:o.start], encoder)
		for _, m := range s.sorted[o.first:o.last] {
			hasNestedObject := m.firstObject != o.next && s.objects[m.firstObject].start < m.end
			if hasNestedObject || encoder != nil {
				dst = s.appendSorted(dst, compact, m, encoder)
			} else {
				dst = append(dst, compact[m.start:m.end]...)
			}
			dst = append(dst, ',')
		}
		dst = dst[:len(dst)-1]
		part.start, index = o.end, o.next
	}
	return appendSegment(dst, compact[part.start:part.end], encoder)
}

func appendSegment(dst []byte, segment string, encoder *segmentEncoder) []byte {
	if encoder == nil {
		return append(dst, segment...)
	}
	return encoder.appendSegment(dst, segment)
}
