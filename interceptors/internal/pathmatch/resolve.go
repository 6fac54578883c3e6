// Package pathmatch resolves a path or a shell glob to its possible targets, and
// matches those against doublestar patterns.
//
// Inside the package a path has forward slashes, and an absolute one starts
// with a slash on Windows too: "/C:/Users".
package pathmatch

import (
	"bytes"
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"
)

const (
	maxText  = 128 << 10 // the longest argument that Linux passes to a program
	maxLinks = 63        // Windows follows the most

	maxChunkLength = 128 // interpretations that share an array

	maxRetained = 16 << 20 // bytes that one Resolver may hold
	entryCost   = 128      // bytes for each interpretation or cached entry, besides its path
	segmentCost = 32       // bytes for each segment of a glob
)

// No error quotes its input, which may hold a secret.
var (
	errEmpty   = errors.New(`the path is empty: name a file, or "." for the working directory`)
	errNUL     = errors.New("the path has a NUL character: remove it")
	errLong    = errors.New("the path is too long: use a shorter one")
	errLoop    = errors.New("the path goes through a loop of symbolic links: name the file itself")
	errProcess = errors.New("the path goes through a process's working directory in /proc: name the directory itself")
	errRemote  = errors.New("the path names another machine or a device: use a path on a local drive")
	errFileURL = errors.New("the file URL is not valid: percent-encode %, backslashes and control characters, or use a path")
	errDrive   = errors.New(`the path's drive or directory is unclear: write it in full, as in C:\directory\file`)
	errHome    = errors.New("the home directory is not known: write the path in full, without ~")
	errLookup  = errors.New("the file system failed while the path was checked: try again")
	errWorkDir = errors.New("the working directory is not an absolute local path: write the path in full")
)

// ErrMemoryLimit is returned once a Resolver holds 16 MiB of paths.
var ErrMemoryLimit = errors.New("the call has too many or too long paths: split it")

// A Path holds every interpretation of one path or glob. It shares the Resolver that
// made it, and so is not safe for concurrent use. The zero Path matches nothing.
type Path struct {
	resolver        *Resolver
	interpretations []interpretation
}

// An interpretation is one possible target of a path.
type interpretation struct {
	path  string    // clean; relative if the working directory is unknown
	tail  []segment // of a glob, from its first wildcard on
	alias bool      // the path at a symbolic link, not the final target

	absentNames nameFilter // certainly not in path; may be empty
}

// A Resolver serves one decision, and caches file system lookups for its
// duration. It is not safe for concurrent use.
type Resolver struct {
	fs              fileSystem
	workDir         string
	workErr         error
	entries         map[string]entry
	caseInsensitive map[string]bool
	interpretations []interpretation // of its latest Paths, the one being resolved last
	first           int              // where that one starts
	retained        int              // approximate bytes held
	searchedEntries int              // directory entries that searches have read
	inline          [4]interpretation
}

// NewResolver returns a Resolver for paths that start at workDir, which is
// absolute, or empty if the tool's directory is unknown.
func NewResolver(workDir string) *Resolver {
	r := &Resolver{fs: disk{}}
	r.interpretations = r.inline[:0]
	if workDir != "" {
		dir, err := fromNative(workDir, "")
		r.workDir = path.Clean(dir)
		if err != nil || !path.IsAbs(dir) {
			r.workErr = errWorkDir
		}
	}
	return r
}

// Resolve resolves a path or a file URL. The file need not exist.
func (r *Resolver) Resolve(text string) (Path, error) { return r.collect(text, r.addText) }

// ResolveGlob resolves a doublestar pattern that stands for a shell word's
// expansions. In it "**" is any text at all, "/" and ".." included.
func (r *Resolver) ResolveGlob(glob string) (Path, error) {
	return r.collect(glob, func(glob string) error { return r.addGlob(glob, splitGlob) })
}

// ResolvePattern resolves a pattern that a tool expands. In it "**" only descends.
func (r *Resolver) ResolvePattern(glob string) (Path, error) {
	return r.collect(glob, func(glob string) error { return r.addGlob(glob, splitPattern) })
}

// collect checks the limits, calls add with text, and returns the interpretations that it added.
func (r *Resolver) collect(text string, add func(string) error) (Path, error) {
	switch {
	case text == "":
		return Path{}, errEmpty
	case len(text) > maxText:
		return Path{}, errLong
	case r.retained > maxRetained:
		return Path{}, ErrMemoryLimit
	}
	if len(r.interpretations) >= maxChunkLength {
		// Earlier Paths retain the arrays that they point into, so growing one would keep every copy.
		r.interpretations = make([]interpretation, 0, maxChunkLength+len(r.inline))
	}
	first := len(r.interpretations)
	r.first = first
	if err := add(text); err != nil {
		return Path{}, err
	}
	return Path{r, r.interpretations[first:]}, nil
}

