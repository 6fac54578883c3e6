package mcppeers

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	mcpgo "github.com/mark3labs/mcp-go/mcp"
	mcpgoserver "github.com/mark3labs/mcp-go/server"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/adapters/mcpgoguard"
	"github.com/interlock/interlock/adapters/mcpguard"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/interlocktest"
	"github.com/interlock/interlock/internal/testutil/clitest"
)

func TestMaskedResultsSatisfyAValidatingClient(t *testing.T) {
	findPeer(t, "server-filesystem") // it is installed with the SDK
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("mask", interceptors.Mask(interceptors.Detect(interceptors.Secrets)))
	g := guard.New(emitter, interlocktest.NewBuilder())

	t.Run("stdio proxy", func(t *testing.T) {
		script, err := filepath.Abs("structured_server.js")
		require.NoError(t, err)
		options := clitest.Options{Dir: createPolicyDirectory(t, "version: 1\ndefault: allow\n")}
		assertStructuredResults(t, clitest.Command(t, options, "proxy", "--", "node", script))
	})
	t.Run("HTTP proxy", func(t *testing.T) {
		assertStructuredResults(t, &exec.Cmd{Args: []string{startProxy(t, startStructuredServer(t))}})
	})
	t.Run("mcpguard", func(t *testing.T) {
		assertStructuredResults(t, &exec.Cmd{Args: []string{startStructuredServer(t, mcpguard.Server(g))}})
	})
	t.Run("mcpgoguard", func(t *testing.T) {
		server := mcpgoserver.NewMCPServer("structured", "1", mcpgoguard.WithGuard(g))
		for _, definition := range readStructuredTools(t) {
			tool := mcpgo.NewTool(definition.Get("name").Str)
			if definition.Get("outputSchema").Exists() {
				tool.RawOutputSchema = json.RawMessage(definition.Get("outputSchema").Raw)
			}
			server.AddTool(tool, func(context.Context, mcpgo.CallToolRequest) (*mcpgo.CallToolResult, error) {
				return &mcpgo.CallToolResult{Content: []mcpgo.Content{}, StructuredContent: definition.Get("_meta.output").Value()}, nil
			})
		}
		assertStructuredResults(t, &exec.Cmd{Args: []string{serveOnLoopback(t, mcpgoserver.NewStreamableHTTPServer(server))}})
	})
}

func readStructuredTools(t *testing.T) []gjson.Result {
	text, err := os.ReadFile(filepath.Join("testdata", "structured_tools.json"))
	require.NoError(t, err)
	return gjson.ParseBytes(text).Array()
}

// startStructuredServer serves the tools of structured_server.js with the go-sdk, and returns the URL.
func startStructuredServer(t *testing.T, middleware ...mcp.Middleware) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "structured"}, nil)
	server.AddReceivingMiddleware(middleware...)
	for _, definition := range readStructuredTools(t) {
		tool := new(mcp.Tool)
		require.NoError(t, json.Unmarshal([]byte(definition.Raw), tool))
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{StructuredContent: tool.Meta["output"]}, nil
		})
	}
	return serveOnLoopback(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

func serveOnLoopback(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// assertStructuredResults has the TypeScript client call each tool of server, whose Args are a command or a URL.
func assertStructuredResults(t *testing.T, server *exec.Cmd) {
	script, err := filepath.Abs("structured_client.js")
	require.NoError(t, err)
	client := exec.CommandContext(t.Context(), "node", append([]string{script}, server.Args...)...)
	client.Dir, client.Env, client.Stderr = server.Dir, server.Env, t.Output()
	output, err := client.Output()
	require.NoError(t, err)

	for tool, expected := range map[string]string{
		"number":  `{"password":"[REDACTED:password]","user":"ann"}`,
		"pattern": `{"password":"[REDACTED:password]"}`,
		"format":  `{"url":"postgres://app:[REDACTED:password]@db.test/shop"}`,
	} {
		result := gjson.GetBytes(output, tool)
		assert.True(t, result.Get("isError").Bool(), result.Raw)
		assert.Contains(t, result.Get("content.0.text").Str, "outputSchema")
		assert.JSONEq(t, expected, result.Get("content.1.text").Str)
	}
	for tool, expected := range map[string]string{
		"string":     `{"note":"use password=[REDACTED:password]","owner":"shop.test"}`,
		"schemaless": `{"password":"[REDACTED:password]"}`,
	} {
		result := gjson.GetBytes(output, tool)
		assert.False(t, result.Get("isError").Bool(), result.Raw)
		assert.JSONEq(t, expected, result.Get("structuredContent").Raw)
	}
}
