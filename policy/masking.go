package policy

import (
	"context"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/store"
)

var (
	restorationKeys = []string{"kinds", "tools", "arguments", "output"}

	// pointsByLocation maps the values of "redact_in" to interception points.
	pointsByLocation = map[string][]interlock.Point{
		"input":   {interlock.Input, interlock.PreModelCall},
		"results": {interlock.PostToolCall},
		"output":  {interlock.PostModelCall, interlock.Output},
	}
)

// readMasking reads "redact_in" and "restore", and adds those of the included
// files. It returns the restored kinds, which are masked like those of "redact".
func (p *parser) readMasking(top fields) (kinds []field) {
	if f, ok := top.find("redact_in"); ok {
		p.policy.maskedPoints = p.readMaskedPoints(f)
	}
	if f, ok := top.find("restore"); ok {
		for _, n := range p.readSection(f) {
			p.readRestoration(n)
		}
	}
	for _, included := range p.layers {
		p.inheritMasking(included)
	}
	for _, r := range p.policy.restorations {
		for _, kind := range r.Kinds {
			kinds = append(kinds, newKindItem(string(kind)))
		}
	}
	return kinds
}

// inheritMasking adds the restorations of included. If that file names kinds to
// mask, they stay masked at its points: an including file cannot narrow them.
func (p *parser) inheritMasking(included *layer) {
	for _, r := range included.policy.restorations {
		if !slices.Contains(p.policy.restorations, r) {
			p.policy.restorations = append(p.policy.restorations, r)
		}
	}
	switch {
	case p.policy.maskedPoints == nil, len(included.redacted)+len(included.policy.restorations) == 0:
	case included.policy.maskedPoints == nil:
		p.policy.maskedPoints = nil
	default:
		p.policy.maskedPoints = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.policy.maskedPoints, included.policy.maskedPoints))))
	}
}

// readMaskedPoints reads "redact_in".
func (p *parser) readMaskedPoints(f field) (points []interlock.Point) {
	if f.value.Kind == yaml.SequenceNode && len(f.value.Content) == 0 {
		p.addError(f.value, `redact_in is an empty list; write "redact: []" to mask nothing`)
	}
	for _, item := range p.readItems(f) {
		points = append(points, pointsByLocation[p.readEnum(item, "location", "input", "results", "output")]...)
	}
	return points
}

// readRestoration reads an entry of "restore".
func (p *parser) readRestoration(n *yaml.Node) {
	errorCount := len(p.validationErrors)
	fs := p.readRecord(n, "a restore entry", restorationKeys)
	p.requireKeys(n, fs, "a restore entry", "kinds")
	var r interceptors.Restoration
	var detector *interceptors.Detector
	for _, f := range fs {
		switch f.name {
		case "kinds":
			kinds := p.readItems(f)
			detector = p.readDetector(kinds)
			for _, kind := range getItemTexts(kinds) {
				r.Kinds = append(r.Kinds, interceptors.Sensitive(strings.ToLower(strings.TrimSpace(kind))))
			}
		case "tools":
			r.Tools = getItemTexts(p.readItems(f))
		case "arguments":
			r.Arguments = getItemTexts(p.readItems(f))
		case "output":
			r.Output = p.readBoolean(f)
		}
	}
	if len(p.validationErrors) > errorCount {
		return
	}
	_, err := interceptors.NewMasking(interceptors.MaskingConfig{Detector: detector, Restore: []interceptors.Restoration{r}})
	if err != nil {
		p.addError(n, "restore: %s", strings.TrimPrefix(err.Error(), "masking: restoration 1: "))
		return
	}
	p.policy.restorations = append(p.policy.restorations, &r)
}

// loadRestoreKey returns opts.RestoreKey or, if p needs a key and that is empty, the result of opts.LoadRestoreKey.
func (p *Policy) loadRestoreKey(opts Options) ([]byte, error) {
	needsKey := len(p.restorations) > 0 || len(p.secretFiles) > 0
	if !needsKey || len(opts.RestoreKey) > 0 || opts.LoadRestoreKey == nil {
		return opts.RestoreKey, nil
	}
	return opts.LoadRestoreKey(p)
}

// compileMasking returns the part that runs before the rules and the part that
// runs after them. Each is nil if the policy does not need it.
func (p *Policy) compileMasking(opts Options, s store.Store) (restore, redact interlock.Interceptor, err error) {
	if p.detector == nil {
		return nil, nil, nil
	}
	cfg := interceptors.MaskingConfig{
		Detector: p.detector, Points: p.maskedPoints, Store: s, Key: opts.RestoreKey, TTL: opts.RestoreTTL, Replay: p.replay,
		ToolAliases: opts.ToolAliases,
	}
	for _, r := range p.restorations {
		cfg.Restore = append(cfg.Restore, *r)
	}
	masking, err := interceptors.NewMasking(cfg)
	if err != nil {
		return nil, nil, err
	}
	if len(p.restorations) == 0 {
		return nil, masking, nil
	}
	restore = interlock.InterceptorFunc(func(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
		if c.Point() != interlock.PreToolCall {
			return interlock.Allow(), nil
		}
		return masking.Intercept(ctx, c)
	})
	redact = interlock.InterceptorFunc(func(ctx context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
		if c.Point() == interlock.PreToolCall {
			return interlock.Allow(), nil
		}
		if p.observe {
			ctx = interlock.Preview(ctx) // no placeholder is released, so no value is stored
		}
		return masking.Intercept(ctx, c)
	})
	return restore, redact, nil
}
