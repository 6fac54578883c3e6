package limits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quagmt/udecimal"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/reason"
	"github.com/interlock/interlock/store"
)

// No event marks a session's final end, so its counters expire this long after their last charge.
const sessionLifetime = 90 * 24 * time.Hour

// addExpiryMargin returns d plus 1 to 60 seconds, because a store expires keys by its own
// clock.
func addExpiryMargin(d time.Duration) time.Duration { return d + min(max(d, time.Second), time.Minute) }

// A claim is the amount that one call adds to one counter: a concurrency slot, or an
// amount in a ledger.
type claim struct {
	*rule
	*counterKey
	amount udecimal.Decimal
	bucket int64 // the id of the ledger bucket that was charged

	isPaid          bool  // another limiter has charged the counter for this call; see [SharedCharges]
	suppressedError error // with which an observed limit would have denied the call
}

// newClaim returns a claim of 1 on the counter that c and digest select.
func (r *rule) newClaim(c interlock.AgentContext, digest string) claim {
	return claim{rule: r, counterKey: r.locateCounter(c, digest), amount: udecimal.One}
}

// appendClaim appends what the tool call c must reserve under r, if anything. It
// returns a *denialError if c exceeds a stateless limit or its value cannot be
// extracted.
func (r *rule) appendClaim(ctx context.Context, claims []claim, c interlock.AgentContext) ([]claim, error) {
	switch r.kind {
	case calls, concurrent:
		return append(claims, r.newClaim(c, "")), nil
	case repeats:
		return append(claims, r.newClaim(c, c.Fingerprint())), nil
	case unique:
		v, err := r.Unique(ctx, c)
		if err != nil {
			return nil, r.newExtractionError("unique value", err)
		}
		digest, err := computeValueDigest(v)
		if err != nil {
			return nil, r.newExtractionError("unique value", err)
		}
		return append(claims, r.newClaim(c, digest)), nil
	case cost:
		amount, err := r.extractCost(ctx, c)
		if err != nil || r.Max == "" || amount.IsZero() {
			return claims, err
		}
		claims = append(claims, r.newClaim(c, ""))
		claims[len(claims)-1].amount = amount
	case depth:
		if udecimal.MustFromInt64(int64(c.Provenance().Depth), 0).GreaterThan(r.max) {
			return nil, r.newExceededError(0)
		}
	}
	return claims, nil
}

// extractCost extracts the cost of c and checks it against MaxPerCall.
func (r *rule) extractCost(ctx context.Context, c interlock.AgentContext) (udecimal.Decimal, error) {
	v, err := r.Cost(ctx, c)
	if err != nil {
		return udecimal.Zero, r.newExtractionError("cost", err)
	}
	amount, err := parseAmount(v.String())
	switch {
	case err != nil:
		return amount, &denialError{r.Name, "The call's cost " + err.Error() + "."}
	case r.MaxPerCall != "" && amount.GreaterThan(r.perCall):
		return amount, &denialError{r.Name, cmp.Or(r.Message, "One call may cost at most "+r.perCall.String()+".")}
	}
	return amount, nil
}

// apply adds the claim to its counter's entry e, or returns a *denialError if that
// would exceed an enforced maximum. h identifies the slot of a concurrency limit.
func (k *claim) apply(e *store.Entry, h holder, now int64) error {
	return k.suppressIfObserved(k.addWithinMax(e, h, now))
}

// addWithinMax is apply as if the limit were enforced.
func (k *claim) addWithinMax(e *store.Entry, h holder, now int64) error {
	if k.isPaid {
		return k.checkPaid(e.Value, now)
	}
	if k.kind == concurrent {
		slots, err := readSlots(e.Value, now)
		if err != nil {
			return k.newCorruptError()
		}
		if len(slots) >= k.Concurrent {
			return k.newExceededError(0)
		}
		writeSlots(e, append(slots, slot{h, now + int64(k.Lease)}), now)
		return nil
	}
	l, err := k.checkCapacity(e.Value, now)
	if err == nil {
		k.charge(e, l, now)
	}
	return err
}

