package proxy

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
)

func TestWhatDependsOnTheClientOrAnotherPageIsPrivate(t *testing.T) {
	r := newRelayFixture(t)
	r.resolve = func(_ context.Context, req interlock.ApprovalRequest) (interlock.Resolution, error) {
		return req.Approve(), nil
	}
	for _, c := range []struct{ method, params, result, scope string }{
		{mcpwire.ListTools, ``, `"tools":[{"name":"echo"}]`, "public"},
		{mcpwire.ListTools, ``, `"tools":[{"name":"echo"}],"nextCursor":"2"`, "private"},
		{mcpwire.ListTools, `"cursor":"2",`, `"tools":[{"name":"echo"}]`, "private"},
		{mcpwire.ReadResource, `"uri":"open",`, `"contents":[]`, "public"},
		{mcpwire.ReadResource, `"uri":"ask",`, `"contents":[]`, "private"},
	} {
		actual := r.exchange(t, c.method, "{"+c.params+relayTyped+"}", "{"+c.result+`,"cacheScope":"public"}`)
		assert.Equal(t, formatResultResponse("1", "{"+c.result+`,"cacheScope":"`+c.scope+`"}`), actual)
	}
}

func TestCallThatRequestsATaskIsDeniedWithAnError(t *testing.T) {
	actual := newRelayFixture(t).client(formatRequest("1", mcpwire.CallTool, `{"name":"denied","task":{}}`)).toClient
	assert.Contains(t, gjson.Get(actual, "error.message").Str, "tool_restricted")
}

func TestSubscriptionsRetainTaskIDsAndExpectNoResponse(t *testing.T) {
	r := newRelayFixture(t)
	filter := `{"notifications":{"taskIds":["a","` + relaySecret + `"]}}`
	require.NotEmpty(t, r.client(formatRequest("1", "subscriptions/listen", filter)).toServer)
	acknowledged := formatNotification("notifications/subscriptions/acknowledged", filter)
	assert.Equal(t, acknowledged, r.server(acknowledged).toClient)
	assert.False(t, r.expectsResponse())
	r.client(formatToolCall("2", "echo"))
	assert.True(t, r.expectsResponse())
}

func TestMcpNameMirrorsATaskAndFollowsARewrite(t *testing.T) {
	header := http.Header{nameHeader: {"a"}}
	assert.Empty(t, readMirrored(formatRequest("1", "tasks/get", `{"taskId":"a"}`)).findMismatch(header, nil))
	assert.NotEmpty(t, readMirrored(formatRequest("1", "tasks/cancel", `{"taskId":"b"}`)).findMismatch(header, nil))
	readMirrored(formatRequest("1", mcpwire.ReadResource, `{"uri":"b"}`)).remirror(header, nil)
	assert.Equal(t, "b", header.Get(nameHeader))
}

func TestLoneSurrogateDoesNotBlockTheResult(t *testing.T) {
	actual := newRelayFixture(t).exchange(t, mcpwire.CallTool, `{"name":"echo"}`, `{"text":"\uD83D\ude00 \\ud83d \ude00\ud83d"}`)
	assert.Equal(t, formatResultResponse("1", `{"text":"\uD83D\ude00 \\ud83d \ufffd\ufffd"}`), actual)
}

func TestLimitsOfIDsBatchesAndPendingRequests(t *testing.T) {
	r := newRelayFixture(t)
	ping := func(id string) string { return formatRequest(id, "ping", "{}") }
	assert.NotEmpty(t, r.client(ping(ijson.Quote(strings.Repeat("a", maxIDSize-2)))).toServer)
	assert.Contains(t, r.client(ping(ijson.Quote(strings.Repeat("a", maxIDSize-1)))).toClient, "1 KiB")
	batch := make([]string, maxBatchSize+1)
	for i := range batch {
		batch[i] = ping(strconv.Itoa(i))
	}
	assert.Contains(t, r.client(joinJSONArray(batch)).toClient, "1024 messages")
	assert.Equal(t, delivery{toServer: joinJSONArray(batch[1:])}, r.client(joinJSONArray(batch[1:])))
	for id := len(batch); r.countPending() < maxPending; id++ {
		require.NotEmpty(t, r.client(ping(strconv.Itoa(id))).toServer)
	}
	assert.Contains(t, r.client(ping("0")).toClient, "too many")
}
