package audit

import (
	"bytes"
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FuzzPruneHistory checks that an edited audit.pruned yields only a prefix of the
// signed records, and that the next record, with any error text, can follow it.
func FuzzPruneHistory(f *testing.F) {
	publicKey := fuzzKey.Public().(ed25519.PublicKey)
	buildRecord := func(index int64) PruneRecord {
		at := time.Unix(index, 0).UTC()
		return PruneRecord{Version: Version, Time: at, Before: at, Range: Range{index, index}, Hash: strings.Repeat("a", hexSize), Files: []string{"f"}}
	}
	signed := []PruneRecord{buildRecord(1), buildRecord(2)}
	var content []byte
	for _, record := range signed {
		line, err := signPruneRecord(record, fuzzKey)
		require.NoError(f, err)
		content = append(append(content, line...), '\n')
	}
	f.Add(content, "")
	f.Add(content[:len(content)-9], signatureStart+"00\"}\n")
	f.Add(bytes.ReplaceAll(append([]byte("\ufeff"), content...), []byte("\n"), []byte("\r\n\r\n")), "audit-\xff.jsonl is corrupt")
	f.Fuzz(func(t *testing.T, content []byte, verifyError string) {
		history, err := parsePruneHistory("audit.jsonl", content, publicKey)
		if err != nil {
			return
		}
		require.LessOrEqual(t, len(history.records), len(signed))
		for i, record := range history.records {
			require.Equal(t, signed[i], record)
		}

		next := buildRecord(int64(len(history.records)) + 1)
		next.VerifyError = truncateText(verifyError, maxReason)
		line, err := signPruneRecord(next, fuzzKey)
		require.NoError(t, err)
		extended, err := parsePruneHistory("audit.jsonl", slices.Concat(content[:history.size], []byte("\n"), line), publicKey)
		require.NoError(t, err)
		require.Equal(t, append(history.records, next), extended.records)
	})
}
