// Package gateway is the decision service: one policy, one set of limits and
// one approval queue, over HTTP, for agents in any language.
//
// openapi.json describes its endpoints. Package client is its Go client.
package gateway

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/grant"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

// Config configures the service. Policy, Queue and Store are required.
type Config struct {
	Policy *policy.Watcher // with Queue as its resolver, Store as its store and Log as its sink
	Queue  *approval.Queue
	Store  store.Store

	Log       *audit.Log    // for outcomes; nil: they are not recorded
	AuditPath string        // Log's file, for recent decisions; empty: there are none
	Issuer    *grant.Issuer // nil: no grants. Replicas list each other's public keys, through Store

	// FindEditEmitter, if set, returns the emitter that previews an edit of the request with
	// id, which another host may have made. If it returns nil, Policy's is used.
	FindEditEmitter func(ctx context.Context, id string) *interlock.Emitter

	// PublicURL, if set, is where approvers open the page. Each request for approval then has a link.
	PublicURL string

	// Environment, if set, is that of every call. A request that specifies another gets a 403.
	Environment string

	// MaxBodySize is in bytes. Zero means 65 MiB, for the largest target and its
	// mirror. One credential's bodies in flight may come to twice this, or 32 MiB
	// if that is more, and one role's to twice as much as one credential's.
	MaxBodySize int64
	// MaxInFlight is how many requests one credential may have at once; zero means
	// 1,024. Each role may have four times as many, independently of the other.
	MaxInFlight int
	// MaxSuspendedSize is how many bytes of Store one agent's unfinished resumable
	// calls may take, on all replicas together. Zero means 256 MiB.
	MaxSuspendedSize int64

	Logger *slog.Logger // nil: slog.Default
}

const storeTimeout = 10 * time.Second

//go:embed openapi.json
var openAPIDocument string

// A service serves the endpoints. It is safe for concurrent use.
type service struct {
	Config
	credentials       *Credentials
	guard             *guard.Guard
	killSwitch        *interceptors.KillSwitch
	limiter           atomic.Pointer[policyLimiter]
	keysShared        atomic.Int64 // when, in Unix seconds
	agents, approvers roleUsage
	healthProbe       singleflight.Group
	metrics           *metrics
}

// New returns the service's handler. The server that runs it should set
// ReadHeaderTimeout and IdleTimeout; the handler bounds the rest.
func New(cfg Config) (http.Handler, error) {
	switch {
	case cfg.Policy == nil || cfg.Queue == nil || cfg.Store == nil:
		return nil, errors.New("gateway: Policy, Queue and Store are required")
	case cfg.MaxBodySize < 0 || cfg.MaxBodySize > 1<<30:
		return nil, fmt.Errorf("gateway: MaxBodySize is %d, but the largest body must be from 1 byte to 1 GiB", cfg.MaxBodySize)
	case cfg.MaxInFlight < 0:
		return nil, fmt.Errorf("gateway: MaxInFlight is %d, but the number of requests in flight must not be negative", cfg.MaxInFlight)
	case cfg.MaxSuspendedSize < 0:
		return nil, fmt.Errorf("gateway: MaxSuspendedSize is %d, but must not be negative", cfg.MaxSuspendedSize)
	}
	if err := ValidatePublicURL(cfg.PublicURL); err != nil {
		return nil, fmt.Errorf("gateway: %w", err)
	}
	cfg.MaxSuspendedSize = cmp.Or(cfg.MaxSuspendedSize, defaultMaxSuspendedSize)
	cfg.MaxBodySize = cmp.Or(cfg.MaxBodySize, 2*interlock.DefaultMaxValueSize+1<<20)
	cfg.MaxInFlight = cmp.Or(cfg.MaxInFlight, 1024)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	s := &service{Config: cfg, credentials: NewCredentials(cfg.Store), killSwitch: interceptors.NewKillSwitch(cfg.Store)}
	s.metrics = &metrics{agents: &s.agents, approvers: &s.approvers}
	s.guard = s.newGuard()
	// Shared at startup, because a verifier that has just fetched the keys waits before it fetches them again.
	if s.Issuer != nil && !cfg.Policy.Policy().Observes() {
		if err := s.shareKeys(context.Background()); err != nil {
			return nil, fmt.Errorf("gateway: sharing the grant key: %w", err)
		}
	}

	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, rt := range s.listRoutes() {
		mux.Handle(rt.method+" "+rt.path, s.newRouteHandler(rt))
		methods[rt.path] = append(methods[rt.path], rt.method)
	}
	for path, allowed := range methods {
		allow := strings.Join(allowed, ", ")
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", allow)
			newHTTPError(http.StatusMethodNotAllowed, "method_not_allowed", "This path takes "+allow+".").ServeHTTP(w, nil)
		})
	}
	page := newPageHandler()
	mux.Handle("GET /{$}", page)
	mux.Handle("GET /static/", page)
	mux.Handle("/", newHTTPError(http.StatusNotFound, "not_found", "There is no such endpoint; /openapi.json lists them."))

	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(newHTTPError(http.StatusForbidden, "cross_origin", "A browser may send this only from the service's own page."))
	return withReadDeadline(protection.Handler(mux)), nil
}

