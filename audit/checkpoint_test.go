package audit

import (
	"bytes"
	"crypto/ed25519"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/guard"
)

func TestSigningAgainAcceptsWhatVerificationAccepts(t *testing.T) {
	_, checkpoints := buildSignedEntries(t)
	line := checkpoints[checkpointSize:]
	publicKey := ed25519.PublicKey(fuzzKey[ed25519.SeedSize:])
	expected, valid := parseCheckpoint(line, publicKey)
	require.True(t, valid)
	actual, valid := parseOwnCheckpoint(line, fuzzKey)
	require.True(t, valid)
	require.Equal(t, expected, actual)

	_, valid = parseOwnCheckpoint(line, ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize)))
	require.False(t, valid, "another key")
	for index := range line {
		altered := bytes.Clone(line)
		altered[index] ^= 1
		_, expected := parseCheckpoint(altered, publicKey)
		_, actual := parseOwnCheckpoint(altered, fuzzKey)
		require.Equal(t, expected, actual, "byte %d", index)
	}
}

func TestCheckpointSyncsWhatWasAppendedAfterTheLastSync(t *testing.T) {
	path, r := tempLogPath(t), newTestRecord("c")
	cfg := Config{Path: path, CheckpointEvery: time.Hour}
	l, other := mustOpenLog(t, cfg), mustOpenLog(t, cfg)
	require.NoError(t, l.Write(t.Context(), r))
	require.EqualValues(t, 1, l.out.synced.Load().last.index)

	for index, writer := range []*Log{l, other} {
		require.NoError(t, writer.WriteOutcome(t.Context(), guard.Outcome{Status: guard.Succeeded}))
		require.NoError(t, l.checkpoint(false))
		require.EqualValues(t, 2+index, l.out.synced.Load().last.index)
	}
	require.NoError(t, l.Close())
	require.True(t, l.out.synced.Load().last.closing)
	require.EqualValues(t, 4, mustVerify(t, path).Covered)
}
