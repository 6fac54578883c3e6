package approval

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/store"
)

// The kinds of key, each with its value. A request is keyed by its random id and
// everything else by a digest, so keys contain no caller data.
const (
	requestKind  = "request"  // a record
	callKind     = "call"     // an index of the live requests for a fingerprint and a requirement
	agentKind    = "agent"    // an index of an agent's pending requests for one tenant
	rememberKind = "remember" // the rememberedVote for a tool and a requirement in a session
	editKind     = "edit"     // an editApproval
	answeredKind = "answered" // the history's copy of a record
	historyKind  = "history"  // the historyHead, or a historyPosition under its number
	decisionKind = "decision" // an index of the requests that one decision has spent, until its outcome
)

var requestPrefix = buildKey(requestKind, "")

const (
	formatVersion      = 1
	storeTimeout       = 5 * time.Second
	reviewedRetention  = 24 * time.Hour // past expiry; also the longest that an answer is remembered
	withdrawnRetention = 10 * time.Minute
)

var (
	errCorrupt       = errors.New("approval: the store holds a value that is corrupt or of another format version")
	errStaleSnapshot = errors.New("approval: the state changed since it was read")
)

func buildKey(kind, name string) string { return store.Key("approval", kind, name) }

// computeDigest returns the SHA-256 digest of the length-prefixed parts. It is part of
// stored keys, so it must not change.
func computeDigest(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// newID returns 50 random bits in Crockford's base 32, which has no ambiguous
// characters.
func newID() string {
	var id [10]byte
	rand.Read(id[:])
	for i, b := range id {
		id[i] = "0123456789abcdefghjkmnpqrstvwxyz"[b%32]
	}
	return string(id[:])
}

var ambiguousCharacters = strings.NewReplacer("o", "0", "i", "1", "l", "1")

// normalizeID returns the canonical form of an id that a person typed.
func normalizeID(id string) string {
	return ambiguousCharacters.Replace(strings.ToLower(strings.TrimSpace(id)))
}

// A record is a request as it is stored.
type record struct {
	Request
	// Lifetime is the TTL of the requesting queue, which an approver's queue need not share.
	Lifetime    time.Duration `json:"lifetime"`
	CallKey     string        `json:"call_key"`
	AgentKey    string        `json:"agent_key"`
	RememberKey string        `json:"remember_key"`
	Detections  []detection   `json:"detections,omitempty"` // what was masked besides secrets

	// Waiters holds each waiting call's token and deadline. An entry expires if its process dies.
	Waiters  map[string]time.Time `json:"waiters,omitempty"`
	Retained bool                 `json:"kept,omitempty"`     // a retry may come, so it is never withdrawn
	SpentBy  string               `json:"spent_by,omitempty"` // a waiter's token

	HistoryRetention time.Duration `json:"history_retention,omitempty"` // of the requesting queue; zero: the default
	HistoryPosition  int64         `json:"history_position,omitempty"`  // of the last vote

	// For previews of an edit. They are dropped when the request is no longer pending.
	Context      interlock.Value `json:"context,omitzero"` // masked, and without arguments
	PolicySource interlock.Value `json:"policy_source,omitzero"`

	Original        *shownRequirement `json:"original,omitempty"`         // before any edit
	EditRequirement *requirement      `json:"edit_requirement,omitempty"` // that an approval of the edit satisfies too
	EditAppliedBy   string            `json:"edit_applied_by,omitempty"`  // the token of the last waiter that returned the edit
	ForwardUntil    time.Time         `json:"forward_until,omitzero"`     // the end of the time in which a retry gets the edit again
}

// A rememberedVote is the last vote on a request whose result applies to later calls.
type rememberedVote struct {
	Vote
	// Both are optional in the stored format.
	RequestID string   `json:"request,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
}

// An editApproval lets an edited call use the approval of the request with ID, whose
// edit produced it.
type editApproval struct {
	ID          string      `json:"id"`
	Requirement requirement `json:"demand"`
	Expires     time.Time   `json:"expires"`
}

// An envelope is the stored form of every value: its format version and its data.
type envelope[T any] struct {
	Version int `json:"v"`
	Data    *T  `json:"data"`
}

// decodeValue returns the data in an envelope, nil for an absent value, or errCorrupt.
func decodeValue[T any](value []byte) (*T, error) {
	if value == nil {
		return nil, nil
	}
	var e envelope[T]
	err := json.Unmarshal(value, &e)
	if err != nil || e.Version != formatVersion || e.Data == nil {
		return nil, errCorrupt
	}
	return e.Data, nil
}

// decodeRecord is decodeValue for a request. It reports an open request past its
// deadline as Expired.
func decodeRecord(value []byte, now time.Time) (*record, error) {
	r, err := decodeValue[record](value)
	if r == nil {
		return nil, err
	}
	if r.Approvers < 1 || r.CallKey == "" {
		return nil, errCorrupt
	}
	if r.Status == Rejected && len(r.Votes) == 0 {
		return nil, errCorrupt
	}
	if r.isOpen() && !now.Before(r.Expires) {
		r.Status = Expired
	}
	if r.Status == Spent && r.Run == nil && r.Edit.IsZero() { // the stored format does not require Run
		r.Run = &Run{Status: RunAllowed}
	}
	return r, nil
}

// isOpen reports whether the request can still allow a call.
func (r *record) isOpen() bool { return r.Status == Pending || r.Status == Approved }

// A transaction gives typed access to the entries of one store update. Its methods
// record the first encoding or decoding error, which aborts the update.
type transaction struct {
	entries []store.Entry
	now     time.Time
	err     error
}

// runTransaction atomically applies change to keys, within storeTimeout. change may
// run more than once, and may access only keys and the history's copies of their requests.
func (q *Queue) runTransaction(ctx context.Context, keys []string, change func(*transaction) error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	keys = slices.Clip(keys)
	for _, key := range keys {
		if id, isRequest := strings.CutPrefix(key, requestPrefix); isRequest {
			keys = append(keys, buildKey(answeredKind, "")+id)
		}
	}
	return q.cfg.Store.Update(ctx, keys, func(entries []store.Entry) error {
		t := &transaction{entries: entries, now: q.now()}
		err := change(t)
		if t.err != nil {
			return t.err
		}
		return err
	})
}

func (q *Queue) readValues(ctx context.Context, keys ...string) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return q.cfg.Store.Get(ctx, keys...)
}

// readValue returns the data under key, or nil if it is absent.
func readValue[T any](ctx context.Context, q *Queue, key string) (*T, error) {
	values, err := q.readValues(ctx, key)
	if err != nil {
		return nil, err
	}
	return decodeValue[T](values[0])
}

func (t *transaction) findEntry(key string) *store.Entry {
	return &t.entries[slices.IndexFunc(t.entries, func(e store.Entry) bool { return e.Key == key })]
}

func (t *transaction) setError(key string, err error) {
	if err != nil && t.err == nil {
		t.err = fmt.Errorf("%w, at %s", err, key)
	}
}

// getValue returns the zero T for an absent key.
func getValue[T any](t *transaction, key string) (value T) {
	found, err := decodeValue[T](t.findEntry(key).Value)
	t.setError(key, err)
	if found != nil {
		value = *found
	}
	return value
}

// putValue stores value under key until deadline, and for at least a second.
func putValue[T any](t *transaction, key string, value T, deadline time.Time) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // arguments are shown as they were written
	t.setError(key, encoder.Encode(envelope[T]{formatVersion, &value}))
	t.findEntry(key).Set(text.Bytes(), max(deadline.Sub(t.now), time.Second))
}

func (t *transaction) deleteValue(key string) { t.findEntry(key).Set(nil, 0) }

// getRecord returns the request with id, or nil if it is absent or corrupt.
func (t *transaction) getRecord(id string) *record {
	k := buildKey(requestKind, id)
	if t.findEntry(k).Value == nil {
		k = buildKey(answeredKind, id)
	}
	r, err := decodeRecord(t.findEntry(k).Value, t.now)
	t.setError(k, err)
	return r
}

// putRecord stores r for its retention period, without expired waiters, and updates the history.
func (t *transaction) putRecord(r *record) {
	if r.Status != Pending {
		r.Context, r.PolicySource = interlock.Value{}, interlock.Value{}
	}
	t.putHistoryCopy(r)
	deadline := r.Expires.Add(reviewedRetention)
	if r.Status == Withdrawn {
		// An agent can create withdrawn requests without limit, so they are small and short-lived.
		r.Arguments, deadline = interlock.Value{}, t.now.Add(withdrawnRetention)
	}
	maps.DeleteFunc(r.Waiters, func(_ string, end time.Time) bool { return r.Retained || end.Before(t.now) })
	putValue(t, buildKey(requestKind, r.ID), r, deadline)
}

// deadlines maps the ids of requests to when they cease to count.
type deadlines map[string]time.Time

// getDeadlines returns the unexpired entries of the index at key.
func (t *transaction) getDeadlines(key string) deadlines {
	d := deadlines{}
	for id, end := range getValue[deadlines](t, key) {
		if end.After(t.now) {
			d[id] = end
		}
	}
	return d
}

func (t *transaction) setDeadlines(key string, d deadlines) {
	if len(d) == 0 {
		t.deleteValue(key)
		return
	}
	putValue(t, key, d, slices.MaxFunc(slices.Collect(maps.Values(d)), time.Time.Compare))
}

// addToIndex lists r in the index at key until r expires.
func (t *transaction) addToIndex(key string, r *record) { t.setDeadline(key, r.ID, r.Expires) }

// setDeadline lists id in the index at key until deadline.
func (t *transaction) setDeadline(key, id string, deadline time.Time) {
	d := t.getDeadlines(key)
	d[id] = deadline
	t.setDeadlines(key, d)
}

func (t *transaction) removeFromIndex(key string, r *record) {
	d := t.getDeadlines(key)
	delete(d, r.ID)
	t.setDeadlines(key, d)
}

// markWithdrawn withdraws r and removes it from its indexes. The caller stores r.
func (t *transaction) markWithdrawn(r *record) {
	r.Status = Withdrawn
	t.removeFromIndex(r.CallKey, r)
	t.removeFromIndex(r.AgentKey, r)
}
