package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/cmd/interlock/internal/hook"
	"github.com/interlock/interlock/internal/testutil/clitest"
)

const (
	hookPolicyHeader = "version: 1\ndefault: allow\n"
	hookPassword     = "s3cr3tPassw0rd"
	hookSecretURL    = "postgres://app:" + hookPassword + "@db.test/app"
)

type jsonObject = map[string]any

// A hookFixture is a project with a policy, and one installation of the hook for a host.
type hookFixture struct {
	t     *testing.T
	host  string
	root  string
	flags []string
}

// A hookCall is a tool call, which a fixture encodes in its host's dialect.
type hookCall struct {
	id, tool string // an empty tool is the host's shell
	args     jsonObject
	cwd      string // empty: the root
}

func newShellCall(command string) hookCall {
	return hookCall{id: "call-" + command, args: jsonObject{"command": command}}
}

// newHookFixture returns a project installation whose policy allows by default and has policyBody.
func newHookFixture(t *testing.T, host, policyBody string, files ...string) *hookFixture {
	root := project(t, append(files, "interlock.yaml", hookPolicyHeader+policyBody)...).Dir
	return &hookFixture{t, host, root, []string{"--policy", filepath.Join(root, "interlock.yaml"), "--root", root}}
}

// addUserInstallation returns a user installation for f's project and state.
func (f *hookFixture) addUserInstallation(policyBody string) *hookFixture {
	dir := project(f.t, "interlock.yaml", hookPolicyHeader+policyBody).Dir
	return &hookFixture{f.t, f.host, f.root, []string{"--policy", filepath.Join(dir, "interlock.yaml")}}
}

func forEachHost(t *testing.T, test func(t *testing.T, host string)) {
	for _, host := range hook.HostNames() {
		t.Run(host, func(t *testing.T) { test(t, host) })
	}
}

// encodeEvent returns the event before call or, if output is not nil, after it.
func (f *hookFixture) encodeEvent(call hookCall, output *string) string {
	var event jsonObject
	require.NoError(f.t, json.Unmarshal(hook.NewSampleEvent(f.host, f.root, ""), &event))
	delete(event, "interlock_preview")
	toolField, argsField := "tool_name", "tool_input"
	if f.host == "copilot" {
		toolField, argsField = "toolName", "toolArgs"
	} else if f.host != "gemini" {
		event["tool_use_id"] = call.id
	}
	event[argsField] = call.args
	if call.tool != "" {
		event[toolField] = call.tool
	}
	if call.cwd != "" {
		event["cwd"] = call.cwd
	}
	if f.host == "codex" {
		event["transcript_path"] = f.writeTranscript()
	}
	if output != nil {
		f.addOutput(event, *output)
	}
	text, err := json.Marshal(event)
	require.NoError(f.t, err)
	return string(text)
}

func (f *hookFixture) writeTranscript() string {
	path := filepath.Join(clitest.Home(f.t), "rollout.jsonl")
	line := fmt.Sprintf(`{"type":"session_meta","payload":{"cwd":%q}}`+"\n", f.root)
	require.NoError(f.t, os.WriteFile(path, []byte(line), 0o600))
	return path
}

func (f *hookFixture) addOutput(event jsonObject, output string) {
	if f.host == "copilot" {
		event["toolResult"] = jsonObject{"resultType": "success", "textResultForLlm": output}
		return
	}
	event["hook_event_name"] = "PostToolUse"
	event["tool_response"] = jsonObject{"llmContent": output, "returnDisplay": output}
	switch f.host {
	case "claude":
		event["tool_response"] = jsonObject{"stdout": output, "stderr": "", "interrupted": false}
	case "codex":
		event["tool_response"] = output
	case "gemini":
		event["hook_event_name"] = "AfterTool"
	}
}

func (f *hookFixture) buildInvocation(phase, event string) (clitest.Options, []string) {
	options := clitest.Options{Dir: f.root, Stdin: event, Env: []string{strings.ToUpper(f.host) + "_PROJECT_DIR=" + f.root}}
	return options, append([]string{"hook", f.host, "--event", phase}, f.flags...)
}

func (f *hookFixture) newCommand(phase, event string) *exec.Cmd {
	options, args := f.buildInvocation(phase, event)
	return clitest.Command(f.t, options, args...)
}

func (f *hookFixture) runEvent(phase, event string) clitest.Result {
	options, args := f.buildInvocation(phase, event)
	return clitest.Run(f.t, options, args...)
}

func (f *hookFixture) runPre(call hookCall) clitest.Result {
	return f.runEvent("pre", f.encodeEvent(call, nil))
}

func (f *hookFixture) runPost(call hookCall, output string) clitest.Result {
	return f.runEvent("post", f.encodeEvent(call, &output))
}

// runCommand runs another subcommand in the project, which must succeed, and returns its output.
func (f *hookFixture) runCommand(args ...string) string {
	actual := clitest.Run(f.t, clitest.Options{Dir: f.root}, args...)
	require.Zero(f.t, actual.Status, "%+v", actual)
	return actual.Stdout
}

func (f *hookFixture) requireAllowed(call hookCall) {
	f.t.Helper()
	require.Equal(f.t, clitest.Result{}, f.runPre(call))
}

func (f *hookFixture) requireDenial(actual clitest.Result, expectedText string) {
	f.t.Helper()
	require.True(f.t, hook.IsDenial(f.host, actual.Status, []byte(actual.Stdout)), "%+v", actual)
	require.Contains(f.t, actual.Stderr, expectedText)
}

// getReplacement returns the text that the model receives in place of a shell's output.
func (f *hookFixture) getReplacement(actual clitest.Result) string {
	return gjson.Get(actual.Stdout, map[string]string{
		"claude":  "hookSpecificOutput.updatedToolOutput.stdout",
		"codex":   "reason",
		"gemini":  "reason",
		"copilot": "modifiedResult.textResultForLlm",
		"qwen":    "hookSpecificOutput.updatedToolOutput.llmContent",
	}[f.host]).Str
}

func (f *hookFixture) readAuditLog() string {
	text, err := os.ReadFile(filepath.Join(clitest.State(f.t), "audit.jsonl"))
	require.NoError(f.t, err)
	return string(text)
}
