package mcppeers

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// findPeer returns the script of an installed @modelcontextprotocol package.
func findPeer(t *testing.T, name string) string {
	t.Helper()
	return findPeerScript(t, name, "index.js")
}

// findPeerScript returns the path of fileName in the dist directory of an installed @modelcontextprotocol package.
func findPeerScript(t *testing.T, name, fileName string) string {
	t.Helper()
	script, err := filepath.Abs(filepath.Join("node_modules", "@modelcontextprotocol", name, "dist", fileName))
	require.NoError(t, err)
	_, err = os.Stat(script)
	if err == nil {
		err = exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) >= 26 ? 0 : 1)").Run()
	}
	if err != nil {
		stop := t.Skipf
		if os.Getenv("INTERLOCK_REQUIRE_PEERS") != "" {
			stop = t.Fatalf
		}
		stop("needs Node 26 or later on PATH, and `npm ci` in integration/mcppeers: %v", err)
	}
	return script
}

// createPolicyDirectory returns a new directory whose interlock.yaml is policy.
func createPolicyDirectory(t *testing.T, policy string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "interlock.yaml"), []byte(policy), 0o600))
	return dir
}
