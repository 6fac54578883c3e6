package interceptors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors/internal/operand"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/internal/toolname"
	"github.com/interlock/interlock/store"
)

// RulesConfig configures a [RuleSet].
type RulesConfig struct {
	Rules   []Rule
	Default Action // when no rule decides: Allow, Ask or Deny; empty: Deny

	Dir     string // where relative path patterns start; empty: the working directory
	WorkDir string // where relative paths in a call start; empty: the working directory
	// UnknownWorkDir specifies that tools run in some other directory. A relative path
	// then matches Deny and Ask patterns from any base, and no Allow pattern but "/**".
	UnknownWorkDir bool
	// ProjectDir, if it is not empty, is an absolute directory at which the
	// patterns that start at Dir start too.
	ProjectDir string
	// ToolAliases maps a tool's exact name to further names, by which [Rule.Tools] matches it too.
	ToolAliases map[string][]string

	Clock func() time.Time // for [Rule.Hours]; nil: time.Now
	Store store.Store      // for labels and the starts of agent sessions; nil: in memory
}

// A RuleSet is an interceptor that evaluates tool calls by rules. Their order
// does not matter: Deny beats Ask, which beats Allow, which beats the default.
// Rules about other tools cost a call nothing. It is safe for concurrent use.
type RuleSet struct {
	rules          []*rule
	byTool         toolname.Index
	toolAliases    map[string][]string
	defaultVerdict *interlock.Verdict
	workDir        string // empty if unknown
	clock          func() time.Time
	labels         *sessionLabels // nil if no rule reads them
	sessionStarts  *sessionStarts // nil if no rule reads them
	hasLabelRules  bool
	rewrites       bool
	// alwaysParsed lists the kinds that some rule decides on. A malformed URL or
	// command of such a kind is denied in any tool's call.
	alwaysParsed operand.Kinds
}

// NewRules compiles rules that decide. It reports every error, each as a
// [*RuleError] where it belongs to a rule.
func NewRules(cfg RulesConfig) (*RuleSet, error) { return newRuleSet(cfg, false) }

// NewRewrites compiles rules that only [Rule.Set] arguments, one after
// another. Register the result first, so that other interceptors evaluate what
// will really run.
func NewRewrites(cfg RulesConfig) (*RuleSet, error) { return newRuleSet(cfg, true) }

