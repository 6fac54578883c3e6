package interceptors

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"strconv"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/store"
)

const (
	defaultValueTTL = 24 * time.Hour
	// counterLifetime is how long the counters outlive the values, so that the
	// number of an expired value is not assigned to another.
	counterLifetime = 90 * 24 * time.Hour
	// refreshesPerTTL limits how often a value that is masked repeatedly is rewritten.
	refreshesPerTTL = 24
	// maxKindCount bounds the counters that foreign placeholders can create.
	maxKindCount = 256
)

var errCorruptEntry = errors.New("a stored entry is corrupt")

// A vault stores the values of numbered placeholders. An agent session has three
// types of entry, each under "placeholder/" and an HMAC that reveals no id or value:
//
//	counters  the last number of each kind
//	index     for a kind and a value, an indexEntry
//	value     for a kind and a number, the value, encrypted with AES-256-GCM
type vault struct {
	store store.Store
	key   []byte // may be empty
	ttl   time.Duration
}

// A sessionVault is the part of a vault that belongs to one agent session.
// It is not safe for concurrent use.
type sessionVault struct {
	*vault
	mac hash.Hash // an HMAC-SHA-256, keyed by the session's secret
}

// A vaultEntry is a value to store. Its number is zero until one is assigned.
type vaultEntry struct {
	kind, value string
	number      int
	indexKey    string
}

// An indexEntry is the stored number of a value.
type indexEntry struct {
	Number   int   `json:"number"`
	StoredAt int64 `json:"stored_at,omitempty"` // in Unix milliseconds; zero until the value is written
}

// counters holds a number for each kind.
type counters map[string]int

// openSession derives the secret of c's tenant, agent and session. Hosts that
// share labels between agents share placeholders too.
func (v *vault) openSession(ctx context.Context, c interlock.AgentContext) sessionVault {
	agent := args.Fold(getLabelAgent(ctx, c))
	secret := computeHMAC(hmac.New(sha256.New, v.key), "interlock placeholders", c.TenantID(), agent, c.SessionID())
	return sessionVault{v, hmac.New(sha256.New, secret)}
}

// computeHMAC resets mac, and returns its sum of the length-prefixed parts.
func computeHMAC(mac hash.Hash, parts ...string) []byte {
	message := make([]byte, 0, 128)
	for _, part := range parts {
		message = append(binary.AppendUvarint(message, uint64(len(part))), part...)
	}
	mac.Reset()
	mac.Write(message)
	return mac.Sum(message[:0])
}

func (s sessionVault) deriveStoreKey(parts ...string) string {
	return store.Key("placeholder", hex.EncodeToString(computeHMAC(s.mac, parts...)[:20]))
}

func (s sessionVault) deriveValueKey(kind string, number int) string {
	return s.deriveStoreKey("value", kind, strconv.Itoa(number))
}

func (s sessionVault) newCipher() cipher.AEAD {
	block, _ := aes.NewCipher(computeHMAC(s.mac, "cipher")) // fails only for another key size
	aead, _ := cipher.NewGCMWithRandomNonce(block)          // fails only for another cipher
	return aead
}

// assignNumbers sets the number of each of entries, which are distinct, and
// stores their values. New numbers are greater than those in reserved. If all is
// stored already it only reads, and in a preview it never writes.
func (s sessionVault) assignNumbers(ctx context.Context, entries []*vaultEntry, reserved counters) error {
	keys := []string{s.deriveStoreKey("counters")}
	for _, entry := range entries {
		entry.indexKey = s.deriveStoreKey("index", entry.kind, entry.value)
		keys = append(keys, entry.indexKey)
	}
	values, err := s.store.Get(ctx, keys...)
	if err != nil {
		return fmt.Errorf("reading the placeholder numbers: %w", err)
	}
	snapshot := make([]store.Entry, len(keys))
	for i := range snapshot {
		snapshot[i].Value = values[i]
	}
	stale, err := s.allocateNumbers(snapshot, entries, reserved)
	if err != nil || !snapshot[0].Changed || interlock.IsPreview(ctx) {
		return err
	}

	// The keys of the values depend on the numbers, so they need a second transaction.
	keys = keys[:1]
	for _, entry := range stale {
		keys = append(keys, entry.indexKey)
	}
	err = s.store.Update(ctx, keys, func(stored []store.Entry) error {
		_, err := s.allocateNumbers(stored, stale, reserved)
		return err
	})
	if err != nil {
		return fmt.Errorf("assigning the placeholder numbers: %w", err)
	}
	return s.writeValues(ctx, stale)
}

