package mcpgo_test

import (
	"context"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/adapters/mcpgoguard"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/interlocktest"
	"github.com/interlock/interlock/internal/testutil/workload"
)

// BenchmarkShapesTaskTool times the wrapper of a tool with no server. The payload
// is both the arguments and the result's text, so it is hashed five times.
func BenchmarkShapesTaskTool(b *testing.B) {
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("allow", interceptors.AllowAll())
	g := guard.New(emitter, interlocktest.NewBuilder())
	workload.RunShapes(b, 5, func(b *testing.B, p workload.Payload) func() {
		task := &mcp.CreateTaskResult{Content: []mcp.Content{mcp.NewTextContent(string(p.JSON))}}
		handle := mcpgoguard.WrapTaskTool(g, func(context.Context, mcp.CallToolRequest) (*mcp.CreateTaskResult, error) { return task, nil })
		request := mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "echo", RawArguments: p.JSON}}
		return func() {
			result, err := handle(b.Context(), request)
			require.NoError(b, err)
			require.False(b, result.IsError)
		}
	})
}
