package hook

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/interlock/interlock/internal/ijson"
)

// computeDigest returns 32 hex digits that identify the sequence parts.
func computeDigest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part) // a hash never fails
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// digestArgs identifies JSON arguments, whatever their key order and escapes.
func digestArgs(args string) string {
	canonical, _, _ := ijson.AppendCanonical(nil, args, ijson.Exact) // the emitter denies invalid arguments
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:])
}

// digestArgs is the function digestArgs, which runs only once for e's own arguments.
func (e *event) digestArgs(args string) string {
	if args == e.args {
		return e.getArgsDigest()
	}
	return digestArgs(args)
}
