package detect

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

// A NeedleDigest identifies a distinctive line or value of a secret file without
// containing it, so that another process can recognize it after the file is gone.
type NeedleDigest struct {
	MAC      []byte `json:"mac"` // HMAC-SHA-256
	Length   int    `json:"length"`
	Checksum uint16 `json:"checksum"` // selects the substrings whose MAC is computed
	Scope    uint8  `json:"scope"`
}

// ComputeDigests returns the digests, under key, of the needles that [NewFileIndex] would retain.
func (x *FileIndex) ComputeDigests(key []byte) (digests []NeedleDigest) {
	if x == nil {
		return nil
	}
	for needle, scope := range x.needles {
		if scope >= scopeWord {
			digests = append(digests, NeedleDigest{
				MAC: computeMAC(key, needle), Length: len(needle), Checksum: toChecksum(computeRollingHash(needle)), Scope: uint8(scope),
			})
		}
	}
	return digests
}

// RecoverNeedles returns an index of the needles of digests that occur in the
// strings of jsonText, which must be valid, or nil if none does. It reads the
// strings once for each distinct length among digests.
func RecoverNeedles(jsonText string, key []byte, digests []NeedleDigest) *FileIndex {
	text := joinStrings(jsonText)
	digestsByLength := map[int][]NeedleDigest{}
	for _, digest := range digests {
		if digest.Length > 0 && digest.Length <= len(text) {
			digestsByLength[digest.Length] = append(digestsByLength[digest.Length], digest)
		}
	}
	needles := needleSet{}
	for length, group := range digestsByLength {
		needles.addDigestMatches(text, length, key, group)
	}
	return needles.buildIndex()
}

// joinStrings returns the decoded strings and keys of valid JSON text, one a line.
func joinStrings(text string) string {
	var joined strings.Builder
	for end := 0; ; {
		skipped := strings.IndexByte(text[end:], '"')
		if skipped < 0 {
			return joined.String()
		}
		start := end + skipped
		end = stringEnd(text, start)
		joined.WriteString(ijson.Unquote(text[start:end]))
		joined.WriteByte('\n')
	}
}

// addDigestMatches adds the substrings of text that digests, which all have the given length, identify.
func (s needleSet) addDigestMatches(text string, length int, key []byte, digests []NeedleDigest) {
	var isCandidate [1 << 16]bool
	for _, digest := range digests {
		isCandidate[digest.Checksum] = true
	}
	leadingWeight := uint64(1)
	for range length {
		leadingWeight *= rollingBase
	}
	hash := computeRollingHash(text[:length])
	verified := map[string]bool{} // so that repetitive text costs one MAC
	for end := length; ; end++ {
		candidate := text[end-length : end]
		if isCandidate[toChecksum(hash)] && !verified[candidate] {
			verified[candidate] = true
			mac := computeMAC(key, candidate)
			for _, digest := range digests {
				if bytes.Equal(digest.MAC, mac) {
					s[strings.Clone(candidate)] = needleScope(digest.Scope)
				}
			}
		}
		if end == len(text) {
			return
		}
		hash = hash*rollingBase + uint64(text[end]) - uint64(candidate[0])*leadingWeight
	}
}

// rollingBase is the odd multiplier of the Rabin-Karp hash.
const rollingBase = 0x9e3779b97f4a7c15

func computeRollingHash(text string) (hash uint64) {
	for i := range len(text) {
		hash = hash*rollingBase + uint64(text[i])
	}
	return hash
}

// toChecksum returns the bits of hash that depend on every byte.
func toChecksum(hash uint64) uint16 { return uint16((hash * rollingBase) >> 48) }

func computeMAC(key []byte, needle string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(needle))
	return mac.Sum(nil)
}
