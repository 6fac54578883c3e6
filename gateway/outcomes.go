package gateway

import (
	"context"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/gateway/internal/wire"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/limits"
	"github.com/interlock/interlock/policy"
)

// recordOutcome serves POST /v1/outcomes.
func (s *service) recordOutcome(ctx context.Context, r *request) (any, error) {
	var o wire.Outcome
	if err := r.decode(&o); err != nil {
		return nil, err
	}
	if err := validateOutcome(&o); err != nil {
		return nil, err
	}
	// A client's disconnect does not cancel the write.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := s.settleReceipt(ctx, r.caller.Name, receipt(o.Receipt), o.Status); err != nil {
		return nil, err
	}
	if o.Status != guard.PreconditionFailed || o.Receipt == "" {
		if err := s.completeCall(ctx, limits.BuildDecisionAlias(r.caller.Name, o.Decision)); err != nil {
			return nil, err
		}
	}
	if err := s.Queue.RecordOutcome(ctx, r.caller.Name, o.Decision, o.Status); err != nil {
		s.logError(ctx, "the outcome of an approved call could not be stored", err) // the audit log must still get it
	}
	if s.Log == nil {
		return nil, nil
	}
	err := s.Log.WriteOutcome(ctx, guard.Outcome{
		Decision: interlock.Record{
			AgentID: r.caller.Name, TenantID: r.caller.Tenant, SessionID: o.Session,
			ToolName: o.Tool, CallID: o.Call, Masker: s.getPolicyMasker(),
		},
		DecisionID: o.Decision, Status: o.Status, Rollback: o.Rollback,
		Duration: time.Duration(o.DurationMS * float64(time.Millisecond)), Measurements: o.Measurements,
	})
	if err != nil {
		return nil, s.newAuditError(ctx, err)
	}
	return nil, nil
}

// settleReceipt releases the concurrency slots that agent reserved under id, and
// refunds the charges too if status is that the call did not run. id may be empty.
func (s *service) settleReceipt(ctx context.Context, agent string, id receipt, status guard.Status) error {
	if id == "" {
		return nil
	}
	limiter, err := s.getLimiter()
	if err != nil {
		return err
	}
	refund := status == guard.PreconditionFailed && id.isRefundable()
	return limiter.Settle(ctx, id.buildLimiterID(agent), !refund)
}

// completeCall makes the charges of the calls with any of the aliases final, on
// every replica. A client's disconnect does not cancel it.
func (s *service) completeCall(ctx context.Context, aliases ...string) error {
	limiter, err := s.getLimiter()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	return limiter.Complete(ctx, aliases...)
}

var errBadReceipt = newInvalidRequestError(`"receipt" must be the one that came with the decision.`)

// renewReceipt serves POST /v1/renewals.
func (s *service) renewReceipt(ctx context.Context, r *request) (any, error) {
	var body wire.Renewal
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Receipt == "" || len(body.Receipt) > maxReceiptLength {
		return nil, errBadReceipt
	}
	limiter, err := s.getLimiter()
	if err != nil {
		return nil, err
	}
	return nil, limiter.Renew(ctx, receipt(body.Receipt).buildLimiterID(r.caller.Name))
}

func validateOutcome(o *wire.Outcome) error {
	id, err := hex.DecodeString(o.Decision)
	switch {
	case err != nil || len(id) != 16 || hex.EncodeToString(id) != o.Decision:
		return newInvalidRequestError(`"decision_id" must be the 32 lower-case hex digits that came with the decision.`)
	case len(o.Receipt) > maxReceiptLength:
		return errBadReceipt
	case o.Rollback != "" && o.Rollback != guard.RolledBack && o.Rollback != guard.RollbackFailed:
		return newInvalidRequestError(`"rollback" must be rolled_back or rollback_failed.`)
	case o.DurationMS < 0 || o.DurationMS > 1e12:
		return newInvalidRequestError(`"duration_ms" must be from 0 to 1e12.`)
	}
	return validateStatus(o.Status)
}

func validateStatus(status guard.Status) error {
	switch status {
	case guard.Succeeded, guard.PreconditionFailed, guard.ExecutionFailed, guard.PostconditionFailed, guard.Unknown:
		return nil
	}
	return newInvalidRequestError(`"status" must be succeeded, precondition_failed, execution_failed, postcondition_failed or unknown.`)
}

// newAuditError logs err, which may name the log's path, and returns a response
// without it.
func (s *service) newAuditError(ctx context.Context, err error) error {
	s.logError(ctx, "the audit log failed", err)
	return newHTTPError(http.StatusServiceUnavailable, "audit_unavailable", "The service's audit log failed or did not respond in time.")
}

type policyLimiter struct {
	policy  *policy.Policy
	limiter *limits.Limiter
}

// getLimiter returns the limiter of the current policy, which it caches until the
// policy is reloaded.
func (s *service) getLimiter() (*limits.Limiter, error) {
	p := s.Policy.Policy()
	if cached := s.limiter.Load(); cached != nil && cached.policy == p {
		return cached.limiter, nil
	}
	limiter, err := p.Limiter(s.Store)
	if err == nil {
		s.limiter.Store(&policyLimiter{p, limiter})
	}
	return limiter, err
}
