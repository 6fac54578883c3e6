package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/cmd/interlock/internal/proxy"
)

type proxyCmd struct {
	hostFlags
	Agent   string        `placeholder:"ID" help:"Whose approvals and budgets these are. By default, the server's name."`
	Server  string        `placeholder:"NAME" help:"The server's name. By default, derived from the command or URL, without versions and flags."`
	Session string        `placeholder:"ID" help:"The agent session, whose labels proxies share. By default over stdio, that of the client process."`
	Wait    time.Duration `default:"45s" help:"How long a call waits for approval before the response returns its approval request's ID."`
	Grant   string        `placeholder:"AUDIENCE" help:"Attach a signed grant for this audience to each call."`

	ApproveIn string `enum:"auto,client,queue" default:"auto" placeholder:"client|queue" help:"Where to ask for one person's approval. By default, in a client that supports elicitation over stdio, and in the queue over HTTP."`

	webhookFlag
	requestSizeFlag
	environmentFlag

	Listen      string   `placeholder:"ADDR" help:"Serve HTTP here. Without a host, on loopback."`
	Upstream    string   `placeholder:"URL" help:"The HTTP server's MCP endpoint."`
	AllowHost   []string `placeholder:"HOST" help:"Accept this Host header, besides loopback."`
	AllowOrigin []string `placeholder:"ORIGIN" help:"Accept this Origin header, besides loopback."`

	Command []string `arg:"" optional:"" passthrough:"partial" help:"The stdio server and its arguments, after --."`
}

func (*proxyCmd) Help() string {
	return `Evaluates every tool call and result between an MCP client and a server, and passes all else unchanged.

Examples:

  interlock proxy -- npx -y @modelcontextprotocol/server-filesystem .
  interlock proxy --listen 8931 --upstream http://127.0.0.1:3000/mcp`
}

// proxyDrainTimeout is short because event streams never finish by themselves.
const proxyDrainTimeout = 2 * time.Second

func (c *proxyCmd) Run(in *invocation) error {
	if len(c.Command) > 0 && c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	if c.MaxRequestSize > interlock.DefaultMaxValueSize {
		return fmt.Errorf("--max-request-size is %d bytes; the maximum is 32MiB", c.MaxRequestSize)
	}
	hasCommand := len(c.Command) > 0
	switch {
	case hasCommand && c.Listen == "" && c.Upstream == "":
		return c.runStdio(in)
	case !hasCommand && c.Listen != "" && c.Upstream != "":
		return c.runHTTP(in)
	default:
		return errors.New("specify either a server's command after --, or both --listen and --upstream")
	}
}

func (c *proxyCmd) runStdio(in *invocation) error {
	server := exec.Command(c.Command[0], c.Command[1:]...)
	if server.Err != nil {
		return server.Err
	}
	server.Env = slices.DeleteFunc(server.Environ(), func(variable string) bool {
		// The server must not decrypt masked values, or sign announcements.
		name, _, _ := strings.Cut(variable, "=")
		return name == app.RestoreKeyVariable || name == app.WebhookSecretVariable
	})
	server.Stderr = in.Err
	name := strings.TrimSuffix(filepath.Base(c.Command[0]), ".exe")
	digestAgent := proxy.DigestAgent(name, strings.Join(c.Command, "\x00"))
	c.Session = cmp.Or(c.Session, proxy.DeriveClientSession())
	return c.withProxy(in, proxy.NameCommand(c.Command), digestAgent, func(p *app.Proxy) error {
		status, err := p.ServeStdio(in.ctx, server, in.In, in.Out)
		if err == nil && status != 0 {
			return exitStatus(status)
		}
		return err
	})
}

func (c *proxyCmd) runHTTP(in *invocation) error {
	upstream, err := url.Parse(c.Upstream)
	isHTTP := err == nil && (upstream.Scheme == "http" || upstream.Scheme == "https")
	if !isHTTP || upstream.Host == "" {
		return errors.New("--upstream must be an http:// or https:// URL") // not quoted: it may contain a credential
	}
	digestAgent := proxy.DigestAgent(upstream.Hostname(), c.Upstream)
	return c.withProxy(in, proxy.NameURL(upstream), digestAgent, func(p *app.Proxy) error {
		listener, err := listenTCP(c.Listen)
		if err != nil {
			return err
		}
		cfg := proxy.HTTPConfig{Upstream: upstream, Hosts: c.AllowHost, Origins: c.AllowOrigin, Store: p.SessionStore}
		host := parseListenHost(c.Listen)
		if host != "" && !net.ParseIP(host).IsUnspecified() {
			cfg.Hosts = append(cfg.Hosts, host)
		}
		return in.serveHTTP(listener, &http.Server{Handler: p.Handler(cfg)}, proxyDrainTimeout)
	})
}

// withProxy opens the proxy that the flags describe, calls use, and closes the proxy.
func (c *proxyCmd) withProxy(in *invocation, derivedServer, digestAgent string, use func(*app.Proxy) error) error {
	hostConfig, err := c.buildHostConfig(in, c.Wait)
	if err != nil {
		return err
	}
	var directory string
	if len(c.Command) > 0 {
		directory, err = os.Getwd()
		if err != nil {
			return fmt.Errorf("get the server's working directory: %w", err)
		}
	}
	p, err := app.OpenProxy(in.ctx, hostConfig, app.ProxyConfig{
		Agent:          c.Agent,
		Server:         c.Server,
		Environment:    c.Environment,
		DerivedServer:  derivedServer,
		DigestAgent:    digestAgent,
		Directory:      directory,
		Session:        c.Session,
		StateFlags:     c.formatStateFlags(c.findStateDir()),
		GrantAudience:  c.Grant,
		MaxRequestSize: int(c.MaxRequestSize),
		ClientApprover: c.selectClientApprover(),
		WebhookURL:     c.Webhook,
		PublicURL:      string(c.PublicURL),
	})
	if err != nil {
		return err
	}
	err = use(p)
	return joinCloseError(err, p.Close())
}

// selectClientApprover returns the approver's name for reviews in the client, or ""
// if the client is not to be asked.
func (c *proxyCmd) selectClientApprover() string {
	const name = "MCP client"
	isHTTP := len(c.Command) == 0
	switch {
	case c.ApproveIn == "queue", isHTTP && c.ApproveIn != "client":
		return ""
	case isHTTP: // the proxy does not know who uses the client
		return name
	}
	account, err := user.Current()
	if err != nil {
		return name
	}
	return account.Username + " (" + name + ")"
}
