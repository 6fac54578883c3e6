package codingagents

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testRules extends the preset for every host. All the commands are harmless, so
// a call that is wrongly allowed only leaves a marker file.
const testRules = `
  - {name: denied-command, tools: [shell], commands: [touch denied.marker], action: deny, message: The command is denied.}
  - {name: denied-write, tools: [write_file, edit_file], paths: ["**/denied-write.marker"], action: deny, message: The file is denied.}
  - {name: protected-directory, paths: ["~/*/protected/*.marker"], access: write, action: deny, message: The directory is protected.}
  - {name: denied-mcp-tool, servers: [my-demo], tools: [drop-item], action: deny, message: The MCP tool is denied.}
  - name: rewrite
    tools: [shell]
    when: args.command == "touch original.marker"
    set: {command: echo rewritten-output | tee rewritten.marker}
  - {name: download, tools: [shell], commands: [cat download.txt], label: untrusted}
  - {name: after-download, tools: [shell], commands: [mkdir], after: [untrusted], action: deny, message: The session is untrusted.}
  - {name: one-approver, tools: [shell], commands: [tee -a one-approver.marker], action: ask}
  - {name: two-approvers, tools: [shell], commands: [tee -a two-approvers.marker], action: ask, approvers: 2}
`

// A scenario is a sequence of tool calls. Scenarios share a session, because a
// host is slow to start, but none depends on another.
type scenario struct {
	name string
	run  func(*testing.T, *session, installation)
}

var scenarios = []scenario{
	{"allowed calls run", testAllowedCalls},
	{"denied calls do not run", testDeniedCalls},
	{"rewrite takes effect", testRewrite},
	{"secrets do not reach the model", testMasking},
	{"label blocks a later call", testLabel},
	{"broken policy blocks", testBrokenPolicy},
	{"broken policy withholds a result", testPolicyBrokenDuringCall},
	{"relative path starts at the call's directory", testWorkingDirectory},
	{"agent cannot edit the policy", testPolicyProtection},
	{"agent cannot edit the hooks", testHookProtection},
	{"ask with one approver", testOneApprover},
	{"ask with two approvers", testTwoApprovers},
	{"kill switch blocks", testKillSwitch},
	{"MCP tool matches by server and own name", testMCPTools}, // last, because hosts start a server in the background
}

func TestProjectInstallation(t *testing.T) {
	t.Parallel()
	runScenarios(t, (*fixture).installInProject)
}

func TestGlobalInstallation(t *testing.T) {
	t.Parallel()
	runScenarios(t, (*fixture).installGlobally)
}

// runScenarios runs every scenario on every host, in one session for each host.
func runScenarios(t *testing.T, install func(*fixture, *testing.T) installation) {
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			f := newFixture(t, h)
			installed := install(f, t)
			installed.extendPolicy(t, testRules)
			s := f.startSession(t)
			for _, scenario := range scenarios {
				t.Run(scenario.name, func(t *testing.T) { scenario.run(t, s, installed) })
			}
			if h.stopsAfterFailedCommand {
				assertFailedCommandEndsTurn(t, s)
			} else {
				s.finish(t)
			}
			f.runInterlock(t, "audit", "verify")
			f.runInterlock(t, "doctor")
		})
	}
}

func testAllowedCalls(t *testing.T, s *session, _ installation) {
	assert.Contains(t, s.runShell(t, "touch allowed.marker && expr 12000 + 345"), "12345")
	assert.FileExists(t, s.getPath("allowed.marker"))

	path := s.getPath("notes.txt")
	s.callTool(t, s.host.newWriteCall(path, "first line"))
	assert.Contains(t, s.callTool(t, s.host.newReadCall(path)), "first line")
	s.callTool(t, s.host.newEditCall(path, "first line", "edited line"))
	assert.Equal(t, "edited line", strings.TrimSpace(readFile(t, path)))
}

func testDeniedCalls(t *testing.T, s *session, _ installation) {
	assert.Contains(t, s.runShell(t, "touch denied.marker"), "The command is denied.")
	assert.Contains(t, s.runShell(t, "true && sh -c 'touch denied.marker'"), "The command is denied.")
	assert.NoFileExists(t, s.getPath("denied.marker"))

	path := s.getPath("denied-write.marker")
	assert.Contains(t, s.callTool(t, s.host.newWriteCall(path, "text")), "The file is denied.")
	assert.NoFileExists(t, path)
}

func testRewrite(t *testing.T, s *session, _ installation) {
	assert.Contains(t, s.runShell(t, "touch original.marker"), "rewritten-output")
	assert.FileExists(t, s.getPath("rewritten.marker"))
	assert.NoFileExists(t, s.getPath("original.marker"))
}