// addGlob adds each brace alternative of glob. split separates its literal prefix from the rest.
func (r *Resolver) addGlob(glob string, split func(string) (string, []segment)) error {
	alternatives, ok := expandBraces(glob, maxGlobAlternatives)
	if !ok {
		alternatives = []string{"**"}
	}
	for _, alternative := range alternatives {
		if strings.IndexByte(alternative, 0) >= 0 {
			return errNUL
		}
		prefix, tail := split(alternative)
		r.retained += len(alternative) + segmentCost*len(tail)
		if r.retained > maxRetained {
			return ErrMemoryLimit
		}
		r.first = len(r.interpretations)
		if prefix == "" {
			r.add("/", false)
		} else if err := r.addText(prefix); err != nil {
			return err
		}
		for i := r.first; i < len(r.interpretations); i++ {
			r.interpretations[i].tail = tail
		}
	}
	return nil
}

// addText adds the interpretations of a path or a file URL.
func (r *Resolver) addText(text string) error {
	if len(text) <= len("file:") || !strings.EqualFold(text[:len("file:")], "file:") {
		return r.addPath(text)
	}
	paths, err := fileURLPaths(text)
	for _, p := range paths {
		err = cmp.Or(err, r.addPath(p))
	}
	return err
}

func (r *Resolver) addPath(text string) error {
	if strings.IndexByte(text, 0) >= 0 {
		return errNUL
	}
	text, err := expandHome(text)
	if err != nil {
		return err
	}
	text, err = fromNative(text, r.workDir)
	if err != nil {
		return err
	}
	fullPath := text
	if !path.IsAbs(text) {
		if r.workErr != nil {
			return r.workErr
		}
		if r.workDir == "" {
			r.add(path.Clean(text), false)
			return nil
		}
		fullPath = r.workDir + "/" + text
	}
	err = r.follow(fullPath)
	if err != nil || !hasParentSegment(text) {
		return err
	}
	// The kernel resolves ".." after a link as the parent of the link's target, but a
	// tool may clean the path first, before or after joining it to its directory.
	if fullPath != text {
		err = r.follow(r.workDir + "/" + path.Clean(text))
	}
	return cmp.Or(err, r.follow(path.Clean(fullPath)))
}

// hasParentSegment reports whether one of the names in text is "..".
func hasParentSegment(text string) bool {
	return text == ".." || strings.HasPrefix(text, "../") || strings.HasSuffix(text, "/..") || strings.Contains(text, "/../")
}

// add appends an interpretation of the current path, unless it is a duplicate.
func (r *Resolver) add(name string, alias bool) {
	own := r.interpretations[r.first:]
	if i := slices.IndexFunc(own, func(known interpretation) bool { return known.path == name }); i >= 0 {
		own[i].alias = own[i].alias && alias
		return
	}
	r.retained += entryCost + len(name)
	r.interpretations = append(r.interpretations, interpretation{path: name, alias: alias, absentNames: ^newNameFilter(name)})
}

// follow walks an absolute path as the kernel does, continuing past names that do
// not exist. It adds where the path leads, and its representation at each link.
func (r *Resolver) follow(fullPath string) error {
	// Once some path has needed a walk, the cached entries are cheaper.
	if r.entries == nil && !hasParentSegment(fullPath) && r.fs.isLinkFree(fullPath) {
		r.add(path.Clean(fullPath), false)
		return nil
	}
	var buffer [256]byte
	resolved, rest := buffer[:0], fullPath
	missing, links := 0, 0 // missing counts the last names of resolved that do not exist
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		switch name {
		case "", ".":
			continue
		case "..":
			resolved, missing = trimLastName(resolved), max(missing-1, 0)
			continue
		}
		resolved = append(append(resolved, '/'), name...)
		if missing > 0 {
			missing++
			continue
		}
		found := r.lookUp(resolved, fullPath)
		switch {
		case found.err != nil:
			return found.err
		case found.missing:
			missing = 1
		case found.target != "":
			links++
			if links > maxLinks {
				return errLoop
			}
			if name == "cwd" && strings.HasPrefix(string(resolved), "/proc/") {
				return errProcess // the tool's /proc/self is not ours
			}
			r.add(path.Join(string(resolved), rest), true)
			resolved = trimLastName(resolved)
			if path.IsAbs(found.target) {
				resolved = resolved[:0]
			}
			rest = found.target + "/" + rest
		}
	}
	r.add(cmp.Or(asString(resolved, fullPath), "/"), false)
	return nil
}

// lookUp returns the file system entry at resolved, from the cache if possible.
func (r *Resolver) lookUp(resolved []byte, fullPath string) entry {
	found, ok := r.entries[string(resolved)]
	if !ok {
		if r.entries == nil {
			r.entries = map[string]entry{}
		}
		name := asString(resolved, fullPath)
		found = r.fs.lookUp(name)
		r.entries[name] = found
		r.retained += entryCost
	}
	return found
}

// asString converts resolved, with no copy in the usual case that fullPath starts with it.
func asString(resolved []byte, fullPath string) string {
	if len(resolved) <= len(fullPath) && fullPath[:len(resolved)] == string(resolved) {
		return fullPath[:len(resolved)]
	}
	return string(resolved)
}

func trimLastName(resolved []byte) []byte {
	i := bytes.LastIndexByte(resolved, '/')
	if windows && i == 0 {
		return resolved // a drive is its own parent
	}
	return resolved[:max(i, 0)]
}
