package app

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/interlock/interlock/store"
	"github.com/interlock/interlock/store/embedded"
	"github.com/interlock/interlock/store/redisstore"
)

// databaseName is the name of the embedded store in the state directory.
const databaseName = "state.db"

// openStore opens Redis at url or, if url is empty, the embedded store in dir.
// Either way, dir records the store's identity.
func openStore(dir, url string, logger *slog.Logger) (store.Store, error) {
	if url == "" {
		s := &lazyStore{path: filepath.Join(dir, databaseName)}
		_, err := s.open(false) // reject a corrupt or deleted file at start-up
		return s, err
	}
	if err := validateUserInfo(url); err != nil {
		return nil, err
	}
	return redisstore.Open(url, redisstore.WithIdentityDir(dir), redisstore.WithLogger(logger))
}

// AcceptStore makes the current content of cfg's store the valid state, after
// [store.ErrStateLost]. Running processes resume with their next call.
func AcceptStore(ctx context.Context, cfg StateConfig) error {
	dir, err := ResolveStateDir(cfg.Dir)
	if err != nil {
		return err
	}
	if cfg.StoreURL == "" {
		return embedded.Accept(ctx, filepath.Join(dir, databaseName))
	}
	if err := validateUserInfo(cfg.StoreURL); err != nil {
		return err
	}
	return redisstore.Accept(ctx, cfg.StoreURL, redisstore.WithIdentityDir(dir))
}

// validateUserInfo rejects a password with an unescaped delimiter. Part of it
// would be parsed as the host, and then dialled and quoted in errors.
func validateUserInfo(url string) error {
	scheme, rest, _ := strings.Cut(url, "://")
	userInfo, _, hasUserInfo := strings.CutLast(rest, "@")
	if hasUserInfo && scheme != "unix" && strings.ContainsAny(userInfo, "/?#") {
		return errors.New("the store's URL is malformed: in a password, write / as %2F, ? as %3F, # as %23 and @ as %40")
	}
	return nil
}

// A lazyStore is an embedded store that reads as empty until some process
// writes to it.
type lazyStore struct {
	path   string
	opened atomic.Pointer[store.Store]

	mu     sync.Mutex
	closed bool
}

// open returns nil if no store has been created and create is false.
func (l *lazyStore) open(create bool) (store.Store, error) {
	if s := l.opened.Load(); s != nil {
		return *s, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.opened.Load(); s != nil {
		return *s, nil
	}
	if l.closed {
		return nil, fs.ErrClosed
	}
	if !create && !embedded.Exists(l.path) {
		return nil, nil
	}
	s, err := embedded.Open(l.path)
	if err != nil {
		return nil, err
	}
	l.opened.Store(&s)
	return s, nil
}

func (l *lazyStore) Get(ctx context.Context, keys ...string) ([][]byte, error) {
	s, err := l.open(false)
	if err != nil {
		return nil, err
	}
	if s == nil {
		return make([][]byte, len(keys)), ctx.Err()
	}
	return s.Get(ctx, keys...)
}

func (l *lazyStore) Update(ctx context.Context, keys []string, change func([]store.Entry) error) error {
	s, err := l.open(true)
	if err != nil {
		return err
	}
	return s.Update(ctx, keys, change)
}

func (l *lazyStore) Scan(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		s, err := l.open(false)
		if err != nil {
			yield(store.Entry{}, err)
		} else if s != nil {
			s.Scan(ctx, prefix)(yield)
		}
	}
}

// ScanPage implements [store.PageScanner].
func (l *lazyStore) ScanPage(ctx context.Context, r store.PageRequest) (store.Page, error) {
	s, err := l.open(false)
	if err != nil || s == nil {
		return store.Page{}, err
	}
	return store.ScanPage(ctx, s, r)
}

func (l *lazyStore) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if s := l.opened.Load(); s != nil {
		return (*s).Close()
	}
	return nil
}
