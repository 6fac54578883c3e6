package formats

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/storetest"
	"github.com/interlock/interlock/store"
	"github.com/interlock/interlock/store/embedded"
	"github.com/interlock/interlock/store/redisstore"
)

var (
	embeddedDirectory = flag.String("write-embedded", "", "a new directory for a sample database with its identity file")
	redisDirectory    = flag.String("write-redis", "", "a new directory for the keys of a sample Redis store, with its identity file")
)

const sampleKey, sampleValue = "sample", "value"

// writeSampleValue stores sampleValue in s, and closes s.
func writeSampleValue(t *testing.T, s store.Store) {
	require.NoError(t, s.Update(t.Context(), []string{sampleKey}, func(entries []store.Entry) error {
		entries[0].Set([]byte(sampleValue), 0)
		return nil
	}))
	require.NoError(t, s.Close())
}

// readSampleValue returns the value of sampleKey in the store that openStore opens.
func readSampleValue(t *testing.T, openStore func() (store.Store, error)) (string, error) {
	s, err := openStore()
	if err != nil {
		return "", err
	}
	defer s.Close()
	values, err := s.Get(t.Context(), sampleKey)
	if err != nil {
		return "", err
	}
	return string(values[0]), nil
}

func copyFile(t *testing.T, source, destination string) {
	require.NoError(t, os.WriteFile(destination, must(os.ReadFile(source)), 0o600))
}

func TestEmbeddedIdentitySamplesOpen(t *testing.T) {
	dir, freshPath := createSampleDirectory(t, *embeddedDirectory), filepath.Join(t.TempDir(), "state.db")
	writeSampleValue(t, must(embedded.Open(freshPath)))
	compressFile(t, freshPath, filepath.Join(dir, "state.db.gz"))
	copyFile(t, freshPath+"-id", filepath.Join(dir, "state.db-id"))

	stored := must(filepath.Glob("testdata/embedded*"))
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		path := filepath.Join(t.TempDir(), "state.db")
		openStore := func() (store.Store, error) { return embedded.Open(path) }
		copyFile(t, filepath.Join(dir, "state.db-id"), path+"-id")
		decompressFile(t, filepath.Join(dir, "state.db.gz"), path)
		assert.Equal(t, sampleValue, must(readSampleValue(t, openStore)))

		decompressFile(t, "testdata/v1/state.db.gz", path)
		_, err := readSampleValue(t, openStore)
		assert.ErrorIs(t, err, store.ErrStateLost)
	}
}

func TestRedisIdentitySamplesOpen(t *testing.T) {
	ctx, server, identityDir := t.Context(), storetest.StartServer(t), t.TempDir()
	client := server.NewClient()
	openStore := func() (store.Store, error) {
		return redisstore.Open(server.URL(), redisstore.WithIdentityDir(identityDir))
	}
	dir := createSampleDirectory(t, *redisDirectory)
	writeSampleValue(t, must(openStore()))
	values := map[string]string{}
	for _, key := range must(client.Keys(ctx, "*").Result()) {
		values[key] = must(client.Get(ctx, key).Result())
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "keys.json"), must(json.Marshal(values)), 0o600))
	identityPath := must(filepath.Glob(filepath.Join(identityDir, "redis-*.id")))[0] // the name depends on the port
	copyFile(t, identityPath, filepath.Join(dir, "redis.id"))

	stored := must(filepath.Glob("testdata/redis*"))
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		clear(values)
		require.NoError(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "keys.json"))), &values))
		copyFile(t, filepath.Join(dir, "redis.id"), identityPath)
		require.NoError(t, client.FlushDB(ctx).Err())
		require.NoError(t, client.MSet(ctx, values).Err())
		assert.Equal(t, sampleValue, must(readSampleValue(t, openStore)))

		require.NoError(t, client.FlushDB(ctx).Err())
		_, err := readSampleValue(t, openStore)
		assert.ErrorIs(t, err, store.ErrStateLost)
	}
}
