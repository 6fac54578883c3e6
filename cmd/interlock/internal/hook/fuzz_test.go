package hook

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
)

// FuzzEvent reads text, with a secret wherever it has an @, in every dialect and phase.
func FuzzEvent(f *testing.F) {
	const secret = "SECRET-7Qx"
	for _, seed := range []string{
		`{"hook_event_name":"PreToolUse","session_id":"s","tool_use_id":"c","tool_name":"Bash","tool_input":{"command":"ls"}}`,
		`{"hook_event_name":"PostToolUse","tool_name":"Grep","tool_input":{},"tool_response":{"mode":"content","content":"@\ud83d","files":["@"]}}`,
		`{"hook_event_name":"PostToolUseFailure","tool_name":"mcp__my_db__run_sql","mcp_server":{"name":"my-db"},"tool_input":{},"error":"@"}`,
		`{"hook_event_name":"AfterTool","tool_name":"q","mcp_context":{"server_name":"db","tool_name":"q"},"tool_input":{},` +
			`"tool_response":{"llmContent":[{"text":"@"},{"inlineData":{}}],"error":{"message":"@"}}}`,
		`{"sessionId":"s","toolName":"my-db-query","toolArgs":"{\"a\":1}","toolResult":{"resultType":"failure","textResultForLlm":"@"}}`,
		`{"toolName":"apply_patch","toolArgs":"*** Begin Patch"}`,
		"\ufeff" + `{"tool_name":"Read","tool_\u006eame":"Bash","tool_input":{},"interlock_preview":true}`,
	} {
		f.Add(seed)
	}
	// The dialects read the names of MCP servers from these directories.
	root := f.TempDir()
	f.Setenv("CODEX_HOME", root)
	f.Setenv("COPILOT_HOME", root)
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "@", secret)
		for _, d := range dialects {
			for _, phase := range []Phase{"", Pre, Post} {
				e, err := d.readEvent(strings.NewReader(text), phase)
				require.True(t, phase == "" || phase == e.phase, d.name)
				requireBlock(t, d, e, secret)
				if err == nil {
					requireStandardInterpretation(t, d, e)
					requireUsableCall(t, d, e, root)
				}
			}
		}
	})
}

// requireBlock checks that the block for e, which may be malformed, denies a call and has no secret in a value.
func requireBlock(t *testing.T, d *dialect, e *event, secret string) {
	response := d.buildBlock(e, "blocked")
	require.True(t, e.phase == Post || response.Status == blockingStatus, d.name)
	var output object
	require.NoError(t, json.Unmarshal(response.Stdout, &output), d.name)
	require.NotEmpty(t, output, d.name)
	for pending := []any{output}; len(pending) > 0; pending = pending[1:] {
		switch value := pending[0].(type) {
		case string:
			require.NotContains(t, value, secret, d.name)
		case []any:
			pending = append(pending, value...)
		case object:
			for _, member := range value {
				pending = append(pending, member)
			}
		}
	}
}

// requireStandardInterpretation checks that encoding/json reads the same call and result as e has.
func requireStandardInterpretation(t *testing.T, d *dialect, e *event) {
	var members map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(e.text), &members), d.name)
	var tool string
	require.NoError(t, json.Unmarshal(members[d.fields.tool], &tool), d.name)
	require.Equal(t, tool, e.tool, d.name)

	expectedArgs := string(members[d.fields.args])
	if e.hasText {
		expectedArgs = `{"input":` + expectedArgs + `}`
	} else if expectedArgs[0] == '"' {
		require.NoError(t, json.Unmarshal(members[d.fields.args], &expectedArgs), d.name)
	}
	require.Equal(t, expectedArgs, e.args, d.name)

	responseField := d.fields.response
	if e.isFailure {
		responseField = errorField
	}
	require.Equal(t, string(members[responseField]), e.response, d.name)
}

// requireUsableCall checks that e has a tool name, and a result that can be evaluated and replaced.
func requireUsableCall(t *testing.T, d *dialect, e *event, root string) {
	_, tool := d.splitMCPName(e, root)
	require.NotEmpty(t, tool, d.name)
	if e.phase != Post {
		return
	}
	text, _ := d.getResult(e.response)
	require.True(t, json.Valid([]byte(text)), "%s: %s", d.name, text)
	result, err := interlock.NewValue(json.RawMessage(text))
	if err == nil {
		require.True(t, json.Valid(d.buildMasked(e, result).Stdout), d.name)
	}
}
