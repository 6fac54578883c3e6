package pathmatch

import (
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/stretchr/testify/require"
)

// emptyDisk has no files, and heeds case.
type emptyDisk struct{}

func (emptyDisk) isLinkFree(string) bool      { return false }
func (emptyDisk) lookUp(string) entry         { return entry{missing: true} }
func (emptyDisk) sampleNames(string) []string { return []string{"a"} }
func (emptyDisk) sameFile(_, _ string) bool   { return false }

// FuzzGlobIntersection checks that a glob touches a pattern whenever one of its expansions does.
func FuzzGlobIntersection(f *testing.F) {
	if windows {
		f.Skip("the paths have no drive")
	}
	f.Add("private/**", "priv*/a", "private/a")
	f.Add("**/*.pem", "a/[j-l]*", "a/k.pem")
	f.Add("a/**/b/*x?", "**b/?x*", "a/c/b/axx")
	f.Add("{a,b*}/[!c]", `{b\?,c}/?`, "b?/d")
	f.Fuzz(func(t *testing.T, pattern, glob, name string) {
		const base = "/no-such-directory/"
		all := pattern + " " + glob + " " + name
		if len(all) > 60 || !utf8.ValidString(all) || strings.ContainsAny(all, "\x00\uFFFD") || path.Clean(base+name) != base+name {
			return
		}
		set, err := Compile([]string{base + pattern}, base, true)
		if err != nil {
			return
		}
		r := NewResolver(base)
		r.fs = emptyDisk{}
		file, err := r.Resolve(base + name)
		if err != nil {
			return
		}
		if expands(pattern, name) {
			require.True(t, set.Touches(file), "the pattern matches the name")
		}
		// doublestar, unlike a shell, lets a wildcard match a leading dot.
		if expands(glob, name) && set.Touches(file) && !strings.Contains("/"+name, "/.") {
			p, err := r.ResolveGlob(base + glob)
			require.NoError(t, err)
			require.True(t, set.Touches(p), "the glob expands to the name")
		}
	})
}

// expands asks doublestar name by name, so that no class matches a slash.
func expands(glob, name string) bool {
	alternatives, _ := expandBraces(glob, maxGlobAlternatives)
	return slices.ContainsFunc(alternatives, func(alternative string) bool {
		return matchNames(strings.Split(alternative, "/"), strings.Split(name, "/"))
	})
}

func matchNames(globs, names []string) bool {
	if len(globs) == 0 {
		return len(names) == 0
	}
	if globs[0] == "**" {
		return matchNames(globs[1:], names) || len(names) > 0 && matchNames(globs, names[1:])
	}
	return len(names) > 0 && doublestar.ValidatePattern(globs[0]) &&
		doublestar.MatchUnvalidated(globs[0], names[0]) && matchNames(globs[1:], names[1:])
}
