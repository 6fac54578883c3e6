package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// FindExecutable returns the absolute path that a hook or proxy must use to run this program. It
// prefers the path by which the program was started, because a package manager's
// symbolic link survives an upgrade. It rejects a temporary executable of "go run".
func FindExecutable() (string, error) {
	executable, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find this program's path: %w", err)
	}
	if isGoRunPath(executable) {
		return "", fmt.Errorf("%s is a temporary executable of \"go run\", and an installation that names it would fail once Go deletes it.\n"+
			"Run \"go install ./cmd/interlock\", and repeat this command with the installed program", executable)
	}
	startedAs, err := exec.LookPath(os.Args[0])
	if err != nil || !isSameFile(startedAs, executable) {
		return executable, nil //nolint:nilerr // the resolved path is valid too
	}
	return filepath.Abs(startedAs)
}

// isSameFile reports whether two paths are equal, or name one existing file or directory.
func isSameFile(firstPath, secondPath string) bool {
	first, firstErr := os.Stat(firstPath)
	second, secondErr := os.Stat(secondPath)
	return firstPath == secondPath || firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
