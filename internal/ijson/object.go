package ijson

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

// A span is a part of the compact text.
type span struct {
	start, end  int32
	firstObject int32 // index of the first object that opens at or after start
}

// A member is a key and its value. Its sort key is the decoded key, altered so
// that byte order is the order of UTF-16 code units.
type member struct {
	prefix uint64 // the sort key's first eight bytes, big-endian
	span
	keyStart, keyEnd int32 // in text, or if keyStart is negative, ^keyStart in sortKeys
}

// An object is out of order, or holds one that is.
type object struct {
	start, end  int32 // in the compact text, inside the braces
	first, last int32 // sorted[first:last] are its members; none if it is in order
	next        int32 // index of the first object that opens after it closes
}

// readObject reads the object at i, rejects duplicate keys, and records the
// sorted order of its members if s is canonical.
func (s *scanner) readObject(i, remainingDepth int) int {
	i = s.skipSpace(i + 1)
	if byteAt(s.text, i) == '}' {
		return i + 1
	}
	text, base, keysBase, slot := s.text, len(s.open), len(s.sortKeys), len(s.objects)
	sortedBase := len(s.sorted)
	s.objects = append(s.objects, object{start: s.compactOffset(i)})
	for {
		if byteAt(text, i) != '"' {
			return s.failExpected(i, "a key in double quotes")
		}
		at := len(s.open)
		if at == MaxOpenMembers {
			return s.fail(messageWidth)
		}
		if at == cap(s.open) {
			s.open = slices.Grow(s.open, min(3*at, MaxOpenMembers-at)) // append takes smaller steps, which leave more garbage
		}
		s.open = append(s.open, member{})
		m := &s.open[at]
		m.start, m.firstObject = s.compactOffset(i), int32(len(s.objects))
		key := i + 1
		i = plainEnd(text, key)
		if byteAt(text, i) == '"' {
			m.keyStart, m.keyEnd, m.prefix = int32(key), int32(i), keyPrefix(text[key:], i-key)
			i++
		} else {
			i = s.readStringRest(i)
			if i == failed {
				return failed
			}
			s.setSortKey(m, text[key:i-1])
		}
		i = s.skipSpace(i)
		if byteAt(text, i) != ':' {
			return s.failExpected(i, "a colon")
		}
		i = s.skipSpace(i + 1)
		if s.outline.isVisiting {
			i = s.readOutlineValue(m, i, remainingDepth)
		} else {
			i = s.readValue(i, remainingDepth)
		}
		if i == failed {
			return s.prependErrorPath(s.getPathSegment(&s.open[at]))
		}
		s.open[at].end = s.compactOffset(i)
		i = s.skipSpace(i)
		if byteAt(text, i) != ',' {
			break
		}
		i = s.skipSpace(i + 1)
	}
	if byteAt(text, i) != '}' {
		return s.failExpected(i, "a comma or }")
	}

	members := s.open[base:]
	moved, duplicate := s.sortMembers(members)
	switch {
	case duplicate != nil:
		s.fail(messageDuplicate)
		return s.prependErrorPath(s.getPathSegment(duplicate))
	case moved && s.canonical:
		o := &s.objects[slot]
		o.end, o.next = s.compactOffset(i), int32(len(s.objects))
		o.first, o.last = int32(len(s.sorted)), int32(len(s.sorted)+len(members))
		s.sorted = slices.Grow(s.sorted, len(members))
		for k := range members {
			s.sorted = append(s.sorted, members[k].span)
		}
	case len(s.objects) == slot+1:
		s.objects = s.objects[:slot]
	}
	if len(s.objects)+len(s.sorted) > maxDeferred && len(s.objects) > slot {
		s.sortInPlace(slot, sortedBase, i)
	}
	s.open, s.sortKeys = s.open[:base], s.sortKeys[:keysBase]
	return i + 1
}

const (
	// maxDeferred is how many entries objects and sorted hold before sortInPlace is used.
	maxDeferred = 1 << 16
	// maxBytesPerEntry is how many bytes sortInPlace may move for each entry that
	// it frees. This keeps the time linear, and the entries a fraction of the text.
	maxBytesPerEntry = 256
)