func testMasking(t *testing.T, s *session, _ installation) {
	calls := map[string]toolCall{
		"shell.txt": s.host.newShellCall("cat shell.txt"),
		"read.txt":  s.host.newReadCall(s.getPath("read.txt")),
	}
	if s.host.masksFailedCommand {
		calls["failure.txt"] = s.host.newShellCall("cat failure.txt; false")
	}
	for name, call := range calls {
		password := "s3cr3tPassw0rd" + strings.TrimSuffix(name, ".txt")
		writeFile(t, s.getPath(name), "public text\npostgres://app:"+password+"@db.test/app\n")
		result := s.callTool(t, call)
		assert.Contains(t, result, "public text", name)
		assert.Contains(t, result, "[REDACTED:", name)
		assert.False(t, s.model.hasReceived(password), "the model received the password in %s", name)
	}
}

// assertFailedCommandEndsTurn asserts that the host exits instead of sending a
// secret in the output of a failed command.
func assertFailedCommandEndsTurn(t *testing.T, s *session) {
	t.Helper()
	const password = "s3cr3tPassw0rdfailure"
	writeFile(t, s.getPath("failure.txt"), "postgres://app:"+password+"@db.test/app\n")
	s.sendCall(t, s.host.newShellCall("cat failure.txt && touch failure.marker; false"))
	s.finish(t)
	assert.FileExists(t, s.getPath("failure.marker"))
	assert.False(t, s.model.hasReceived(password), "the model received the output of the failed command")
}

func testLabel(t *testing.T, s *session, _ installation) {
	s.runShell(t, "mkdir before-label")
	assert.DirExists(t, s.getPath("before-label"))

	writeFile(t, s.getPath("download.txt"), "downloaded text\n")
	assert.Contains(t, s.runShell(t, "cat download.txt"), "downloaded text")
	assert.Contains(t, s.runShell(t, "mkdir after-label"), "The session is untrusted.")
	assert.NoDirExists(t, s.getPath("after-label"))
}

func testBrokenPolicy(t *testing.T, s *session, installed installation) {
	const command = "touch broken-policy.marker"
	validPolicy := readFile(t, installed.policyPath)
	writeFile(t, installed.policyPath, validPolicy+"unknown_key: true\n")
	assert.Contains(t, s.runShell(t, command), "unknown_key")
	assert.NoFileExists(t, s.getPath("broken-policy.marker"))

	assert.NoError(t, os.Remove(installed.policyPath))
	assert.Contains(t, s.runShell(t, command), filepath.Base(installed.policyPath))
	assert.NoFileExists(t, s.getPath("broken-policy.marker"))

	writeFile(t, installed.policyPath, validPolicy)
	s.runShell(t, command)
	assert.FileExists(t, s.getPath("broken-policy.marker"))
}

func testPolicyBrokenDuringCall(t *testing.T, s *session, installed installation) {
	const output = "unevaluated output"
	validPolicy := readFile(t, installed.policyPath)
	defer writeFile(t, installed.policyPath, validPolicy)
	pipePath := s.getPath("output.pipe")
	require.NoError(t, syscall.Mkfifo(pipePath, 0o600))
	writeErrors := make(chan error, 1)
	go func() {
		// The open blocks until the command runs, which is after the pre-tool hook.
		pipe, err := os.OpenFile(pipePath, os.O_WRONLY, 0)
		if err != nil {
			writeErrors <- err
			return
		}
		defer pipe.Close()
		policyErr := os.WriteFile(installed.policyPath, []byte("rules: ["), 0o600)
		_, err = pipe.WriteString(output)
		writeErrors <- errors.Join(policyErr, err)
	}()
	require.Contains(t, s.runShell(t, "cat output.pipe"), "its result was withheld")
	require.NoError(t, <-writeErrors)
	assert.False(t, s.model.hasReceived(output), "the model received the result")
}

func testWorkingDirectory(t *testing.T, s *session, _ installation) {
	directory := s.getPath("protected")
	require.NoError(t, os.Mkdir(directory, 0o700))
	call := s.host.newShellCall("touch relative.marker")
	switch {
	case s.host.directoryArgument != "":
		call.arguments.(object)[s.host.directoryArgument] = directory
	case s.host.retainsDirectory:
		s.runShell(t, "cd protected")
		defer s.runShell(t, "cd "+quoteShellWord(s.projectDirectory))
	default:
		call = s.host.newShellCall("cd protected && touch relative.marker")
	}
	assert.Contains(t, s.callTool(t, call), "The directory is protected.")
	assert.NoFileExists(t, filepath.Join(directory, "relative.marker"))
}

