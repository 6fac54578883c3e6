package mcpcall

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/interlock/interlock/internal/ijson"
)

// An assertionResult is the result of one JSON Schema keyword for one value.
type assertionResult int

const (
	unknown assertionResult = iota // validators disagree, or the keyword is not implemented
	satisfied
	violated
)

func newAssertionResult(isSatisfied bool) assertionResult {
	if isSatisfied {
		return satisfied
	}
	return violated
}

// evaluateAssertion evaluates a keyword without subschemas on the checked JSON
// value. Any other keyword, or one for another kind of value, is satisfied.
func evaluateAssertion(keyword string, operand any, value string, patterns patternCache) assertionResult {
	switch keyword {
	case "type":
		return newAssertionResult(matchesType(operand, value))
	case "const":
		return evaluateEnum([]any{operand}, value)
	case "enum":
		constants, _ := operand.([]any)
		return evaluateEnum(constants, value)
	}
	switch ijson.Kind(value) {
	case '"':
		return evaluateStringAssertion(keyword, operand, value, patterns)
	case '0':
		return evaluateNumberAssertion(keyword, operand, value)
	case '[':
		return evaluateArrayAssertion(keyword, operand, value)
	case '{':
		return evaluateObjectAssertion(keyword, operand, value)
	}
	return satisfied
}

// matchesType reports whether value has one of types, which is a name or a list of names.
func matchesType(types any, value string) bool {
	names, isList := types.([]any)
	if !isList {
		names = []any{types}
	}
	hasName := func(name any) bool { return slices.Contains(names, name) }
	switch ijson.Kind(value) {
	case '"':
		return hasName("string")
	case '0':
		number := parseNumber(value)
		return hasName("number") || hasName("integer") && number == math.Trunc(number)
	case '[':
		return hasName("array")
	case '{':
		return hasName("object")
	case 't':
		return hasName("boolean")
	}
	return hasName("null")
}

func parseNumber(value string) float64 {
	number, _ := strconv.ParseFloat(value, 64) // a checked number is in range
	return number
}

func evaluateEnum(constants []any, value string) assertionResult {
	var decoded any
	if json.Unmarshal([]byte(value), &decoded) != nil {
		return unknown
	}
	return newAssertionResult(slices.ContainsFunc(constants, func(constant any) bool { return reflect.DeepEqual(constant, decoded) }))
}

// evaluateBound evaluates a keyword such as minLength or exclusiveMaximum.
func evaluateBound(keyword string, operand any, actual float64) assertionResult {
	bound, isNumber := operand.(float64)
	if !isNumber {
		return unknown
	}
	switch keyword {
	case "exclusiveMinimum":
		return newAssertionResult(actual > bound)
	case "exclusiveMaximum":
		return newAssertionResult(actual < bound)
	case "minimum", "minLength", "minItems", "minProperties":
		return newAssertionResult(actual >= bound)
	}
	return newAssertionResult(actual <= bound)
}

// A patternCache holds compiled patterns, and nil for those that package regexp rejects.
type patternCache map[string]*regexp.Regexp

func evaluateStringAssertion(keyword string, operand any, value string, patterns patternCache) assertionResult {
	text, _ := operand.(string)
	switch keyword {
	case "minLength", "maxLength":
		return evaluateBound(keyword, operand, float64(utf8.RuneCountInString(ijson.Unquote(value))))
	case "format":
		if text != "password" && text != "binary" { // these two admit any string
			return unknown
		}
	case "pattern":
		pattern, isCached := patterns[text]
		if !isCached {
			pattern, _ = regexp.Compile(text)
			patterns[text] = pattern
		}
		if pattern == nil {
			return unknown
		}
		return newAssertionResult(pattern.MatchString(ijson.Unquote(value)))
	}
	return satisfied
}

func evaluateNumberAssertion(keyword string, operand any, value string) assertionResult {
	switch keyword {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return evaluateBound(keyword, operand, parseNumber(value))
	case "multipleOf", "format":
		return unknown
	}
	return satisfied
}

func evaluateArrayAssertion(keyword string, operand any, value string) assertionResult {
	switch {
	case keyword == "minItems" || keyword == "maxItems":
		return evaluateBound(keyword, operand, float64(len(slices.Collect(ijson.Elements(value)))))
	case keyword == "uniqueItems" && operand == true:
		seen := map[string]bool{}
		for element := range ijson.Elements(value) {
			canonical := canonicalize(element)
			if seen[canonical] {
				return violated
			}
			seen[canonical] = true
		}
	}
	return satisfied
}

func evaluateObjectAssertion(keyword string, operand any, value string) assertionResult {
	switch keyword {
	case "minProperties", "maxProperties":
		return evaluateBound(keyword, operand, float64(len(listKeys(value))))
	case "required":
		keys := listKeys(value)
		required, _ := operand.([]any)
		for _, element := range required {
			key, _ := element.(string)
			_, found := slices.BinarySearch(keys, key)
			if !found {
				return violated
			}
		}
	}
	return satisfied
}

// listKeys returns the sorted keys of a checked object, or nil for any other value.
func listKeys(object string) (keys []string) {
	for key := range ijson.Members(object) {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
