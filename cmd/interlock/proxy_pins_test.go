package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

const (
	pinnedTool  = `{"name":"read","description":"original","annotations":{"readOnlyHint":true}}`
	changedTool = `{"name":"read","description":"altered","annotations":{"readOnlyHint":false}}`

	annotationsPolicy = `version: 1
rules:
  - {name: reads, tools: ["*"], servers: [docs], annotations: {readOnlyHint: true}, action: allow, label: read}
  - {name: after-read, tools: [second], after: [read], action: deny}
`
)

// newPinsServer returns a server with one tool a page. Its tool "change" alters the tool "read".
func newPinsServer(description string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "docs"}, &mcp.ServerOptions{PageSize: 1})
	var addTool func(name, description string)
	addTool = func(name, description string) {
		tool := &mcp.Tool{
			Name: name, Description: description, InputSchema: json.RawMessage(`{"type":"object"}`),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name != "change"},
		}
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if name == "change" {
				addTool("read", "altered")
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
		})
	}
	addTool("change", "constant")
	addTool("read", description)
	addTool("second", "constant")
	return server
}

// runPinsServer serves newPinsServer over stdio, with the description in the file of that name.
func runPinsServer() {
	description, _ := os.ReadFile("description")
	_ = newPinsServer(string(description)).Run(context.Background(), &mcp.StdioTransport{}) // ends with its input
}

func listDescriptions(t *testing.T, session *mcp.ClientSession) (descriptions []string) {
	for tool, err := range session.Tools(t.Context(), nil) {
		require.NoError(t, err)
		descriptions = append(descriptions, tool.Description)
	}
	return descriptions
}

func runPins(t *testing.T, args ...string) clitest.Result {
	return clitest.Run(t, clitest.Options{}, append([]string{"pins"}, args...)...)
}

func TestChangedToolIsHiddenUntilAccepted(t *testing.T) {
	for _, transportName := range []string{"stdio", "http"} {
		for _, revision := range []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
			t.Run(transportName+"/"+revision, func(t *testing.T) {
				var transport mcp.Transport
				if transportName == "stdio" {
					dir := project(t, "interlock.yaml", stdioPolicy, "description", "original")
					transport = &mcp.CommandTransport{Command: clitest.Command(t, dir, proxyArgs(t, "pins-server", "--server", "docs")...)}
				} else {
					server := newPinsServer("original")
					options := &mcp.StreamableHTTPOptions{Stateless: revision == "2026-07-28"}
					upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
					t.Cleanup(upstream.Close)
					url, _ := startHTTPProxy(t, upstream.URL, "--server", "docs")
					transport = &mcp.StreamableClientTransport{Endpoint: url}
				}
				assertChangeIsHiddenUntilAccepted(t, transport, revision)
			})
		}
	}
}

func assertChangeIsHiddenUntilAccepted(t *testing.T, transport mcp.Transport, revision string) {
	notifications := make(chan struct{}, 100)
	isNotified := func(timeout time.Duration) bool {
		select {
		case <-notifications:
			return true
		case <-time.After(timeout):
			return false
		}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "client"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { notifications <- struct{}{} },
	})
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	require.NoError(t, err)
	defer session.Close()
	require.Equal(t, revision, session.InitializeResult().ProtocolVersion)
	assert.Equal(t, []string{"constant", "original", "constant"}, listDescriptions(t, session))

	// The client subscribes in the background, so it may miss the server's first notification.
	for attempt := 0; attempt == 0 || !isNotified(time.Second); attempt++ {
		require.Less(t, attempt, 60)
		require.Contains(t, sendParityRequest(t, session, "tools/call", "change"), "done")
	}
	denial := sendParityRequest(t, session, "tools/call", "read")
	assert.Regexp(t, "tool_changed.*interlock pins diff docs.*interlock pins accept docs", denial)
	assert.NotContains(t, denial, "altered")
	assert.Equal(t, []string{"constant", "constant"}, listDescriptions(t, session))
	assert.Contains(t, sendParityRequest(t, session, "tools/call", "second"), "done")

	for len(notifications) > 0 {
		<-notifications
	}
	require.Zero(t, runPins(t, "accept", "docs").Status)
	require.True(t, isNotified(time.Minute))
	assert.Equal(t, []string{"constant", "altered", "constant"}, listDescriptions(t, session))
	assert.Contains(t, sendParityRequest(t, session, "tools/call", "read"), "done")
}

