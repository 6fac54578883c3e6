// Package packtree holds the YAML trees of the built-in packs as static data.
// A hook process loads its policy for every tool call, and parsing the packs
// would take longer than compiling them.
//
// After editing a pack, run "go generate ./policy/...". Until then the edited
// pack is parsed like any other file.
package packtree

//go:generate go run ./generate ../../packs trees.go

import (
	"crypto/sha256"
	"encoding/hex"

	"go.yaml.in/yaml/v4"
)

// A tree is the top node of the text that has the given SHA-256 digest.
type tree struct {
	digest string
	root   *yaml.Node
}

// Find returns the top node of text if that is a built-in pack, and otherwise nil.
// The nodes have no aliases or comments. They are shared, and must not be modified.
func Find(text []byte) *yaml.Node {
	sum := sha256.Sum256(text)
	digest := hex.EncodeToString(sum[:])
	for _, t := range trees {
		if t.digest == digest {
			return t.root
		}
	}
	return nil
}
