package proxy

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
)

// taskIdleTimeout is how long a task's call counts as running without a status update.
// A result that comes later is still evaluated.
const taskIdleTimeout = 10 * time.Minute

var errUnknownTask = errors.New("the task was not started in this agent session, or too long ago, so its result cannot be evaluated")

// A task is a call whose result comes later, perhaps several times.
type task struct {
	guard         *guard.Guard
	call          *runningCall
	hasResultType bool
	ended         atomic.Bool
	idle          *time.Timer
}

// findCreatedTaskID returns the id of the task that a call's result announces, in either revision, or "".
func findCreatedTaskID(result object) string {
	if ijson.Unquote(result.get("resultType")) != "task" {
		result = readObject(result.get("task"))
	}
	return strings.Clone(ijson.Unquote(result.get("taskId")))
}

// startTask keeps q's call running. The announcement may hold text for the
// model, so it is evaluated as a result too.
func (r *relay) startTask(ctx context.Context, id string, q *request, announcement object) (string, error) {
	t := &task{guard: r.proxy.Tools, call: q.call, hasResultType: q.hasResultType}
	evaluated, err := t.evaluateCopy(ctx, announcement, false)
	if err != nil {
		q.abandon()
		return "", err
	}
	t.idle = time.AfterFunc(taskIdleTimeout, func() {
		if !t.ended.Swap(true) {
			t.call.running.Abandon()
		}
	})
	r.session.tasks.Add(id, t, len(id)+q.call.proposedSize+len(q.call.running.Args().String()))
	return evaluated, nil
}

// finish reports whether the task's call is the caller's to end.
func (t *task) finish() bool {
	t.idle.Stop()
	return !t.ended.Swap(true)
}

func (t *task) abandon() {
	if t.finish() {
		t.call.running.Abandon()
	}
}

// evaluate evaluates the task's result, or its error, as its call's.
func (t *task) evaluate(ctx context.Context, payload object, failed bool) (string, error) {
	if t.finish() {
		return t.call.end(payload, failed)
	}
	return t.evaluateCopy(ctx, payload, failed)
}

// evaluateCopy evaluates payload as a result of the task's call, without ending that call.
func (t *task) evaluateCopy(ctx context.Context, payload object, failed bool) (string, error) {
	c := t.call
	return evaluatePayload(payload, failed, func(result interlock.ToolResult) (interlock.Value, bool, error) {
		return t.guard.Result(ctx, interlock.ToolCall{ID: c.id, Name: c.name, Args: c.running.Args()}, result)
	})
}

// evaluateTaskResult evaluates the response to tasks/result, of revision 2025-11-25.
func (r *relay) evaluateTaskResult(ctx context.Context, id string, payload object, failed bool) (evaluated string, asTool bool, err error) {
	t, known := r.session.tasks.Get(id)
	switch {
	case known:
		evaluated, err = t.evaluate(ctx, payload, failed)
		return r.proxy.enforceOutputSchema(t.call, payload, evaluated), t.call.isTool, err
	case failed:
		evaluated, err = r.mask(ctx, mcpwire.TaskResult, payload, true)
		return evaluated, false, err
	}
	return "", false, errUnknownTask
}

// evaluateTaskState masks a task's status. From revision 2026-07-28 that holds
// the result or the error, which is evaluated as the call's.
func (r *relay) evaluateTaskState(ctx context.Context, method, id string, state object) (string, error) {
	key, other := "result", "error"
	if value := state.get(key); value == "" || value == "null" {
		key, other = other, key
	}
	hasBoth := state.get(other) != "" && state.get(other) != "null"
	if hasBoth || state.isAmbiguous("taskId", "status", key, other) {
		return "", errAmbiguous
	}
	t, known := r.session.tasks.Get(id)
	outcome := state.get(key)
	if outcome == "" || outcome == "null" {
		if known && ijson.Unquote(state.get("status")) == "cancelled" {
			t.abandon()
		} else if known && !t.ended.Load() {
			t.idle.Reset(taskIdleTimeout)
		}
		return r.mask(ctx, method, state, false)
	}
	if !known {
		return "", errUnknownTask
	}
	payload := readObject(outcome)
	evaluated, err := t.evaluate(ctx, payload, key == "error")
	evaluated = r.proxy.enforceOutputSchema(t.call, payload, evaluated)
	if err != nil {
		evaluated = formatToolError(r.explainError(err), t.hasResultType)
		if key == "error" {
			evaluated = formatErrorObject(rpcInternalError, r.explainError(err))
		} else if !t.call.isTool {
			return "", err
		}
	}
	rest, err := r.mask(ctx, method, readObject(state.with(key, "null")), false)
	if err != nil {
		return "", err
	}
	return readObject(rest).with(key, evaluated), nil
}
