package app

import (
	"mvdan.cc/sh/v3/syntax"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/cmd/interlock/internal/pins"
	"github.com/interlock/interlock/cmd/interlock/internal/proxy"
	"github.com/interlock/interlock/policy"
)

// pinsInterceptor denies a proxy's calls of changed tools.
var pinsInterceptor = policy.Interceptor{
	Name:        "pins",
	Interceptor: interlock.InterceptorFunc(pins.Intercept),
	Options:     []interlock.RegisterOption{interlock.At(interlock.PreToolCall), interlock.HonorsDeadline()},
}

// startPinner returns the pinner of server, which polls the store until h is closed.
func (h *Host) startPinner(server string, cfg ProxyConfig) *pins.Pinner {
	quotedServer, err := syntax.Quote(server, syntax.LangBash)
	if err != nil {
		quotedServer = "SERVER" // it has a null byte
	}
	pinner := pins.NewPinner(pins.Config{
		Registry:         pins.Registry{Store: h.store, Log: h.Log},
		Server:           server,
		Instance:         proxy.NameInstance("", cfg.DigestAgent, cfg.Directory),
		IsEnforced:       func() bool { return h.Policy.Policy().EnforcesPins() },
		UsesAnnotations:  func() bool { return h.Policy.Policy().UsesAnnotations() },
		CommandArguments: quotedServer + cfg.StateFlags,
		Logger:           h.Logger,
	})
	go pinner.PollStore(h.closed)
	return pinner
}
