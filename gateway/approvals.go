package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
)

// findApproval returns the request for approval that the path names. That of
// another tenant gets the same 404 as an unknown id.
func (s *service) findApproval(ctx context.Context, r *request) (approval.Request, error) {
	found, err := s.Queue.Get(ctx, r.PathValue("id"))
	if err == nil && r.caller.Tenant != "" && !found.HasTenant(r.caller.Tenant) {
		return approval.Request{}, toApprovalError(approval.ErrNotFound)
	}
	return found, toApprovalError(err)
}

// getApproval returns a request for approval: all of it to an approver, and its status
// to the agent that made it.
func (s *service) getApproval(ctx context.Context, r *request) (any, error) {
	found, err := s.findApproval(ctx, r)
	switch {
	case err != nil:
		return nil, err
	case r.caller.Role == RoleApprover:
		return s.newApprovalViewer(r).buildView(ctx, found), nil
	case found.Agent != r.caller.Name:
		return nil, toApprovalError(approval.ErrNotFound)
	}
	return map[string]any{"id": found.ID, "status": found.Status, "expires": found.Expires}, nil
}

// authorizeApproval returns a 404 if the path names another tenant's request. A
// request's tenant never changes, so the check needs no transaction.
func (s *service) authorizeApproval(ctx context.Context, r *request) error {
	if r.caller.Tenant == "" {
		return nil
	}
	_, err := s.findApproval(ctx, r)
	return err
}

// A reviewFunc is the queue's Approve, Reject or Revoke.
type reviewFunc func(context.Context, string, approval.Answer) (approval.Request, error)

// submitReview calls review in the caller's name, and returns the updated request.
func (s *service) submitReview(ctx context.Context, r *request, review reviewFunc, answer approval.Answer) (any, error) {
	if err := s.authorizeApproval(ctx, r); err != nil {
		return nil, err
	}
	answer.By = r.caller.Name
	if !answer.Edit.IsZero() {
		answer.Emitter = s.selectEditEmitter(ctx, r)
	}
	reviewed, err := review(ctx, r.PathValue("id"), answer)
	if err != nil {
		return nil, toApprovalError(err)
	}
	return s.newApprovalViewer(r).buildView(ctx, reviewed), nil
}

// selectEditEmitter returns the emitter that previews an edit of the request that the path names.
func (s *service) selectEditEmitter(ctx context.Context, r *request) *interlock.Emitter {
	if s.FindEditEmitter != nil {
		emitter := s.FindEditEmitter(ctx, r.PathValue("id"))
		if emitter != nil {
			return emitter
		}
	}
	return s.Policy.Emitter()
}

// newReviewEndpoint returns the endpoint for review, the queue's Approve or Reject.
func (s *service) newReviewEndpoint(review reviewFunc) endpoint {
	return func(ctx context.Context, r *request) (any, error) {
		var body struct {
			Reason   string          `json:"reason"`
			Remember bool            `json:"remember"`
			Edit     interlock.Value `json:"edit"`
			Revision *int            `json:"revision"`
		}
		if err := r.decode(&body); err != nil {
			return nil, err
		}
		answer := approval.Answer{Reason: body.Reason, Edit: body.Edit, Remember: body.Remember}
		if body.Revision != nil {
			answer.Revision, answer.RequireRevision = *body.Revision, true
		}
		return s.submitReview(ctx, r, review, answer)
	}
}

// checkEdit serves POST /v1/approvals/{id}/check.
func (s *service) checkEdit(ctx context.Context, r *request) (any, error) {
	var body struct {
		Edit     interlock.Value `json:"edit"`
		Revision int             `json:"revision"`
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if err := s.authorizeApproval(ctx, r); err != nil {
		return nil, err
	}
	check, err := s.Queue.CheckEdit(ctx, r.PathValue("id"), approval.Answer{Edit: body.Edit, Revision: body.Revision, Emitter: s.selectEditEmitter(ctx, r)})
	return check, toApprovalError(err)
}

// revokeRemembered serves POST /v1/remembered/{id}/revoke.
func (s *service) revokeRemembered(ctx context.Context, r *request) (any, error) {
	var body struct {
		Reason string `json:"reason"`
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return s.submitReview(ctx, r, s.Queue.Revoke, approval.Answer{Reason: body.Reason})
}

func toApprovalError(err error) error {
	switch {
	case errors.Is(err, approval.ErrNotFound):
		return newHTTPError(http.StatusNotFound, "not_found", "There is no such request for approval. If nobody answered it, it may have expired.")
	case errors.Is(err, approval.ErrNotRemembered):
		return newHTTPError(http.StatusNotFound, "not_found", err.Error())
	case errors.Is(err, approval.ErrConflict):
		return newHTTPError(http.StatusConflict, "conflict", err.Error())
	case errors.Is(err, approval.ErrEditDenied):
		return newHTTPError(http.StatusUnprocessableEntity, "edit_denied", err.Error())
	case errors.Is(err, approval.ErrInvalidAnswer), errors.Is(err, approval.ErrInvalidQuery):
		return newInvalidRequestError(err.Error())
	}
	return err
}

// emptyIfNil makes a nil list encode as [] and not as null.
func emptyIfNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
