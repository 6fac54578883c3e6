package ijson

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParsePathRejects(t *testing.T) {
	for _, s := range []string{"", "foo", "$.x", "$targetx", "$policy_target_", "$Target", " $target"} {
		_, err := ParsePath(s)
		assert.ErrorIs(t, err, ErrRoot, s)
	}
	for _, rest := range []string{".", "..a", " ", ".é", ".a b", "[", "[]", "[-1]", "[1", "[a]", `[""]`, `["a b"]`, `["a"`, `['a']`, "[0]a", ".*"} {
		_, err := ParsePath("$target.secret" + rest)
		require.ErrorContains(t, err, "malformed", rest)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestSplice(t *testing.T) {
	const text = ` {"a": [1.0, {"\u0062": "x\"]"} ], "A" : {"0":null}, "k_-9":-1e3} `
	splice := func(path string) (string, error) {
		p, err := ParsePath(path)
		require.NoError(t, err)
		return Splice(text, p, "NEW")
	}
	for path, old := range map[string]string{
		`$target`:             strings.TrimSpace(text),
		`$policy_target.a[0]`: `1.0`,
		`$target.a[01]`:       `{"\u0062": "x\"]"}`,
		`$target["a"][1].b`:   `"x\"]"`,
		`$target.A.0`:         `null`,
		`$target.k_-9`:        `-1e3`,
	} {
		actual, err := splice(path)
		require.NoError(t, err)
		assert.Equal(t, strings.Replace(text, old, "NEW", 1), actual)
	}
	for path, message := range map[string]string{
		`$target.secret`:                  "step 1 of the path names a missing key",
		`$target.a[1].B`:                  "step 3 of the path names a missing key",
		`$target.a[2]`:                    "past the end",
		`$target.a[18446744073709551616]`: "past the end",
		`$target.a.0`:                     "not an object",
		`$target.A[0]`:                    "not an array",
		`$target.a[1].b[0]`:               "not an array",
	} {
		_, err := splice(path)
		require.ErrorContains(t, err, message, path)
		assert.NotContains(t, err.Error(), "secret")
	}
}

// replaceDecoded is Splice on a decoded value.
func replaceDecoded(v any, steps []segment, with any) (_ any, ok bool) {
	if len(steps) == 0 {
		return with, true
	}
	step := steps[0]
	switch v := v.(type) {
	case map[string]any:
		if child, exists := v[step.key]; exists && step.index < 0 {
			v[step.key], ok = replaceDecoded(child, steps[1:], with)
		}
	case []any:
		if step.index >= 0 && step.index < len(v) {
			v[step.index], ok = replaceDecoded(v[step.index], steps[1:], with)
		}
	}
	return v, ok
}

func FuzzPath(f *testing.F) {
	f.Add(`$target.a[1]["b"]`, ` {"z":"}\\", "a": [[], {"\u0062": 1e2 }]} `)
	f.Add(`$policy_target[0][2]`, `[[true,{},"x"]]`)
	f.Add(`$target`, `null`)
	f.Add(`$.x`, `{"x":`)
	grammar := regexp.MustCompile(`^\$(policy_)?target(\.[\w-]+|\[\d+\]|\["[\w-]+"\])*$`)
	f.Fuzz(func(t *testing.T, path, text string) {
		p, err := ParsePath(path)
		require.Equal(t, grammar.MatchString(path), err == nil)
		if err != nil || Check(text, MaxDepth) != nil {
			return
		}
		actual, err := Splice(text, p, `"new"`)
		expected, exists := replaceDecoded(decodeWithStandardLibrary(t, text), p.steps, "new")
		require.Equal(t, exists, err == nil)
		if exists {
			require.NoError(t, Check(actual, MaxDepth))
			require.Equal(t, expected, decodeWithStandardLibrary(t, actual))
		}
	})
}
