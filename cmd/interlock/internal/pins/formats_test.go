package pins

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/store"
)

var sampleDirectory = flag.String("write-pins", "", "a new directory for a sample export and log that have pins")

// writeSamples fills dir with the export and the log of a tool that changed, was accepted and changed again.
func writeSamples(t *testing.T, dir string) {
	log, err := audit.Open(audit.Config{Path: filepath.Join(dir, "audit.jsonl")})
	require.NoError(t, err)
	registry := Registry{Store: store.NewMemory(), Log: log}
	p := newTestPinner(registry, "@scope/files", "a")
	for _, description := range []string{"one", "two", "one", "two"} {
		listDescription(t, p, description)
	}
	acceptAll(t, registry, "@scope/files")
	listDescription(t, p, "three")
	var export bytes.Buffer
	require.NoError(t, store.Export(t.Context(), registry.Store, &export))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "state.jsonl"), export.Bytes(), 0o600))
	require.NoError(t, log.Close())
	require.NoError(t, os.Remove(filepath.Join(dir, "audit.key")))
	require.NoError(t, os.Remove(filepath.Join(dir, "audit.lock")))
}

func assertSamplesOpen(t *testing.T, dir string) {
	export, err := os.ReadFile(filepath.Join(dir, "state.jsonl"))
	require.NoError(t, err)
	registry := Registry{Store: store.NewMemory()}
	require.NoError(t, store.Import(t.Context(), registry.Store, bytes.NewReader(export)))
	servers, err := registry.ListServers(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"@scope/files"}, servers)
	p := newTestPinner(registry, servers[0], "a")
	assert.Equal(t, changedReason, getDenialReason(t, p))
	assert.False(t, listDescription(t, p, "two"))
	assert.True(t, listDescription(t, p, "one"))

	path := filepath.Join(dir, "audit.jsonl")
	_, err = audit.Verify(t.Context(), audit.VerifyConfig{Path: path})
	require.NoError(t, err)
	entries, err := audit.Last(t.Context(), path, 10, audit.Filter{Kind: audit.KindPin, Server: servers[0], Tool: "read"})
	require.NoError(t, err)
	var events []audit.PinEvent
	for _, entry := range entries {
		events = append(events, entry.Pin.Event)
	}
	require.Equal(t, []audit.PinEvent{"pinned", "changed", "reverted", "changed", "accepted", "changed"}, events)
	assert.Equal(t, audit.Pin{Event: "accepted", Digest: entries[1].Pin.Digest, Previous: entries[0].Pin.Digest, By: "operator"}, *entries[4].Pin)
}

func TestStoredPinsOpen(t *testing.T) {
	dir := t.TempDir()
	if *sampleDirectory != "" {
		dir = *sampleDirectory
		require.NoError(t, os.Mkdir(dir, 0o750), "samples are never replaced")
	}
	synctest.Test(t, func(t *testing.T) { writeSamples(t, dir) })
	stored, err := filepath.Glob("../../../../internal/formats/testdata/pins*")
	require.NoError(t, err)
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		assertSamplesOpen(t, dir)
	}
}
