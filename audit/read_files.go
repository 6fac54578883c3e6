package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
)

const (
	readBlockSize   = 64 << 10
	writeBufferSize = 64 << 10
	maxReadLine     = 16 << 20
)

var errLineTooLong = errors.New("a line is longer than any entry can be")

// A logView is the files of a log at one moment, with none missing between them.
type logView struct {
	rotated []string // oldest first
	current *os.File // nil before the first write, and during a rotation
}

func openLogView(path string) (logView, error) {
	// A listing may miss a file that is renamed while it is made, and yet show
	// a later one. So it is only trusted up to a file that was there before.
	current, err := openForReading(path)
	if errors.Is(err, fs.ErrNotExist) {
		before, err := listRotatedFiles(path)
		if len(before) == 0 {
			return logView{}, ignoreMissing(err)
		}
		rotated, err := listRotatedFiles(path)
		return logView{rotated: slices.DeleteFunc(rotated, func(name string) bool { return name > before[len(before)-1] })}, err
	}
	if err != nil {
		return logView{}, err
	}
	rotated, err := listRotatedFiles(path)
	if err == nil && !isNamed(current, path) {
		rotated, err = listRotatedFiles(path)
		for i, name := range slices.Backward(rotated) {
			if isNamed(current, name) {
				rotated = rotated[:i]
				break
			}
		}
	}
	if err != nil {
		return logView{}, errors.Join(err, current.Close())
	}
	return logView{rotated, current}, nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// openForReading goes through an os.Root because on Windows only such a file
// can be renamed, as a writer must, while it is open.
func openForReading(path string) (*os.File, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	return os.OpenInRoot(filepath.Dir(path), filepath.Base(path))
}

func isNamed(file *os.File, name string) bool {
	held, heldErr := file.Stat()
	named, namedErr := os.Stat(name)
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// A lineWalk passes the lines of files to a loop.
type lineWalk struct {
	ctx      context.Context
	yield    func(storedLine, error) bool
	progress *progress
}

var errWalkStopped = errors.New("the loop has ended")

func walkLines(ctx context.Context, walk func(lineWalk) error) iter.Seq2[storedLine, error] {
	return func(yield func(storedLine, error) bool) {
		if err := walk(lineWalk{ctx, yield, newProgress(ctx)}); err != nil && !errors.Is(err, errWalkStopped) {
			yield(storedLine{}, fmt.Errorf("audit: %w", err))
		}
	}
}

func (w lineWalk) emit(file *os.File, offset int64, text []byte) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	w.progress.advance(len(text))
	if text := trimLine(string(text)); text != "" && !w.yield(storedLine{text, file.Name(), offset}, nil) {
		return errWalkStopped
	}
	return nil
}

// walkForward walks file from offset to its present end, and returns where it stopped
// to. If the file may grow, a last line without a newline is left for later.
func (w lineWalk) walkForward(file *os.File, offset int64, mayGrow bool) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return offset, err
	}
	if offset >= info.Size() {
		return info.Size(), nil // less, if a writer reverted a failed write
	}
	scanner := bufio.NewScanner(io.NewSectionReader(file, offset, info.Size()-offset))
	scanner.Buffer(make([]byte, min(readBlockSize, info.Size()-offset+1)), maxReadLine)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 && atEOF && !mayGrow {
			end = len(data)
		}
		if end == 0 {
			return 0, nil, nil
		}
		return end, data[:end], nil
	})
	for scanner.Scan() {
		if err := w.emit(file, offset, scanner.Bytes()); err != nil {
			return offset, err
		}
		offset += int64(len(scanner.Bytes()))
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return offset, fmt.Errorf("%s: %w", file.Name(), errLineTooLong)
	}
	return offset, scanner.Err()
}

func (w lineWalk) walkFile(file *os.File) error {
	_, err := w.walkForward(file, 0, false)
	return err
}

func (w lineWalk) walkBackward(file *os.File) error {
	return visitBackward(file, func(offset int64, text []byte) error { return w.emit(file, offset, text) })
}

// visitBackward visits the lines of file, starting with whatever follows the last newline.
func visitBackward(file *os.File, visit func(offset int64, text []byte) error) error {
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	return visitBackwardFrom(file, end, visit)
}

// visitBackwardFrom is visitBackward for the part of file before the offset end.
func visitBackwardFrom(file *os.File, end int64, visit func(offset int64, text []byte) error) error {
	start := end
	var rest []byte
	// A writer needs only the last line, so blocks start small.
	for step := 2 << 10; start > 0; step = min(2*step, readBlockSize) {
		if len(rest) > maxReadLine {
			return fmt.Errorf("%s: %w", file.Name(), errLineTooLong)
		}
		size := min(start, int64(max(step, len(rest))))
		start -= size
		block := make([]byte, size, int(size)+len(rest))
		n, err := file.ReadAt(block, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		rest = append(block[:n], rest...)
		for i := bytes.LastIndexByte(rest, '\n'); i >= 0; i = bytes.LastIndexByte(rest, '\n') {
			if err := visit(start+int64(i)+1, rest[i+1:]); err != nil {
				return err
			}
			rest = rest[:i]
		}
	}
	return visit(0, rest)
}

// readEach calls read with each of the rotated files, except those that were pruned since they were listed.
func readEach(names []string, read func(*os.File) error) error {
	for _, name := range names {
		file, err := openRotated(name)
		if errors.Is(err, errFileRemoved) {
			continue
		}
		if err != nil {
			return err
		}
		if err := errors.Join(read(file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func openExistingLogView(path string) (logView, error) {
	view, err := openLogView(path)
	if err == nil && view.current == nil && len(view.rotated) == 0 {
		err = fmt.Errorf("no log at %s: %w", path, fs.ErrNotExist)
	}
	return view, err
}

func (v *logView) close() {
	if v.current != nil {
		_ = v.current.Close() // it was only read
	}
}

func readLines(ctx context.Context, path string) iter.Seq2[storedLine, error] {
	return walkLines(ctx, func(w lineWalk) error {
		view, err := openExistingLogView(path)
		if err != nil {
			return err
		}
		defer view.close()
		w.progress.addFiles(append(view.rotated, path)...)
		if err := readEach(view.rotated, w.walkFile); err != nil || view.current == nil {
			return err
		}
		return w.walkFile(view.current)
	})
}

func readLinesBackward(ctx context.Context, path string) iter.Seq2[storedLine, error] {
	return walkLines(ctx, func(w lineWalk) error {
		view, err := openExistingLogView(path)
		if err != nil {
			return err
		}
		defer view.close()
		w.progress.addFiles(append(view.rotated, path)...)
		if view.current != nil {
			if err := w.walkBackward(view.current); err != nil {
				return err
			}
		}
		slices.Reverse(view.rotated)
		return readEach(view.rotated, w.walkBackward)
	})
}
