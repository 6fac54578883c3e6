package mcpguard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpcall"
	"github.com/interlock/interlock/internal/mcpwire"
)

// wireResult is a tool result as interceptors see it. The SDK's own encoding
// rescans each text several times, and its decoding rounds large integers in _meta.
type wireResult[Block any] struct {
	Meta              mcp.Meta            `json:"_meta,omitempty"`
	Content           []Block             `json:"content"`
	StructuredContent any                 `json:"structuredContent,omitempty"`
	IsError           bool                `json:"isError,omitempty"`
	InputRequests     mcp.InputRequestMap `json:"inputRequests,omitzero"`
	RequestState      string              `json:"requestState,omitempty"`
}

type wireText struct {
	Type        string           `json:"type"`
	Text        string           `json:"text"`
	Meta        mcp.Meta         `json:"_meta,omitempty"`
	Annotations *mcp.Annotations `json:"annotations,omitempty"`
}

// evaluateToolResult ends call with result, and returns the response to use.
func (h *handler) evaluateToolResult(ctx context.Context, call *mcpcall.Call, req mcp.Request, result mcp.Result) (mcp.Result, error) {
	r, _ := result.(*mcp.CallToolResult)
	if r == nil {
		return evaluateToolError(ctx, call, errors.New("mcpguard: the call returned no tool result"))
	}
	wire := wireResult[any]{r.Meta, make([]any, len(r.Content)), r.StructuredContent, r.IsError, r.InputRequests, r.RequestState}
	for i, block := range r.Content {
		wire.Content[i] = block
		if text, _ := block.(*mcp.TextContent); text != nil {
			wire.Content[i] = wireText{"text", sanitizeUTF8(text.Text), text.Meta, text.Annotations}
		}
	}
	var evaluated *mcp.CallToolResult // the last valid rewrite
	decode := func(value interlock.Value) (err error) {
		evaluated, err = decodeResult(value, r.NeedsInput())
		if _, onClient := req.GetSession().(*mcp.ClientSession); onClient && err == nil {
			err = convertToClientTypes(evaluated)
		}
		if err != nil {
			return errTypeMismatch
		}
		return nil
	}
	call.Constrain(decode)
	value, rewritten, err := call.End(interlock.ToolResult{Value: &wire, IsError: r.IsError})
	if err != nil {
		return convertToToolError(ctx, err)
	}
	if needsInput(r.InputRequests, r.RequestState) {
		call.ExpectRetry(r.RequestState)
	}
	if !rewritten {
		return r, nil
	}
	repaired, err := mcpcall.RepairRewrite(&wire, value, func() string { return h.findOutputSchema(ctx, req) })
	if err == nil && repaired.String() != value.String() {
		err = decode(repaired)
	}
	if err != nil {
		return nil, err
	}
	evaluated.RequestState = r.RequestState // opaque, and the client must echo it unchanged
	return evaluated, nil
}

// findOutputSchema returns the outputSchema of the tool that req calls, from the
// server's own tools/list. It returns "" on a client, since the SDK's does not validate.
func (h *handler) findOutputSchema(ctx context.Context, req mcp.Request) string {
	call, onServer := req.(*mcp.CallToolRequest)
	if !onServer || call.Session == nil {
		return ""
	}
	return mcpcall.FindOutputSchema(call.Params.Name, func(cursor string) string {
		params := &mcp.ListToolsParams{Meta: call.Params.Meta, Cursor: cursor}
		result, err := h.next(ctx, mcpwire.ListTools, &mcp.ListToolsRequest{Session: call.Session, Params: params, Extra: call.Extra, ID: call.ID})
		if err != nil {
			return ""
		}
		page, _ := json.Marshal(result) // nil on an error, with which no client can list the tools either
		return string(page)
	})
}

var errTypeMismatch = errors.New("the rewritten value does not have the type of the MCP message")

// convertToClientTypes gives r the Go types that the SDK's decoding gives a client's caller,
// such as json.Number in StructuredContent and float64 in Meta.
func convertToClientTypes(r *mcp.CallToolResult) error {
	text, err := r.MarshalJSON()
	if err != nil {
		return err
	}
	return r.UnmarshalJSON(text)
}

// sanitizeUTF8 replaces invalid UTF-8, which the SDK would replace on the wire and the guard would reject.
func sanitizeUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// newResult returns an empty result with its type, which the protocol requires
// and only decoding can set.
func newResult(inputRequired bool) (*mcp.CallToolResult, error) {
	text := `{"resultType":"complete"}`
	if inputRequired {
		text = `{"resultType":"input_required"}`
	}
	result := new(mcp.CallToolResult)
	return result, result.UnmarshalJSON([]byte(text))
}

