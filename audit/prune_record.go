package audit

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/interlock/interlock/internal/keyfile"
)

const (
	prunedExt      = ".pruned"
	pruneLabel     = "interlock-prune-1 " // precedes the signed text, so that it cannot pass for a checkpoint
	signatureStart = `,"signature":"`
)

// A Range is the indexes of consecutive entries, including both ends.
type Range struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// A PruneRecord states what [Log.Prune] removed. It is stored, signed, as one
// line of audit.pruned beside audit.jsonl.
type PruneRecord struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"`
	Before  time.Time `json:"before"` // every removed entry is older
	Range
	Hash  string   `json:"hash"` // the SHA-256 of entry Last, in hex, which the next entry repeats
	Files []string `json:"files"`
	Bytes int64    `json:"bytes"`
	// VerifyError is the failed verification that [PruneConfig.Force] overrode, if any.
	VerifyError string `json:"verify_error,omitempty"`
}

// A pruneHistory is the verified content of a log's audit.pruned.
type pruneHistory struct {
	records []PruneRecord // the newest maxReported, oldest first
	last    link          // of the last entry that was pruned, without prev; origin if none was
	size    int64         // of the file up to the end of the last record, without its line end
}

// readPruneFile returns the content of the audit.pruned of the log at logPath, or nil if there is none.
func readPruneFile(logPath string) ([]byte, error) {
	content, err := os.ReadFile(siblingPath(logPath, prunedExt))
	return content, ignoreMissing(err)
}

// parsePruneHistory verifies the content that readPruneFile returned. It ignores
// a torn last line, since no file is removed before its record is synced.
func parsePruneHistory(logPath string, content []byte, key ed25519.PublicKey) (pruneHistory, error) {
	path := siblingPath(logPath, prunedExt)
	history := pruneHistory{last: origin}
	position := linePosition{File: path}
	offset := 0
	for line := range strings.Lines(string(content)) {
		position.Line++
		start := offset
		offset += len(line)
		if trimLine(line) == "" {
			continue
		}
		record, signed := parsePruneRecord(trimLine(line), key)
		expectedFirst := history.last.index + 1
		switch {
		case !signed && !strings.HasSuffix(line, "\n"):
			return history, nil
		case !signed:
			return history, position.newTamperError(expectedFirst, "the prune record was altered, or signed with another key")
		case record.Version != Version:
			return history, fmt.Errorf("%s has a record of version %d, and this program reads version %d; upgrade it", path, record.Version, Version)
		case record.First != expectedFirst:
			return history, position.newTamperError(expectedFirst, "the prune record starts at entry %d: records were removed, moved or added", record.First)
		}
		if len(history.records) == maxReported {
			history.records = history.records[1:]
		}
		history.records = append(history.records, record)
		history.last = link{index: record.Last, hash: digest([]byte(record.Hash))}
		history.size = int64(start + len(strings.TrimRight(line, "\r\n")))
	}
	return history, nil
}

// signPruneRecord returns the stored form of record, without a newline.
func signPruneRecord(record PruneRecord, key ed25519.PrivateKey) ([]byte, error) {
	text, err := json.Marshal(record)
	if err != nil {
		return nil, fmt.Errorf("encoding the prune record: %w", err)
	}
	text = bytes.TrimSuffix(text, []byte("}"))
	signature := ed25519.Sign(key, append([]byte(pruneLabel), text...))
	return fmt.Appendf(text, `%s%x"}`, signatureStart, signature), nil
}

// parsePruneRecord decodes line, and reports whether key signed it.
func parsePruneRecord(line string, key ed25519.PublicKey) (record PruneRecord, signed bool) {
	text, suffix, _ := strings.CutLast(line, signatureStart)
	encodedSignature, isComplete := strings.CutSuffix(suffix, `"}`)
	signature, err := hex.DecodeString(encodedSignature)
	if !isComplete || err != nil || !ed25519.Verify(key, []byte(pruneLabel+text), signature) {
		return PruneRecord{}, false
	}
	err = json.Unmarshal([]byte(line), &record)
	return record, err == nil && len(record.Hash) == hexSize
}

// appendPruneRecord signs record, writes it to file after the records of history, and syncs it.
func appendPruneRecord(file *os.File, history pruneHistory, record PruneRecord, key ed25519.PrivateKey) error {
	line, err := signPruneRecord(record, key)
	if err != nil {
		return err
	}
	if history.size > 0 {
		line = append([]byte("\n"), line...)
	}
	if err := file.Truncate(history.size); err != nil {
		return err
	}
	if _, err := file.WriteAt(append(line, '\n'), history.size); err != nil {
		return err
	}
	return errors.Join(file.Sync(), keyfile.SyncDir(filepath.Dir(file.Name())))
}

// retirePruneHistory renames the records that a retired log left at the path of a new one.
func retirePruneHistory(logPath string) error {
	path := siblingPath(logPath, prunedExt)
	return ignoreMissing(os.Rename(path, path+time.Now().UTC().Format("-20060102T150405Z")))
}
