package keyfile

import (
	"io/fs"
	"os"
)

// ReplaceWithMode is [Replace] for a file whose permissions must be mode.
func ReplaceWithMode(path string, content []byte, mode fs.FileMode) error {
	return writeAtomically(path, content, func(temporary string) error {
		if err := os.Chmod(temporary, mode); err != nil {
			return err
		}
		return os.Rename(temporary, path)
	})
}
