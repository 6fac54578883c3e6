package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
)

// approvalFilterFlags are the filters of history and remembered.
type approvalFilterFlags struct {
	Agent  string `group:"Filters" placeholder:"ID" help:"Only this agent's requests."`
	Tenant string `group:"Filters" placeholder:"ID" help:"Only this tenant's requests."`
	Tool   string `group:"Filters" placeholder:"NAME" help:"Only requests for this tool."`
	Rule   string `group:"Filters" placeholder:"NAME" help:"Only requests that this rule made."`
	By     string `group:"Filters" placeholder:"NAME" help:"Only requests that this person reviewed."`
	Search string `group:"Filters" placeholder:"TEXT" help:"Only requests with this text in an ID, a name, an argument or a reason."`
}

func (f *approvalFilterFlags) buildQuery() approval.Query {
	return approval.Query{Agent: f.Agent, Tenant: f.Tenant, Tool: f.Tool, Rule: f.Rule, By: f.By, Text: f.Search}
}

// collectPages returns the items of listPage's pages, up to maxCount unless that is
// zero. An unreadable item does not end it, and is reported in the error.
func collectPages[T any](query approval.Query, maxCount int, listPage func(approval.Query) (approval.Page[T], error)) (items []T, listErr error) {
	for {
		query.Limit = 1000
		if maxCount > 0 {
			query.Limit = min(query.Limit, maxCount-len(items))
		}
		page, err := listPage(query)
		if err != nil {
			listErr = err
		}
		items = append(items, page.Items...)
		if page.Next == "" || maxCount > 0 && len(items) == maxCount {
			return items, listErr
		}
		query.Cursor = page.Next
	}
}

type approvalsHistoryCmd struct {
	Lines int `short:"n" default:"50" placeholder:"N" help:"How many requests to print: by default 50. 0 prints all."`
	approvalFilterFlags
	Since string `group:"Filters" placeholder:"WHEN" help:"Reviewed from this time: an age (90m, 7d), a local date (2026-03-01) or RFC 3339."`
	Until string `group:"Filters" placeholder:"WHEN" help:"Reviewed before this time."`
	stateFlags
	jsonFlag
}

func (*approvalsHistoryCmd) Help() string {
	return `Covers 31 days, latest review first. "approvals show" prints a request's arguments and edit.

Examples:

  interlock approvals history
  interlock approvals history --by on-call --since 7d -n 0 --json`
}

func (c *approvalsHistoryCmd) Run(in *invocation) error {
	if c.Lines < 0 {
		return fmt.Errorf("-n is %d; it cannot be negative", c.Lines)
	}
	query := c.buildQuery()
	var sinceErr, untilErr error
	query.Since, sinceErr = parseFilterTime("--since", c.Since)
	query.Until, untilErr = parseFilterTime("--until", c.Until)
	if err := errors.Join(sinceErr, untilErr); err != nil {
		return err
	}
	return c.withState(in, func(s *app.State) error {
		requests, listErr := collectPages(query, c.Lines, func(query approval.Query) (approval.Page[approval.Request], error) {
			return newReadQueue(s).ListHistory(in.ctx, query)
		})
		rows := [][]string{{"ID", "REVIEWED", "STATUS", "BY", "CALL", "AGENT", "TENANT", "TOOL", "REASON"}}
		for _, r := range requests {
			last, status := r.Votes[len(r.Votes)-1], string(r.Status)
			if !r.Edit.IsZero() {
				status += ", edited"
			}
			rows = append(rows, []string{r.ID, formatLocalTime(last.At), status, formatReviewers(r), describeRun(r), r.Agent, r.Tenant, r.Tool, last.Reason})
		}
		return printApprovalList(in, requests, rows, c.JSON, "No reviewed request was found.", listErr)
	})
}

// printApprovalList prints items as JSON or else their rows, which start with the
// headings. It returns listErr with any error of its own.
func printApprovalList[T any](in *invocation, items []T, rows [][]string, asJSON bool, emptyMessage string, listErr error) error {
	switch {
	case asJSON:
		return errors.Join(printJSONLines(in, items), listErr)
	case len(items) > 0:
		return errors.Join(in.printColumns(omitEmptyColumn(rows, "TENANT")), listErr)
	case listErr == nil:
		in.logf("%s\n", emptyMessage)
	}
	return listErr
}

func formatLocalTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// formatReviewers names the people whose votes decided r, which has a vote.
func formatReviewers(r approval.Request) string {
	if r.Status == approval.Rejected {
		return r.Votes[len(r.Votes)-1].By
	}
	var names []string
	for _, vote := range r.Approvals() {
		names = append(names, vote.By)
	}
	return strings.Join(names, ", ")
}

// describeRun returns what became of r's call.
func describeRun(r approval.Request) string {
	switch {
	case r.Run == nil && r.Status == approval.Spent:
		return "not reported"
	case r.Run == nil:
		return "not run"
	case r.Run.Status == approval.RunDenied:
		return "denied (" + r.Run.Rule + ")"
	case r.Run.Status == approval.RunWaiting:
		return "see request " + r.SupersededBy
	}
	return string(r.Run.Status)
}

type approvalsRememberedCmd struct {
	approvalFilterFlags
	stateFlags
	jsonFlag
}

func (*approvalsRememberedCmd) Help() string {
	return `A remembered review applies to a tool for the rest of an agent's session, until "approvals revoke" ends it.

Examples:

  interlock approvals remembered
  interlock approvals remembered --tenant acme --json`
}

func (c *approvalsRememberedCmd) Run(in *invocation) error {
	return c.withState(in, func(s *app.State) error {
		list, listErr := collectPages(c.buildQuery(), 0, func(query approval.Query) (approval.Page[approval.Remembered], error) {
			return newReadQueue(s).ListRemembered(in.ctx, query)
		})
		rows := [][]string{{"ID", "REVIEW", "BY", "EXPIRES", "AGENT", "TENANT", "SESSION", "TOOL", "RULES"}}
		for _, r := range list {
			review := approval.Rejected
			if r.Approved {
				review = approval.Approved
			}
			rows = append(rows, []string{
				r.ID, string(review), strings.Join(r.By, ", "), formatLocalTime(r.Expires),
				r.Agent, r.Tenant, r.Session, r.Tool, strings.Join(r.Rules, ", "),
			})
		}
		return printApprovalList(in, list, rows, c.JSON, "No review is remembered.", listErr)
	})
}
