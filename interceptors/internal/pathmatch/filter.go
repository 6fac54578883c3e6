package pathmatch

import (
	"path"
	"unicode/utf8"
)

// A nameFilter is a Bloom filter of the names in a path, without regard to case.
// It rejects most patterns before a path is split and folded.
type nameFilter uint64

const allNames = ^nameFilter(0)

// getNameBit returns the filter that holds only name. It is empty if name is
// not ASCII, since case folding and normalization may change its bytes.
func getNameBit(name string) nameFilter {
	var hash uint32
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			return 0
		}
		hash = hash*31 + uint32(name[i]|0x20)
	}
	return 1 << (hash * 0x9e3779b1 >> 26)
}

// newNameFilter returns a filter that holds every name that the clean path file could have.
func newNameFilter(file string) nameFilter {
	if !path.IsAbs(file) {
		return allNames
	}
	var filter nameFilter
	start := 1
	for end := 1; end <= len(file); end++ {
		if end < len(file) && file[end] != '/' {
			continue
		}
		bit := getNameBit(file[start:end])
		if bit == 0 {
			return allNames
		}
		filter |= bit
		start = end + 1
	}
	return filter
}
