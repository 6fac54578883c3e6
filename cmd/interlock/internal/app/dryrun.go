package app

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/interlock/interlock/store"
)

// A dryRunStore is the store of a host with no audit log. While the policy only
// observes, the state of calls is in memory; once the policy enforces, the shared
// store applies. Keys that are not about calls are always in the shared store.
type dryRunStore struct {
	store.Store             // the shared store
	scratch     store.Store // in memory
	isActive    func() bool
}

// sharedPrefixes start the keys of the kill switch, and of the service's
// credentials, health probe and public keys.
var sharedPrefixes = []string{store.Key("stop", ""), store.Key("stop-tenant", ""), store.Key("credential", ""), store.Key("health"), store.Key("grant-keys")}

func isSharedKey(key string) bool {
	return slices.ContainsFunc(sharedPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// selectStore returns the store for one operation on keys.
func (d *dryRunStore) selectStore(keys ...string) store.Store {
	if slices.ContainsFunc(keys, isSharedKey) || !d.isActive() {
		return d.Store
	}
	return d.scratch
}

func (d *dryRunStore) Get(ctx context.Context, keys ...string) ([][]byte, error) {
	return d.selectStore(keys...).Get(ctx, keys...)
}

func (d *dryRunStore) Update(ctx context.Context, keys []string, change func([]store.Entry) error) error {
	return d.selectStore(keys...).Update(ctx, keys, change)
}

func (d *dryRunStore) Scan(ctx context.Context, prefix string) iter.Seq2[store.Entry, error] {
	return d.selectStore(prefix).Scan(ctx, prefix)
}

// ScanPage implements [store.PageScanner].
func (d *dryRunStore) ScanPage(ctx context.Context, r store.PageRequest) (store.Page, error) {
	return store.ScanPage(ctx, d.selectStore(r.Prefix), r)
}
