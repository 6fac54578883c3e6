package policy

import (
	"context"
	"slices"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/internal/reason"
	"github.com/interlock/interlock/internal/secretfile"
	"github.com/interlock/interlock/store"
)

// readSecretFiles reads "secret_files", adds the patterns of the included
// files, and extends the policy's detector with them. readDetection must have run.
func (p *parser) readSecretFiles(top fields) {
	var patterns []string
	if f, ok := top.find("secret_files"); ok && !isNull(f.value) {
		for _, item := range p.readItems(f) {
			pattern := strings.TrimSpace(item.value.Value)
			if err := secretfile.ValidatePattern(pattern); err != nil {
				p.addError(item.value, "%v", err)
				continue
			}
			patterns = append(patterns, secretfile.JoinPattern(p.policy.dir, pattern))
		}
	}
	for _, included := range p.layers {
		patterns = mergeSets(patterns, included.policy.secretFiles)
	}
	p.policy.secretFiles = patterns
	if len(patterns) == 0 {
		return
	}
	var detection interceptors.Detection
	if p.policy.detector != nil {
		detection = p.policy.detector.Detection()
	}
	detection.SecretFiles = patterns
	detector, err := interceptors.NewDetector(detection)
	if err != nil {
		p.addError(top[0].key, "%v", err)
		return
	}
	p.policy.detector = detector
}

// compileSecretFiles returns the part that masks secret files at the points
// before the model that "redact_in" omits, or nil if there are none. At the
// other points, the policy's detector masks them.
func (p *Policy) compileSecretFiles(opts Options, s store.Store) (interlock.Interceptor, error) {
	if len(p.secretFiles) == 0 || p.maskedPoints == nil {
		return nil, nil
	}
	points := slices.DeleteFunc(slices.Concat(pointsByLocation["input"], pointsByLocation["results"]), func(point interlock.Point) bool {
		return slices.Contains(p.maskedPoints, point)
	})
	if len(points) == 0 {
		return nil, nil
	}
	detector, err := interceptors.NewDetector(interceptors.Detection{SecretFiles: p.secretFiles})
	if err != nil {
		return nil, err
	}
	mask, err := interceptors.NewMasking(interceptors.MaskingConfig{Detector: detector, Store: s, Key: opts.RestoreKey})
	if err != nil {
		return nil, err
	}
	return interlock.InterceptorFunc(func(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
		if c.Point() == interlock.PreToolCall {
			// This reads the files before the call. policy.redact denies placeholders.
			verdict, err := mask.Intercept(ctx, c)
			if verdict.Reason == reason.StoreUnavailable {
				return verdict, err
			}
			return interlock.Allow(), err
		}
		if !slices.Contains(points, c.Point()) {
			return interlock.Allow(), nil
		}
		return mask.Intercept(ctx, c)
	}), nil
}
