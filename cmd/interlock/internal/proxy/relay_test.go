package proxy

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/grant"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
	"github.com/interlock/interlock/limits"
)

const (
	relaySecret = "ghp_" + "R7kq2Zx9Lm4Tn8Vb1Cw6Yd3Hs5Jf0PaGe2Ui"
	relayTyped  = `"_meta":{"` + metaRevision + `":"2026-07-28"}`
	relayLeak   = `{"content":[{"type":"text","text":"key ` + relaySecret + `"}]}`
)

// A relayFixture is a relay under a policy whose tools are named for what happens to them.
type relayFixture struct {
	*relay
	resolve interlock.ResolverFunc

	mu       sync.Mutex
	records  []interlock.Record
	outcomes []guard.Status
}

// A resourceFunc evaluates tool calls and requests for resources alike.
type resourceFunc interlock.InterceptorFunc

func (f resourceFunc) Intercept(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
	return f(ctx, c)
}

func (f resourceFunc) InterceptResource(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
	return f(ctx, c)
}

func newRelayFixture(t testing.TB, opts ...guard.Option) *relayFixture {
	t.Helper()
	fixture := &relayFixture{}
	cfg := interlock.Config{
		Identity: interlock.ExactSHA256(),
		Resolver: interlock.ResolverFunc(func(ctx context.Context, req interlock.ApprovalRequest) (interlock.Resolution, error) {
			return fixture.resolve(ctx, req)
		}),
	}
	if _, timed := t.(*testing.B); !timed {
		cfg.Sink = interlock.SinkFunc(func(_ context.Context, r interlock.Record) error {
			fixture.mu.Lock()
			defer fixture.mu.Unlock()
			fixture.records = append(fixture.records, r)
			return nil
		})
		opts = append(opts, guard.WithOutcomes(guard.OutcomeFunc(func(_ context.Context, o guard.Outcome) error {
			fixture.mu.Lock()
			defer fixture.mu.Unlock()
			fixture.outcomes = append(fixture.outcomes, o.Status)
			return nil
		})))
	}
	limiter, err := limits.New(limits.Config{Limits: []limits.Limit{{Name: "once", Tools: []string{"*once"}, Max: "1"}}})
	require.NoError(t, err)
	tools, content := interlock.NewEmitter(cfg), interlock.NewEmitter(cfg)
	tools.Register("deny", interceptors.Tools(interceptors.Deny, "denied"))
	tools.Register("ask", interceptors.Tools(interceptors.Ask, "ask*"))
	tools.Register("cap", interceptors.Cap("capped", "limit", 50))
	tools.Register("label", interceptors.LabelResults("web", "fetch"))
	tools.Register("flow", interceptors.AfterLabel("web", interceptors.Deny, "send"))
	tools.Register("limits", limiter)
	for _, e := range []*interlock.Emitter{tools, content} {
		e.Register("words", resourceFunc(func(_ context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
			if strings.Contains(c.Target().String(), "forbidden") {
				return interlock.Deny("forbidden", ""), nil
			}
			return interlock.Allow(), nil
		}))
		e.Register("ask-read", resourceFunc(func(_ context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
			if c.Point() == interlock.PreToolCall && c.Target().Get("uri").Str == "ask" {
				return interlock.Escalate("ask", ""), nil
			}
			return interlock.Allow(), nil
		}))
		e.Register("mask", interceptors.Mask(interceptors.Detect(interceptors.Secrets)))
	}
	p := New(Config{
		Agent: "agent", Tools: guard.New(tools, nil, opts...), Content: guard.New(content, nil),
		Offers: func(tool string) bool { return tool != "denied" }, Logger: slog.New(slog.DiscardHandler),
	})
	fixture.relay = p.newRelay(p.process)
	t.Cleanup(p.process.close)
	return fixture
}

func (r *relayFixture) client(text string) delivery {
	return r.handleClientMessage(context.Background(), text, nil)
}
func (r *relayFixture) server(text string) delivery {
	return r.handleServerMessage(context.Background(), text)
}

