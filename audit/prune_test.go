package audit

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// A pruneFixture is a log of five files of two entries each, with a checkpoint for every entry.
type pruneFixture struct {
	t     *testing.T
	path  string
	log   *Log
	times []time.Time // times[i] is between entries i and i+1
}

// runWithPruneFixture runs test with a fake clock, on which entries are an hour apart.
func runWithPruneFixture(t *testing.T, test func(*testing.T, *pruneFixture)) {
	synctest.Test(t, func(t *testing.T) {
		fx := &pruneFixture{t: t, path: tempLogPath(t)}
		fx.log = mustOpenLog(t, Config{Path: fx.path, MaxFileSize: 1000})
		for i := range 10 {
			fx.times = append(fx.times, time.Now())
			require.NoError(t, fx.log.Write(t.Context(), newTestRecord(strconv.Itoa(i))))
			time.Sleep(time.Hour)
		}
		test(t, fx)
	})
}

// pruneThrough prunes the files that end at or before the entry index.
func (fx *pruneFixture) pruneThrough(index int) PruneRecord {
	record, err := fx.log.Prune(fx.t.Context(), PruneConfig{Before: fx.times[index]})
	require.NoError(fx.t, err)
	return record
}

func (fx *pruneFixture) getFilePath(first int64) string { return formatRotatedName(fx.path, first) }

func (fx *pruneFixture) getRecordPath() string { return siblingPath(fx.path, prunedExt) }

// saveFile returns a function that restores the present content of the file at path.
func saveFile(t *testing.T, path string) (restore func()) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return func() { require.NoError(t, os.WriteFile(path, content, 0o600)) }
}

func replaceInFile(t *testing.T, path, old, replacement string) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(content), old)
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(content, []byte(old), []byte(replacement)), 0o600))
}

func readAllEntries(t *testing.T, path string) []Entry {
	entries, err := Last(t.Context(), path, 1<<30, Filter{})
	require.NoError(t, err)
	return entries
}

func TestPruneRemovesWholeOldFiles(t *testing.T) {
	runWithPruneFixture(t, func(t *testing.T, fx *pruneFixture) {
		assert.Empty(t, fx.pruneThrough(1).Files)
		preview, err := fx.log.Prune(t.Context(), PruneConfig{Before: fx.times[5], DryRun: true})
		require.NoError(t, err)
		assert.Equal(t, Report{Entries: 10, Covered: 10, Files: 5}, mustVerify(t, fx.path))

		restoreCheckpoints := saveFile(t, fx.log.cfg.Checkpoints)
		record := fx.pruneThrough(5)
		assert.Equal(t, preview, record)
		assert.Equal(t, Range{1, 4}, record.Range)
		assert.Equal(t, []string{"audit-000000000001.jsonl", "audit-000000000003.jsonl"}, record.Files)
		assert.Equal(t, Report{Entries: 11, Covered: 11, Files: 4, Pruned: 4, Prunes: []PruneRecord{record}}, mustVerify(t, fx.path))
		assert.Len(t, readRawLines(t, fx.log.cfg.Checkpoints), 1+7, "entry 0, and entries 5 to 11")
		entries := readAllEntries(t, fx.path)
		assert.Equal(t, record.Hash, entries[0].Prev)
		assert.Equal(t, &Range{1, 4}, entries[len(entries)-1].Pruned)
		assert.Empty(t, fx.pruneThrough(5).Files)

		restoreCheckpoints() // as a copy that was kept elsewhere
		assert.EqualValues(t, 10, mustVerify(t, fx.path).Covered)

		record, err = fx.log.Prune(t.Context(), PruneConfig{Before: time.Now().Add(time.Hour)})
		require.NoError(t, err)
		assert.Equal(t, Range{5, 10}, record.Range)
		require.NoError(t, fx.log.Close())
		require.NoError(t, mustOpenLog(t, Config{Path: fx.path}).Write(t.Context(), newTestRecord("c")))
		report := mustVerify(t, fx.path)
		assert.EqualValues(t, 10, report.Pruned)
		assert.Len(t, report.Prunes, 2)
	})
}

