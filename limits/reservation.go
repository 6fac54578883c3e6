package limits

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/store"
)

// backgroundTimeout bounds the transactions that no caller's deadline covers.
const backgroundTimeout = 5 * time.Second

// A reservation is what one tool call holds, from its emission to its end.
type reservation struct {
	limiter *Limiter
	holder  holder
	receipt *Receipt       // nil unless the host asked for one
	shared  *SharedCharges // likewise

	// mu is not held while reserving: the emission may time out and end meanwhile.
	mu      sync.Mutex
	held    []claim
	state   reservationState
	renewal *time.Timer

	warnedLimits []string // the names of the observed limits that have recorded a warning
}

// A reservationState is the state of a reservation. It only increases.
type reservationState uint8

const (
	statePending  reservationState = iota // the call has not ended
	stateFinished                         // the call ran: its slots are released
	stateAborted                          // it did not run: every charge is refunded
)

// beforeAction is the [interlock.BeforeAction] hook. It reserves on the final
// arguments.
func (r *reservation) beforeAction(ctx context.Context, end interlock.Ending) (interlock.Verdict, error) {
	if end.Verdict.Action() == interlock.ActionDeny && !interlock.IsPreview(ctx) {
		// The denial is only observed, and an enforced one would charge nothing. An
		// observed escalation is charged, as it would be once approved.
		return interlock.Allow(), nil
	}
	return r.reserve(ctx, end.Context), nil
}

// afterEmit is the [interlock.AfterEmit] hook. It refunds a call that did not proceed,
// and counts a denial.
func (r *reservation) afterEmit(ctx context.Context, end interlock.Ending) error {
	// The limiter logs store errors, and they cannot change the verdict.
	if !end.Proceeded {
		r.end(ctx, stateAborted)
		r.shared.setCharged(nil)
	}
	if isDenial(end.Verdict) {
		claims := r.limiter.buildClaims(denials, end.Context)
		r.shared.markPaid(claims)
		claims = slices.DeleteFunc(claims, isUnapplied)
		r.shared.setCharged(claims)
		_ = r.limiter.recordUsage(ctx, claims)
	}
	return nil
}

// afterCall is the [guard.AfterCall] hook. It releases the slots, and refunds a call
// that failed a precondition.
func (r *reservation) afterCall(ctx context.Context, outcome guard.Outcome) {
	if outcome.Status == guard.PreconditionFailed {
		r.end(ctx, stateAborted)
	} else {
		r.end(ctx, stateFinished)
	}
}

// reserve reserves what c needs under every limit that applies, and returns the verdict.
func (r *reservation) reserve(ctx context.Context, c interlock.AgentContext) interlock.Verdict {
	l := r.limiter
	var buffer [16]int
	matching := l.matchRules(buffer[:0], c)
	claims := make([]claim, 0, len(matching))
	var warnings []interlock.Warning
	for _, i := range matching {
		extended, err := l.rules[i].appendClaim(ctx, claims, c)
		switch {
		case err == nil:
			claims = extended
		case l.rules[i].Observe:
			warnings = append(warnings, l.rules[i].newObservedWarning(err))
		default:
			return buildVerdict(err)
		}
	}
	if isPrepaid(ctx, c) {
		claims = filterSlots(claims)
	}
	r.shared.markPaid(claims)
	v := buildClaimsVerdict(claims, r.reserveClaims(ctx, c, claims))
	v.Warnings = r.filterNewWarnings(append(warnings, v.Warnings...))
	return v
}

// reserveClaims applies c's claims in one transaction: all the enforced ones, or no
// claim. For a preview it only checks them.
func (r *reservation) reserveClaims(ctx context.Context, c interlock.AgentContext, claims []claim) error {
	if len(claims) == 0 {
		return nil
	}
	if interlock.IsPreview(ctx) {
		return r.applyClaims(ctx, readOnly, claims)
	}
	guarded := guard.AfterCall(ctx, c, r.afterCall)
	leased := slices.ContainsFunc(claims, isSlot)
	switch {
	case leased && guarded:
		r.holder = newRandomHolder()
	case leased:
		r.holder = deriveHolder(c)
	}
	if err := r.applyClaims(ctx, readWrite, claims); err != nil {
		// A failed update may still have committed. Amounts are not refunded, because
		// the refund could remove another call's charge. A slot with a random holder
		// belongs to this call only, so it is released.
		_, denied := errors.AsType[*denialError](err)
		if leased && guarded && !denied {
			r.limiter.releaseLater(filterSlots(claims), r.holder, time.Second)
		}
		return err
	}
	if slices.ContainsFunc(claims, isUnapplied) {
		claims = slices.DeleteFunc(slices.Clone(claims), isUnapplied)
		leased = slices.ContainsFunc(claims, isSlot)
	}
	r.shared.setCharged(claims)
	r.retainClaims(ctx, claims, leased && guarded)
	if guarded {
		guard.SaveOnSuspend(ctx, c, r.save)
	}
	return nil
}

