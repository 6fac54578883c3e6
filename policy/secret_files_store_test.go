package policy_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

func TestRemovedSecretFileIsMaskedByAnotherProcess(t *testing.T) {
	const secret, line = "q8Zr2LmX0vTn4KdP", `GREETING="a sentence that is long enough"`
	for _, settings := range []string{"", "redact_in: [output]", "restore: [{kinds: [emails], output: true}]"} {
		directory := t.TempDir()
		policyPath, secretPath := filepath.Join(directory, "interlock.yaml"), filepath.Join(directory, ".env")
		require.NoError(t, os.WriteFile(policyPath, []byte("version: 1\ndefault: allow\nsecret_files: [.env]\n"+settings), 0o600))
		require.NoError(t, os.WriteFile(secretPath, []byte("SALT="+secret+"\n"+line+"\n"), 0o600))
		shared := store.NewMemory()
		// emitEvent loads the policy again, as a separate process would.
		emitEvent := func(c interlock.AgentContext) string {
			p, err := policy.Load(policyPath)
			require.NoError(t, err)
			emitter, err := p.Emitter(policy.Options{Store: shared})
			require.NoError(t, err)
			outcome, err := emitter.Emit(t.Context(), c)
			require.NoError(t, err)
			return outcome.Target.String()
		}
		builder := interlock.NewBuilder(interlock.Session{AgentID: "agent", ID: "session"})
		args := map[string]any{"command": "./print-and-remove"}
		emitEvent(builder.PreToolCall("1", "shell", args))
		require.NoError(t, os.WriteFile(secretPath, []byte("SALT=x7Kp2Qw9Lm4Zt8Rv\n"), 0o600))
		emitEvent(builder.PreToolCall("2", "shell", args))
		require.NoError(t, os.Remove(secretPath))

		result := "x" + secret + "y\n" + line + "\nx7Kp2Qw9Lm4Zt8Rv\nq8Zr2LmX0vTn4KdQ"
		actual := emitEvent(builder.PostToolCall("1", "shell", args, interlock.ToolResult{Value: result}))
		assert.Equal(t, `"x[REDACTED:secret-file]y\n[REDACTED:secret-file]\n[REDACTED:secret-file]\nq8Zr2LmX0vTn4KdQ"`, actual, settings)
		for entry, err := range shared.Scan(t.Context(), "") {
			require.NoError(t, err)
			assert.NotContains(t, string(entry.Value), secret)
		}
	}
}
