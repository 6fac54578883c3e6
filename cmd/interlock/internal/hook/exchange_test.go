package hook

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/store"
)

func TestExchangeDropsExpiredAndCorruptRecords(t *testing.T) {
	dir := t.TempDir()
	x, err := openExchange(dir, callDirName, "ab")
	require.NoError(t, err)
	x.addRecord("expired", []byte("old"), -time.Second)
	x.addRecord("first", []byte("a\n1 b 2\n\x00\xff"), time.Hour)
	x.addRecord("last", []byte("value"), time.Hour)
	require.NoError(t, x.write())
	x.close()
	content, err := os.ReadFile(filepath.Join(dir, callDirName, "ab"))
	require.NoError(t, err)

	now := time.Now().Unix()
	require.Equal(t, x.records[1:], parseRecords(content, now))
	for size := range len(content) {
		truncated := content[:size]
		zeroFilled := slices.Concat(truncated, make([]byte, len(content)-size))
		for _, corrupt := range [][]byte{truncated, zeroFilled} {
			actual := parseRecords(corrupt, now)
			assert.Subset(t, x.records[1:2], actual, "%q", corrupt)
			if size >= len(content)-len("value") {
				assert.Len(t, actual, 1, "%q", corrupt)
			}
		}
	}
}

func TestCallStoreUpdatesAtomically(t *testing.T) {
	s := callStore{stateDir: t.TempDir()}
	update := func(key string, change func(*store.Entry) error) error {
		return s.Update(t.Context(), []string{key}, func(entries []store.Entry) error { return change(&entries[0]) })
	}
	getValue := func(key string) (value string) {
		require.NoError(t, update(key, func(e *store.Entry) error {
			value = string(e.Value)
			return nil
		}))
		return value
	}
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			assert.NoError(t, update("call", func(e *store.Entry) error {
				e.Set(slices.Concat(e.Value, []byte("x")), time.Hour)
				return nil
			}))
		})
	}
	writers.Wait()
	assert.Equal(t, "xxxxxxxx", getValue("call"))
	assert.Empty(t, getValue("other"))

	failure := errors.New("rejected")
	for _, step := range []struct {
		err      error
		expected string
	}{{failure, "xxxxxxxx"}, {nil, ""}} {
		assert.Equal(t, step.err, update("call", func(e *store.Entry) error {
			e.Set(nil, 0)
			return step.err
		}))
		assert.Equal(t, step.expected, getValue("call"))
	}
}
