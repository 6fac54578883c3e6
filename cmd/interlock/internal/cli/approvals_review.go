package cli

import (
	"context"
	"errors"
	"fmt"
	"os/user"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
)

// reviewFlags are the flags of approve, reject and revoke.
type reviewFlags struct {
	ID     string `arg:"" help:"The request's ID."`
	By     string `placeholder:"NAME" help:"The reviewer. By default, your user name."`
	Reason string `placeholder:"TEXT" help:"The reason, for the audit log. The agent receives the reason for a rejection."`
	stateFlags
	jsonFlag
}

type rememberFlag struct {
	Remember bool `help:"Apply the same review to this tool and these rules, whatever the arguments, for the rest of the agent's session (at most a day)."`
}

type approvalsApproveCmd struct {
	reviewFlags
	rememberFlag
	Edit     *string `placeholder:"JSON" help:"Run the call with these arguments instead. An edit that the policy would deny is not accepted."`
	Revision int     `placeholder:"N" help:"The revision that you saw, if someone has edited the request."`
	Policy   string  `placeholder:"FILE" help:"The policy that evaluates --edit. By default, the file that asked, if it is on this machine."`
}

func (*approvalsApproveCmd) Help() string {
	return `The call runs once, when it has as many distinct approvers as its rules need.

Examples:

  interlock approvals approve ID
  interlock approvals approve ID --by on-call --reason "Checked the order"
  interlock approvals approve ID --edit '{"order": 7, "amount": 100}'`
}

func (c *approvalsApproveCmd) Run(in *invocation) error {
	a := approval.Answer{Revision: c.Revision, Remember: c.Remember}
	if c.Edit != nil {
		if err := a.Edit.UnmarshalJSON([]byte(*c.Edit)); err != nil {
			return fmt.Errorf("--edit is not JSON: %w", err)
		}
		if a.Edit.IsZero() || !a.Edit.Get("@this").IsObject() {
			return fmt.Errorf("--edit must be a JSON object, such as %s", `{"amount": 100}`)
		}
	}
	return c.withState(in, func(s *app.State) (err error) {
		if c.Edit != nil {
			a.Emitter, err = c.loadPreviewEmitter(in, s)
			if err != nil {
				return err
			}
		}
		r, err := c.submitReview(in, s, (*approval.Queue).Approve, a)
		if err != nil {
			return err
		}
		if !c.JSON && r.Check != nil && r.Votes[len(r.Votes)-1].Edited {
			in.printf("%s\n", r.Check.Message)
		}
		return c.printStatus(in, r)
	})
}

// loadPreviewEmitter returns the emitter that evaluates the edit. Without --policy, it
// returns nil if the policy that asked is not available.
func (c *approvalsApproveCmd) loadPreviewEmitter(in *invocation, s *app.State) (*interlock.Emitter, error) {
	queue := newReadQueue(s)
	r, requestErr := queue.Get(in.ctx, c.ID)
	stored, sourceErr := queue.GetPolicySource(in.ctx, c.ID)
	if requestErr != nil {
		return nil, requestErr
	}
	var source app.PolicySource
	if sourceErr == nil && !stored.IsZero() {
		sourceErr = stored.Decode(&source)
	}
	if sourceErr != nil {
		return nil, sourceErr
	}
	if c.Policy != "" {
		source.Path = c.Policy
		return s.NewPreviewEmitter(source, "")
	}
	var emitter *interlock.Emitter
	err := errors.New("the request does not name a policy file")
	if source.Path != "" {
		emitter, err = s.NewPreviewEmitter(source, r.Policy)
	}
	if err != nil && r.Status == approval.Pending {
		in.logf("interlock: the edit can be evaluated in advance only with --policy: %s\n", err)
	}
	return emitter, nil
}

type approvalsRejectCmd struct {
	reviewFlags
	rememberFlag
	Revision *int `placeholder:"N" help:"Reject only if the request is still at this revision."`
}

func (*approvalsRejectCmd) Help() string {
	return `One rejection is enough. It also takes back an approval that has not been used.

Examples:

  interlock approvals reject ID --reason "Refund to the original card instead"`
}

func (c *approvalsRejectCmd) Run(in *invocation) error {
	a := approval.Answer{Remember: c.Remember}
	if c.Revision != nil {
		a.Revision, a.RequireRevision = *c.Revision, true
	}
	return c.withState(in, func(s *app.State) error {
		r, err := c.submitReview(in, s, (*approval.Queue).Reject, a)
		if err != nil {
			return err
		}
		return c.printStatus(in, r)
	})
}

type approvalsRevokeCmd struct{ reviewFlags }

func (*approvalsRevokeCmd) Help() string {
	return `Later calls ask again. "approvals remembered" lists the IDs.

Examples:

  interlock approvals revoke ID --reason "The incident is over"`
}

func (c *approvalsRevokeCmd) Run(in *invocation) error {
	return c.withState(in, func(s *app.State) error {
		r, err := c.submitReview(in, s, (*approval.Queue).Revoke, approval.Answer{})
		if err != nil {
			return err
		}
		if c.JSON {
			return in.printJSON(r)
		}
		in.printf("The remembered review of request %s (%s) is revoked.\n", r.ID, r.Tool)
		if r.Status == approval.Approved {
			in.printf("Its own call can still run once. \"interlock approvals reject\" takes that back.\n")
		}
		return nil
	})
}

// A reviewFunc is the Approve, Reject or Revoke method of [approval.Queue].
type reviewFunc func(*approval.Queue, context.Context, string, approval.Answer) (approval.Request, error)

// submitReview completes a from the flags, submits it and returns the updated request.
func (f *reviewFlags) submitReview(in *invocation, s *app.State, submit reviewFunc, a approval.Answer) (approval.Request, error) {
	a.By, a.Reason = f.By, f.Reason
	if a.By == "" {
		current, err := user.Current()
		if err != nil {
			return approval.Request{}, fmt.Errorf("specify the reviewer with --by: %w", err)
		}
		a.By = current.Username
	}
	// A mistyped ID or directory must not start a new audit log.
	if _, err := newReadQueue(s).Get(in.ctx, f.ID); err != nil {
		return approval.Request{}, err
	}
	queue, err := s.OpenQueue(approval.Config{})
	if err != nil {
		return approval.Request{}, fmt.Errorf("the review was not submitted, because it could not be recorded: %w", err)
	}
	return submit(queue, in.ctx, f.ID, a)
}

// printStatus prints the state of r after a review.
func (f *reviewFlags) printStatus(in *invocation, r approval.Request) error {
	switch {
	case f.JSON:
		return in.printJSON(r)
	case r.Status == approval.Pending:
		in.printf("Request %s (%s) is still pending, with %d of %d approvals.\n", r.ID, r.Tool, len(r.Approvals()), r.Approvers)
	default:
		in.printf("Request %s (%s) is %s.\n", r.ID, r.Tool, in.colorize(bold, string(r.Status)))
	}
	return nil
}
