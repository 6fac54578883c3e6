package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
)

const (
	watchInterval = 250 * time.Millisecond
	previewRunes  = 60
)

type approvalsCmd struct {
	List    approvalsListCmd    `cmd:"" help:"List the requests that wait for a review."`
	Show    approvalsShowCmd    `cmd:"" help:"Show one request in full."`
	Approve approvalsApproveCmd `cmd:"" help:"Let a call run once."`
	Reject  approvalsRejectCmd  `cmd:"" help:"Reject a call, or take back an unused approval."`
	Watch   approvalsWatchCmd   `cmd:"" help:"Print requests as they arrive."`

	History    approvalsHistoryCmd    `cmd:"" help:"List reviewed requests: who, when, why, and whether the call ran."`
	Remembered approvalsRememberedCmd `cmd:"" help:"List the reviews that apply to later calls."`
	Revoke     approvalsRevokeCmd     `cmd:"" help:"End a remembered review."`
}

func (*approvalsCmd) Help() string {
	return `Examples:

  interlock approvals list
  interlock approvals show ID
  interlock approvals approve ID`
}

// newReadQueue returns the queue for commands that change nothing, and so need no audit log.
func newReadQueue(s *app.State) *approval.Queue {
	return approval.NewQueue(approval.Config{Store: s.Store()})
}

type approvalsListCmd struct {
	All    bool   `help:"Include reviewed and expired requests that are still stored."`
	Tenant string `placeholder:"ID" help:"Only this tenant's requests."`
	stateFlags
	jsonFlag
}

func (*approvalsListCmd) Help() string {
	return `Oldest first. Long arguments are truncated here: "approvals show" prints them in full.

Examples:

  interlock approvals list
  interlock approvals list --tenant acme
  interlock approvals list --all --json`
}

func (c *approvalsListCmd) Run(in *invocation) error {
	statuses := []approval.Status{approval.Pending}
	if c.All {
		statuses = nil
	}
	return c.withState(in, func(s *app.State) error {
		requests, listErr := newReadQueue(s).List(in.ctx, statuses...)
		if c.Tenant != "" {
			requests = slices.DeleteFunc(requests, func(r approval.Request) bool { return !r.HasTenant(c.Tenant) })
		}
		rows := [][]string{{"ID", "STATUS", "AGE", "AGENT", "TENANT", "TOOL", "RULES", "ARGUMENTS"}}
		for _, r := range requests {
			arguments := r.Arguments.String()
			if !r.Edit.IsZero() {
				arguments = "edited: " + r.Edit.String()
			}
			truncated := fmt.Sprintf("%.*s", previewRunes, arguments)
			if truncated != arguments {
				arguments = truncated + "... (truncated)"
			}
			age := time.Since(r.Created).Round(time.Second).String()
			rows = append(rows, []string{r.ID, string(r.Status), age, r.Agent, r.Tenant, r.Tool, strings.Join(r.Rules, ", "), arguments})
		}
		return printApprovalList(in, requests, rows, c.JSON, "No request is waiting.", listErr)
	})
}

// omitEmptyColumn removes the column that has heading in rows[0], if all its other cells are empty.
func omitEmptyColumn(rows [][]string, heading string) [][]string {
	index := slices.Index(rows[0], heading)
	if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[index] != "" }) {
		return rows
	}
	for i, row := range rows {
		rows[i] = slices.Delete(row, index, index+1)
	}
	return rows
}

type approvalsShowCmd struct {
	ID string `arg:"" help:"The request's ID."`
	stateFlags
	jsonFlag
}

func (*approvalsShowCmd) Help() string {
	return `Prints the complete arguments, with secrets masked, the rules that ask, and the reviews so far.

Examples:

  interlock approvals show ID`
}

func (c *approvalsShowCmd) Run(in *invocation) error {
	return c.withState(in, func(s *app.State) error {
		r, err := newReadQueue(s).Get(in.ctx, c.ID)
		if err != nil {
			return err
		}
		return in.printRequest(r, c.JSON)
	})
}

