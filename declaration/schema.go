package declaration

import (
	"encoding/json"
	"encoding/json/jsontext"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/lazyregexp"
)

const (
	maxBindingCount = 256
	maxKindLength   = 128
	maxTimeoutMs    = 3_600_000
)

var (
	namePattern         = lazyregexp.New(`^[a-z][a-z0-9_-]{0,63}$`)
	kindPattern         = lazyregexp.New(`^[a-z][a-z0-9_-]*(\.[a-z][a-z0-9_-]*)+$`)
	documentIDPattern   = lazyregexp.New(`^[a-z0-9][a-z0-9._-]{0,63}$`)
	hostNamePattern     = lazyregexp.New(`^[a-z0-9_-]{1,64}$`)
	extensionKeyPattern = lazyregexp.New(`^[a-z][a-z0-9_]*$`)
	versionPattern      = lazyregexp.New(`^agent-hooks-declaration/[0-9]+\.[0-9]+$`)
)

// A validator checks a parsed document against the schema of one version.
type validator struct {
	// isOpen means that unknown members are deleted and unknown enum values pass, as in 0.8.
	isOpen           bool
	unknown, invalid findings
}

// A check validates the value at pointer, and adds its findings to v.
type check func(v *validator, pointer string, value any)

// members maps each member of an object to its check.
type members map[string]check

// newDocumentCheck returns the schema of a document under spec.
func newDocumentCheck(spec interlock.Spec) check {
	name := allowNull(expectPattern(namePattern()))
	timeout := allowNull(expectInteger(maxTimeoutMs))
	point := expectEnum(allPoints...)

	composition := members{"profile": expectEnum(slices.Sorted(maps.Keys(knobs))...)}
	profiles := members{}
	for profile, k := range knobs {
		support := members{}
		if k.name != "" {
			composition[k.name] = expectEnum(k.values...)
			support[k.name] = expectSet(expectEnum(k.values...), 1, maxDocumentSize)
		}
		profiles[profile] = expectObject(support)
	}
	configuration := members{
		"mode":              expectEnum("enforce", modeEvaluateOnly),
		"composition":       expectObject(composition),
		"identity_provider": allowNull(checkProviderName),
		"approval":          expectObject(members{"resolver": name, "redactor": name}),
		"posture":           expectObject(members{"tool_seam_host_error": expectEnum(postureContinue, postureTerminate)}),
		"timeouts":          expectObject(members{"interceptor_ms": timeout, "approval_resolver_ms": timeout}),
		"records":           expectObject(members{"max_buffered": allowNull(expectInteger(maxSafeInteger))}),
	}
	surface := members{
		"interception_points": expectSet(point, len(requiredPoints), len(allPoints)),
		"capabilities":        expectSet(expectEnum(allCapabilities...), 0, maxDocumentSize),
		"profiles":            expectObject(profiles),
		"buffered_output":     checkBoolean,
		"exposure_bound":      expectString(1, maxDetailLength),
	}
	binding := members{
		"id":         expectPattern(namePattern()),
		"kind":       checkKind,
		"config":     acceptAny,
		"at":         expectSet(point, 1, maxDocumentSize),
		"timeout_ms": timeout,
	}
	root := members{
		"$schema":       expectString(0, maxDocumentSize),
		"spec":          acceptAny, // selectSpec has checked it
		"id":            expectPattern(documentIDPattern()),
		"host":          expectObject(members{"name": expectPattern(hostNamePattern()), "version": expectString(1, 64)}, "name"),
		"configuration": expectObject(configuration),
		"surface":       expectAll(expectObject(surface), checkExposureBound),
		"bindings":      expectArray(expectObject(binding, "id", "kind"), 0, maxBindingCount),
		"extensions":    checkExtensions,
	}
	if spec == interlock.Spec01 {
		root["declaration"] = acceptAny // selectSpec has checked it
		surface["declaration_versions"] = expectSet(expectPattern(versionPattern()), 1, maxDocumentSize)
	} else {
		onError := expectEnum(onErrorDeny, onErrorContinue)
		configuration["failure"] = expectObject(members{"on_error": onError})
		binding["on_error"] = onError
	}
	return expectObject(root, "bindings")
}

func appendToken(pointer, token string) string {
	return string(jsontext.Pointer(pointer).AppendToken(token))
}

func acceptAny(*validator, string, any) {}

func allowNull(checkValue check) check {
	return func(v *validator, pointer string, value any) {
		if value != nil {
			checkValue(v, pointer, value)
		}
	}
}

func expectAll(checks ...check) check {
	return func(v *validator, pointer string, value any) {
		for _, checkValue := range checks {
			checkValue(v, pointer, value)
		}
	}
}

