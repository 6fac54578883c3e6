package cli_test

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/testutil/clitest"
)

// newFixtureWithRotatedLog has a log of four files, with one entry in each.
func newFixtureWithRotatedLog(t *testing.T) *fixture {
	fx := newFixture(t, "")
	log, err := audit.Open(audit.Config{Path: fx.state.AuditPath(), MaxFileSize: 1})
	require.NoError(t, err)
	for range 3 {
		require.NoError(t, log.WriteOutcome(t.Context(), guard.Outcome{Status: guard.Succeeded}))
	}
	require.NoError(t, log.Close())
	return fx
}

func TestAuditPrune(t *testing.T) {
	fx := newFixtureWithRotatedLog(t)
	assert.Contains(t, fx.runCommand(2, "audit", "prune"), "--before")
	assert.Contains(t, fx.runCommand(2, "audit", "prune", "--before", "yesterday"), "--before")
	assert.Contains(t, fx.runCommand(2, "audit", "prune", "--before", "1d", "--state", t.TempDir()), "there is no audit log")
	assert.Contains(t, fx.runCommand(0, "audit", "prune", "--before", "1d"), "Nothing to prune")
	assert.JSONEq(t, `{"files":[],"bytes":0,"entries":0}`, fx.runCommand(0, "audit", "prune", "--before", "1d", "--json"))
	assert.Contains(t, fx.runCommand(0, "audit", "prune", "--before", "0s", "--dry-run"), "Would prune entries 1 to 3. Files: 3.")
	assert.Contains(t, fx.runCommand(0, "audit", "prune", "--before", "0s"), "Pruned entries 1 to 3. Files: 3.")

	require.True(t, fx.isAllowed("search", `{}`), "a writer that was open during the prune")
	assert.Regexp(t, `(?s)Intact\. Entries: 4\..*Pruned: entries 1 to 3`, fx.runCommand(0, "audit", "verify"))
	assert.Contains(t, fx.runCommand(0, "audit", "verify", "--json"), `"pruned":3,"prunes":[{"v":1,`)
	assert.Regexp(t, `prune .* entries=1-3`, fx.runCommand(0, "audit", "tail", "--kind", "prune"))
}

func TestAuditPruneRejectsALogWithAMissingFile(t *testing.T) {
	fx := newFixtureWithRotatedLog(t)
	require.NoError(t, os.Remove(filepath.Join(fx.state.Dir(), "audit-000000000001.jsonl")))
	result := clitest.Run(t, fx.opts, "audit", "prune", "--before", "0s")
	assert.Equal(t, 1, result.Status)
	assert.Contains(t, result.Stderr, "entry 1 is missing")
	fx.runCommand(1, "audit", "verify")
	fx.runCommand(0, "audit", "prune", "--before", "0s", "--force")
	assert.Regexp(t, `Forced: entries 1 to 3 .*entry 1 is missing`, fx.runCommand(0, "audit", "verify"))
}

func TestAuditPruneCreatesNoKey(t *testing.T) {
	fx := newFixtureWithRotatedLog(t)
	keyPath := filepath.Join(fx.state.Dir(), "audit.key")
	require.NoError(t, os.Remove(keyPath))
	assert.Contains(t, fx.runCommand(2, "audit", "prune", "--before", "0s"), "private key")
	assert.NoFileExists(t, keyPath)
}

func TestServeEnforcesAuditRetention(t *testing.T) {
	fx := newFixtureWithRotatedLog(t)
	for _, age := range []string{"0d", "90", "a year"} {
		assert.Contains(t, fx.runCommand(2, "proxy", "--audit-retention", age), "positive age")
	}
	assert.Contains(t, fx.runCommand(2, "serve", "--audit-retention", "90d", "--no-audit"), "--no-audit")

	cmd := clitest.Command(t, fx.opts, "serve", "--listen", "127.0.0.1:0", "--audit-retention", "1ms")
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	killTimer := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() { killTimer.Stop(); _ = cmd.Wait() })
	for lines := bufio.NewScanner(stderr); !strings.Contains(lines.Text(), "audit: pruned"); {
		require.True(t, lines.Scan())
	}
	assert.Contains(t, fx.runCommand(0, "audit", "verify"), "Pruned: entries 1 to ")
}
