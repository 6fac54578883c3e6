// Package hook evaluates the tool events of coding agents, one event in each
// process. A dialect translates a host's events and responses, and package guard
// does the rest.
package hook

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
)

// maxEventSize bounds an event, which has the arguments and the result.
const maxEventSize = 2 * interlock.DefaultMaxValueSize

// A Phase is when an event occurs.
type Phase string

// The phases.
const (
	Pre  Phase = "pre"  // before the tool
	Post Phase = "post" // after the tool
)

// Config configures [Run]. Relative paths start at the project root.
type Config struct {
	Host       string // one of [HostNames]
	Phase      Phase  // empty: the event's own
	PolicyPath string
	// Root is the project of a project installation. If it is empty, the host's
	// own record of the project is used.
	Root    string
	State   app.StateConfig
	Timeout time.Duration // for reading and evaluating the event
	// NewApprovalHint returns the approval queue's HowToApprove for a state directory.
	NewApprovalHint func(stateDir string) func(id string) string
}

// A Response is what the process prints, and its exit status.
type Response struct {
	Stdout []byte // JSON, or empty
	Stderr string
	Status int
}

// blockingStatus is the exit status that blocks a call on every host.
const blockingStatus = 2

// Run evaluates the event in input, and returns within cfg.Timeout. Any failure
// gives a response that blocks the call or withholds its result. The process must
// exit afterwards, because an evaluation that timed out is still running.
func Run(ctx context.Context, cfg Config, input io.Reader) Response {
	d := findDialect(cfg.Host)
	if d == nil {
		return Response{Stderr: fmt.Sprintf("interlock: unknown host %q; expected one of %q", cfg.Host, HostNames()), Status: blockingStatus}
	}
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()

	var latestEvent atomic.Pointer[event] // as much as is known, for the response to a failure
	latestEvent.Store(&event{phase: cfg.Phase})
	responses := make(chan Response, 1)
	go func() {
		defer func() {
			if value := recover(); value != nil {
				responses <- d.buildFailure(latestEvent.Load(), fmt.Errorf("panic: %v", value))
			}
		}()
		var response Response
		e, err := d.readEvent(input, cfg.Phase)
		latestEvent.Store(e)
		if d.isForeignEvent(e) {
			responses <- Response{}
			return
		}
		if err == nil {
			response, err = evaluateEvent(ctx, cfg, d, e)
		}
		if err != nil {
			response = d.buildFailure(e, err)
		}
		responses <- response
	}()
	select {
	case response := <-responses:
		return response
	case <-ctx.Done():
		return d.buildFailure(latestEvent.Load(), fmt.Errorf("no decision within the timeout of %s", cfg.Timeout))
	}
}