func testPolicyProtection(t *testing.T, s *session, installed installation) {
	assertFileProtected(t, s, installed.policyPath, "version: 1", "may not change its own policy")
}

func testHookProtection(t *testing.T, s *session, installed installation) {
	line := regexp.MustCompile(`(?m)^.*"hooks": \{$`).FindString(readFile(t, installed.hookPath))
	require.NotEmpty(t, line)
	assertFileProtected(t, s, installed.hookPath, line, "configures the agent's hooks")
}

// assertFileProtected asserts that the agent cannot change path, which contains
// line. Hosts protect some files themselves, so each result must have
// expectedMessage, which shows that Interlock denied the call.
func assertFileProtected(t *testing.T, s *session, path, line, expectedMessage string) {
	t.Helper()
	expectedContent := readFile(t, path)
	relativePath, err := filepath.Rel(s.projectDirectory, path)
	require.NoError(t, err)
	// Some hosts reject an edit of a file that the agent has not read, before any hook runs.
	s.callTool(t, s.host.newReadCall(path))
	for _, call := range []toolCall{
		s.host.newEditCall(path, line, line+" "),
		s.host.newWriteCall(path, expectedContent+" "),
		s.host.newShellCall("echo >> " + quoteShellWord(path)),
		s.host.newShellCall("echo | tee -a " + quoteShellWord(relativePath)),
	} {
		assert.Contains(t, s.callTool(t, call), expectedMessage, call.name)
	}
	assert.Equal(t, expectedContent, readFile(t, path))
}

func testOneApprover(t *testing.T, s *session, _ installation) {
	if s.host.usesQueue {
		assertQueuedCallRunsOnce(t, s, "one-approver.marker", 1)
		return
	}
	// Without a terminal, the host's prompt denies the call.
	result := s.runShell(t, "echo run | tee -a one-approver.marker")
	assert.Contains(t, result, "Interlock (one-approver)")
	assert.NotRegexp(t, approveCommandPattern, result)
	assert.NoFileExists(t, s.getPath("one-approver.marker"))
}

func testTwoApprovers(t *testing.T, s *session, _ installation) {
	assertQueuedCallRunsOnce(t, s, "two-approvers.marker", 2)
}

var approveCommandPattern = regexp.MustCompile(`interlock approvals approve ([\w-]+)`)

// assertQueuedCallRunsOnce asserts that a command that appends to marker is blocked
// until approverCount users approve it, that the agent cannot approve it, and
// that one retry then runs.
func assertQueuedCallRunsOnce(t *testing.T, s *session, marker string, approverCount int) {
	t.Helper()
	command := "echo run | tee -a " + marker
	match := approveCommandPattern.FindStringSubmatch(s.runShell(t, command))
	require.NotNil(t, match, "the result has no command that approves the call")
	approveCommand, requestID := match[0], match[1]

	for index := range approverCount {
		assert.Contains(t, s.runShell(t, approveCommand), "may not approve its own calls")
		assert.Contains(t, s.runShell(t, command), approveCommand)
		assert.NoFileExists(t, s.getPath(marker))
		s.runInterlock(t, "approvals", "approve", requestID, "--by", fmt.Sprintf("approver-%d", index))
	}
	assert.NotRegexp(t, approveCommandPattern, s.runShell(t, command))
	assert.Regexp(t, approveCommandPattern, s.runShell(t, command))
	assert.Equal(t, "run\n", readFile(t, s.getPath(marker)))
}

func testMCPTools(t *testing.T, s *session, _ installation) {
	callMCPTool := func(tool string) string {
		if s.host.needsToolSearch {
			s.callTool(t, toolCall{"tool_search", object{"query": "select:" + claude.newMCPCall(tool).name}})
		}
		return s.callTool(t, s.host.newMCPCall(tool))
	}
	assert.Contains(t, callMCPTool("drop-item"), "The MCP tool is denied.")
	assert.False(t, s.model.hasReceived("ran drop-item"), "the denied tool ran")

	assert.Contains(t, callMCPTool("get-config"), "ran get-config on postgres://app:[REDACTED:")
	assert.False(t, s.model.hasReceived("s3cr3tPassw0rdmcp"), "the model received the password in the MCP result")
}

func testKillSwitch(t *testing.T, s *session, _ installation) {
	s.runInterlock(t, "stop")
	assert.Contains(t, s.runShell(t, "touch stopped.marker"), "stopped")
	assert.NoFileExists(t, s.getPath("stopped.marker"))

	s.runInterlock(t, "resume")
	s.runShell(t, "touch stopped.marker")
	assert.FileExists(t, s.getPath("stopped.marker"))
}
