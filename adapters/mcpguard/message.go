package mcpguard

import (
	"context"
	"fmt"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpcall"
)

// handleMessage evaluates a message that is not a call, and the response to it.
func (h *handler) handleMessage(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
	evaluated, err := evaluateMessage(ctx, h.guard, req)
	if err != nil {
		return nil, err
	}
	result, err := h.next(ctx, method, evaluated)
	if err != nil {
		return result, err
	}
	return evaluateInputResponse(ctx, h.guard, result)
}

// evaluateMessage returns the request to deliver in place of req, which is req
// itself unless it can carry a running tool's text.
func evaluateMessage(ctx context.Context, g *guard.Guard, req mcp.Request) (mcp.Request, error) {
	var (
		evaluated mcp.Params
		err       error
	)
	//nolint:staticcheck // logging and sampling are deprecated, but still carry a tool's text
	switch p := req.GetParams().(type) {
	case *mcp.ProgressNotificationParams:
		evaluated, err = evaluateProgress(ctx, g, p)
	case *mcp.LoggingMessageParams:
		evaluated, err = evaluateOutput(ctx, g, p)
	case *mcp.ElicitParams:
		evaluated, err = evaluateOutput(ctx, g, p)
	case *mcp.CreateMessageParams:
		evaluated, err = evaluateOutput(ctx, g, p)
	case *mcp.CreateMessageWithToolsParams:
		evaluated, err = evaluateOutput(ctx, g, p)
	default:
		return req, nil
	}
	if err != nil {
		return nil, err
	}
	return withParams(req, evaluated), nil
}

// evaluateProgress omits the token, which the client must match and a detector
// would mask.
func evaluateProgress(ctx context.Context, g *guard.Guard, p *mcp.ProgressNotificationParams) (*mcp.ProgressNotificationParams, error) {
	if p == nil {
		return nil, nil
	}
	withoutToken := *p
	withoutToken.ProgressToken = nil
	evaluated, err := evaluateOutput(ctx, g, &withoutToken)
	if err != nil {
		return nil, err
	}
	evaluated.ProgressToken = p.ProgressToken
	return evaluated, nil
}

// evaluateInputResponse evaluates the result of an elicitation or sampling request.
func evaluateInputResponse(ctx context.Context, g *guard.Guard, result mcp.Result) (mcp.Result, error) {
	var err error
	//nolint:staticcheck // sampling is deprecated, but still in use
	switch r := result.(type) {
	case *mcp.ElicitResult:
		result, err = evaluateInput(ctx, g, r)
	case *mcp.CreateMessageResult:
		result, err = evaluateInput(ctx, g, r)
	case *mcp.CreateMessageWithToolsResult:
		result, err = evaluateInput(ctx, g, r)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// evaluateInputResponses evaluates the inputResponses of a tool call's retry.
func evaluateInputResponses(ctx context.Context, g *guard.Guard, req mcp.Request) (mcp.Request, error) {
	var params mcp.Params
	var responses *mcp.InputResponseMap
	if p, _ := req.GetParams().(*mcp.CallToolParams); p != nil && len(p.InputResponses) > 0 {
		clone := *p
		params, responses = &clone, &clone.InputResponses
	} else if p, _ := req.GetParams().(*mcp.CallToolParamsRaw); p != nil && len(p.InputResponses) > 0 {
		clone := *p
		params, responses = &clone, &clone.InputResponses
	} else {
		return req, nil
	}
	evaluated, err := evaluateInput(ctx, g, responses)
	if err != nil {
		return nil, err
	}
	*responses = *evaluated
	return withParams(req, params), nil
}

func evaluateInput[P any](ctx context.Context, g *guard.Guard, p *P) (*P, error) {
	return evaluateValue(p, func(v interlock.Value) (interlock.Value, error) { return g.Input(ctx, interlock.RoleExternal, v) })
}

func evaluateOutput[P any](ctx context.Context, g *guard.Guard, p *P) (*P, error) {
	return evaluateValue(p, func(v interlock.Value) (interlock.Value, error) { return g.Output(ctx, v) })
}

// evaluateValue returns p, or a new value if emit rewrote it.
func evaluateValue[P any](p *P, emit func(interlock.Value) (interlock.Value, error)) (*P, error) {
	proposed, err := interlock.NewValue(p)
	if err != nil {
		return nil, err
	}
	value, err := emit(proposed)
	if err != nil || value.String() == proposed.String() {
		return p, err
	}
	restoreHandles := mcpcall.RestoreHandles
	if _, isResponseMap := any(p).(*mcp.InputResponseMap); isResponseMap {
		restoreHandles = mcpcall.RestoreResponseHandles
	}
	evaluated := new(P)
	if err := ijson.DecodeWhole(restoreHandles(proposed.String(), value.String()), evaluated); err != nil {
		return nil, fmt.Errorf("mcpguard: decode the rewritten %T: %w", p, err)
	}
	return evaluated, nil
}

// withParams returns a copy of req with other parameters. The SDK dispatches on
// a request's exact generic type, so the copy has to keep it.
func withParams(req mcp.Request, params mcp.Params) mcp.Request {
	original := reflect.ValueOf(req).Elem()
	clone := reflect.New(original.Type())
	clone.Elem().Set(original)
	clone.Elem().FieldByName("Params").Set(reflect.ValueOf(params))
	return clone.Interface().(mcp.Request)
}