// checkCapacity decodes the counter's ledger, and returns a *denialError if adding the claim
// would exceed the maximum.
func (k *claim) checkCapacity(value []byte, now int64) (ledger, error) {
	l, err := readLedger(value, now, k.Window)
	if err != nil {
		return l, k.newCorruptError()
	}
	maxTotal := k.max.Sub(k.amount)
	if l.total.GreaterThan(maxTotal) {
		return l, k.newExceededError(l.computeRetryDelay(maxTotal, now, k.Window))
	}
	return l, nil
}

// charge stores l plus the claim's amount in e, without checking the maximum, and
// records the bucket for a refund.
func (k *claim) charge(e *store.Entry, l ledger, now int64) {
	value, b := l.addCharge(k.amount, now, k.Window)
	k.bucket = b.opened
	e.Set(value, k.computeTTL(b.latest, now))
}

// refund reverses apply. It does nothing if the charge has expired or was reset.
func (k *claim) refund(e *store.Entry, h holder, now int64) {
	// A corrupt counter denies until it is reset, so it needs no refund.
	if k.kind == concurrent {
		slots, err := readSlots(e.Value, now)
		if err != nil {
			return
		}
		if remaining, found := removeSlot(slots, h); found {
			writeSlots(e, remaining, now)
		}
		return
	}
	l, err := readLedger(e.Value, now, k.Window)
	if err != nil {
		return
	}
	if value, found := l.removeCharge(k.amount, k.bucket); found {
		e.Set(value, k.computeTTL(l.getLatestTime(), now))
	}
}

// computeTTL returns the TTL of a ledger whose last charge was at latest, or zero for
// none.
func (r *rule) computeTTL(latest, now int64) time.Duration {
	switch {
	case r.Window > 0:
		return addExpiryMargin(r.Window + time.Duration(latest-now))
	case r.Per.includes(Session):
		return sessionLifetime
	}
	return 0
}

// A denialError carries a denial out of a transaction, which it aborts.
type denialError struct{ reason, message string }

func (r *denialError) Error() string { return r.message }

// The reasons of denials that the store causes. Every other denial has the limit's name.
const (
	StoreUnavailable = reason.StoreUnavailable
	StoreCorrupt     = reason.StoreCorrupt
)

// buildVerdict returns an allow for nil, the denial of a *denialError, and
// store_unavailable for any other error.
func buildVerdict(err error) interlock.Verdict {
	if err == nil {
		return interlock.Allow()
	}
	if r, ok := errors.AsType[*denialError](err); ok {
		return interlock.Deny(r.reason, r.message)
	}
	return interlock.Deny(StoreUnavailable, "The store that keeps the limits failed or did not answer in time. Retry later.")
}

func (r *rule) newCorruptError() error {
	return &denialError{StoreCorrupt, fmt.Sprintf("Limit %q: %v. Reset the limit.", r.Name, errCorrupt)}
}

// newExtractionError returns the denial for an Extractor's error. It includes err only if it
// is a Problem.
func (r *rule) newExtractionError(valueName string, err error) error {
	message := "The call's " + valueName + " could not be worked out"
	if problem, ok := errors.AsType[Problem](err); ok {
		message += ": " + string(problem)
	}
	return &denialError{r.Name, message + "."}
}

// newExceededError returns the denial for exceeding r. A positive retryAfter is added to the
// message.
func (r *rule) newExceededError(retryAfter time.Duration) error {
	message := r.Message
	if message == "" {
		message = r.formatDefaultMessage()
	}
	if retryAfter > 0 {
		message += " Retry in " + (retryAfter + time.Second - 1).Truncate(time.Second).String() + "."
	}
	return &denialError{r.Name, message}
}

// formatDefaultMessage returns the default message for exceeding r.
func (r *rule) formatDefaultMessage() string {
	bound, within := r.max.String(), "."
	if r.Window > 0 {
		within = " in " + r.Window.String() + "."
	}
	switch r.kind {
	case cost:
		return "The call would exceed the budget of " + bound + within
	case concurrent:
		return "The limit on calls at once is " + bound + ". Retry when one has ended."
	case depth:
		return "Calls may be nested at most " + bound + " deep."
	case unique:
		return "An earlier call used this value, which may be used only once" + within
	case repeats:
		return "The limit on identical calls is " + bound + within
	case tokens:
		return "The limit on model tokens is " + bound + within
	case denials:
		return "Calls need approval once denials reach " + bound + within
	}
	return "The limit on calls is " + bound + within
}
