package hook

import (
	"context"
	"fmt"

	"github.com/interlock/interlock/store"
)

// A callStore holds the calls that are suspended between their two hook processes,
// in exchange files. They need no sync: a power failure ends the agent too, so no
// result arrives, and a call that is never resumed stays charged. Only Update may be
// used, with one key.
type callStore struct {
	store.Store
	stateDir string
}

func (v *evaluation) newCallStore() callStore { return callStore{stateDir: v.state.Dir()} }

// Update implements [store.Store]. It waits for the key's shard without a deadline.
func (s callStore) Update(_ context.Context, keys []string, change func([]store.Entry) error) error {
	if len(keys) != 1 {
		return fmt.Errorf("update %d keys of suspended calls; expected one", len(keys))
	}
	digest := computeDigest(keys[0])
	x, err := openExchange(s.stateDir, callDirName, digest)
	if err != nil {
		return err
	}
	defer x.close()
	entries := []store.Entry{{Key: keys[0], Value: x.takeValue(digest)}}
	err = change(entries)
	if err != nil || !entries[0].Changed {
		return err
	}
	if entries[0].Value != nil {
		x.addRecord(digest, entries[0].Value, entries[0].TTL)
	}
	return x.write()
}
