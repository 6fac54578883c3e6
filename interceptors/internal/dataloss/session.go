package dataloss

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/interlock/interlock/interceptors/internal/shell"
)

// A Session is what distinguishes an agent session's own files from older ones.
// With the zero Session, every file is older.
type Session struct {
	Start     time.Time
	Snapshots []Snapshot // taken at Start
	// MovedPaths are the results of [Inspector.ListMovedPaths] for its earlier calls.
	MovedPaths []string
}

// predatesSession reports whether the file may have content that is older than
// the session. An old modification time covers a move from another file system.
// New times prove nothing, because a program may save a file by replacing it.
func (in *Inspector) predatesSession(path string, info fs.FileInfo) bool {
	start := in.session.Start
	if start.IsZero() || info.ModTime().Before(start) {
		return true
	}
	birthTime, found := getBirthTime(path, info)
	if found && birthTime.Before(start) {
		return true
	}
	wasMoved := slices.ContainsFunc(in.session.MovedPaths, func(moved string) bool { return isWithin(path, moved) })
	return wasMoved || in.session.mayHaveExisted(path)
}

// mayHaveExisted reports false only if path is known to have been absent at s.Start.
func (s *Session) mayHaveExisted(path string) bool {
	directory := filepath.Dir(path)
	for _, snapshot := range s.Snapshots {
		if snapshot.hasPath(directory + "/") {
			return snapshot.hasPath(path)
		}
	}
	info, err := os.Lstat(directory)
	if err != nil || directory == path {
		return true
	}
	birthTime, found := getBirthTime(directory, info)
	if found {
		return birthTime.Before(s.Start)
	}
	return s.mayHaveExisted(directory)
}

// ListMovedPaths returns the paths at which c, for which [MayMove] is true, would put
// the only copy of content that is older than the session.
func (in *Inspector) ListMovedPaths(c shell.Command) (movedPaths []string) {
	if getCompressionSuffix(c.Program()) != "" {
		return in.listConvertedPaths(c)
	}
	sources, destination, found := parseMove(c)
	if !found {
		return nil
	}
	destinations, _ := in.expandArgument(c, destination) // an unknown path cannot be recorded
	for _, source := range sources {
		paths, _ := in.expandArgument(c, source)
		for _, path := range paths {
			if in.checkOperand(path, true, false) == nil {
				continue
			}
			for _, target := range destinations {
				movedPaths = appendMoveTargets(movedPaths, target, filepath.Base(path))
			}
		}
	}
	return movedPaths
}

// appendMoveTargets appends where a move to destination puts a file named name.
func appendMoveTargets(paths []string, destination, name string) []string {
	resolved, err := resolveExistingPrefix(filepath.Clean(destination))
	if err != nil {
		return paths
	}
	info, err := os.Stat(resolved)
	if err == nil && info.IsDir() {
		return append(paths, filepath.Join(resolved, name))
	}
	return append(paths, resolved) // the new name, or a directory that the call creates
}

// resolveExistingPrefix resolves the symbolic links in the part of path that exists.
func resolveExistingPrefix(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return resolved, err
	}
	directory, err := resolveExistingPrefix(filepath.Dir(path))
	return filepath.Join(directory, filepath.Base(path)), err
}

// parseMove returns the operands of mv or ln.
func parseMove(c shell.Command) (sources []shell.Argument, destination shell.Argument, found bool) {
	line := parseOptions(c.ListArguments(), "-t", "--target-directory", "-S", "--suffix")
	if directories := line.getValues("-t", "--target-directory"); len(directories) > 0 {
		return line.operands, directories[0], true
	}
	last := len(line.operands) - 1
	if last < 0 {
		return nil, destination, false
	}
	return line.operands[:last], line.operands[last], true
}
