package fantasy_test

import (
	"context"
	"testing"

	"charm.land/fantasy"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/adapters/fantasyguard"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/interlocktest"
	"github.com/interlock/interlock/internal/testutil/workload"
)

// rawEchoTool returns its arguments without decoding them.
type rawEchoTool struct{ fantasy.AgentTool }

func (rawEchoTool) Info() fantasy.ToolInfo { return fantasy.ToolInfo{Name: "echo"} }

func (rawEchoTool) Run(_ context.Context, call fantasy.ToolCall) (fantasy.ToolResponse, error) {
	return fantasy.NewTextResponse(call.Input), nil
}

// BenchmarkShapesRun times the wrapper with no agent. The payload is both the
// arguments and the result's text, so it is hashed five times.
func BenchmarkShapesRun(b *testing.B) {
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("allow", interceptors.AllowAll())
	g := guard.New(emitter, interlocktest.NewBuilder())
	tool := fantasyguard.Wrap(g, rawEchoTool{})[0]
	workload.RunShapes(b, 5, func(b *testing.B, p workload.Payload) func() {
		call := fantasy.ToolCall{Name: "echo", Input: string(p.JSON)}
		return func() {
			response, err := tool.Run(b.Context(), call)
			require.NoError(b, err)
			require.Equal(b, len(p.JSON), len(response.Content))
		}
	})
}
