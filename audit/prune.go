package audit

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/interlock/interlock/internal/keyfile"
)

// PruneConfig specifies what [Log.Prune] removes.
type PruneConfig struct {
	Before time.Time // a file is removed only if all its entries are older; required
	DryRun bool      // verify and return the record, but change nothing
	// Force removes files that fail verification, and stores the failure in the record.
	Force bool
}

// Prune removes the oldest rotated files, up to the first that has an entry from
// cfg.Before or later. It never removes the current file. It verifies the files,
// stores a signed record, which [Verify] accepts instead of them, and appends a
// [KindPrune] entry. Their checkpoints are removed too.
//
// It returns that record, whose Files is empty if no file is old enough. If the
// files were altered or entries among them are missing, it removes nothing, and
// the error wraps a [*TamperError].
//
// Any process may write, read, verify or prune meanwhile. A prune that is
// interrupted leaves a log that verifies, and the next call completes it.
func (l *Log) Prune(ctx context.Context, cfg PruneConfig) (PruneRecord, error) {
	if cfg.Before.IsZero() {
		return PruneRecord{}, errors.New("audit: PruneConfig.Before is required")
	}
	record, err := l.prune(ctx, cfg)
	if err != nil {
		return PruneRecord{}, fmt.Errorf("audit: pruning %s: %w", l.cfg.Path, err)
	}
	return record, nil
}

func (l *Log) prune(ctx context.Context, cfg PruneConfig) (record PruneRecord, err error) {
	// The lock of audit.pruned excludes other prunes, and no writers.
	lock := logLock{path: siblingPath(l.cfg.Path, prunedExt)}
	defer func() { err = errors.Join(err, lock.close()) }()
	if !cfg.DryRun {
		if err := l.checkpoint(false); err != nil {
			return record, err
		}
		if err := lock.lock(ctx); err != nil {
			return record, fmt.Errorf("waiting for %s: %w", lock.path, err)
		}
		if err := copyOwner(lock.file, l.cfg.Checkpoints); err != nil {
			return record, err
		}
	}
	content, err := readPruneFile(l.cfg.Path)
	if err != nil {
		return record, err
	}
	history, err := parsePruneHistory(l.cfg.Path, content, l.getPublicKey())
	if err != nil {
		return record, err
	}
	record, err = l.planPrune(ctx, cfg, history)
	if err != nil || cfg.DryRun {
		return record, err
	}
	if record.Last > history.last.index {
		stored := record
		stored.First = history.last.index + 1
		if err := appendPruneRecord(lock.file, history, stored, l.cfg.Key); err != nil {
			return record, err
		}
	}
	if len(record.Files) > 0 {
		if err := l.removeFiles(ctx, record); err != nil {
			return record, err
		}
	}
	return record, l.compactCheckpoints(ctx, max(record.Last, history.last.index))
}

func (l *Log) getPublicKey() ed25519.PublicKey {
	key, _ := l.cfg.Key.Public().(ed25519.PublicKey)
	return key
}

// planPrune selects and verifies the files to remove. They may include those that an
// interrupted prune has recorded already, and then the range overlaps history.
func (l *Log) planPrune(ctx context.Context, cfg PruneConfig, history pruneHistory) (PruneRecord, error) {
	files, err := listExpiredFiles(ctx, l.cfg.Path, cfg.Before)
	if err != nil || len(files) == 0 {
		return PruneRecord{}, err
	}
	last := files[len(files)-1].last
	record := PruneRecord{
		Version: Version, Time: time.Now().UTC(), Before: cfg.Before.UTC(),
		First: min(files[0].firstIndex, history.last.index+1), Last: last.index, Hash: string(last.hash[:]),
	}
	for _, file := range files {
		record.Files = append(record.Files, filepath.Base(file.path))
		record.Bytes += file.size
	}
	err = verifyThrough(ctx, VerifyConfig{Path: l.cfg.Path, Checkpoints: l.cfg.Checkpoints, Key: l.getPublicKey()}, last.index)
	if _, tampered := errors.AsType[*TamperError](err); tampered && cfg.Force {
		record.VerifyError = truncateText(strings.TrimPrefix(err.Error(), "audit: "), maxReason)
		// The end of the last file may be what was altered, so the entry after it is preferred.
		next, found, err := findEntryAfterFile(l.cfg.Path, files[len(files)-1].path)
		if found {
			record.Last, record.Hash = next.index-1, string(next.prev[:])
		}
		return record, err
	}
	return record, err
}

// removeFiles removes the files of record and appends its entry. It goes oldest
// first, so that the remaining files are consecutive at any time.
func (l *Log) removeFiles(ctx context.Context, record PruneRecord) error {
	dir := filepath.Dir(l.cfg.Path)
	for i, name := range record.Files {
		// The entry precedes the last removal, so the log is never without entries,
		// and follows the others, which free space on a full disk.
		if i == len(record.Files)-1 {
			if err := l.appendPruneEntry(ctx, record.Range); err != nil {
				return err
			}
		}
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
		if err := keyfile.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

// appendPruneEntry appends and signs a [KindPrune] entry.
func (l *Log) appendPruneEntry(ctx context.Context, pruned Range) error {
	body := fmt.Appendf(nil, `,"kind":%q,"pruned":{"first":%d,"last":%d}`, KindPrune, pruned.First, pruned.Last)
	return l.out.withLock(ctx, func() error {
		if err := l.out.write([]*pendingEntry{{body: body}}); err != nil {
			return err
		}
		return l.updateCheckpoints(l.signLastEntry)
	})
}