// exchange sends a request that must pass, and returns what the client gets for result.
func (r *relayFixture) exchange(t *testing.T, method, params, result string) string {
	t.Helper()
	d := r.client(formatRequest("1", method, params))
	require.NotEmpty(t, d.toServer, d.toClient)
	return r.server(formatResultResponse("1", result)).toClient
}

func formatRequest(id, method, params string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":` + params + "}"
}

func formatNotification(method, params string) string {
	return `{"jsonrpc":"2.0","method":"` + method + `","params":` + params + "}"
}

func formatToolCall(id, tool string) string {
	return formatRequest(id, mcpwire.CallTool, `{"name":"`+tool+`"}`)
}
func formatCancellation(id string) string {
	return formatNotification(mcpwire.Cancelled, `{"requestId":`+id+"}")
}

func TestRelayChangesNothingElse(t *testing.T) {
	r := newRelayFixture(t)
	for _, args := range []string{``, `,"arguments":null`, `,"arguments":{}`, `, "arguments" : {"n":1234567890123456789}`} {
		call := ` { "x":1, "params":{"name":"echo"` + args + `},"method":"tools/call","jsonrpc":"2.0","id":1234567890123456789}`
		assert.Equal(t, delivery{toServer: call}, r.client(call))
		response := `{"result":{"content":[], "n":1.50e3},"jsonrpc":"2.0","id":1234567890123456789 }`
		assert.Equal(t, delivery{toClient: response}, r.server(response))
	}
	batch := "[ " + formatToolCall("1", "echo") + " , " + formatRequest(`"1"`, "x/y", "[1]") + "]"
	assert.Equal(t, delivery{toServer: batch}, r.client(batch))
	responses := "[" + formatResultResponse(`"\u0031"`, "7") + " , " + formatResultResponse("1.0", "{}") + "]"
	assert.Equal(t, delivery{toClient: responses}, r.server(responses))
	assert.Zero(t, r.countPending())
}

func TestRelayRejectsAmbiguity(t *testing.T) {
	r := newRelayFixture(t)
	for _, text := range []string{
		``, `[]`, `[1`, `7`, `{"id":1,"method":"ping"}`, formatToolCall("1", "echo") + "{}", formatToolCall("null", "echo"), formatToolCall("{}", "echo"),
		`{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","paramſ":{}}`,
		`{"jsonrpc":"2.0","id":1,"method":"ping","result":{}}`,
		formatRequest("1", `tools/c\u0061ll`, `{"name":"echo"}`),
		formatRequest("1", "Tools/Call", `{"name":"echo"}`),
		formatRequest("1", mcpwire.CallTool, `{"name":"echo","n\u0061me":"denied"}`),
		formatRequest("1", mcpwire.CallTool, `{"name":"echo","Arguments":{}}`),
		formatRequest("1", mcpwire.CallTool, `{"name":"echo","arguments":{"amount":500`),
		formatRequest("1", mcpwire.ReadResource, `{"uri":"a","URI":"b"}`),
		formatRequest("1", "tasks/get", `{"taskId":"a","taskID":"b"}`),
		formatRequest("1", "x", `{"a":tru}`),
	} {
		d := r.client(text)
		assert.Empty(t, d.toServer, text)
		assert.True(t, d.malformed, text)
		assert.True(t, gjson.Get(d.toClient, "error.code").Exists(), text)
	}
	assert.Zero(t, r.countPending())

	assert.Equal(t, formatToolCall("1", "echo"), r.client(formatRequest("1", `tools\/call`, `{"name":"echo"}`)).toServer)
	d := r.client(formatRequest("1.0", mcpwire.ListTools, "{}"))
	assert.Empty(t, d.toServer)
	assert.False(t, gjson.Get(d.toClient, "id").Exists())
}

