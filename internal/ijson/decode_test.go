package ijson_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/interlock/interlock/internal/ijson"
)

// aliased decodes itself in the usual way, through encoding/json.
type aliased struct {
	Path string `json:"path"`
	Note string
}

func (a *aliased) UnmarshalJSON(text []byte) error {
	type withoutMethods aliased
	return json.Unmarshal(text, (*withoutMethods)(a))
}

type toolArgs struct {
	*Promoted
	Path    string `json:"path"`
	Task    string `json:"task"`
	Bare    int8
	Number  json.Number          `json:"number"`
	Quoted  json.Number          `json:"quoted,string"`
	When    time.Time            `json:"when"`
	Raw     json.RawMessage      `json:"raw"`
	Any     any                  `json:"any"`
	Next    *toolArgs            `json:"next"`
	List    []toolArgs           `json:"list"`
	ByName  map[string]*toolArgs `json:"by_name"`
	Aliased aliased              `json:"aliased"`
	Skipped string               `json:"-"`
}

// invalidTags has a tag option that encoding/json ignores.
type invalidTags struct {
	List []int `json:"list,string"` //nolint:staticcheck // the invalid option under test
	N    int   `json:"n"`
}

func requireDecodesLikeStandardLibrary(t *testing.T, text string, typ reflect.Type) {
	t.Helper()
	expected, actual := reflect.New(typ).Interface(), reflect.New(typ).Interface()
	require.NoError(t, json.Unmarshal([]byte(text), expected), text)
	require.NoError(t, ijson.Decode(text, actual), text)
	require.Equal(t, expected, actual, text)
}

func TestDecodeStoresWhatEncodingJSONStores(t *testing.T) {
	type bothCases struct{ A, a, Aa, AA int } //nolint:unused // a must not be filled
	for _, c := range []struct {
		text string
		into any
	}{
		{`null`, toolArgs{}},
		{` { "p\u0061th" : "a", "Bare":1, "inner":"b", "unknown":{"PATH":1}, "pa_th":1, "skipped":1 } `, toolArgs{}},
		{`{"number":12345678901234567890.0,"quoted":"1","when":"2026-01-02T03:04:05Z"}`, toolArgs{}},
		{`{"number":"1","next":{"number":null},"list":[{},null],"by_name":{"PATH":null}}`, toolArgs{}},
		{`{"raw":{"PATH": 1},"any":{"PATH":[1]},"aliased":{"path":"a","note":"b"}}`, toolArgs{}},
		{`{"list":[1],"n":2}`, invalidTags{}},
		{`{"Aa":1,"AA":2}`, bothCases{}},
		{`{"a":1,"A":2}`, map[string]json.Number{}},
		{`{"a":1,"x":2}`, map[json.Number]int{}},
		{`[1,2,3]`, [2]int{}},
	} {
		requireDecodesLikeStandardLibrary(t, c.text, reflect.TypeOf(c.into))
	}
}

func TestDecodeAgreesWithEncodingJSON(t *testing.T) {
	structs := rapid.Make[everyField]()
	for seed := range 300 {
		text, err := json.Marshal(structs.Example(seed))
		require.NoError(t, err)
		requireDecodesLikeStandardLibrary(t, string(text), reflect.TypeFor[everyField]())
		requireDecodesLikeStandardLibrary(t, string(text), reflect.TypeFor[any]())
	}
}

func TestDecodeRejections(t *testing.T) {
	var boxed any = &toolArgs{}
	for _, c := range []struct {
		text          string
		into          any
		path, message string
	}{
		{`{"PATH":"hunter2"}`, &toolArgs{}, ".PATH", `spell it "path"`},
		{`{"path":"a","Path":"hunter2"}`, &toolArgs{}, ".Path", `spell it "path"`},
		{`{"\u0050ath":null}`, &toolArgs{}, ".Path", `spell it "path"`},
		{`{"taſ\u212a":"hunter2"}`, &toolArgs{}, "[\"taſ\u212a\"]", `spell it "task"`},
		{`{"bare":1}`, &toolArgs{}, ".bare", `spell it "Bare"`},
		{`{"Inner":"hunter2"}`, &toolArgs{}, ".Inner", `spell it "inner"`},
		{`{"x":[{}],"next":{"list":[{},{"by_name":{"k":{"Task":1}}}]}}`, &toolArgs{}, ".next.list[1].by_name.k.Task", "case"},
		{`{"aliased":{"PATH":"hunter2"}}`, &toolArgs{}, ".aliased.PATH", "case"},
		{`{"any":{"PATH":1}}`, &toolArgs{Any: &toolArgs{}}, ".any.PATH", "case"},
		{`{"PATH":1}`, &boxed, ".PATH", "case"},
		{`[{"PATH":1}]`, &[1]*toolArgs{}, "[0].PATH", "case"},
		{`{"k":[{"PATH":1}]}`, &map[string][]toolArgs{}, ".k[0].PATH", "case"},

		{`"hunter2"`, &toolArgs{}, "", "toolArgs"},
		{`{"Bare":"hunter2"}`, &toolArgs{}, ".Bare", "int8"},
		{`{"list":[{}, {"Bare": 4242}]}`, &toolArgs{}, ".list[1].Bare", "int8"},
		{`{"list":[{},4242]}`, &toolArgs{}, ".list[1]", "toolArgs"},
		{`{"path":["hunter2"]}`, &toolArgs{}, ".path", "string"},
		{`{"list":{"a":"hunter2"}}`, &toolArgs{}, ".list", "[]"},
		{`{"Bare":{"a":"hunter2"}}`, &toolArgs{}, ".Bare", "int8"},
		{`{"next":{"when":"hunter2"}}`, &toolArgs{}, ".next.when", "time.Time"},
		{`{"next":{"number":"hunter2"}}`, &toolArgs{}, ".next.number", "Number"},
		{`{"next":{"aliased":{"path":4242}}}`, &toolArgs{}, ".next.aliased", "aliased"},
		{`{"list":[1],"n":"hunter2"}`, &invalidTags{}, ".n", "int"},
		{`{}`, toolArgs{}, "", "pointer"},
		{`{}`, nil, "", "pointer"},
	} {
		t.Run(c.text, func(t *testing.T) {
			var actual *ijson.Error
			require.ErrorAs(t, ijson.Decode(c.text, c.into), &actual)
			assert.Equal(t, c.path, actual.Path)
			assert.Contains(t, actual.Message, c.message)
			assert.NotRegexp(t, "hunter2|4242", actual.Error())
		})
	}
}
