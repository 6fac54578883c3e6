package hook

import (
	"os"
	"path/filepath"
)

// newRootFinder returns a dialect.findRoot that reads the environment variable
// which the host sets. Without it, the root is the process's working directory.
func newRootFinder(variable string) func(*event) string {
	return func(*event) string {
		root := os.Getenv(variable)
		if filepath.IsAbs(root) {
			return root
		}
		root, _ = os.Getwd() // empty if the directory was deleted
		return root
	}
}

// findRepositoryRoot returns the top of the git work tree that contains directory or, outside one, directory.
func findRepositoryRoot(directory string) string {
	for candidate := directory; candidate != filepath.Dir(candidate); candidate = filepath.Dir(candidate) {
		if _, err := os.Lstat(filepath.Join(candidate, ".git")); err == nil {
			return candidate
		}
	}
	return directory
}

// resolvePath returns the absolute form of path. A relative one starts at base or,
// if that is empty, at the process's working directory.
func resolvePath(base, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return filepath.Abs(path)
}