func TestRelayDenies(t *testing.T) {
	r := newRelayFixture(t)
	for i, params := range []string{`"denied"`, `"echo","arguments":{"a":1,"a":2}`, `"echo","arguments":[]`, `"echo","arguments":{"a":"\ud800"}`} {
		d := r.client(formatRequest("1", mcpwire.CallTool, `{"name":`+params+"}"))
		assert.Empty(t, d.toServer)
		assert.True(t, gjson.Get(d.toClient, "result.isError").Bool(), d.toClient)
		assert.NotContains(t, d.toClient, "resultType")
		assert.Len(t, r.records, i+1)
	}
	assert.Contains(t, r.client(formatRequest("1", mcpwire.CallTool, `{"name":"denied",`+relayTyped+"}")).toClient, `"resultType":"complete"`)
	assert.Equal(t, delivery{}, r.client(formatNotification(mcpwire.CallTool, `{"name":"denied"}`)))
	assert.Contains(t, r.client(formatRequest("1", mcpwire.ReadResource, `{"uri":"file:///forbidden"}`)).toClient, `"error"`)

	d := r.client("[" + formatToolCall("1", "denied") + "," + formatToolCall("2", "echo") + "]")
	assert.Equal(t, "["+formatToolCall("2", "echo")+"]", d.toServer)
	assert.Equal(t, "[1]", gjson.Get(d.toClient, "#.id").Raw)
	assert.Contains(t, r.server(formatResultResponse("2", `{"content":"forbidden"}`)).toClient, "withheld")
}

func TestRelayRewritesAndGrants(t *testing.T) {
	issuer, err := grant.NewIssuer(grant.IssuerConfig{Name: "proxy", Audience: "server", Key: ed25519.NewKeyFromSeed(make([]byte, 32))})
	require.NoError(t, err)
	d := newRelayFixture(t, issuer.Option()).client(formatRequest("1", mcpwire.CallTool, `{"name":"capped","arguments":{"limit":900},"_meta":{"a":1}}`))
	require.NotEmpty(t, d.grant)
	assert.True(t, d.rewritten)
	assert.Equal(t, formatRequest("1", mcpwire.CallTool, `{"name":"capped","arguments":{"limit":50},"_meta":{"a":1,"interlock/grant":"`+d.grant+`"}}`), d.toServer)
}

func TestRelayMasksAllButHandles(t *testing.T) {
	r := newRelayFixture(t)
	secret := ijson.Quote(relaySecret)
	for _, method := range []string{mcpwire.CallTool, mcpwire.ReadResource, "prompts/get", "completion/complete", "x/y"} {
		actual := r.exchange(t, method, `{"name":"echo","uri":"u"}`, `{"requestState":`+secret+`,"structuredContent":{"taskId":`+secret+`,"n":1234567890123456789}}`)
		assert.Equal(t, relaySecret, gjson.Get(actual, "result.requestState").Str)
		assert.Equal(t, 1, strings.Count(actual, relaySecret), actual)
		assert.Contains(t, actual, "1234567890123456789")
	}
	for _, id := range []string{"1", ""} {
		r.client(formatToolCall("1", "echo"))
		assert.Contains(t, r.server(formatErrorResponse(id, 5, relaySecret)).toClient, "REDACTED")
	}
	actual := r.server(formatNotification("notifications/progress", `{"progressToken":`+secret+`,"message":`+secret+"}")).toClient
	assert.Equal(t, relaySecret, gjson.Get(actual, "params.progressToken").Str)
	assert.Contains(t, gjson.Get(actual, "params.message").Str, "REDACTED")

	d := r.server(formatRequest("9", "sampling/createMessage", `{"systemPrompt":"forbidden"}`))
	assert.Empty(t, d.toClient)
	assert.Equal(t, "9", gjson.Get(d.toServer, "id").Raw)
}

