package ijson

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestKind(t *testing.T) {
	for text, expected := range map[string]byte{
		" {}": '{', "\n[]": '[', `""`: '"', "-1": '0', "7": '0', "true": 't', "false": 't', "null": 'n', "": 0, " \t": 0,
	} {
		assert.Equal(t, expected, Kind(text), text)
	}
}

func TestWalkYieldsRawValuesInOrder(t *testing.T) {
	const object = ` { "\u0073sn" : [ 1 , "]\\" ] , "b":1.0} `
	var actual []string
	for key, value := range Members(object) {
		actual = append(actual, key, value)
	}
	assert.Equal(t, []string{"ssn", `[ 1 , "]\\" ]`, "b", "1.0"}, actual)
	assert.Equal(t, []string{"1", `"]\\"`}, slices.Collect(Elements(actual[1])))
	assert.Equal(t, []string{"ssn", `]\`, "b"}, slices.Collect(Strings(object)))

	assert.Empty(t, slices.Collect(Elements(object)))
	for range Members(actual[1]) {
		t.Error("an array has no members")
	}
	assert.Equal(t, " a\n", Unquote(` " a\n" `))
	assert.Empty(t, Unquote("123"))
}

func TestValuesEndAtEveryAlignment(t *testing.T) {
	for _, tail := range []string{``, `\"`, `\\`, `\\\"]`, `}{`, `Y_y`} {
		for size := range 40 {
			literal := `"` + strings.Repeat("a", size) + tail + `"`
			expected := []string{literal, "[\n" + strings.Repeat(" ", size) + `{"k":[1.5e-3,true,null,` + literal + "]}]", "-0.25E+2"}
			require.Equal(t, expected, slices.Collect(Elements("["+strings.Join(expected, ",")+"]")))
		}
	}
}

func TestWalkStopsEarlyWithoutAllocating(t *testing.T) {
	var last string
	allocs := testing.AllocsPerRun(10, func() {
		for _, array := range Members(`{"a":[["é","x"],1],"b":[2]}`) {
			for element := range Elements(array) {
				for last = range Strings(element) {
					break
				}
				break
			}
			break
		}
	})
	assert.Equal(t, "é", last)
	assert.Zero(t, allocs)
}

// rebuildValue decodes text with the walking functions alone.
func rebuildValue(text string) any {
	switch Kind(text) {
	case '{':
		object := map[string]any{}
		for key, value := range Members(text) {
			object[key] = rebuildValue(value)
		}
		return object
	case '[':
		array := []any{}
		for value := range Elements(text) {
			array = append(array, rebuildValue(value))
		}
		return array
	case '"':
		return Unquote(text)
	case '0':
		return json.Number(text)
	case 't':
		return text == "true"
	}
	return nil
}

func TestWalkAgreesWithEncodingJSON(t *testing.T) {
	checkSeeded(t, 500, func(t *rapid.T) {
		text := " [" + generateJSON(3).Draw(t, "text") + "] "
		if Check(text, MaxDepth) == nil {
			require.Equal(t, decodeWithStandardLibrary(t, text), rebuildValue(text))
		}
	})
}

// FuzzWalk holds the readers of checked text to one another, and to Check.
func FuzzWalk(f *testing.F) {
	f.Add(` { "a\\" : [ 1.5 , "]" , { } , [ ] ] , "\u00e9" : { "b" : null } } `)
	f.Fuzz(func(t *testing.T, text string) {
		var parts func(text string) int
		parts = func(text string) int {
			var keys, values, wantKeys, wantValues []string
			size := Descend(text, func(key, rest string) int {
				size := parts(rest)
				keys, values = append(keys, key), append(values, rest[:size])
				return size
			})
			require.NoError(t, Check(text[:size], MaxDepth))
			for key, value := range Members(text[:size]) {
				wantKeys, wantValues = append(wantKeys, key), append(wantValues, value)
			}
			for value := range Elements(text[:size]) {
				wantKeys, wantValues = append(wantKeys, ""), append(wantValues, value)
			}
			require.Equal(t, wantKeys, keys)
			require.Equal(t, wantValues, values)
			return size
		}
		if Check(text, MaxDepth) == nil {
			require.Equal(t, len(text), spaceEnd(text, parts(text)))
		}
	})
}