func expectObject(known members, required ...string) check {
	return func(v *validator, pointer string, value any) {
		object, ok := value.(map[string]any)
		if !ok {
			v.invalid.addf(pointer, "expected an object")
			return
		}
		for _, name := range slices.Sorted(maps.Keys(object)) {
			checkMember, isKnown := known[name]
			if isKnown {
				checkMember(v, appendToken(pointer, name), object[name])
				continue
			}
			v.unknown.addf(appendToken(pointer, name), "unknown member")
			delete(object, name)
		}
		for _, name := range required {
			if _, isPresent := object[name]; !isPresent {
				v.invalid.addf(appendToken(pointer, name), "the member is required")
			}
		}
	}
}

func expectArray(checkElement check, minCount, maxCount int) check {
	return func(v *validator, pointer string, value any) {
		elements, ok := value.([]any)
		switch {
		case !ok:
			v.invalid.addf(pointer, "expected an array")
		case len(elements) < minCount:
			v.invalid.addf(pointer, "expected at least %d elements, got %d", minCount, len(elements))
		case len(elements) > maxCount:
			v.invalid.addf(pointer, "expected at most %d elements, got %d", maxCount, len(elements))
		}
		for index, element := range elements {
			checkElement(v, appendToken(pointer, strconv.Itoa(index)), element)
		}
	}
}

// expectSet checks an array of distinct strings.
func expectSet(checkElement check, minCount, maxCount int) check {
	return expectAll(expectArray(checkElement, minCount, maxCount), checkDistinct)
}

func checkDistinct(v *validator, pointer string, value any) {
	elements, _ := value.([]any)
	seen := map[string]bool{}
	for index, element := range elements {
		text, ok := element.(string)
		if !ok {
			continue
		}
		if seen[text] {
			v.invalid.addf(appendToken(pointer, strconv.Itoa(index)), "duplicate element")
		}
		seen[text] = true
	}
}

func expectEnum[Value ~string](values ...Value) check {
	return func(v *validator, pointer string, value any) {
		text, ok := value.(string)
		if !ok || !v.isOpen && !slices.Contains(values, Value(text)) {
			v.invalid.addf(pointer, "expected one of %q", values)
		}
	}
}

func expectPattern(pattern *regexp.Regexp) check {
	return func(v *validator, pointer string, value any) {
		text, ok := value.(string)
		if !ok || !pattern.MatchString(text) {
			v.invalid.addf(pointer, "expected a string that matches %s", pattern)
		}
	}
}

func expectString(minLength, maxLength int) check {
	return func(v *validator, pointer string, value any) {
		text, ok := value.(string)
		length := utf8.RuneCountInString(text)
		if !ok || length < minLength || length > maxLength {
			v.invalid.addf(pointer, "expected a string of %d to %d characters", minLength, maxLength)
		}
	}
}

func expectInteger(maxValue int64) check {
	return func(v *validator, pointer string, value any) {
		literal, ok := value.(json.Number)
		if ok && isUnsafeInteger(string(literal)) {
			return // scanTokens has reported it
		}
		integer, err := literal.Int64()
		if err != nil || integer < 1 || integer > maxValue {
			v.invalid.addf(pointer, "expected null or an integer from 1 to %d, without a fraction or an exponent", maxValue)
		}
	}
}

func checkBoolean(v *validator, pointer string, value any) {
	if _, ok := value.(bool); !ok {
		v.invalid.addf(pointer, "expected true or false")
	}
}

func isValidKind(kind string) bool {
	return len(kind) <= maxKindLength && kindPattern().MatchString(kind)
}

func checkKind(v *validator, pointer string, value any) {
	kind, _ := value.(string)
	if !isValidKind(kind) {
		v.invalid.addf(pointer, "expected a string of at most %d characters that matches %s", maxKindLength, kindPattern())
	}
}

func checkProviderName(v *validator, pointer string, value any) {
	name, _ := value.(string)
	isCustom := namePattern().MatchString(name) && !strings.HasPrefix(name, "jcs")
	if name != defaultProviderName && !isCustom {
		v.invalid.addf(pointer, `expected null, %q, or a name that matches %s and does not start with "jcs"`, defaultProviderName, namePattern())
	}
}

func checkExposureBound(v *validator, pointer string, value any) {
	surface, _ := value.(map[string]any)
	_, hasBound := surface["exposure_bound"]
	isUnbuffered := surface["buffered_output"] == any(false)
	if hasBound != isUnbuffered {
		v.invalid.addf(pointer+"/exposure_bound", "the member must be present if and only if buffered_output is false")
	}
}

func checkExtensions(v *validator, pointer string, value any) {
	extensions, ok := value.(map[string]any)
	if !ok {
		v.invalid.addf(pointer, "expected an object")
	}
	for _, key := range slices.Sorted(maps.Keys(extensions)) {
		if !extensionKeyPattern().MatchString(key) {
			v.invalid.addf(appendToken(pointer, key), "expected a key that matches %s", extensionKeyPattern())
		}
	}
}
