package hook

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/interlock/interlock/internal/filelock"
)

const (
	// The directories of the exchange files, in the state directory. To prevent a
	// deadlock, a process that holds a shard of callDirName opens no other shard.
	peerDirName = "hook-exchange"
	callDirName = "hook-calls"
	// maxExchangeRecords bounds one file. Beyond it the oldest record is dropped.
	maxExchangeRecords = 256
)

// An exchange passes short-lived records between the hook processes of one
// machine, and serializes those that open the same shard. It is not in the store
// because it needs no sync: a lost record at worst charges a call twice.
type exchange struct {
	file    *os.File // locked
	records []exchangeRecord
}

// An exchangeRecord is stored as the line "EXPIRY KEY SIZE CHECKSUM", and then its value.
type exchangeRecord struct {
	expiry int64 // in Unix seconds
	key    string
	value  []byte
}

// openExchange locks and reads the shard of digest, one of 256 in dirName. It waits
// for the lock without a deadline. The caller must call close.
func openExchange(stateDir, dirName, digest string) (*exchange, error) {
	dir := filepath.Join(stateDir, dirName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, digest[:2]), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	content, err := lockAndRead(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lock and read %s: %w", file.Name(), err), file.Close())
	}
	return &exchange{file, parseRecords(content, time.Now().Unix())}, nil
}

func lockAndRead(file *os.File) ([]byte, error) {
	if err := filelock.Lock(file, filelock.Exclusive); err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, err
}

// parseRecords returns the records in content that expire after now, up to the
// first corrupt one, which an interrupted write can leave.
func parseRecords(content []byte, now int64) (records []exchangeRecord) {
	for len(content) > 0 {
		header, rest, _ := bytes.Cut(content, []byte("\n"))
		fields := strings.SplitN(string(header), " ", 4)
		if len(fields) < 4 {
			break
		}
		size, err := strconv.Atoi(fields[2])
		if err != nil || size < 0 || size > len(rest) || formatChecksum(rest[:size]) != fields[3] {
			break
		}
		expiry, _ := strconv.ParseInt(fields[0], 10, 64) // a corrupt one has passed
		if expiry > now {
			records = append(records, exchangeRecord{expiry, fields[1], rest[:size]})
		}
		content = rest[size:]
	}
	return records
}

func formatChecksum(value []byte) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE(value)), 16)
}

// findRecord decodes the JSON of the newest record under key that accept is true for.
// It returns its index, or -1.
func findRecord[T any](x *exchange, key string, accept func(T) bool) (value T, index int) {
	for i, record := range slices.Backward(x.records) {
		var candidate T
		if record.key == key && json.Unmarshal(record.value, &candidate) == nil && accept(candidate) {
			return candidate, i
		}
	}
	return value, -1
}

// addRecord adds value under key, which has no space.
func (x *exchange) addRecord(key string, value []byte, lifetime time.Duration) {
	x.records = append(x.records, exchangeRecord{time.Now().Add(lifetime).Unix(), key, value})
}

func (x *exchange) removeRecord(index int) { x.records = slices.Delete(x.records, index, index+1) }

// takeValue removes the oldest record under key, and returns its value, or nil.
func (x *exchange) takeValue(key string) []byte {
	index := slices.IndexFunc(x.records, func(record exchangeRecord) bool { return record.key == key })
	if index < 0 {
		return nil
	}
	value := x.records[index].value
	x.removeRecord(index)
	return value
}

// replaceRecords makes value the only record under key.
func (x *exchange) replaceRecords(key string, value []byte, lifetime time.Duration) {
	x.records = slices.DeleteFunc(x.records, func(record exchangeRecord) bool { return record.key == key })
	x.addRecord(key, value, lifetime)
}

// write replaces the file's content by the records.
func (x *exchange) write() error {
	var content []byte
	for _, record := range x.records[max(0, len(x.records)-maxExchangeRecords):] {
		content = fmt.Appendf(content, "%d %s %d %s\n", record.expiry, record.key, len(record.value), formatChecksum(record.value))
		content = append(content, record.value...)
	}
	// Truncating to zero first would make ext4 flush the file on close.
	if _, err := x.file.WriteAt(content, 0); err != nil {
		return err
	}
	return x.file.Truncate(int64(len(content)))
}

// close releases the lock.
func (x *exchange) close() { _ = x.file.Close() } // write has reported any failure to store
