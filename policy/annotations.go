package policy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/interlock/interlock"
)

var annotationKeys = []string{"readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"}

// readAnnotations reads a mapping of annotationKeys, in any letter case, to booleans.
func (p *parser) readAnnotations(f field) (annotations interlock.ToolAnnotations) {
	hints := []**bool{&annotations.ReadOnlyHint, &annotations.DestructiveHint, &annotations.IdempotentHint, &annotations.OpenWorldHint}
	for _, member := range p.readMapping(f.value, f.name, strings.ToLower) {
		index := slices.IndexFunc(annotationKeys, func(key string) bool { return strings.EqualFold(key, member.name) })
		if index < 0 {
			p.addError(member.key, "unknown annotation %.80q; use one of %s", member.key.Value, strings.Join(annotationKeys, ", "))
			continue
		}
		*hints[index] = new(p.readBoolean(member))
	}
	return annotations
}

// readRuleAnnotations is readAnnotations for a matcher, which must not be empty.
func (p *parser) readRuleAnnotations(f field) interlock.ToolAnnotations {
	errorCount := len(p.validationErrors)
	annotations := p.readAnnotations(f)
	if annotations.IsZero() && f.value.Kind == yaml.MappingNode && len(p.validationErrors) == errorCount {
		p.addError(f.value, "annotations is empty; give a hint, such as {readOnlyHint: true}")
	}
	return annotations
}

// UsesAnnotations reports whether a rule matches by a tool's annotations.
func (p *Policy) UsesAnnotations() bool {
	return slices.ContainsFunc(p.rules, func(r rule) bool { return !r.Annotations.IsZero() })
}

// EnforcesPins reports whether the MCP proxy hides and denies a tool whose definition
// has changed. It is false under "pinning: warn" and under "mode: observe".
func (p *Policy) EnforcesPins() bool { return !p.warnsOnPins && !p.observe }