func TestPruneRetainsAFileWhoseClockWasSetBack(t *testing.T) {
	path := tempLogPath(t)
	last := origin
	text := last.appendLine(nil, []byte("2027-01-01T00:00:00Z"), []byte(`,"kind":"decision"`))
	text = last.appendLine(text, []byte("1970-01-01T00:00:00Z"), []byte(`,"kind":"decision"`))
	require.NoError(t, os.WriteFile(formatRotatedName(path, 1), text, 0o600))
	files, err := listExpiredFiles(t.Context(), path, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	require.NoError(t, err)
	assert.Empty(t, files)
}

func TestVerifyDetectsChangesAfterAPrune(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *pruneFixture){
		"oldest file removed": func(t *testing.T, fx *pruneFixture) { require.NoError(t, os.Remove(fx.getFilePath(5))) },
		"later file removed":  func(t *testing.T, fx *pruneFixture) { require.NoError(t, os.Remove(fx.getFilePath(7))) },
		"records removed":     func(t *testing.T, fx *pruneFixture) { require.NoError(t, os.Remove(fx.getRecordPath())) },
		"record edited":       func(t *testing.T, fx *pruneFixture) { replaceInFile(t, fx.getRecordPath(), `"last":4`, `"last":6`) },
		"entry edited":        func(t *testing.T, fx *pruneFixture) { replaceInFile(t, fx.getFilePath(5), "allow", "deny") },
		"first record removed": func(t *testing.T, fx *pruneFixture) {
			rewriteLog(t, fx.getRecordPath(), func(lines []string) []string { return lines[1:] })
		},
		"last record removed": func(t *testing.T, fx *pruneFixture) {
			rewriteLog(t, fx.getRecordPath(), func(lines []string) []string { return lines[:1] })
		},
		"pruned entry invented": func(t *testing.T, fx *pruneFixture) {
			last := link{index: 3, hash: origin.hash}
			line := last.appendLine(nil, []byte("2000-01-01T00:00:00Z"), []byte(`,"kind":"decision"`))
			require.NoError(t, os.WriteFile(fx.getFilePath(4), line, 0o600))
		},
		"all entries and their checkpoints removed": func(t *testing.T, fx *pruneFixture) {
			require.NoError(t, fx.log.Close())
			for _, first := range []int64{5, 7, 9} {
				require.NoError(t, os.Remove(fx.getFilePath(first)))
			}
			require.NoError(t, os.Truncate(fx.path, 0))
			require.NoError(t, os.Truncate(fx.log.cfg.Checkpoints, checkpointSize))
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithPruneFixture(t, func(t *testing.T, fx *pruneFixture) {
				fx.pruneThrough(2)
				fx.pruneThrough(4)
				mustVerify(t, fx.path)
				change(t, fx)
				assert.NotEmpty(t, requireTamperError(t, fx.path).Problem)
			})
		})
	}
}

func TestPruneDoesNotHideEarlierChanges(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *pruneFixture){
		"oldest file removed": func(t *testing.T, fx *pruneFixture) { require.NoError(t, os.Remove(fx.getFilePath(1))) },
		"later file removed":  func(t *testing.T, fx *pruneFixture) { require.NoError(t, os.Remove(fx.getFilePath(3))) },
		"last entry edited":   func(t *testing.T, fx *pruneFixture) { replaceInFile(t, fx.getFilePath(5), `"call":"5"`, `"call":"x"`) },
	} {
		t.Run(name, func(t *testing.T) {
			runWithPruneFixture(t, func(t *testing.T, fx *pruneFixture) {
				change(t, fx)
				_, err := fx.log.Prune(t.Context(), PruneConfig{Before: fx.times[6]})
				require.ErrorAs(t, err, new(*TamperError))
				require.FileExists(t, fx.getFilePath(5))
				assert.NotEmpty(t, requireTamperError(t, fx.path).Problem)

				record, err := fx.log.Prune(t.Context(), PruneConfig{Before: fx.times[6], Force: true})
				require.NoError(t, err)
				assert.NotEmpty(t, record.VerifyError)
				assert.Equal(t, []PruneRecord{record}, mustVerify(t, fx.path).Prunes)
			})
		})
	}
}