// applyClaims applies claims to the store, at most once for each receipt.
func (r *reservation) applyClaims(ctx context.Context, a accessMode, claims []claim) error {
	if r.receipt != nil {
		return r.limiter.withAncestors(claims).applyOnce(ctx, a, r.receipt, claims, r.holder)
	}
	return r.limiter.transact(ctx, a, claims, func(k *claim, e *store.Entry, now int64) error { return k.apply(e, r.holder, now) })
}

// releaseLater releases slots after delay, and retries with exponential backoff for
// about a minute.
func (l *Limiter) releaseLater(slots []claim, h holder, delay time.Duration) {
	time.AfterFunc(delay, func() {
		ctx, cancel := context.WithTimeout(context.Background(), backgroundTimeout)
		defer cancel()
		if l.refundClaims(ctx, slots, h) != nil && delay < 30*time.Second {
			l.releaseLater(slots, h, 2*delay)
		}
	})
}

func isSlot(k claim) bool { return k.kind == concurrent }

func filterSlots(claims []claim) (slots []claim) {
	for _, k := range claims {
		if isSlot(k) {
			slots = append(slots, k)
		}
	}
	return slots
}

// retainClaims records the applied claims and, if renew is set, starts renewing their leases.
// If the reservation ended during the transaction, it releases them at once.
func (r *reservation) retainClaims(ctx context.Context, claims []claim, renew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = claims
	if r.state != statePending {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backgroundTimeout)
		defer cancel()
		r.releaseClaims(ctx)
	} else if renew {
		r.renewal = time.AfterFunc(computeRenewalInterval(r.held), r.renewLeases)
	}
}

// end stops the renewals and releases what state requires. It may be called more than
// once, and concurrently with reserve.
func (r *reservation) end(ctx context.Context, state reservationState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = max(r.state, state)
	if r.renewal != nil {
		r.renewal.Stop()
	}
	r.releaseClaims(ctx)
}

// releaseClaims releases the slots of a finished call, or every claim of an aborted one.
// The caller holds r.mu.
func (r *reservation) releaseClaims(ctx context.Context) {
	claims := r.held
	r.held = nil
	if r.state == stateFinished {
		claims = filterSlots(claims)
	}
	// If the store fails, the charges remain, so that no limit is exceeded.
	if r.receipt != nil && len(claims) > 0 {
		_ = r.limiter.settleReceipt(ctx, r.receipt.key, r.state == stateFinished, r.state == stateAborted)
	} else {
		_ = r.limiter.refundClaims(ctx, claims, r.holder)
	}
}

// computeRenewalInterval returns a third of the shortest lease, so that one renewal can fail
// without a slot expiring.
func computeRenewalInterval(held []claim) time.Duration {
	lease := maxDuration
	for _, k := range held {
		if isSlot(k) {
			lease = min(lease, k.Lease)
		}
	}
	return lease / 3
}

// renewLeases extends the leases, on the timer's goroutine. A slot that expired during an
// outage is added again even past the maximum, because its call is running.
func (r *reservation) renewLeases() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state != statePending || r.renewal == nil {
		return
	}
	interval := computeRenewalInterval(r.held)
	r.renewal.Reset(interval)
	// Short enough to leave the call's end, which waits for mu, time to release.
	ctx, cancel := context.WithTimeout(context.Background(), min(interval, backgroundTimeout/2))
	defer cancel()
	_ = r.limiter.transact(ctx, readWrite, filterSlots(r.held), func(k *claim, e *store.Entry, now int64) error {
		k.extendLease(e, r.holder, now)
		return nil
	})
}

// extendLease sets the expiry of h's slot in e to one lease after now, and adds the slot if
// it is absent.
func (k *claim) extendLease(e *store.Entry, h holder, now int64) {
	if slots, err := readSlots(e.Value, now); err == nil {
		slots, _ = removeSlot(slots, h)
		writeSlots(e, append(slots, slot{h, now + int64(k.Lease)}), now)
	}
}
