package app

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/store"
)

func TestStoreWrappersReadOnlyOnePage(t *testing.T) {
	lazy := &lazyStore{path: filepath.Join(t.TempDir(), "state.db")}
	t.Cleanup(func() { assert.NoError(t, lazy.Close()) })
	s := &dryRunStore{Store: lazy, scratch: store.NewMemory(), isActive: func() bool { return false }}
	request := store.PageRequest{MaxEntries: 1}
	page, err := store.ScanPage(t.Context(), s, request)
	require.NoError(t, err)
	assert.Zero(t, page)
	assert.NoFileExists(t, lazy.path)

	require.NoError(t, s.Update(t.Context(), []string{"a", "b", "c"}, func(entries []store.Entry) error {
		for i := range entries {
			entries[i].Set([]byte{1}, 0)
		}
		return nil
	}))
	page, err = store.ScanPage(t.Context(), s, request)
	require.NoError(t, err)
	assert.Equal(t, 1, page.ExaminedCount)
}
