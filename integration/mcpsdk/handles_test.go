package mcpsdk

import (
	"context"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
)

func TestMaskingKeepsInputRequestIDs(t *testing.T) {
	const first, second = "confirm ann@mail.test", "confirm bob@mail.test"
	g, _ := newGuard(interlock.Config{}, interceptors.Mask(interceptors.Detect(interceptors.Emails)))
	options := &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		assert.Equal(t, "Write to [REDACTED:email]?", req.Params.Message)
		return &mcp.ElicitResult{Action: "decline"}, nil
	}}
	session := fixture{side: "server", transport: "memory", options: options}.connect(t, g,
		func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if req.Params.InputResponses == nil {
				question := &mcp.ElicitParams{Message: "Write to ann@mail.test?"}
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{first: question, second: question}}, nil
			}
			assert.Contains(t, req.Params.InputResponses, first)
			assert.Contains(t, req.Params.InputResponses, second)
			return textResult("done"), nil
		})
	result := call(t, session, nil)
	require.False(t, result.IsError)
	assert.Equal(t, "done", getText(result))
}
