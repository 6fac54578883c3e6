package pathmatch

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// maxSearchEntries bounds the directory entries that the searches of one Resolver read.
const maxSearchEntries = 500_000

// anyDescendant is the tail of a glob for everything inside a directory.
var anyDescendant = []segment{{"**", anyDepth}, {"*", wildcard}}

// classifyPatterns derives s.names and s.trees from s.patterns.
func (s *Set) classifyPatterns() {
	for _, p := range s.patterns {
		count := len(p.segments)
		if count > 0 && isAnyDepth(p.segments[count-1]) {
			s.trees = append(s.trees, p)
			count--
		}
		if count > 0 && !isWildcard(p.segments[count-1]) {
			s.names = append(s.names, pattern{segments: p.segments[:count], folded: p.folded[:count]})
		}
	}
}

// TouchesExisting reports whether p, a glob of the form "directory/**/name", selects
// a file that exists, is in s and is not in exceptions, which may be nil. It also reports
// true if p matches a name that s spells out, if s matches the directory itself,
// and if the search cannot be completed. Links under the directory are not followed.
func (s *Set) TouchesExisting(p Path, exceptions *Set) bool {
	return slices.ContainsFunc(p.interpretations, func(r interpretation) bool {
		isSearchable := path.IsAbs(r.path) && len(r.tail) == 2 && isAnyDepth(r.tail[0])
		if !isSearchable || s.matches(s.names, &r, p.resolver) {
			return true
		}
		search := treeSearch{set: s, exceptions: exceptions, resolver: p.resolver, name: r.tail[1]}
		return search.isRestricted(r.path) || search.searchDirectory(r.path)
	})
}

// TouchesByName reports whether p could match a pattern that selects files by their
// last name, as opposed to one that matches everything inside a directory.
func (s *Set) TouchesByName(p Path) bool {
	for i, candidate := range s.patterns {
		if isAnyDepth(candidate.segments[len(candidate.segments)-1]) {
			continue
		}
		if slices.ContainsFunc(p.interpretations, func(r interpretation) bool { return s.matches(s.patterns[i:i+1], &r, p.resolver) }) {
			return true
		}
	}
	return false
}

// TouchesContents reports whether p is a directory with a descendant that is in s
// and not in exceptions, or one whose search cannot be completed. An unknown
// working directory is taken to be the base.
func (s *Set) TouchesContents(p Path, exceptions *Set) bool {
	search := treeSearch{set: s, exceptions: exceptions, resolver: p.resolver, name: anyDescendant[1]}
	return slices.ContainsFunc(p.interpretations, func(r interpretation) bool {
		if !path.IsAbs(r.path) {
			r.path = path.Join(s.baseDir, r.path)
		}
		return search.searchDirectory(r.path)
	})
}

// MayBeDirectory reports whether p is a directory, or cannot be looked up.
func (p Path) MayBeDirectory() bool {
	return slices.ContainsFunc(p.interpretations, func(r interpretation) bool {
		if !path.IsAbs(r.path) {
			return true
		}
		info, err := os.Stat(toNative(r.path))
		if err != nil {
			return !isMissing(err)
		}
		return info.IsDir()
	})
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// A treeSearch looks on disk for a file that matches name and set, and not exceptions.
type treeSearch struct {
	set        *Set
	exceptions *Set // nil: none
	resolver   *Resolver
	name       segment
}

// isRestricted reports whether the absolute path file is in the set and is no exception.
func (t *treeSearch) isRestricted(file string) bool {
	r := interpretation{path: file}
	if !t.set.matches(t.set.patterns, &r, t.resolver) {
		return false
	}
	return t.exceptions == nil || !t.exceptions.matches(t.exceptions.patterns, &r, t.resolver)
}

// mayHoldMatch reports whether the patterns leave room for a match under directory.
func (t *treeSearch) mayHoldMatch(directory string) bool {
	if t.exceptions != nil && t.exceptions.matches(t.exceptions.trees, &interpretation{path: directory}, t.resolver) {
		return false
	}
	descendants := interpretation{path: directory, tail: []segment{anyDescendant[0], t.name}}
	return t.set.matches(t.set.patterns, &descendants, t.resolver)
}

// searchDirectory reports whether there is a match under directory, or that is not known.
func (t *treeSearch) searchDirectory(directory string) bool {
	if !t.mayHoldMatch(directory) {
		return false
	}
	entries, isComplete := t.readEntries(directory)
	if !isComplete {
		return true
	}
	for _, entry := range entries {
		isSelected := haveCommonName(segment{normalizeUnicode(entry.Name()), literal}, t.name)
		if isSelected && t.isRestricted(path.Join(directory, entry.Name())) {
			return true
		}
		if entry.IsDir() && t.searchDirectory(path.Join(directory, entry.Name())) {
			return true
		}
	}
	return false
}

// readEntries lists directory, within the resolver's limit. A missing one, or a file, has no entries.
func (t *treeSearch) readEntries(directory string) (entries []fs.DirEntry, isComplete bool) {
	t.resolver.searchedEntries++
	remainingCount := maxSearchEntries - t.resolver.searchedEntries
	if remainingCount <= 0 {
		return nil, false
	}
	// The final dot makes a named pipe fail to open, where it would block.
	file, err := os.Open(toNative(directory) + "/.")
	if err != nil {
		return nil, isMissing(err)
	}
	defer func() { _ = file.Close() }()
	entries, err = file.ReadDir(remainingCount)
	t.resolver.searchedEntries += len(entries)
	return entries, len(entries) < remainingCount && (err == nil || errors.Is(err, io.EOF) || isMissing(err))
}
