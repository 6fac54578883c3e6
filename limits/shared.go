package limits

import (
	"context"
	"slices"
	"sync"

	"github.com/quagmt/udecimal"

	"github.com/interlock/interlock/internal/emitstate"
)

// SharedCharges lists the counters that one call has been charged to. It is for a
// host in which several limiters on one store evaluate the same call, one after
// another. It is safe for concurrent use.
type SharedCharges struct {
	paid []string // by earlier limiters; read-only

	mu      sync.Mutex
	charged []string
}

// WithSharedCharges returns the context for one call. paid is the result of
// [SharedCharges.ListCounters] for the previous limiter, or nil. A limit on such a
// counter denies the call if the counter exceeds its maximum, and charges nothing.
func WithSharedCharges(ctx context.Context, paid []string) (context.Context, *SharedCharges) {
	shared := &SharedCharges{paid: slices.Clone(paid)}
	return emitstate.WithOption(ctx, shared), shared
}

// ListCounters returns the ids of the counters that have been charged. Call it after
// the emission. For a blocked call, they are those of the Denials limits.
func (s *SharedCharges) ListCounters() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(s.paid, s.charged)
}

// markPaid changes each claim on a paid counter to one that only checks it. s may be nil.
func (s *SharedCharges) markPaid(claims []claim) {
	if s == nil {
		return
	}
	for i := range claims {
		if slices.Contains(s.paid, claims[i].key) {
			claims[i].isPaid, claims[i].amount = true, udecimal.Zero
		}
	}
}

// setCharged replaces the list of the counters that this limiter has charged. s may be nil.
func (s *SharedCharges) setCharged(claims []claim) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.charged = nil
	for _, k := range claims {
		s.charged = append(s.charged, k.key)
	}
}

// checkPaid returns a *denialError if the counter's value, which includes the call, exceeds the maximum.
func (k *claim) checkPaid(value []byte, now int64) error {
	if k.kind != concurrent {
		_, err := k.checkCapacity(value, now)
		return err
	}
	slots, err := readSlots(value, now)
	if err != nil {
		return k.newCorruptError()
	}
	if len(slots) > k.Concurrent {
		return k.newExceededError(0)
	}
	return nil
}
