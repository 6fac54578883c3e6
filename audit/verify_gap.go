package audit

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A Gap is a range of entries that were written and are in no file, because a
// log file was deleted, truncated or moved to another directory.
type Gap struct {
	File        string // with Line, where the entries would have been
	Line        int64
	First, Last int64 // their indexes
	// Cause and Time are what the next writer found, and when. They are zero if
	// no writer has recorded it.
	Cause Cause
	Time  time.Time
}

// String describes the gap and its cause.
func (g Gap) String() string {
	missing := fmt.Sprintf("entries %d to %d are missing", g.First, g.Last)
	if g.First == g.Last {
		missing = fmt.Sprintf("entry %d is missing", g.First)
	}
	if g.Cause == "" {
		return missing + ": the log file was renamed, truncated or deleted"
	}
	return fmt.Sprintf("%s: a writer found at %s that the log file had been %s, and continued at entry %d",
		missing, g.Time.Format(time.RFC3339), g.Cause.Description(), g.Last+1)
}

// A GapError means that entries are missing, and that those which remain form
// a valid chain. It holds the first of [Report.Gaps]. Log rotation and a
// deliberate removal cannot be told apart, so it wraps a [*TamperError].
type GapError struct{ Gap }

func (e *GapError) Error() string {
	return fmt.Sprintf("audit: %s:%d: %s", e.File, e.Line, e.Gap)
}

// Unwrap returns the gap as a [*TamperError].
func (e *GapError) Unwrap() error { return &TamperError{e.File, e.Line, e.First, e.String()} }

// An archive is a file that another program, such as logrotate, made of the log.
type archive struct {
	path     string
	first    link
	modified time.Time
}

// bridgeGap advances the verifier to the entry before next, which is parsed
// from line. It verifies the archives that hold entries in between, and records
// a [Gap] for the rest.
func (v *verifier) bridgeGap(ctx context.Context, next link, line []byte) error {
	if v.position.Line == 1 {
		if err := v.verifyArchives(ctx, next.index); err != nil {
			return err
		}
	}
	if next.index <= v.last.index+1 {
		return nil
	}
	gap := Gap{Last: next.index - 1}
	if isResume(line) {
		gap.Cause = Cause(gjson.GetBytes(line, "cause").Str)
		gap.Time = gjson.GetBytes(line, "time").Time()
	}
	v.recordGap(gap)
	for v.next.index >= 0 && v.next.index <= gap.Last {
		if v.next.index == gap.Last && v.next.hash != next.prev {
			return v.position.newTamperError(next.index, "it does not follow the checkpoint before it")
		}
		if err := v.readCheckpoint(); err != nil {
			return err
		}
	}
	v.last = link{index: gap.Last, hash: next.prev}
	v.lastPosition, v.uncoveredPosition = v.position, v.position
	return nil
}

// recordGap completes gap, which starts after v.last, and adds it to the
// report. Torn lines before it are the remains of its first entry.
func (v *verifier) recordGap(gap Gap) {
	position := v.position
	if v.tornPosition.File == position.File {
		position = v.tornPosition
	}
	gap.File, gap.Line, gap.First = position.File, position.Line, v.last.index+1
	if len(v.report.Gaps) < maxReported {
		v.report.Gaps = append(v.report.Gaps, gap)
	}
	v.clearTornLines()
}

// verifyTrailingArchives handles a log file that is empty or absent, and
// checkpoints of entries that no archive holds.
func (v *verifier) verifyTrailingArchives(ctx context.Context) error {
	if err := v.verifyArchives(ctx, noLimit); err != nil || v.next.index < 0 {
		return err
	}
	var gap Gap
	for v.next.index >= 0 {
		gap.Last = max(gap.Last, v.next.index)
		if err := v.readCheckpoint(); err != nil {
			return err
		}
	}
	v.recordGap(gap)
	return nil
}

// verifyArchives verifies the archived entries after v.last whose index is below limit.
func (v *verifier) verifyArchives(ctx context.Context, limit int64) error {
	if v.inArchive {
		return nil // archives are read in order, so no other one lies before this line
	}
	archives, err := v.listArchives()
	if err != nil {
		return err
	}
	position := v.position
	v.inArchive = true
	defer func() { v.inArchive, v.position = false, position }()
	for _, a := range archives {
		if a.first.index <= v.last.index || a.first.index >= limit {
			continue // a backup copy, or part of another log
		}
		v.report.Archives = append(v.report.Archives, a.path)
		err := readArchive(a.path, func(r io.Reader) error { return v.verifyFile(ctx, a.path, r, limit) })
		if err != nil {
			return err
		}
	}
	return nil
}

// listArchives finds, once, the files beside the log that are named as
// logrotate names them and begin with an entry. They are ordered by that entry,
// and copies of one file by age, newest first.
func (v *verifier) listArchives() ([]archive, error) {
	if v.archives != nil {
		return v.archives, nil
	}
	dir, logName := filepath.Split(v.cfg.Path)
	listing, err := os.ReadDir(filepath.Clean(dir))
	if err != nil {
		return nil, err
	}
	v.archives = []archive{}
	for _, file := range listing {
		path := filepath.Join(dir, file.Name())
		if !file.Type().IsRegular() || !isArchiveName(logName, file.Name()) {
			continue
		}
		info, err := file.Info()
		if err != nil {
			return nil, err
		}
		err = readArchive(path, func(r io.Reader) error {
			if first, ok := findFirstEntry(io.LimitReader(r, 2*maxEntrySize)); ok {
				v.archives = append(v.archives, archive{path, first, info.ModTime()})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(v.archives, func(a, b archive) int {
		return cmp.Or(cmp.Compare(a.first.index, b.first.index), b.modified.Compare(a.modified))
	})
	return v.archives, nil
}

// isArchiveName reports whether name is logName with a suffix (audit.jsonl.1,
// audit.jsonl-20270108) or with a number or date before its extension
// (audit.1.jsonl), either of them with or without ".gz".
func isArchiveName(logName, name string) bool {
	if suffix, ok := strings.CutPrefix(name, logName); ok {
		return suffix != "" && strings.ContainsAny(suffix[:1], ".-_")
	}
	extension := filepath.Ext(logName)
	infix, hasStem := strings.CutPrefix(name, strings.TrimSuffix(logName, extension))
	infix, hasExtension := strings.CutSuffix(strings.TrimSuffix(infix, ".gz"), extension)
	return hasStem && hasExtension && strings.Trim(infix, "0123456789.-_") == "" && !isRotatedName(logName, name)
}

// readArchive passes the content of the file at path to read, decompressed if its name ends in ".gz".
func readArchive(path string, read func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // only read
	if filepath.Ext(path) != ".gz" {
		return read(file)
	}
	content, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("decompressing %s: %w", path, err)
	}
	err = read(content)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) {
		return fmt.Errorf("decompressing %s: %w", path, err)
	}
	return err
}

// findFirstEntry returns the first complete entry that can be read from r.
func findFirstEntry(r io.Reader) (first link, found bool) {
	line, _ := findFirstLine(r)
	return parseCompleteEntry(line)
}

// findFirstLine returns the line of the entry that findFirstEntry returns.
func findFirstLine(r io.Reader) (line []byte, found bool) {
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		if _, isComplete := parseCompleteEntry(lines.Bytes()); isComplete {
			return lines.Bytes(), true
		}
	}
	return nil, false
}
