package pathmatch

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Set is a list of path patterns. It is safe for concurrent use.
type Set struct {
	patterns        []pattern
	directories     []pattern // those down to the fixed start of each anchored pattern
	names           []pattern // the files and directories whose last name a pattern spells out
	trees           []pattern // those of patterns that match everything inside what they match
	baseDir         string
	hasBaseGlobstar bool // has "**"
	hasRootGlobstar bool // has "/**"
}

// A pattern is absolute and has no braces.
type pattern struct {
	segments         []segment
	folded           []string   // the text of each segment
	requiredNames    nameFilter // those of folded that have no wildcard
	significantCount int        // how many segments there are up to the last that is more than stars
}

// Compile reads doublestar patterns. Relative ones start at baseDir, except that
// in a restrictive set, one that denies or asks, "**/name" matches anywhere. A
// pattern with no wildcard or with a final slash matches what is inside it too.
// Links in a pattern's leading directories are followed now, and both names match.
func Compile(patterns []string, baseDir string, restrictive bool) (*Set, error) {
	r := NewResolver(baseDir)
	if baseDir == "" {
		r.workErr = errWorkDir
	}
	s := &Set{baseDir: path.Join("/", r.workDir), patterns: make([]pattern, 0, len(patterns))}
	for _, text := range patterns {
		if err := s.add(r, filepath.ToSlash(text), restrictive); err != nil {
			return nil, fmt.Errorf("path pattern %q: %w", text, err)
		}
	}
	s.classifyPatterns()
	return s, nil
}

// AddRelative adds the patterns that depend on their base again, starting at the
// absolute directory baseDir. It must not run concurrently with another method.
func (s *Set) AddRelative(patterns []string, baseDir string, restrictive bool) error {
	r := NewResolver(baseDir)
	for _, text := range patterns {
		glob := filepath.ToSlash(text)
		if path.IsAbs(glob) || strings.HasPrefix(glob, "~/") || restrictive && strings.HasPrefix(glob, "**/") {
			continue
		}
		if err := s.add(r, glob, restrictive); err != nil {
			return fmt.Errorf("path pattern %q: %w", text, err)
		}
	}
	return nil
}

// add compiles the pattern text, with its leading directories resolved by r.
func (s *Set) add(r *Resolver, text string, restrictive bool) error {
	globs, ok := expandBraces(text, maxPatternAlternatives)
	switch {
	case !ok:
		return fmt.Errorf("it has more than %d alternatives: use a wildcard", maxPatternAlternatives)
	case !doublestar.ValidatePattern(text):
		return errors.New(`a bracket, brace or backslash is unfinished: close it, or write it as in "[[]"`)
	case strings.HasPrefix(text, "!"):
		return errors.New(`"!" does not negate: use another rule, or start with "./" for a name that has it`)
	}
	for _, glob := range globs {
		if err := checkPattern(glob); err != nil {
			return err
		}
		prefix, tail := split(glob, nil, parsePatternSegment)
		if len(tail) == 0 || strings.HasSuffix(glob, "/") {
			tail = append(tail, segment{"**", anyDepth})
		}
		s.hasBaseGlobstar = s.hasBaseGlobstar || glob == "**"
		s.hasRootGlobstar = s.hasRootGlobstar || glob == "/**"
		isUnanchored := restrictive && strings.HasPrefix(glob, "**/")
		startsAtRoot := prefix == "/" && isAnyDepth(tail[0])
		if isUnanchored || startsAtRoot {
			s.patterns = append(s.patterns, newPattern(interpretation{path: "/", tail: tail}))
			continue
		}
		directory, err := r.Resolve(prefix)
		if err != nil {
			return err
		}
		for _, name := range directory.interpretations {
			name.tail = tail
			s.patterns = append(s.patterns, newPattern(name))
			s.addAncestors(s.patterns[len(s.patterns)-1])
		}
	}
	return nil
}

// addAncestors records the ancestors of p's fixed prefix, for [Set.Beneath].
// Most patterns of a set share theirs with the previous one, and those are not repeated.
func (s *Set) addAncestors(p pattern) {
	var previous []segment // recorded, as are all its ancestors
	if len(s.directories) > 0 {
		previous = s.directories[len(s.directories)-1].segments
	}
	for n := 0; n < len(p.segments) && (n == 0 || !isWildcard(p.segments[n-1])); n++ {
		isRecorded := previous != nil && n <= len(previous) && slices.Equal(previous[:n], p.segments[:n])
		if !isRecorded {
			s.directories = append(s.directories, pattern{segments: p.segments[:n], folded: p.folded[:n]})
		}
	}
}

// checkPattern rejects what would silently match something other than was meant.
func checkPattern(glob string) error {
	if glob == "" {
		return errEmpty
	}
	var buffer [32]string
	hasWildcard := false
	for text := range strings.SplitSeq(glob, "/") {
		hasWildcard = hasWildcard || isWildcard(parseSegment(text))
		if hasWildcard && text == ".." {
			return errors.New(`".." cannot follow a wildcard: name the directory itself`)
		}
		for _, token := range appendTokens(buffer[:0], text) {
			if token == "[" || token[0] == '[' && strings.Contains(token, "[:") {
				return errors.New("a class lists a few characters or ranges, as in [a-z_], and no slash")
			}
		}
	}
	if strings.HasPrefix(glob, "$") {
		return errors.New(`variables are not expanded: write "~" for the home directory, or start with "./" for a name with "$"`)
	}
	return nil
}

