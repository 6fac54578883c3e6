package proxy

import (
	"bufio"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
	"github.com/interlock/interlock/internal/sse"
)

// A lenientMessage is a message as encoding/json reads it: in any letter case, and the last duplicate wins.
type lenientMessage struct {
	Method                any
	Params, Result, Error json.RawMessage
}

func readLeniently(t *testing.T, text string) (messages []lenientMessage) {
	if text == "" {
		return nil
	}
	require.True(t, json.Valid([]byte(text)), text)
	if ijson.Kind(text) != '[' {
		text = "[" + text + "]"
	}
	require.NoError(t, json.Unmarshal([]byte(text), &messages))
	return messages
}

func FuzzDeniedCallNeverPasses(f *testing.F) {
	f.Add(formatToolCall("1", "denied"))
	f.Add("[" + formatToolCall("1", "echo") + "," + formatNotification(`tools\/call`, `{"name":"d\u0065nied"}`) + "]")
	f.Add(formatRequest(`"a"`, mcpwire.CallTool, `{"name":"capped","Name":"denied","arguments":{"limit":99},`+relayTyped+"}"))
	f.Add(`{"jsonrpc":"2.0","id":1,"result":{},"METHOD":"tools/call","PARAMS":{"name":"denied"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		d := newRelayFixture(t).client(text)
		readLeniently(t, d.toClient)
		for _, m := range readLeniently(t, d.toServer) {
			var params struct{ Name any }
			_ = json.Unmarshal(m.Params, &params) // other params name no tool
			require.False(t, m.Method == mcpwire.CallTool && params.Name == "denied", d.toServer)
		}
	})
}

// FuzzSecretNeverPasses puts a secret wherever the input has an @.
func FuzzSecretNeverPasses(f *testing.F) {
	f.Add(formatResultResponse("1", `{"content":[{"text":"@\ud83d"}],"requestState":"s"}`))
	f.Add("[" + formatErrorResponse("1", 5, "@") + "," + formatNotification("notifications/message", `{"data":"@"}`) + "]")
	f.Add(formatResultResponse("2", `{"taskId":"t","status":"completed","result":{"text":"@"}}`))
	f.Add(`{"jsonrpc":"2.0","id":1,"result":{},"Result":{"text":"@"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		r := newRelayFixture(t)
		r.exchange(t, mcpwire.CallTool, `{"name":"echo"}`, `{"resultType":"task","taskId":"t"}`)
		r.client(formatToolCall("1", "echo"))
		r.client(formatRequest("2", "tasks/get", `{"taskId":"t"}`))
		d := r.server(strings.ReplaceAll(text, "@", " "+relaySecret+" "))
		readLeniently(t, d.toServer)
		for _, m := range readLeniently(t, d.toClient) {
			for _, payload := range []json.RawMessage{m.Params, m.Result, m.Error} {
				redacted := hideHandles(readObject(string(payload)))
				require.NotContains(t, redacted, relaySecret)
			}
		}
	})
}

func FuzzSanitizeSurrogates(f *testing.F) {
	f.Add(`"\ud83d\uDE00\\ud83d\\\ude00\ud7ff\ud83d"`)
	f.Fuzz(func(t *testing.T, text string) {
		mended := sanitizeSurrogates(text)
		require.Equal(t, json.Valid([]byte(text)), json.Valid([]byte(mended)))
		var expected string
		if ijson.Check(text, ijson.MaxDepth) == nil {
			require.Equal(t, text, mended)
		} else if ijson.Kind(text) == '"' && json.Unmarshal([]byte(text), &expected) == nil && strings.ToValidUTF8(text, "") == text {
			require.NoError(t, ijson.Check(mended, 0))
			require.Equal(t, expected, ijson.Unquote(strings.TrimSpace(mended)))
		}
	})
}

// FuzzOversized cuts the middle out of a message. What is left must not fail another request alone.
func FuzzOversized(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":2,"result":{"a":"x`, `x","id":1}}`)
	f.Add(`{"result":{"id":1,"a":"x`, `x"},"jsonrpc":"2.0","id":2}`)
	f.Add(`{"method":"m","params":{"a":"x`, `x,\"id\":1"}, "id" : "k" }`)
	f.Fuzz(func(t *testing.T, head, tail string) {
		r := newRelayFixture(t)
		r.client(formatRequest("1", "ping", "{}"))
		r.client(formatRequest("2", "ping", "{}"))
		refused, d := r.rejectOversized(false, head, tail), r.rejectOversized(true, head, tail)
		for _, out := range append(d.failures, d.toClient, d.toServer, refused.toClient, refused.toServer) {
			for _, m := range readLeniently(t, out) {
				require.NotEmpty(t, m.Error)
			}
		}
		if complete := head + "middle" + tail; r.countPending() == 1 && ijson.Check(complete, ijson.MaxDepth) == nil {
			require.Equal(t, canonicalizeID(readObject(complete).get("id")), canonicalizeID(gjson.Get(d.toClient, "id").Raw))
		}
	})
}

// parseStandardEvents returns the data of each whole event, by the HTML standard's steps.
func parseStandardEvents(stream string) (events []string) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\ufeff")), "\n")
	var data []string
	for _, line := range lines[:len(lines)-1] {
		if name, value, _ := strings.Cut(line, ":"); name == "data" {
			data = append(data, strings.TrimPrefix(value, " "))
		} else if line == "" && data != nil {
			events, data = append(events, strings.Join(data, "\n")), nil
		}
	}
	return events
}

