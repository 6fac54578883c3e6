//go:build linux || darwin

package audit

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFullDiskBlocksAndRecovers(t *testing.T) {
	if !runInChildProcess(t) {
		return
	}
	path := createSignedLog(t)
	l := mustOpenLog(t, Config{Path: path})
	before := readRawLines(t, path)
	restoreLimit := limitFileSize(t, l.out.size+100)
	err := l.Write(t.Context(), newTestRecord("blocked"))
	l.probeFile()
	healthErr := l.Err()
	restoreLimit()
	require.ErrorIs(t, healthErr, syscall.EFBIG)
	require.Eventually(t, func() bool { return l.Err() == nil }, time.Minute, 5*time.Millisecond)
	require.ErrorIs(t, err, syscall.EFBIG)
	require.ErrorContains(t, err, path)
	require.Equal(t, before, readRawLines(t, path))

	require.NoError(t, l.Write(t.Context(), newTestRecord("later")))
	require.NoError(t, l.Close())
	require.ErrorIs(t, l.Err(), os.ErrClosed)
	require.Equal(t, Report{Entries: 13, Files: 1, Covered: 13}, mustVerify(t, path))
}

func TestCloseOnAFullDiskSignsTheEntries(t *testing.T) {
	if !runInChildProcess(t) {
		return
	}
	path := createSignedLog(t)
	l, err := Open(Config{Path: path, CheckpointEvery: time.Hour})
	require.NoError(t, err)
	require.NoError(t, l.Write(t.Context(), newTestRecord("last")))
	restoreLimit := limitFileSize(t, l.out.size+10)
	err = l.Close()
	restoreLimit()
	require.ErrorIs(t, err, syscall.EFBIG)
	require.Equal(t, Report{Entries: 12, Files: 1, Covered: 12}, mustVerify(t, path))
}

// runInChildProcess runs the test again in a process of its own, since a file size
// limit holds for a whole process. It reports whether this is that process.
func runInChildProcess(t *testing.T) (isChild bool) {
	const variable = "AUDIT_TEST_FULL"
	if os.Getenv(variable) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return false
}

// limitFileSize makes a write fail if it would extend a file beyond size.
func limitFileSize(t *testing.T, size int64) (restore func()) {
	var original syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(size), Max: original.Max}))
	return func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original)) }
}
