// Package pins detects changes to the tool definitions of MCP servers. The first
// definition that a server lists is pinned in the store; a different one is
// pending until an operator accepts it.
//
// A [Registry] reads and changes the stored pins. A [Pinner] applies those of one
// server to a proxy's lists and calls.
package pins

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

// Members are the members of a tool's definition that a pin covers. The slice is read-only.
var Members = []string{"name", "title", "description", "inputSchema", "outputSchema", "annotations"}

// A Tool is one definition in a server's list.
type Tool struct {
	Name   string
	Digest string // of text
	text   string // the canonical JSON of its Members
}

// NewTool returns the tool whose checked JSON members getMember returns. For an
// absent member it must return "", which is equivalent to null.
func NewTool(getMember func(key string) string) (Tool, error) {
	var members []string
	for _, key := range Members {
		value := getMember(key)
		if value != "" && value != "null" {
			members = append(members, `"`+key+`":`+value)
		}
	}
	text, _, err := ijson.AppendCanonical(nil, "{"+strings.Join(members, ",")+"}", ijson.Exact)
	if err != nil {
		return Tool{}, fmt.Errorf("canonicalize a tool's definition: %w", err)
	}
	name := strings.Clone(ijson.Unquote(getMember("name")))
	return Tool{Name: name, Digest: computeDigest(text), text: string(text)}, nil
}

func computeDigest(text []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(text)) }
