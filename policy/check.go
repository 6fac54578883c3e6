package policy

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
)

// A Source is a reason for a decision and, if it is a rule or limit, its position.
type Source struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// An Explanation is what a policy decides about one call, and why.
type Explanation struct {
	Decision Decision
	Rule     Source // that decided
	Message  string
	Matched  []Source // the other rules that matched
	Warnings []interlock.Warning
	// Approvers is how many people must approve; zero unless Decision is Ask.
	Approvers int

	Proposed  interlock.Value
	Target    interlock.Value // after rewrites; zero if denied
	Rewritten bool
	Observed  bool // the mode is observe, so a host would change nothing
	Record    interlock.Record
}

// Check decides one call with no side effect, as if nothing had been spent yet.
func (p *Policy) Check(ctx context.Context, call Call) (Explanation, error) {
	t, err := p.newDryRun(Options{
		WorkDir: call.WorkDir, UnknownWorkDir: call.UnknownWorkDir, StateDir: call.StateDir,
		ToolAliases: map[string][]string{call.Tool: call.listCommonNames()},
	})
	if err != nil {
		return Explanation{}, err
	}
	return t.checkCall(ctx, call)
}

// A dryRun evaluates calls under a policy, one at a time and on its own clock. It
// always enforces, since observing would leave the rewrites unapplied.
type dryRun struct {
	*compiled
	guard    *guard.Guard
	observed bool
	now      time.Time
	labels   []string // for the next agent session that starts
}

func (p *Policy) newDryRun(opts Options) (*dryRun, error) {
	t := &dryRun{observed: p.observe}
	enforced := *p
	enforced.observe = false
	opts.Clock = func() time.Time { return t.now }
	opts.Interceptors = append(slices.Clip(opts.Interceptors), Interceptor{
		"trial", interlock.InterceptorFunc(t.addLabels), []interlock.RegisterOption{interlock.HonorsDeadline()},
	})
	var err error
	t.compiled, err = enforced.compile(opts, opts.Store)
	if err != nil {
		return nil, err
	}
	t.guard = guard.New(t.emitter, nil)
	return t, nil
}

// addLabels is the interceptor that applies t.labels when an agent session starts.
func (t *dryRun) addLabels(_ context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
	v := interlock.Allow()
	if c.Point() == interlock.AgentStartup {
		v.Labels = t.labels
	}
	return v, nil
}

// checkCall evaluates call as a preview, in a new agent session.
func (t *dryRun) checkCall(ctx context.Context, call Call) (Explanation, error) {
	t.now, t.labels = cmp.Or(call.At, time.Now()), call.Labels
	b := interlock.NewBuilder(interlock.Session{
		AgentID: cmp.Or(call.Agent, "agent"),
		Metadata: interlock.Metadata{
			Tenant:          interlock.Tenant{ID: call.Tenant},
			Actor:           interlock.Actor{ID: call.Actor},
			Environment:     call.Environment,
			Server:          call.Server,
			Extensions:      call.Extensions,
			ToolAnnotations: call.Annotations,
		},
	})
	if len(call.Labels) > 0 {
		if _, err := t.guard.Evaluate(ctx, b.AgentStartup()); err != nil {
			return Explanation{}, err
		}
	}
	if !call.Input.IsZero() {
		x, _ := t.explain(interlock.Preview(ctx), b.Input(interlock.RoleUser, call.Input))
		x.Proposed, x.Target = x.Proposed.Member("content"), x.Target.Member("content")
		return x, ctx.Err()
	}
	var c interlock.AgentContext
	if call.Result.IsZero() {
		c = b.PreToolCall("check", call.Tool, call.Args)
	} else {
		c = b.PostToolCall("check", call.Tool, call.Args, interlock.ToolResult{Value: call.Result})
	}
	x, rewritten := t.explain(interlock.Preview(ctx), c)
	if c.Err() == nil {
		t.addMatches(ctx, &x, t.rewrites, c)
		t.addMatches(ctx, &x, t.deciders, rewritten)
	}
	return x, ctx.Err()
}

// explain evaluates c. It also returns c as it was rewritten.
func (t *dryRun) explain(ctx context.Context, c interlock.AgentContext) (Explanation, interlock.AgentContext) {
	out, err := t.guard.Evaluate(ctx, c)
	x := Explanation{
		Decision: Allow, Rule: t.findSource(out.Verdict.Reason), Message: out.Verdict.Message, Warnings: out.Verdict.Warnings,
		Proposed: c.Target(), Target: out.Context.Target(), Observed: t.observed, Record: out.Record,
	}
	x.Rewritten = x.Target.String() != x.Proposed.String()
	if out.Verdict.Action() == Ask {
		x.Decision, x.Approvers = Ask, max(1, int(out.Verdict.Approval.Get("approvers").Int()))
	} else if err != nil {
		x.Decision, x.Target = Deny, interlock.Value{}
	}
	return x, out.Context
}

// addMatches adds the rules that match c, other than the one that decided, to x. rules may be nil.
func (t *dryRun) addMatches(ctx context.Context, x *Explanation, rules *interceptors.RuleSet, c interlock.AgentContext) {
	if rules == nil {
		return
	}
	_, matched, _ := rules.Explain(ctx, c) // the emission has reported any failure
	for _, name := range matched {
		if name != x.Rule.Name {
			x.Matched = append(x.Matched, t.findSource(name))
		}
	}
}

// findSource returns the position of the rule or limit called name, if there is one.
func (p *Policy) findSource(name string) Source {
	for i := range p.rules {
		if p.rules[i].Name == name {
			return Source{name, p.rules[i].file, p.rules[i].line}
		}
	}
	for i := range p.limits {
		if p.limits[i].Name == name {
			return Source{name, p.limits[i].file, p.limits[i].line}
		}
	}
	return Source{Name: name}
}
