package policy

import (
	"maps"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

func TestSchemaAgreesWithLoader(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("interlock.schema.json")
	require.NoError(t, err)
	keys := func(s *jsonschema.Schema) []string { return slices.Collect(maps.Keys(s.Properties)) }
	assert.ElementsMatch(t, policyKeys, keys(schema))
	for section, expected := range map[string][]string{"rules": ruleKeys, "limits": limitKeys, "tests": testKeys} {
		assert.ElementsMatch(t, expected, keys(schema.Properties[section].Items2020.Ref), section)
	}

	assertAgreement := func(text string, valid bool) {
		var instance any
		require.NoError(t, yaml.Load([]byte(text), &instance))
		err := schema.Validate(instance)
		assert.Equal(t, valid, err == nil, "schema: %s\n%v", text, err)
		_, err = Parse("p.yaml", []byte(text))
		assert.Equal(t, valid, err == nil, "loader: %s\n%v", text, err)
	}
	for _, text := range readDocumentedPolicies(t) {
		assertAgreement(text, true)
	}
	assertAgreement("version: 2", false)
	assertAgreement("default: deny", false)
	for _, text := range []string{
		"default: warn", "mode: on", "redact:", "rulez: []",
		"rules: [{name: a}]", "rules: [{action: deny}]", "rules: [{name: a, action: allow}]",
		"rules: [{name: a, action: deny, tools: []}]", "rules: [{name: a, action: deny, set: {a: 1}}]",
		"rules: [{name: a, set: {}}]", "rules: [{name: a, action: deny, approvers: 2}]",
		"rules: [{name: a, action: deny, queue_only: true}]",
		"rules: [{name: a, action: deny, arguments: x}]",
		"pinning: off", "rules: [{name: a, action: allow, tools: a, annotations: {readOnlyHint: true}}]",
		"rules: [{name: a, action: deny, annotations: {}}]", "rules: [{name: a, action: deny, annotations: {readOnly: true}}]",
		"limits: [{name: a}]", "limits: [{name: a, depth: 0}]", "limits: [{name: a, max: -1}]",
		"limits: [{name: a, max: 1, depth: 1}]", "limits: [{name: a, max: 1, window: 1y}]",
		"limits: [{name: a, max: 1, lease: 1m}]", "limits: [{name: a, max_per_call: 1}]",
		"tests: [{tool: a}]", "tests: [{tool: a, expect: warn}]", "tests: [{tool: a, expect: deny, args: 1}]",
	} {
		assertAgreement("version: 1\n"+text, false)
	}
}
