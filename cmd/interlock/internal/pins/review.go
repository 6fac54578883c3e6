package pins

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/internal/ijson"
)

// DigestPending returns a short digest that identifies the pending definitions of pins.
func DigestPending(pins ...*Pin) string {
	var text []byte
	for _, pin := range pins {
		for _, pending := range pin.Pending {
			text = append(text, pending.Digest...)
		}
	}
	return computeDigest(text)[len("sha256:"):][:32]
}

// AcceptPending accepts the pending definitions of reviewed, which are pins of server
// from [Registry.ListPins], in the name of by. If the pending definitions of one
// have changed since, it accepts none and fails.
func (r Registry) AcceptPending(ctx context.Context, server string, reviewed []*Pin, by string) error {
	expectedDigests := map[string]string{}
	for _, pin := range reviewed {
		expectedDigests[pin.Tool] = DigestPending(pin)
	}
	now := time.Now().UTC()
	t, err := r.updatePins(ctx, server, slices.Sorted(maps.Keys(expectedDigests)), func(pin *Pin) ([]audit.Pin, error) {
		if DigestPending(pin) != expectedDigests[pin.Tool] {
			return nil, fmt.Errorf("tool %q has changed again, so nothing was accepted", pin.Tool)
		}
		return pin.acceptPending(by, now), nil
	})
	if err != nil {
		return err
	}
	return r.logEvents(ctx, server, t.events)
}

// A Difference is a member whose value differs between two definitions.
type Difference struct {
	Path          string // its keys, joined by dots
	Before, After string // JSON; empty if the member is absent
}

// ListDifferences returns the innermost members that differ, sorted by key.
// An array is compared as one value.
func ListDifferences(before, after Definition) iter.Seq[Difference] {
	return func(yield func(Difference) bool) { compareValues(Difference{"", before.Text, after.Text}, yield) }
}

// compareValues yields the differences within d. It reports false if yield did.
func compareValues(d Difference, yield func(Difference) bool) bool {
	if d.Before == d.After {
		return true
	}
	if ijson.Kind(d.Before) != '{' || ijson.Kind(d.After) != '{' {
		return yield(d)
	}
	before, after := maps.Collect(ijson.Members(d.Before)), maps.Collect(ijson.Members(d.After))
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	if d.Path != "" {
		d.Path += "."
	}
	for _, key := range slices.Compact(keys) {
		if !compareValues(Difference{d.Path + key, before[key], after[key]}, yield) {
			return false
		}
	}
	return true
}