// sortInPlace reorders the compact text of objects[slot], which closes at
// text[end], and frees its entries: those from slot and from sortedBase on.
func (s *scanner) sortInPlace(slot, sortedBase, end int) {
	part := span{start: s.objects[slot].start, end: s.compactOffset(end), firstObject: int32(slot)}
	entryCount := len(s.objects) - slot + len(s.sorted) - sortedBase
	size := int(part.end - part.start)
	if size > maxBytesPerEntry*entryCount {
		return
	}
	s.omitRange(end, end)
	s.reordered = s.appendSorted(slices.Grow(s.reordered[:0], size), view(s.rewritten), part, nil)
	copy(s.rewritten[part.start:], s.reordered)
	s.objects, s.sorted = s.objects[:slot], s.sorted[:sortedBase]
}

// keyPrefix returns the first eight bytes of text[:n], padded with zeros.
func keyPrefix(text string, n int) uint64 {
	var w uint64
	if len(text) >= 8 {
		w = word(text)
	} else {
		for i := range len(text) {
			w |= uint64(text[i]) << (8 * i)
		}
	}
	return bits.ReverseBytes64(w) &^ (^uint64(0) >> (8 * uint(n)))
}

// UTF-8 sorts as UTF-16 does, except that U+E000 to U+FFFF, which start with
// the bytes EE and EF, must follow the supplementary planes, which start with
// F0 to F4. Flipping this bit makes them FE and FF, which UTF-8 never uses.
const utf16Flip = 0x10

func toggleUTF16Order(key []byte) {
	for i, c := range key {
		if c|utf16Flip|1 == 0xFF {
			key[i] ^= utf16Flip
		}
	}
}

func (s *scanner) setSortKey(m *member, escaped string) {
	start := len(s.sortKeys)
	s.sortKeys = appendUnescaped(s.sortKeys, escaped)
	key := s.sortKeys[start:]
	toggleUTF16Order(key)
	m.keyStart, m.keyEnd, m.prefix = ^int32(start), int32(len(s.sortKeys)), keyPrefix(view(key), len(key))
}

func (s *scanner) getSortKey(m *member) string {
	if m.keyStart < 0 {
		return view(s.sortKeys[^m.keyStart:m.keyEnd])
	}
	return s.text[m.keyStart:m.keyEnd]
}

// getPathSegment returns the key of m as a segment of an error path.
func (s *scanner) getPathSegment(m *member) segment {
	key := []byte(s.getSortKey(m))
	toggleUTF16Order(key)
	return keySegment(view(key))
}

func (s *scanner) compareKeys(a, b *member) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return strings.Compare(s.getSortKey(a), s.getSortKey(b))
}

// sortMembers sorts by key. It reports whether that moved any member, or one
// whose key repeats.
func (s *scanner) sortMembers(members []member) (moved bool, duplicate *member) {
	const insertionLimit = 16
	for i := 1; i < len(members); i++ {
		if members[i-1].prefix < members[i].prefix || s.compareKeys(&members[i-1], &members[i]) < 0 {
			continue
		}
		if len(members) > insertionLimit {
			return true, s.sortLargeObject(members)
		}
		moved = true
		m, j := members[i], i
		for ; j > 0 && members[j-1].prefix >= m.prefix; j-- {
			if members[j-1].prefix == m.prefix {
				if order := s.compareKeys(&members[j-1], &m); order == 0 {
					return true, &members[j-1]
				} else if order < 0 {
					break
				}
			}
			members[j] = members[j-1]
		}
		members[j] = m
	}
	return moved, nil
}

func (s *scanner) sortLargeObject(members []member) (duplicate *member) {
	slices.SortFunc(members, func(a, b member) int { return s.compareKeys(&a, &b) })
	for i := 1; i < len(members); i++ {
		if s.compareKeys(&members[i-1], &members[i]) == 0 {
			return &members[i]
		}
	}
	return nil
}
