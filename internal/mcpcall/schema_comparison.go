package mcpcall

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

// The limits of one comparison. They stop reference cycles, and alternatives
// that would take exponential time.
const (
	maxComparisonDepth = 512
	minComparisonCost  = 1 << 20 // bytes read
	maxReadsPerByte    = 128
)

// preservesValidity reports whether rewritten is certain to match the JSON Schema
// if original does. All three are checked JSON.
//
// It is not a validator: it evaluates only the keywords that apply to a rewritten
// part, and reports false where it cannot. So an ECMAScript pattern or a format
// elsewhere in the schema does not matter, although validators disagree about those.
func preservesValidity(schema, original, rewritten string) bool {
	c := schemaComparison{
		remainingCost: minComparisonCost + maxReadsPerByte*(len(original)+len(rewritten)),
		patterns:      patternCache{},
	}
	err := json.Unmarshal([]byte(schema), &c.root)
	return err == nil && c.isInvariant(c.root, original, rewritten)
}

// A schemaComparison is the state of one call of preservesValidity.
type schemaComparison struct {
	root          any
	depth         int
	remainingCost int
	patterns      patternCache
}

// isInvariant reports whether schema is certain to give original and rewritten
// the same result. That needs no knowledge of which alternative of anyOf, oneOf or if
// applies: a keyword with subschemas is invariant if each of them is.
func (c *schemaComparison) isInvariant(schema any, original, rewritten string) bool {
	keywords, isObject := schema.(map[string]any)
	if !isObject || original == rewritten {
		return true
	}
	c.remainingCost -= len(original) + len(rewritten) + len(keywords)
	if c.remainingCost < 0 || c.depth == maxComparisonDepth {
		return false
	}
	types, hasType := keywords["type"]
	if hasType && !matchesType(types, original) && !matchesType(types, rewritten) {
		return true
	}
	c.depth++
	defer func() { c.depth-- }()
	for keyword, operand := range keywords {
		if !c.isKeywordInvariant(keyword, operand, original, rewritten) {
			return false
		}
	}
	switch kind := ijson.Kind(original); {
	case kind != ijson.Kind(rewritten):
		return !isContainer(original) && !isContainer(rewritten) || !hasChildSchemas(keywords)
	case kind == '{':
		return c.areMembersInvariant(keywords, original, rewritten)
	case kind == '[':
		return c.areElementsInvariant(keywords, original, rewritten)
	}
	return true
}

func isContainer(value string) bool { return ijson.Kind(value) == '{' || ijson.Kind(value) == '[' }

// hasChildSchemas reports whether keywords constrain members or elements.
func hasChildSchemas(keywords map[string]any) bool {
	return len(selectOperands(keywords, "properties", "patternProperties", "additionalProperties", "unevaluatedProperties",
		"propertyNames", "items", "prefixItems", "unevaluatedItems", "contains")) > 0
}

// selectOperands returns the values of those of names that are in keywords.
func selectOperands(keywords map[string]any, names ...string) (operands []any) {
	for _, name := range names {
		if keywords[name] != nil {
			operands = append(operands, keywords[name])
		}
	}
	return operands
}

func (c *schemaComparison) areInvariant(schemas []any, original, rewritten string) bool {
	return !slices.ContainsFunc(schemas, func(schema any) bool { return !c.isInvariant(schema, original, rewritten) })
}

// isKeywordInvariant is isInvariant for one keyword. It ignores those for members and elements.
func (c *schemaComparison) isKeywordInvariant(keyword string, operand any, original, rewritten string) bool {
	switch keyword {
	case "$ref":
		target := c.resolveReference(operand)
		return target != nil && c.isInvariant(target, original, rewritten)
	case "$dynamicRef", "$recursiveRef":
		return false
	case "allOf", "anyOf", "oneOf":
		schemas, _ := operand.([]any)
		return c.areInvariant(schemas, original, rewritten)
	case "not", "if", "then", "else":
		return c.isInvariant(operand, original, rewritten)
	case "dependentSchemas", "dependentRequired", "dependencies":
		return slices.Equal(listKeys(original), listKeys(rewritten)) && c.areInvariant(listValues(operand), original, rewritten)
	}
	originalResult := evaluateAssertion(keyword, operand, original, c.patterns)
	return originalResult != unknown && originalResult == evaluateAssertion(keyword, operand, rewritten, c.patterns)
}

