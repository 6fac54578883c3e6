package formats

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/guard"
)

var prunedDirectory = flag.String("write-pruned", "", "a new directory for a sample log that was pruned")

// writePrunedSamples fills dir with a log that has one entry in each file, and was pruned twice.
func writePrunedSamples(t *testing.T, dir string) {
	log := must(audit.Open(audit.Config{Path: filepath.Join(dir, "audit.jsonl"), MaxFileSize: 1}))
	start := time.Now()
	for range 3 {
		require.NoError(t, log.WriteOutcome(t.Context(), guard.Outcome{Status: guard.Succeeded}))
		time.Sleep(time.Hour)
	}
	must(log.Prune(t.Context(), audit.PruneConfig{Before: start.Add(time.Hour)}))
	must(log.Prune(t.Context(), audit.PruneConfig{Before: start.Add(2 * time.Hour)}))
	for _, err := range []error{log.Close(), os.Remove(filepath.Join(dir, "audit.key")), os.Remove(filepath.Join(dir, "audit.lock"))} {
		require.NoError(t, err)
	}
}

func assertPrunedSamplesOpen(t *testing.T, dir string) {
	path := filepath.Join(dir, "audit.jsonl")
	report := must(audit.Verify(t.Context(), audit.VerifyConfig{Path: path}))
	require.Len(t, report.Prunes, 2)
	assert.Equal(t, audit.Report{Entries: 6, Covered: 6, Files: 4, Pruned: 2, Prunes: report.Prunes}, report)
	assert.Equal(t, []string{"audit-000000000002.jsonl"}, report.Prunes[1].Files)
	entries := must(audit.Last(t.Context(), path, 9, audit.Filter{Kind: audit.KindPrune}))
	require.Len(t, entries, 2)
	assert.Equal(t, &audit.Range{First: 2, Last: 2}, entries[1].Pruned)
}

func TestPrunedSamplesOpen(t *testing.T) {
	dir := createSampleDirectory(t, *prunedDirectory)
	synctest.Test(t, func(t *testing.T) { writePrunedSamples(t, dir) })
	stored := must(filepath.Glob("testdata/pruned*"))
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		assertPrunedSamplesOpen(t, dir)
	}
}
