package policy_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/policy"
)

func TestPacksPassTheirTestsWithHomeInsideTheProject(t *testing.T) {
	directory := t.TempDir()
	path := filepath.Join(directory, "interlock.yaml")
	text := "version: 1\ndefault: ask\ninclude: [builtin:read-only, builtin:secrets, builtin:destructive, builtin:self-protection]\n"
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	for _, home := range []string{directory, filepath.Join(directory, "home")} {
		t.Setenv("HOME", home)
		p, err := policy.Load(path)
		require.NoError(t, err)
		report, err := p.Test(t.Context())
		require.NoError(t, err)
		require.NotEmpty(t, report.Results)
		for _, result := range report.Results {
			assert.True(t, result.Passed, "%s:%d with HOME=%s", result.File, result.Line, home)
		}
	}
}
