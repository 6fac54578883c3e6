package interceptors

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors/internal/operand"
	"github.com/interlock/interlock/interceptors/internal/pathmatch"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/internal/toolname"
)

// Action is what a rule does to a call that it matches.
type Action = interlock.Action

// The actions of a rule.
const (
	Allow        = interlock.ActionAllow
	Ask          = interlock.ActionAsk // escalate
	Deny         = interlock.ActionDeny
	Warn  Action = "warn" // record a warning and decide nothing
)

// A Rule matches a tool call when all the matchers that it sets do. Each list
// means "any of".
//
// An Allow rule must cover every path, host and command of the kinds that it
// lists, alone or with other Allow rules. Other rules match if any one does.
//
// A field's tag is its key in a policy file.
type Rule struct {
	Name    string `policy:"name"`    // becomes the verdict's reason
	Action  Action `policy:"action"`  // may be empty if the rule has a Label or Set
	Message string `policy:"message"` // tells the model why

	Tools  []string `policy:"tools"`  // names or globs, in any case
	Agents []string `policy:"agents"` // likewise
	Hours  []Hours  `policy:"hours"`

	// These are names or globs too. A call that lacks the value matches none, not even "*".
	Tenants      []string `policy:"tenants"`
	Actors       []string `policy:"actors"`
	Environments []string `policy:"environments"`
	Servers      []string `policy:"servers"`

	// Annotations matches an MCP tool that has all of these hints. An omitted hint has
	// the protocol's default. An Allow rule that sets it must set Servers.
	Annotations interlock.ToolAnnotations `policy:"annotations"`

	Paths    []string `policy:"paths"`    // globs, such as "src/**"
	Except   []string `policy:"except"`   // globs that Paths does not match after all
	Access   Access   `policy:"access"`   // narrows Paths to reads or writes; empty: both
	Domains  []string `policy:"domains"`  // "docs.test", "*.docs.test" or "10.0.0.0/8"
	Commands []string `policy:"commands"` // leading words, such as "git push"
	// Arguments names the arguments that hold the paths, URLs or commands. By
	// default they are found by name or by an unmistakable value.
	Arguments []string `policy:"arguments"`

	// These narrow Commands: the same command must meet each one that is set.
	// Only ExceptCommands may be used in an Allow rule.
	ExceptCommands []string `policy:"except_commands"` // it is none of these, such as "git push --dry-run"
	Targets        []string `policy:"targets"`         // an operand is or contains one of these paths
	CodeFrom       []string `policy:"code_from"`       // it runs the output of one of these commands as code
	InputFrom      []string `policy:"input_from"`      // it receives the output of one of these commands
	SQL            []string `policy:"sql"`             // it is given such a statement, as in "DELETE without WHERE"
	// IgnoreUnknown assumes that a variable is not a listed option or operand, that a
	// variable or glob is not in Paths, and that an unknown use of a path is not Access.
	IgnoreUnknown bool `policy:"ignore_unknown"`

	// ReadOnly narrows an Allow rule to calls whose working directory and paths are
	// all in Dir, and its Commands to the uses that write nothing and run nothing.
	ReadOnly bool `policy:"read_only"`

	Contains *Detector `policy:"contains"` // finds something in the arguments
	After    []string  `policy:"after"`    // the agent session has accepted data with one of these labels
	// DataLoss matches a command that would destroy content that git cannot restore
	// and that is older than the agent session. An Allow rule cannot set it.
	DataLoss bool `policy:"data_loss"`
	// When is called last. An error denies the call, and its text becomes the
	// verdict's message, so it must not quote the arguments.
	When func(context.Context, interlock.AgentContext) (bool, error) `policy:"when"`

	Label     string         `policy:"label"`      // marks the agent session once the call's result is accepted
	Approvers int            `policy:"approvers"`  // how many people must approve under Ask; zero: one
	QueueOnly bool           `policy:"queue_only"` // under Ask: never ask in an MCP client, a coding agent or a terminal
	Observe   bool           `policy:"observe"`    // record a warning instead of acting
	Set       map[string]any `policy:"set"`        // for [NewRewrites]: the arguments to set

	// Dir is where its relative Paths start; empty: [RulesConfig.Dir], at which a relative Dir starts too.
	Dir string

	inverted bool // it matches what its paths, hosts or commands do not cover
}