func TestRelayDropsUnexpectedResponses(t *testing.T) {
	r := newRelayFixture(t)
	r.client(formatToolCall("1", "echo"))
	assert.Equal(t, delivery{}, r.server(formatResultResponse(`"1"`, relayLeak)))
	assert.Empty(t, r.server("starting up").toClient)
	actual := r.server(`{"jsonrpc":"2.0","id":1,"result":{},"Result":` + relayLeak + "}").toClient
	assert.Contains(t, actual, `"id":1,"error"`)
	assert.Equal(t, delivery{}, r.server(formatResultResponse("1", relayLeak)))

	r.client(formatToolCall("2", "echo"))
	assert.Equal(t, formatCancellation("2"), r.client(formatCancellation("2")).toServer)
	assert.Empty(t, r.client(formatRequest("2", mcpwire.ListTools, "{}")).toServer, "the call may yet be answered")
	assert.Equal(t, delivery{}, r.server(formatResultResponse("2", relayLeak)))
	assert.Equal(t, []guard.Status{guard.Unknown, guard.Unknown}, r.outcomes)
}

func TestRelayFiltersTools(t *testing.T) {
	r := newRelayFixture(t)
	page := `{"tools":[{"name":"denied"}],"nextCursor":"c","x":1}`
	assert.Equal(t, formatResultResponse("1", `{"tools":[],"nextCursor":"c","x":1}`), r.exchange(t, mcpwire.ListTools, "{}", page))
	assert.Contains(t, r.exchange(t, mcpwire.ListTools, "{"+relayTyped+"}", page), `"cacheScope":"private"`)
	page = `{"tools":[ {"name":"echo","description":"` + relaySecret + `"} ],"cacheScope":"public"}`
	assert.Equal(t, formatResultResponse("1", page), r.exchange(t, mcpwire.ListTools, "{"+relayTyped+"}", page))
	assert.Contains(t, r.exchange(t, mcpwire.ListTools, "{}", `{"tools":[],"tools":[]}`), `"error"`)
}

// A fakeChannel is a clientChannel that buffers its messages.
type fakeChannel struct {
	waiting  chan struct{} // closed by beginWait
	messages chan string
}

func newFakeChannel() *fakeChannel {
	return &fakeChannel{make(chan struct{}), make(chan string, 100)}
}

func (c *fakeChannel) beginWait() { close(c.waiting) }

func (c *fakeChannel) sendToClient(message string) bool {
	c.messages <- message
	return true
}

func TestRelayEndsWaitingCalls(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *relayFixture){
		"cancel": func(t *testing.T, r *relayFixture) { assert.Equal(t, delivery{}, r.client(formatCancellation("1"))) },
		"fail": func(t *testing.T, r *relayFixture) {
			assert.Equal(t, []string{formatErrorResponse("1", rpcInternalError, "gone")}, r.fail("gone"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRelayFixture(t)
			r.resolve = func(ctx context.Context, req interlock.ApprovalRequest) (interlock.Resolution, error) {
				<-ctx.Done()
				return req.Approve(), nil
			}
			channel, done := newFakeChannel(), make(chan delivery)
			go func() {
				done <- r.handleClientMessage(t.Context(), formatToolCall("1", "ask"), channel)
			}()
			<-channel.waiting
			assert.Equal(t, delivery{}, r.server(formatResultResponse("1", "{}")))
			end(t, r)
			assert.Equal(t, delivery{}, <-done)
			assert.Zero(t, r.countPending())
		})
	}
}

func TestRelayCallOutlivesItsContext(t *testing.T) {
	r := newRelayFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	sent := r.handleClientMessage(ctx, "["+formatToolCall("1", "echo")+","+formatToolCall("2", "echo")+"]", nil).toServer
	cancel()
	assert.Equal(t, formatResultResponse("1", "{}"), r.server(formatResultResponse("1", "{}")).toClient)
	assert.Equal(t, "["+formatErrorResponse("2", rpcInternalError, "gone")+"]", r.failRequests(sent, "gone"))
	assert.Empty(t, r.failRequests(sent, "gone"))
	assert.Equal(t, []guard.Status{guard.Succeeded, guard.Unknown}, r.outcomes)
}

