package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/cmd/interlock/internal/hook"
	"github.com/interlock/interlock/internal/filelock"
	"github.com/interlock/interlock/internal/testutil/clitest"
)

func TestHookBlocksMalformedEvents(t *testing.T) {
	forEachHost(t, func(t *testing.T, host string) {
		f := newHookFixture(t, host, "")
		valid := f.encodeEvent(newShellCall("ls"), nil)
		for event, expected := range map[string]string{
			"":                   "empty",
			"[]":                 "not a JSON object",
			"{}":                 "has no string",
			valid[:len(valid)-1]: "not valid JSON",
			valid + valid:        "not valid JSON",
			strings.Replace(valid, `{"command":"ls"}`, `{"command":"ls","command":"rm"}`, 1): "not valid JSON",
			strings.Replace(valid, `{"command":"ls"}`, `7`, 1):                               "has no object",
			f.encodeEvent(newShellCall("ls"), new("output")):                                 "--event is pre",
		} {
			f.requireDenial(f.runEvent("pre", event), expected)
		}
	})
}

func TestHookBlocksAndWithholdsWithoutAPolicy(t *testing.T) {
	forEachHost(t, func(t *testing.T, host string) {
		f := newHookFixture(t, host, "rulez: []")
		call := newShellCall("ls")
		f.requireDenial(f.runPre(call), "interlock.yaml:3")
		actual := f.runPost(call, "private text")
		assert.Contains(t, f.getReplacement(actual), "withheld")
		assert.NotContains(t, actual.Stdout, "private text")
		assert.Equal(t, host == "codex" || host == "gemini", actual.Status == 2, "only these withhold with status 2")

		require.NoError(t, os.Remove(filepath.Join(f.root, "interlock.yaml")))
		f.requireDenial(f.runPre(call), "interlock init")
	})
}

func TestHookWithholdsInTheShapeOfAClaudeTool(t *testing.T) {
	f := newHookFixture(t, "claude", "rulez: []")
	actual := f.runEvent("post", `{"tool_name":"Grep","tool_input":{},"tool_response":{"mode":"content","numFiles":1,"filenames":["a"],"content":"b"}}`)
	assert.JSONEq(t, `{"mode":"content","numFiles":0,"filenames":[],"content":""}`, gjson.Get(actual.Stdout, "hookSpecificOutput.updatedToolOutput").Raw)
	assert.Equal(t, gjson.False, gjson.Get(f.runEvent("post", "{").Stdout, "continue").Type)
}

func TestHookMasksOutputThatEndsInHalfASurrogatePair(t *testing.T) {
	f := newHookFixture(t, "qwen", "redact: [secrets]")
	event := strings.ReplaceAll(f.encodeEvent(newShellCall("ls"), new(hookSecretURL+" END")), "END", `\ud83d`)
	assert.Equal(t, "postgres://app:[REDACTED:password]@db.test/app \ufffd", f.getReplacement(f.runEvent("post", event)))
}

func TestHookBlocksAtItsTimeout(t *testing.T) {
	f := newHookFixture(t, "claude", "limits: [{name: rate, tools: [shell], max: 100, window: 1h}]")
	f.requireAllowed(newShellCall("ls")) // its charge creates the store
	f.flags = append(f.flags, "--timeout", "200ms")

	t.Run("open input", func(t *testing.T) {
		command := f.newCommand("pre", "")
		_, err := command.StdinPipe()
		require.NoError(t, err)
		stdout, _ := command.Output()
		assert.True(t, hook.IsDenial("claude", command.ProcessState.ExitCode(), stdout))
		assert.Contains(t, string(stdout), "timeout")
	})

	lock, err := os.OpenFile(filepath.Join(clitest.State(t), "state.db-lock"), os.O_RDWR, 0)
	require.NoError(t, err)
	defer func() { _ = lock.Close() }()
	require.NoError(t, filelock.Lock(lock, filelock.Exclusive))
	f.requireDenial(f.runPre(newShellCall("ls")), "blocked")
}

type panickingReader struct{}

func (panickingReader) Read([]byte) (int, error) { panic("unreadable") }

func TestHookBlocksAfterAPanic(t *testing.T) {
	actual := hook.Run(t.Context(), hook.Config{Host: "codex", Timeout: 1 << 40}, panickingReader{})
	assert.True(t, hook.IsDenial("codex", actual.Status, actual.Stdout))
	assert.Contains(t, actual.Stderr, "panic: unreadable")
}
