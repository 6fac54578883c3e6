package client_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/gateway/client"
)

// cannedResponse responds to every request with itself, and uses no network.
type cannedResponse string

func (c cannedResponse) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(c)))}, nil
}

// A response is never treated as an outage, and lets a call through only if encoding/json reads it so too.
func FuzzResponse(f *testing.F) {
	for _, change := range [][2]string{
		{"", ""}, {"allow", "deny"}, {`"allow"`, `"allow","Decision":"deny"`}, {`"allow"`, `"deny","approval":{}`},
		{`"allow"`, `"transform","transform":{"path":"$target","value":{"a":1}}`}, {`"extensions"`, `"VERDICT":{"decision":"deny"},"extensions"`},
	} {
		f.Add(strings.Replace(allowResponse, change[0], change[1], 1), false)
	}
	f.Add(`{"decision":"allow","arguments":{"a":1}}`, true)
	f.Add(`{"verdict":{"decision":"allow"}}`, true)
	f.Add(`{"decision":"ask","rule":"large"}`, true)
	f.Fuzz(func(t *testing.T, response string, preview bool) {
		_, e := newClient(t, client.Config{URL: "https://service.test", HTTPClient: &http.Client{Transport: cannedResponse(response)}, FailOpen: []string{"*"}}, interlock.Config{})
		ctx := t.Context()
		if preview {
			ctx = interlock.Preview(ctx)
		}
		if _, err := emitToolCall(ctx, e, "get_user", nil); err != nil {
			require.NotErrorIs(t, err, client.ErrUnreachable)
			return
		}
		var envelope struct{ Verdict struct{ Decision string } }
		require.NoError(t, json.Unmarshal([]byte(response), &envelope))
		require.Contains(t, []string{"allow", "transform"}, envelope.Verdict.Decision)
	})
}