// matcherSpecs lists the matchers of a [Rule], apart from Tools and Agents,
// which select the rule. Within a stage they run in this order, cheapest first.
var matcherSpecs = []matcherSpec{
	{"tenants", scopeStage, compileTenants},
	{"actors", scopeStage, compileActors},
	{"environments", scopeStage, compileEnvironments},
	{"servers", scopeStage, compileServers},
	{"annotations", scopeStage, compileAnnotations},
	{"hours", scopeStage, compileHours},
	{"commands", contentStage, compileCommands},
	{"except_commands", contentStage, compileExceptCommands},
	{"targets", contentStage, compileTargets},
	{"code_from", contentStage, compileCodeFrom},
	{"input_from", contentStage, compileInputFrom},
	{"sql", contentStage, compileSQL},
	{"ignore_unknown", contentStage, compileIgnoreUnknown},
	{"domains", contentStage, compileDomains},
	{"paths", contentStage, compilePaths},
	{"except", contentStage, compileExcept},
	{"access", contentStage, compileAccess},
	{"read_only", contentStage, compileReadOnly},
	{"after", contentStage, compileAfter},
	{"contains", contentStage, compileContains},
	{"data_loss", contentStage, compileDataLoss},
	{"when", contentStage, compileWhen},
}

// A rule is a compiled Rule. It is immutable once compileRule returns.
type rule struct {
	Rule
	agents     *toolname.Set
	matchers   [stageCount][]matcher
	kinds      operand.Kinds                        // for which it has patterns
	patterns   [operand.Command + 1]operandPatterns // indexed by kind
	arguments  []string                             // case-folded
	dir        string                               // where its relative Paths start
	projectDir string                               // where they start too; may be empty
	patch      string                               // Set, as JSON

	environments, servers *toolname.Set  // nil: any
	exceptions            *pathmatch.Set // nil: none
}

// compileRule compiles source, whose relative path patterns start at its Dir or else
// at dir. Those that start at dir start at projectDir too, unless that is empty. The
// error joins a [*RuleError] for each invalid value. The rule is never nil.
func compileRule(source Rule, dir, projectDir string) (*rule, error) {
	r := &rule{Rule: source}
	if r.Dir == "" || r.Dir == dir {
		r.projectDir = projectDir
	}
	if filepath.IsAbs(r.Dir) {
		dir = filepath.Clean(r.Dir)
	} else if r.Dir != "" {
		dir = filepath.Join(dir, r.Dir)
	}
	var errs []error
	addErrors := func(field string, err error) {
		for _, cause := range splitErrors(err) {
			errs = append(errs, &RuleError{Rule: r.Name, Field: field, Err: cause})
		}
	}
	var err error
	r.agents, err = toolname.Compile(r.Agents)
	addErrors("agents", err)
	for _, spec := range matcherSpecs {
		compiled, err := spec.compile(r, dir)
		addErrors(spec.key, err)
		if compiled != nil {
			r.matchers[spec.stage] = append(r.matchers[spec.stage], compiled)
		}
	}
	for _, name := range r.Arguments {
		r.arguments = append(r.arguments, args.Fold(name))
	}
	if r.Set != nil {
		patch, err := interlock.NewValue(r.Set)
		addErrors("set", err)
		r.patch = patch.String()
	}
	addErrors(r.validate())
	return r, errors.Join(errs...)
}

// splitErrors returns the errors that err joins, or else err alone, or nil.
func splitErrors(err error) []error {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	return []error{err}
}

// validate checks the fields that depend on each other.
func (r *rule) validate() (field string, err error) {
	switch r.Action {
	case Allow, Ask, Deny, Warn:
	case "":
		if r.Label == "" && r.Set == nil {
			return "action", errors.New("is missing; use allow, ask, deny or warn")
		}
	default:
		return "action", fmt.Errorf("%q is not allow, ask, deny or warn", r.Action)
	}
	switch {
	case r.Action == Allow && len(r.Tools) == 0:
		return "action", errors.New(`an allow rule must name its tools, or an extra argument would allow any tool; "*" names them all`)
	case len(r.Arguments) > 0 && r.kinds == 0:
		return "arguments", errors.New("says where to find paths, domains or commands, and the rule lists none")
	case r.Approvers < 0 || r.Approvers > 0 && r.Action != Ask:
		return "approvers", errors.New("must be a positive number, on an ask rule")
	case r.QueueOnly && r.Action != Ask:
		return "queue_only", errors.New("applies only to an ask rule")
	}
	return "", nil
}

// enforces reports whether r takes action, as opposed to observing or taking another.
func (r *rule) enforces(action Action) bool { return r.Action == action && !r.Observe }

// canDecide reports whether r can change the decision or the arguments.
func (r *rule) canDecide() bool {
	if r.Observe {
		return false
	}
	return r.Set != nil || r.Action != Warn && r.Action != ""
}

// A RuleError identifies the invalid field of a rule.
type RuleError struct {
	Rule  string // its name
	Field string // its key in a policy file
	Err   error
}

func (e *RuleError) Error() string { return fmt.Sprintf("rule %q: %s: %v", e.Rule, e.Field, e.Err) }
func (e *RuleError) Unwrap() error { return e.Err }
