package mcpgoguard

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/adapters/internal/toolcall"
	"github.com/interlock/interlock/internal/mcpcall"
	"github.com/interlock/interlock/internal/mcpwire"
)

// endToolCall ends call with result, and returns the result to send.
func endToolCall(ctx context.Context, call *mcpcall.Call, request mcp.CallToolRequest, result mcp.CallToolResult) (mcp.CallToolResult, error) {
	getOutputSchema := sync.OnceValue(func() string {
		return mcpcall.FindOutputSchema(request.Params.Name, func(cursor string) string { return listTools(ctx, request.Params.Meta, cursor) })
	})
	return toolcall.EndWithDecoder(call.Call, result, result.IsError, func(value interlock.Value) (mcp.CallToolResult, error) {
		repaired, err := mcpcall.RepairRewrite(result, value, getOutputSchema)
		if err != nil {
			return mcp.CallToolResult{}, err
		}
		return decodeToolResult(repaired)
	})
}

// listTools returns a page of the tools of ctx's server and session as JSON, or "" after a
// failure. Unlike GetTool, a request also finds task tools and a session's tools.
func listTools(ctx context.Context, meta *mcp.Meta, cursor string) string {
	s := server.ServerFromContext(ctx)
	if s == nil {
		return ""
	}
	params := struct {
		Meta   *mcp.Meta `json:"_meta,omitempty"`
		Cursor string    `json:"cursor,omitempty"`
	}{meta, cursor}
	request, err := json.Marshal(map[string]any{"jsonrpc": mcp.JSONRPC_VERSION, "id": rand.Text(), "method": mcpwire.ListTools, "params": params})
	if err != nil {
		return ""
	}
	response, _ := s.HandleMessage(ctx, request).(mcp.JSONRPCResponse)
	page, _ := json.Marshal(response.Result) // nil on an error, with which no client can list the tools either
	return string(page)
}

func decodeToolResult(value interlock.Value) (mcp.CallToolResult, error) {
	var result mcp.CallToolResult
	err := result.UnmarshalJSON([]byte(value.String()))
	if err != nil || result.Content == nil {
		return mcp.CallToolResult{}, toolcall.ErrTypeMismatch
	}
	return result, nil
}