// allocateNumbers numbers entries from stored, which has the counters and then
// the index entry of each. It returns those whose value must be written, and
// sets stored[0] if there are any or if a counter has advanced.
func (s sessionVault) allocateNumbers(stored []store.Entry, entries []*vaultEntry, reserved counters) (stale []*vaultEntry, err error) {
	var last counters
	if err := decodeStoredJSON(stored[0].Value, &last); err != nil {
		return nil, err
	}
	if last == nil {
		last = counters{}
	}
	advanced := false
	for kind, number := range reserved {
		if number > last[kind] && len(last) < maxKindCount {
			last[kind], advanced = number, true
		}
	}
	refreshBefore := time.Now().Add(-s.ttl / refreshesPerTTL).UnixMilli()
	for i, entry := range entries {
		var index indexEntry
		if err := decodeStoredJSON(stored[1+i].Value, &index); err != nil {
			return nil, err
		}
		if index.Number == 0 {
			if last[entry.kind] >= detect.MaxNumber {
				return nil, fmt.Errorf("the agent session has used all %d numbers of kind %q", detect.MaxNumber, entry.kind)
			}
			last[entry.kind]++
			index.Number = last[entry.kind]
			stored[1+i].Set(encodeStoredJSON(index), s.ttl)
		}
		entry.number = index.Number
		if index.StoredAt <= refreshBefore {
			stale = append(stale, entry)
		}
	}
	if advanced || len(stale) > 0 {
		stored[0].Set(encodeStoredJSON(last), s.ttl+counterLifetime)
	}
	return stale, nil
}

// writeValues stores the values of entries, and marks their index entries as complete.
func (s sessionVault) writeValues(ctx context.Context, entries []*vaultEntry) error {
	if len(entries) == 0 {
		return nil
	}
	aead, now := s.newCipher(), time.Now().UnixMilli()
	var keys []string
	var values [][]byte
	for _, entry := range entries {
		valueKey := s.deriveValueKey(entry.kind, entry.number)
		keys = append(keys, entry.indexKey, valueKey)
		values = append(values, encodeStoredJSON(indexEntry{entry.number, now}), aead.Seal(nil, nil, []byte(entry.value), []byte(valueKey)))
	}
	err := s.store.Update(ctx, keys, func(stored []store.Entry) error {
		for i := range stored {
			stored[i].Set(values[i], s.ttl)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing the masked values: %w", err)
	}
	return nil
}

// readValues returns the value of each of placeholders, or errUnknownPlaceholder.
func (s sessionVault) readValues(ctx context.Context, placeholders []detect.Placeholder) ([]string, error) {
	var keys []string
	keyIndexes := map[detect.Placeholder]int{} // by kind and number
	for _, p := range placeholders {
		id := detect.Placeholder{Kind: p.Kind, Number: p.Number}
		if _, seen := keyIndexes[id]; seen {
			continue
		}
		if len(keys) == maxValuesPerEmission {
			return nil, errRestoredTooLarge
		}
		keyIndexes[id] = len(keys)
		keys = append(keys, s.deriveValueKey(p.Kind, p.Number))
	}
	ciphertexts, err := s.store.Get(ctx, keys...)
	if err != nil {
		return nil, fmt.Errorf("reading the masked values: %w", err)
	}
	aead := s.newCipher()
	plaintexts := make([]string, len(keys))
	for i, ciphertext := range ciphertexts {
		if ciphertext == nil {
			return nil, errUnknownPlaceholder
		}
		plaintext, err := aead.Open(nil, nil, ciphertext, []byte(keys[i]))
		if err != nil {
			return nil, fmt.Errorf("%w: decrypting %s: %w", errCorruptEntry, keys[i], err)
		}
		plaintexts[i] = string(plaintext)
	}
	values := make([]string, len(placeholders))
	for i, p := range placeholders {
		values[i] = plaintexts[keyIndexes[detect.Placeholder{Kind: p.Kind, Number: p.Number}]]
	}
	return values, nil
}

// decodeStoredJSON leaves destination unchanged if data is nil.
func decodeStoredJSON(data []byte, destination any) error {
	if data == nil {
		return nil
	}
	if err := json.Unmarshal(data, destination); err != nil {
		return fmt.Errorf("%w: %w", errCorruptEntry, err)
	}
	return nil
}

func encodeStoredJSON[T counters | indexEntry](value T) []byte {
	data, _ := json.Marshal(value) // it holds only strings and integers
	return data
}
