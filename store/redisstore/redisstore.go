// Package redisstore stores state in Redis or Valkey, for a fleet.
//
// It needs version 7 or later. Every method fails on a replica and on a server
// that may evict keys. It fails with [store.ErrStateLost] on a server that has
// lost data, until the data is restored or [Accept] is called.
package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/interlock/interlock/store"
	"github.com/interlock/interlock/store/internal/batch"
)

// Every key has this prefix, whose number is the format version. The braces put
// all keys in one slot of a cluster, since one call's limits span agents and sessions.
const prefix = "{interlock}:1:"

type redisStore struct {
	*batch.Queue
	client  redis.UniversalClient
	trusted bool
	logger  *slog.Logger // nil: see getLogger

	verified atomic.Pointer[verification]
	dials    dialCounter

	identity    atomic.Pointer[identity] // nil until first use
	identityDir string                   // empty: the identity is held in memory only
	location    string                   // the server's address, without credentials
}

// An Option configures [New], [Open] and [Accept].
type Option func(*redisStore)

// TrustPersistence is for a service that guarantees durability another way. It
// accepts a server that does not report its configuration, restarts from a
// snapshot, or loses its latest writes. A replica, an emptied server and one that
// reports an eviction policy are still rejected. In a URL it is persistence=trusted.
func TrustPersistence() Option { return func(s *redisStore) { s.trusted = true } }

// WithIdentityDir records the store's identity in a file in dir, one for each
// server address, so that a process also detects a server that was emptied or
// replaced before the process started. dir is created on first use.
func WithIdentityDir(dir string) Option { return func(s *redisStore) { s.identityDir = dir } }

// WithLogger sets the logger for warnings about the server's durability. The
// default is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(s *redisStore) { s.logger = logger } }

func (s *redisStore) getLogger() *slog.Logger { return cmp.Or(s.logger, slog.Default()) }

// New returns the store behind client, and closes client when it is closed. Set
// ContextTimeoutEnabled, so that deadlines apply, and MaxRetries to -1: a write
// that is repeated after a lost reply charges twice.
func New(client redis.UniversalClient, opts ...Option) store.Store {
	return newStore(client, opts)
}

func newStore(client redis.UniversalClient, opts []Option) *redisStore {
	s := &redisStore{client: client, location: locationOf(client)}
	for _, option := range opts {
		option(s)
	}
	s.dials.watch(client)
	s.Queue = batch.New(s.commit)
	return s
}

// serverKeys returns the prefixed keys, followed by identityKey and sequenceKey.
func serverKeys(keys []string) []string {
	prefixed := make([]string, len(keys), len(keys)+2)
	for i, key := range keys {
		prefixed[i] = prefix + key
	}
	return append(prefixed, identityKey, sequenceKey)
}

// valuesOf converts MGET replies to values, with nil for an absent key.
func valuesOf(replies []any) [][]byte {
	values := make([][]byte, len(replies))
	for i, reply := range replies {
		if text, _ := reply.(string); text != "" {
			values[i] = []byte(text)
		}
	}
	return values
}

// wrapError names the package in err. A READONLY reply means that the server was demoted.
func (s *redisStore) wrapError(err error) error {
	if redis.IsReadOnlyError(err) {
		s.verified.Store(&verification{}) // expired
		err = errReplica
	}
	return fmt.Errorf("redisstore: %w", err)
}

func (s *redisStore) Get(ctx context.Context, keys ...string) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	values, err := s.readVerified(ctx, serverKeys(keys), s.readFromPrimary)
	if err != nil {
		return nil, s.wrapError(err)
	}
	return values[:len(keys)], nil
}

// A readFunc returns the MGET reply for keys, in one round trip.
type readFunc func(ctx context.Context, keys []string) ([]any, error)

func (s *redisStore) readFromAnyRole(ctx context.Context, keys []string) ([]any, error) {
	return s.client.MGet(ctx, keys...).Result()
}

// readFromPrimary pipelines MGET with the deletion of a key that never exists.
// That changes nothing on a primary, and fails from the moment of a demotion.
func (s *redisStore) readFromPrimary(ctx context.Context, keys []string) ([]any, error) {
	pipeline := s.client.Pipeline()
	replies := pipeline.MGet(ctx, keys...)
	probe := pipeline.Del(ctx, probeKey)
	_, err := pipeline.Exec(ctx)
	// A read-only user relies on verifyServer alone.
	if err != nil && !redis.HasErrorPrefix(probe.Err(), "NOPERM") {
		return nil, err
	}
	return replies.Result()
}

// readVerified returns the values of keys, which come from serverKeys, after it
// has verified the server and the store's identity.
func (s *redisStore) readVerified(ctx context.Context, keys []string, read readFunc) ([][]byte, error) {
	for {
		expected := s.loadExpectation()
		replies, err := read(ctx, keys)
		if err != nil {
			return nil, err
		}
		if err := s.verifyServer(ctx); err != nil {
			return nil, err
		}
		values := valuesOf(replies)
		valid, err := s.verifyIdentity(ctx, expected, values[len(keys)-2], values[len(keys)-1])
		if err != nil {
			return nil, err
		}
		if valid {
			return values, nil
		}
	}
}

