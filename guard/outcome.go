package guard

import (
	"context"
	"time"

	"github.com/interlock/interlock"
)

// An Outcome is what became of a tool call that was allowed. It holds no payload.
type Outcome struct {
	Decision     interlock.Record // that allowed the call
	DecisionID   string           // its [interlock.Record.ID]; a remote reporter knows little more of it
	Status       Status
	Rollback     Rollback
	Duration     time.Duration
	Measurements []Measurement
}

// Status is how a call ended.
type Status string

const (
	Succeeded           Status = "succeeded"
	PreconditionFailed  Status = "precondition_failed" // the action did not run
	ExecutionFailed     Status = "execution_failed"
	PostconditionFailed Status = "postcondition_failed"
	Unknown             Status = "unknown" // cancelled, timed out or abandoned: it may have had its effect
)

// Rollback is what came of undoing a failed action, or "" if that was not tried.
type Rollback string

const (
	RolledBack     Rollback = "rolled_back"
	RollbackFailed Rollback = "rollback_failed"
)

// A Measurement is a figure that a condition observed. The zero Measurement is none.
type Measurement struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit,omitempty"`
}

// An OutcomeSink stores outcomes.
type OutcomeSink interface {
	// WriteOutcome is called once for each allowed call, possibly concurrently,
	// before the call returns. Its context is not cancelled with the caller's,
	// and it must return by that context's deadline. The action has already
	// run, so an error or a panic is only logged.
	WriteOutcome(ctx context.Context, o Outcome) error
}

// OutcomeFunc makes an [OutcomeSink] of a function.
type OutcomeFunc func(context.Context, Outcome) error

// WriteOutcome calls f.
func (f OutcomeFunc) WriteOutcome(ctx context.Context, o Outcome) error { return f(ctx, o) }

// WithOutcomes reports the outcome of every allowed tool call to sink.
func WithOutcomes(sink OutcomeSink) Option {
	return func(g *Guard) { g.outcomeSinks = append(g.outcomeSinks, sink) }
}

const reportTimeout = 5 * time.Second

// reportOutcome completes outcome, and passes it to the AfterCall functions and the sinks.
func (c *Call) reportOutcome(outcome *Outcome) {
	c.mutex.Lock()
	hooks := c.afterHooks
	c.reported = true
	c.mutex.Unlock()
	if len(hooks)+len(c.guard.outcomeSinks) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), reportTimeout)
	defer cancel()
	if c.decision != nil {
		outcome.Decision, outcome.DecisionID = *c.decision, c.decision.ID()
	}
	for _, hook := range hooks {
		err := callRecovering(func() error {
			hook(ctx, *outcome)
			return nil
		})
		if err != nil {
			c.guard.emitter.Logger().ErrorContext(ctx, "interlock: an AfterCall function failed", "call", c.id, "error", err)
		}
	}
	for _, sink := range c.guard.outcomeSinks {
		err := callRecovering(func() error { return sink.WriteOutcome(ctx, *outcome) })
		if err != nil {
			c.guard.emitter.Logger().ErrorContext(ctx, "interlock: an outcome could not be written", "call", c.id, "error", err)
		}
	}
}
