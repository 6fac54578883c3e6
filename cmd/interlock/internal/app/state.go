package app

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/internal/keyfile"
	"github.com/interlock/interlock/store"
)

// ResolveStateDir returns the absolute path of the state directory: flag or, if that is empty,
// the user's default.
func ResolveStateDir(flag string) (string, error) {
	if flag != "" {
		return filepath.Abs(flag)
	}
	base, err := getUserStateDir()
	if err != nil {
		return "", fmt.Errorf("no default state directory (%w): name one with --state", err)
	}
	return filepath.Join(base, "interlock"), nil
}

func getUserStateDir() (string, error) {
	// A relative path would give each working directory its own kill switch.
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%, which does not roam
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// StateConfig specifies the location of the state.
type StateConfig struct {
	Dir      string       // as for [ResolveStateDir]
	StoreURL string       // of Redis; empty: state.db in the directory
	NoAudit  bool         // disables the audit log
	Logger   *slog.Logger // for the state and every part built on it; nil: discard

	AuditRetention time.Duration // see [audit.Config.Retention]
}

// A State is an open state directory: the store, the audit log and the keys that
// all commands share. No file is created before the first write. It is safe for
// concurrent use.
type State struct {
	dir     string
	noAudit bool
	store   store.Store
	logger  *slog.Logger

	auditRetention time.Duration
	isEmbedded     bool // the store is in dir

	mu            sync.Mutex
	log           *audit.Log
	closed        bool
	unrecordedErr error // the first failure to write an approval to the log
}

// OpenState opens the state, and creates no file. The caller must call [State.Close].
func OpenState(cfg StateConfig) (*State, error) {
	dir, err := ResolveStateDir(cfg.Dir)
	if err != nil {
		return nil, err
	}
	s, err := openStore(dir, cfg.StoreURL, cfg.Logger)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	return &State{dir: dir, noAudit: cfg.NoAudit, store: s, logger: logger, auditRetention: cfg.AuditRetention, isEmbedded: cfg.StoreURL == ""}, nil
}

// Dir returns the directory's absolute path.
func (s *State) Dir() string { return s.dir }

// Store returns the store, which [State.Close] closes.
func (s *State) Store() store.Store { return s.store }

// AuditPath returns the path of the audit log, which need not exist.
func (s *State) AuditPath() string { return AuditPath(s.dir) }

// OpenLog opens the audit log on first use. It is nil under [StateConfig.NoAudit].
func (s *State) OpenLog() (log *audit.Log, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, fs.ErrClosed
	}
	if s.log == nil && !s.noAudit {
		s.log, err = audit.Open(audit.Config{Path: s.AuditPath(), Retention: s.auditRetention, Logger: s.logger})
	}
	return s.log, err
}

// OpenQueue returns the approval queue on the store, or fails if the audit log
// cannot be opened. Requests and reviews are written to the log before cfg's
// hooks are called. One that cannot be written has already taken effect: that
// is logged at once as an error, and [State.Close] fails with it.
func (s *State) OpenQueue(cfg approval.Config) (*approval.Queue, error) {
	if _, err := s.OpenLog(); err != nil {
		return nil, err
	}
	return s.newQueue(cfg), nil
}

// newQueue is [State.OpenQueue] for a caller that opens the log before it uses the queue.
func (s *State) newQueue(cfg approval.Config) *approval.Queue {
	cfg.Store = s.store
	if !s.noAudit {
		cfg.OnRequest = s.withAuditEntry(cfg.OnRequest)
		cfg.OnAnswer = s.withAuditEntry(cfg.OnAnswer)
		cfg.OnWithdraw = s.withAuditEntry(cfg.OnWithdraw)
	}
	return approval.NewQueue(cfg)
}

type approvalHook = func(context.Context, approval.Request)

// withAuditEntry returns a hook that writes the request to the audit log and then calls next, if it is not nil.
func (s *State) withAuditEntry(next approvalHook) approvalHook {
	return func(ctx context.Context, r approval.Request) {
		log, err := s.OpenLog()
		if err == nil {
			// The store has changed, so a cancelled ctx must not prevent the audit entry.
			err = log.WriteApproval(context.WithoutCancel(ctx), r)
		}
		if err != nil {
			s.reportUnrecorded(ctx, r, err)
		}
		if next != nil {
			next(ctx, r)
		}
	}
}

// reportUnrecorded logs that r is not in the audit log, and retains the first such error for [State.Close].
func (s *State) reportUnrecorded(ctx context.Context, r approval.Request, err error) {
	s.logger.ErrorContext(ctx, "an approval request changed, but the audit log does not record it", "id", r.ID, "status", r.Status, "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unrecordedErr == nil {
		s.unrecordedErr = fmt.Errorf("request %s is %s, but that is not in the audit log: %w", r.ID, r.Status, err)
	}
}

// LoadGrantKey returns the key that signs grants, which is created on first use.
func (s *State) LoadGrantKey() (ed25519.PrivateKey, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	return keyfile.LoadOrCreate(filepath.Join(s.dir, "grant.key"))
}

// Close closes the log and the store. It also fails if an approval went
// unrecorded, so its error must reach the operator.
func (s *State) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	err := s.unrecordedErr
	if s.log != nil {
		err = errors.Join(err, s.log.Close())
	}
	return errors.Join(err, s.store.Close())
}
