package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
)

const annotationsPolicy = `version: 1
default: ask
rules:
  - {name: reads, tools: ["*"], servers: [docs], annotations: {READONLYHINT: yes}, action: allow}
  - {name: destructive, annotations: {destructiveHint: true, idempotentHint: false}, action: deny}
  - {name: closed, tools: [get], annotations: {openWorldHint: false}, action: deny}
tests:
  - {tool: a, server: docs, annotations: {readOnlyHint: true}, expect: allow, rule: reads}
  - {tool: a, server: other, annotations: {readOnlyHint: true}, expect: ask, rule: default}
  - {tool: a, server: docs, annotations: {readOnlyHint: true, destructiveHint: true}, expect: deny}
  - {tool: a, server: docs, annotations: {destructiveHint: false}, expect: ask}
  - {tool: a, server: docs, annotations: {idempotentHint: true}, expect: ask}
  - {tool: a, server: docs, expect: deny, rule: destructive}
  - {tool: a, server: docs, annotations: {}, expect: deny, rule: destructive}
  - {tool: a, annotations: {destructiveHint: true}, expect: deny}
  - {tool: a, expect: ask, rule: default}
  - {tool: get, server: docs, annotations: {readOnlyHint: true}, expect: allow}
  - {tool: get, server: docs, annotations: {readOnlyHint: true, openWorldHint: false}, expect: deny, rule: closed}
`

func TestAnnotationsMatchWithTheProtocolsDefaults(t *testing.T) {
	p, err := Parse("p.yaml", []byte(annotationsPolicy))
	require.NoError(t, err)
	assert.True(t, p.UsesAnnotations())
	report, err := p.Test(t.Context())
	require.NoError(t, err)
	require.Len(t, report.Results, 11)
	for _, result := range report.Results {
		assert.True(t, result.Passed, "line %d: %s", result.Line, result.Actual.Rule.Name)
	}
}

func TestAnnotationsSurviveAStoredContext(t *testing.T) {
	p, err := Parse("p.yaml", []byte(annotationsPolicy))
	require.NoError(t, err)
	emitter, err := p.Emitter(Options{})
	require.NoError(t, err)
	for _, spec := range []interlock.Spec{interlock.Spec01, interlock.Spec08} {
		metadata := interlock.Metadata{Server: "docs", ToolAnnotations: interlock.ToolAnnotations{ReadOnlyHint: new(true)}}
		builder := interlock.NewBuilder(interlock.Session{AgentID: "agent", Spec: spec, Metadata: metadata})
		text, err := builder.PreToolCall("1", "a", nil).MarshalWithCaller()
		require.NoError(t, err)
		parsed := interlock.ParseContextWithCaller(text)
		_, err = emitter.Emit(t.Context(), parsed.With(interlock.Metadata{Extensions: map[string]any{"interlock": map[string]int{"depth": 1}}}))
		assert.NoError(t, err, spec)
	}
}

func TestInvalidAnnotationsAreReported(t *testing.T) {
	for rule, expected := range map[string]string{
		"tools: a, action: allow, annotations: {readOnlyHint: true}": "must name its servers",
		"action: deny, annotations: {readOnly: true}":                `unknown annotation "readOnly"`,
		"action: deny, annotations: {readOnlyHint: maybe}":           `unknown value "maybe"`,
		"action: deny, annotations: {}":                              "annotations is empty",
		"action: deny, annotations: readOnlyHint":                    "must be a mapping",
	} {
		_, err := Parse("p.yaml", []byte("version: 1\nrules: [{name: a, "+rule+"}]"))
		assert.ErrorContains(t, err, expected)
	}
}

func TestPinsAreEnforcedByDefault(t *testing.T) {
	for text, expected := range map[string]bool{"": true, "pinning: enforce": true, "pinning: Warn": false, "mode: observe": false} {
		p, err := Parse("p.yaml", []byte("version: 1\n"+text))
		require.NoError(t, err)
		assert.Equal(t, expected, p.EnforcesPins(), text)
		assert.False(t, p.UsesAnnotations())
	}
}