func newRuleSet(cfg RulesConfig, rewrites bool) (*RuleSet, error) {
	s := &RuleSet{clock: cfg.Clock, rewrites: rewrites, toolAliases: cfg.ToolAliases}
	if s.clock == nil {
		s.clock = time.Now
	}
	dir, dirErr := filepath.Abs(cfg.Dir)
	errs := []error{dirErr, s.setDefault(cfg.Default)}
	if !cfg.UnknownWorkDir {
		var err error
		s.workDir, err = filepath.Abs(cfg.WorkDir)
		errs = append(errs, err)
	}
	names := map[string]bool{}
	for _, source := range cfg.Rules {
		r, err := compileRule(source, dir, cfg.ProjectDir)
		errs = append(errs, err)
		if names[r.Name] || !isValidRuleName(r.Name) {
			errs = append(errs, &RuleError{r.Name, "name", errors.New("is empty, reserved or used twice; give each rule a name of its own")})
		}
		names[r.Name] = true
		if !s.acceptsRule(r) {
			errs = append(errs, &RuleError{r.Name, "set", errors.New("a rule that sets arguments does nothing else, and belongs in NewRewrites")})
		}
		errs = append(errs, s.addRule(r, cfg.Store))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return s, nil
}

func isValidRuleName(name string) bool {
	isHostError := strings.HasPrefix(name, "host_") && strings.Contains(name, ":")
	return name != "" && name != defaultReason && !isHostError
}

// acceptsRule reports whether r is of the type that s holds: rewriting or deciding.
func (s *RuleSet) acceptsRule(r *rule) bool {
	if s.rewrites {
		return r.Set != nil && r.Action == "" && r.Label == ""
	}
	return r.Set == nil
}

// addRule indexes r. Labels are stored in shared or, if that is nil, in memory.
func (s *RuleSet) addRule(r *rule, shared store.Store) error {
	if err := s.byTool.Add(len(s.rules), r.Tools); err != nil {
		return &RuleError{r.Name, "tools", err}
	}
	s.rules = append(s.rules, r)
	if r.Label != "" {
		s.hasLabelRules = true
	}
	if r.DataLoss && s.sessionStarts == nil {
		s.sessionStarts = newSessionStarts(shared, s.workDir)
	}
	// A shared store may have readers outside this rule set.
	writesSharedLabel := r.Label != "" && shared != nil
	if s.labels == nil && (len(r.After) > 0 || writesSharedLabel) {
		s.labels = &sessionLabels{shared}
		if shared == nil {
			s.labels.store = store.NewMemory()
		}
	}
	if r.canDecide() && !s.rewrites && r.arguments == nil {
		s.alwaysParsed |= r.kinds &^ operand.Path
	}
	return nil
}

// The reasons of verdicts that no single rule produces.
const (
	defaultReason        = "default"
	unknownCommandReason = "unknown_command"
)

func (s *RuleSet) setDefault(action Action) error {
	switch cmp.Or(action, Deny) {
	case Allow:
		s.defaultVerdict = &interlock.Verdict{Decision: interlock.DecisionAllow, Reason: defaultReason}
	case Ask:
		s.defaultVerdict = new(newEscalation(defaultReason, "No rule allows this call, so it needs a person's approval.", approvalRequirement{rules: []string{defaultReason}}))
	case Deny:
		s.defaultVerdict = new(interlock.Deny(defaultReason, "No rule allows this call."))
	default:
		return fmt.Errorf("default: %q is not allow, ask or deny", action)
	}
	return nil
}

// An approvalRequirement is the strictest that the escalating rules of one call require.
type approvalRequirement struct {
	rules         []string
	approverCount int // zero: one
	queueOnly     bool
}

// newEscalation returns an escalation that specifies required for the resolver.
func newEscalation(reason, message string, required approvalRequirement) interlock.Verdict {
	fields := map[string]any{"rules": required.rules, "approvers": max(required.approverCount, 1)}
	if required.queueOnly {
		fields["queue_only"] = true
	}
	approval, err := interlock.NewValue(fields)
	if err != nil {
		return interlock.Deny(reason, message)
	}
	verdict := interlock.Escalate(reason, message)
	verdict.Approval = approval
	return verdict
}

// Intercept evaluates pre_tool_call, and labels results at post_tool_call.
func (s *RuleSet) Intercept(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
	if s.sessionStarts != nil {
		s.sessionStarts.recordStart(ctx, c)
	}
	if s.labels != nil {
		interlock.BeforeAction(ctx, s.labels.storeLabels)
	}
	if s.alwaysParsed.Has(operand.Command) && c.Point() == interlock.PreToolCall {
		reserveStack(0)
	}
	return s.evaluateCall(ctx, c, nil), nil
}

// reserveStack grows a new goroutine's stack once, while it is shallow. Growing
// it three times from inside the shell parser takes a sixth of a decision.
//
//go:noinline
func reserveStack(i int) byte {
	var frame [10 << 10]byte
	return frame[i]
}

// Explain returns the verdict on c and the names of all the rules that match
// it. It has no side effect.
func (s *RuleSet) Explain(ctx context.Context, c interlock.AgentContext) (v interlock.Verdict, matched []string, err error) {
	v = s.evaluateCall(interlock.Preview(ctx), c, &matched)
	return v, matched, nil
}

// CanAllow reports whether some call of tool by agent could ever proceed, with
// approval or without, for any tenant, actor, environment and server.
func (s *RuleSet) CanAllow(agent, tool string) bool { return s.canAllow(nil, agent, tool) }

// canAllow considers only the calls in d, unless that is nil.
func (s *RuleSet) canAllow(d *Deployment, agent, tool string) bool {
	allowed := !s.deniesByDefault()
	for _, i := range s.byTool.LookupWithAliases(nil, tool, s.toolAliases[tool]) {
		r := s.rules[i]
		switch {
		case !r.agents.Match(agent), !r.appliesIn(d):
		case r.enforces(Allow), r.enforces(Ask):
			allowed = true
		case r.enforces(Deny) && r.isUnconditionalIn(d):
			return false
		}
	}
	return allowed
}

func (s *RuleSet) deniesByDefault() bool { return s.defaultVerdict.Action() == Deny }

// usualRuleCount is how many rules may apply to a call without an allocation. It holds the built-in packs.
const usualRuleCount = 48

// evaluateCall returns the verdict on c. If matched is not nil, it receives the
// names of the rules that match.
func (s *RuleSet) evaluateCall(ctx context.Context, c interlock.AgentContext, matched *[]string) interlock.Verdict {
	isCall := c.Point() == interlock.PreToolCall
	needsLabels := c.Point() == interlock.PostToolCall && s.hasLabelRules
	if !isCall && !needsLabels {
		return interlock.Allow()
	}
	var buffer [usualRuleCount]*rule
	e := evaluation{ctx: ctx, call: c, set: s, matched: matched}
	rules := s.appendApplicable(buffer[:0], &e.matchInput)
	switch {
	case needsLabels:
		return e.labelResult(rules)
	case s.rewrites:
		return e.rewriteArguments(rules)
	case args.HasCaseDuplicates(c.Target().String()):
		return interlock.Deny(invalidArgumentsReason, "Two argument names differ only by letter case. Send each argument once.")
	}
	return e.decideCall(rules)
}

// appendApplicable appends the rules that match the call's tool and are in scope.
func (s *RuleSet) appendApplicable(rules []*rule, in *matchInput) []*rule {
	var buffer [usualRuleCount]int
	tool := in.call.ToolName()
	for _, i := range s.byTool.LookupWithAliases(buffer[:], tool, s.toolAliases[tool]) {
		if s.rules[i].isInScope(in) {
			rules = append(rules, s.rules[i])
		}
	}
	return rules
}