func TestPruneLeavesALaterGapVisible(t *testing.T) {
	runWithPruneFixture(t, func(t *testing.T, fx *pruneFixture) {
		require.NoError(t, os.Remove(fx.getFilePath(3)))
		assert.Equal(t, Range{1, 2}, fx.pruneThrough(4).Range)
		assert.EqualValues(t, 3, requireTamperError(t, fx.path).Index)
	})
}

func TestInterruptedPruneVerifiesAndIsCompleted(t *testing.T) {
	// The values are how many files were removed, or -1 if the record was torn.
	for _, removedCount := range []int{-1, 0, 1, 2, 3} {
		runWithPruneFixture(t, func(t *testing.T, fx *pruneFixture) {
			restores := []func(){saveFile(t, fx.path), saveFile(t, fx.log.cfg.Checkpoints), saveFile(t, siblingPath(fx.path, lockExt))}
			for _, first := range []int64{1, 3, 5}[max(removedCount, 0):] {
				restores = append(restores, saveFile(t, fx.getFilePath(first)))
			}
			fx.pruneThrough(6)
			require.NoError(t, fx.log.Close())
			require.NoError(t, os.Remove(fx.getFilePath(9))) // rotated for the prune entry
			for _, restore := range restores {
				restore()
			}
			require.NoError(t, os.WriteFile(fx.log.cfg.Checkpoints+".tmp", []byte("partial"), 0o600))
			if removedCount < 0 {
				require.NoError(t, os.Truncate(fx.getRecordPath(), 100))
			}
			assert.EqualValues(t, 2*max(removedCount, 0), mustVerify(t, fx.path).Pruned)

			fx.log = mustOpenLog(t, Config{Path: fx.path})
			fx.pruneThrough(6)
			report := mustVerify(t, fx.path)
			assert.EqualValues(t, 6, report.Pruned)
			assert.Len(t, report.Prunes, 1)
			assert.NoFileExists(t, fx.log.cfg.Checkpoints+".tmp")
		})
	}
}

func TestPruneRecordsSurviveAnEditor(t *testing.T) {
	runWithPruneFixture(t, func(t *testing.T, fx *pruneFixture) {
		fx.pruneThrough(2)
		fx.pruneThrough(4)
		rewriteLog(t, fx.getRecordPath(), func(lines []string) []string {
			return []string{"\ufeff", strings.TrimSpace(lines[0]), "\r\n\r\n", strings.TrimSpace(lines[1])}
		})
		assert.Len(t, mustVerify(t, fx.path).Prunes, 2)
		fx.pruneThrough(6)
		assert.Len(t, mustVerify(t, fx.path).Prunes, 3)
	})
}

func TestNewLogIgnoresTheRecordsOfARetiredOne(t *testing.T) {
	runWithPruneFixture(t, func(t *testing.T, fx *pruneFixture) {
		fx.pruneThrough(8)
		require.NoError(t, fx.log.Close())
		require.NoError(t, errors.Join(os.Remove(fx.getFilePath(9)), os.Remove(fx.path), os.Remove(fx.log.cfg.Checkpoints)))
		mustOpenLog(t, Config{Path: fx.path})
		assert.Equal(t, Report{Files: 1}, mustVerify(t, fx.path))
	})
}

func TestReadContinuesAcrossAPrune(t *testing.T) {
	runWithPruneFixture(t, func(t *testing.T, fx *pruneFixture) {
		var indexes []int64
		for e, err := range Read(t.Context(), fx.path, Filter{}) {
			require.NoError(t, err)
			fx.pruneThrough(6)
			indexes = append(indexes, e.Index)
		}
		assert.Equal(t, []int64{1, 2, 7, 8, 9, 10}, indexes)
	})
}

