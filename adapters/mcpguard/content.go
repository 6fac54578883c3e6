package mcpguard

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpcall"
	"github.com/interlock/interlock/internal/mcpwire"
)

// handlePrompt evaluates the result or error of prompts/get.
func (h *handler) handlePrompt(ctx context.Context, req mcp.Request) (mcp.Result, error) {
	result, handlerErr := h.next(ctx, mcpwire.GetPrompt, req)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return evaluateResponse(req, result, handlerErr, func(result interlock.ToolResult) (interlock.Value, bool, error) {
		return h.guard.Result(ctx, interlock.ToolCall{ID: rand.Text(), Name: mcpwire.GetPrompt}, result)
	})
}

// An evaluator has the contract of guard.Call.End.
type evaluator func(interlock.ToolResult) (value interlock.Value, rewritten bool, err error)

// evaluateResponse returns the response to use in place of result and
// handlerErr, the response to req. A block is a protocol error.
func evaluateResponse(req mcp.Request, result mcp.Result, handlerErr error, evaluate evaluator) (mcp.Result, error) {
	toolResult := interlock.ToolResult{Value: result}
	if handlerErr != nil {
		toolResult = interlock.ToolResult{Value: newWireError(handlerErr), IsError: true}
	}
	value, rewritten, err := evaluate(toolResult)
	switch {
	case err != nil:
		return nil, convertToProtocolError(err)
	case !rewritten:
		return result, handlerErr
	case handlerErr != nil:
		evaluated, err := decodeError(value)
		if err != nil {
			return nil, err
		}
		return nil, replaceError(handlerErr, evaluated)
	}
	value, err = mcpcall.RepairRewrite(result, value, nil)
	if err != nil {
		return nil, err
	}
	_, onClient := req.GetSession().(*mcp.ClientSession)
	result, err = decodeContent(value, result, onClient)
	if err != nil {
		return nil, errTypeMismatch // the cause could quote the result
	}
	return result, nil
}

// decodeContent returns value as a result of original's type. On a server it
// preserves the integers in _meta, which the SDK's decoding rounds.
func decodeContent(value interlock.Value, original mcp.Result, onClient bool) (mcp.Result, error) {
	if ijson.Kind(value.String()) != '{' {
		return nil, errors.New("the rewritten result is not an object")
	}
	var errs []error
	decodeMeta := func(v interlock.Value, meta *mcp.Meta) {
		if len(*meta) > 0 && !onClient {
			errs = append(errs, ijson.DecodeWhole(v.Member("_meta").String(), meta))
		}
	}
	switch original := original.(type) {
	case *mcp.ReadResourceResult:
		r := new(mcp.ReadResourceResult)
		if err := json.Unmarshal([]byte(value.String()), r); err != nil {
			return nil, err
		}
		r.RequestState = original.RequestState // opaque, and the client must echo it unchanged
		decodeMeta(value, &r.Meta)
		if len(r.Contents) > 0 && !onClient {
			r.Contents = nil
			errs = append(errs, ijson.DecodeWhole(value.Member("contents").String(), &r.Contents))
		}
		return r, errors.Join(errs...)
	case *mcp.GetPromptResult:
		r := new(mcp.GetPromptResult)
		if err := json.Unmarshal([]byte(value.String()), r); err != nil {
			return nil, err
		}
		r.RequestState = original.RequestState
		decodeMeta(value, &r.Meta)
		i := 0
		for message := range value.Member("messages").Elements() {
			if !onClient && i < len(r.Messages) && r.Messages[i] != nil {
				content, err := decodeBlock(message.Member("content"))
				r.Messages[i].Content = content
				errs = append(errs, err)
			}
			i++
		}
		return r, errors.Join(errs...)
	}
	return decodeAs(value.String(), original)
}
