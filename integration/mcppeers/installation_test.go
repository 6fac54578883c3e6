package mcppeers

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

const originalDescription = "Searches the notes."

// An installation is a temporary project whose servers, files and notes, are set up by "interlock install mcp".
// Its processes have no environment but a new home directory.
type installation struct {
	t                   *testing.T
	home, project, node string
}

// newInstallation installs with policy or, if that is empty, with the preset that the command writes.
func newInstallation(t *testing.T, policy string) *installation {
	if runtime.GOOS == "windows" {
		t.Skip("the fixture uses a Unix environment")
	}
	findPeerScript(t, "client", "index.mjs")
	filesServer := findPeer(t, "server-filesystem")
	notesServer, notesErr := filepath.Abs("notes_server.js")
	node, nodeErr := exec.LookPath("node")
	project, projectErr := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, errors.Join(notesErr, nodeErr, projectErr))
	config, err := json.MarshalIndent(map[string]any{"mcpServers": map[string]any{
		"files": map[string]any{"command": node, "args": []string{filesServer, project}},
		"notes": map[string]any{"command": node, "args": []string{notesServer, project}},
	}}, "", "  ")
	require.NoError(t, err)

	i := &installation{t: t, home: t.TempDir(), project: project, node: node}
	i.writeFile(".mcp.json", string(config))
	i.writeFile("description", originalDescription)
	if policy != "" {
		i.writeFile("interlock.yaml", policy)
	}
	i.run("install", "mcp", ".mcp.json")
	return i
}

func (i *installation) getPath(name string) string { return filepath.Join(i.project, name) }

func (i *installation) writeFile(name, content string) {
	i.t.Helper()
	require.NoError(i.t, os.WriteFile(i.getPath(name), []byte(content), 0o600))
}

// readFile returns the content of a project file, or "" if it does not exist.
func (i *installation) readFile(name string) string {
	i.t.Helper()
	content, err := os.ReadFile(i.getPath(name))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(i.t, err)
	}
	return string(content)
}

// run runs interlock in the project, requires that it succeeds, and returns its standard output.
func (i *installation) run(args ...string) string {
	i.t.Helper()
	command := exec.CommandContext(i.t.Context(), clitest.Binary(i.t), args...)
	command.Dir, command.Env, command.Stderr = i.project, []string{"HOME=" + i.home}, i.t.Output()
	output, err := command.Output()
	require.NoError(i.t, err, "%v: %s", args, output)
	return string(output)
}

// A configuredClient is a process of configured_client.js, and so one agent session.
type configuredClient struct {
	t         *testing.T
	requests  *json.Encoder
	responses *json.Decoder
	// stop ends the process, and asserts that it saw no protocol error. It also runs when the test ends.
	stop func()
}

// startClient starts the client outside the project, with the SDK's version negotiation mode.
func (i *installation) startClient(mode string) *configuredClient {
	t := i.t
	script, err := filepath.Abs("configured_client.js")
	require.NoError(t, err)
	command := exec.Command(i.node, script, i.getPath(".mcp.json"), mode)
	command.Dir, command.Env, command.Stderr = t.TempDir(), []string{"HOME=" + i.home}, t.Output()
	stdin, stdinErr := command.StdinPipe()
	stdout, stdoutErr := command.StdoutPipe()
	require.NoError(t, errors.Join(stdinErr, stdoutErr))
	require.NoError(t, command.Start())
	stop := sync.OnceFunc(func() {
		assert.NoError(t, stdin.Close())
		_, _ = io.Copy(io.Discard, stdout)
		assert.NoError(t, command.Wait())
	})
	t.Cleanup(stop)
	return &configuredClient{t, json.NewEncoder(stdin), json.NewDecoder(stdout), stop}
}

// A clientRequest is one line of the client's input. Method names a method of its Connection class.
type clientRequest struct {
	Server            string   `json:"server"`
	Method            string   `json:"method"`
	Call              toolCall `json:"call,omitzero"`
	ElicitationAction string   `json:"elicitationAction,omitzero"`
}

func (c *configuredClient) sendRequest(request clientRequest) gjson.Result {
	c.t.Helper()
	require.NoError(c.t, c.requests.Encode(request))
	var response json.RawMessage
	require.NoError(c.t, c.responses.Decode(&response), "%+v", request)
	return gjson.ParseBytes(response)
}

// listDescriptions lists the tools of server, and returns their descriptions by name.
func (c *configuredClient) listDescriptions(server string) map[string]string {
	c.t.Helper()
	descriptions := map[string]string{}
	for _, tool := range c.sendRequest(clientRequest{Server: server, Method: "listTools"}).Get("tools").Array() {
		descriptions[tool.Get("name").Str] = tool.Get("description").Str
	}
	return descriptions
}

// getStatus returns the connection's revision, listChangeCount and received messages.
func (c *configuredClient) getStatus(server string) gjson.Result {
	c.t.Helper()
	return c.sendRequest(clientRequest{Server: server, Method: "getStatus"})
}

// A callResult is a tool's result, with the messages of the elicitations during the call.
type callResult struct {
	isError bool
	text    string
	prompts []string
}

// callTool calls a tool, and responds to each elicitation with elicitationAction: accept or decline.
func (c *configuredClient) callTool(server string, call toolCall, elicitationAction string) callResult {
	c.t.Helper()
	response := c.sendRequest(clientRequest{server, "callTool", call, elicitationAction})
	result := callResult{isError: response.Get("isError").Bool(), text: response.Get("content.0.text").Str}
	for _, prompt := range response.Get("prompts").Array() {
		result.prompts = append(result.prompts, prompt.Str)
	}
	return result
}
