package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

func TestProxyAnnouncesRequestsToTheWebhook(t *testing.T) {
	received := make(chan receivedRequest, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		received <- receivedRequest{body: string(body), header: req.Header}
	}))
	defer receiver.Close()
	c := startStdio(t, "scripted-server", "--webhook", receiver.URL, "--wait", "0s")
	text := requireToolError(t, c.roundTrip(formatToolCall(1, "refund", `{"order":"A-77"}`)))
	announcement := <-received
	assert.Equal(t, `["approval.requested","refund",["refunds"]]`, gjson.Get(announcement.body, "[type,data.tool,data.rules]").Raw)
	assert.Contains(t, text, "Request "+gjson.Get(announcement.body, "data.id").Str+" is")
	assert.NotContains(t, announcement.body, "A-77")

	secret, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(c.file(clitest.State(t), "webhook.secret"), "whsec_"))
	require.NoError(t, err)
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(announcement.header.Get("Webhook-Id") + "." + announcement.header.Get("Webhook-Timestamp") + "." + announcement.body))
	assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), announcement.header.Get("Webhook-Signature"))
	assert.Zero(t, c.finish().Status)
}

func TestHTTPWaitEndsOnTheStreamThatItBegan(t *testing.T) {
	dir := project(t, "interlock.yaml", elicitPolicy)
	f := startHTTP(t, "--wait", "5m", "--policy", filepath.Join(dir.Dir, "interlock.yaml"))
	call := formatToolCall(1, "refund", `{},"_meta":{"progressToken":7}`)
	for _, test := range []struct {
		review         string
		status         int
		body, expected string
	}{
		{"approve", http.StatusOK, formatResponse(1, okResult), formatResponse(1, okResult)},
		{"approve", http.StatusUnauthorized, "expired token", "HTTP status 401"},
		{"reject", http.StatusOK, formatResponse(1, okResult), "approval_rejected"},
	} {
		f.respondWith(test.status, test.body)
		reply := f.open(http.MethodPost, "/mcp", call, "Accept", "application/json, text/event-stream", "Origin", "http://localhost:6274")
		assert.Equal(t, "text/event-stream", reply.header.Get("Content-Type"))
		assert.Equal(t, "http://localhost:6274", reply.header.Get("Access-Control-Allow-Origin"))
		id := gjson.Get(clitest.Run(t, dir, "approvals", "list", "--json").Stdout, "id").Str
		require.Zero(t, clitest.Run(t, dir, "approvals", test.review, id).Status)
		body, err := io.ReadAll(reply.stream)
		require.NoError(t, err)
		reply.close()
		events := strings.Split(strings.TrimSpace(string(body)), "\n\n")
		assert.Contains(t, events[0], `"progressToken":7`)
		assert.Contains(t, events[len(events)-1], `"id":1,`)
		assert.Contains(t, events[len(events)-1], test.expected)
	}
}