func decodeResult(value interlock.Value, inputRequired bool) (*mcp.CallToolResult, error) {
	var wire wireResult[json.RawMessage]
	if err := ijson.DecodeWhole(value.String(), &wire); err != nil {
		return nil, err
	}
	if wire.Content == nil {
		return nil, errors.New("the rewritten result has no content member")
	}
	r, err := newResult(inputRequired)
	if err != nil {
		return nil, err
	}
	r.Meta, r.StructuredContent, r.IsError = wire.Meta, wire.StructuredContent, wire.IsError
	r.InputRequests, r.RequestState = wire.InputRequests, wire.RequestState
	for block := range value.Member("content").Elements() {
		content, err := decodeBlock(block)
		if err != nil {
			return nil, err
		}
		r.Content = append(r.Content, content)
	}
	return r, nil
}

// decodeBlock rejects unknown members and preserves the integers in _meta, which the
// SDK's decoding does not.
func decodeBlock(block interlock.Value) (mcp.Content, error) {
	var w struct {
		Type        string                `json:"type"`
		Meta        mcp.Meta              `json:"_meta"`
		Annotations *mcp.Annotations      `json:"annotations"`
		Text        string                `json:"text"`
		Data        []byte                `json:"data"`
		MIMEType    string                `json:"mimeType"`
		Resource    *mcp.ResourceContents `json:"resource"`
		URI         string                `json:"uri"`
		Name        string                `json:"name"`
		Title       string                `json:"title"`
		Description string                `json:"description"`
		Size        *int64                `json:"size"`
		Icons       []mcp.Icon            `json:"icons"`
	}
	if err := ijson.DecodeWhole(block.String(), &w); err != nil {
		return nil, err
	}
	switch w.Type {
	case "text":
		return &mcp.TextContent{Meta: w.Meta, Annotations: w.Annotations, Text: w.Text}, nil
	case "image":
		return &mcp.ImageContent{Meta: w.Meta, Annotations: w.Annotations, Data: w.Data, MIMEType: w.MIMEType}, nil
	case "audio":
		return &mcp.AudioContent{Meta: w.Meta, Annotations: w.Annotations, Data: w.Data, MIMEType: w.MIMEType}, nil
	case "resource":
		return &mcp.EmbeddedResource{Meta: w.Meta, Annotations: w.Annotations, Resource: w.Resource}, nil
	case "resource_link":
		return &mcp.ResourceLink{
			Meta: w.Meta, Annotations: w.Annotations, URI: w.URI, Name: w.Name, Title: w.Title,
			Description: w.Description, MIMEType: w.MIMEType, Size: w.Size, Icons: w.Icons,
		}, nil
	}
	return nil, fmt.Errorf("unknown content type %q", w.Type)
}

func newWireError(handlerErr error) *jsonrpc.Error {
	wire := &jsonrpc.Error{Message: sanitizeUTF8(handlerErr.Error())}
	inner, _ := errors.AsType[*jsonrpc.Error](handlerErr)
	if inner != nil {
		wire.Code, wire.Data = inner.Code, inner.Data
	}
	return wire
}

// evaluateToolError ends call with the handler's error, and returns the response to use.
func evaluateToolError(ctx context.Context, call *mcpcall.Call, handlerErr error) (mcp.Result, error) {
	var evaluated *jsonrpc.Error // the last valid rewrite
	call.Constrain(func(value interlock.Value) (err error) {
		evaluated, err = decodeError(value)
		return err
	})
	_, rewritten, err := call.End(interlock.ToolResult{Value: newWireError(handlerErr), IsError: true})
	switch {
	case err != nil:
		return convertToToolError(ctx, err)
	case !rewritten:
		return nil, handlerErr
	}
	return nil, replaceError(handlerErr, evaluated)
}

func decodeError(value interlock.Value) (*jsonrpc.Error, error) {
	var decoded *jsonrpc.Error
	err := ijson.DecodeWhole(value.String(), &decoded)
	if err != nil || decoded == nil {
		return nil, errTypeMismatch
	}
	return decoded, nil
}

// replaceError returns the error that the SDK sends as evaluated, in place of handlerErr.
func replaceError(handlerErr error, evaluated *jsonrpc.Error) error {
	// The SDK sends the data of an unwrapped error, and omits that of a wrapped one.
	if reflect.TypeOf(handlerErr) == reflect.TypeOf(evaluated) {
		return evaluated
	}
	return &rewrittenError{evaluated, handlerErr}
}

// A rewrittenError matches the original in errors.Is, but unwraps only to
// the evaluated error.
type rewrittenError struct {
	evaluated *jsonrpc.Error
	original  error
}

func (e *rewrittenError) Error() string        { return e.evaluated.Message }
func (e *rewrittenError) Unwrap() error        { return e.evaluated }
func (e *rewrittenError) Is(target error) bool { return errors.Is(e.original, target) }
