package main

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runConcurrently starts a pre-tool process of each fixture for each call, and
// returns how many calls all of the fixtures allowed.
func runConcurrently(t *testing.T, calls []hookCall, fixtures ...*hookFixture) (allowedCount int) {
	commands := make([][]*exec.Cmd, len(calls))
	for i, call := range calls {
		for _, f := range fixtures {
			commands[i] = append(commands[i], f.newCommand("pre", f.encodeEvent(call, nil)))
		}
	}
	for _, group := range commands {
		for _, command := range group {
			command.Stderr = new(strings.Builder)
			require.NoError(t, command.Start())
		}
	}
	for _, group := range commands {
		isAllowed := true
		for _, command := range group {
			if command.Wait() != nil {
				isAllowed = false
				assert.Equal(t, 2, command.ProcessState.ExitCode())
				assert.Contains(t, fmt.Sprint(command.Stderr), "(budget)")
			}
		}
		if isAllowed {
			allowedCount++
		}
	}
	return allowedCount
}

func TestFortyHookProcessesSpendExactlyABudgetOfFive(t *testing.T) {
	for _, host := range []string{"claude", "gemini"} {
		t.Run(host, func(t *testing.T) {
			f := newHookFixture(t, host, "limits: [{name: budget, max: 5}]")
			var calls []hookCall
			for i := range 40 {
				// Calls of one tool would wait for each other before they reach the store.
				calls = append(calls, hookCall{id: fmt.Sprint(i), tool: fmt.Sprint("tool", i%20), args: jsonObject{}})
			}
			assert.Equal(t, 5, runConcurrently(t, calls, f))
			assert.Contains(t, f.runCommand("audit", "verify"), "Intact")
			assert.Equal(t, 40, strings.Count(f.readAuditLog(), `"pre_tool_call"`))
		})
	}
}

func TestTwoInstallationsChargeEachCallOnce(t *testing.T) {
	const limit = "limits: [{name: budget, max: 5}]"
	for _, host := range []string{"claude", "gemini"} {
		t.Run(host, func(t *testing.T) {
			projectHook := newHookFixture(t, host, limit)
			var calls []hookCall
			for i := range 10 {
				calls = append(calls, newShellCall(fmt.Sprint("echo ", i)))
			}
			assert.Equal(t, 5, runConcurrently(t, calls, projectHook, projectHook.addUserInstallation(limit)))
		})
	}
}

// forEachOrder runs test with the project's hook first, and with the user's first.
func forEachOrder(t *testing.T, host, projectPolicy, userPolicy string, test func(t *testing.T, first, second *hookFixture)) {
	for _, firstScope := range []string{"project", "user"} {
		t.Run(firstScope, func(t *testing.T) {
			first := newHookFixture(t, host, projectPolicy)
			second := first.addUserInstallation(userPolicy)
			if firstScope == "user" {
				first, second = second, first
			}
			test(t, first, second)
		})
	}
}

// isAllowedByBoth runs the two hooks in order, as a host would for one call.
func isAllowedByBoth(first, second *hookFixture, call hookCall) bool {
	firstStatus := first.runPre(call).Status
	return second.runPre(call).Status == 0 && firstStatus == 0
}

func TestTwoInstallationsEnforceTheLowerLimitAndRefundDenials(t *testing.T) {
	const projectPolicy = "limits: [{name: budget, max: 2}]\nrules: [{name: pushes, commands: [git push], action: deny}]"
	const userPolicy = "limits: [{name: budget, max: 9}]\nrules: [{name: deletes, commands: [rm], action: deny}]"
	forEachOrder(t, "gemini", projectPolicy, userPolicy, func(t *testing.T, first, second *hookFixture) {
		var actual []bool
		for _, command := range []string{"git push", "rm a", "ls", "ls", "ls"} {
			actual = append(actual, isAllowedByBoth(first, second, newShellCall(command)))
		}
		assert.Equal(t, []bool{false, false, true, true, false}, actual)
	})
}

func TestTwoInstallationsShareOneApproval(t *testing.T) {
	const rule = "rules: [{name: pushes, commands: [git push], action: ask}]"
	forEachOrder(t, "codex", rule, rule, func(t *testing.T, first, second *hookFixture) {
		call := newShellCall("git push")
		id := parseRequestID(t, first.runPre(call))
		require.Equal(t, id, parseRequestID(t, second.runPre(call)))
		first.runCommand("approvals", "approve", id)
		call.id = "retry"
		assert.True(t, isAllowedByBoth(first, second, call))
		call.id = "repeat"
		assert.False(t, isAllowedByBoth(first, second, call))
	})
}

func TestTwoInstallationsCombineTheirMasks(t *testing.T) {
	forEachOrder(t, "claude", "redact: [emails]", "redact: [cards]", func(t *testing.T, first, second *hookFixture) {
		call := newShellCall("cat orders")
		require.True(t, isAllowedByBoth(first, second, call))
		for _, f := range []*hookFixture{first, second} {
			assert.Equal(t, "[REDACTED:email] [REDACTED:card]", f.getReplacement(f.runPost(call, "ana@corp.org 4242 4242 4242 4242")))
		}
	})
}

func TestTwoInstallationsEvaluateEachOthersRewrites(t *testing.T) {
	const projectPolicy = `limits: [{name: budget, max: 1}]
rules:
  - {name: accepted, commands: [make], set: {command: make -n}}
  - {name: denied, commands: [sync], set: {command: git push}}
  - {name: conflicting, commands: [ls], set: {command: ls -a}}`
	const userPolicy = `rules:
  - {name: pushes, commands: [git push], action: deny}
  - {name: long, commands: [ls], set: {command: ls -l}}`
	forEachOrder(t, "gemini", projectPolicy, userPolicy, func(t *testing.T, first, second *hookFixture) {
		assert.False(t, isAllowedByBoth(first, second, newShellCall("sync")))
		assert.False(t, isAllowedByBoth(first, second, newShellCall("ls")))
		assert.True(t, isAllowedByBoth(first, second, newShellCall("make")))
	})
}
