package storetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/store"
)

// putNumbered stores count keys with prefix, each with itself as the value, and returns them sorted.
func putNumbered(t *testing.T, s store.Store, prefix string, count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("%s%04d", prefix, i))
	}
	require.NoError(t, s.Update(t.Context(), keys, func(entries []store.Entry) error {
		for i := range entries {
			entries[i].Set([]byte(entries[i].Key), 0)
		}
		return nil
	}))
	return keys
}

// collectPageKeys returns the sorted keys of all pages of r.
func collectPageKeys(t *testing.T, s store.Store, r store.PageRequest) (keys []string) {
	for {
		page, err := store.ScanPage(t.Context(), s, r)
		require.NoError(t, err)
		require.LessOrEqual(t, len(page.Entries), r.MaxEntries)
		for _, e := range page.Entries {
			require.Equal(t, e.Key, string(e.Value))
			keys = append(keys, e.Key)
		}
		if page.Next == "" {
			slices.Sort(keys)
			return keys
		}
		r.Cursor = page.Next
	}
}

func TestPagesHaveEverySelectedEntryOnce(t *testing.T) {
	Each(t, func(t *testing.T, b Backend) {
		many, few := putNumbered(t, b.Store, "a/", 2500), putNumbered(t, b.Store, "b*/", 9)
		long := putNumbered(t, b.Store, "c/"+strings.Repeat("ü", 400), 40)
		endsInZeros := func(key string) bool { return strings.HasSuffix(key, "000") }
		// The wrapper hides ScanPage, as a user's own store lacks it.
		for _, s := range []store.Store{b.Store, struct{ store.Store }{b.Store}} {
			assert.Equal(t, slices.Concat(many, few, long), collectPageKeys(t, s, store.PageRequest{MaxEntries: 700}))
			assert.Equal(t, few, collectPageKeys(t, s, store.PageRequest{Prefix: "b*/", MaxEntries: 1}))
			assert.Equal(t, long, collectPageKeys(t, s, store.PageRequest{Prefix: "c/", MaxEntries: 7}))
			assert.Equal(t, []string{"a/0000", "a/1000", "a/2000"}, collectPageKeys(t, s, store.PageRequest{Prefix: "a/", Match: endsInZeros, MaxEntries: 2}))
			assert.Empty(t, collectPageKeys(t, s, store.PageRequest{Prefix: "d/", MaxEntries: 1}))
		}
		_, err := store.ScanPage(t.Context(), b.Store, store.PageRequest{})
		assert.ErrorContains(t, err, "MaxEntries")
	})
}

func TestOnePageExaminesABoundedNumberOfKeys(t *testing.T) {
	for _, name := range []string{"embedded", "redis"} {
		t.Run(name, func(t *testing.T) {
			s := New(t, name).Store
			putNumbered(t, s, "a/", 3000)
			page, err := store.ScanPage(t.Context(), s, store.PageRequest{Prefix: "a/", Match: func(string) bool { return false }, MaxEntries: 100})
			require.NoError(t, err)
			assert.NotEmpty(t, page.Next)
			assert.Less(t, page.ExaminedCount, 2100)
		})
	}
}
