package audit

import (
	"crypto/ed25519"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Checkpoints are lines of one length, so a torn one is known by the file's size.
const (
	checkpointLabel = "interlock-audit-1"
	closingLabel    = "interlock-close-1" // of a close entry
	signedSize      = len(checkpointLabel) + 1 + 19 + 2*(1+hexSize)
	checkpointSize  = int64(signedSize + 1 + 2*ed25519.SignatureSize + 1)
)

func signCheckpoint(l link, key ed25519.PrivateKey) []byte {
	label := checkpointLabel
	if l.closing {
		label = closingLabel
	}
	text := fmt.Appendf(nil, "%s %019d %s %s", label, l.index, l.prev[:], l.hash[:])
	return fmt.Appendf(text, " %x\n", ed25519.Sign(key, text))
}

// parseCheckpoint reads checkpointSize bytes, and reports whether key signed them.
func parseCheckpoint(line []byte, key ed25519.PublicKey) (link, bool) {
	l, signature, wellFormed := decodeCheckpoint(line)
	return l, wellFormed && ed25519.Verify(key, line[:signedSize], signature)
}

// parseOwnCheckpoint is parseCheckpoint for the holder of the private key. Ed25519 is
// deterministic, so it signs again: a process's first verification builds a table
// that takes ten times as long.
func parseOwnCheckpoint(line []byte, key ed25519.PrivateKey) (link, bool) {
	l, signature, wellFormed := decodeCheckpoint(line)
	return l, wellFormed && subtle.ConstantTimeCompare(signature, ed25519.Sign(key, line[:signedSize])) == 1
}

// decodeCheckpoint reads checkpointSize bytes, and does not verify their signature.
func decodeCheckpoint(line []byte) (l link, signature []byte, wellFormed bool) {
	signature, err := hex.AppendDecode(nil, line[signedSize+1:len(line)-1])
	fields := strings.Split(string(line[:signedSize]), " ")
	if err != nil || len(fields) != 4 {
		return link{}, nil, false
	}
	hasLabel := fields[0] == checkpointLabel || fields[0] == closingLabel
	hasDigests := len(fields[2]) == hexSize && len(fields[3]) == hexSize
	if !hasLabel || !hasDigests {
		return link{}, nil, false
	}
	index, err := strconv.ParseInt(fields[1], 10, 64)
	l = link{index, digest([]byte(fields[2])), digest([]byte(fields[3])), fields[0] == closingLabel}
	return l, signature, err == nil
}

// appendCheckpoint writes to f, over a torn last line, and does not sync it. The caller holds the log's lock.
func appendCheckpoint(f *os.File, l link, key ed25519.PrivateKey) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	_, err = f.WriteAt(signCheckpoint(l, key), info.Size()-info.Size()%checkpointSize)
	return err
}
