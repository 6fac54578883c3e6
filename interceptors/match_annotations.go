package interceptors

import (
	"errors"

	"github.com/interlock/interlock/interceptors/internal/shell"
)

// compileAnnotations compiles [Rule.Annotations].
func compileAnnotations(r *rule, _ string) (matcher, error) {
	expected := r.Annotations
	if expected.IsZero() {
		return nil, nil
	}
	if r.Action == Allow && len(r.Servers) == 0 {
		return nil, errors.New("a server describes its own tools, so an allow rule with annotations must name its servers")
	}
	return func(in matchInput) (shell.Match, error) {
		actual := in.call.ToolAnnotations()
		if actual.IsZero() && in.call.Server() == "" {
			return shell.No, nil // it is not an MCP tool
		}
		// The defaults are the protocol's.
		isReadOnly := getHint(actual.ReadOnlyHint, false)
		return toMatch(matchesHint(expected.ReadOnlyHint, isReadOnly) &&
			matchesHint(expected.DestructiveHint, getHint(actual.DestructiveHint, !isReadOnly)) &&
			matchesHint(expected.IdempotentHint, getHint(actual.IdempotentHint, false)) &&
			matchesHint(expected.OpenWorldHint, getHint(actual.OpenWorldHint, true))), nil
	}, nil
}

func getHint(hint *bool, defaultValue bool) bool {
	if hint == nil {
		return defaultValue
	}
	return *hint
}

// matchesHint reports true if expected is nil.
func matchesHint(expected *bool, actual bool) bool { return expected == nil || *expected == actual }
