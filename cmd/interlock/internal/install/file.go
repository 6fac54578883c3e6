package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/interlock/interlock/internal/keyfile"
)

// maxConfigSize is the size limit of a configuration file, in bytes.
const maxConfigSize = 16 << 20

// readConfigFile returns the content of the regular file at path, or nil if nothing exists there.
func readConfigFile(path string) ([]byte, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("it is a symbolic link to a missing file")
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxConfigSize:
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), maxConfigSize)
	}
	return os.ReadFile(path)
}

// writeConfigFile atomically replaces the file at path, or the target if path is a symbolic
// link, and retains its permissions. A new file is private, because settings can hold keys.
func writeConfigFile(path string, content []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return keyfile.Replace(path, content)
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	return keyfile.ReplaceWithMode(target, content, info.Mode().Perm())
}
