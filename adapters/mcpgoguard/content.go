package mcpgoguard

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/adapters/internal/toolcall"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/mcpcall"
	"github.com/interlock/interlock/internal/mcpwire"
)

// wrapResource rejects a rewritten URI, because mcp-go has already selected next by the original.
func wrapResource(g *guard.Guard, next server.ResourceHandlerFunc) server.ResourceHandlerFunc {
	return func(ctx context.Context, request mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		toolCall := interlock.ToolCall{Name: mcpwire.ReadResource, Args: map[string]string{"uri": request.Params.URI}}
		call, err := beginRound(ctx, g, mcpwire.Resource, toolCall, request.Params.MultiRoundTripParams)
		if err != nil {
			return nil, convertToProtocolError(ctx, err)
		}
		defer call.Abandon() // after a panic or a rewrite
		if call.Rewritten() {
			return nil, errors.New("mcpgoguard: the URI of resources/read was rewritten, which this adapter does not support")
		}
		contents, handlerErr := next(call.Context(), request)
		result, err := evaluateResponse(ctx, &mcp.ReadResourceResult{Contents: contents}, handlerErr, call.End, mcp.ParseReadResourceResult)
		if err != nil {
			return nil, err
		}
		return result.Contents, nil
	}
}

func wrapPrompt(g *guard.Guard, next server.PromptHandlerFunc) server.PromptHandlerFunc {
	return func(ctx context.Context, request mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		evaluate := func(result interlock.ToolResult) (interlock.Value, bool, error) {
			return g.Result(ctx, interlock.ToolCall{ID: rand.Text(), Name: mcpwire.GetPrompt}, result)
		}
		result, handlerErr := next(ctx, request)
		evaluated, err := evaluateResponse(ctx, result, handlerErr, evaluate, mcp.ParseGetPromptResult)
		if evaluated != result && evaluated != nil && result != nil {
			evaluated.RequestState = result.RequestState // opaque, and the client must echo it unchanged
		}
		return evaluated, err
	}
}

// evaluateResponse returns the response to send in place of result and handlerErr.
func evaluateResponse[T any](ctx context.Context, result *T, handlerErr error, evaluate evaluator, parse func(*json.RawMessage) (*T, error)) (*T, error) {
	if handlerErr != nil {
		evaluated, err := evaluateError(handlerErr, evaluate)
		if err != nil {
			return nil, convertToProtocolError(ctx, err)
		}
		return nil, evaluated
	}
	value, rewritten, err := evaluate(interlock.ToolResult{Value: result})
	if err != nil {
		return nil, convertToProtocolError(ctx, err)
	}
	if !rewritten {
		return result, nil
	}
	value, err = mcpcall.RepairRewrite(result, value, nil)
	if err != nil {
		return nil, err
	}
	evaluated, err := parse(new(json.RawMessage(value.String())))
	if err != nil {
		return nil, toolcall.ErrTypeMismatch
	}
	return evaluated, nil
}
