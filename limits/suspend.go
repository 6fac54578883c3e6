package limits

import (
	"context"
	"encoding/json"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
)

// A savedReservation is a reservation of a call that package guard has suspended.
type savedReservation struct {
	ReceiptKey string         `json:"receipt,omitempty"`
	Holder     holder         `json:"holder"`
	Charges    []storedCharge `json:"charges"`
}

// save stops renewing the leases and returns the reservation's stored form.
// Until the call is resumed, its concurrency slots last for one lease.
func (r *reservation) save() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.renewal != nil {
		r.renewal.Stop()
		r.renewal = nil
	}
	saved := savedReservation{Holder: r.holder}
	if r.receipt != nil {
		saved.ReceiptKey = r.receipt.key
	}
	for _, k := range r.held {
		saved.Charges = append(saved.Charges, storedCharge{k.key, k.amount, k.bucket})
	}
	text, _ := json.Marshal(saved) // strings and numbers cannot fail
	return text
}

// restoreReservation arranges for a resumed call's reservation to end with the
// call. It reports false if c is not about such a call. A reservation that cannot
// be read stays charged, so that no limit is exceeded.
func (l *Limiter) restoreReservation(ctx context.Context, c interlock.AgentContext) bool {
	text := guard.GetSavedState(ctx, c)
	if text == nil {
		return false
	}
	var saved savedReservation // allocated on the heap, so only for a resumed call
	if json.Unmarshal(text, &saved) != nil {
		return false
	}
	r := &reservation{limiter: l.withEmitterLogger(ctx), holder: saved.Holder, held: l.restoreClaims(saved.Charges)}
	if saved.ReceiptKey != "" {
		r.receipt = &Receipt{key: saved.ReceiptKey}
	}
	return guard.AfterCall(ctx, c, r.afterCall)
}
