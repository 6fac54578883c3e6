package policy

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/interlock/interlock/internal/textfile"
	"github.com/interlock/interlock/policy/internal/packtree"
)

// maxFileCount bounds the files and packs of one policy, the top file included.
const maxFileCount = 100

// A loader parses a top file and everything that it includes, each file once.
// It serves one load, on one goroutine.
type loader struct {
	readFile func(path string) ([]byte, error)
	packs    fs.FS

	topDir    string
	results   map[string]loadResult // by location.key
	stack     []location            // the files being parsed, from the top file down
	files     []string              // absolute paths
	totalSize int
	itemCount int
}

type loadResult struct {
	layer *layer
	err   error
}

// A location identifies a policy file or a pack.
type location struct {
	path   string // for messages, and to read it
	dir    string // absolute; relative patterns start here
	key    string // equal for all the paths that reach it through linked directories
	isPack bool
}

func newLoader(readFile func(path string) ([]byte, error)) *loader {
	return &loader{readFile: readFile, packs: builtInPacks, results: map[string]loadResult{}}
}

// load reads the top file at path, and returns its policy.
func (l *loader) load(path string) (*Policy, error) {
	text, err := l.readFile(path)
	if err != nil {
		return nil, err
	}
	return l.parseTopFile(path, text)
}

// parseTopFile returns the policy of text, the bytes of the top file at path.
func (l *loader) parseTopFile(path string, text []byte) (*Policy, error) {
	top, err := locateFile(path)
	if err != nil {
		return nil, err
	}
	l.topDir = top.dir
	parsed, err := l.parseFile(top, text)
	if err != nil {
		return nil, err
	}
	parsed.policy.files = l.files
	for _, included := range l.results {
		included.layer.policy.files = l.files // for "$policy" in its own tests
	}
	return parsed.policy, nil
}

// include returns the file or pack that entry names, in the file being parsed.
// The error joins a [*Mistake] for each error in that file, or is about entry itself.
func (l *loader) include(entry string) (*layer, error) {
	target, err := l.locateEntry(entry)
	if err != nil {
		return nil, err
	}
	cycleStart := slices.IndexFunc(l.stack, func(open location) bool { return open.key == target.key })
	if cycleStart >= 0 {
		var paths []string
		for _, open := range l.stack[cycleStart:] {
			paths = append(paths, open.path)
		}
		return nil, fmt.Errorf("the files form a cycle: %s -> %s", strings.Join(paths, " -> "), target.path)
	}
	result, isCached := l.results[target.key]
	if isCached {
		return result.layer, result.err
	}
	if len(l.results)+len(l.stack) >= maxFileCount {
		return nil, fmt.Errorf("a policy may have at most %d files and packs", maxFileCount)
	}
	result.layer, result.err = l.readAndParse(target)
	l.results[target.key] = result
	return result.layer, result.err
}

func (l *loader) readAndParse(target location) (*layer, error) {
	var text []byte
	var err error
	if target.isPack {
		text, err = readPack(l.packs, strings.TrimPrefix(target.path, packPrefix))
	} else {
		text, err = l.readFile(target.path)
	}
	if err != nil {
		return nil, err
	}
	return l.parseFile(target, text)
}

// locateEntry resolves an entry of "include" in the file being parsed.
func (l *loader) locateEntry(entry string) (location, error) {
	parent := l.stack[len(l.stack)-1]
	packName, isPack := strings.CutPrefix(strings.ToLower(entry), packPrefix)
	switch {
	case isPack:
		path := packPrefix + strings.TrimSpace(packName)
		return location{path: path, dir: l.topDir, key: path, isPack: true}, nil
	case parent.isPack:
		return location{}, errors.New("a pack can include only other packs")
	case filepath.IsAbs(entry):
		return locateFile(filepath.Clean(entry))
	case strings.HasPrefix(entry, "~/"):
		home, err := os.UserHomeDir()
		if err != nil {
			return location{}, fmt.Errorf("expand %q: %w", entry, err)
		}
		return locateFile(filepath.Join(home, entry[1:]))
	}
	base := filepath.Dir(parent.path)
	// ".." is the parent of the real directory, however the including file was reached.
	realDir := filepath.Dir(parent.key)
	if !filepath.IsLocal(entry) && realDir != parent.dir {
		base = realDir
	}
	return locateFile(filepath.Join(base, entry))
}

func locateFile(path string) (location, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return location{}, fmt.Errorf("%s: %w", path, err)
	}
	realDir, _ := filepath.EvalSymlinks(dir) // reading the file reports the same failure
	return location{path: path, dir: dir, key: filepath.Join(cmp.Or(realDir, dir), filepath.Base(path))}, nil
}

// parseFile parses text, the bytes of file, together with what it includes.
func (l *loader) parseFile(file location, text []byte) (*layer, error) {
	text, err := l.decodeText(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.path, err)
	}
	if !file.isPack {
		l.files = append(l.files, filepath.Join(file.dir, filepath.Base(file.path)))
	}
	l.stack = append(l.stack, file)
	defer func() { l.stack = l.stack[:len(l.stack)-1] }()
	p := parser{
		path: file.path, text: joinSurrogates(text),
		policy: &Policy{path: file.path, dir: file.dir},
		names:  map[string]declaration{},
		loader: l,
	}
	var root *yaml.Node
	if file.isPack {
		root = packtree.Find(text)
	}
	p.hasValidRules = root != nil
	if root == nil {
		root = p.parseRoot()
	}
	if root != nil {
		p.readPolicy(root)
	}
	if err := p.joinErrors(); err != nil {
		return nil, err
	}
	p.policy.digest = computeDigest(text, p.layers)
	return &layer{policy: p.policy, names: p.names, patterns: p.patterns, exempt: p.exempt, redacted: p.redacted}, nil
}

// isTopFile reports whether the file being parsed is not an included one.
func (l *loader) isTopFile() bool { return len(l.stack) == 1 }

// decodeText returns text as UTF-8 with LF line ends, and counts it against the
// size limits, which apply to all the files together.
func (l *loader) decodeText(text []byte) ([]byte, error) {
	l.totalSize += len(text)
	if l.totalSize > maxFileSize {
		return nil, errors.New("a policy may have at most 4 MiB, with the files that it includes")
	}
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, err
	}
	l.itemCount += countItemDelimiters(text)
	if l.itemCount > maxItems {
		return nil, errors.New("a policy may have at most 600,000 list items, counted by its commas, dashes and opening brackets")
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

// computeDigest hashes text and the digests of what it includes. Valid YAML has no NUL.
func computeDigest(text []byte, included []*layer) string {
	hash := sha256.New()
	hash.Write(text)
	for _, l := range included {
		hash.Write([]byte("\x00" + l.policy.digest))
	}
	return "sha256:" + hex.EncodeToString(hash.Sum(nil))
}

// Files returns the absolute paths of the top file and of the files that it
// includes, in the order in which they were read. Built-in packs have none.
func (p *Policy) Files() []string { return slices.Clone(p.files) }
