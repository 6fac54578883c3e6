package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
)

// hostFlags are the flags of the commands that enforce a policy.
type hostFlags struct {
	policyFlag
	stateFlags
	ShadowPolicy string `placeholder:"FILE" help:"Also evaluate this policy, without enforcing it, and write its decisions to the audit log."`
	Workdir      string `placeholder:"DIR" help:"The tools' working directory. Without it, a relative path matches deny and ask rules from any directory."`
	NoAudit      bool   `help:"Write no audit log. With \"mode: observe\", calls write no state either."`
	Capture      string `placeholder:"FILE" help:"Append complete calls and results, masked, for \"interlock replay\"."`

	AuditRetention retentionPeriod `placeholder:"AGE" help:"Prune audit log files whose entries are all older than this, such as 365d. By default, nothing is removed."`
}

// requestSizeFlag is the size limit of proxy and serve.
type requestSizeFlag struct {
	MaxRequestSize byteSize `placeholder:"SIZE" help:"Reject requests larger than this, such as 4MiB. The default is 65MiB for serve, and 32MiB (the maximum) for proxy."`
}

// buildHostConfig returns the host that the flags describe, whose calls wait up to wait for approval.
func (f hostFlags) buildHostConfig(in *invocation, wait time.Duration) (app.Config, error) {
	if wait < 0 {
		return app.Config{}, fmt.Errorf("--wait is %s; it cannot be negative", wait)
	}
	if f.NoAudit && f.AuditRetention != 0 {
		return app.Config{}, errors.New("--audit-retention cannot be combined with --no-audit")
	}
	stateDir, err := app.ResolveStateDir(f.State)
	if err != nil {
		return app.Config{}, err
	}
	stateConfig := f.buildStateConfig(in)
	stateConfig.NoAudit = f.NoAudit
	stateConfig.AuditRetention = time.Duration(f.AuditRetention)
	return app.Config{
		State:            stateConfig,
		PolicyPath:       f.Policy,
		ShadowPolicyPath: f.ShadowPolicy,
		WorkDir:          f.Workdir,
		CapturePath:      f.Capture,
		Approvals:        approval.Config{Wait: wait, HowToApprove: f.newApprovalHint(stateDir)},
	}, nil
}

// formatStateFlags returns the flags that select the same state in another command, each after a space.
func (f hostFlags) formatStateFlags(stateDir string) string {
	flags := ""
	quoted, err := syntax.Quote(stateDir, syntax.LangPOSIX)
	if err == nil && f.State != "" {
		flags = " --state " + quoted
	}
	if f.Store != "" {
		flags += " --store URL" // the value may contain a password
	}
	return flags
}

// newApprovalHint returns a function that formats the command which approves a request.
func (f hostFlags) newApprovalHint(stateDir string) func(id string) string {
	flags := f.formatStateFlags(stateDir)
	return func(id string) string {
		return "A person can approve it with: interlock approvals approve " + id + flags
	}
}

// listenTCP binds to loopback unless address names a host.
func listenTCP(address string) (net.Listener, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	return net.Listen("tcp", address)
}

// parseListenHost returns the host in a --listen address. It is empty for a port
// alone, and for a malformed address, which [listenTCP] rejects.
func parseListenHost(address string) string {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return ""
	}
	return host
}

// serveHTTP serves until the invocation's context ends. Requests in flight then
// have drainTimeout to finish, after which they are cancelled.
func (in *invocation) serveHTTP(listener net.Listener, server *http.Server, drainTimeout time.Duration) error {
	requestCtx, cancelRequests := context.WithCancel(context.Background())
	defer cancelRequests()
	server.BaseContext = func(net.Listener) context.Context { return requestCtx }
	server.ReadHeaderTimeout = 10 * time.Second
	server.IdleTimeout = 2 * time.Minute
	server.ErrorLog = slog.NewLogLogger(in.logger.Handler(), slog.LevelWarn)

	scheme, serve := "http", server.Serve
	if server.TLSConfig != nil {
		scheme = "https"
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	in.logger.Info("listening", "url", scheme+"://"+listener.Addr().String())
	serveErrors := make(chan error, 1)
	go func() { serveErrors <- serve(listener) }()
	select {
	case err := <-serveErrors:
		return err
	case <-in.ctx.Done():
	}
	// Cancelled handlers have 2 more seconds to record the outcomes of their calls.
	defer time.AfterFunc(drainTimeout, cancelRequests).Stop()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout+2*time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}
