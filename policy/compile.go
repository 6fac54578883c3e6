package policy

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/composition"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/limits"
	"github.com/interlock/interlock/policy/internal/expr"
	"github.com/interlock/interlock/store"
)

// Options is what a host adds to a policy. The zero Options works.
type Options struct {
	// Interceptors run first, so that the policy evaluates their rewrites.
	Interceptors []Interceptor
	// Store holds limits, labels and the kill switch. Nil: memory.
	Store store.Store

	// RestoreKey and RestoreTTL apply to the values that "restore" stores. They
	// are the Key and TTL of [interceptors.MaskingConfig].
	RestoreKey []byte
	RestoreTTL time.Duration
	// LoadRestoreKey, if RestoreKey is empty, returns the key for a policy that has
	// "restore" or "secret_files". It is called each time that one is compiled.
	LoadRestoreKey func(*Policy) ([]byte, error)

	Resolver        interlock.Resolver // nil: "ask" blocks
	ApprovalTimeout time.Duration      // as in [interlock.Config]
	Sink            interlock.Sink

	// WorkDir is where a call's relative paths start; empty: the working directory.
	WorkDir string
	// UnknownWorkDir specifies that tools run somewhere else, so that a relative path
	// matches deny and ask patterns from any base, and no allow pattern but "/**".
	UnknownWorkDir bool
	// StateDir is the directory of the host's store, audit log and keys, which
	// "$state" names in a rule's paths. Empty: "$state" matches nothing.
	StateDir string
	// ToolAliases maps a tool's exact name to further names, by which "tools" matches it too.
	ToolAliases map[string][]string

	Clock  func() time.Time // nil: time.Now
	Logger *slog.Logger     // nil: slog.Default

	// pending is a changed file that may be incomplete. Its rules restrict calls too.
	pending *compiled
}

// An Interceptor is one of the host's own, with what [interlock.Emitter.Register] takes.
type Interceptor struct {
	Name        string // unique, and not starting with "policy."
	Interceptor interlock.Interceptor
	Options     []interlock.RegisterOption
}

// Emitter returns an emitter that enforces p. After opts.Interceptors it runs
// those of policy.stop, policy.restore, policy.set, policy.rules, policy.secret_files,
// policy.redact and policy.limits that have anything to do. It accepts no further interceptor.
func (p *Policy) Emitter(opts Options) (*interlock.Emitter, error) {
	c, err := p.compile(opts, opts.Store)
	if err != nil {
		return nil, err
	}
	return interlock.Delegate(func() *interlock.Emitter { return c.emitter }), nil
}

// Limiter returns p's limits on the counters in s, to read or reset them.
func (p *Policy) Limiter(s store.Store) (*limits.Limiter, error) {
	return p.newLimiter(Options{Clock: time.Now}, s)
}

// compiled is a policy with one host's options.
type compiled struct {
	*Policy
	emitter            *interlock.Emitter
	rewrites, deciders *interceptors.RuleSet // rewrites may be nil
}

const rulesName = "policy.rules"

// compile stores state in s, or in new memory if that is nil. Only a store of
// the host's own can hold a kill switch that an operator can activate.
func (p *Policy) compile(opts Options, s store.Store) (*compiled, error) {
	if s == nil {
		s = store.NewMemory()
	}
	if opts.Clock == nil {
		opts.Clock = time.Now
	}
	config := interlock.Config{
		Composition: composition.RunAll(), Identity: interlock.ExactSHA256(), Policy: p.digest,
		Resolver: opts.Resolver, ApprovalTimeout: opts.ApprovalTimeout, Sink: opts.Sink, Logger: opts.Logger,
	}
	if opts.pending != nil {
		config.Policy += "+" + opts.pending.digest
	}
	if p.detector != nil {
		config.Masker = p.detector
	}
	c := &compiled{Policy: p, emitter: interlock.NewEmitter(config)}
	if err := c.compileRules(opts, s); err != nil {
		return nil, err
	}
	for _, i := range opts.Interceptors {
		if strings.HasPrefix(i.Name, "policy.") {
			return nil, fmt.Errorf("policy: the interceptor name %q is reserved", i.Name)
		}
		c.emitter.Register(i.Name, i.Interceptor, i.Options...)
	}
	if opts.Store != nil {
		c.emitter.Register("policy.stop", interceptors.NewKillSwitch(s))
	}
	// The mode applies only to what the file specifies.
	registerOptions := []interlock.RegisterOption{interlock.HonorsDeadline()}
	if p.observe {
		registerOptions = append(registerOptions, interlock.Observe())
	}
	key, err := p.loadRestoreKey(opts)
	if err != nil {
		return nil, fmt.Errorf("policy: load the restore key: %w", err)
	}
	opts.RestoreKey = key
	parts, err := c.compileParts(opts, s)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		c.emitter.Register(part.Name, part.Interceptor, registerOptions...)
	}
	if len(p.auditFields) > 0 {
		c.emitter.Register("policy.fields", p.newFieldsInterceptor(opts.Clock),
			interlock.At(interlock.PreToolCall), interlock.HonorsDeadline(), interlock.ContinueOnError())
	}
	return c, nil
}

