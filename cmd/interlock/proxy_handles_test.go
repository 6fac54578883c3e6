package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProxyMaskingKeepsProtocolIDsDistinct(t *testing.T) {
	// Masking would give ID1 and ID2 the same placeholder.
	ids := []string{"ID1", stdioSecret, "ID2", stdioSecret[:len(stdioSecret)-4] + "Zq7X"}
	original := strings.NewReplacer(append(ids, "DATA", stdioSecret)...)
	masked := strings.NewReplacer(append(ids, "DATA", "[REDACTED:github-token]")...)
	const sampling = `{"messages":[` +
		`{"role":"assistant","content":[{"type":"tool_use","id":"ID1","name":"a","input":{"id":"DATA"}},{"type":"tool_use","id":"ID2","name":"a","input":{}}]},` +
		`{"role":"user","content":{"type":"tool_result","toolUseId":"ID2","content":[{"type":"text","text":"DATA"}]}}],"maxTokens":1}`
	c := startStdio(t, "scripted-server")
	for id, result := range []string{
		`{"resultType":"input_required","inputRequests":{"ID1":{"method":"roots/list"},"ID2":{"method":"roots/list"}}}`,
		`{"resultType":"input_required","inputRequests":{` +
			`"ID1":{"method":"elicitation/create","params":{"mode":"url","elicitationId":"ID2","message":"DATA"}},` +
			`"ID2":{"method":"sampling/createMessage","params":` + sampling + `}}}`,
		`{"content":[{"type":"tool_use","id":"DATA"}],"structuredContent":{"inputRequests":{"DATA":1},"taskId":"DATA"}}`,
	} {
		response := formatResponse(id, result)
		c.script(original.Replace(response))
		assert.Equal(t, masked.Replace(response), c.roundTrip(formatToolCall(id, "play", `{}`)))
	}
	request := formatRequest(1, "sampling/createMessage", sampling)
	c.script(original.Replace(request))
	assert.Equal(t, masked.Replace(request), c.roundTrip(formatToolCall(9, "play", `{}`)))
}
