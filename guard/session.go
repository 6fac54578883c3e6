package guard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/interlock/interlock"
)

// A Session is one agent session: its builder, the labels of the data that it
// has accepted, and whether it is over. It is safe for concurrent use.
type Session struct {
	builder  *interlock.Builder
	started  atomic.Bool // something has been emitted
	labels   atomic.Pointer[[]string]
	closeErr atomic.Pointer[error] // why no action may start

	mutex   sync.Mutex // for the fields below, and for writing labels and closeErr
	running []*Call
	notices []string
}

// NewSession returns the agent session that b builds for.
func NewSession(b *interlock.Builder) *Session { return &Session{builder: b} }

// sessionKey is the context key of a *Session, or of a *selection if there is metadata.
type sessionKey struct{}

// A selection is the agent session that a context selects, with the metadata
// of its caller.
type selection struct {
	session  *Session
	metadata *interlock.Metadata
}

// WithSession returns a context in which guards emit for s. A server that has
// no Session objects of its own uses [Guard.WithCaller].
func WithSession(ctx context.Context, s *Session) context.Context {
	return context.WithValue(ctx, sessionKey{}, s)
}

// Session returns the agent session that ctx selects, or else the guard's own.
func (g *Guard) Session(ctx context.Context) *Session {
	session, _ := g.findSession(ctx)
	return session
}

// findSession is Session, and also returns the caller's metadata, or nil.
func (g *Guard) findSession(ctx context.Context) (*Session, *interlock.Metadata) {
	switch selected := ctx.Value(sessionKey{}).(type) {
	case *selection:
		return selected.session, selected.metadata
	case *Session:
		if selected != nil {
			return selected, nil
		}
	}
	return g.session, nil
}

// checkOpen returns the reason why no action may start, or nil.
func (s *Session) checkOpen() error {
	if err := s.closeErr.Load(); err != nil {
		return *err
	}
	return nil
}

// getLabels returns the labels that the session has accepted. The slice is never modified.
func (s *Session) getLabels() []string {
	labels := s.labels.Load()
	if labels == nil {
		return nil
	}
	return *labels
}

func (s *Session) addLabels(labels []string) {
	for _, label := range labels {
		s.mutex.Lock()
		if known := s.getLabels(); !slices.Contains(known, label) {
			s.labels.Store(new(append(slices.Clip(known), label)))
		}
		s.mutex.Unlock()
	}
}

// Start opens the agent session, naming its tools. If that is blocked, the
// session shuts down, and every later action returns the same error (section 6.1a).
// It fails if anything has been emitted in the session.
func (g *Guard) Start(ctx context.Context, tools ...string) error {
	s, err := g.newScope(ctx)
	if err != nil {
		return err
	}
	if s.session.started.Swap(true) {
		return errors.New("guard: the agent session has started already; call Start first, and once")
	}
	_, err = s.emitBeforeAction(ctx, s.session.builder.AgentStartup(tools...))
	if err != nil {
		_ = s.shutdown(ctx, interlock.Failed, err) // the startup's error is the one that matters
	}
	return err
}

// Input evaluates a request that enters the session, and returns the content to use.
func (g *Guard) Input(ctx context.Context, role interlock.Role, content any) (interlock.Value, error) {
	return g.evaluateContent(ctx, func(b *interlock.Builder) interlock.AgentContext { return b.Input(role, content) })
}

// Output evaluates the agent's response, and returns the content to send.
func (g *Guard) Output(ctx context.Context, content any) (interlock.Value, error) {
	return g.evaluateContent(ctx, func(b *interlock.Builder) interlock.AgentContext { return b.Output(content) })
}

func (g *Guard) evaluateContent(ctx context.Context, build func(*interlock.Builder) interlock.AgentContext) (interlock.Value, error) {
	s, err := g.newScope(ctx)
	if err != nil {
		return interlock.Value{}, err
	}
	out, err := s.emitBeforeAction(ctx, build(s.session.builder))
	return out.Target.Member("content"), err
}
