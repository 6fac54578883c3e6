package genkit_test

import (
	"encoding/json"
	"testing"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/adapters/genkitguard"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/interlocktest"
	"github.com/interlock/interlock/internal/testutil/workload"
)

// BenchmarkShapesRun times a tool with and without the guard, since Genkit's own
// encoding and validation cannot be left out. A call hashes its arguments three times.
func BenchmarkShapesRun(b *testing.B) {
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("allow", interceptors.AllowAll())
	g := guard.New(emitter, interlocktest.NewBuilder())
	unguarded := ai.NewTool("save", "Saves.", func(*ai.ToolContext, map[string]any) (string, error) { return "saved", nil })
	guarded, err := genkitguard.Define(genkit.Init(b.Context()), g, unguarded)
	require.NoError(b, err)
	for name, tool := range map[string]ai.Tool{"unguarded": unguarded, "guarded": guarded} {
		b.Run(name, func(b *testing.B) {
			workload.RunShapes(b, 3, func(b *testing.B, p workload.Payload) func() {
				var input map[string]any
				require.NoError(b, json.Unmarshal(p.JSON, &input))
				return func() {
					output, err := tool.RunRaw(b.Context(), input)
					require.NoError(b, err)
					require.Equal(b, "saved", output)
				}
			})
		})
	}
}