// newGuard returns a guard that enforces the current policy, counts its
// decisions and writes the outcomes of its calls to the audit log.
func (s *service) newGuard(options ...guard.Option) *guard.Guard {
	options = append(options, guard.WithObserver(s.metrics.countDecision))
	if s.Log != nil {
		options = append(options, guard.WithOutcomes(s.Log))
	}
	return guard.New(s.Policy.Emitter(), nil, options...)
}

// access is who may use a route.
type access uint8

const (
	forAgents access = 1 << iota
	forApprovers
	// forTenants also permits credentials that are limited to a tenant. The
	// endpoint must restrict what it reads and changes to that tenant.
	forTenants
	forAnyone // without a credential
)

// A route is an endpoint with its method, path and permitted roles.
type route struct {
	method, path string
	access       access
	serve        endpoint
}

func (s *service) listRoutes() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{get, "/healthz", forAnyone, s.checkHealth},
		{get, "/.well-known/jwks.json", forAnyone, withStoreTimeout(s.listKeys)},
		{get, "/openapi.json", forAgents | forApprovers | forTenants, serveConstant(openAPIDocument)},
		{get, "/metrics", forAgents | forApprovers, s.metrics.serve},
		{get, "/v1/whoami", forAgents | forApprovers | forTenants, describeCaller},
		{post, "/v1/intercept", forAgents | forTenants, withRequestTimeout(s.evaluateContext)},
		{post, "/v1/calls", forAgents | forTenants, withRequestTimeout(s.evaluateCall)},
		{post, "/v1/results", forAgents | forTenants, s.finishCall},
		{post, "/v1/outcomes", forAgents | forTenants, s.recordOutcome},
		{post, "/v1/renewals", forAgents | forTenants, withStoreTimeout(s.renewReceipt)},
		{get, "/v1/approvals", forApprovers | forTenants, withStoreTimeout(s.listApprovals)},
		{get, "/v1/approvals/{id}", forAgents | forApprovers | forTenants, withStoreTimeout(s.getApproval)},
		{post, "/v1/approvals/{id}/approve", forApprovers | forTenants, withStoreTimeout(s.newReviewEndpoint(s.Queue.Approve))},
		{post, "/v1/approvals/{id}/reject", forApprovers | forTenants, withStoreTimeout(s.newReviewEndpoint(s.Queue.Reject))},
		{post, "/v1/approvals/{id}/check", forApprovers | forTenants, withStoreTimeout(s.checkEdit)},
		{get, "/v1/history", forApprovers | forTenants, withStoreTimeout(s.listHistory)},
		{get, "/v1/remembered", forApprovers | forTenants, withStoreTimeout(s.listRemembered)},
		{post, "/v1/remembered/{id}/revoke", forApprovers | forTenants, withStoreTimeout(s.revokeRemembered)},
		{get, "/v1/decisions", forApprovers | forTenants, withStoreTimeout(s.listDecisions)},
		{get, "/v1/decisions/summary", forApprovers | forTenants, withStoreTimeout(s.summarizeDecisions)},
		{get, "/v1/limits", forApprovers | forTenants, withStoreTimeout(s.listLimits)},
		{get, "/v1/agents", forApprovers | forTenants, withStoreTimeout(s.listAgents)},
		{get, "/v1/tenants", forApprovers | forTenants, withStoreTimeout(s.listTenants)},
		{get, "/v1/stop", forApprovers | forTenants, withStoreTimeout(s.getSwitch)},
		{post, "/v1/stop", forApprovers | forTenants, withStoreTimeout(s.stopCalls)},
		{post, "/v1/resume", forApprovers | forTenants, withStoreTimeout(s.resumeCalls)},
	}
}

