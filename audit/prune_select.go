package audit

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// An expiredFile is a rotated file whose entries are all older than some time.
type expiredFile struct {
	path       string
	size       int64
	firstIndex int64
	last       link
}

// listExpiredFiles returns the oldest rotated files of the log at path, up to the
// first that has an entry from before or later.
func listExpiredFiles(ctx context.Context, path string, before time.Time) ([]expiredFile, error) {
	view, err := openLogView(path)
	if err != nil {
		return nil, err
	}
	view.close()
	progress := newProgress(ctx)
	progress.addFiles(view.rotated...)
	var files []expiredFile
	err = readEach(view.rotated, func(file *os.File) error {
		expired, err := inspectFile(ctx, file, before, progress)
		if err == nil {
			files = append(files, expired)
		}
		return err
	})
	if err != nil && !errors.Is(err, errNotExpired) {
		return nil, err
	}
	// A file that has no entry cannot end a record.
	for len(files) > 0 && files[len(files)-1].last.index == 0 {
		files = files[:len(files)-1]
	}
	return files, nil
}

var errNotExpired = errors.New("the file has an entry that is too recent")

// inspectFile describes file, or returns errNotExpired. It checks the time of
// every entry, newest first, since the clock may have been set back.
func inspectFile(ctx context.Context, file *os.File, before time.Time, progress *progress) (expiredFile, error) {
	expired := expiredFile{path: file.Name(), firstIndex: noLimit}
	err := visitBackward(file, func(offset int64, line []byte) error {
		expired.size = max(expired.size, offset+int64(len(line)))
		progress.advance(len(line) + 1)
		index, written, ok := parseHeader(line)
		if !ok {
			return ctx.Err()
		}
		if !written.Before(before) {
			return errNotExpired
		}
		expired.firstIndex = index
		if expired.last.index == 0 {
			if last, isComplete := parseCompleteEntry([]byte(trimLine(string(line)))); isComplete {
				expired.last = last
			}
		}
		return ctx.Err()
	})
	return expired, err
}

// findEntryAfterFile returns the first entry that follows rotatedPath in the log at path.
func findEntryAfterFile(path, rotatedPath string) (next link, found bool, err error) {
	view, err := openLogView(path)
	if err != nil {
		return link{}, false, err
	}
	defer view.close()
	later := slices.DeleteFunc(view.rotated, func(name string) bool { return filepath.Base(name) <= filepath.Base(rotatedPath) })
	if len(later) == 0 && view.current != nil {
		next, found = findFirstEntry(view.current)
	}
	err = readEach(later[:min(len(later), 1)], func(file *os.File) error {
		next, found = findFirstEntry(file)
		return nil
	})
	return next, found, err
}

// parseHeader returns the index and the time with which every entry's line starts.
func parseHeader(line []byte) (index int64, written time.Time, ok bool) {
	written, err := time.Parse(time.RFC3339, gjson.GetBytes(line, "time").Str)
	return gjson.GetBytes(line, "n").Int(), written, err == nil
}
