package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/interlock/interlock"
)

// A Remembered is an answer that applies to later calls; see [Answer.Remember].
type Remembered struct {
	ID       string    `json:"id"` // of the request that was answered
	Approved bool      `json:"approved"`
	By       []string  `json:"by"`
	At       time.Time `json:"at"`
	Expires  time.Time `json:"expires"`
	Reason   string    `json:"reason,omitempty"`

	// It applies to the calls that have these values.
	Agent       string          `json:"agent"`
	Session     string          `json:"session"`
	Tool        string          `json:"tool"`
	Point       interlock.Point `json:"point"`
	Rules       []string        `json:"rules"`
	Actor       string          `json:"actor,omitempty"`
	Tenant      string          `json:"tenant,omitempty"`
	Environment string          `json:"environment,omitempty"`
	Server      string          `json:"server,omitempty"`
}

func (r Remembered) getSortKey() sortKey { return sortKey{r.At.UnixNano(), r.ID} }
func (Remembered) getPayloadSize() int   { return 0 }

// A Revocation ended a remembered answer.
type Revocation struct {
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
}

// shouldRemember reports whether r's result is to apply to later calls in its agent session.
func (r *record) shouldRemember() bool {
	switch r.Status {
	case Rejected:
		return r.getLastVote().Remember
	case Approved:
		return !slices.ContainsFunc(r.Approvals(), func(v Vote) bool { return !v.Remember })
	}
	return false
}

func (v *rememberedVote) getExpiry() time.Time { return v.At.Add(reviewedRetention) }

// isFromRequest reports whether v is the answer to r, which has v's key.
func (v *rememberedVote) isFromRequest(r *record) bool {
	if v.RequestID != "" {
		return v.RequestID == r.ID
	}
	last := r.getLastVote()
	return last.Remember && last.At.Equal(v.At)
}

// isRemembered reports whether r's answer applies to later calls.
func (t *transaction) isRemembered(r *record) bool {
	vote := getValue[rememberedVote](t, r.RememberKey)
	return t.now.Before(vote.getExpiry()) && vote.isFromRequest(r)
}

// ListRemembered returns a page of the remembered answers whose requests match query,
// oldest first. If one is corrupt, it returns an error together with the others.
func (q *Queue) ListRemembered(ctx context.Context, query Query) (Page[Remembered], error) {
	var list []Remembered
	var decodeErr error
	for entry, err := range q.cfg.Store.Scan(ctx, buildKey(rememberKind, "")) {
		if err != nil {
			return Page[Remembered]{}, err
		}
		vote, r, err := q.loadRememberedVote(ctx, entry.Key, entry.Value)
		switch {
		case errors.Is(err, errCorrupt):
			decodeErr = fmt.Errorf("%w, at %s", err, entry.Key)
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return Page[Remembered]{}, err
		case q.now().Before(vote.getExpiry()) && query.matchesRequest(&r.Request):
			list = append(list, newRemembered(vote, r))
		}
	}
	page, err := selectPage(list, &query)
	return page, cmp.Or(err, decodeErr)
}

// loadRememberedVote decodes the value of key, and loads the request that it answered.
func (q *Queue) loadRememberedVote(ctx context.Context, key string, value []byte) (*rememberedVote, *record, error) {
	vote, err := decodeValue[rememberedVote](value)
	if vote == nil {
		return nil, nil, cmp.Or(err, ErrNotFound)
	}
	if vote.RequestID != "" {
		r, err := q.loadRecord(ctx, vote.RequestID)
		return vote, r, err
	}
	// The stored format does not require the id.
	for entry, err := range q.cfg.Store.Scan(ctx, requestPrefix) {
		if err != nil {
			return nil, nil, err
		}
		r, _ := decodeRecord(entry.Value, q.now()) // List reports a corrupt request
		if r != nil && r.RememberKey == key && vote.isFromRequest(r) {
			return vote, r, nil
		}
	}
	return nil, nil, ErrNotFound
}

func newRemembered(vote *rememberedVote, r *record) Remembered {
	by := []string{vote.By}
	if vote.Approved {
		by = r.listApprovers()
	}
	return Remembered{
		ID: r.ID, Approved: vote.Approved, By: by, At: vote.At, Expires: vote.getExpiry(), Reason: vote.Reason,
		Agent: r.Agent, Session: r.Session, Tool: r.Tool, Point: r.Point, Rules: r.Rules,
		Actor: r.Actor, Tenant: r.Tenant, Environment: r.Environment, Server: r.Server,
	}
}

// Revoke ends the remembered answer to the request with id, so that later calls ask
// again, and returns the request. It uses a.By and a.Reason. The answer still applies to
// the request's own call: [Queue.Reject] takes back an unused approval.
func (q *Queue) Revoke(ctx context.Context, id string, a Answer) (Request, error) {
	found, vote, err := q.prepareVote(ctx, id, a)
	if err != nil {
		return Request{}, err
	}
	var r *record
	err = q.runTransaction(ctx, []string{buildKey(requestKind, found.ID), found.RememberKey}, func(t *transaction) error {
		r = t.getRecord(found.ID)
		if r == nil || !t.isRemembered(r) {
			return newReviewError(ErrNotRemembered, "The answer to this request is not remembered. It may have expired, or been revoked already.")
		}
		t.deleteValue(r.RememberKey)
		r.Revoked = &Revocation{By: vote.By, At: t.now, Reason: vote.Reason}
		t.putRecord(r)
		return nil
	})
	if err != nil {
		return Request{}, err
	}
	if q.cfg.OnAnswer != nil {
		q.cfg.OnAnswer(ctx, r.Request)
	}
	return r.Request, nil
}
