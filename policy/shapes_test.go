package policy_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/testutil/workload"
	"github.com/interlock/interlock/policy"
)

func newShapesEmitter(b *testing.B, text string) *interlock.Emitter {
	path := filepath.Join(b.TempDir(), "interlock.yaml")
	require.NoError(b, os.WriteFile(path, []byte(text), 0o600))
	p, err := policy.Load(path)
	require.NoError(b, err)
	emitter, err := p.Emitter(policy.Options{})
	require.NoError(b, err)
	return emitter
}

// BenchmarkShapesArguments evaluates large arguments by each kind of rule.
func BenchmarkShapesArguments(b *testing.B) {
	const rules = `version: 1
default: allow
rules:
  - {name: files, paths: ["~/.ssh/**", "**/.env"], action: deny}
  - {name: pushes, commands: [git push], action: deny}
  - {name: sites, domains: ["*.bad.test"], action: deny}
  - {name: secrets, contains: [secrets], action: warn}
  - {name: large, when: has(args.amount) && args.amount > 100, action: ask}
`
	for _, c := range [][2]string{{"evaluate", rules}, {"set", rules + "  - {name: cap, set: {limit: 50}}\n"}} {
		b.Run(c[0], func(b *testing.B) {
			emitter, session := newShapesEmitter(b, c[1]), interlock.NewBuilder(interlock.Session{AgentID: "bench"})
			workload.RunShapes(b, 2, func(b *testing.B, p workload.Payload) func() {
				return func() {
					_, err := emitter.Emit(b.Context(), session.PreToolCall("call-1", "tool", p.JSON))
					require.NoError(b, err)
				}
			})
		})
	}
}

// BenchmarkShapesResults masks large results with every detector.
func BenchmarkShapesResults(b *testing.B) {
	benchmarkResults(b, "version: 1\nredact: [secrets, cards, emails, phones, ssns, ibans]\n")
}

// BenchmarkShapesRestorableResults gives each secret a numbered placeholder, and stores it in memory.
func BenchmarkShapesRestorableResults(b *testing.B) {
	benchmarkResults(b, "version: 1\nrestore:\n  - {kinds: [secrets], tools: [write], arguments: [content]}\n")
}

func benchmarkResults(b *testing.B, policyText string) {
	emitter := newShapesEmitter(b, policyText)
	session := interlock.NewBuilder(interlock.Session{AgentID: "bench"})
	workload.RunShapes(b, 2, func(b *testing.B, p workload.Payload) func() {
		return func() {
			_, err := emitter.Emit(b.Context(), session.PostToolCall("call-1", "tool", nil, interlock.ToolResult{Value: p.JSON}))
			require.NoError(b, err)
		}
	})
}
