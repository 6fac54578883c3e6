package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"

	"github.com/interlock/interlock/internal/keyfile"
)

// compactCheckpoints removes the checkpoints of entries 1 to lastPruned, once
// they are a quarter of the file, which bounds the copying. It replaces the file
// atomically, and excludes writers only while it copies their latest lines.
// The caller holds the lock of audit.pruned.
func (l *Log) compactCheckpoints(ctx context.Context, lastPruned int64) (err error) {
	path, err := filepath.EvalSymlinks(l.cfg.Checkpoints)
	if err != nil {
		return err
	}
	source, size, err := openSized(path)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // only read
	size -= size % checkpointSize         // a writer may overwrite a torn line
	start, err := findCheckpointAfter(source, size, lastPruned)
	if err != nil || start <= checkpointSize || start < size/4 {
		return err
	}
	temporary, err := createLike(path+".tmp", source)
	if err != nil {
		return fmt.Errorf("compacting the checkpoints: %w", err)
	}
	defer func() {
		if err != nil {
			_, _ = temporary.Close(), os.Remove(temporary.Name()) // the next call replaces it
			err = fmt.Errorf("compacting the checkpoints: %w", err)
		}
	}()
	retained := io.MultiReader(io.NewSectionReader(source, 0, checkpointSize), io.NewSectionReader(source, start, size-start))
	if err := copyAndSync(temporary, retained); err != nil {
		return err
	}
	return l.out.withLock(ctx, func() error {
		if !isNamed(source, path) {
			return fmt.Errorf("another program replaced %s", path)
		}
		if err := copyAndSync(temporary, io.NewSectionReader(source, size, noLimit-size)); err != nil {
			return err
		}
		if err := errors.Join(temporary.Close(), source.Close()); err != nil {
			return err
		}
		if err := os.Rename(temporary.Name(), path); err != nil {
			return err
		}
		return keyfile.SyncDir(filepath.Dir(path))
	})
}

// findCheckpointAfter returns the offset of the first checkpoint of an entry after
// index, or else of the last checkpoint. size is a multiple of checkpointSize.
func findCheckpointAfter(file *os.File, size, index int64) (offset int64, err error) {
	line := make([]byte, checkpointSize)
	position := sort.Search(int(size/checkpointSize)-1, func(i int) bool {
		_, readErr := file.ReadAt(line, int64(i)*checkpointSize)
		err = errors.Join(err, readErr)
		checkpoint, _, _ := decodeCheckpoint(line)
		return checkpoint.index > index
	})
	return int64(position) * checkpointSize, err
}

// createLike creates or empties the file at path, with the permissions and the owner of model.
func createLike(path string, model *os.File) (*os.File, error) {
	info, err := model.Stat()
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Chmod(info.Mode().Perm()), copyOwner(file, model.Name())); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func copyAndSync(file *os.File, content io.Reader) error {
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return file.Sync()
}
