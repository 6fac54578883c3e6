package embedded

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/interlock/interlock/store"
)

const (
	formatVersion = "1"

	keyPrefix  = "k" // starts each stored key, since bbolt has no empty one
	maxKeySize = bolt.MaxKeySize - len(keyPrefix)

	// A record is a checksum of the key and the rest, the expiry in Unix
	// microseconds (zero for never), and the value.
	checksumSize = 4
	headerSize   = checksumSize + 8

	scanPageSize  = 1024 // records read under one lock
	sweepPerWrite = 4    // above 1, so that expired records are removed faster than they are written
)

var (
	metaBucket    = []byte("interlock")
	entriesBucket = []byte("entries")
	versionKey    = []byte("version")
	identityKey   = []byte("identity")
	acceptedKey   = []byte("accepted") // present if Accept assigned the identity
	sweepKey      = []byte("sweep")    // where the next sweep starts
)

// A table is the store's content within one transaction. What it returns is
// copied, and outlives the transaction.
type table struct {
	meta, entries *bolt.Bucket
	database      database
	marker        *marker // nil unless the identity was verified
	now           int64   // Unix microseconds
}

func createTable(tx *bolt.Tx) error {
	if _, err := tx.CreateBucket(entriesBucket); err != nil {
		return err
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	if err := meta.Put(identityKey, newIdentity()); err != nil {
		return err
	}
	return meta.Put(versionKey, []byte(formatVersion))
}

func openTable(tx *bolt.Tx, db database) (table, error) {
	t := table{meta: tx.Bucket(metaBucket), entries: tx.Bucket(entriesBucket), database: db, now: time.Now().UnixMicro()}
	if t.meta == nil {
		return t, errForeign
	}
	if version := t.meta.Get(versionKey); string(version) != formatVersion {
		return t, fmt.Errorf("the file has format version %q and this program reads version %s: upgrade Interlock",
			version[:min(len(version), 16)], formatVersion)
	}
	if t.entries == nil {
		return t, errCorrupt
	}
	if size := len(t.meta.Get(identityKey)); size != 0 && size != identitySize {
		return t, fmt.Errorf("%w: its identity has %d bytes, expected %d", errCorrupt, size, identitySize)
	}
	return t, nil
}

func (t table) revision() revision {
	return revision{identity: string(t.meta.Get(identityKey)), sequence: t.meta.Sequence()}
}

func (t table) isAccepted() bool { return t.meta.Get(acceptedKey) != nil }

func checksum(key, record []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, record[checksumSize:])
}

func (t table) encode(key []byte, e store.Entry) []byte {
	record := make([]byte, headerSize, headerSize+len(e.Value))
	if e.TTL != 0 {
		binary.BigEndian.PutUint64(record[checksumSize:], uint64(max(1, t.now+e.TTL.Microseconds())))
	}
	record = append(record, e.Value...)
	binary.BigEndian.PutUint32(record, checksum(key, record))
	return record
}

// decode returns a record's value, not copied and nil if expired, and its remaining TTL.
func (t table) decode(key, record []byte) (value []byte, ttl time.Duration, err error) {
	if len(record) < headerSize || binary.BigEndian.Uint32(record) != checksum(key, record) {
		return nil, 0, fmt.Errorf("%w: a record fails its checksum", errCorrupt)
	}
	if t.expired(record) {
		return nil, 0, nil
	}
	if at := expiry(record); at != 0 {
		ttl = time.UnixMicro(at).Sub(time.UnixMicro(t.now))
	}
	return record[headerSize:], ttl, nil
}

func expiry(record []byte) int64 { return int64(binary.BigEndian.Uint64(record[checksumSize:])) }

func (t table) expired(record []byte) bool {
	return len(record) >= headerSize && isExpiredAt(expiry(record), t.now)
}

func isExpiredAt(expiry, now int64) bool { return expiry != 0 && expiry <= now }

// A storedValue is the value of a key and its expiry. It is zero if the key is absent.
type storedValue struct {
	value  []byte
	expiry int64
}

func valuesOf(entries []storedValue) [][]byte {
	values := make([][]byte, len(entries))
	for i, e := range entries {
		values[i] = e.value
	}
	return values
}

func (t table) get(keys []string) (entries []storedValue, err error) {
	entries, cursor := make([]storedValue, len(keys)), t.entries.Cursor()
	for i, key := range keys {
		entries[i], err = t.find(cursor, []byte(keyPrefix+key))
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// find checks the records on both sides of a key that is missing, so that a
// corrupt key does not pass for an absent one.
func (t table) find(cursor *bolt.Cursor, expected []byte) (storedValue, error) {
	if key, record := cursor.Seek(expected); key != nil {
		switch value, _, err := t.decode(key, record); {
		case err != nil:
			return storedValue{}, err
		case !bytes.Equal(key, expected):
		case value == nil:
			return storedValue{}, nil
		default:
			return storedValue{bytes.Clone(value), expiry(record)}, nil
		}
	}
	if key, record := cursor.Prev(); key != nil {
		_, _, err := t.decode(key, record)
		return storedValue{}, err
	}
	return storedValue{}, nil
}

// scan returns the live entries that r selects among the next scanPageSize records.
// A cursor is the first key of its page.
func (t table) scan(r store.PageRequest) (page store.Page, err error) {
	cursor, storedPrefix := t.entries.Cursor(), []byte(keyPrefix+r.Prefix)
	key, record := cursor.Seek([]byte(keyPrefix + max(r.Prefix, r.Cursor)))
	for ; key != nil; page.ExaminedCount++ {
		value, ttl, err := t.decode(key, record)
		if err != nil {
			return store.Page{}, err
		}
		if !bytes.HasPrefix(key, storedPrefix) {
			break
		}
		name := string(key[len(keyPrefix):])
		if page.ExaminedCount == scanPageSize || len(page.Entries) == r.MaxEntries {
			page.Next = name
			break
		}
		if value != nil && r.Selects(name) {
			page.Entries = append(page.Entries, store.Entry{Key: name, Value: bytes.Clone(value), TTL: ttl})
		}
		key, record = cursor.Next()
	}
	return page, nil
}

// put writes entries, deletes those with a nil value, and removes some expired records.
func (t table) put(entries []store.Entry) error {
	if err := t.sweep(sweepPerWrite * len(entries)); err != nil {
		return err
	}
	// bbolt splits pages only at the commit, so keys out of order cost quadratic time.
	byKey := func(a, b store.Entry) int { return strings.Compare(a.Key, b.Key) }
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, byKey)
	for _, e := range entries {
		var err error
		if key := []byte(keyPrefix + e.Key); e.Value == nil {
			err = t.entries.Delete(key)
		} else {
			err = t.entries.Put(key, t.encode(key, e))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweep removes the expired among the next count records. Its position is stored
// in the file, so that successive short-lived processes visit every key.
func (t table) sweep(count int) error {
	var expired [][]byte
	cursor := t.entries.Cursor()
	key, record := cursor.Seek(t.meta.Get(sweepKey))
	for ; key != nil && count > 0; count-- {
		if t.expired(record) {
			if _, _, err := t.decode(key, record); err != nil {
				return err
			}
			expired = append(expired, key)
		}
		key, record = cursor.Next()
	}
	for _, key := range slices.Backward(expired) {
		if err := t.entries.Delete(key); err != nil {
			return err
		}
	}
	return t.meta.Put(sweepKey, key)
}
