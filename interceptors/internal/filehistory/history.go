// Package filehistory shares digests of secret files between processes.
package filehistory

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/internal/secretfile"
	"github.com/interlock/interlock/store"
)

const (
	digestLifetime  = 25 * time.Hour // a call can be suspended for 24 hours
	refreshInterval = time.Hour
	maxDigestCount  = 10_000
)

// A History stores keyed digests of a Source's distinctive contents, so that a
// process can mask what only another process has read. It is safe for concurrent use.
type History struct {
	source   *secretfile.Source
	store    store.Store
	storeKey string
	key      []byte // may be empty

	mutex      sync.Mutex
	savedIndex *detect.FileIndex
	saveTime   time.Time
	compared   comparison
}

// A historyEntry is the stored form of a History.
type historyEntry struct {
	Salt    string         `json:"salt"`
	Digests []storedDigest `json:"digests"` // the most recently saved first
}

type storedDigest struct {
	detect.NeedleDigest
	SavedAt int64 `json:"saved_at"` // in Unix seconds
}

// A comparison caches the digests of a stored entry that an index lacks.
type comparison struct {
	data    []byte
	index   *detect.FileIndex
	key     []byte
	missing []detect.NeedleDigest
}

// New returns the history of source in s. key, which may be empty, is a
// secret that the processes share.
func New(source *secretfile.Source, s store.Store, key []byte) *History {
	id := sha256.Sum256([]byte(strings.Join(source.GetPatterns(), "\x00")))
	return &History{source: source, store: s, storeKey: store.Key("secret-file-digests", hex.EncodeToString(id[:16])), key: slices.Clone(key)}
}

// SaveDigests stores the digests of the files. It writes only if their contents
// have changed, or once in refreshInterval.
func (h *History) SaveDigests(ctx context.Context) error {
	index := h.source.LoadIndex(true)
	h.mutex.Lock()
	isSaved := index == h.savedIndex && time.Since(h.saveTime) < refreshInterval
	h.mutex.Unlock()
	if isSaved || index == nil {
		return nil
	}
	values, err := h.store.Get(ctx, h.storeKey)
	if err != nil {
		return fmt.Errorf("reading the digests of the secret files: %w", err)
	}
	if h.mergeDigests(values[0], index) != nil {
		err := h.store.Update(ctx, []string{h.storeKey}, func(entries []store.Entry) error {
			if merged := h.mergeDigests(entries[0].Value, index); merged != nil {
				entries[0].Set(merged, digestLifetime)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("writing the digests of the secret files: %w", err)
		}
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.savedIndex, h.saveTime = index, time.Now()
	return nil
}

// mergeDigests returns the stored entry data with the digests of index, or nil
// if it has them all and they are recent. It replaces a corrupt entry.
func (h *History) mergeDigests(data []byte, index *detect.FileIndex) []byte {
	var entry historyEntry
	if json.Unmarshal(data, &entry) != nil {
		entry = historyEntry{Salt: rand.Text()}
	}
	previous := map[string]storedDigest{}
	for _, digest := range entry.Digests {
		previous[string(digest.MAC)] = digest
	}
	now := time.Now()
	var merged []storedDigest
	isChanged := false
	for _, digest := range index.ComputeDigests(h.deriveKey(entry)) {
		savedAt := time.Unix(previous[string(digest.MAC)].SavedAt, 0)
		isChanged = isChanged || now.Sub(savedAt) >= refreshInterval
		merged = append(merged, storedDigest{digest, now.Unix()})
		delete(previous, string(digest.MAC))
	}
	if !isChanged {
		return nil
	}
	for _, digest := range entry.Digests {
		_, isRemoved := previous[string(digest.MAC)]
		if isRemoved && now.Sub(time.Unix(digest.SavedAt, 0)) < digestLifetime {
			merged = append(merged, digest)
		}
	}
	entry.Digests = merged[:min(len(merged), maxDigestCount)]
	data, _ = json.Marshal(entry) // it holds only strings and integers
	return data
}

func (h *History) deriveKey(entry historyEntry) []byte {
	return slices.Concat([]byte(entry.Salt), h.key)
}

// RecoverContents adds to the source's index the former contents of the files that occur in jsonText.
func (h *History) RecoverContents(ctx context.Context, jsonText string) error {
	values, err := h.store.Get(ctx, h.storeKey)
	if err != nil {
		return fmt.Errorf("reading the digests of the secret files: %w", err)
	}
	if values[0] == nil {
		return nil
	}
	compared, err := h.compareDigests(values[0], h.source.LoadIndex(true))
	if err != nil || len(compared.missing) == 0 {
		return err
	}
	h.source.RetainIndex(detect.RecoverNeedles(jsonText, compared.key, compared.missing))
	return nil
}

func (h *History) compareDigests(data []byte, index *detect.FileIndex) (comparison, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if index == h.compared.index && bytes.Equal(data, h.compared.data) {
		return h.compared, nil
	}
	var entry historyEntry
	if err := json.Unmarshal(data, &entry); err != nil {
		return comparison{}, fmt.Errorf("decoding %s: %w", h.storeKey, err)
	}
	compared := comparison{data: data, index: index, key: h.deriveKey(entry)}
	isIndexed := map[string]bool{}
	for _, digest := range index.ComputeDigests(compared.key) {
		isIndexed[string(digest.MAC)] = true
	}
	for _, digest := range entry.Digests {
		if !isIndexed[string(digest.MAC)] {
			compared.missing = append(compared.missing, digest.NeedleDigest)
		}
	}
	h.compared = compared
	return compared, nil
}