func TestRelayOversized(t *testing.T) {
	for _, c := range []struct{ head, tail, id string }{
		{`{"jsonrpc":"2.0","id":2,"result":{"a":"xx`, `xx"}}`, "2"},
		{`{"result":{"id":1,"a":"xx`, `xx","id":1},"jsonrpc":"2.0","id":2}`, "2"},
		{`{"result":{"a":"xx`, `xx"}, "id": 2, "jsonrpc": "2.0"}`, "2"},
		{`{"result":{"a":"xx`, `xx","id":2}}`, ""},
		{`{"result":"xx`, `xx,\"id\":2,\"a\":\""}`, ""},
	} {
		r := newRelayFixture(t)
		r.client(formatToolCall("1", "echo"))
		r.client(formatToolCall("2", "echo"))
		d := r.rejectOversized(true, c.head, c.tail)
		if c.id == "" {
			assert.Len(t, d.failures, 1)
			assert.Zero(t, r.countPending())
		} else {
			assert.Equal(t, c.id, gjson.Get(d.toClient, "id").Raw)
			assert.Equal(t, 1, r.countPending())
		}
	}
	r := newRelayFixture(t)
	assert.Contains(t, r.rejectOversized(false, `{"method":"tools/call","params":{"a":"x`, `x"},"id":"k"}`).toClient, `"id":"k"`)
	r.client(formatToolCall("1", "echo"))
	assert.Contains(t, r.rejectOversized(true, `{"id":1,"method":"m","params":{"a":"x`, `x"}}`).toServer, `"id":1`)
	assert.Equal(t, 1, r.countPending())
}

func TestRelaySendsOnlyJSON(t *testing.T) {
	texts := []string{
		formatRequest("1", mcpwire.CallTool, `{"name":"capped","arguments":{"limit":900,"s":"\u00e9\n"},"requestState":"s",`+relayTyped+"}"),
		formatResultResponse("1", `{"requestState":"s","_meta":{"progressToken":"p"},"tasks":[{"taskId":"t"}],"a":"`+relaySecret+`"}`),
		formatResultResponse("2", `{"taskId":"t","status":"completed","result":`+relayLeak+"}"),
		formatResultResponse("3", `{"tools":[{"name":"denied"},{"name":"echo"}]}`),
	}
	rapid.Check(t, func(rt *rapid.T) {
		r := newRelayFixture(t)
		r.exchange(t, mcpwire.CallTool, `{"name":"echo"}`, `{"resultType":"task","taskId":"t"}`)
		for _, text := range texts {
			for from := range 12 {
				r.client(formatToolCall("1", "echo"))
				r.client(formatRequest("2", "tasks/get", `{"taskId":"t"}`))
				r.client(formatRequest("3", mcpwire.ListTools, "{}"))
				start := rapid.IntRange(0, len(text)).Draw(rt, "start")
				end := min(len(text), start+from*from*from/6)
				bad := text[:start] + rapid.SampledFrom([]string{"", `"`, `\`, `\u`, "}", "{", ",", ":", "]", "\xff", " "}).Draw(rt, "insert") + text[end:]
				for _, d := range []delivery{r.server(bad), r.client(bad), r.rejectOversized(true, bad, bad)} {
					for _, out := range []string{d.toClient, d.toServer} {
						require.True(rt, out == "" || json.Valid([]byte(out)), "%s gave %s", bad, out)
					}
				}
			}
		}
	})
}

func BenchmarkRelay(b *testing.B) {
	for _, size := range []int{100, 100 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			r, call := newRelayFixture(b), formatToolCall("1", "echo")
			const line = "The quick brown fox jumps over the lazy dog again\n"
			response := formatResultResponse("1", `{"content":[{"type":"text","text":`+ijson.Quote(strings.Repeat(line, size/len(line)))+"}]}")
			b.ReportAllocs()
			for b.Loop() {
				if r.client(call).toServer != call || r.server(response).toClient != response {
					b.Fatal("the exchange was changed")
				}
			}
		})
	}
}
