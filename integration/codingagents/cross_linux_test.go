package codingagents

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Copilot also runs the hooks in a project's .claude settings.
func TestCopilotIsUnaffectedByAnInstallationForClaude(t *testing.T) {
	t.Parallel()
	f := newFixture(t, copilot)
	f.runInterlock(t, "install", "claude")
	f.runInterlock(t, "install", "copilot")
	s := f.startSession(t)
	assert.Contains(t, s.runShell(t, "expr 12000 + 345"), "12345")
	assert.Contains(t, s.runShell(t, "touch .env.local"), "credential-files")
	s.finish(t)
	assert.NotContains(t, f.runInterlock(t, "audit", "tail"), "agent=claude")
}
