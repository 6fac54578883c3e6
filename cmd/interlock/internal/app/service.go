package app

import (
	"errors"
	"net/http"

	"github.com/interlock/interlock/gateway"
)

// ServiceConfig configures a [Service].
type ServiceConfig struct {
	WebhookURL     string // empty: approval requests are only logged
	PublicURL      string // of the page; empty: see [Service.SetAnnouncedURL]
	Environment    string // empty: each request specifies its own
	MaxRequestSize int64  // in bytes; zero: the default
}

// A Service is the HTTP service with the host that evaluates its calls.
type Service struct {
	Handler http.Handler
	Host    *Host

	announcer announcer
}

// OpenService opens a host, and builds the service on it. It replaces the
// Approvals.OnRequest of hostConfig. The caller must call [Service.Close].
func OpenService(hostConfig Config, cfg ServiceConfig) (*Service, error) {
	s := new(Service)
	hostConfig.Approvals.OnRequest = s.announcer.announceRequest
	var err error
	s.Host, err = Open(hostConfig)
	if err != nil {
		return nil, err
	}
	if err := s.build(cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// build sets the fields of s other than Host.
func (s *Service) build(cfg ServiceConfig) error {
	h := s.Host
	if err := s.announcer.start(h, cfg.WebhookURL, cfg.PublicURL); err != nil {
		return err
	}
	// The audience is a placeholder: each request names that of its own grant.
	issuer, err := h.newIssuer("interlock")
	if err != nil {
		return err
	}
	gatewayConfig := gateway.Config{
		Policy:      h.Policy,
		Queue:       h.Queue,
		Store:       h.store,
		Log:         h.Log,
		Issuer:      issuer,
		PublicURL:   cfg.PublicURL,
		Environment: cfg.Environment,
		MaxBodySize: cfg.MaxRequestSize,
		Logger:      h.Logger,
	}
	gatewayConfig.FindEditEmitter = h.findEditEmitter
	if h.Log != nil {
		gatewayConfig.AuditPath = h.State.AuditPath()
	}
	s.Handler, err = gateway.New(gatewayConfig)
	return err
}

// SetAnnouncedURL sets the page's address in the links that the webhook carries, if there is one.
func (s *Service) SetAnnouncedURL(address string) {
	if s.announcer.webhook != nil {
		s.announcer.webhook.SetPublicURL(address)
	}
}

// Close closes the webhook, if there is one, and then the host.
func (s *Service) Close() error {
	s.announcer.close()
	return s.Host.Close()
}
