package main

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

const pushRules = `rules:
  - {name: pushes, commands: [git push], action: ask}
  - {name: releases, commands: [git push origin main], action: ask, approvers: 2}`

// approveEdit has two approvers replace the command of the request with id.
func (f *hookFixture) approveEdit(id, command string) {
	f.runCommand("approvals", "approve", id, "--by", "first", "--edit", `{"command":"`+command+`"}`)
	f.runCommand("approvals", "approve", id, "--by", "second", "--revision", "1")
}

// requireRewrite requires that the hook replaces call's command, and does not prompt.
func (f *hookFixture) requireRewrite(call hookCall, expectedCommand string) {
	f.t.Helper()
	actual := f.runPre(call)
	require.Zero(f.t, actual.Status, "%+v", actual)
	require.Contains(f.t, actual.Stdout, expectedCommand)
	require.NotContains(f.t, actual.Stdout, `"ask"`)
}

func TestHookRunsAnApprovedEditWithoutAnotherPrompt(t *testing.T) {
	forEachHost(t, func(t *testing.T, host string) {
		f := newHookFixture(t, host, pushRules)
		call := newShellCall("git push origin main")
		f.approveEdit(parseRequestID(t, f.runPre(call)), "git push origin dev")
		f.requireRewrite(call, "git push origin dev")
		f.runPost(hookCall{id: call.id, args: jsonObject{"command": "git push origin dev"}}, "done")
		assert.Contains(t, f.runCommand("approvals", "history"), "succeeded")
		f.requireDenial(f.runPre(call), "approval_pending")
	})
}

func TestTwoInstallationsShareAnEditThatMatchesOtherRules(t *testing.T) {
	for _, test := range []struct{ host, original, edited string }{
		{"codex", "git push origin dev", "git push origin main"},
		{"claude", "git push origin main", "git push origin dev"},
	} {
		t.Run(test.host, func(t *testing.T) {
			forEachOrder(t, test.host, pushRules, pushRules, func(t *testing.T, first, second *hookFixture) {
				call := newShellCall(test.original)
				id := parseRequestID(t, first.runPre(call))
				require.Equal(t, id, parseRequestID(t, second.runPre(call)))
				first.approveEdit(id, test.edited)
				call.id = "retry"
				first.requireRewrite(call, test.edited)
				second.requireRewrite(call, test.edited)
				call.id = "repeat"
				assert.False(t, isAllowedByBoth(first, second, call))
			})
		})
	}
}

func TestServeEvaluatesAnEditAsTheHookThatAskedWould(t *testing.T) {
	f := newHookFixture(t, "gemini", pushRules+"\n  - {name: deletes, tools: [shell], commands: [rm], action: deny}")
	id := parseRequestID(t, f.runPre(newShellCall("git push")))
	options := clitest.Options{Dir: f.root}
	token := addToken(t, options, "approver", "on-call")
	s := startService(t, options)
	const body = `{"revision":0,"edit":{"command":"rm a"}}`
	_, check := s.send(token, "/v1/approvals/"+id+"/check", body)
	assert.Equal(t, "deny", check.Get("decision").Str, check.Raw)
	status, response := s.send(token, "/v1/approvals/"+id+"/approve", body)
	assert.Equal(t, http.StatusUnprocessableEntity, status, response.Raw)
}
