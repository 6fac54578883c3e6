//go:build unix

package audit

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPruneByRootPreservesTheOwner(t *testing.T) {
	const owner = 1234
	if os.Chown(t.TempDir(), owner, owner) != nil || os.Geteuid() != 0 {
		t.Skip("changing a file's owner needs root")
	}
	runWithPruneFixture(t, func(t *testing.T, fx *pruneFixture) {
		paths := []string{fx.path, fx.log.cfg.Checkpoints, siblingPath(fx.path, lockExt)}
		for _, path := range paths {
			require.NoError(t, os.Chown(path, owner, owner))
		}
		fx.pruneThrough(8) // also rotates, and compacts the checkpoints
		for _, path := range append(paths, fx.getRecordPath()) {
			var stat syscall.Stat_t
			require.NoError(t, syscall.Stat(path, &stat))
			assert.EqualValues(t, owner, stat.Uid, path)
		}
	})
}
