// Package proxy applies a policy between an MCP client and any server. It relays raw
// JSON-RPC, so whatever no interceptor rewrote passes byte for byte.
//
// A relay evaluates messages and knows no transport; stdio and HTTP carry them.
package proxy

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/cmd/interlock/internal/pins"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/internal/lru"
	"github.com/interlock/interlock/internal/mcpcall"
)

// maxMessageSize is the most bytes that one message, or batch, may have.
const maxMessageSize = 32 << 20

// The limits of each in-memory cache.
const (
	maxCacheEntries = 10_000
	maxCacheBytes   = 2 * maxMessageSize
)

// Config configures a [Proxy]. Its guards have no agent session of their own.
type Config struct {
	Agent       string
	Server      string // the [interlock.Metadata.Server] of every call
	Environment string // likewise
	// Session, if set, is the agent session of every client. Its labels are
	// shared with all proxies that have the same Session and store.
	Session string
	// MaxRequestSize bounds a client's message or batch, in bytes. Zero, or
	// more than 32 MiB, means 32 MiB.
	MaxRequestSize int
	// Detector returns the detector for a stdio server's standard error. If it
	// is nil or returns nil, nothing is masked there.
	Detector func() *interceptors.Detector
	// Tools evaluates the calls that package mcpwire specifies, their results, and prompts.
	Tools *guard.Guard
	// Content masks every other payload, as the result of a tool with the method's name.
	Content *guard.Guard
	// Offers reports whether a call of the tool could ever be allowed.
	Offers func(tool string) bool
	// Pins hides changed tools; nil: none is pinned. Tools must use [pins.Intercept] and [pins.GetMetadata].
	Pins   *pins.Pinner
	Logger *slog.Logger // nil: slog.Default

	Approvals ApprovalConfig
}

// A Proxy governs one upstream server. It is safe for concurrent use.
type Proxy struct {
	Config
	process *session // the agent session of clients that have no other

	outputSchemas lru.Map[string, string] // by tool name
	rounds        *mcpcall.Rounds
	callPrefix    string
	calls         atomic.Uint64

	reservedPrefix string // see deriveReservedPrefix
	approvalRounds lru.Map[approvalRoundKey, approvalRound]
}

// New returns a proxy. Without Offers it hides no tool.
func New(cfg Config) *Proxy {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	cfg.MaxRequestSize = min(cmp.Or(cfg.MaxRequestSize, maxMessageSize), maxMessageSize)
	p := &Proxy{Config: cfg, rounds: mcpcall.NewRounds(), callPrefix: "call-" + rand.Text()[:12] + "-"}
	p.outputSchemas.MaxEntries, p.outputSchemas.MaxBytes = maxCacheEntries, maxCacheBytes
	p.reservedPrefix = deriveReservedPrefix(cfg.Agent, cfg.Server)
	p.approvalRounds = lru.Map[approvalRoundKey, approvalRound]{MaxEntries: maxCacheEntries, MaxBytes: maxCacheBytes, TTL: time.Hour}
	p.process = p.newSession(cfg.Session)
	return p
}

// A session is an agent session, with what must outlive one HTTP request.
type session struct {
	guard *guard.Session
	tasks lru.Map[string, *task]
}

// newSession starts an agent session; an empty id gets a random one.
func (p *Proxy) newSession(id string) *session {
	builder := interlock.NewBuilder(interlock.Session{
		ID: cmp.Or(p.Session, id), AgentID: p.Agent, Framework: "mcp", Metadata: interlock.Metadata{Server: p.Server, Environment: p.Environment},
	})
	return &session{
		guard: guard.NewSession(builder),
		tasks: lru.Map[string, *task]{MaxEntries: maxCacheEntries, MaxBytes: maxCacheBytes, TTL: 24 * time.Hour},
	}
}

// close abandons the calls whose tasks have not finished.
func (s *session) close() {
	for _, t := range s.tasks.Drain() {
		t.abandon()
	}
}

// A delivery is what to send in place of one message or batch. An empty part
// sends nothing, and one that nothing changed is the original text.
type delivery struct {
	toServer, toClient string
	malformed          bool   // every message was rejected without evaluation; over HTTP that is a 400
	rewritten          bool   // a call's arguments differ from the client's
	grant              string // of the only call in toServer, which also has it in _meta

	failures []string // more messages for the client, each on its own; only oversized makes them
}
