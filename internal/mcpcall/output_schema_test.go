package mcpcall

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPreservesValidity(t *testing.T) {
	const email, masked = `"ann@mail.test"`, `"[REDACTED:email]"`
	wrap := func(value string) string { return `{"id":1,"a":` + value + `}` }
	for _, c := range []struct {
		name, schema, original, rewritten string
		expected                          bool
	}{
		{"string", `{"type":"string"}`, email, masked, true},
		{"number", `{"type":"number"}`, `123456`, masked, false},
		{"integer", `{"type":"integer"}`, `1`, `1.5`, false},
		{"number or string", `{"type":["number","string"]}`, `123456`, masked, true},
		{"untyped", `{"description":"any"}`, `123456`, masked, true},
		{"format", `{"type":"string","format":"email"}`, email, masked, false},
		{"password format", `{"type":"string","format":"password"}`, email, masked, true},
		{"violated pattern", `{"pattern":"@"}`, email, masked, false},
		{"satisfied pattern", `{"pattern":"^\\S+$"}`, email, masked, true},
		{"ECMAScript pattern", `{"pattern":"^(?!\\.)"}`, email, masked, false},
		{"maxLength", `{"maxLength":15}`, email, masked, false},
		{"minLength", `{"minLength":1}`, email, masked, true},
		{"enum", `{"enum":[` + email + `]}`, email, masked, false},
		{"const", `{"const":` + email + `}`, email, masked, false},
		{"satisfied minimum", `{"minimum":0}`, `9`, `0`, true},
		{"violated minimum", `{"exclusiveMinimum":0}`, `9`, `0`, false},
		{"optional", `{"anyOf":[{"type":"string"},{"type":"null"}]}`, email, masked, true},
		{"optional number", `{"anyOf":[{"type":"number"},{"type":"null"}]}`, `123456`, masked, false},
		{"second alternative", `{"oneOf":[{"type":"string"},{"pattern":"RED"}]}`, email, masked, false},
		{"negation", `{"not":{"pattern":"RED"}}`, email, masked, false},
		{"property", `{"properties":{"a":{"type":"number"}}}`, wrap(`123456`), wrap(masked), false},
		{"unchanged property", `{"properties":{"id":{"multipleOf":1,"pattern":"(?!x)"}}}`, wrap(email), wrap(masked), true},
		{"additionalProperties", `{"additionalProperties":{"type":"number"}}`, wrap(`123456`), wrap(masked), false},
		{"patternProperties", `{"patternProperties":{"^a":{"type":"number"}}}`, wrap(`123456`), wrap(masked), false},
		{"reference", `{"$ref":"#/$defs/a~1b","$defs":{"a/b":{"type":"string"}}}`, email, masked, true},
		{"violated reference", `{"$ref":"#/allOf/0/$defs/n","allOf":[{"$defs":{"n":{"type":"number"}}}]}`, `123456`, masked, false},
		{"external reference", `{"$ref":"other.json"}`, email, masked, false},
		{"reference cycle", `{"anyOf":[{"$ref":"#"},{"$ref":"#"}]}`, email, masked, false},
		{"items", `{"items":{"type":"number"}}`, `[1,123456]`, `[1,` + masked + `]`, false},
		{"prefixItems", `{"prefixItems":[{"type":"string"}],"items":{"type":"number"}}`, `[` + email + `,1]`, `[` + masked + `,1]`, true},
		{"draft 7 tuple", `{"items":[{"type":"number"}]}`, `[123456]`, `[` + masked + `]`, false},
		{"uniqueItems", `{"uniqueItems":true}`, `[` + email + `,"b@mail.test"]`, `[` + masked + `,` + masked + `]`, false},
		{"minItems", `{"minItems":2}`, `[1,2]`, `[1]`, false},
		{"masked key of a map", `{"additionalProperties":{"type":"number"},"propertyNames":{"type":"string"}}`, `{` + email + `:1}`, `{` + masked + `:1}`, true},
		{"propertyNames", `{"propertyNames":{"format":"email"}}`, `{` + email + `:1}`, `{` + masked + `:1}`, false},
		{"masked property", `{"properties":{` + email + `:{}},"additionalProperties":false}`, `{` + email + `:1}`, `{` + masked + `:1}`, false},
		{"removed required member", `{"required":["a"]}`, wrap(email), `{"id":1}`, false},
		{"removed optional member", `{"required":["id"]}`, wrap(email), `{"id":1}`, true},
		{"added member", `{"additionalProperties":false}`, `{}`, `{"a":1}`, false},
	} {
		assert.Equal(t, c.expected, preservesValidity(c.schema, c.original, c.rewritten), c.name)
	}
}

func TestExponentialAlternativesAreAbandoned(t *testing.T) {
	const branch = `{"items":{"$ref":"#"}}`
	nest := func(value string) string { return strings.Repeat("[", 60) + value + strings.Repeat("]", 60) }
	assert.False(t, preservesValidity(`{"anyOf":[`+branch+`,`+branch+`]}`, nest(`"a"`), nest(`"b"`)))
	assert.True(t, preservesValidity(branch, nest(`"a"`), nest(`"b"`)))
}

func TestEnforceOutputSchema(t *testing.T) {
	const original = `{"content":[],"structuredContent":{"password":123456}}`
	const masked = `{"password":"[REDACTED:password]"}`
	getSchema := func() string { return `{"properties":{"password":{"type":"number"}}}` }
	message := formatTextBlock(schemaMismatchMessage)

	rewritten := `{"content":[],"structuredContent":` + masked + `,"_meta":{"a":1}}`
	assert.JSONEq(t, `{"content":[`+message+`,`+formatTextBlock(masked)+`],"isError":true,"_meta":{"a":1}}`, EnforceOutputSchema(original, rewritten, getSchema))
	assert.Equal(t, rewritten, EnforceOutputSchema(original, rewritten, func() string { return "" }), "no schema")
	assert.Equal(t, original, EnforceOutputSchema(original, original, nil), "the schema is not read")

	indented, err := json.MarshalIndent(json.RawMessage(masked), "", " ")
	require.NoError(t, err)
	block := formatTextBlock(string(indented))
	actual := EnforceOutputSchema(original, `{"content":[`+block+`],"isError":false,"structuredContent":`+masked+`}`, getSchema)
	assert.Equal(t, `{"content":[`+message+`,`+block+`],"isError":true}`, actual, "the text is not repeated")

	assert.Equal(t, `{"content":[`+message+`],"isError":true}`, EnforceOutputSchema(original, `{"content":[]}`, getSchema), "removed content")
}

func TestFindOutputSchemaReadsEachPageOnce(t *testing.T) {
	pages := map[string]string{
		"":  `{"tools":[{"name":"a"}],"nextCursor":"2"}`,
		"2": `{"tools":[{"name":"b","outputSchema":{"type":"object"}}],"nextCursor":"2"}`,
	}
	listPage := func(cursor string) string { return pages[cursor] }
	assert.Equal(t, `{"type":"object"}`, FindOutputSchema("b", listPage))
	assert.Empty(t, FindOutputSchema("a", listPage))
	assert.Empty(t, FindOutputSchema("c", listPage))
}
