package app

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/policy"
)

func TestRestoreKeyIsRandomOnlyWithTheEmbeddedStore(t *testing.T) {
	t.Setenv(RestoreKeyVariable, "")
	p, err := policy.Parse("interlock.yaml", []byte("version: 1\nmode: observe\nsecret_files: [.env]\n"))
	require.NoError(t, err)
	loadKey := func(s *State) string {
		key, err := s.loadRestoreKey(p)
		require.NoError(t, err)
		return string(key)
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "restore.key")
	assert.Empty(t, loadKey(&State{dir: dir}), "Redis")
	assert.Empty(t, loadKey(&State{dir: dir, isEmbedded: true, noAudit: true}), "a dry run")
	assert.NoFileExists(t, path)

	state := &State{dir: dir, isEmbedded: true}
	key := loadKey(state)
	assert.GreaterOrEqual(t, len(key), 26)
	assert.Equal(t, key, loadKey(&State{dir: dir, isEmbedded: true}))
	assert.NotEqual(t, key, loadKey(&State{dir: t.TempDir(), isEmbedded: true}))

	require.NoError(t, os.WriteFile(path, []byte("\uFEFF"+key+"\r\n"), 0o600))
	assert.Equal(t, key, loadKey(state))
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err = state.loadRestoreKey(p)
	assert.ErrorContains(t, err, "restore.key is empty")

	t.Setenv(RestoreKeyVariable, "0123456789abcdef")
	assert.Equal(t, "0123456789abcdef", loadKey(state))
}
