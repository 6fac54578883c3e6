package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/cmd/interlock/internal/hook"
	"github.com/interlock/interlock/internal/testutil/clitest"
)

func TestHookAcceptsEveryRecordedEvent(t *testing.T) {
	paths, err := filepath.Glob(testdata(t, "hook-payloads/*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	options := project(t, "interlock.yaml", hookPolicyHeader+"redact: [secrets]\n")
	for _, path := range paths {
		event, err := os.ReadFile(path)
		require.NoError(t, err)
		host, _, _ := strings.Cut(filepath.Base(path), "-")
		options.Stdin = "\ufeff" + string(event) + "\r\n"
		assert.Equal(t, clitest.Result{}, clitest.Run(t, options, "hook", host), path)
	}
}

func TestHookDeniesAndRewritesInEachDialect(t *testing.T) {
	const nestedDenial = `{"decision":"block","reason":R,"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":R}}`
	const nestedRewrite = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":A}}`
	expected := map[string]struct{ denial, rewrite string }{
		"claude":  {nestedDenial, nestedRewrite},
		"codex":   {nestedDenial, `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":A}}`},
		"gemini":  {`{"decision":"deny","reason":R}`, `{"hookSpecificOutput":{"hookEventName":"BeforeTool","tool_input":A}}`},
		"copilot": {`{"permissionDecision":"deny","permissionDecisionReason":R}`, `{"modifiedArgs":A}`},
		"qwen":    {nestedDenial, nestedRewrite},
	}
	forEachHost(t, func(t *testing.T, host string) {
		f := newHookFixture(t, host, `rules:
  - {name: pushes, tools: [shell], commands: [git push], action: deny}
  - {name: dry, tools: [shell], commands: [make], set: {command: make -n}}
limits: [{name: serial, tools: [shell], concurrent: 1}]`)
		denied := f.runPre(newShellCall("git push"))
		f.requireDenial(denied, "(pushes)")
		assert.JSONEq(t, strings.ReplaceAll(expected[host].denial, ":R", fmt.Sprintf(":%q", strings.TrimSpace(denied.Stderr))), denied.Stdout)

		// The slot is released whether the result has the original or the rewritten arguments.
		for _, reported := range []string{"make", "make -n"} {
			call := newShellCall("make")
			rewritten := f.runPre(call)
			require.Zero(t, rewritten.Status, rewritten.Stderr)
			assert.JSONEq(t, strings.Replace(expected[host].rewrite, ":A", `:{"command":"make -n"}`, 1), rewritten.Stdout)
			f.requireDenial(f.runPre(newShellCall("ls")), "(serial)")
			call.args["command"] = reported
			assert.Equal(t, clitest.Result{}, f.runPost(call, "done"))
		}
		f.requireAllowed(newShellCall("ls"))
		assert.Equal(t, 2, strings.Count(f.readAuditLog(), `"succeeded"`))
	})
}

func TestHookMasksLabelsAndStops(t *testing.T) {
	forEachHost(t, func(t *testing.T, host string) {
		f := newHookFixture(t, host, `redact: [secrets]
rules:
  - {name: web, commands: [curl], label: untrusted}
  - {name: after-web, commands: [git push], after: [untrusted], action: deny}`)
		f.requireAllowed(newShellCall("git push"))
		download := newShellCall("curl docs.test")
		f.requireAllowed(download)
		actual := f.runPost(download, "url: "+hookSecretURL)
		assert.Zero(t, actual.Status)
		assert.Contains(t, f.getReplacement(actual), "url: postgres://app:[REDACTED:password]@db.test/app")
		assert.NotContains(t, actual.Stdout+actual.Stderr+f.readAuditLog(), hookPassword)
		f.requireDenial(f.runPre(newShellCall("git push")), "(after-web)")

		f.runCommand("stop")
		f.requireDenial(f.runPre(newShellCall("ls")), "(stopped)")
	})
}

func TestHookMatchesCommonAndMCPNames(t *testing.T) {
	const rules = `rules:
  - {name: reads, tools: [read_file], action: deny}
  - {name: writes, tools: [write_file], action: deny}
  - {name: edits, tools: [edit_file], action: deny}
  - {name: searches, tools: [search_files], action: deny}
  - {name: fetches, tools: [fetch], action: deny}
  - {name: own, tools: [get-sum], servers: [my-demo], action: deny}
  - {name: qualified, tools: [mcp__other__*, other-*], action: deny}`
	const mcpTool = "mcp__my-demo__get-sum"
	toolsByHost := map[string]map[string]string{
		"claude":  {"Read": "reads", "Write": "writes", "Edit": "edits", "Grep": "searches", "WebFetch": "fetches", mcpTool: "own", "mcp__other__x": "qualified"},
		"codex":   {"apply_patch": "writes", mcpTool: "own"},
		"gemini":  {"read_many_files": "reads", "replace": "edits", "glob": "searches", "web_fetch": "fetches"},
		"copilot": {"view": "reads", "create": "writes", "edit": "edits", "rg": "searches", "my-demo-get-sum": "own", "other-x": "qualified"},
		"qwen":    {"read_file": "reads", "edit": "edits", mcpTool: "own"},
	}
	forEachHost(t, func(t *testing.T, host string) {
		f := newHookFixture(t, host, rules, ".mcp.json", `{"mcpServers": {"my-demo": {}}}`)
		for tool, rule := range toolsByHost[host] {
			f.requireDenial(f.runPre(hookCall{id: "1", tool: tool, args: jsonObject{}}), "("+rule+")")
		}
	})
	claude := newHookFixture(t, "claude", rules)
	claude.requireAllowed(hookCall{id: "1", tool: "mcp__notes__Read", args: jsonObject{}})
	gemini := newHookFixture(t, "gemini", rules)
	event := `{"tool_name":"mcp_my-demo_get-sum","tool_input":{},"mcp_context":{"server_name":"my-demo","tool_name":"get-sum"}}`
	gemini.requireDenial(gemini.runEvent("pre", event), "(own)")
}

func TestHookEvaluatesGeminiDirectoriesAndPrompts(t *testing.T) {
	f := newHookFixture(t, "gemini", `rules:
  - {name: config, paths: [deploy/app.yaml], action: deny}
  - {name: hosts, domains: [blocked.test], action: deny}`)
	for _, name := range []string{"dir_path", "directory"} {
		f.requireDenial(f.runPre(hookCall{args: jsonObject{"command": "echo > app.yaml", name: "deploy"}}), "(config)")
	}
	f.requireDenial(f.runPre(hookCall{tool: "web_fetch", args: jsonObject{"prompt": "Compare https://docs.test/a with HTTPS://blocked.test, briefly"}}), "(hosts)")
	f.requireAllowed(hookCall{tool: "web_fetch", args: jsonObject{"prompt": "Does https://docs.test/a mention blocked.test?"}})
}

var approvalCommandPattern = regexp.MustCompile(`interlock approvals approve (\w+)`)

// parseRequestID returns the request that a denial tells the user to approve.
func parseRequestID(t *testing.T, denial clitest.Result) string {
	match := approvalCommandPattern.FindStringSubmatch(denial.Stdout)
	require.NotNil(t, match, "%+v", denial)
	return match[1]
}

func TestHookAsksThroughThePromptOrTheQueue(t *testing.T) {
	forEachHost(t, func(t *testing.T, host string) {
		f := newHookFixture(t, host, `rules:
  - {name: pushes, commands: [git push], action: ask, message: Check the branch.}
  - {name: releases, commands: [npm publish], action: ask, approvers: 2}
  - {name: images, commands: [docker push], action: ask, queue_only: true}`)
		f.requireDenial(f.runPre(newShellCall("docker push")), "interlock approvals approve")
		f.requireDenial(f.runPre(newShellCall("npm publish")), "interlock approvals approve")

		push := newShellCall("git push")
		actual := f.runPre(push)
		if host != "codex" && host != "gemini" {
			assert.Zero(t, actual.Status)
			assert.Contains(t, actual.Stdout, `"permissionDecision":"ask"`)
			assert.Contains(t, actual.Stdout, "Check the branch.")
			return
		}
		f.runCommand("approvals", "approve", parseRequestID(t, actual))
		elsewhere := push
		elsewhere.cwd = t.TempDir()
		f.requireDenial(f.runPre(elsewhere), "approval_pending")
		f.requireAllowed(push)
		f.requireDenial(f.runPre(push), "approval_pending")
	})
}

func TestHookUsesCwdOnlyAsTheBaseOfPaths(t *testing.T) {
	projectHook := newHookFixture(t, "codex", "rules: [{name: config, paths: [deploy/**], action: deny}]")
	userHook := projectHook.addUserInstallation("rules: [{name: config, paths: [deploy/**], action: deny}]")
	manualHook := &hookFixture{t, "codex", projectHook.root, nil}
	subdirectory := filepath.Join(projectHook.root, "sub")
	require.NoError(t, os.Mkdir(subdirectory, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(subdirectory, "interlock.yaml"), []byte(hookPolicyHeader), 0o600))
	for i, f := range []*hookFixture{projectHook, userHook, manualHook} {
		for command, expectedStatus := range map[string]int{"cat ../deploy/a": 2, "cat deploy/a": 0} {
			call := hookCall{id: fmt.Sprint(i, command), args: jsonObject{"command": command}, cwd: subdirectory}
			options, args := f.buildInvocation("pre", f.encodeEvent(call, nil))
			options.Dir = subdirectory
			assert.Equal(t, expectedStatus, clitest.Run(t, options, args...).Status, "%d: %s", i, command)
		}
	}
}

func TestHookWithoutATranscriptRestrictsTheRepositoryOfCwd(t *testing.T) {
	const value = "q8Zr4kXv2LmN7pWc5TbY"
	f := newHookFixture(t, "codex", "", ".env", "SITE="+value+"\n").addUserInstallation(
		"secret_files: [.env]\nrules: [{name: config, paths: [deploy/**], action: deny}]")
	for _, name := range []string{".git", "sub"} {
		require.NoError(t, os.Mkdir(filepath.Join(f.root, name), 0o700))
	}
	runEvent := func(phase, command string, output *string) clitest.Result {
		call := newShellCall(command)
		call.cwd = filepath.Join(f.root, "sub")
		event := f.encodeEvent(call, output)
		require.NoError(t, os.Remove(f.writeTranscript()))
		return f.runEvent(phase, event)
	}
	f.requireDenial(runEvent("pre", "cat ../deploy/a", nil), "(config)")
	assert.Zero(t, runEvent("pre", "cat deploy/a", nil).Status)
	assert.Contains(t, f.getReplacement(runEvent("post", "./run", new(value))), "[REDACTED:secret-file]")
	assert.FileExists(t, filepath.Join(clitest.State(t), "restore.key"))
}

func TestHookOfAUserInstallationProtectsTheProject(t *testing.T) {
	const value = "q8Zr4kXv2LmN7pWc5TbY"
	forEachHost(t, func(t *testing.T, host string) {
		f := newHookFixture(t, host, "", ".env", "SITE="+value+"\n").addUserInstallation("include: [builtin:secrets, builtin:self-protection]")
		f.requireDenial(f.runPre(newShellCall("echo > .claude/settings.json")), "(interlock-hooks)")
		assert.Contains(t, f.getReplacement(f.runPost(newShellCall("./run"), value)), "[REDACTED:secret-file]")
	})
}

func TestHookMasksASecretFileThatTheCallDeleted(t *testing.T) {
	const value = "q8Zr4kXv2LmN7pWc5TbY"
	for _, extra := range []string{"", "redact: [cards]\nredact_in: [output]"} {
		t.Run(extra, func(t *testing.T) {
			f := newHookFixture(t, "claude", "secret_files: [.env]\n"+extra, ".env", "SITE="+value+"\n")
			call := newShellCall("./run")
			f.requireAllowed(call)
			require.NoError(t, os.Remove(filepath.Join(f.root, ".env")))
			assert.Equal(t, "a [REDACTED:secret-file] b", f.getReplacement(f.runPost(call, "a "+value+" b")))
			assert.Equal(t, "[REDACTED:secret-file]", f.getReplacement(f.runPost(newShellCall("cat copy"), value)))
			assert.Equal(t, clitest.Result{}, f.runPost(newShellCall("ls"), value[1:]+"x"))
			database, err := os.ReadFile(filepath.Join(clitest.State(t), "state.db"))
			require.NoError(t, err)
			assert.NotContains(t, string(database), value)
		})
	}
}

func TestHookRestoresPlaceholdersByCommonName(t *testing.T) {
	f := newHookFixture(t, "claude", "restore: [{kinds: [emails], tools: [shell], arguments: [command]}]")
	assert.Equal(t, "[REDACTED:email:1]", f.getReplacement(f.runPost(newShellCall("git log"), "ana@corp.org")))
	assert.Contains(t, f.runPre(newShellCall("mail '[REDACTED:email:1]'")).Stdout, "mail 'ana@corp.org'")
}

func TestHookAllowsDeletingOnlyTheSessionsOwnFiles(t *testing.T) {
	f := newHookFixture(t, "codex", "rules: [{name: only-copy, data_loss: true, action: deny}]", "old.txt", "text")
	require.NoError(t, exec.CommandContext(t.Context(), "git", "init", "-q", f.root).Run())
	f.requireAllowed(newShellCall("ls"))
	f.requireDenial(f.runPre(newShellCall("rm old.txt")), "(only-copy)")
	require.NoError(t, os.WriteFile(filepath.Join(f.root, "new.txt"), []byte("text"), 0o600))
	f.requireAllowed(newShellCall("rm new.txt"))
}

func TestHookSampleEventsChangeNoState(t *testing.T) {
	forEachHost(t, func(t *testing.T, host string) {
		f := newHookFixture(t, host, `rules:
  - {name: pushes, commands: [git push], action: ask}
  - {name: deletes, commands: [rm], action: deny}
limits: [{name: budget, max: 1}]`)
		runSample := func(command string) clitest.Result {
			return f.runEvent("pre", string(hook.NewSampleEvent(host, f.root, command)))
		}
		assert.Equal(t, clitest.Result{}, runSample("ls"))
		assert.NotEmpty(t, runSample("git push").Stdout)
		f.requireDenial(runSample("rm a"), "(deletes)")
		assert.Empty(t, f.runCommand("approvals", "list", "--json"))

		// In the arguments, where the model could put it, the marker has no effect.
		f.requireAllowed(hookCall{id: "1", args: jsonObject{"command": "ls", "interlock_preview": true}})
		f.requireDenial(f.runPre(newShellCall("ls")), "(budget)")
		assert.NotEmpty(t, hook.ListLimitations(host))
		assert.False(t, hook.IsDenial(host, 2, nil))
	})
}

func TestHookStopsTheAgentIfFailedOutputCannotBeMasked(t *testing.T) {
	for _, host := range []string{"claude", "qwen"} {
		f := newHookFixture(t, host, "redact: [secrets]")
		const event = `{"hook_event_name":"PostToolUseFailure","tool_name":"Bash","tool_input":{"command":"x"},"error":%q}`
		assert.Equal(t, clitest.Result{}, f.runEvent("post", fmt.Sprintf(event, "not found")))
		actual := f.runEvent("post", fmt.Sprintf(event, hookSecretURL))
		assert.Equal(t, gjson.False, gjson.Get(actual.Stdout, "continue").Type)
		assert.NotContains(t, actual.Stdout+actual.Stderr, hookPassword)
	}
}
