package policy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/store"
)

// A Watcher enforces a policy file as it changes. It is safe for concurrent use.
type Watcher struct {
	path    string
	opts    Options
	store   store.Store // outlives every version
	current atomic.Pointer[version]
}

// A version is one text of the file, compiled for both of a Watcher's emitters.
type version struct{ tools, content *compiled }

// Watch loads the policy at path as [Load] does, and reloads it after each
// change to it or to a file that it includes, until ctx ends. Counters and
// labels carry over.
//
// A file that is renamed into position applies within a second. A file that is
// written in place may be incomplete, so it replaces the current version only
// after 3 seconds without a write; until then a call must satisfy the rules of
// both. A file that is invalid, is missing or fails its own tests is logged and
// not applied.
func Watch(ctx context.Context, path string, opts Options) (*Watcher, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("policy: resolve the path to watch: %w", err)
	}
	w := &Watcher{path: path, opts: opts, store: opts.Store}
	if w.store == nil {
		w.store = store.NewMemory()
	}
	r := &reloader{
		watcher: w,
		logger:  cmp.Or(opts.Logger, slog.Default()),
		writes:  newWriteMonitor(),
		files:   map[string]*watchedFile{},
	}
	var initial *version
	p, err := r.loadInitial(ctx)
	if err == nil {
		initial, err = w.compileVersion(p, nil)
	}
	if err != nil {
		r.writes.close()
		return nil, err
	}
	w.current.Store(initial)
	go r.run(ctx)
	return w, nil
}

// Emitter returns the emitter, which is as that of [Policy.Emitter].
func (w *Watcher) Emitter() *interlock.Emitter {
	return interlock.Delegate(func() *interlock.Emitter { return w.current.Load().tools.emitter })
}

// ContentEmitter returns an emitter for payloads that belong to no call, such as
// MCP log messages. It allows by default, and has only the masking, the kill
// switch, and those rules on paths and domains that restrict or label.
func (w *Watcher) ContentEmitter() *interlock.Emitter {
	return interlock.Delegate(func() *interlock.Emitter { return w.current.Load().content.emitter })
}

// CanAllow reports whether the version in force could ever let agent call tool.
func (w *Watcher) CanAllow(agent, tool string) bool {
	c := w.current.Load().tools
	return c.observe || c.deciders.CanAllow(agent, tool)
}

// Policy returns the version in force.
func (w *Watcher) Policy() *Policy { return w.current.Load().tools.Policy }

// compileVersion compiles p. If pending is not nil, its rules restrict calls too.
func (w *Watcher) compileVersion(p *Policy, pending *version) (*version, error) {
	toolOptions, contentOptions := w.opts, w.opts
	contentOptions.Interceptors = deriveContentInterceptors(w.opts.Interceptors)
	if pending != nil {
		toolOptions.pending = pending.tools
		contentOptions.pending = pending.content
	}
	tools, err := p.compile(toolOptions, w.store)
	if err != nil {
		return nil, err
	}
	content, err := p.deriveContentPolicy().compile(contentOptions, w.store)
	if err != nil {
		return nil, err
	}
	return &version{tools, content}, nil
}

// compileCandidate compiles the files that readFile returns, and rejects them if their tests fail.
func (w *Watcher) compileCandidate(ctx context.Context, readFile func(path string) ([]byte, error)) (*version, error) {
	p, err := newLoader(readFile).load(w.path)
	if err != nil {
		return nil, err
	}
	if err := p.verifyTests(ctx); err != nil {
		return nil, err
	}
	return w.compileVersion(p, nil)
}

// verifyTests runs p's tests, and returns an error that lists those that fail.
func (p *Policy) verifyTests(ctx context.Context) error {
	if len(p.tests) == 0 {
		return nil
	}
	report, err := p.Test(ctx)
	if err != nil {
		return fmt.Errorf("%s: run the tests: %w", p.path, err)
	}
	var failures []string
	for _, result := range report.Results {
		if result.Passed {
			continue
		}
		position := fmt.Sprintf("line %d", result.Line)
		if result.File != p.path {
			position = fmt.Sprintf("%s:%d", result.File, result.Line)
		}
		failures = append(failures, fmt.Sprintf("%s (%s)", position, cmp.Or(result.Name, result.Tool)))
	}
	if len(failures) > 0 {
		return fmt.Errorf("%s: tests fail at %s; run \"interlock test\" for details", p.path, strings.Join(failures, ", "))
	}
	return nil
}

// restrictOnly passes on the denials, escalations and labels of rules, and
// leaves the reason and warnings of an allowed call to the version in force.
func restrictOnly(rules *interceptors.RuleSet) interlock.Interceptor {
	return interlock.InterceptorFunc(func(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
		verdict, err := rules.Intercept(ctx, c)
		verdict.Warnings = nil
		if verdict.Decision == interlock.DecisionAllow {
			verdict.Reason = ""
		}
		return verdict, err
	})
}

// deriveContentPolicy returns the policy of [Watcher.ContentEmitter].
func (p *Policy) deriveContentPolicy() *Policy {
	content := *p
	content.defaultAction, content.rules, content.limits = interceptors.Allow, nil, nil
	for _, r := range p.rules {
		if !r.Annotations.IsZero() {
			continue // only tools have annotations
		}
		if r.Action == interceptors.Allow {
			r.Action = ""
		}
		if len(r.Paths)+len(r.Domains) > 0 && (r.Action != "" || r.Label != "") {
			content.rules = append(content.rules, r)
		}
	}
	return &content
}