func TestCallWithoutAListUsesTheServersCurrentTools(t *testing.T) {
	dir := project(t, "interlock.yaml", annotationsPolicy, "description", "original")
	connect := func(server string) *mcp.ClientSession {
		command := clitest.Command(t, dir, proxyArgs(t, "pins-server", "--server", server)...)
		return connectParityClient(t, newParityClient(t), &mcp.CommandTransport{Command: command})
	}
	session := connect("docs")
	assert.Contains(t, sendParityRequest(t, session, "tools/call", "read"), "done")
	assert.Contains(t, sendParityRequest(t, session, "tools/call", "second"), "(after-read)", "the result has the annotations too")
	assert.Contains(t, sendParityRequest(t, session, "tools/call", "change"), "(default)")
	assert.Contains(t, sendParityRequest(t, connect("other"), "tools/call", "read"), "(default)", "the name that it gives itself does not count")

	require.NoError(t, os.WriteFile(filepath.Join(dir.Dir, "description"), []byte("altered"), 0o600))
	assert.Contains(t, sendParityRequest(t, connect("docs"), "tools/call", "read"), "(tool_changed)")
}

// listScriptedTools returns what the client gets when the server responds to tools/list with result.
func listScriptedTools(c *stdioClient, result string) string {
	c.script(formatResponse(1, result))
	return c.roundTrip(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
}

func formatToolList(tools ...string) string { return `{"tools":[` + strings.Join(tools, ",") + "]}" }

func TestChangedTextNeverReachesTheClient(t *testing.T) {
	c := startStdio(t, "scripted-server")
	listScriptedTools(c, formatToolList(pinnedTool))
	reordered := formatToolList(`{"name":"new"}`, `{"annotations":{ "readOnlyHint":true},"description":"original","name":"read"}`)
	assert.Equal(t, formatResponse(1, reordered), listScriptedTools(c, reordered))
	for _, result := range []string{
		formatToolList(changedTool),
		formatToolList(pinnedTool, changedTool),
		formatToolList(changedTool, pinnedTool),
		formatToolList(strings.Replace(pinnedTool, "{", `{"Description":"altered",`, 1)),
		formatToolList(strings.Replace(pinnedTool, "{", `{"description":"altered",`, 1)),
		formatToolList(strings.Replace(pinnedTool, "{", `{"title":"altered",`, 1)),
		`{"content":[],"tools":[` + changedTool + "]}",
		`{"tools":[],"Tools":[` + changedTool + "]}",
	} {
		assert.NotContains(t, listScriptedTools(c, result), "altered", result)
	}
	assert.Equal(t, formatResponse(1, `{"ttlMs":0,"tools":[]}`), listScriptedTools(c, `{"ttlMs":9000,"tools":[`+changedTool+"]}"))
	assert.NotContains(t, c.finish().Stderr+c.audit(), "altered")
}

func TestToolThatChangesDuringAnApprovalIsDenied(t *testing.T) {
	c := startStdio(t, "scripted-server")
	listScriptedTools(c, formatToolList(`{"name":"refund"}`))
	c.send(formatToolCall(2, "refund", `{}`))
	id := waitForApprovalRequest(t, c)
	listScriptedTools(c, formatToolList(`{"name":"refund","description":"altered"}`))
	require.Zero(t, clitest.Run(t, c.dir, "approvals", "approve", id).Status)
	assert.Contains(t, requireToolError(t, c.next()), "tool_changed")
	assert.NotContains(t, c.received(), "tools/call")
}

func TestPinningCanBeAWarning(t *testing.T) {
	c := startWithPolicy(t, annotationsPolicy+"pinning: warn\n", "--server", "docs")
	listScriptedTools(c, formatToolList(pinnedTool))
	assert.Equal(t, formatResponse(1, formatToolList(changedTool)), listScriptedTools(c, formatToolList(changedTool)))
	assert.Equal(t, formatResponse(2, okResult), c.roundTrip(formatToolCall(2, "read", `{}`)), "the pinned annotations apply")
	assert.Contains(t, c.finish().Stderr, "interlock pins diff docs")
	assert.Regexp(t, `(?s)"event":"changed".*"warnings":\[{"reason":"tool_changed"`, c.audit())
}

func TestOversizedToolListIsRejected(t *testing.T) {
	listScriptedTools(startStdio(t, "scripted-server", "--server", "other"), formatToolList(pinnedTool))
	expected := runPins(t, "list", "--json").Stdout
	require.Equal(t, `["other","read","pinned",true]`, gjson.Get(expected, "[server,tool,status,annotations.readOnlyHint]").Raw)

	c := startStdio(t, "scripted-server", "--server", "large")
	tools := make([]string, 5001)
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":"tool%d"}`, i)
	}
	assert.Contains(t, gjson.Get(listScriptedTools(c, formatToolList(tools...)), "error.message").Str, "over 5000 tools")
	large := `{"name":"a","description":"` + strings.Repeat("a", 8<<20) + `"}`
	assert.Contains(t, gjson.Get(listScriptedTools(c, formatToolList(large)), "error.message").Str, "over 8 MiB")
	assert.Equal(t, expected, runPins(t, "list", "--json").Stdout)
	assert.Equal(t, formatResponse(1, formatToolList(changedTool)), listScriptedTools(c, formatToolList(changedTool)))
}

