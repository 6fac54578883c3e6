package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/internal/secretfile"
)

// ForProject returns p for tools that work in the project at dir. The relative
// patterns and secret files that start at the top file's directory also start at
// dir, so that one file can serve many projects.
func (p *Policy) ForProject(dir string) (*Policy, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("policy: resolve the project directory: %w", err)
	}
	if dir == p.dir {
		return p, nil
	}
	derived := *p
	derived.projectDir = dir
	prefix := strings.TrimSuffix(secretfile.JoinPattern(p.dir, "*"), "*")
	var rebased []string
	for _, pattern := range p.secretFiles {
		relative, isInside := strings.CutPrefix(pattern, prefix)
		if isInside {
			rebased = append(rebased, secretfile.JoinPattern(dir, relative))
		}
	}
	if len(rebased) == 0 {
		return &derived, nil
	}
	derived.secretFiles = mergeSets(p.secretFiles, rebased)
	detection := p.detector.Detection()
	detection.SecretFiles = derived.secretFiles
	derived.detector, err = interceptors.NewDetector(detection)
	if err != nil {
		return nil, fmt.Errorf("policy: secret files of the project %s: %w", dir, err)
	}
	return &derived, nil
}

// ForPresumedProject is [Policy.ForProject] for a dir that the model may have chosen. It
// extends the secret files and what rules restrict, but no allow rule and no exception.
func (p *Policy) ForPresumedProject(dir string) (*Policy, error) {
	derived, err := p.ForProject(dir)
	if err != nil || derived == p {
		return derived, err
	}
	prefix := escapeGlob(derived.projectDir)
	derived.projectDir = p.projectDir
	derived.rules = slices.Clone(p.rules)
	for i := range derived.rules {
		r := &derived.rules[i]
		startsAtTopFile := r.Dir == "" || r.Dir == p.dir
		if startsAtTopFile && r.Action != Allow {
			r.Paths, r.Targets = addPrefixedPatterns(r.Paths, prefix), addPrefixedPatterns(r.Targets, prefix)
		}
	}
	return derived, nil
}

// addPrefixedPatterns returns patterns, followed by each relative one with prefix. It does not modify patterns.
func addPrefixedPatterns(patterns []string, prefix string) []string {
	extended := slices.Clip(patterns)
	for _, pattern := range patterns {
		isAnchored := filepath.IsAbs(pattern) || strings.IndexAny(pattern, "/~$") == 0
		if !isAnchored && !strings.HasPrefix(pattern, "**/") {
			extended = append(extended, prefix+pattern)
		}
	}
	return extended
}