// An endpoint returns the body of a 200, or nil for a 204. An error that is not an
// *httpError is treated as a store error.
type endpoint = func(context.Context, *request) (any, error)

// withStoreTimeout applies storeTimeout to an endpoint that uses the store outside an
// emission, which has timeouts of its own.
func withStoreTimeout(serve endpoint) endpoint {
	return func(ctx context.Context, r *request) (any, error) {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		return serve(ctx, r)
	}
}

func serveConstant(text string) endpoint {
	return func(context.Context, *request) (any, error) { return json.RawMessage(text), nil }
}

func describeCaller(_ context.Context, r *request) (any, error) {
	description := map[string]any{"name": r.caller.Name, "role": r.caller.Role}
	if r.caller.Tenant != "" {
		description["tenant"] = r.caller.Tenant
	}
	return description, nil
}

func (s *service) newRouteHandler(rt route) http.HandlerFunc {
	meter := s.metrics.addRoute(rt)
	return func(w http.ResponseWriter, hr *http.Request) {
		started, r := time.Now(), newRequest(w, hr)
		defer r.release()
		var body any
		err := s.authorize(r, rt.access)
		if err == nil {
			body, err = rt.serve(hr.Context(), r)
		}
		status := http.StatusOK
		if err != nil {
			f := s.toHTTPError(hr.Context(), err)
			status, body = f.status, f.Failure
		} else if body == nil {
			status = http.StatusNoContent
		}
		writeResponse(w, status, body)
		meter.observe(status, time.Since(started))
	}
}

// authorize authenticates the caller, checks its role, tenant and quota, and only
// then reads the body.
func (s *service) authorize(r *request, allowed access) error {
	if allowed == forAnyone {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return newHTTPError(http.StatusUnauthorized, "unauthorized", `Send "Authorization: Bearer TOKEN", with a token from "interlock token add".`)
	}
	caller, known, err := s.credentials.authenticate(r.Context(), strings.TrimSpace(token))
	var pool *roleUsage
	switch {
	case err != nil:
		return err
	case !known:
		return newHTTPError(http.StatusUnauthorized, "unauthorized", "The token is unknown or was revoked.")
	case caller.Role == RoleAgent && allowed&forAgents != 0:
		pool = &s.agents
	case caller.Role == RoleApprover && allowed&forApprovers != 0:
		pool = &s.approvers
	case allowed&forAgents != 0:
		return newHTTPError(http.StatusForbidden, "forbidden", "This needs an agent's credential.")
	default:
		return newHTTPError(http.StatusForbidden, "forbidden", "This needs an approver's credential.")
	}
	r.caller = caller
	if err := r.authorizeTenant(allowed); err != nil {
		return err
	}
	var withinQuota bool
	r.quota, withinQuota = pool.acquire(caller.Name, s.MaxInFlight)
	if !withinQuota {
		return errBusy
	}
	if r.Method != http.MethodPost {
		return nil
	}
	return r.readBody(s.MaxBodySize)
}

// toHTTPError returns the response for err. A store error may name the store's
// address, so it is logged and not sent.
func (s *service) toHTTPError(ctx context.Context, err error) *httpError {
	if f, ok := errors.AsType[*httpError](err); ok {
		return f
	}
	if isCancelled(ctx) {
		return newHTTPError(http.StatusBadRequest, "invalid_request", "The client cancelled the request.")
	}
	s.logError(ctx, "the store failed", err)
	return newHTTPError(http.StatusServiceUnavailable, "store_unavailable", "The service's store failed or did not respond. Try again later.")
}

// isCancelled reports whether the client of the request with ctx has disconnected.
func isCancelled(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }

func (s *service) logError(ctx context.Context, message string, err error) {
	if !isCancelled(ctx) {
		s.Logger.ErrorContext(ctx, "interlock: "+message, "error", err)
	}
}
