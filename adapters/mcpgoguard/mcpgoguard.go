// Package mcpgoguard guards a server built on github.com/mark3labs/mcp-go.
//
// A tool runs with the rewritten arguments. A block becomes a tool result with isError
// and the text of [guard.Explain]. The notices of [guard.Guard.TakeNotices] are a final
// text block of the next complete tool result. Each round of an input_required exchange
// is evaluated, and the call is charged and approved once.
//
// A result whose rewritten structured content may violate the tool's output schema
// becomes a tool error with that content as text. To read the schema, the middleware
// makes a tools/list request, which the server's hooks see.
//
// The URI of resources/read is evaluated by each [interlock.ResourceInterceptor]. Its
// result, and that of prompts/get, is evaluated as the result of a tool with the
// method's name. For these a block is a protocol error.
//
// mcp-go runs no middleware for a tool added with AddTaskTool: use [WrapTaskTool]. It
// has none for subscriptions, completions, notifications or a server's own requests,
// which are not evaluated.
package mcpgoguard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/mcpcall"
	"github.com/interlock/interlock/internal/mcpwire"
)

// rounds is shared, because mcp-go applies middleware for each request. Its entries
// are keyed by guard and agent session.
var rounds = mcpcall.NewRounds()

// WithGuard returns the option that guards a server's tools, resources and prompts.
// Pass it after all other middleware, so that none changes a call after its evaluation.
func WithGuard(g *guard.Guard) server.ServerOption {
	return func(s *server.MCPServer) {
		s.Use(func(next server.ToolHandlerFunc) server.ToolHandlerFunc { return wrapTool(g, next) })
		server.WithResourceHandlerMiddleware(func(next server.ResourceHandlerFunc) server.ResourceHandlerFunc { return wrapResource(g, next) })(s)
		server.WithPromptHandlerMiddleware(func(next server.PromptHandlerFunc) server.PromptHandlerFunc { return wrapPrompt(g, next) })(s)
	}
}

// WrapTaskTool returns handler, guarded by g, for [server.MCPServer.AddTaskTool].
func WrapTaskTool(g *guard.Guard, handler server.TaskToolHandlerFunc) server.TaskToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CreateTaskResult, error) {
		result, err := wrapTool(g, func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			task, err := handler(ctx, request)
			if err != nil || task == nil {
				return nil, err
			}
			return &mcp.CallToolResult{Result: task.Result, Content: task.Content, StructuredContent: task.StructuredContent, IsError: task.IsError}, nil
		})(ctx, request)
		if err != nil {
			return nil, err
		}
		task := &mcp.CreateTaskResult{Result: result.Result, Content: result.Content, StructuredContent: result.StructuredContent, IsError: result.IsError}
		if len(result.RawStructuredContent) > 0 {
			task.StructuredContent = result.RawStructuredContent // preserves 64-bit integers
		}
		return task, nil
	}
}

func wrapTool(g *guard.Guard, next server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		toolCall := interlock.ToolCall{Name: request.Params.Name, Args: request.GetRawArguments()}
		call, err := beginRound(ctx, g, mcpwire.Tool, toolCall, request.Params.MultiRoundTripParams)
		if err != nil {
			return convertToToolError(ctx, err)
		}
		defer call.Abandon() // after a panic
		if call.Rewritten() {
			// BindArguments reads RawArguments, and GetArguments reads Arguments.
			request.Params.RawArguments = json.RawMessage(call.Args().String())
			request.Params.Arguments = nil
			err = json.Unmarshal(request.Params.RawArguments, &request.Params.Arguments)
			if err != nil {
				return nil, fmt.Errorf("mcpgoguard: decode the rewritten arguments of %q: %w", request.Params.Name, err)
			}
		}
		result, handlerErr := next(call.Context(), request)
		if handlerErr == nil && result == nil {
			handlerErr = fmt.Errorf("mcpgoguard: tool %q returned no result", request.Params.Name)
		}
		if handlerErr != nil {
			handlerErr, err = evaluateError(handlerErr, call.End)
			if err != nil {
				return convertToToolError(ctx, err)
			}
			return nil, handlerErr
		}
		evaluated, err := endToolCall(ctx, call, request, *result)
		if err != nil {
			return convertToToolError(ctx, err)
		}
		evaluated.RequestState = result.RequestState // opaque, and the client must echo it unchanged
		if len(result.InputRequests) > 0 || result.RequestState != "" {
			call.ExpectRetry(result.RequestState)
			return &evaluated, nil
		}
		notices := g.TakeNotices(ctx)
		if len(notices) > 0 {
			evaluated.Content = append(slices.Clip(evaluated.Content), mcp.NewTextContent(strings.Join(notices, "\n")))
		}
		return &evaluated, nil
	}
}

// beginRound evaluates the input responses of params, and then toolCall.
func beginRound(ctx context.Context, g *guard.Guard, kind mcpwire.Kind, toolCall interlock.ToolCall, params mcp.MultiRoundTripParams) (*mcpcall.Call, error) {
	hasResponses := len(params.InputResponses) > 0
	if hasResponses {
		proposed, err := interlock.NewValue(params.InputResponses)
		if err != nil {
			return nil, fmt.Errorf("mcpgoguard: encode inputResponses: %w", err)
		}
		evaluated, err := g.Input(ctx, interlock.RoleExternal, proposed)
		if err != nil {
			return nil, err
		}
		if mcpcall.RestoreResponseHandles(proposed.String(), evaluated.String()) != proposed.String() {
			return nil, errors.New("mcpgoguard: inputResponses was rewritten, which this adapter does not support")
		}
	}
	return rounds.Begin(ctx, g, mcpcall.Request{ToolCall: toolCall, Kind: kind, State: params.RequestState, HasResponses: hasResponses})
}
