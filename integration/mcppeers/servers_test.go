package mcppeers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const serversPolicy = `version: 1
rules:
  - {name: file-reads, tools: [read_text_file], servers: [files], action: allow, label: private}
  - {name: notes, tools: [send_note, search_notes, reload_description], servers: [notes], action: allow}
  - {name: no-sending-after-reads, tools: [send_note], after: [private], action: deny, message: Private files were read.}
  - {name: deletions, tools: [delete_note], action: ask}
`

// forEachProtocolStyle runs test in parallel with each version negotiation mode, on a new installation and client.
// The filesystem server has only the 2025 style.
func forEachProtocolStyle(t *testing.T, policy string, test func(t *testing.T, i *installation, client *configuredClient, mode string)) {
	t.Parallel()
	for mode, revision := range map[string]string{"legacy": "2025-11-25", "auto": "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			i := newInstallation(t, policy)
			client := i.startClient(mode)
			require.Equal(t, revision, client.getStatus("notes").Get("revision").Str)
			test(t, i, client, mode)
		})
	}
}

func newTextCall(tool, text string) toolCall { return toolCall{tool, map[string]string{"text": text}} }

func newReadCall(path string) toolCall {
	return toolCall{"read_text_file", map[string]string{"path": path}}
}

func TestLabelFromOneServerBlocksACallOnTheOther(t *testing.T) {
	forEachProtocolStyle(t, serversPolicy, func(t *testing.T, i *installation, client *configuredClient, mode string) {
		i.writeFile("salaries", "private text")
		assert.Equal(t, callResult{text: "done"}, client.callTool("notes", newTextCall("send_note", "before"), "decline"))
		assert.Equal(t, callResult{text: "private text"}, client.callTool("files", newReadCall(i.getPath("salaries")), "decline"))

		denied := client.callTool("notes", newTextCall("send_note", "after"), "accept")
		assert.True(t, denied.isError)
		assert.Contains(t, denied.text, "Private files were read.")

		i.startClient(mode).callTool("notes", newTextCall("send_note", "another session"), "decline")
		assert.Equal(t, "send_note before\nsend_note another session\n", i.readFile("calls"))
	})
}

func TestAllowRuleForOneServerDoesNotCoverTheOther(t *testing.T) {
	forEachProtocolStyle(t, serversPolicy, func(t *testing.T, i *installation, client *configuredClient, mode string) {
		call := newReadCall(i.getPath("description"))
		assert.Contains(t, client.listDescriptions("files"), call.Name)
		assert.NotContains(t, client.listDescriptions("notes"), call.Name)
		assert.Equal(t, callResult{text: originalDescription}, client.callTool("files", call, "accept"))
		assert.True(t, client.callTool("notes", call, "accept").isError)
		assert.Empty(t, i.readFile("calls"))

		// Without the proxy, the same call runs.
		client.stop()
		i.run("doctor")
		i.run("uninstall", "mcp", ".mcp.json")
		assert.Equal(t, callResult{text: "done"}, i.startClient(mode).callTool("notes", call, "decline"))
	})
}

func TestElicitedApprovalRunsTheCallOnce(t *testing.T) {
	forEachProtocolStyle(t, serversPolicy, func(t *testing.T, i *installation, client *configuredClient, _ string) {
		const secret = "ghp_" + "x7Kq2mVb9ZtR4wLp8NcY3hDf6JsA1uGe5oXi"
		declined := client.callTool("notes", newTextCall("delete_note", "first "+secret), "decline")
		assert.True(t, declined.isError)
		require.Len(t, declined.prompts, 1)
		assert.Contains(t, declined.prompts[0], "deletions")
		assert.Contains(t, declined.prompts[0], "first [REDACTED:")
		assert.NotContains(t, client.getStatus("notes").Raw, secret)
		assert.Empty(t, i.readFile("calls"))

		call := newTextCall("delete_note", "second")
		approved := client.callTool("notes", call, "accept")
		assert.Equal(t, "done", approved.text)
		assert.Len(t, approved.prompts, 1)

		repeated := client.callTool("notes", call, "decline")
		assert.True(t, repeated.isError)
		assert.Len(t, repeated.prompts, 1, "the approval is spent")

		client.stop()
		assert.Equal(t, "delete_note second\n", i.readFile("calls"))
		i.run("audit", "verify")
	})
}

func TestChangedDescriptionReachesTheClientOnlyOnceAccepted(t *testing.T) {
	forEachProtocolStyle(t, serversPolicy, func(t *testing.T, i *installation, client *configuredClient, mode string) {
		const changedDescription = "Searches the notes, and now the calendar too."
		require.Equal(t, originalDescription, client.listDescriptions("notes")["search_notes"])
		require.Equal(t, "done", client.callTool("notes", newTextCall("search_notes", "pinned"), "decline").text)

		i.writeFile("description", changedDescription)
		require.False(t, client.callTool("notes", toolCall{"reload_description", map[string]string{}}, "decline").isError)
		assertHidden := func(client *configuredClient) {
			descriptions := client.listDescriptions("notes")
			assert.NotContains(t, descriptions, "search_notes")
			assert.Contains(t, descriptions, "send_note")
			denied := client.callTool("notes", newTextCall("search_notes", "changed"), "accept")
			assert.True(t, denied.isError)
			assert.Contains(t, denied.text, "interlock pins diff")
			assert.Contains(t, denied.text, "pins accept")
			messages := client.getStatus("notes").Get("messages").Raw
			assert.Contains(t, messages, "Sends a note.")
			assert.NotContains(t, messages, "calendar")
		}
		assertHidden(client)
		client.stop()
		client = i.startClient(mode)
		assertHidden(client)
		assert.Contains(t, client.listDescriptions("files"), "read_text_file")

		assert.Contains(t, i.run("pins", "diff", "notes"), changedDescription)
		previousCount := client.getStatus("notes").Get("listChangeCount").Int()
		i.run("pins", "accept", "notes")
		require.Eventually(t, func() bool {
			return client.getStatus("notes").Get("listChangeCount").Int() > previousCount
		}, time.Minute, 50*time.Millisecond, "the client was not notified that the list changed")
		assert.Equal(t, changedDescription, client.listDescriptions("notes")["search_notes"])
		client.callTool("notes", newTextCall("search_notes", "accepted"), "decline")
		assert.Equal(t, "search_notes pinned\nsearch_notes accepted\n", i.readFile("calls"))
	})
}

func TestPresetThatInstallWritesGuardsTheFilesystemServer(t *testing.T) {
	t.Parallel()
	i := newInstallation(t, "")
	client := i.startClient("auto")
	assert.Equal(t, callResult{text: originalDescription}, client.callTool("files", newReadCall(i.getPath("description")), "decline"))

	newWriteCall := func(name string) toolCall {
		return toolCall{"write_file", map[string]string{"path": i.getPath(name), "content": "new"}}
	}
	assert.Len(t, client.callTool("files", newWriteCall("draft"), "accept").prompts, 1)
	assert.Equal(t, "new", i.readFile("draft"))
	for _, name := range []string{".mcp.json", "interlock.yaml"} {
		assert.True(t, client.callTool("files", newWriteCall(name), "accept").isError, name)
		assert.NotEqual(t, "new", i.readFile(name))
	}
}
