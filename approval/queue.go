// Package approval asks people whether an escalated action may proceed.
//
// [Terminal] prompts whoever runs the program. A [Queue] writes requests to a
// store, where they survive a restart and other processes can answer them.
// Both are an [interlock.Resolver].
package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/internal/masker"
	"github.com/interlock/interlock/internal/reason"
	"github.com/interlock/interlock/store"
)

// The reasons for which this package blocks an action, besides those in package reason.
const (
	reasonFull     = "approval_queue_full"
	reasonTooLarge = "approval_too_large"
	reasonInvalid  = "approval_invalid"
)

const (
	defaultMaxSize = 256 << 10
	maxNameSize    = 256
	maxReasonSize  = 1024
	maxRevisions   = 16
)

// Config configures a [Queue]. The zero Config works, within one process.
type Config struct {
	Store store.Store // nil: in memory

	// Wait is how long a call waits for an answer before it is blocked with
	// its request's id. It ends before the call's deadline and
	// [interlock.Config.ApprovalTimeout]. Zero means not at all.
	Wait time.Duration
	// TTL is how long a request may go unanswered, and then how long its
	// approval may go unused. Zero means an hour.
	TTL time.Duration

	// HistoryRetention is how long past its expiry an answered request stays in
	// the history. Zero means 31 days.
	HistoryRetention time.Duration

	MaxPending int // for each agent and tenant; zero: 100
	// MaxSize bounds a request's arguments and text, in bytes. A larger call is
	// blocked rather than shown in part. Zero means 256 KiB.
	MaxSize int

	Detector *interceptors.Detector // what to mask besides secrets and what [interlock.Config.Masker] finds

	// PolicySource is stored, unmasked, with each pending request. It tells a reviewing
	// process how to build an [Answer.Emitter]; see [Queue.GetPolicySource].
	PolicySource interlock.Value

	// HowToApprove returns a sentence for the message of a pending call.
	HowToApprove func(id string) string
	// OnRequest is called for each request that this queue creates, and OnAnswer for
	// each answer or revocation that it stores. The caller waits for them, and they may
	// use the queue.
	OnRequest func(context.Context, Request)
	OnAnswer  func(context.Context, Request)
	// OnWithdraw is called for a request that was withdrawn because its call was
	// cancelled. It may use the queue.
	OnWithdraw func(context.Context, Request)

	Clock func() time.Time // for timestamps and expiry; nil: time.Now
}

// A Queue is a resolver that writes its requests to a store. It is safe for
// concurrent use, starts no goroutine, and is one queue with all others on its store.
//
// An approval is bound to the call's fingerprint and to the rules that asked,
// and lets the call run once. If the call then does not proceed, the approval
// is restored for a retry, which is evaluated again.
type Queue struct {
	cfg  Config
	mask masker.Masker

	mu       sync.Mutex
	watchers map[chan struct{}]string // maps each channel to the request id that it watches
}

// NewQueue returns a queue, with defaults for the zero fields of cfg. The caller
// retains ownership of cfg.Store.
func NewQueue(cfg Config) *Queue {
	if cfg.Store == nil {
		cfg.Store = store.NewMemory()
	}
	if cfg.Clock == nil {
		cfg.Clock = time.Now
	}
	cfg.TTL = cmp.Or(cfg.TTL, time.Hour)
	cfg.MaxPending = cmp.Or(cfg.MaxPending, 100)
	cfg.MaxSize = cmp.Or(cfg.MaxSize, defaultMaxSize)
	return &Queue{cfg: cfg, mask: masker.Secrets().And(cfg.Detector), watchers: map[chan struct{}]string{}}
}

func (q *Queue) now() time.Time { return q.cfg.Clock().UTC() }

// PendingID returns the id of the request that a blocked call is waiting for.
func PendingID(err error) (id string, pending bool) {
	block, ok := errors.AsType[*interlock.BlockedError](err)
	if !ok || block.Verdict.Reason != reason.ApprovalPending {
		return "", false
	}
	id = block.Verdict.Approval.Get("id").String()
	return id, id != ""
}

// List returns the requests that have one of the statuses or, given none, all, oldest
// first. It covers a day past their expiry; see [Queue.ListHistory] for older ones. If
// one is corrupt, it returns an error together with the others.
func (q *Queue) List(ctx context.Context, statuses ...Status) (requests []Request, decodeErr error) {
	now := q.now()
	for entry, err := range q.cfg.Store.Scan(ctx, requestPrefix) {
		if err != nil {
			return nil, err
		}
		if len(statuses) > 0 && hasOtherFinalStatus(entry.Value, statuses) {
			continue
		}
		r, err := decodeRecord(entry.Value, now)
		if err != nil {
			decodeErr = fmt.Errorf("%w, at %s", err, entry.Key)
		} else if r != nil && (len(statuses) == 0 || slices.Contains(statuses, r.Status)) {
			requests = append(requests, r.Request)
		}
	}
	slices.SortFunc(requests, func(a, b Request) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return requests, decodeErr
}

// hasOtherFinalStatus reports whether a stored request has ended with none of statuses.
// Most have, and this is faster than decoding them.
func hasOtherFinalStatus(value []byte, statuses []Status) bool {
	status := Status(gjson.GetBytes(value, "data.status").Str)
	isFinal := status == Spent || status == Rejected || status == Withdrawn
	return isFinal && !slices.Contains(statuses, status)
}

// Get returns a request, which may be in the history. The letter case of id does not matter.
func (q *Queue) Get(ctx context.Context, id string) (Request, error) {
	r, err := q.loadRecord(ctx, id)
	if err != nil {
		return Request{}, err
	}
	return r.Request, nil
}

// loadRecord reads the request with id, which a person may have typed. It returns
// ErrNotFound if there is none.
func (q *Queue) loadRecord(ctx context.Context, id string) (*record, error) {
	for _, kind := range [...]string{requestKind, answeredKind} {
		values, err := q.readValues(ctx, buildKey(kind, normalizeID(id)))
		if err != nil {
			return nil, err
		}
		if values[0] != nil {
			return decodeRecord(values[0], q.now())
		}
	}
	return nil, ErrNotFound
}

// watchRequest returns a channel that receives when this queue stores an answer to id.
// Answers from other processes are found only by polling. The caller must call stop.
func (q *Queue) watchRequest(id string) (answered <-chan struct{}, stop func()) {
	c := make(chan struct{}, 1)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.watchers[c] = id
	return c, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.watchers, c)
	}
}

// notifyWatchers signals every watcher of id, without blocking.
func (q *Queue) notifyWatchers(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for c, watched := range q.watchers {
		if watched == id && len(c) == 0 {
			c <- struct{}{}
		}
	}
}