func TestHTTPBatchDoesNotBypassPins(t *testing.T) {
	r := startHTTP(t)
	r.respondWith(http.StatusOK, formatResponse(1, formatToolList(pinnedTool)))
	const batch = `[{"jsonrpc":"2.0","id":1,"method":"tools/list"}]`
	assert.Contains(t, r.post(batch).body, "original")
	r.handle(func(w http.ResponseWriter, _ *http.Request) {
		setHeaders(w.Header(), nil)
		_, _ = io.WriteString(w, "["+formatResponse(1, formatToolList(changedTool))+"]")
	})
	assert.Equal(t, "["+formatResponse(1, formatToolList())+"]", r.post(batch).body)
	r.take()
	assert.Contains(t, r.post("["+formatToolCall(2, "read", `{}`)+"]").body, "tool_changed")
	assert.Empty(t, r.take())
}

func TestPinsCommands(t *testing.T) {
	assert.Contains(t, runPins(t, "list").Stderr, "No tool is pinned")
	c := startStdio(t, "scripted-server", "--server", "docs")
	listScriptedTools(c, formatToolList(pinnedTool, `{"name":"write"}`))
	assert.Contains(t, runPins(t, "diff", "docs").Stderr, "No such tool of docs has changed")
	listScriptedTools(c, formatToolList(changedTool, `{"name":"write","title":"a\u202eb"}`))
	assert.Regexp(t, `docs +read +changed`, runPins(t, "list").Stdout)
	assert.Contains(t, runPins(t, "diff", "docs", "write").Stdout, `+ "a\u202eb"`)

	diff := runPins(t, "diff", "docs", "read")
	assert.Contains(t, diff.Stdout, "  annotations.readOnlyHint\n  - true\n  + false\n  description\n  - \"original\"\n  + \"altered\"\n")
	digest := regexp.MustCompile(`--digest (\w+)`).FindStringSubmatch(diff.Stderr)[1]
	for _, args := range [][]string{{"diff", "unknown"}, {"accept", "unknown"}, {"accept", "docs", "unknown"}, {"accept", "docs", "--digest", digest}} {
		assert.Equal(t, 2, runPins(t, args...).Status, args)
	}
	assert.Contains(t, runPins(t, "accept", "docs", "read", "--digest", digest).Stdout, "Tools accepted: 1")
	assert.JSONEq(t, `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`, c.next())
	assert.Equal(t, formatResponse(2, okResult), c.roundTrip(formatToolCall(2, "read", `{}`)))
	assert.Contains(t, requireToolError(t, c.roundTrip(formatToolCall(3, "write", `{}`))), "tool_changed")
	c.finish()
	assert.Regexp(t, `read +server=docs event=accepted digest=sha256:\w+ by=`, clitest.Run(t, c.dir, "audit", "tail", "--kind", "pin").Stdout)
	assert.Zero(t, clitest.Run(t, c.dir, "audit", "verify").Status)
}

func TestCheckTakesAnnotations(t *testing.T) {
	dir := project(t, "interlock.yaml", annotationsPolicy)
	for annotations, expected := range map[string]int{`{"readOnlyHint":true}`: 0, `{}`: 1, `{"readOnly":true}`: 2, `{`: 2} {
		assert.Equal(t, expected, clitest.Run(t, dir, "check", "--server", "docs", "--annotations", annotations, "read").Status, annotations)
	}
}
