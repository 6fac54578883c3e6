package audit

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
)

var (
	errFileRemoved   = errors.New("a rotated file was removed during verification")
	errTargetCovered = errors.New("a checkpoint covers the entries to verify")
)

// verifyThrough is [Verify] for the entries up to index, and the checkpoint that covers them.
func verifyThrough(ctx context.Context, cfg VerifyConfig, index int64) error {
	report, err := verifyLog(ctx, cfg, index)
	if len(report.Gaps) > 0 && report.Gaps[0].First <= index {
		return &GapError{report.Gaps[0]}
	}
	if _, hasLaterGap := errors.AsType[*GapError](err); hasLaterGap || errors.Is(err, errTargetCovered) {
		return nil
	}
	return err
}

// skipPruned advances the verifier past the entries that were pruned. Files that a
// record covers may still be there, after an interrupted prune or a restore. Readers
// return their entries, so they are verified, and must lead to the record's hash.
func (v *verifier) skipPruned(rotated []string) error {
	history, err := parsePruneHistory(v.cfg.Path, v.pruneFile, v.cfg.Key)
	if err != nil || len(history.records) == 0 {
		return err
	}
	v.pruned, v.report.Prunes = history.last, history.records
	start := v.pruned
	if len(rotated) > 0 {
		file, err := openRotated(rotated[0])
		if err != nil {
			return err
		}
		first, found := findFirstEntry(io.LimitReader(file, 16*maxEntrySize))
		_ = file.Close() // only read
		if found && first.index <= 1 {
			return nil
		}
		if found && first.index <= v.pruned.index {
			start = link{index: first.index - 1, hash: first.prev}
		}
	}
	for v.next.index >= 0 && v.next.index <= start.index {
		if err := v.readCheckpoint(); err != nil {
			return err
		}
	}
	v.last = start
	v.report.Pruned, v.report.Entries, v.report.Covered = start.index, start.index, start.index
	return nil
}

// matchPruneRecord compares the last entry with the prune record that signs it, if one does.
func (v *verifier) matchPruneRecord() error {
	if v.last.index == v.pruned.index && v.last.hash != v.pruned.hash {
		return v.lastPosition.newTamperError(v.last.index, "it is not the entry that a prune record signed")
	}
	return nil
}

// checkEndAfterPrune rejects a log that ends earlier than any prune leaves it.
func (v *verifier) checkEndAfterPrune() error {
	if v.pruned.index > 0 && v.last.index < max(v.pruned.index, v.report.Pruned+1) {
		return v.position.newTamperError(v.last.index+1, "it is missing, but the log had more entries when it was pruned up to entry %d", v.pruned.index)
	}
	return nil
}

// openRotated opens a rotated file that was listed earlier. It returns
// errFileRemoved if the file has been removed since, as a prune may do at any time.
func openRotated(path string) (*os.File, error) {
	file, err := openForReading(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if _, statErr := os.Lstat(path); statErr == nil {
		return nil, err // a dangling link
	}
	return nil, errFileRemoved
}
