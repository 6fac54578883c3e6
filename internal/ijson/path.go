package ijson

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A Path addresses one value within a target. The zero Path is the target itself.
type Path struct{ steps []segment }

// ErrRoot is the error for a path that does not start at the target.
var ErrRoot = errors.New("the path must start with $target")

// ParsePath reads "$target" or "$policy_target" followed by any number of
// .name, [index] and ["name"], where a name is ASCII letters, digits, "_" and
// "-". Its errors never quote s.
func ParsePath(s string) (Path, error) {
	rest, ok := strings.CutPrefix(s, "$target")
	if !ok {
		rest, ok = strings.CutPrefix(s, "$policy_target")
	}
	if !ok || nameLen(rest) > 0 {
		return Path{}, ErrRoot
	}
	var p Path
	for rest != "" {
		step, size := readStep(rest)
		if size == 0 {
			return Path{}, fmt.Errorf(`the path is malformed at byte %d; expected .name, [index] or ["name"], with names of letters, digits, _ and -`, len(s)-len(rest))
		}
		p.steps, rest = append(p.steps, step), rest[size:]
	}
	return p, nil
}

// readStep reads the step that starts s. The size is 0 if there is none.
func readStep(s string) (step segment, size int) {
	switch {
	case s[0] == '.':
		if end := 1 + nameLen(s[1:]); end > 1 {
			return keySegment(s[1:end]), end
		}
	case strings.HasPrefix(s, `["`):
		if end := 2 + nameLen(s[2:]); end > 2 && strings.HasPrefix(s[end:], `"]`) {
			return keySegment(s[2:end]), end + 2
		}
	case s[0] == '[':
		if end := digitsEnd(s, 1); end > 1 && byteAt(s, end) == ']' {
			index, _ := strconv.Atoi(s[1:end]) // on overflow the largest int, which no array reaches
			return indexSegment(index), end + 1
		}
	}
	return segment{}, 0
}

// Splice returns checked text with the value at p replaced by value, and every
// other byte as it was. The value at p must exist. Keys match after decoding,
// and case counts. Splice checks neither value nor the depth of the result,
// and its errors quote nothing.
func Splice(text string, p Path, value string) (string, error) {
	if len(p.steps) == 0 {
		return Replace(text, strings.TrimSpace(text), value), nil
	}
	i := spaceEnd(text, 0)
	for n, step := range p.steps {
		var message string
		if step.index < 0 {
			i, message = findMember(text, i, step.key)
		} else {
			i, message = findElement(text, i, step.index)
		}
		if message != "" {
			return "", fmt.Errorf("step %d of the path %s; a transform only replaces a value that exists", n+1, message)
		}
	}
	return Replace(text, text[i:valueEnd(text, i)], value), nil
}

// findMember and findElement stop at the start of the value they find. Reading
// to its end at each step would make a deep path quadratic.
func findMember(text string, i int, key string) (value int, message string) {
	if byteAt(text, i) != '{' {
		return failed, "names a key of something that is not an object"
	}
	for i = firstItem(text, i, '{'); i != failed; i = nextItem(text, valueEnd(text, i)) {
		var name string
		name, i = readKey(text, i)
		if name == key {
			return i, ""
		}
	}
	return failed, "names a missing key"
}

func findElement(text string, i, index int) (value int, message string) {
	if byteAt(text, i) != '[' {
		return failed, "indexes something that is not an array"
	}
	for i = firstItem(text, i, '['); i != failed; i = nextItem(text, valueEnd(text, i)) {
		if index == 0 {
			return i, ""
		}
		index--
	}
	return failed, "indexes past the end of an array"
}
