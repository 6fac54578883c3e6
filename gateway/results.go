package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
)

// A handle identifies a suspended call: a secret, a colon and the call's receipt,
// which may be empty. Unlike the call's id, the secret is in no log or store key,
// so only the agent can have the stored arguments decrypted.
type handle string

const maxHandleLength = 128

func (h handle) getReceipt() receipt {
	_, id, _ := strings.Cut(string(h), ":")
	return receipt(id)
}

// buildToken returns the token for [guard.Guard.Resume], which differs for each agent.
func (h handle) buildToken(agent string) string { return buildAgentPrefix(agent) + string(h) }

// suspendCall stores call, which e has allowed, and sets e.handle. If that
// fails, it replaces e by a denial. If e has become one already, it ends call.
func (s *service) suspendCall(ctx context.Context, call *guard.Call, secret string, e *evaluation) {
	if e.blocked != nil {
		call.Abandon()
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	e.handle = handle(secret + ":" + string(e.receipt))
	agent := e.Context.AgentID()
	calls := s.newSuspendedStore(agent)
	calls.overwrite = true
	err := call.Suspend(ctx, calls, e.handle.buildToken(agent))
	if errors.Is(err, errSuspendedQuota) {
		err = nil
		if !e.isRetry { // an earlier attempt may be running
			err = s.settleReceipt(ctx, agent, e.receipt, guard.PreconditionFailed)
		}
		if err == nil {
			*e = s.deny(ctx, e.Context, interlock.ErrAdapterUnsupported, errSuspendedQuota.Error())
		}
	}
	if err != nil {
		*e = s.denyForStoreError(ctx, e.Context, err)
	}
}

type resultRequest struct {
	Handle handle          `json:"handle"`
	Result json.RawMessage `json:"result"`
	Status guard.Status    `json:"status"`
}

func (body *resultRequest) validate() error {
	if body.Handle == "" || len(body.Handle) > maxHandleLength {
		return newInvalidRequestError(`"handle" must be the one that POST /v1/calls returned for "resumable": true.`)
	}
	if body.Status == guard.PreconditionFailed && string(body.Result) != "null" {
		return newInvalidRequestError(`The status precondition_failed means that the call did not run; leave out "result".`)
	}
	return validateStatus(body.Status)
}

// finishCall serves POST /v1/results. It settles the reservation of a suspended
// call, evaluates its result and records its outcome.
func (s *service) finishCall(ctx context.Context, r *request) (any, error) {
	var body resultRequest
	if err := r.decodeWithPayload(&body, "result", &body.Result); err != nil {
		return nil, err
	}
	body.Status = cmp.Or(body.Status, guard.Succeeded)
	if body.Result == nil {
		body.Result = json.RawMessage("null")
	}
	if err := body.validate(); err != nil {
		return nil, err
	}

	// The call has run, so a disconnect cancels nothing.
	ctx = context.WithoutCancel(ctx)
	storeContext, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	// Settled first: the agent can then retry after a store error, and a denial of
	// the result, which skips the limiter, leaves no concurrency slot reserved.
	if err := s.settleReceipt(storeContext, r.caller.Name, body.Handle.getReceipt(), body.Status); err != nil {
		return nil, err
	}
	var e evaluation
	g := s.newGuard(guard.WithOutcomes(s.Queue), guard.WithObserver(func(outcome interlock.Outcome) { e.Outcome = outcome }))
	call, err := g.Resume(storeContext, s.newSuspendedStore(r.caller.Name), body.Handle.buildToken(r.caller.Name))
	if errors.Is(err, guard.ErrNotSuspended) {
		return nil, newHTTPError(http.StatusNotFound, "not_found", "This agent has no running call with this handle: it has finished, or began over 24 hours ago.")
	}
	if err != nil {
		return nil, err
	}

	result := interlock.ToolResult{Value: body.Result, IsError: body.Status != guard.Succeeded}
	_, _, e.blocked = call.EndWithOutcome(result, guard.Outcome{Status: body.Status})
	summary := e.summarize()
	if e.blocked != nil {
		return &summary, nil
	}
	return encodeWithPayload(&summary, "result", e.Target)
}
