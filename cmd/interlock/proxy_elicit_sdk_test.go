package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

const (
	requestRevision = "2025-11-25" // elicitation is a request to the client
	roundsRevision  = "2026-07-28" // elicitation is an input_required result
)

const elicitPolicy = `version: 1
default: allow
rules:
  - {name: reviewed, tools: [echo, confirm, refund], action: ask}
  - {name: pair, tools: [status], action: ask, approvers: 2}
  - {name: operators, tools: [other], action: ask, queue_only: true}
  - {name: private, paths: ["/srv/private/**"], action: ask}
limits:
  - {name: once, tools: [confirm], max: 1}
`

// An elicitFixture is a client of the Go SDK that reaches the parity server through the proxy.
type elicitFixture struct {
	t        *testing.T
	session  *mcp.ClientSession
	actions  chan string // the user's, for the next elicitations
	messages chan string // of the elicitations so far
	progress chan string // the messages of progress notifications
}

func newElicitFixture(t *testing.T, transportName, revision string, flags ...string) *elicitFixture {
	f := &elicitFixture{t: t, actions: make(chan string, 10), messages: make(chan string, 100), progress: make(chan string, 100)}
	client := mcp.NewClient(&mcp.Implementation{Name: "client"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			f.messages <- req.Params.Message
			select {
			case action := <-f.actions:
				return &mcp.ElicitResult{Action: action}, nil
			default:
				t.Errorf("unexpected elicitation: %s", req.Params.Message)
				return &mcp.ElicitResult{Action: "cancel"}, nil
			}
		},
		ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
			f.progress <- req.Params.Message
		},
	})
	dir := project(t, "interlock.yaml", elicitPolicy)
	var transport mcp.Transport = &mcp.CommandTransport{Command: clitest.Command(t, dir, proxyArgs(t, "parity-server", flags...)...)}
	if transportName == "http" {
		server := newParityServer()
		options := &mcp.StreamableHTTPOptions{Stateless: revision == roundsRevision}
		upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
		t.Cleanup(upstream.Close)
		url, _ := startHTTPProxy(t, upstream.URL, append(flags, "--policy", filepath.Join(dir.Dir, "interlock.yaml"))...)
		transport = &mcp.StreamableClientTransport{Endpoint: url}
	}
	var err error
	f.session, err = client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.session.Close() })
	require.Equal(t, revision, f.session.InitializeResult().ProtocolVersion)
	return f
}

// callTool returns the text of the result. The user responds with actions, which must all be used.
func (f *elicitFixture) callTool(name string, arguments map[string]any, actions ...string) string {
	f.t.Helper()
	for _, action := range actions {
		f.actions <- action
	}
	params := &mcp.CallToolParams{Name: name, Arguments: arguments}
	params.SetProgressToken("token")
	result, err := f.session.CallTool(f.t.Context(), params)
	require.NoError(f.t, err)
	require.Empty(f.t, f.actions)
	return result.Content[0].(*mcp.TextContent).Text
}

func (f *elicitFixture) readAudit() string {
	text, err := os.ReadFile(filepath.Join(clitest.State(f.t), "audit.jsonl"))
	require.NoError(f.t, err)
	return string(text)
}

func runInEachElicitMode(t *testing.T, test func(t *testing.T, transportName, revision string)) {
	for _, transportName := range []string{"stdio", "http"} {
		for _, revision := range []string{requestRevision, roundsRevision} {
			t.Run(transportName+"_"+revision, func(t *testing.T) { test(t, transportName, revision) })
		}
	}
}

func TestProxyAsksForApprovalInTheClient(t *testing.T) {
	runInEachElicitMode(t, func(t *testing.T, transportName, revision string) {
		flags := []string{"--wait", "5m"}
		if transportName == "http" {
			flags = append(flags, "--approve-in", "client")
		}
		f := newElicitFixture(t, transportName, revision, flags...)
		arguments := map[string]any{"order": 7, "key": stdioSecret, "note": "a\u202e\n"}
		assert.Equal(t, "done", f.callTool("echo", arguments, "accept"))
		message := <-f.messages
		for _, expected := range []string{"Tool: echo", "Rule: reviewed", `"order": 7`, "[REDACTED:github-token]", `"a\u202e\n"`} {
			assert.Contains(t, message, expected)
		}
		assert.NotContains(t, message, stdioSecret)

		// The approval is spent, so the same call asks again.
		assert.Contains(t, f.callTool("echo", arguments, "cancel"), "approval_pending")
		assert.Contains(t, f.callTool("echo", arguments, "decline"), "approval_rejected")
		assert.Contains(t, f.callTool("echo", arguments), "declined")
		audit := f.readAudit()
		assert.Equal(t, 1, strings.Count(audit, `"post_tool_call"`), audit)
		assert.Contains(t, audit, `"approved"`)
		assert.Contains(t, audit, `"rejected"`)
		assert.Contains(t, audit, "MCP client")

		// The server's own rounds follow, with one approval and one charge.
		assert.Equal(t, "done", f.callTool("confirm", nil, "accept"))

		f.actions <- "accept"
		_, err := f.session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "file:///srv/private/a"})
		require.NoError(t, err)
		assert.Empty(t, f.actions)
	})
}

func TestProxyReportsProgressWhileTheQueueDecides(t *testing.T) {
	runInEachElicitMode(t, func(t *testing.T, transportName, revision string) {
		f := newElicitFixture(t, transportName, revision, "--wait", "5m", "--approve-in", "client")
		for tool, approvers := range map[string][]string{"other": {"first"}, "status": {"first", "second"}} {
			f.requireQueueApproval(tool, approvers...)
		}
	})
}

func TestProxyDoesNotAskTheClientUnlessEnabled(t *testing.T) {
	runInEachElicitMode(t, func(t *testing.T, transportName, revision string) {
		flags := []string{"--wait", "5m"}
		if transportName == "stdio" {
			flags = append(flags, "--approve-in", "queue")
		}
		newElicitFixture(t, transportName, revision, flags...).requireQueueApproval("echo", "first")
	})
}

// requireQueueApproval calls tool, and has approvers approve it after a progress notification.
func (f *elicitFixture) requireQueueApproval(tool string, approvers ...string) {
	result := make(chan string, 1)
	go func() {
		defer close(result)
		result <- f.callTool(tool, nil)
	}()
	dir := project(f.t, "interlock.yaml", elicitPolicy)
	id := ""
	for message := range f.progress {
		id = gjson.Get(clitest.Run(f.t, dir, "approvals", "list", "--json").Stdout, "id").Str
		if id != "" && strings.Contains(message, "interlock approvals approve "+id) { // not an earlier call's
			break
		}
	}
	for _, approver := range approvers {
		require.Zero(f.t, clitest.Run(f.t, dir, "approvals", "approve", id, "--by", approver).Status)
	}
	assert.Equal(f.t, "done", <-result)
	assert.Empty(f.t, f.messages)
}
