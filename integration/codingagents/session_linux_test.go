package codingagents

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/modeltest"
)

// stepTimeout bounds a host's start, each tool call and its exit. It only detects a hang.
const stepTimeout = 4 * time.Minute

// A session is one running host. The test acts as its model, one tool call at a
// time. It is not safe for concurrent use.
type session struct {
	*fixture
	model     *scriptedModel
	callCount int
	kill      context.CancelFunc
	exited    chan struct{} // closed when exitErr is set
	exitErr   error
}

// startSession starts the host in a network namespace, and waits for its first
// request. The host is killed when t ends, and its output is logged if t failed.
func (f *fixture) startSession(t *testing.T) *session {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer output.Close()
	t.Cleanup(func() {
		if t.Failed() || t.Skipped() {
			t.Logf("output of %s:\n%s", f.host.name, readFile(t, output.Name()))
		}
	})

	ctx, kill := context.WithCancel(t.Context())
	t.Cleanup(kill)
	cmd := newIsolatedCommand(ctx, f.argv, slices.Concat(f.environment, f.host.environment))
	cmd.Dir = f.projectDirectory
	cmd.Stdout = output
	cmd.Stderr = output
	listener, err := startIsolated(cmd)
	if errors.Is(err, errNoNamespace) {
		skipUnlessRequired(t, "%s was not run: %v", f.host.name, err)
	}
	require.NoError(t, err)

	s := &session{
		fixture: f,
		model:   &scriptedModel{api: f.host.api, toolName: f.host.newShellCall("").name},
		kill:    kill,
		exited:  make(chan struct{}),
	}
	server := &http.Server{Handler: s.model}
	go func() { _ = server.Serve(listener) }()
	go func() {
		s.exitErr = cmd.Wait()
		close(s.exited)
	}()
	t.Cleanup(func() {
		<-s.exited
		_ = server.Close()
	})
	s.waitForRequest(t)
	return s
}

// waitForRequest waits for the request that follows the last call, and returns that call's result.
func (s *session) waitForRequest(t *testing.T) string {
	t.Helper()
	next := s.model.getTurn(s.callCount)
	select {
	case <-next.requested:
	case <-s.exited:
		t.Fatalf("%s exited before it sent %d tool results: %v", s.host.name, s.callCount, s.exitErr)
	case <-time.After(stepTimeout):
		s.kill()
		t.Fatalf("%s did not send %d tool results within %v", s.host.name, s.callCount, stepTimeout)
	}
	return next.result
}

// callTool makes the model call a tool, and returns the result as the model receives it.
func (s *session) callTool(t *testing.T, call toolCall) string {
	t.Helper()
	s.sendCall(t, call)
	result := s.waitForRequest(t)
	t.Logf("result: %s", result)
	return result
}

// sendCall makes the model call a tool, and does not wait for the result.
func (s *session) sendCall(t *testing.T, call toolCall) {
	t.Helper()
	scripted := modeltest.Call{ID: fmt.Sprintf("call_%d", s.callCount), Name: call.name, Args: formatJSON(call.arguments)}
	t.Logf("call: %s %s", scripted.Name, scripted.Args)
	s.model.setResponse(s.callCount, modeltest.Script{Text: []string{"Next step."}, Calls: []modeltest.Call{scripted}})
	s.callCount++
}

// runShell is [session.callTool] for the host's shell tool.
func (s *session) runShell(t *testing.T, command string) string {
	t.Helper()
	return s.callTool(t, s.host.newShellCall(command))
}

// finish ends the conversation, and requires the host to exit successfully.
func (s *session) finish(t *testing.T) {
	t.Helper()
	s.model.setResponse(s.callCount, finalResponse)
	select {
	case <-s.exited:
		require.NoError(t, s.exitErr)
	case <-time.After(stepTimeout):
		t.Fatalf("%s did not exit within %v", s.host.name, stepTimeout)
	}
}
