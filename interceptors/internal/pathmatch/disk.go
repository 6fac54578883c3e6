package pathmatch

import (
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// An entry is the result of looking up one name.
type entry struct {
	target  string // if it is a link
	missing bool   // or inaccessible
	err     error
}

type fileSystem interface {
	lookUp(name string) entry
	// isLinkFree reports whether it is certain that the absolute path name, which
	// has no "..", leads through no link. The file need not exist.
	isLinkFree(name string) bool
	sampleNames(dir string) []string
	sameFile(a, b string) bool
}

type disk struct{}

func (disk) sampleNames(dir string) []string {
	// The final dot makes a named pipe fail to open, where it would block.
	f, err := os.Open(toNative(dir) + "/.")
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(32) // with none, the caller asks the parent
	return names
}

func (disk) sameFile(a, b string) bool {
	infoA, errA := os.Lstat(toNative(a))
	infoB, errB := os.Lstat(toNative(b))
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// ignoresCase reports whether dir finds one of its entries under another case.
// A directory that is missing or has no name with a letter inherits its parent's result.
func (r *Resolver) ignoresCase(dir string) bool {
	if dir == "/" && windows {
		return true
	}
	ignores, ok := r.caseInsensitive[dir]
	if ok {
		return ignores
	}
	names := r.fs.sampleNames(dir)
	switch i := slices.IndexFunc(names, func(name string) bool { return swapCase(name) != name }); {
	case i >= 0:
		swapped := swapCase(names[i])
		ignores = !slices.Contains(names, swapped) && r.fs.sameFile(path.Join(dir, names[i]), path.Join(dir, swapped))
	case dir == "/":
		ignores = darwin
	default:
		ignores = r.ignoresCase(path.Dir(dir))
	}
	if r.caseInsensitive == nil {
		r.caseInsensitive = map[string]bool{}
	}
	r.caseInsensitive[dir] = ignores
	return ignores
}

func swapCase(name string) string {
	swapped := []byte(name)
	for i, c := range swapped {
		if 'a' <= c|0x20 && c|0x20 <= 'z' {
			swapped[i] ^= 0x20
		}
	}
	return string(swapped)
}

// fold returns the same text for names that a case-insensitive file system treats as equal.
func fold(name string) string {
	if windows {
		return strings.ToUpper(name) // NTFS heeds Unicode form, and folds letter by letter
	}
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			return norm.NFC.String(cases.Fold().String(norm.NFD.String(name)))
		}
	}
	return strings.ToLower(name)
}