// listValues returns the values of a decoded object, or nil for any other value.
func listValues(operand any) []any {
	object, _ := operand.(map[string]any)
	return slices.Collect(maps.Values(object))
}

// resolveReference returns the schema that a JSON Pointer such as "#/$defs/user"
// refers to, or nil for any other reference.
func (c *schemaComparison) resolveReference(operand any) any {
	reference, _ := operand.(string)
	reference, err := url.PathUnescape(reference)
	tokens := strings.Split(reference, "/")
	if err != nil || tokens[0] != "#" {
		return nil
	}
	target := c.root
	for _, token := range tokens[1:] {
		switch parent := target.(type) {
		case map[string]any:
			target = parent[strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")]
		case []any:
			index, err := strconv.Atoi(token)
			if err != nil || index < 0 || index >= len(parent) {
				return nil
			}
			target = parent[index]
		default:
			return nil
		}
	}
	return target
}

// areMembersInvariant is isInvariant for the members of two objects. A removed
// member matters only to assertions such as required.
func (c *schemaComparison) areMembersInvariant(keywords map[string]any, original, rewritten string) bool {
	properties, _ := keywords["properties"].(map[string]any)
	patternSchemas := listValues(keywords["patternProperties"])
	for _, pair := range pairMembers(original, rewritten) {
		if pair.originalKey != pair.rewrittenKey {
			isNamed := properties[pair.originalKey] != nil || properties[pair.rewrittenKey] != nil || len(patternSchemas) > 0
			if isNamed || !c.isInvariant(keywords["propertyNames"], ijson.Quote(pair.originalKey), ijson.Quote(pair.rewrittenKey)) {
				return false
			}
		}
		if pair.original == pair.rewritten {
			continue
		}
		if pair.original == "" && keywords["propertyNames"] != nil {
			return false
		}
		schemas := selectOperands(properties, pair.originalKey)
		if schemas == nil {
			schemas = selectOperands(keywords, "additionalProperties", "unevaluatedProperties")
		}
		if !c.isChildInvariant(append(schemas, patternSchemas...), pair.original, pair.rewritten) {
			return false
		}
	}
	return true
}

// areElementsInvariant is isInvariant for the elements of two arrays, which pair by index.
func (c *schemaComparison) areElementsInvariant(keywords map[string]any, original, rewritten string) bool {
	tupleSchemas, isDraft7Tuple := keywords["items"].([]any)
	restSchemas := selectOperands(keywords, "additionalItems", "unevaluatedItems", "contains")
	if !isDraft7Tuple {
		tupleSchemas, _ = keywords["prefixItems"].([]any)
		restSchemas = selectOperands(keywords, "items", "unevaluatedItems", "contains")
	}
	originals := slices.Collect(ijson.Elements(original))
	index := 0
	for element := range ijson.Elements(rewritten) {
		schemas, originalElement := restSchemas, ""
		if index < len(tupleSchemas) {
			schemas = append(selectOperands(keywords, "contains"), tupleSchemas[index])
		}
		if index < len(originals) {
			originalElement = originals[index]
		}
		if !c.isChildInvariant(schemas, originalElement, element) {
			return false
		}
		index++
	}
	return index == len(originals) || keywords["contains"] == nil
}

// isChildInvariant is areInvariant for a member or an element. original is "" if it was added.
func (c *schemaComparison) isChildInvariant(schemas []any, original, rewritten string) bool {
	if original == "" {
		return len(schemas) == 0
	}
	return c.areInvariant(schemas, original, rewritten)
}
