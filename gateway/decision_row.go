package gateway

import (
	"slices"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/internal/reason"
)

// resultEdited is the result of a call whose arguments an approver replaced. Its record has
// a deny, since the original does not run, and the edited call is a decision of its own.
const resultEdited audit.Result = "edited"

// A decisionRow is an element of GET /v1/decisions.
type decisionRow struct {
	ID         string          `json:"id"`
	Time       time.Time       `json:"time"`
	Agent      string          `json:"agent"`
	Tenant     string          `json:"tenant,omitempty"`
	Actor      string          `json:"actor,omitempty"`
	Session    string          `json:"session"`
	Tool       string          `json:"tool"`
	Point      interlock.Point `json:"point"`
	Result     audit.Result    `json:"result"`
	Rule       string          `json:"rule"`
	Message    string          `json:"message"`
	Observed   bool            `json:"observed"`
	AskedBy    []string        `json:"asked_by,omitempty"`
	Approvers  []string        `json:"approvers,omitempty"`
	ApprovalID string          `json:"approval_id,omitempty"`

	callID string
}

// newDecisionRow returns the row of e, which is a decision or an approval entry. That of
// an approval entry has no Result, and serves only to filter and count requests.
func newDecisionRow(e *audit.Entry) decisionRow {
	row := decisionRow{
		ID: e.Decision, Time: e.Time, Agent: e.Agent, Tenant: e.Tenant, Actor: e.Actor, Session: e.Session, Tool: e.Tool,
		Result: e.Result(), callID: e.Call,
	}
	if e.Approval != nil {
		row.AskedBy, row.ApprovalID, row.Approvers = e.Approval.Rules, e.Approval.Request, []string{e.Approval.By}
	}
	record := e.Record
	if record == nil {
		return row
	}
	row.Point, row.Observed = record.Point, record.Mode == interlock.EvaluateOnly
	row.Rule, row.Message = record.Verdict.Reason, record.Verdict.Message
	row.AskedBy, row.ApprovalID = listAskingRules(record), findApprovalID(e)
	for _, approver := range e.Approvers() {
		if !slices.Contains(row.Approvers, approver) {
			row.Approvers = append(row.Approvers, approver)
		}
	}
	if row.Rule == reason.Edited && record.ResolvedBy == interlock.ByRejection {
		row.Result = resultEdited
	}
	return row
}

// listAskingRules returns the reasons of the escalations in r. A stored summary
// does not distinguish an escalation from a deny, so the resolution does.
func listAskingRules(r *interlock.Record) (rules []string) {
	if r.ResolvedBy == "" {
		if r.Verdict.Escalated() && r.Verdict.Reason != "" {
			return []string{r.Verdict.Reason}
		}
		return nil
	}
	isDeniedAfterApproval := r.ResolvedBy == interlock.ByApproval && r.Verdict.Action() == interlock.ActionDeny
	for _, summary := range r.Verdicts {
		switch {
		case summary.Decision != interlock.DecisionDeny, summary.Reason == "":
		case isDeniedAfterApproval && summary.Reason == r.Verdict.Reason:
		case !slices.Contains(rules, summary.Reason):
			rules = append(rules, summary.Reason)
		}
	}
	return rules
}

// findApprovalID returns the request that the decision e waits for or was approved by, or "".
func findApprovalID(e *audit.Entry) string {
	// A record has the id of a pending request only at the start of its message.
	rest, namesRequest := strings.CutPrefix(e.Record.Verdict.Message, "Request ")
	if namesRequest && e.Record.Verdict.Reason == reason.ApprovalPending {
		id, _, _ := strings.Cut(rest, " ")
		return id
	}
	if len(e.Approvals) > 0 {
		return e.Approvals[len(e.Approvals)-1].Request
	}
	return ""
}

// containsText reports whether an id or a name of row contains lowerText, in any letter case.
func (row *decisionRow) containsText(lowerText string) bool {
	contains := func(name string) bool { return strings.Contains(strings.ToLower(name), lowerText) }
	names := []string{row.ID, row.callID, row.ApprovalID, row.Agent, row.Tenant, row.Actor, row.Session, row.Tool, row.Rule}
	return slices.ContainsFunc(names, contains) || slices.ContainsFunc(row.AskedBy, contains) || slices.ContainsFunc(row.Approvers, contains)
}
