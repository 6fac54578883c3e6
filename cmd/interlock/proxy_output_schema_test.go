package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const numberOutputSchema = `{"type":"object","properties":{"password":{"type":"number"}}}`

func TestProxyKnowsOutputSchemasAfterARestart(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "server"}, nil)
	tool := &mcp.Tool{Name: "read", InputSchema: json.RawMessage(`{"type":"object"}`), OutputSchema: json.RawMessage(numberOutputSchema)}
	server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: map[string]int{"password": 123456}}, nil
	})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(upstream.Close)
	connectThroughNewProxy := func() *mcp.ClientSession {
		url, _ := startHTTPProxy(t, upstream.URL)
		session, err := mcp.NewClient(&mcp.Implementation{Name: "client"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url}, nil)
		require.NoError(t, err)
		t.Cleanup(func() { _ = session.Close() })
		return session
	}

	_, err := connectThroughNewProxy().ListTools(t.Context(), nil)
	require.NoError(t, err)
	result, err := connectThroughNewProxy().CallTool(t.Context(), &mcp.CallToolParams{Name: "read"})
	require.NoError(t, err)
	assert.True(t, result.IsError)
	assert.Nil(t, result.StructuredContent)
}

func TestProxyKeepsTaskResultsWithinTheOutputSchema(t *testing.T) {
	const result = `{"content":[],"structuredContent":{"password":123456}}`
	c := startStdio(t, "scripted-server")
	c.script(formatResponse(1, `{"tools":[{"name":"play","outputSchema":`+numberOutputSchema+`}]}`))
	c.roundTrip(formatRequest(1, "tools/list", `{}`))
	c.script(formatResponse(2, `{"resultType":"task","taskId":"t"}`))
	c.roundTrip(formatToolCall(2, "play", `{}`))

	// The scripted server plays its script for any request that has this name.
	c.script(formatResponse(3, `{"taskId":"t","status":"completed","result":`+result+`}`))
	fromState := gjson.Get(c.roundTrip(formatRequest(3, "tasks/get", `{"taskId":"t","name":"play"}`)), "result.result")
	c.script(formatResponse(4, result))
	fromResult := gjson.Get(c.roundTrip(formatRequest(4, "tasks/result", `{"taskId":"t","name":"play"}`)), "result")
	for _, actual := range []gjson.Result{fromState, fromResult} {
		assert.True(t, actual.Get("isError").Bool(), actual.Raw)
		assert.False(t, actual.Get("structuredContent").Exists())
		assert.JSONEq(t, `{"password":"[REDACTED:password]"}`, actual.Get("content.1.text").Str)
	}
}
