package pathmatch

import (
	"errors"
	"io"
	"os"
	"path"
	"strings"
)

// maxExpansionEntries bounds the directory entries that one glob's expansion reads.
const maxExpansionEntries = 10_000

// CoversExpansion is [Set.Covers], except that it expands a glob on disk and
// checks the target of each match. It reports false for a glob of any depth, one
// that reads more than maxExpansionEntries, and a match that could be taken for an option.
func (s *Set) CoversExpansion(p Path) bool {
	e := expansion{set: s, resolver: p.resolver, remainingEntries: maxExpansionEntries}
	for _, r := range p.interpretations {
		if r.alias {
			continue
		}
		if !path.IsAbs(r.path) || !e.coversMatches(r.path, r.tail) {
			return false
		}
	}
	return len(p.interpretations) > 0
}

// An expansion is the state of one call to [Set.CoversExpansion].
type expansion struct {
	set              *Set
	resolver         *Resolver
	remainingEntries int
}

// coversMatches reports whether the set covers base and everything under it that tail matches.
func (e *expansion) coversMatches(base string, tail []segment) bool {
	resolved, err := e.resolver.Resolve(base)
	if err != nil || !e.set.Covers(resolved) {
		return false
	}
	if len(tail) == 0 {
		return true
	}
	if !isWildcard(tail[0]) {
		return e.coversMatches(base+"/"+tail[0].text, tail[1:])
	}
	// Before Bash 5.2, ".*" matches "..".
	if isAnyDepth(tail[0]) || haveCommonName(segment{"..", literal}, tail[0]) {
		return false
	}
	names, isComplete := e.listDirectory(base)
	for _, name := range names {
		if !haveCommonName(segment{name, literal}, tail[0]) {
			continue
		}
		if strings.HasPrefix(name, "-") || !e.coversMatches(base+"/"+name, tail[1:]) {
			return false
		}
	}
	return isComplete
}

// listDirectory returns the names in directory. A missing one, or a file, has none.
func (e *expansion) listDirectory(directory string) (names []string, isComplete bool) {
	info, err := os.Stat(directory) // opening a pipe would block
	if err != nil {
		return nil, isMissing(err)
	}
	if !info.IsDir() {
		return nil, true
	}
	file, err := os.Open(directory)
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	names, err = file.Readdirnames(e.remainingEntries + 1)
	if len(names) > e.remainingEntries {
		return nil, false
	}
	e.remainingEntries -= len(names)
	return names, err == nil || errors.Is(err, io.EOF)
}
