package proxy

import (
	"context"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpcall"
	"github.com/interlock/interlock/internal/mcpwire"
)

// handleServerMessage evaluates a message or batch from the server.
func (r *relay) handleServerMessage(ctx context.Context, text string) delivery {
	ctx = r.withSession(ctx)
	text = sanitizeSurrogates(text)
	messages, batch := readMessages(text)
	if !batch {
		return r.evaluateServerMessage(ctx, &messages[0])
	}
	var toServer, toClient []string
	for i := range messages {
		d := r.evaluateServerMessage(ctx, &messages[i])
		toServer, toClient = append(toServer, d.toServer), append(toClient, d.toClient)
	}
	return delivery{toServer: joinJSONArray(toServer), toClient: joinBatch(text, true, toClient)}
}

func (r *relay) evaluateServerMessage(ctx context.Context, m *message) delivery {
	switch {
	case m.rejectionReason != "":
		return r.rejectServerMessage(m)
	case !m.response:
		return r.evaluateServerRequest(ctx, m)
	}
	q := &request{method: "error"} // for an error that names no request
	if m.id != "" {
		q = r.take(m.id)
		if q == nil {
			r.proxy.Logger.Debug("interlock: dropped a response that matches no pending request")
			return delivery{}
		}
	}
	evaluated, asTool, err := r.evaluateResponse(ctx, q, m)
	if err != nil {
		return delivery{toClient: q.formatDenial(r.explainError(err), asTool)}
	}
	return delivery{toClient: m.withPayload(evaluated)}
}

func (r *relay) rejectServerMessage(m *message) delivery {
	r.proxy.Logger.Warn("interlock: rejected a message from the server", "problem", m.rejectionReason)
	d := delivery{malformed: true}
	o := readObject(m.text)
	switch {
	case m.id == "":
	case o.get("method") != "" && o.get("result") == "" && o.get("error") == "":
		d.toServer = m.formatRejection()
	default:
		d.toClient = r.failRequest(m.id, "Interlock rejected the server's response: "+m.rejectionReason)
	}
	return d
}

// evaluateServerRequest masks a request or a notification.
func (r *relay) evaluateServerRequest(ctx context.Context, m *message) delivery {
	r.trackToolNotification(m)
	var evaluated string
	params, err := r.proxy.screenServerRequest(m)
	switch {
	case err != nil:
	case strings.HasPrefix(m.method, "notifications/tasks"):
		evaluated, err = r.evaluateTaskState(ctx, m.method, ijson.Unquote(params.get("taskId")), params)
	default:
		evaluated, err = r.mask(ctx, m.method, params, false)
	}
	switch {
	case err == nil && m.method == progressMethod:
		return delivery{toClient: m.withPayload(r.continueProgress(evaluated))}
	case err == nil:
		return delivery{toClient: m.withPayload(evaluated)}
	case m.id != "":
		return delivery{toServer: formatErrorResponse(m.id, rpcInternalError, r.explainError(err))}
	}
	r.proxy.Logger.Warn("interlock: withheld a notification from the server", "reason", r.explainError(err))
	return delivery{}
}

// evaluateResponse returns the payload of the response to q. asTool reports that the
// client expects a tool's result.
func (r *relay) evaluateResponse(ctx context.Context, q *request, m *message) (evaluated string, asTool bool, err error) {
	payload, err := r.proxy.screenServerResult(readObject(m.payload))
	switch {
	case err != nil:
		q.abandon()
	case q.call != nil:
		evaluated, err = r.endCall(ctx, q, payload, m.failed)
		return evaluated, q.call.isTool, err
	case q.method == mcpwire.TaskResult:
		return r.evaluateTaskResult(ctx, q.taskID, payload, m.failed)
	case m.failed:
		evaluated, err = r.mask(ctx, q.method, payload, true)
	case strings.HasPrefix(q.method, "tasks/"):
		evaluated, err = r.evaluateTaskState(ctx, q.method, q.taskID, payload)
	case q.method == mcpwire.ListTools:
		evaluated, err = r.evaluateToolList(ctx, q, payload)
	case isCatalog(q.method, payload) && ijson.Check(payload.text, ijson.MaxDepth) == nil:
		r.trackRevision(q)
		evaluated = payload.text
	default:
		evaluated, err = r.mask(ctx, q.method, payload, false)
	}
	return evaluated, false, err
}

// endCall evaluates the server's response to a call.
func (r *relay) endCall(ctx context.Context, q *request, payload object, failed bool) (string, error) {
	c := q.call
	if payload.isAmbiguous("resultType", "isError", "requestState", "task", "taskId", "cacheScope") {
		c.running.Abandon()
		return "", errAmbiguous
	}
	if id := findCreatedTaskID(payload); id != "" && !failed {
		return r.startTask(ctx, id, q, payload)
	}
	evaluated, err := c.end(payload, failed)
	switch {
	case err != nil || failed:
	case ijson.Unquote(payload.get("resultType")) == "input_required":
		c.running.ExpectRetry(ijson.Unquote(payload.get("requestState")))
	case !c.isTool && c.running.IsClientSpecific() && ijson.Kind(evaluated) == '{':
		evaluated = q.markPrivate(evaluated)
	default:
		evaluated = r.proxy.enforceOutputSchema(c, payload, evaluated)
	}
	return evaluated, err
}

func (c *runningCall) end(payload object, failed bool) (string, error) {
	c.running.Constrain(validatePayloadType)
	return evaluatePayload(payload, failed, c.running.End)
}

func validatePayloadType(v interlock.Value) error {
	if ijson.Kind(v.String()) != '{' {
		return errTypeMismatch
	}
	return nil
}

// mask evaluates a payload that belongs to no call.
func (r *relay) mask(ctx context.Context, method string, payload object, failed bool) (string, error) {
	if payload.text == "" || payload.text == "{}" {
		return payload.text, nil
	}
	call := interlock.ToolCall{ID: r.proxy.newCallID(), Name: strings.Clone(method)}
	g := r.proxy.Content
	if method == mcpwire.GetPrompt {
		g = r.proxy.Tools
	}
	return evaluatePayload(payload, failed, func(result interlock.ToolResult) (interlock.Value, bool, error) {
		return g.Result(ctx, call, result)
	})
}

// evaluatePayload passes payload to evaluate with its handles blank, and returns the text to use.
func evaluatePayload(payload object, failed bool, evaluate func(interlock.ToolResult) (interlock.Value, bool, error)) (string, error) {
	redacted := ijson.Text(hideHandles(payload))
	value, rewritten, err := evaluate(interlock.ToolResult{Value: redacted, IsError: failed || payload.get("isError") == "true"})
	if err != nil || !rewritten {
		return payload.text, err
	}
	if ijson.Kind(value.String()) != ijson.Kind(payload.text) {
		return "", errTypeMismatch
	}
	return mcpcall.RestoreHandles(payload.text, removeLineBreaks(value.String())), nil
}

// metaRelatedTask is the key in _meta of the task that a message belongs to.
const metaRelatedTask = mcpcall.MetaRelatedTask

// hideHandles returns a payload's text with its handles blank.
func hideHandles(payload object) string {
	return mcpcall.HideHandles(payload.text, func(yield func(key, value string) bool) {
		for _, m := range payload.members {
			if !yield(m.key, m.value) {
				return
			}
		}
	})
}
