package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/internal/testutil/clitest"
	"github.com/interlock/interlock/store"
	"github.com/interlock/interlock/store/embedded"
)

// BenchmarkHookProcess runs the two hook processes of one "git status" under the
// coding-agent preset, on a new state and on one with many log entries and store
// keys. They alternate with an empty Go program, so that all run under the same load.
func BenchmarkHookProcess(b *testing.B) {
	const largeItemCount = 500_000
	empty := buildEmptyProgram(b)
	options := project(b)
	require.Zero(b, clitest.Run(b, options, "init", "--preset", "coding-agent").Status)
	states := []struct {
		metricPrefix, dir string
		itemCount         int
		pre, post         processTimes
	}{
		{dir: b.TempDir()},
		{metricPrefix: "large-", dir: b.TempDir(), itemCount: largeItemCount},
	}
	for _, state := range states {
		fillLog(b, filepath.Join(state.dir, "audit.jsonl"), state.itemCount)
		fillStore(b, filepath.Join(state.dir, "state.db"), state.itemCount)
	}

	var baseline processTimes
	callCount := 0
	measureHook := func(times *processTimes, stateDir, members string) {
		options.Stdin = fmt.Sprintf(`{"session_id":"s","cwd":%q,"tool_name":"Bash","tool_input":{"command":"git status"},"tool_use_id":"call_%d",%s}`,
			options.Dir, callCount, members)
		baseline.measureRun(b, exec.Command(empty))
		output := times.measureRun(b, clitest.Command(b, options, "hook", "claude", "--root", options.Dir, "--state", stateDir))
		require.Empty(b, output, "the hook has no objection")
	}
	for b.Loop() {
		callCount++
		for index := range states {
			state := &states[index]
			measureHook(&state.pre, state.dir, `"hook_event_name":"PreToolUse"`)
			measureHook(&state.post, state.dir, `"hook_event_name":"PostToolUse","tool_response":{"stdout":"On branch main\nnothing to commit","stderr":""}`)
		}
	}

	b.ReportMetric(0, "ns/op")
	for _, state := range states {
		state.pre.reportMedians(b, state.metricPrefix+"pre-", &baseline)
		state.post.reportMedians(b, state.metricPrefix+"post-", &baseline)
		report, err := audit.Verify(b.Context(), audit.VerifyConfig{Path: filepath.Join(state.dir, "audit.jsonl")})
		require.NoError(b, err)
		require.GreaterOrEqual(b, report.Covered, int64(state.itemCount+2*callCount))
	}
}

// BenchmarkHookLargeCall runs the two hook processes of a call that writes a file
// of source text, which the result repeats.
func BenchmarkHookLargeCall(b *testing.B) {
	empty := buildEmptyProgram(b)
	options := project(b)
	require.Zero(b, clitest.Run(b, options, "init", "--preset", "coding-agent").Status)
	for _, sizeKiB := range []int{100, 1024, 10 * 1024} {
		b.Run(fmt.Sprint(sizeKiB, "KiB"), func(b *testing.B) {
			const line = `\tif err := write(\"name\", value); err != nil {\n`
			content := strings.Repeat(line, sizeKiB<<10/len(line))
			call := fmt.Sprintf(`{"session_id":"s","tool_name":"Write","tool_use_id":"1","tool_input":{"file_path":"a.go","content":"%s"}`, content)
			var baseline, pre, post processTimes
			measureHook := func(times *processTimes, event string) {
				options.Stdin = event
				baseline.measureRun(b, exec.Command(empty))
				require.Empty(b, times.measureRun(b, clitest.Command(b, options, "hook", "claude")), "the hook has no objection")
			}
			for b.Loop() {
				measureHook(&pre, call+"}")
				measureHook(&post, call+`,"tool_response":{"content":"`+content+`"}}`)
			}
			b.ReportMetric(0, "ns/op")
			pre.reportMedians(b, "pre-", &baseline)
			post.reportMedians(b, "post-", &baseline)
		})
	}
}

// fillLog writes entryCount denials, which need no sync, to a new log at path.
func fillLog(b *testing.B, path string, entryCount int) {
	log, err := audit.Open(audit.Config{Path: path})
	require.NoError(b, err)
	record := interlock.Record{Point: interlock.PreToolCall, Mode: interlock.Enforce, Verdict: interlock.Verdict{Decision: interlock.DecisionDeny}}
	for range entryCount {
		require.NoError(b, log.Write(b.Context(), record))
	}
	require.NoError(b, log.Close())
}

// fillStore writes keyCount values to a new store at path.
func fillStore(b *testing.B, path string, keyCount int) {
	s, err := embedded.Open(path)
	require.NoError(b, err)
	keys := make([]string, keyCount)
	for index := range keys {
		keys[index] = store.Key("session-start", "claude", strconv.Itoa(index))
	}
	require.NoError(b, s.Update(b.Context(), keys, func(entries []store.Entry) error {
		for index := range entries {
			entries[index].Set([]byte("2027-01-04T12:00:00Z"), time.Hour)
		}
		return nil
	}))
	require.NoError(b, s.Close())
}
