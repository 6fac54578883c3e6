// Package mcpguard guards the tool calls of servers and clients built on the
// official MCP SDK, github.com/modelcontextprotocol/go-sdk.
//
// A call runs with the rewritten arguments. A block becomes a tool result with
// isError and the text of [guard.Explain], so the model can read it and go on.
// At post_tool_call the target is the whole result in its wire form, or
// {"code", "message", "data"} for a protocol error.
//
// The URIs of resources/read, resources/subscribe and subscriptions/listen are evaluated by each
// [interlock.ResourceInterceptor], such as a policy's rules on paths and hosts.
// A custom method is evaluated as a tool call with the method's name. Their
// results, and that of prompts/get, are evaluated as the result of a tool with
// the method's name. For all of these a block becomes a protocol error.
//
// Progress, log messages, and elicitation and sampling requests travel against
// the direction of the call. Each is evaluated at the output point, and is not
// delivered if that blocks it. The responses to them are evaluated at the input point.
//
// Ids that the other side must echo or match are not masked. On a server, a result
// whose rewritten structured content may violate the tool's output schema becomes a
// tool error with that content as text. To read the schema, the middleware passes a
// tools/list request to the next handler.
//
// The notices of [guard.Guard.TakeNotices] are added to the next complete tool
// result, as a final text block. Its other content is unchanged.
//
// # Agent sessions
//
// Calls belong to the agent session that their context selects, or else to the
// guard's own. A server's handlers inherit the context that opened the MCP
// session, so for one agent session each, pass [guard.WithSession] to
// [mcp.Server.Connect], or wrap the HTTP handler:
//
//	func(w http.ResponseWriter, r *http.Request) {
//		s := guard.NewSession(interlock.NewBuilder(interlock.Session{AgentID: "support"}))
//		handler.ServeHTTP(w, r.WithContext(guard.WithSession(r.Context(), s)))
//	}
//
// A stateless server opens an MCP session for every request; there, look the
// agent session up by the authenticated user.
//
// # Calls of several rounds
//
// Each round of an input_required exchange is evaluated, and the call is charged
// and approved once. A retry continues a call only with the same agent session,
// arguments and requestState. The SDK's client runs the rounds beneath all
// middleware, so there a server's input requests and their responses are not
// evaluated; to have them evaluated, disable [mcp.ClientOptions.MultiRoundTrip].
package mcpguard

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/mcpcall"
	"github.com/interlock/interlock/internal/mcpwire"
)

// Server returns the middleware that guards a server's tools. Add it in both
// directions, the second for what a tool sends while it runs:
//
//	server.AddReceivingMiddleware(mcpguard.Server(g))
//	server.AddSendingMiddleware(mcpguard.Server(g))
func Server(g *guard.Guard) mcp.Middleware {
	return newMiddleware(g, serverSide{})
}

// Client returns the middleware that guards a client's calls. Add it in both
// directions, the second for what a server sends while a tool runs:
//
//	client.AddSendingMiddleware(mcpguard.Client(g))
//	client.AddReceivingMiddleware(mcpguard.Client(g))
//
// The SDK's client rounds the integers of structured content to doubles before
// any middleware sees them.
func Client(g *guard.Guard) mcp.Middleware {
	return newMiddleware(g, clientSide{})
}

// A handler is the middleware around one [mcp.MethodHandler].
type handler struct {
	guard *guard.Guard
	side  side
	next  mcp.MethodHandler
}

func newMiddleware(g *guard.Guard, s side) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		h := &handler{guard: g, side: s, next: next}
		return h.handle
	}
}

// handle evaluates one message, of either direction, as package mcpwire specifies.
func (h *handler) handle(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
	kind := mcpwire.Classify(method, req.GetID().IsValid())
	switch {
	case kind == mcpwire.Tool:
		result, err := h.handleToolCall(ctx, req)
		return h.addNotices(ctx, result), err
	case kind == mcpwire.Subscriptions:
		return h.handleListen(ctx, req)
	case kind == mcpwire.Prompt:
		return h.handlePrompt(ctx, req)
	case kind == mcpwire.Protocol, mcpwire.IsServerRequest(method):
		return h.handleMessage(ctx, method, req)
	}
	return h.handleMethodCall(ctx, kind, method, req)
}

// A side converts the params of tools/call, whose type differs between a server and a client.
type side interface {
	// readToolCall reports false if params is nil or of the other side's type.
	readToolCall(params mcp.Params) (mcpcall.Request, bool)
	// replaceArguments returns a copy of params with the arguments of call.
	replaceArguments(params mcp.Params, call *mcpcall.Call) mcp.Params
}

type serverSide struct{}

func (serverSide) readToolCall(params mcp.Params) (mcpcall.Request, bool) {
	p, _ := params.(*mcp.CallToolParamsRaw)
	if p == nil {
		return mcpcall.Request{}, false
	}
	return newToolRequest(p.Name, p.Arguments, p.RequestState, p.InputResponses), true
}

func (serverSide) replaceArguments(params mcp.Params, call *mcpcall.Call) mcp.Params {
	clone := *params.(*mcp.CallToolParamsRaw)
	if call.Rewritten() {
		clone.Arguments = json.RawMessage(call.Args().String())
	}
	return &clone
}

type clientSide struct{}

func (clientSide) readToolCall(params mcp.Params) (mcpcall.Request, bool) {
	p, _ := params.(*mcp.CallToolParams)
	if p == nil {
		return mcpcall.Request{}, false
	}
	return newToolRequest(p.Name, p.Arguments, p.RequestState, p.InputResponses), true
}

func (clientSide) replaceArguments(params mcp.Params, call *mcpcall.Call) mcp.Params {
	clone := *params.(*mcp.CallToolParams)
	// Always the evaluated text: the caller's value might encode differently next time.
	clone.Arguments = json.RawMessage(call.Args().String())
	return &clone
}

func newToolRequest(name string, args any, state string, responses mcp.InputResponseMap) mcpcall.Request {
	return mcpcall.Request{
		ToolCall:     interlock.ToolCall{Name: name, Args: args},
		Kind:         mcpwire.Tool,
		State:        state,
		HasResponses: responses != nil,
	}
}