// swapScript is a compare-and-swap. Each key but the last, sequenceKey, has three
// arguments: the value that was read, the new value, and its TTL in milliseconds
// (0 for none, -1 to leave the key unchanged). It returns the new sequence number
// alone or, on a conflict, the current value of every key. The first line makes a
// replica, or a server that is out of memory, reject the script before it writes.
var swapScript = redis.NewScript(`#!lua
local current, stale = {}, false
for i, key in ipairs(KEYS) do
  current[i] = redis.call('GET', key) or ''
  stale = stale or (i < #KEYS and current[i] ~= ARGV[3*i-2])
end
if stale then return current end
for i = 1, #KEYS - 1 do
  local key, value, ttl = KEYS[i], ARGV[3*i-1], ARGV[3*i]
  if ttl == '-1' then
  elseif value == '' then redis.call('DEL', key)
  elseif ttl == '0' then redis.call('SET', key, value)
  else redis.call('SET', key, value, 'PX', ttl) end
end
return {redis.call('INCR', KEYS[#KEYS])}`)

// commit is a [batch.Commit]. It takes two round trips, and one more for each conflict.
func (s *redisStore) commit(ctx context.Context, keys []string, apply func([][]byte) []store.Entry) error {
	allKeys := serverKeys(keys)
	var values [][]byte // nil when they must be read
	for attempt := 0; ; attempt++ {
		if values == nil {
			var err error
			values, err = s.readVerified(ctx, allKeys, s.readFromAnyRole)
			if err != nil {
				return s.wrapError(err)
			}
		}
		changed := apply(values[:len(keys)])
		if len(changed) == 0 {
			return nil
		}
		expected := s.loadExpectation()
		reply, err := swapScript.Run(ctx, s.client, allKeys, swapArguments(keys, values, changed)...).Slice()
		if err != nil {
			return s.wrapError(err)
		}
		if err := s.verifyServer(ctx); err != nil {
			return s.wrapError(err)
		}
		if sequence, committed := reply[0].(int64); committed {
			return s.verifyCommit(ctx, expected, values[len(keys)], sequence)
		}
		values = valuesOf(reply)
		valid, err := s.verifyIdentity(ctx, expected, values[len(keys)], values[len(keys)+1])
		if err != nil {
			return s.wrapError(err)
		}
		if !valid {
			values = nil
		}
		if attempt > 2 { // high contention: back off, and read again
			time.Sleep(rand.N(time.Duration(min(attempt, 20)) * 100 * time.Microsecond))
			values = nil
		}
	}
}

// swapArguments returns the arguments of swapScript. values holds the value of
// each key and then the identity. changed is in the order of keys.
func swapArguments(keys []string, values [][]byte, changed []store.Entry) []any {
	arguments := make([]any, 0, 3*(len(keys)+1))
	for i, key := range keys {
		if len(changed) == 0 || changed[0].Key != key {
			arguments = append(arguments, values[i], "", -1)
			continue
		}
		arguments = append(arguments, values[i], changed[0].Value, milliseconds(changed[0].TTL))
		changed = changed[1:]
	}
	return append(arguments, values[len(keys)], "", -1)
}

// milliseconds rounds up, so that nothing expires early.
func milliseconds(ttl time.Duration) int64 {
	if ttl == 0 {
		return 0
	}
	return max(0, ttl.Milliseconds()) + 1
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

func (s *redisStore) Scan(ctx context.Context, keyPrefix string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		if err := s.scan(ctx, keyPrefix, yield); err != nil {
			yield(store.Entry{}, s.wrapError(err))
		}
	}
}

// formatPattern returns the SCAN pattern of the keys with keyPrefix.
func formatPattern(keyPrefix string) string { return globEscaper.Replace(prefix+keyPrefix) + "*" }

// getVerifiedNode returns the server to scan, after it has verified it and the store's identity.
func (s *redisStore) getVerifiedNode(ctx context.Context) (redis.UniversalClient, error) {
	if _, err := s.readVerified(ctx, serverKeys(nil), s.readFromPrimary); err != nil {
		return nil, err
	}
	return s.primaryNode(ctx)
}

// scan yields the entries with keyPrefix, except for the store's metadata.
func (s *redisStore) scan(ctx context.Context, keyPrefix string, yield func(store.Entry, error) bool) error {
	node, err := s.getVerifiedNode(ctx)
	if err != nil {
		return err
	}
	seen := map[string]bool{} // SCAN may repeat a key
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		var keys []string
		keys, cursor, err = node.Scan(ctx, cursor, formatPattern(keyPrefix), maxScanCount).Result()
		if err != nil {
			return err
		}
		entries, err := readEntries(ctx, node, slices.DeleteFunc(keys, isMetadataKey))
		if err != nil {
			return err
		}
		for _, e := range entries {
			if !seen[e.Key] && !yield(e, nil) {
				return nil
			}
			seen[e.Key] = true
		}
	}
	return nil
}

// readEntries returns the entries of those keys that still exist.
func readEntries(ctx context.Context, node redis.UniversalClient, keys []string) (entries []store.Entry, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	pipe := node.TxPipeline()
	values, ttls := pipe.MGet(ctx, keys...), make([]*redis.DurationCmd, len(keys))
	for i, key := range keys {
		ttls[i] = pipe.PTTL(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	for i, value := range valuesOf(values.Val()) {
		if ttl := ttls[i].Val(); value != nil && ttl != 0 {
			entries = append(entries, store.Entry{Key: strings.TrimPrefix(keys[i], prefix), Value: value, TTL: max(0, ttl)})
		}
	}
	return entries, nil
}

func (s *redisStore) Close() error { return s.client.Close() }