func parsePatternSegment(glob string) segment {
	if glob == "**" {
		return segment{glob, anyDepth}
	}
	return parseSegment(glob)
}

func newPattern(r interpretation) pattern {
	p := pattern{segments: r.appendSegments(nil)}
	p.folded = make([]string, 0, len(p.segments))
	for i, s := range p.segments {
		p.folded = append(p.folded, fold(s.text))
		if !isWildcard(s) {
			p.requiredNames |= getNameBit(p.folded[i])
		}
		if !isWildcard(s) || strings.Trim(s.text, "*") != "" {
			p.significantCount = i + 1
		}
	}
	return p
}

// appendSegments leaves out the ".." that a relative interpretation may start with.
func (r *interpretation) appendSegments(segments []segment) []segment {
	segments = slices.Grow(segments, strings.Count(r.path, "/")+1+len(r.tail))
	for rest := normalizeUnicode(r.path); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if name != "" && name != "." && name != ".." {
			segments = append(segments, segment{name, literal})
		}
	}
	return append(segments, r.tail...)
}

// Touches reports whether any interpretation of p matches or, if p is a glob, could match.
func (s *Set) Touches(p Path) bool {
	return slices.ContainsFunc(p.interpretations, func(r interpretation) bool {
		return s.hasBaseGlobstar && !path.IsAbs(r.path) || s.matches(s.patterns, &r, p.resolver)
	})
}

// Beneath reports whether the fixed start of an anchored pattern lies at or
// under the directory p. An unknown working directory is taken to be the base.
func (s *Set) Beneath(p Path) bool {
	return slices.ContainsFunc(p.interpretations, func(r interpretation) bool {
		if !path.IsAbs(r.path) {
			r.path = path.Join(s.baseDir, r.path)
		}
		return s.matches(s.directories, &r, p.resolver)
	})
}

// Covers reports whether the target of p matches in every interpretation.
// A wildcard may expand to a link that leads anywhere, and so may a path with an
// unknown base, so only "/**" covers those.
func (s *Set) Covers(p Path) bool {
	for _, r := range p.interpretations {
		var covered bool
		switch {
		case r.alias:
			continue
		case r.path == ".." || strings.HasPrefix(r.path, "../"):
		case len(r.tail) > 0, !path.IsAbs(r.path):
			covered = s.hasRootGlobstar
		default:
			covered = s.matches(s.patterns, &r, p.resolver)
		}
		if !covered {
			return false
		}
	}
	return len(p.interpretations) > 0
}

// Contains reports whether p has no wildcard and matches in every interpretation.
// An unknown working directory is taken to be the base.
func (s *Set) Contains(p Path) bool {
	for _, r := range p.interpretations {
		if !path.IsAbs(r.path) {
			r.path = path.Join(s.baseDir, r.path)
		}
		if len(r.tail) > 0 || !s.matches(s.patterns, &r, p.resolver) {
			return false
		}
	}
	return len(p.interpretations) > 0
}

// HasUnknownBase reports whether p is relative to an unknown working directory.
func (p Path) HasUnknownBase() bool {
	return slices.ContainsFunc(p.interpretations, func(r interpretation) bool { return !path.IsAbs(r.path) })
}

// matches reports whether some path satisfies both r and one of patterns.
func (s *Set) matches(patterns []pattern, r *interpretation, resolver *Resolver) bool {
	absentNames := r.absentNames
	if len(r.tail) > 0 {
		absentNames = 0
	}
	for len(patterns) > 0 && patterns[0].requiredNames&absentNames != 0 {
		patterns = patterns[1:]
	}
	if len(patterns) == 0 {
		return false
	}
	var buffer [16]segment
	names := r.appendSegments(buffer[:0])
	anchored := path.IsAbs(r.path) && !slices.ContainsFunc(r.tail, isAnyDepth)
	var foldedBuffer [16]string
	foldedNames := foldedBuffer[:0]
	for _, name := range names {
		foldedNames = append(foldedNames, fold(name.text))
	}
	for k := range patterns {
		p := &patterns[k]
		if p.requiredNames&absentNames != 0 {
			continue
		}
		// From an unknown base, the path may begin at any segment of the pattern,
		// so long as more than stars remains to identify it.
		starts := 1
		if !path.IsAbs(r.path) {
			starts = max(p.significantCount, 1)
		}
		for start := range starts {
			if overlap(p.segments[start:], names, isAnyDepth, func(i, j int) bool {
				expected, name := p.segments[start+i], names[j]
				if haveCommonName(expected, name) {
					return true
				}
				// The file system is asked only about names that differ by case alone.
				folded := foldedNames[j]
				if folded == name.text && p.folded[start+i] == expected.text {
					return false
				}
				if !haveCommonName(segment{p.folded[start+i], expected.kind}, segment{folded, name.kind}) {
					return false
				}
				switch {
				case anchored:
					return resolver.ignoresCase(joinLeadingNames(names[:j]))
				case isWildcard(p.segments[0]):
					return resolver.ignoresCase(s.baseDir)
				}
				return resolver.ignoresCase(joinLeadingNames(p.segments[:start+i]))
			}) {
				return true
			}
		}
	}
	return false
}

// joinLeadingNames joins the first segments that are literal names. It stops at a
// depth past any real directory's, which keeps the time for a long path linear.
func joinLeadingNames(segments []segment) string {
	const maxDepth = 64
	var dir []byte
	for i, s := range segments {
		if isWildcard(s) || i == maxDepth {
			break
		}
		dir = append(append(dir, '/'), s.text...)
	}
	return path.Join("/", string(dir))
}
