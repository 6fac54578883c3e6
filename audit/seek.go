package audit

import (
	"context"
	"errors"
	"iter"
	"os"
	"slices"
	"sort"
	"time"

	"github.com/tidwall/gjson"
)

// seekPrecision is the size in bytes of the range at which a binary search in a file ends.
const seekPrecision = 16 << 10

// parsePosition reads the index and the time at the start of l, without validating the rest.
func (l storedLine) parsePosition() (Position, bool) {
	index := gjson.Get(l.text, "n").Int()
	at, err := time.Parse(time.RFC3339, gjson.Get(l.text, "time").Str)
	return Position{index, at}, err == nil && index > 0
}

// readLinesBackwardFrom is readLinesBackward without all but the first few of the lines for
// which isAfterStart is true. Those must be the newest. A nil isAfterStart omits none.
func readLinesBackwardFrom(ctx context.Context, path string, isAfterStart func(Position) bool) iter.Seq2[storedLine, error] {
	if isAfterStart == nil {
		return readLinesBackward(ctx, path)
	}
	return walkLines(ctx, func(w lineWalk) error {
		view, err := openExistingLogView(path)
		if err != nil {
			return err
		}
		defer view.close()
		walkFile := func(file *os.File) error {
			end, err := findStartOffset(ctx, file, isAfterStart)
			if err != nil {
				return err
			}
			return visitBackwardFrom(file, end, func(offset int64, text []byte) error { return w.emit(file, offset, text) })
		}
		if view.current != nil {
			if err := walkFile(view.current); err != nil {
				return err
			}
		}
		names, err := dropLaterFiles(ctx, view.rotated, isAfterStart)
		if err != nil {
			return err
		}
		slices.Reverse(names)
		return ignoreMissing(readEach(names, walkFile)) // files are pruned oldest first
	})
}

// dropLaterFiles returns names, which are oldest first, without the files whose first entry is after the start.
func dropLaterFiles(ctx context.Context, names []string, isAfterStart func(Position) bool) (earlier []string, err error) {
	count := sort.Search(len(names), func(i int) (isLater bool) {
		probeErr := readEach(names[i:i+1], func(file *os.File) error {
			position, end, err := readNextPosition(ctx, file, 0)
			isLater = end > 0 && isAfterStart(position)
			return err
		})
		err = errors.Join(err, ignoreMissing(probeErr))
		return isLater
	})
	return names[:count], err
}

// findStartOffset returns the end of a line of file that only entries after the start follow.
func findStartOffset(ctx context.Context, file *os.File, isAfterStart func(Position) bool) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	low, high := int64(0), info.Size()
	for high-low > seekPrecision {
		middle := low + (high-low)/2
		position, end, err := readNextPosition(ctx, file, middle)
		if err != nil {
			return 0, err
		}
		if end > 0 && end < high && isAfterStart(position) {
			high = end
		} else {
			low = middle
		}
	}
	return high, nil
}

// readNextPosition returns the position of the first entry that starts after offset, or at an
// offset of 0, and the offset of its end. That is 0 if file has no such entry.
func readNextPosition(ctx context.Context, file *os.File, offset int64) (position Position, end int64, err error) {
	w := lineWalk{ctx: ctx, yield: func(l storedLine, _ error) bool {
		if offset > 0 && l.offset == offset {
			return true // the rest of a line, whose fields could pass for a position
		}
		var found bool
		position, found = l.parsePosition()
		if found {
			end = l.offset + int64(len(l.text))
		}
		return !found
	}}
	_, err = w.walkForward(file, offset, false)
	if errors.Is(err, errWalkStopped) {
		err = nil
	}
	return position, end, err
}
