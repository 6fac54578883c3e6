package mcpguard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpcall"
	"github.com/interlock/interlock/internal/mcpwire"
)

// rounds belongs to no one middleware, because a stateless server may create a
// middleware for each request. Its entries are keyed by guard and agent session.
var rounds = mcpcall.NewRounds()

// handleToolCall evaluates tools/call and its result or error.
func (h *handler) handleToolCall(ctx context.Context, req mcp.Request) (mcp.Result, error) {
	req, err := evaluateInputResponses(ctx, h.guard, req)
	if err != nil {
		return convertToToolError(ctx, err)
	}
	request, ok := h.side.readToolCall(req.GetParams())
	if !ok {
		return nil, fmt.Errorf("mcpguard: cannot evaluate a call with %T; use Server on a server and Client on a client", req.GetParams())
	}
	call, err := rounds.Begin(ctx, h.guard, request)
	if err != nil {
		return convertToToolError(ctx, err)
	}
	defer call.Abandon() // after a panic or a cancellation
	result, err := h.next(call.Context(), mcpwire.CallTool, withParams(req, h.side.replaceArguments(req.GetParams(), call)))
	switch {
	case err == nil:
		return h.evaluateToolResult(ctx, call, req, result)
	case isCancellation(ctx, err):
		return nil, ctx.Err()
	}
	return evaluateToolError(ctx, call, err)
}

// handleMethodCall evaluates a request of the kind Resource or Extension, and
// its result or error. A block is a protocol error.
func (h *handler) handleMethodCall(ctx context.Context, kind mcpwire.Kind, method string, req mcp.Request) (mcp.Result, error) {
	encoded, err := json.Marshal(req.GetParams())
	if err != nil {
		return nil, fmt.Errorf("mcpguard: encode the params of %s: %w", method, err)
	}
	params := string(encoded)
	call, err := rounds.Begin(ctx, h.guard, readMethodCall(kind, method, params))
	if err != nil {
		return nil, convertToProtocolError(err)
	}
	defer call.Abandon() // after a panic or a cancellation
	if call.Rewritten() {
		rewritten, err := decodeAs(mcpwire.ReplaceArguments(params, call.Args().String()), req.GetParams())
		if err != nil {
			return nil, err
		}
		req = withParams(req, rewritten)
	}
	result, handlerErr := h.next(call.Context(), method, req)
	if isCancellation(ctx, handlerErr) {
		return nil, ctx.Err()
	}
	evaluated, err := evaluateResponse(req, result, handlerErr, call.End)
	if err != nil {
		return nil, err
	}
	if resource, _ := result.(*mcp.ReadResourceResult); resource != nil && needsInput(resource.InputRequests, resource.RequestState) {
		call.ExpectRetry(resource.RequestState)
	}
	if resource, _ := evaluated.(*mcp.ReadResourceResult); resource != nil && call.IsClientSpecific() {
		private := *resource
		private.CacheScope = "private"
		return &private, nil
	}
	return evaluated, nil
}

// handleListen passes on subscriptions/listen if every URI in it is allowed. A block is a protocol error.
func (h *handler) handleListen(ctx context.Context, req mcp.Request) (mcp.Result, error) {
	params, _ := req.GetParams().(*mcp.SubscriptionsListenParams)
	if params != nil && params.Notifications != nil {
		err := rounds.EvaluateSubscriptions(ctx, h.guard, params.Notifications.ResourceSubscriptions, nil)
		if err != nil {
			return nil, convertToProtocolError(err)
		}
	}
	return h.next(ctx, mcpwire.Listen, req)
}

// readMethodCall returns the call that the JSON params of method describe.
func readMethodCall(kind mcpwire.Kind, method, params string) mcpcall.Request {
	request := mcpcall.Request{Kind: kind}
	request.ToolCall = interlock.ToolCall{Name: method, Args: json.RawMessage(mcpwire.ExtractArguments(params))}
	for key, value := range ijson.Members(params) {
		switch key {
		case "requestState":
			request.State = ijson.Unquote(value)
		case "inputResponses":
			request.HasResponses = true
		}
	}
	return request
}

// needsInput reports whether a result with these members is input_required. A
// server sets the result's type only after its middleware has returned.
func needsInput(requests mcp.InputRequestMap, state string) bool {
	return requests != nil || state != ""
}

func isCancellation(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, ctx.Err())
}

// decodeAs decodes text into a new value of the type of original, a pointer.
func decodeAs[T any](text string, original T) (decoded T, err error) {
	pointerType := reflect.TypeOf(original)
	if pointerType == nil || pointerType.Kind() != reflect.Pointer {
		return decoded, errTypeMismatch
	}
	pointer := reflect.New(pointerType.Elem()).Interface()
	if ijson.DecodeWhole(text, pointer) != nil {
		return decoded, errTypeMismatch // the cause could quote the payload
	}
	return pointer.(T), nil
}

// convertToProtocolError returns a block as a JSON-RPC error, and any other error unchanged.
func convertToProtocolError(err error) error {
	text, blocked := guard.Explain(err)
	if !blocked {
		return err
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: text}
}

// convertToToolError returns a block as a tool result with isError, and any other error unchanged.
func convertToToolError(ctx context.Context, err error) (mcp.Result, error) {
	text, blocked := guard.Explain(err)
	if !blocked || ctx.Err() != nil {
		return nil, err
	}
	result, err := newResult(false)
	if err != nil {
		return nil, err
	}
	result.IsError = true
	result.Content = []mcp.Content{&mcp.TextContent{Text: text}}
	return result, nil
}