func TestPruneWithConcurrentWritersAndVerifiers(t *testing.T) {
	path := tempLogPath(t)
	openShared := func() *Log {
		return mustOpenLog(t, Config{Path: path, MaxFileSize: 2000, CheckpointEvery: time.Millisecond})
	}
	const writerCount, writeCount = 2, 60
	var writers, others errgroup.Group
	writing, stop := context.WithCancel(t.Context())
	repeat := func(operation func() error) {
		others.Go(func() (err error) {
			for err == nil && writing.Err() == nil {
				err = operation()
				time.Sleep(time.Millisecond)
			}
			return err
		})
	}
	for range writerCount {
		writer, pruner := openShared(), openShared()
		writers.Go(func() (err error) {
			for i := 0; i < writeCount && err == nil; i++ {
				err = writer.Write(t.Context(), newTestRecord("c"))
			}
			return err
		})
		repeat(func() error {
			_, err := pruner.Prune(t.Context(), PruneConfig{Before: time.Now()})
			return err
		})
	}
	repeat(func() error {
		_, err := Verify(t.Context(), VerifyConfig{Path: path})
		return err
	})
	err := writers.Wait()
	stop()
	require.NoError(t, errors.Join(err, others.Wait()))
	_, err = openShared().Prune(t.Context(), PruneConfig{Before: time.Now()})
	require.NoError(t, err)
	report := mustVerify(t, path)
	assert.Positive(t, report.Pruned)
	assert.EqualValues(t, writerCount*writeCount+len(report.Prunes), report.Entries)
}

func TestRetentionExpiresALogWithLittleTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		path := tempLogPath(t)
		var messages strings.Builder
		l := mustOpenLog(t, Config{Path: path, Retention: 4 * day, Logger: slog.New(slog.NewTextHandler(&messages, nil))})
		require.NoError(t, l.Write(t.Context(), newTestRecord("old")))
		time.Sleep(3 * day)
		require.NoError(t, l.Write(t.Context(), newTestRecord("new")))
		time.Sleep(day - time.Minute)
		assert.Zero(t, mustVerify(t, path).Pruned)
		time.Sleep(2 * time.Hour)
		assert.EqualValues(t, 1, mustVerify(t, path).Pruned)
		assert.Equal(t, "new", readAllEntries(t, path)[0].Call)
		time.Sleep(3 * day)
		require.NoError(t, l.Close())
		assert.EqualValues(t, 2, mustVerify(t, path).Pruned)
		assert.NotContains(t, messages.String(), "ERROR")
	})
}

func TestPruneAReleasedLog(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../internal/formats/testdata/v1")))
	path := filepath.Join(dir, "audit.jsonl")
	// The sample has no private key, so its checkpoints are signed again with another.
	rewriteLog(t, siblingPath(path, checkpointsExt), func(lines []string) []string {
		for i, line := range lines {
			checkpoint, _, _ := decodeCheckpoint([]byte(line))
			lines[i] = string(signCheckpoint(checkpoint, fuzzKey))
		}
		return lines
	})
	l := mustOpenLog(t, Config{Path: path, Key: fuzzKey})
	_, err := l.Prune(t.Context(), PruneConfig{Before: time.Now()})
	require.NoError(t, err)
	report, err := Verify(t.Context(), VerifyConfig{Path: path, Key: l.getPublicKey()})
	require.NoError(t, err)
	assert.EqualValues(t, 4, report.Pruned)
}

func TestProgressIsReported(t *testing.T) {
	path := createFilledLog(t, 4000)
	info, err := os.Stat(path)
	require.NoError(t, err)
	var reported []int64
	ctx := WithProgress(t.Context(), func(done, total int64) {
		assert.Equal(t, info.Size(), total)
		reported = append(reported, done/progressStep)
	})
	_, verifyErr := Verify(ctx, VerifyConfig{Path: path})
	_, forwardErr := Contradicted(ctx, path, Filter{})
	_, backwardErr := Last(ctx, path, 1, Filter{Tool: "other"})
	require.NoError(t, errors.Join(verifyErr, forwardErr, backwardErr))
	assert.Equal(t, []int64{1, 2, 3, 1, 2, 3, 1, 2, 3}, reported)
}
