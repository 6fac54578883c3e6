// Package policy reads a policy file, and compiles it to the interceptors of
// packages interceptors and limits. docs/policy.md describes the format.
//
// Most programs need only [Load] and [Policy.Emitter], or [Watch].
package policy

import (
	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/limits"
	"github.com/interlock/interlock/policy/internal/expr"
)

// A Policy is one version of a policy file. It is immutable.
type Policy struct {
	path   string // as it was given, for messages
	dir    string // absolute; relative patterns start here
	digest string
	files  []string // see Files; an included policy has the top one's

	projectDir string // see ForProject; may be empty

	defaultAction interceptors.Action // the key "default"
	observe       bool
	warnsOnPins   bool                   // "pinning: warn"
	detector      *interceptors.Detector // nil if nothing is masked
	maskedPoints  []interlock.Point      // nil: all
	secretFiles   []string               // patterns that are absolute or start with "~"
	restorations  []*interceptors.Restoration
	replay        bool // it evaluates a capture
	auditFields   map[string]auditField
	rules         []rule
	limits        []limit
	tests         []test
}

// A rule is complete but for its When, which needs the host's clock.
type rule struct {
	interceptors.Rule
	when *expr.Program
	file string
	line int
}

// A limit is complete but for its Cost and Unique, which need the host's clock.
type limit struct {
	limits.Limit
	cost, unique *expr.Program
	file         string
	line         int
}

type test struct {
	testID
	name   string // may be empty
	call   Call
	expect Decision
	rule   string          // empty: any
	target interlock.Value // zero: any
	line   int
}

// Digest identifies the policy: "sha256:" and the digest of its text and of what
// it includes, whatever the encoding and line ends that they were saved with.
func (p *Policy) Digest() string { return p.digest }

// Detector returns what the policy masks, or nil.
func (p *Policy) Detector() *interceptors.Detector { return p.detector }

// Observes reports whether the mode is observe, in which the file blocks nothing.
// The kill switch and [Options.Interceptors] are still enforced.
func (p *Policy) Observes() bool { return p.observe }
