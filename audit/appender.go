package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/interlock/interlock/internal/keyfile"
)

var errNotALog = fmt.Errorf("it is not a log of version %d, or its line ends were changed; move it away", Version)

// An appender is one process's state for the end of the log. Only withLock and sync
// may be called without the lock.
type appender struct {
	path     string
	maxSize  int64
	dir      *os.Root // opens files so that Windows lets them be renamed
	mutex    contextMutex
	fileLock logLock
	syncErr  atomic.Pointer[error]
	synced   atomic.Pointer[fileEnd] // of the latest sync; nil before the first

	// Both are called with the lock held.
	loadLastCheckpoint func() (last link, exists bool, err error)
	onResume           func(lastIndex int64, cause Cause)

	lockSize     int64          // of the lock file, as last seen; see headSize
	head         [headSize]byte // buffer for storeHead and loadHead
	closed       bool
	wrote        bool
	file         *os.File
	info         fs.FileInfo
	size         int64 // as last seen; negative if unknown
	last         link
	unterminated bool   // the file's last line has no newline
	torn         []byte // the lines after last, with newlines
	buffer       []byte
}

// A contextMutex is a mutex whose lock returns when a context ends. Make it with a capacity of 1.
type contextMutex chan struct{}

func (t contextMutex) lock(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	default: // spares a lone writer the cost of ctx.Done
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t contextMutex) unlock() { <-t }

// withLock calls do with the in-process and file locks held, after a refresh.
func (a *appender) withLock(ctx context.Context, do func() error) error {
	if err := a.mutex.lock(ctx); err != nil {
		return err
	}
	defer a.mutex.unlock()
	if a.closed {
		return os.ErrClosed
	}
	if err := a.syncErr.Load(); err != nil {
		return *err
	}
	if err := a.fileLock.lock(ctx); err != nil {
		return fmt.Errorf("waiting for %s: %w", siblingPath(a.path, lockExt), err)
	}
	err := a.refresh()
	if err == nil {
		err = do()
	}
	return errors.Join(err, a.fileLock.unlock())
}

func (a *appender) close() error {
	a.closed = true
	return errors.Join(a.closeFile(), a.fileLock.close(), a.dir.Close())
}

