package pathmatch

import (
	"os"
	"path"
	"slices"
)

// TouchesCopy reports whether copying source, as it is on disk, to target writes a
// file that is in s and not in exceptions, which may be nil. Either both are literal, or
// the last name of each is the same wildcard. It reports true if that cannot be
// determined. Inside a copied directory, only patterns with a fixed start are followed.
func (s *Set) TouchesCopy(source, target Path, isRecursive bool, exceptions *Set) bool {
	search := copySearch{treeSearch{set: s, exceptions: exceptions, resolver: target.resolver}, isRecursive}
	for _, from := range source.interpretations {
		if slices.ContainsFunc(target.interpretations, func(to interpretation) bool { return search.searchOperand(from, to) }) {
			return true
		}
	}
	return len(source.interpretations) == 0
}

// Exists reports whether p is certainly the path of an existing file or directory.
func (p Path) Exists() bool {
	for _, r := range p.interpretations {
		if !path.IsAbs(r.path) || len(r.tail) > 0 {
			return false
		}
		if _, err := os.Stat(toNative(r.path)); err != nil {
			return false
		}
	}
	return len(p.interpretations) > 0
}

// A copySearch looks on disk for a file whose copy would be restricted.
type copySearch struct {
	treeSearch
	isRecursive bool
}

func (c *copySearch) searchOperand(source, target interpretation) bool {
	switch {
	case !path.IsAbs(source.path), !path.IsAbs(target.path), len(source.tail) != len(target.tail), len(source.tail) > 1:
		return true
	case len(source.tail) == 0:
		return c.searchFile(source.path, target.path)
	}
	// Hidden files count, since an earlier call may have set dotglob.
	return isAnyDepth(source.tail[0]) || c.searchEntries(source.path, target.path, segment{source.tail[0].text, wildcard})
}

// searchFile reports whether target, or the copy of a file inside source, is restricted.
func (c *copySearch) searchFile(source, target string) bool {
	if c.isRestricted(target) {
		return true
	}
	isAncestor := c.isRecursive && c.set.matches(c.set.directories, &interpretation{path: target}, c.resolver)
	return isAncestor && c.searchEntries(source, target, anyDescendant[1])
}

// searchEntries applies searchFile to the entries of the directory source that match name.
func (c *copySearch) searchEntries(source, target string, name segment) bool {
	entries, isComplete := c.readEntries(source)
	for _, entry := range entries {
		isSelected := haveCommonName(segment{normalizeUnicode(entry.Name()), literal}, name)
		if isSelected && c.searchFile(path.Join(source, entry.Name()), path.Join(target, entry.Name())) {
			return true
		}
	}
	return !isComplete
}
