// Package app wires a policy file to the state directory: the store, the audit
// log, the approval queue and the guards. Every command that enforces a policy
// starts from [Open]; those that only read or change state use [OpenState].
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/grant"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

// approvalTimeoutMargin is the time that the queue's store operations may take
// in addition to the wait for a review.
const approvalTimeoutMargin = time.Minute

// Config configures a [Host].
type Config struct {
	State            StateConfig
	PolicyPath       string
	ShadowPolicyPath string // a policy to observe beside the enforced one; empty: none
	WorkDir          string // the tools' working directory; empty: unknown
	CapturePath      string // the file for complete contexts; empty: none

	// Interceptors run before the policy's.
	Interceptors []policy.Interceptor
	// Approvals configures the queue. Its Store is ignored.
	Approvals approval.Config
	// WrapResolver, if it is not nil, derives the emitters' resolver from the queue.
	WrapResolver func(queue interlock.Resolver) interlock.Resolver
}

// A Host enforces a policy file, and reloads it after each change. It is safe
// for concurrent use, and its fields are read-only.
type Host struct {
	State  *State
	Policy *policy.Watcher
	Queue  *approval.Queue
	Log    *audit.Log // nil under [StateConfig.NoAudit]
	Logger *slog.Logger

	store        store.Store // the state's store, or a dryRunStore around it
	capture      *audit.Capture
	stopWatching context.CancelFunc
	closed       <-chan struct{} // closed by stopWatching
	policySource interlock.Value // an encoded PolicySource
}

// Open opens the state and starts enforcing the policy. The policy is parsed
// once, and before any file is created. The caller must call [Host.Close].
func Open(cfg Config) (*Host, error) {
	if cfg.ShadowPolicyPath != "" && cfg.State.NoAudit {
		return nil, errors.New("--shadow-policy reports to the audit log, so it cannot be combined with --no-audit")
	}
	state, err := OpenState(cfg.State)
	if err != nil {
		return nil, err
	}
	ctx, stopWatching := context.WithCancel(context.Background())
	h := &Host{State: state, Logger: state.logger, store: state.Store(), stopWatching: stopWatching, closed: ctx.Done()}
	if err := h.start(ctx, cfg); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// A deferredSink is given to the policy's emitters before the files behind it
// are opened. Its Sink is set before the first emission.
type deferredSink struct{ interlock.Sink }

// HonorsDeadline reports whether Sink does, which spares each record a goroutine.
func (s *deferredSink) HonorsDeadline() bool {
	sink, hasMethod := s.Sink.(interface{ HonorsDeadline() bool })
	return hasMethod && sink.HonorsDeadline()
}

// start compiles the policy, and then opens the files that record its decisions.
func (h *Host) start(ctx context.Context, cfg Config) error {
	if cfg.State.NoAudit {
		h.store = &dryRunStore{Store: h.store, scratch: store.NewMemory(), isActive: h.isDryRun}
	}
	cfg.Approvals.PolicySource = PolicySource{Path: cfg.PolicyPath, WorkDir: cfg.WorkDir}.Encode()
	h.policySource = cfg.Approvals.PolicySource
	h.Queue = h.State.newQueue(cfg.Approvals)
	options := policy.Options{
		Interceptors:    slices.Clone(cfg.Interceptors),
		Store:           h.store,
		LoadRestoreKey:  h.State.loadRestoreKey,
		Resolver:        h.Queue,
		ApprovalTimeout: cfg.Approvals.Wait + approvalTimeoutMargin,
		WorkDir:         cfg.WorkDir,
		UnknownWorkDir:  cfg.WorkDir == "",
		StateDir:        h.State.dir,
		Logger:          h.Logger,
	}
	if cfg.WrapResolver != nil {
		options.Resolver = cfg.WrapResolver(h.Queue)
	}
	if cfg.ShadowPolicyPath != "" {
		candidate, err := policy.Watch(ctx, cfg.ShadowPolicyPath, policy.Options{Logger: h.Logger})
		if err != nil {
			return fmt.Errorf("load the shadow policy: %w", err)
		}
		shadow, err := policy.NewShadow(candidate, options)
		if err != nil {
			return fmt.Errorf("compile the shadow policy: %w", err)
		}
		options.Interceptors = append(options.Interceptors, shadow)
	}
	sink := new(deferredSink)
	if !cfg.State.NoAudit || cfg.CapturePath != "" {
		options.Sink = sink
	}
	var err error
	h.Policy, err = policy.Watch(ctx, cfg.PolicyPath, options)
	if err != nil {
		return err
	}
	sink.Sink, err = h.openSinks(cfg.CapturePath)
	return err
}

// openSinks opens the audit log and the capture file. It returns nil if neither is configured.
func (h *Host) openSinks(capturePath string) (interlock.Sink, error) {
	var err error
	h.Log, err = h.State.OpenLog()
	if err != nil {
		return nil, err
	}
	if capturePath != "" {
		h.capture, err = audit.OpenCapture(capturePath, h.GetDetector)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case h.Log != nil && h.capture != nil:
		return interlock.Sinks(h.Log, h.capture), nil
	case h.Log != nil:
		return h.Log, nil
	case h.capture != nil:
		return h.capture, nil
	default:
		return nil, nil
	}
}

// GetDetector returns the detector of the policy in force, or nil if it masks nothing.
func (h *Host) GetDetector() *interceptors.Detector { return h.Policy.Policy().Detector() }

// IsObserving reports whether the policy in force has "mode: observe".
func (h *Host) IsObserving() bool { return h.Policy.Policy().Observes() }

// isDryRun reports whether calls must write nothing to the state.
func (h *Host) isDryRun() bool { return h.State.noAudit && h.IsObserving() }

// NewToolGuard returns a guard for tool calls, which writes outcomes to the
// audit log. It has no builder: the caller supplies one with each call.
func (h *Host) NewToolGuard(options ...guard.Option) *guard.Guard {
	return h.newGuard(h.Policy.Emitter(), options)
}

// NewContentGuard is [Host.NewToolGuard] for content that is read without a tool.
func (h *Host) NewContentGuard(options ...guard.Option) *guard.Guard {
	return h.newGuard(h.Policy.ContentEmitter(), options)
}

func (h *Host) newGuard(emitter *interlock.Emitter, options []guard.Option) *guard.Guard {
	if h.Log != nil {
		options = append([]guard.Option{guard.WithOutcomes(h.Log), guard.WithOutcomes(h.Queue)}, options...)
	}
	return guard.New(emitter, nil, options...)
}

// newIssuer returns an issuer of grants for audience, with the state's key.
func (h *Host) newIssuer(audience string) (*grant.Issuer, error) {
	key, err := h.State.LoadGrantKey()
	if err != nil {
		return nil, err
	}
	return grant.NewIssuer(grant.IssuerConfig{Name: "interlock", Audience: audience, Key: key})
}

// Close stops reloading the policy, and closes the capture file and the state.
// Its error must reach the operator: see [State.Close].
func (h *Host) Close() error {
	h.stopWatching()
	var captureErr error
	if h.capture != nil {
		captureErr = h.capture.Close()
	}
	return errors.Join(captureErr, h.State.Close())
}