func FuzzEventStream(f *testing.F) {
	f.Add("\ufeffdata:a\r\ndata:  b\r\n\r\n: c\rid: 1\rdata\r\r")
	f.Add("event: message\ndata: {}\nretry: 5\n\nunknown field here\ndata: cut")
	f.Fuzz(func(t *testing.T, stream string) {
		stream = stream[:min(len(stream), sse.MaxFieldBytes/2)] + "\n\n"
		out, evaluated := copyEvents(t, strings.NewReader(stream))
		require.Equal(t, parseStandardEvents(stream+"\n"), evaluated)
		require.Equal(t, evaluated, parseStandardEvents(out), "the client reads what was evaluated")
		_, split := copyEvents(t, iotest.OneByteReader(strings.NewReader(stream)))
		require.Equal(t, evaluated, split)
	})
}

func FuzzStdioLines(f *testing.F) {
	f.Add("\ufeff{\"a\":\r1}\r\n \n[\"\u2028 {\u0085\"]\nlast")
	f.Fuzz(func(t *testing.T, input string) {
		in := bufio.NewReaderSize(strings.NewReader(input), 16)
		for expected := range strings.SplitSeq(input, "\n") {
			expected = strings.TrimSuffix(strings.TrimPrefix(expected, "\ufeff"), "\r")
			if strings.Trim(expected, " \t\r") == "" {
				continue
			}
			l, err := readLine(in)
			require.NoError(t, err)
			require.Equal(t, expected, l.text)
			if before, _, err := ijson.AppendCanonical(nil, l.text, ijson.Exact); err == nil {
				framed := l.frame(l.text)
				require.False(t, strings.ContainsAny(strings.TrimSuffix(framed[:len(framed)-1], "\r"), "\r\n"))
				after, _, _ := ijson.AppendCanonical(nil, framed, ijson.Exact)
				require.Equal(t, before, after)
			}
		}
		_, err := readLine(in)
		require.Error(t, err)
	})
}

func FuzzMirroredHeaders(f *testing.F) {
	f.Add("a.b", `{"a.b":" é"}`, "=?base64?IMOp?=")
	f.Add("n", `{"n":40}`, "40.0")
	f.Add("on", `{"on":null}`, "true")
	f.Fuzz(func(t *testing.T, key, arguments, sent string) {
		var values map[string]any
		if ijson.Check(arguments, 8) != nil || json.Unmarshal([]byte(arguments), &values) != nil || strings.ToValidUTF8(key, "") != key {
			return
		}
		mirrors := findSchemaMirrors(gjson.Parse(`{"properties":{`+ijson.Quote(key)+`:{"x-mcp-header":"P"}}}`), nil)
		m := readMirrored(formatRequest("1", mcpwire.CallTool, `{"name":"t","arguments":`+arguments+","+relayTyped+"}"))
		header := http.Header{versionHeader: {firstTypedRevision}, methodHeader: {mcpwire.CallTool}, nameHeader: {"t"}, paramHeader + "P": {sent}}
		if expected, isText := values[key].(string); isText {
			actual, ok := decodeHeaderValue(sent)
			require.Equal(t, ok && actual == expected, m.findMismatch(header, mirrors) == "")
		}
		m.remirror(header, mirrors)
		require.Empty(t, m.findMismatch(header, mirrors))
		require.True(t, isLiteralHeaderValue(header.Get(paramHeader+"P")))
	})
}
