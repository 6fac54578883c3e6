//go:build linux

package soak

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// hookKillInterval is the mean number of hook processes for each one that is killed.
const hookKillInterval = 6

var errHookKilled = errors.New("the hook was killed")

// setUpHook starts coding agents that share one state directory. Killing one kills its running hooks.
func setUpHook(r *run) func(int) *node {
	r.callers, r.sharesSessions = []string{"claude", "codex", "gemini", "copilot", "qwen"}, true
	state := r.newState()
	r.t.Cleanup(func() {
		killedCount := 0
		for _, c := range r.listCompletedCalls() {
			if strings.Contains(c.text, errHookKilled.Error()) {
				killedCount++
			}
		}
		r.t.Logf("%d hooks killed", killedCount)
		assert.Positive(r.t, killedCount, "no hook was killed")
	})
	return func(int) *node {
		p := startProcess(r.t, exec.Command(os.Args[0], "agent", r.command, r.policy, state, r.toolsURL))
		url := receiveFrom(p, p.urls)
		return &node{p, url, r.newSender(func(c call) (string, error) { return postCall(url, c) })}
	}
}

// A hookRunner runs "interlock hook" as a coding agent does. It is safe for concurrent use.
type hookRunner struct {
	command, policy, state string
	lastDuration           atomic.Int64 // of a hook that was not killed
}

// serveAgent is a program that stands in for each coding agent, with onFailure set to block.
func serveAgent(command, policyFile, state, tools string) error {
	h := &hookRunner{command: command, policy: policyFile, state: state}
	return serveCalls(func(_ context.Context, c call) (string, error) {
		arguments := c.formatArguments()
		output, isBlocked, err := h.runHook(c, "pre", arguments, "")
		if err != nil || isBlocked {
			return output, err
		}
		for _, path := range []string{"hookSpecificOutput.updatedInput", "hookSpecificOutput.tool_input", "modifiedArgs"} {
			arguments = cmp.Or(gjson.Get(output, path).Raw, arguments)
		}
		toolResponse, err := post(tools, "", formatToolCall(c.tool, arguments))
		if err != nil {
			return "", err
		}
		output, _, err = h.runHook(c, "post", arguments, toolResponse)
		return cmp.Or(output, toolResponse), err
	})
}

// formatEvent returns the event of c's coding agent. toolResponse is empty before the tool.
func formatEvent(c call, arguments, toolResponse string) string {
	members := fmt.Sprintf(`"session_id":"shared","tool_name":%q,"tool_input":%s`, c.tool, arguments)
	responseField := "tool_response"
	switch c.caller {
	case "copilot":
		members = fmt.Sprintf(`"sessionId":"shared","toolName":%q,"toolArgs":%q`, c.tool, arguments)
		responseField = "toolResult"
	case "claude", "codex", "qwen":
		members += fmt.Sprintf(`,"tool_use_id":%q`, c.tool)
	}
	if toolResponse != "" {
		members += fmt.Sprintf(`,%q:%s`, responseField, toolResponse)
	}
	return "{" + members + "}"
}

// runHook returns the standard output of one hook process, and whether its exit status
// blocks. It kills some processes at a random time, and then returns errHookKilled.
func (h *hookRunner) runHook(c call, phase, arguments, toolResponse string) (output string, isBlocked bool, err error) {
	root := filepath.Dir(h.policy)
	cmd := exec.Command(h.command, "hook", c.caller, "--event", phase, "--policy", h.policy, "--state", h.state, "--root", root)
	cmd.Env = []string{"HOME=" + root, "GORACE=atexit_sleep_ms=0"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var stdout bytes.Buffer
	// startProcess finds a crash or a race in this process's standard error.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(formatEvent(c, arguments, toolResponse)), &stdout, os.Stderr
	startTime := time.Now()
	if err := cmd.Start(); err != nil {
		return "", false, err
	}
	if rand.IntN(hookKillInterval) == 0 {
		timer := time.AfterFunc(rand.N(time.Duration(h.lastDuration.Load()+1)), func() { _ = cmd.Process.Kill() }) // it may have exited
		defer timer.Stop()
	}
	err = cmd.Wait()
	if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return "", false, errHookKilled
	}
	h.lastDuration.Store(int64(time.Since(startTime)))
	isBlocked = cmd.ProcessState.ExitCode() == 2
	if err != nil && (!isBlocked || stdout.Len() == 0) {
		panic(fmt.Sprintf("%s ended without a response: %v", cmd, err))
	}
	return stdout.String(), isBlocked, nil
}
