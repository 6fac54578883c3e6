package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/internal/reason"
)

// An approvalView is a request for approval as one approver sees it.
type approvalView struct {
	approval.Request
	Stopped     bool              `json:"stopped,omitempty"`
	Actions     []string          `json:"actions"`
	Unavailable map[string]string `json:"unavailable,omitempty"` // the reason, for each other action
	URL         string            `json:"url,omitempty"`
}

// An approvalViewer builds the views of one response. It is not safe for concurrent use.
type approvalViewer struct {
	service  *service
	approver string
	stops    map[[2]string]bool // by agent and tenant
}

func (s *service) newApprovalViewer(r *request) *approvalViewer {
	return &approvalViewer{service: s, approver: r.caller.Name, stops: map[[2]string]bool{}}
}

func (v *approvalViewer) buildViews(ctx context.Context, requests []approval.Request) []approvalView {
	views := make([]approvalView, len(requests))
	for index, r := range requests {
		views[index] = v.buildView(ctx, r)
	}
	return views
}

func (v *approvalViewer) buildView(ctx context.Context, r approval.Request) approvalView {
	view := approvalView{Request: r, Actions: []string{}, Unavailable: map[string]string{}, URL: FormatRequestURL(v.service.PublicURL, r.ID)}
	view.addAction("approve", r.ValidateApproval(v.approver))
	view.addAction("edit", r.ValidateEdit())
	view.addAction("reject", r.ValidateRejection())
	if r.Status != approval.Pending && r.Status != approval.Approved {
		return view
	}
	caller := [2]string{r.Agent, r.Tenant}
	stopped, isKnown := v.stops[caller]
	if !isKnown {
		stopped = v.service.isStopped(ctx, r)
		v.stops[caller] = stopped
	}
	view.Stopped = stopped
	return view
}

// addAction lists the action as available if err is nil, and otherwise as unavailable.
func (v *approvalView) addAction(name string, err error) {
	if err == nil {
		v.Actions = append(v.Actions, name)
	} else {
		v.Unavailable[name] = err.Error()
	}
}

// isStopped reports whether the kill switch would deny r's call. The result is only
// displayed, so a store error counts as no stop.
func (s *service) isStopped(ctx context.Context, r approval.Request) bool {
	builder := interlock.NewBuilder(interlock.Session{ID: r.Session, AgentID: r.Agent, Metadata: interlock.Metadata{Tenant: interlock.Tenant{ID: r.Tenant}}})
	verdict, err := s.killSwitch.Intercept(ctx, builder.PreToolCall("status", "status", nil))
	if err == nil && verdict.Reason == reason.Stopped {
		return true
	}
	if !strings.Contains(r.Tenant, "[REDACTED:") {
		return false
	}
	tenants, err := s.killSwitch.StoppedTenants(ctx) // a masked id is not the key of its stop
	return err == nil && slices.ContainsFunc(tenants, r.HasTenant)
}
