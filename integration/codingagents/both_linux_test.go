package codingagents

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProjectAndGlobalInstallationTogether(t *testing.T) {
	t.Parallel()
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			f := newFixture(t, h)
			global := f.installGlobally(t)
			global.extendPolicy(t, `
  - {name: global-rule, commands: [touch global.marker], action: deny, message: The global policy denies it.}
patterns: {badge: 'EMP-\d{6}'}
`)
			project := f.installInProject(t)
			project.extendPolicy(t, testRules+`
limits:
  - {name: budget, tools: [shell], cost: 'args.command.contains("budget.marker") ? 1 : 0', max: 2, message: The budget is spent.}
`)
			writeFile(t, global.policyPath, strings.Replace(readFile(t, global.policyPath), "redact: [secrets]", "redact: [badge]", 1))
			s := f.startSession(t)

			t.Run("global policy denies", func(t *testing.T) {
				assert.Contains(t, s.runShell(t, "touch global.marker"), "The global policy denies it.")
				assert.NoFileExists(t, s.getPath("global.marker"))
			})
			t.Run("project policy denies", func(t *testing.T) { testDeniedCalls(t, s, project) })
			t.Run("rewrite takes effect", func(t *testing.T) { testRewrite(t, s, project) })
			t.Run("both policies mask", func(t *testing.T) {
				writeFile(t, s.getPath("both.txt"), "public text\nEMP-123456\npostgres://app:s3cr3tPassw0rd@db.test/app\n")
				assert.Contains(t, s.runShell(t, "cat both.txt"), "public text")
				assert.False(t, s.model.hasReceived("EMP-123456"), "the model received what the global policy masks")
				assert.False(t, s.model.hasReceived("s3cr3tPassw0rd"), "the model received what the project's policy masks")
			})
			t.Run("one approval permits one retry", func(t *testing.T) { testTwoApprovers(t, s, project) })
			t.Run("call is charged once", func(t *testing.T) {
				s.runShell(t, "echo 1 >> budget.marker")
				s.runShell(t, "echo 2 >> budget.marker")
				assert.Contains(t, s.runShell(t, "echo 3 >> budget.marker"), "The budget is spent.")
				assert.Equal(t, "1\n2\n", readFile(t, s.getPath("budget.marker")))
			})
			s.finish(t)
			f.runInterlock(t, "audit", "verify")
			f.runInterlock(t, "doctor")
		})
	}
}
