package app

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/interlock/interlock/internal/keyfile"
	"github.com/interlock/interlock/policy"
)

// RestoreKeyVariable is the environment variable that holds [policy.Options.RestoreKey].
const RestoreKeyVariable = "INTERLOCK_RESTORE_KEY"

// loadRestoreKey implements [policy.Options.LoadRestoreKey]. Without RestoreKeyVariable, the
// key is in the state directory, and is created on first use. There is none with Redis,
// whose replicas do not share that directory, or if p's calls write no state.
func (s *State) loadRestoreKey(p *policy.Policy) ([]byte, error) {
	if key := os.Getenv(RestoreKeyVariable); key != "" {
		return []byte(key), nil
	}
	isDryRun := s.noAudit && p.Observes()
	if !s.isEmbedded || isDryRun {
		return nil, nil
	}
	path := filepath.Join(s.dir, "restore.key")
	if isMissing(path) {
		if err := keyfile.Create(path, []byte(rand.Text()+"\n")); err != nil {
			return nil, err
		}
	}
	content, err := readTextFile(path)
	if err != nil {
		return nil, err
	}
	key := bytes.TrimSpace(content)
	if len(key) == 0 {
		return nil, fmt.Errorf("%s is empty: restore it, or delete it to create a new key", path)
	}
	return key, nil
}