// refresh brings a up to date with the file, which another process may have
// extended, rotated, truncated or deleted. If none has, it costs one system call.
func (a *appender) refresh() error {
	info, err := os.Stat(a.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	replaced := err != nil || a.file != nil && !os.SameFile(info, a.info)
	if replaced || a.file == nil {
		if err := a.reopen(); err != nil {
			return err
		}
		info = a.info
	}
	resumedElsewhere := a.fileLock.size != a.lockSize
	// An empty file may have been filled and truncated since it was last seen empty.
	if info.Size() == a.size && a.size > 0 && !resumedElsewhere {
		return nil
	}
	previous := a.last
	onlyGrew := a.size >= 0 && info.Size() > a.size && !resumedElsewhere
	a.size, a.lockSize = info.Size(), a.fileLock.size
	fileHasEntries, err := a.readTail()
	if err == nil && (!onlyGrew || a.last.index < previous.index) {
		cause := CauseTruncated
		if replaced {
			cause = CauseRemoved
		}
		err = a.resumeIfBehind(previous, fileHasEntries, cause)
	}
	if err != nil {
		a.size, a.last = -1, previous // so that the next call starts over
	}
	return err
}

// readTail sets a.last to the last entry of the file or, if that has none, of the rotated files.
func (a *appender) readTail() (fileHasEntries bool, err error) {
	a.last, a.torn, a.unterminated, err = findTail(a.file)
	if err != nil {
		return false, err
	}
	if a.last != origin {
		return true, nil
	}
	a.last, err = findLastRotatedEntry(a.path)
	return false, err
}

// reopen opens the file at a.path, creating it if necessary, and invalidates a.size.
func (a *appender) reopen() (err error) {
	if err := a.closeFile(); err != nil {
		return err
	}
	f, err := a.dir.OpenFile(filepath.Base(a.path), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	a.info, err = f.Stat()
	if err == nil && a.info.Size() == 0 {
		_ = copyOwner(f, a.fileLock.path) // this process can write either way
		err = keyfile.SyncDir(a.dir.Name())
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	a.file, a.size = f, -1
	return nil
}

// closeFile syncs and closes the current file, if there is one.
func (a *appender) closeFile() error {
	end := a.getEnd()
	a.file = nil
	if end.file == nil {
		return nil
	}
	return errors.Join(a.sync(end), end.file.Close())
}

// A fileEnd identifies the content of an open log file at one time.
type fileEnd struct {
	file *os.File
	size int64
	last link
}

func (a *appender) getEnd() fileEnd { return fileEnd{a.file, a.size, a.last} }

// sync makes the file durable up to end, unless the latest sync did. It fails
// permanently once it has failed, since the system may have dropped the pages
// and would report success the next time.
func (a *appender) sync(end fileEnd) error {
	synced := a.synced.Load()
	isSynced := synced != nil && *synced == end
	if !isSynced && end.file != nil { // without a file, closeFile has synced the last one
		err := end.file.Sync()
		switch {
		case err == nil:
			a.synced.Store(new(end))
		case !errors.Is(err, os.ErrClosed): // a closed file was synced by closeFile
			failure := fmt.Errorf("%w; check the disk, then open the log again", err)
			a.syncErr.CompareAndSwap(nil, &failure)
		}
	}
	if err := a.syncErr.Load(); err != nil {
		return *err
	}
	return nil
}

// findTail reads back from the end of a file to its last complete entry, which is
// origin if there is none.
func findTail(f *os.File) (last link, torn []byte, unterminated bool, err error) {
	var lines [][]byte // newest first
	size, atEnd := 0, true
	err = visitBackward(f, func(_ int64, line []byte) error {
		if atEnd {
			atEnd, unterminated = false, len(line) > 0
			if !unterminated {
				return nil
			}
		}
		var whole bool
		last, whole = parseCompleteEntry(line)
		if whole {
			return errWalkStopped
		}
		size += len(line) + 1
		if size > 16*maxEntrySize {
			return errNotALog
		}
		lines = append(lines, line)
		return nil
	})
	for _, line := range slices.Backward(lines) {
		torn = append(append(torn, line...), '\n')
	}
	if errors.Is(err, errWalkStopped) {
		return last, torn, unterminated, nil
	}
	// Never append to a file that is something else.
	head, _, _ := bytes.Cut(torn[:min(len(torn), len(lineStart))], []byte("\n"))
	if err == nil && (!bytes.HasPrefix([]byte(lineStart), head) || bytes.Contains(torn, []byte("\r"))) {
		err = errNotALog
	}
	return origin, torn, unterminated, err
}

// findLastRotatedEntry returns the last entry of the newest rotated file, or origin.
func findLastRotatedEntry(path string) (link, error) {
	files, err := listRotatedFiles(path)
	if err != nil || len(files) == 0 {
		return origin, err
	}
	f, err := openForReading(files[len(files)-1])
	if err != nil {
		return link{}, err
	}
	last, _, _, err := findTail(f)
	return last, errors.Join(err, f.Close())
}

// openSized opens path for reading and returns its size. The caller closes the file.
func openSized(path string) (*os.File, int64, error) {
	f, err := openForReading(path)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", path, err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}

// write rotates the file if it is full, and appends entries.
func (a *appender) write(entries []*pendingEntry) error {
	if err := a.rotateIfFull(); err != nil {
		return err
	}
	return a.appendEntries(entries)
}

// appendEntries appends entries in one system call, or leaves the file as it was.
func (a *appender) appendEntries(entries []*pendingEntry) error {
	text, last := a.buffer[:0], a.last
	timestamp := time.Now().UTC().AppendFormat(make([]byte, 0, 32), time.RFC3339Nano)
	if a.unterminated {
		text = append(text, '\n')
	}
	if len(a.torn) > 0 {
		text = last.appendLine(text, timestamp, fmt.Appendf(nil, `,"kind":%q%s%s"`, KindCrash, tornStart, computeDigest(a.torn)))
	}
	for _, entry := range entries {
		text = last.appendLine(text, timestamp, entry.body)
	}
	a.buffer = text
	if written, err := a.file.Write(text); err != nil {
		return errors.Join(err, a.undoWrite(written))
	}
	a.wrote = true
	a.size, a.last, a.torn, a.unterminated = a.size+int64(len(text)), last, nil, false
	a.storeHead()
	return nil
}

// undoWrite removes the last byteCount bytes, which the caller has just
// appended. It changes nothing if another program has renamed or truncated the file since.
func (a *appender) undoWrite(byteCount int) error {
	info, err := os.Stat(a.path)
	if err != nil {
		return ignoreMissing(err)
	}
	if !os.SameFile(info, a.info) || info.Size() < int64(byteCount) {
		return nil
	}
	// By name, since Windows cannot truncate a file that is open for appending.
	return os.Truncate(a.path, info.Size()-int64(byteCount))
}

// rotateIfFull rotates the file if it has reached maxSize.
func (a *appender) rotateIfFull() error {
	if a.size < a.maxSize {
		return nil
	}
	return a.rotate()
}

// rotate starts a new file if this one ends with a complete entry.
func (a *appender) rotate() error {
	if a.unterminated || len(a.torn) > 0 {
		return nil
	}
	lines := bufio.NewScanner(io.NewSectionReader(a.file, 0, a.size))
	for lines.Scan() {
		first, ok := parseCompleteEntry(lines.Bytes())
		if !ok {
			continue
		}
		name := formatRotatedName(a.path, first.index)
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("rotation would replace %s; verify the log", name)
		}
		if err := a.closeFile(); err != nil {
			return err
		}
		if err := os.Rename(a.path, name); err != nil {
			return err
		}
		return a.refresh()
	}
	return lines.Err()
}
