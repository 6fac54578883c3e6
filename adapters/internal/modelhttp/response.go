package modelhttp

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/sse"
)

var errIncompatibleRewrite = errors.New("the provider's format cannot represent the rewritten response")

// evaluateResponse evaluates a response's body and returns the body to release.
// A non-nil readErr is recorded as a denial.
func (x *exchange) evaluateResponse(text string, readErr error) (string, error) {
	if readErr != nil {
		return "", x.model.CutShort("", readErr)
	}
	doc := new(document)
	response := &Response{Request: &x.request, streamFields: map[StreamField]*Fragments{}}
	if x.streamed {
		return x.evaluateStream(response, doc, text)
	}
	body := doc.parse(text)
	x.format.ReadResponse(response, body)
	err := x.evaluateAndEdit(response, doc)
	x.storePendingResults(response, err != nil)
	if err != nil {
		return "", err
	}
	return body.JSON(), nil
}

// evaluateStream is evaluateResponse for server-sent events. Of an incomplete
// stream it releases only the provider's error event.
func (x *exchange) evaluateStream(response *Response, doc *document, text string) (string, error) {
	text = sse.Normalize(text)
	events := doc.parseEvents(text)
	dataEvents := slices.DeleteFunc(slices.Clone(events), func(e *Event) bool { return e.Data == nil })
	x.format.ReadStream(response, dataEvents)

	// If the last event is terminated, doc.err is not the result of truncation.
	terminated := strings.HasSuffix(text, "\n\n") || strings.HasSuffix(text, "\n\r\n")
	malformed := doc.exceedsNodeLimit() || (doc.err != nil && terminated)
	complete := response.Complete && response.ErrorEvent == nil
	var err error
	switch {
	case malformed:
		err = x.model.Withhold(doc.err)
	case complete:
		err = x.evaluateAndEdit(response, doc)
	default:
		err = x.model.CutShort("", cmp.Or(doc.err, io.ErrUnexpectedEOF))
		if response.ErrorEvent != nil && doc.err == nil {
			return formatEvents([]*Event{response.ErrorEvent}, 0), nil
		}
	}
	if complete {
		x.storePendingResults(response, err != nil)
	}
	if err != nil || !complete {
		return "", err
	}
	if !doc.changed {
		return text, nil
	}
	return formatEvents(events, len(text)), nil
}

func formatEvents(events []*Event, sizeHint int) string {
	var out strings.Builder
	out.Grow(sizeHint)
	for _, event := range events {
		event.writeTo(&out)
	}
	return out.String()
}

// evaluateAndEdit emits post_model_call, then pre_tool_call for each call, and
// edits doc to match. On an error nothing may be released.
func (x *exchange) evaluateAndEdit(response *Response, doc *document) error {
	texts := response.groupTexts()
	proposed := interlock.ModelResponse{Content: texts.toContent(), FinishReason: "unknown", Usage: response.getUsage()}
	if len(response.FinishReasons) > 0 {
		proposed.FinishReason = cmp.Or(response.FinishReasons[0].Text(), proposed.FinishReason)
	}
	proposals := make([]proposal, len(response.Calls))
	for i, call := range response.Calls {
		proposals[i] = call.newProposal()
		// A malformed call is denied at pre_tool_call. Here it would block the response.
		if proposals[i].wellFormed {
			proposed.ToolCalls = append(proposed.ToolCalls, proposals[i].ToolCall)
		}
	}
	if doc.err != nil {
		return x.model.Withhold(doc.err)
	}
	evaluated, rewritten, err := x.model.End(proposed)
	if err != nil {
		return err
	}
	if rewritten {
		content, _ := evaluated.Content.(interlock.Value)
		if !texts.rewrite(response, content.String()) || !rewriteCalls(proposals, evaluated.ToolCalls) {
			return x.model.Withhold(errIncompatibleRewrite)
		}
		if evaluated.FinishReason != proposed.FinishReason {
			for _, reason := range response.FinishReasons {
				reason.SetText(evaluated.FinishReason)
			}
		}
	}
	for i := range proposals {
		if err := x.evaluateCall(&proposals[i]); err != nil {
			x.abandonCalls(proposals)
			return err
		}
	}
	callsChanged := slices.ContainsFunc(response.Calls, func(c *Call) bool { return c.Removed || c.Rewritten })
	if callsChanged || response.AddedText != "" {
		response.ApplyEdits()
	}
	if doc.err != nil {
		x.abandonCalls(proposals)
		return x.model.Withhold(doc.err)
	}
	return nil
}

// evaluateCall marks a denied call as removed, and writes the final arguments of
// an allowed one to the body. An error blocks the response.
func (x *exchange) evaluateCall(p *proposal) error {
	if p.call.Removed {
		return nil
	}
	evaluatedByTool := x.wrappedTools && p.wellFormed && !p.call.Hosted
	if !evaluatedByTool {
		err := x.beginCall(p)
		p.call.Explanation, p.call.Removed = guard.Explain(err)
		if p.call.Removed && x.ctx.Err() == nil {
			p.call.UserText = x.describeBlock(p.call, err)
			return nil
		}
		if err != nil {
			return err
		}
	}
	if !p.call.setArgs(p.args) {
		return x.model.Withhold(errIncompatibleRewrite)
	}
	return nil
}

// beginCall emits pre_tool_call, and caches an allowed call until its result arrives.
func (x *exchange) beginCall(p *proposal) error {
	call, err := x.guard.Begin(x.ctx, p.ToolCall)
	if err != nil {
		return err
	}
	if call.Rewritten() {
		p.args = call.Args().String()
	}
	if p.call.Hosted {
		call.Abandon()
		return nil
	}
	p.started = true
	size := max(minRunningCallBytes, len(call.Args().String()))
	x.runningCalls.store(key{session: x.session, id: p.ID}, runningCall{Call: call, name: p.Name}, size)
	return nil
}

// abandonCalls ends the started calls of a response that is withheld.
func (x *exchange) abandonCalls(proposals []proposal) {
	for _, p := range proposals {
		if !p.started {
			continue
		}
		if call, ok := x.runningCalls.Take(key{session: x.session, id: p.ID}); ok {
			call.Abandon()
		}
	}
}
