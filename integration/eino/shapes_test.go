package eino_test

import (
	"context"
	"testing"

	"github.com/cloudwego/eino/compose"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/adapters/einoguard"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/interlocktest"
	"github.com/interlock/interlock/internal/testutil/workload"
)

// BenchmarkShapesInvoke times the middleware with no node or tool. The payload
// is both the arguments and the result's text, so it is hashed five times.
func BenchmarkShapesInvoke(b *testing.B) {
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("allow", interceptors.AllowAll())
	g := guard.New(emitter, interlocktest.NewBuilder())
	middleware := einoguard.Wrap(g, compose.ToolsNodeConfig{}).ToolCallMiddlewares[0]
	invoke := middleware.Invokable(func(_ context.Context, input *compose.ToolInput) (*compose.ToolOutput, error) {
		return &compose.ToolOutput{Result: input.Arguments}, nil
	})
	workload.RunShapes(b, 5, func(b *testing.B, p workload.Payload) func() {
		input := &compose.ToolInput{Name: "echo", Arguments: string(p.JSON)}
		return func() {
			output, err := invoke(b.Context(), input)
			require.NoError(b, err)
			require.Equal(b, len(p.JSON), len(output.Result))
		}
	})
}