// compileParts returns the interceptors for what the file specifies, in the
// order in which they run. compileRules must have run.
func (c *compiled) compileParts(opts Options, s store.Store) (parts []Interceptor, err error) {
	add := func(name string, i interlock.Interceptor) {
		parts = append(parts, Interceptor{Name: name, Interceptor: i})
	}
	restore, redact, err := c.compileMasking(opts, s)
	if err != nil {
		return nil, err
	}
	if restore != nil {
		add("policy.restore", restore)
	}
	if c.rewrites != nil {
		add("policy.set", c.rewrites)
	}
	add(rulesName, c.withResourceRules(c.deciders, opts, s))
	if opts.pending != nil {
		add("policy.pending", opts.pending.withResourceRules(restrictOnly(opts.pending.deciders), opts, s))
	}
	secretFiles, err := c.compileSecretFiles(opts, s)
	if err != nil {
		return nil, err
	}
	if secretFiles != nil {
		add("policy.secret_files", secretFiles)
	}
	if redact != nil {
		add("policy.redact", redact)
	}
	if len(c.limits) > 0 {
		limiter, err := c.newLimiter(opts, s)
		if err != nil {
			return nil, err
		}
		add("policy.limits", limiter)
	}
	return parts, nil
}

// compileRules sets c.deciders and, if any rule has Set, c.rewrites.
func (c *compiled) compileRules(opts Options, s store.Store) (err error) {
	deciding := interceptors.RulesConfig{
		Default: c.defaultAction, Dir: c.dir, WorkDir: opts.WorkDir, UnknownWorkDir: opts.UnknownWorkDir, Clock: opts.Clock, Store: s,
		ProjectDir: c.projectDir, ToolAliases: opts.ToolAliases,
	}
	setting := deciding
	deciding.Rules = make([]interceptors.Rule, 0, len(c.rules))
	for _, r := range c.rules {
		hasPaths := len(r.Paths) > 0
		r.Paths, err = expandPathVariables(r.Paths, c.files, opts.StateDir)
		if err != nil {
			return err
		}
		if hasPaths && len(r.Paths) == 0 {
			continue // without its paths, the rule would match every call
		}
		if when, clock := r.when, opts.Clock; when != nil {
			r.When = func(ctx context.Context, c interlock.AgentContext) (bool, error) { return when.Holds(ctx, c, clock) }
		}
		if r.Set != nil {
			setting.Rules = append(setting.Rules, r.Rule)
		} else {
			deciding.Rules = append(deciding.Rules, r.Rule)
		}
	}
	c.deciders, err = interceptors.NewRules(deciding)
	if err == nil && len(setting.Rules) > 0 {
		c.rewrites, err = interceptors.NewRewrites(setting)
	}
	return err
}

func (p *Policy) newLimiter(opts Options, s store.Store) (*limits.Limiter, error) {
	cfg := limits.Config{Store: s, Clock: opts.Clock, Logger: opts.Logger, EvaluateOnly: p.observe, ToolAliases: opts.ToolAliases}
	for _, l := range p.limits {
		l.Cost, l.Unique = newExtractor(l.cost, opts.Clock), newExtractor(l.unique, opts.Clock)
		cfg.Limits = append(cfg.Limits, l.Limit)
	}
	return limits.New(cfg)
}

// newExtractor adapts program for package limits. It returns nil for a nil program.
func newExtractor(program *expr.Program, clock func() time.Time) limits.Extractor {
	if program == nil {
		return nil
	}
	return func(ctx context.Context, c interlock.AgentContext) (interlock.Value, error) {
		v, err := program.Eval(ctx, c, clock)
		if err != nil {
			return v, limits.Problem(err.Error()) // which quotes nothing from the call
		}
		return v, nil
	}
}