func (in *invocation) printRequest(r approval.Request, asJSON bool) error {
	if asJSON {
		return in.printJSON(r)
	}
	printField := func(name, value string) {
		if value != "" {
			in.printf("  %-10s %s\n", name, value)
		}
	}
	in.printf("Request %s is %s\n", in.colorize(bold, r.ID), r.Status)
	printField("Tool", r.Tool)
	printField("Agent", r.Agent)
	printField("Session", r.Session)
	printField("Actor", r.Actor)
	printField("Tenant", r.Tenant)
	printField("Env", r.Environment)
	printField("Server", r.Server)
	printField("Rules", strings.Join(r.Rules, ", "))
	for _, message := range r.Messages {
		printField("Why", message)
	}
	printField("Arguments", r.Arguments.String())
	if r.Masked {
		printField("", "Parts of the arguments are masked.")
	}
	if !r.Edit.IsZero() {
		printField("Edited to", r.Edit.String())
	}
	if r.Revision > 0 && r.Status == approval.Pending {
		printField("Revision", fmt.Sprintf("%d (approve it with --revision %[1]d)", r.Revision))
	}
	if r.Check != nil {
		printField("Edit check", r.Check.Message)
	}
	printField("Edit of", r.EditOf)
	printField("Approvals", fmt.Sprintf("%d of %d", len(r.Approvals()), r.Approvers))
	for _, v := range r.Votes {
		name, text := "Rejected", "by "+v.By+" at "+formatLocalTime(v.At)
		if v.Approved {
			name = "Approved"
		}
		if v.Edited {
			name = "Edited"
		}
		if v.Approved && v.Revision != r.Revision {
			text += " (voided by an edit)"
		}
		if v.Reason != "" {
			text += ": " + v.Reason
		}
		printField(name, text)
	}
	if revoked := r.Revoked; revoked != nil {
		printField("Revoked", strings.TrimSuffix("by "+revoked.By+" at "+formatLocalTime(revoked.At)+": "+revoked.Reason, ": "))
	}
	if r.Run != nil {
		printField("Call", strings.TrimSpace(describeRun(r)+" "+r.Run.Message))
		printField("Decision", r.Run.DecisionID)
	}
	printField("Created", formatLocalTime(r.Created))
	printField("Expires", formatLocalTime(r.Expires))
	return nil
}

type approvalsWatchCmd struct {
	stateFlags
	jsonFlag
}

func (*approvalsWatchCmd) Help() string {
	return `Prints the requests that are waiting, and then each new or edited one, until interrupted.

Examples:

  interlock approvals watch
  interlock approvals watch --json | ./notify`
}

func (c *approvalsWatchCmd) Run(in *invocation) error {
	return c.withState(in, func(s *app.State) error {
		queue := newReadQueue(s)
		shown := map[string]int{} // the printed revision, by request ID
		isFailing := false
		for first := true; ; first = false {
			requests, err := queue.List(in.ctx, approval.Pending)
			switch {
			case in.ctx.Err() != nil:
				return nil
			case err == nil:
				isFailing = false
			case first && len(requests) == 0:
				return err
			case !isFailing: // report each outage once, and continue polling
				isFailing = true
				in.logf("%s; still watching\n", err)
			}
			waiting := make(map[string]int, len(requests))
			if err != nil {
				waiting = shown // the list is partial, so retain every entry
			}
			for _, r := range requests {
				revision, isShown := shown[r.ID]
				if !isShown || revision != r.Revision {
					if err := in.printRequest(r, c.JSON); err != nil {
						return err
					}
				}
				waiting[r.ID] = r.Revision
			}
			shown = waiting
			select {
			case <-in.ctx.Done():
			case <-time.After(watchInterval):
			}
		}
	})
}
