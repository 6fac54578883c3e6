package interceptors

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors/internal/dataloss"
	"github.com/interlock/interlock/internal/keypart"
	"github.com/interlock/interlock/store"
)

const (
	// sessionStartLifetime is how long a start is stored. A session that outlasts it
	// starts again, which only makes more files older than it.
	sessionStartLifetime = 7 * 24 * time.Hour
	// maxCachedSessions bounds the sessions that are known to have a stored start.
	maxCachedSessions = 4096
	// snapshotTimeout bounds the listing of directories at the start of a session.
	snapshotTimeout = 500 * time.Millisecond
	// maxMovedPaths bounds a session's moved paths. Past it, every file counts as older.
	maxMovedPaths = 10_000
)

// sessionStarts stores when each agent session was first seen, and which files
// existed then. It uses the system clock, since the times are compared with those
// of files. It is safe for concurrent use.
type sessionStarts struct {
	store   store.Store
	workDir string // empty if unknown

	mu       sync.RWMutex
	recorded map[sessionKey]bool
}

// A storedSession is the stored form of a [dataloss.Session].
type storedSession struct {
	Start time.Time `json:"start"`
	// SnapshotKeys are store keys. They are content hashes, so sessions share equal snapshots.
	SnapshotKeys []string `json:"snapshot_keys,omitempty"`
	MovedPaths   []string `json:"moved_paths,omitempty"`
}

type sessionKey struct{ tenant, agent, session string }

func newSessionKey(ctx context.Context, c interlock.AgentContext) sessionKey {
	return sessionKey{c.TenantID(), getLabelAgent(ctx, c), c.SessionID()}
}

func (k sessionKey) toStoreKey() string {
	return store.Key("session-start", keypart.EncodeFolded(k.agent), keypart.Encode(k.session), keypart.Encode(k.tenant))
}

// newSessionStarts stores the starts in shared or, if that is nil, in memory.
func newSessionStarts(shared store.Store, workDir string) *sessionStarts {
	if shared == nil {
		shared = store.NewMemory()
	}
	return &sessionStarts{store: shared, workDir: workDir, recorded: map[sessionKey]bool{}}
}

// recordStart stores the current time as the start of c's session, unless it has
// one. A failure is only logged: without a start, every file is older than the session.
func (s *sessionStarts) recordStart(ctx context.Context, c interlock.AgentContext) {
	key := newSessionKey(ctx, c)
	s.mu.RLock()
	isRecorded := s.recorded[key]
	s.mu.RUnlock()
	if isRecorded || key.session == "" || interlock.IsPreview(ctx) {
		return
	}
	if err := s.storeIfAbsent(ctx, key.toStoreKey()); err != nil {
		interlock.LoggerFrom(ctx).ErrorContext(ctx, "interlock: storing the start of the agent session failed", "error", err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.recorded) >= maxCachedSessions {
		clear(s.recorded)
	}
	s.recorded[key] = true
}

// storeIfAbsent reads first, so that only a session's first call needs a write transaction.
func (s *sessionStarts) storeIfAbsent(ctx context.Context, key string) error {
	found, err := hasAnyKey(ctx, s.store, key)
	if found || err != nil {
		return err
	}
	keys, snapshots := s.takeSnapshots(ctx)
	data, err := json.Marshal(storedSession{Start: time.Now().UTC(), SnapshotKeys: keys})
	if err != nil {
		return err
	}
	return s.store.Update(ctx, append(keys, key), func(entries []store.Entry) error {
		if entries[len(keys)].Value != nil {
			return nil
		}
		entries[len(keys)].Set(data, sessionStartLifetime)
		for i, snapshot := range snapshots {
			entries[i].Set(snapshot, sessionStartLifetime)
		}
		return nil
	})
}

// takeSnapshots lists the top of the temporary directory and the tree of the
// working directory. It returns the distinct snapshots with their store keys.
func (s *sessionStarts) takeSnapshots(ctx context.Context) (keys []string, snapshots []dataloss.Snapshot) {
	if s.workDir == "" {
		return nil, nil // the tools may run on another machine
	}
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	for _, snapshot := range []dataloss.Snapshot{dataloss.TakeSnapshot(ctx, os.TempDir(), false), dataloss.TakeSnapshot(ctx, s.workDir, true)} {
		digest := sha256.Sum256(snapshot)
		key := store.Key("session-files", hex.EncodeToString(digest[:]))
		if len(snapshot) > 0 && !slices.Contains(keys, key) {
			keys = append(keys, key)
			snapshots = append(snapshots, snapshot)
		}
	}
	return keys, snapshots
}

// loadSession returns c's session, or the zero Session if none is stored.
func (s *sessionStarts) loadSession(ctx context.Context, c interlock.AgentContext) (dataloss.Session, error) {
	values, err := s.store.Get(ctx, newSessionKey(ctx, c).toStoreKey())
	if err != nil {
		return dataloss.Session{}, err
	}
	var stored storedSession
	if err := decodeStoredJSON(values[0], &stored); err != nil {
		return dataloss.Session{}, fmt.Errorf("reading the start of the agent session: %w", err)
	}
	session := dataloss.Session{Start: stored.Start, MovedPaths: stored.MovedPaths}
	if len(stored.SnapshotKeys) == 0 {
		return session, nil
	}
	values, err = s.store.Get(ctx, stored.SnapshotKeys...)
	for _, snapshot := range values {
		session.Snapshots = append(session.Snapshots, snapshot)
	}
	return session, err
}

// recordMoves adds paths to the moved paths of c's session, if that is stored.
func (s *sessionStarts) recordMoves(ctx context.Context, c interlock.AgentContext, paths []string) error {
	if len(paths) == 0 || interlock.IsPreview(ctx) {
		return nil
	}
	return s.store.Update(ctx, []string{newSessionKey(ctx, c).toStoreKey()}, func(entries []store.Entry) error {
		var stored storedSession
		err := decodeStoredJSON(entries[0].Value, &stored)
		if err != nil || stored.Start.IsZero() {
			return err
		}
		stored.MovedPaths = slices.Compact(slices.Sorted(slices.Values(append(stored.MovedPaths, paths...))))
		if len(stored.MovedPaths) > maxMovedPaths {
			stored = storedSession{}
		}
		data, err := json.Marshal(stored)
		entries[0].Set(data, sessionStartLifetime)
		return err
	})
}
