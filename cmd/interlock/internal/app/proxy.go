package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/cmd/interlock/internal/pins"
	"github.com/interlock/interlock/cmd/interlock/internal/proxy"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/store"
)

// resolveAgentTimeout bounds the store scan for a server's default agent id.
const resolveAgentTimeout = time.Minute

// ProxyConfig configures a [Proxy].
type ProxyConfig struct {
	Agent          string // empty: the server's default agent id
	Server         string // empty: DerivedServer
	DerivedServer  string // the name derived from the server's command or URL
	DigestAgent    string // see [proxy.DigestAgent]
	Directory      string // the working directory of a stdio server; empty over HTTP
	Session        string
	Environment    string
	GrantAudience  string // empty: calls carry no grant
	StateFlags     string // that select the state, each after a space, for commands in messages
	MaxRequestSize int    // in bytes; zero: the default
	ClientApprover string // see [proxy.ApprovalConfig]
	WebhookURL     string // empty: approval requests are only logged
	PublicURL      string // of a service's page on the same store; empty: announcements have no link
}

// A Proxy is an MCP proxy with the host that evaluates its calls.
type Proxy struct {
	*proxy.Proxy
	Host *Host
	// SessionStore holds the protocol sessions of the HTTP transport.
	SessionStore store.Store

	// approvalServer is the server name that approval fingerprints cover.
	approvalServer string
	announcer      announcer
}

// OpenProxy opens a host, and builds a proxy on it. It replaces the WrapResolver
// and Approvals.OnRequest of hostConfig. The caller must call [Proxy.Close].
func OpenProxy(ctx context.Context, hostConfig Config, cfg ProxyConfig) (*Proxy, error) {
	p := new(Proxy)
	hostConfig.Interceptors = append(slices.Clip(hostConfig.Interceptors), pinsInterceptor)
	hostConfig.WrapResolver = p.wrapResolver
	hostConfig.Approvals.OnRequest = p.announcer.announceRequest
	var err error
	p.Host, err = Open(hostConfig)
	if err != nil {
		return nil, err
	}
	if err := p.build(ctx, hostConfig, cfg); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close closes the webhook, if there is one, and then the host.
func (p *Proxy) Close() error {
	p.announcer.close()
	return p.Host.Close()
}

func (p *Proxy) wrapResolver(queue interlock.Resolver) interlock.Resolver {
	return interlock.ResolverFunc(func(ctx context.Context, req interlock.ApprovalRequest) (interlock.Resolution, error) {
		return queue.Resolve(ctx, proxy.ReplaceServer(req, p.approvalServer))
	})
}

// build sets the fields of p other than Host.
func (p *Proxy) build(ctx context.Context, hostConfig Config, cfg ProxyConfig) error {
	h := p.Host
	if err := p.announcer.start(h, cfg.WebhookURL, cfg.PublicURL); err != nil {
		return err
	}
	toolOptions := []guard.Option{guard.WithMetadata(pins.GetMetadata)}
	if cfg.GrantAudience != "" {
		issuer, err := h.newIssuer(cfg.GrantAudience)
		if err != nil {
			return err
		}
		toolOptions = append(toolOptions, issuer.Option())
	}
	// The choice is made once, so that protocol sessions outlive a change of mode.
	p.SessionStore = h.State.Store()
	if h.isDryRun() {
		p.SessionStore = store.NewMemory()
	}
	server := cmp.Or(cfg.Server, cfg.DerivedServer)
	agent := cfg.Agent
	if agent == "" {
		var err error
		agent, err = resolveDefaultAgent(ctx, p.SessionStore, h.Policy.Policy().Files(), server, cfg.DigestAgent)
		if err != nil {
			return err
		}
	}
	p.approvalServer = selectApprovalServer(cfg, agent)
	h.Logger.Info("governing", "agent", agent, "server", cmp.Or(p.approvalServer, server), "session", cfg.Session, "policy", hostConfig.PolicyPath, "observe", h.IsObserving())
	deployment := interceptors.Deployment{Environment: cfg.Environment, Server: server}
	p.Proxy = proxy.New(proxy.Config{
		Agent:          agent,
		Server:         server,
		Environment:    cfg.Environment,
		Session:        cfg.Session,
		MaxRequestSize: cfg.MaxRequestSize,
		Detector:       h.GetDetector,
		Tools:          h.NewToolGuard(toolOptions...),
		Content:        h.NewContentGuard(),
		Pins:           h.startPinner(server, cfg),
		Offers:         func(tool string) bool { return h.Policy.CanAllowIn(deployment, agent, tool) },
		Logger:         h.Logger,
		Approvals:      proxy.ApprovalConfig{Queue: h.Queue, ClientApprover: cfg.ClientApprover, HowToApprove: hostConfig.Approvals.HowToApprove},
	})
	return nil
}

// selectApprovalServer returns the server name that the approvals of agent are bound to.
func selectApprovalServer(cfg ProxyConfig, agent string) string {
	switch {
	case cfg.Server != "":
		return cfg.Server
	case agent == cfg.DigestAgent:
		// This id identifies the command line, and its stored approvals name no server.
		return ""
	default:
		return proxy.NameInstance(cfg.DerivedServer, cfg.DigestAgent, cfg.Directory)
	}
}

// resolveDefaultAgent calls [proxy.ResolveAgent] with whether one of policyPaths names digestAgent.
func resolveDefaultAgent(ctx context.Context, s store.Store, policyPaths []string, server, digestAgent string) (string, error) {
	isNamed := false
	for _, path := range policyPaths {
		text, err := readTextFile(path)
		if err != nil {
			return "", err
		}
		isNamed = isNamed || bytes.Contains(text, []byte(digestAgent))
	}
	ctx, cancel := context.WithTimeout(ctx, resolveAgentTimeout)
	defer cancel()
	return proxy.ResolveAgent(ctx, s, server, digestAgent, isNamed)
}
