package approval

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/internal/ijson"
)

var errUnmatchedPlaceholder = errors.New("approval: a placeholder in the edit matches no single value of the call")

var getPlaceholderPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[REDACTED:[\w-]+(?::\d+)?\]`)
})

// RestoreEdit returns r.Edit, with the values of req's call in place of the masked
// ones that the approver left untouched. [Queue.Resolve] calls it; a resolver that
// applies the edit itself must too. The result must not be stored or shown.
func (q *Queue) RestoreEdit(r Request, req interlock.ApprovalRequest) (interlock.Value, error) {
	if !r.Masked && !detect.HasPlaceholder(r.Edit.String()) {
		return r.Edit, nil
	}
	shown := q.mask.And(req.Masker).Value(req.Context.Target())
	restored, err := restoreValue(r.Edit.String(), shown.String(), req.Unredacted().Target().String())
	if err != nil {
		return interlock.Value{}, err
	}
	return interlock.NewValue(json.RawMessage(restored))
}

// restoreValue returns edit with each part that equals its counterpart in shown
// replaced by that in actual. All three are checked JSON, and shown is the masked form
// of actual; both are empty for a value that the edit added. It fails if a placeholder
// has no counterpart.
func restoreValue(edit, shown, actual string) (string, error) {
	hasPlaceholder := detect.HasPlaceholder(edit)
	if shown == actual && !hasPlaceholder {
		return edit, nil
	}
	if actual != "" && isSameValue(edit, shown) {
		return actual, nil
	}
	kind := ijson.Kind(edit)
	isSameKind := kind == ijson.Kind(shown) && kind == ijson.Kind(actual)
	switch {
	case isSameKind && kind == '{':
		return restoreObject(edit, shown, actual)
	case isSameKind && kind == '[':
		return restoreArray(edit, shown, actual)
	case !hasPlaceholder:
		return edit, nil
	case isSameKind && kind == '"':
		return restoreString(ijson.Unquote(edit), ijson.Unquote(shown), ijson.Unquote(actual))
	}
	return "", errUnmatchedPlaceholder
}

// restoreObject matches members by key. A masked key is matched only if it is the object's only one.
func restoreObject(edit, shown, actual string) (string, error) {
	shownMembers, actualMembers := collectMembers(shown), collectMembers(actual)
	var members []string
	for key, value := range ijson.Members(edit) {
		actualKey := key
		_, isShown := shownMembers[key]
		_, isActual := actualMembers[key]
		if getPlaceholderPattern().MatchString(key) && (!isShown || !isActual) {
			hiddenKeys := listMissingKeys(actualMembers, shownMembers)
			if !isShown || len(hiddenKeys) != 1 {
				return "", errUnmatchedPlaceholder
			}
			actualKey = hiddenKeys[0]
		}
		restored, err := restoreValue(value, shownMembers[key], actualMembers[actualKey])
		if err != nil {
			return "", err
		}
		members = append(members, ijson.Quote(actualKey)+":"+restored)
	}
	return "{" + strings.Join(members, ",") + "}", nil
}

func collectMembers(object string) map[string]string {
	members := map[string]string{}
	for key, value := range ijson.Members(object) {
		members[key] = value
	}
	return members
}

// listMissingKeys returns the keys of members that other lacks.
func listMissingKeys(members, other map[string]string) (keys []string) {
	for key := range members {
		if _, found := other[key]; !found {
			keys = append(keys, key)
		}
	}
	return keys
}

// restoreArray matches equal elements in order, if edit and shown have equally many of
// them. It matches any other element by index, if the array's length is unchanged.
func restoreArray(edit, shown, actual string) (string, error) {
	elements := slices.Collect(ijson.Elements(edit))
	shownElements, actualElements := slices.Collect(ijson.Elements(shown)), slices.Collect(ijson.Elements(actual))
	if len(shownElements) != len(actualElements) { // a redactor removed some, so none has a known counterpart
		shownElements = nil
	}
	sources := slices.Repeat([]int{-1}, len(elements))
	shownIndexes := groupIndexesByValue(shownElements)
	for value, indexes := range groupIndexesByValue(elements) {
		for occurrence, index := range indexes {
			if len(indexes) == len(shownIndexes[value]) {
				sources[index] = shownIndexes[value][occurrence]
			} else if len(elements) == len(shownElements) {
				sources[index] = index
			}
		}
	}
	for index, source := range sources {
		var shownElement, actualElement string
		if source >= 0 {
			shownElement, actualElement = shownElements[source], actualElements[source]
		}
		restored, err := restoreValue(elements[index], shownElement, actualElement)
		if err != nil {
			return "", err
		}
		elements[index] = restored
	}
	return "[" + strings.Join(elements, ",") + "]", nil
}

// groupIndexesByValue maps the canonical form of each element to its indexes.
func groupIndexesByValue(elements []string) map[string][]int {
	indexes := map[string][]int{}
	for index, element := range elements {
		value := canonicalizeValue(element)
		indexes[value] = append(indexes[value], index)
	}
	return indexes
}

// restoreString takes decoded strings and returns a JSON string. edit must have the
// placeholders of shown, in the same order.
func restoreString(edit, shown, actual string) (string, error) {
	pattern := getPlaceholderPattern()
	placeholders := pattern.FindAllString(edit, -1)
	if len(placeholders) == 0 || !slices.Equal(placeholders, pattern.FindAllString(shown, -1)) {
		return "", errUnmatchedPlaceholder
	}
	if shown == actual {
		return ijson.Quote(edit), nil
	}
	hidden, isUnique := extractHiddenValues(pattern.Split(shown, -1), actual)
	if !isUnique {
		return "", errUnmatchedPlaceholder
	}
	var restored strings.Builder
	for index, literal := range pattern.Split(edit, -1) {
		restored.WriteString(literal)
		if index < len(hidden) {
			restored.WriteString(hidden[index])
		}
	}
	return ijson.Quote(restored.String()), nil
}

// extractHiddenValues returns the parts of actual that lie between the two or more
// literals. It reports false unless actual can be divided in exactly one way.
func extractHiddenValues(literals []string, actual string) (hidden []string, isUnique bool) {
	text, hasPrefix := strings.CutPrefix(actual, literals[0])
	text, hasSuffix := strings.CutSuffix(text, literals[len(literals)-1])
	if !hasPrefix || !hasSuffix {
		return nil, false
	}
	separators := literals[1 : len(literals)-1]
	rest := text
	for _, separator := range separators {
		value, after, found := strings.Cut(rest, separator)
		if !found {
			return nil, false
		}
		hidden, rest = append(hidden, value), after
	}
	hidden = append(hidden, rest)
	// The division is unique if matching from the right gives the same one.
	for index, separator := range slices.Backward(separators) {
		before, value, _ := strings.CutLast(text, separator)
		if value != hidden[index+1] {
			return nil, false
		}
		text = before
	}
	return hidden, true
}

// canonicalizeValue returns the canonical form of JSON text, or text itself if it has none.
func canonicalizeValue(text string) string {
	canonical, _, err := ijson.AppendCanonical(nil, text, ijson.Exact)
	if err != nil {
		return text
	}
	return string(canonical)
}

func isSameValue(a, b string) bool { return a == b || canonicalizeValue(a) == canonicalizeValue(b) }
