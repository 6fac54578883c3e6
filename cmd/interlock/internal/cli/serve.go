package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/gateway"
	"github.com/interlock/interlock/internal/loopback"
)

type webhookFlag struct {
	Webhook   string    `placeholder:"URL" help:"Announce pending approvals here, signed with INTERLOCK_WEBHOOK_SECRET or else the state directory's webhook.secret."`
	PublicURL publicURL `name:"public-url" placeholder:"URL" help:"Where approvers open the service's page, for the link to each request. For serve, by default the address that it listens on."`
}

// A publicURL is a flag value that passes [gateway.ValidatePublicURL].
type publicURL string

// Validate is called by the flag parser.
func (u publicURL) Validate() error { return gateway.ValidatePublicURL(string(u)) }

type serveCmd struct {
	hostFlags
	Listen       string        `default:"127.0.0.1:8930" placeholder:"ADDR" help:"Where to listen: by default 127.0.0.1:8930. Without a host, on loopback."`
	Wait         time.Duration `default:"0s" help:"How long a call waits for approval before the response returns its approval request's ID."`
	TLSCert      string        `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain."`
	TLSKey       string        `name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's PEM private key."`
	TLSElsewhere bool          `name:"tls-elsewhere" help:"Serve unencrypted HTTP beyond loopback, because a reverse proxy terminates TLS."`
	requestSizeFlag
	environmentFlag
	webhookFlag
}

func (*serveCmd) Help() string {
	return `Evaluates calls for agents in any language over HTTP, and serves a page where people approve. Callers need a token from "interlock token add".

Examples:

  interlock serve
  interlock serve --listen 0.0.0.0:8930 --tls-cert cert.pem --tls-key key.pem --store redis://redis.internal`
}

// drainMargin is how long requests in flight get to finish, besides --wait.
const drainMargin = 20 * time.Second

func (c *serveCmd) Run(in *invocation) error {
	tlsConfig, err := c.loadTLSConfig()
	if err != nil {
		return err
	}
	hostConfig, err := c.buildHostConfig(in, c.Wait)
	if err != nil {
		return err
	}
	// The hint for a remote agent omits the location of the state.
	hostConfig.Approvals.HowToApprove = func(id string) string {
		location := "on the service's page,"
		if c.PublicURL != "" {
			location = "at " + gateway.FormatRequestURL(string(c.PublicURL), id)
		}
		return "A person can approve it " + location + " or with: interlock approvals approve " + id
	}
	service, err := app.OpenService(hostConfig, app.ServiceConfig{
		WebhookURL: c.Webhook, PublicURL: string(c.PublicURL), Environment: c.Environment, MaxRequestSize: int64(c.MaxRequestSize),
	})
	if err != nil {
		return err
	}
	err = c.runService(in, service, tlsConfig)
	return joinCloseError(err, service.Close())
}

// runService listens, and serves until the invocation's context ends.
func (c *serveCmd) runService(in *invocation, service *app.Service, tlsConfig *tls.Config) error {
	if err := c.printTokenHint(in, service.Host.State); err != nil {
		return err
	}
	listener, err := listenTCP(c.Listen)
	if err != nil {
		return err
	}
	if c.Webhook != "" && c.PublicURL == "" {
		pageURL := c.derivePageURL(listener.Addr())
		service.SetAnnouncedURL(pageURL)
		in.logger.Info("announcements link to this page; set --public-url if approvers use another address", "page", pageURL)
	}
	in.logger.Info("governing", "policy", c.Policy, "observe", service.Host.IsObserving())
	server := &http.Server{Handler: service.Handler, TLSConfig: tlsConfig, MaxHeaderBytes: 32 << 10}
	return in.serveHTTP(listener, server, c.Wait+drainMargin)
}

// derivePageURL returns the page's URL for the listener at address. Its host is that of
// --listen or, for a wildcard, the machine's name.
func (c *serveCmd) derivePageURL(address net.Addr) string {
	boundHost, port, _ := net.SplitHostPort(address.String()) // a TCP address has both
	host := cmp.Or(parseListenHost(c.Listen), boundHost)
	if net.ParseIP(host).IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	scheme := "http://"
	if c.TLSCert != "" {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, port)
}

// loadTLSConfig returns nil for unencrypted HTTP, and fails if that would expose tokens.
func (c *serveCmd) loadTLSConfig() (*tls.Config, error) {
	if c.TLSCert == "" {
		host := parseListenHost(c.Listen)
		isLoopback := host == "" || loopback.IsHost(host)
		if !isLoopback && !c.TLSElsewhere {
			return nil, errors.New("unencrypted HTTP beyond loopback would expose tokens: specify --tls-cert and --tls-key, or --tls-elsewhere if a reverse proxy terminates TLS")
		}
		return nil, nil
	}
	certificate, err := app.LoadCertificate(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

// printTokenHint explains how to add a credential, if the store has none.
func (c *serveCmd) printTokenHint(in *invocation, s *app.State) error {
	credentials, err := gateway.NewCredentials(s.Store()).List(in.ctx)
	if err != nil || len(credentials) > 0 {
		return err
	}
	flagHint := ""
	if c.State != "" || c.Store != "" {
		flagHint = ", with the same --state and --store"
	}
	in.logf("Nobody can call this service yet. Add a credential while it runs%s:\n"+
		"  interlock token add --role agent NAME\n  interlock token add --role approver NAME\n", flagHint)
	return nil
}
