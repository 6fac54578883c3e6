package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/interlock/interlock/approval"
)

var approvalStatuses = []approval.Status{approval.Pending, approval.Approved, approval.Spent, approval.Rejected, approval.Expired, approval.Withdrawn}

// listApprovals serves GET /v1/approvals.
func (s *service) listApprovals(ctx context.Context, r *request) (any, error) {
	query, err := r.parseApprovalQuery(string(approval.Pending), "status")
	if err != nil {
		return nil, err
	}
	page, err := s.Queue.ListPage(ctx, query)
	if err := s.handleListError(ctx, err, page.Total); err != nil {
		return nil, err
	}
	return struct {
		Approvals []approvalView `json:"approvals"`
		Total     int            `json:"total"`
		Next      string         `json:"next,omitempty"`
	}{s.newApprovalViewer(r).buildViews(ctx, page.Items), page.Total, page.Next}, nil
}

// listHistory serves GET /v1/history.
func (s *service) listHistory(ctx context.Context, r *request) (any, error) {
	query, err := r.parseApprovalQuery("all", "status", "by", "since", "until")
	if err != nil {
		return nil, err
	}
	page, err := s.Queue.ListHistory(ctx, query)
	if err := s.handleListError(ctx, err, len(page.Items)); err != nil {
		return nil, err
	}
	return struct {
		Approvals []approvalView `json:"approvals"`
		Next      string         `json:"next,omitempty"`
	}{s.newApprovalViewer(r).buildViews(ctx, page.Items), page.Next}, nil
}

// listRemembered serves GET /v1/remembered.
func (s *service) listRemembered(ctx context.Context, r *request) (any, error) {
	query, err := r.parseApprovalQuery("all")
	if err != nil {
		return nil, err
	}
	page, err := s.Queue.ListRemembered(ctx, query)
	if err := s.handleListError(ctx, err, page.Total); err != nil {
		return nil, err
	}
	return struct {
		Remembered []approval.Remembered `json:"remembered"`
		Total      int                   `json:"total"`
		Next       string                `json:"next,omitempty"`
	}{emptyIfNil(page.Items), page.Total, page.Next}, nil
}

// handleListError returns the response for a list's error. If the list has items, it
// only logs the error, because one unreadable request must not hide the others.
func (s *service) handleListError(ctx context.Context, err error, itemCount int) error {
	if err == nil || itemCount == 0 {
		return toApprovalError(err)
	}
	s.logError(ctx, "some requests for approval could not be read", err)
	return nil
}

// parseApprovalQuery reads the parameters that every list of approvals takes, and extraNames.
func (r *request) parseApprovalQuery(defaultStatus string, extraNames ...string) (approval.Query, error) {
	values, err := r.parseQuery(slices.Concat(extraNames, []string{"q", "agent", "tenant", "tool", "rule", "limit", "cursor"})...)
	if err != nil {
		return approval.Query{}, err
	}
	query := approval.Query{
		Agent: values.Get("agent"), Tool: values.Get("tool"), Rule: values.Get("rule"), By: values.Get("by"),
		Text: values.Get("q"), Cursor: values.Get("cursor"),
	}
	var tenantErr, statusErr, sinceErr, untilErr error
	query.Tenant, tenantErr = r.caller.resolveTenant(values.Get("tenant"))
	query.Statuses, statusErr = parseApprovalStatuses(cmp.Or(values.Get("status"), defaultStatus))
	query.Since, sinceErr = parseTime(values, "since")
	query.Until, untilErr = parseTime(values, "until")
	query.Limit, err = parseCount(values, "limit", defaultListSize, maxListSize)
	return query, cmp.Or(tenantErr, statusErr, sinceErr, untilErr, err)
}

// parseApprovalStatuses reads a comma-separated list. It returns nil for "all".
func parseApprovalStatuses(text string) (statuses []approval.Status, err error) {
	if strings.EqualFold(text, "all") {
		return nil, nil
	}
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		status := approval.Status(strings.TrimSpace(name))
		if !slices.Contains(approvalStatuses, status) {
			return nil, newInvalidRequestError("The status must be pending, approved, spent, rejected, expired, withdrawn or all. Separate several by commas.")
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}
