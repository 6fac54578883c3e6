package interceptors

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors/internal/filehistory"
	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/internal/toolname"
	"github.com/interlock/interlock/store"
)

// A Restoration specifies where the placeholders of some kinds are replaced by
// their values. It needs Tools and Arguments, or Output, or all three.
type Restoration struct {
	Kinds []Sensitive // built in, or keys of [Detection.Patterns]
	Tools []string    // names or globs, in any case
	// Arguments are names in any case. A dotted one, such as "message.to", reaches
	// into objects and arrays of objects. Everything in an argument is restored.
	Arguments []string
	Output    bool // the agent's output
}

// MaskingConfig configures [NewMasking]. Most programs set Restore and Store.
type MaskingConfig struct {
	// Detector finds what to mask besides the kinds in Restore. Nil: [Secrets].
	Detector *Detector
	Restore  []Restoration
	// Points are where values are masked; nil means everywhere that [Mask] does.
	// Unlike [interlock.At], it leaves placeholders restored or denied at the others.
	Points []interlock.Point
	// ToolAliases maps a tool's exact name to further names, by which [Restoration.Tools] matches it too.
	ToolAliases map[string][]string

	Store store.Store // holds the encrypted values, and digests of secret files; nil: memory
	// Key is a secret of at least 16 bytes that every replica shares. Without
	// it, values are encrypted under their tenant, agent and session ids alone.
	Key []byte
	TTL time.Duration // of a value, from when it was last masked; zero: 24 hours

	// Replay is for evaluating a capture, which has no values. A placeholder
	// that a restoration covers loses its number, and the store is not used.
	Replay bool
}

// A Masking is [Mask] with reversible placeholders, such as "[REDACTED:email:1]".
// A value has one number within an agent session of one tenant. A tool call
// with a placeholder that no [Restoration] covers, or that its session did not
// issue, is denied with the reason "placeholder".
//
// Register it before the interceptors that evaluate arguments, so that they see
// the real values. It is safe for concurrent use.
type Masking struct {
	detector *Detector
	points   []interlock.Point
	// fileHistory is nil without secret files and a store.
	fileHistory *filehistory.History

	// These are zero if nothing is restored.
	vault         *vault
	isReplay      bool
	toolAliases   map[string][]string
	restorations  []toolRestoration
	restoredKinds []Sensitive
	outputKinds   []Sensitive
}

type toolRestoration struct {
	matchTool func(name string) bool
	kinds     []Sensitive
	arguments []string
}

const minKeySize = 16

// NewMasking returns the interceptor for cfg, or an error that names the invalid field.
func NewMasking(cfg MaskingConfig) (*Masking, error) {
	if len(cfg.Key) > 0 && len(cfg.Key) < minKeySize {
		return nil, fmt.Errorf("masking: the key has %d bytes, expected at least %d", len(cfg.Key), minKeySize)
	}
	if cfg.TTL < 0 {
		return nil, fmt.Errorf("masking: TTL %v is negative", cfg.TTL)
	}
	m := &Masking{detector: cfg.Detector, points: maskablePoints, isReplay: cfg.Replay, toolAliases: cfg.ToolAliases}
	if m.detector == nil {
		m.detector = Detect()
	}
	if cfg.Points != nil {
		m.points = slices.Clone(cfg.Points)
	}
	for _, point := range m.points {
		if !slices.Contains(maskablePoints, point) {
			return nil, fmt.Errorf("masking: nothing is masked at the point %q; expected one of %q", point, maskablePoints)
		}
	}
	for i, restoration := range cfg.Restore {
		if err := m.addRestoration(restoration); err != nil {
			return nil, fmt.Errorf("masking: restoration %d: %w", i+1, err)
		}
	}
	if m.detector.secretFiles != nil && cfg.Store != nil && !cfg.Replay {
		m.fileHistory = filehistory.New(m.detector.secretFiles, cfg.Store, cfg.Key)
	}
	if len(cfg.Restore) > 0 {
		m.vault = &vault{store: cfg.Store, key: slices.Clone(cfg.Key), ttl: cmp.Or(cfg.TTL, defaultValueTTL)}
		if cfg.Store == nil {
			m.vault.store = store.NewMemory()
		}
	}
	return m, nil
}

// addRestoration validates r, and adds its kinds to m's detector.
func (m *Masking) addRestoration(r Restoration) error {
	switch {
	case len(r.Kinds) == 0:
		return errors.New("it names no kinds")
	case len(r.Tools) == 0 && !r.Output:
		return errors.New("it needs tools and arguments, or output")
	case (len(r.Tools) == 0) != (len(r.Arguments) == 0):
		return errors.New("it needs both tools and arguments, or neither")
	case slices.Contains(r.Arguments, ""):
		return errors.New("an argument name is empty")
	}
	for _, kind := range r.Kinds {
		detection := m.detector.Detection()
		if detection.Patterns[string(kind)] != "" || slices.Contains(detection.Kinds, kind) {
			continue
		}
		detection.Kinds = append(detection.Kinds, kind)
		extended, err := NewDetector(detection)
		if err != nil {
			return err
		}
		m.detector = extended
	}
	m.restoredKinds = append(m.restoredKinds, r.Kinds...)
	if r.Output {
		m.outputKinds = append(m.outputKinds, r.Kinds...)
	}
	if len(r.Tools) == 0 {
		return nil
	}
	tools, err := toolname.Compile(r.Tools)
	if err != nil {
		return err
	}
	m.restorations = append(m.restorations, toolRestoration{tools.Match, slices.Clone(r.Kinds), slices.Clone(r.Arguments)})
	return nil
}

// GetMasker returns m's detector if m restores any kind or masks secret files, and
// otherwise nil. [interlock.Emitter.Register] adds it to the emitter's masker.
func (m *Masking) GetMasker() interlock.Masker {
	if m.vault == nil && m.detector.secretFiles == nil {
		return nil
	}
	return m.detector
}

// personalKinds maps the kind in a placeholder to the built-in kind that finds it.
var personalKinds = map[string]Sensitive{"card": Cards, "email": Emails, "phone": Phones, "ssn": SSNs, "iban": IBANs}

// includesKind reports whether placeholderKind, such as "email", belongs to one of kinds.
func (m *Masking) includesKind(kinds []Sensitive, placeholderKind string) bool {
	personal, isPersonal := personalKinds[placeholderKind]
	_, isPattern := m.detector.detection.Patterns[placeholderKind]
	switch {
	case placeholderKind == detect.SecretFileKind:
		return false // the contents of a secret file are never stored
	case isPattern && slices.Contains(kinds, Sensitive(placeholderKind)):
		return true
	case isPersonal:
		return slices.Contains(kinds, personal)
	}
	return !isPattern && slices.Contains(kinds, Secrets)
}

func (m *Masking) isRestored(placeholderKind string) bool {
	return m.includesKind(m.restoredKinds, placeholderKind)
}
