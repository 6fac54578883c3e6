package ijson_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/interlock/interlock/internal/ijson"
)

const sizeLimit = 1 << 20

type (
	jsonFunc      func() ([]byte, error)
	textMarshaler struct{ text string }
	namedString   string
	byPointer     struct{ N int }
	listNode      struct{ Next *listNode }
	selfPointer   *selfPointer
)

func (f jsonFunc) MarshalJSON() ([]byte, error)      { return f() }
func (p textMarshaler) MarshalText() ([]byte, error) { return []byte(p.text), nil }
func (*byPointer) MarshalJSON() ([]byte, error)      { return []byte(`"by pointer"`), nil }

func newJSONMarshaler(text string) jsonFunc {
	return func() ([]byte, error) { return []byte(text), nil }
}

type Promoted struct {
	Inner  string `json:"inner,omitempty"`
	Hidden int    `json:"count"`
}

// everyField has a field for each rule of encoding/json.
type everyField struct {
	*Promoted
	Count    int64             `json:"count"`
	Quoted   int               `json:"quoted,string"`
	Small    float32           `json:"small,omitzero"`
	Large    float64           `json:"large"`
	Text     string            `json:"text,omitempty"`
	Bytes    []byte            `json:"bytes"`
	Pair     [2]uint8          `json:"pair"`
	List     []*bool           `json:"list,omitempty"`
	ByName   map[string]string `json:"by_name"`
	ByNumber map[int8]Promoted `json:"by_number"`
	Wait     time.Duration
	Skipped  int `json:"-"`
}

// simpleFields has no embedded fields and only common tag options.
type simpleFields struct {
	Name    namedString `json:"name,omitempty"`
	Count   uint16      `json:",omitzero"`
	Ratio   float32     `json:"ratio,omitempty"`
	Flag    *bool       `json:"flag,omitempty"`
	Grid    [][]int8    `json:"grid,omitempty"`
	Zero    []string    `json:"zero,omitzero"`
	Bytes   []byte      `json:"bytes"`
	Inner   Promoted    `json:"inner,omitempty"`
	Labels  map[string]bool
	Method  byPointer
	Methods []byPointer
	Skipped int `json:"-"`
}

// wrapInArray nests v in a type that decoded JSON never has.
func wrapInArray(v any) any { return [1]any{v} }

func requireEncodesLikeStandardLibrary(t require.TestingT, v any) {
	var expected bytes.Buffer
	enc := json.NewEncoder(&expected)
	enc.SetEscapeHTML(false)
	require.NoError(t, enc.Encode(v))
	unescape := strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029", "\n", "")
	text := unescape.Replace(expected.String())

	actual, err := ijson.Append([]byte("before"), v, len(text))
	require.NoError(t, err)
	require.Equal(t, "before"+text, string(actual))
	_, err = ijson.Append(nil, v, len(text)-1)
	require.ErrorContains(t, err, ijson.TooLarge(len(text)-1).Message)
}

func TestAppendWritesWhatEncodingJSONWrites(t *testing.T) {
	manyKeys, manyNils := map[string]int{}, make([]*int, 3000)
	for i := range 3000 {
		manyKeys[strconv.Itoa(i)] = i
	}
	for i, v := range []any{
		nil, true, 7, uint64(math.MaxUint64), 1e20, 1e21, 1e-7, math.Copysign(0, -1), float32(0.1),
		"<a & b>\ufffd\x00\b\f\x7f", namedString("\ufffd"), []any(nil), []any{}, map[string]any(nil), map[string]any{},
		[]string(nil), []byte("bytes"), (*int)(nil), (*byPointer)(nil), manyKeys, manyNils,
		json.Number("12345678901234567890.50"), json.Number(""), map[json.Number]int{"1": 1}, map[json.Number]int{"x": 1, "": 2},
		json.RawMessage(`{"b":1.0,"a":"\u0041","a":1e999}`), json.RawMessage(nil), newJSONMarshaler(" [ 1,\n2 ] "),
		time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), big.NewInt(5), netip.MustParseAddr("192.0.2.1"),
		byPointer{1}, &byPointer{1}, []byPointer{{1}}, map[textMarshaler]int{{"b"}: 1, {"a"}: 2},
		struct{ M json.Marshaler }{}, struct{ M json.Marshaler }{newJSONMarshaler("1")}, struct{ M json.Marshaler }{(*big.Int)(nil)},
		errors.New("no exported fields"), everyField{}, simpleFields{Ratio: float32(math.Copysign(0, -1))},
		struct {
			T time.Time  `json:",omitzero"`
			P *time.Time `json:",omitzero"`
		}{time.Time{}.In(time.FixedZone("east", 0)), new(time.Time)},
		struct {
			N json.Number  `json:",string"`
			P *json.Number `json:",omitempty"`
			S string       `json:",string"`
			L []int        `json:",string"` //nolint:staticcheck // an invalid option that encoding/json ignores
			T time.Time    `json:",omitzero"`
			M Promoted     `json:",inline"`
		}{N: "1", P: new(json.Number("2")), S: "s", L: []int{1}},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			requireEncodesLikeStandardLibrary(t, v)
			requireEncodesLikeStandardLibrary(t, map[string]any{"b": []any{v}, "a": struct{ V any }{v}})
			requireEncodesLikeStandardLibrary(t, wrapInArray(v))
		})
	}
}

func generateGoValues(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int().AsAny(), rapid.Float64().AsAny(),
		rapid.String().AsAny(), rapid.Make[everyField]().AsAny(),
		rapid.Make[simpleFields]().AsAny(), rapid.Make[*simpleFields]().AsAny(),
	}
	if depth > 0 {
		inner := generateGoValues(depth - 1)
		kinds = append(kinds,
			rapid.SliceOfN(inner, 0, 4).AsAny(),
			rapid.MapOfN(rapid.String(), inner, 0, 4).AsAny(),
			rapid.Ptr(inner, true).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func TestAppendAgreesWithEncodingJSON(t *testing.T) {
	values := generateGoValues(3)
	for seed := range 500 {
		requireEncodesLikeStandardLibrary(t, values.Example(seed))
	}
}

func TestAppendRejectsAtAnyPosition(t *testing.T) {
	const secret = "hunter2"
	failure := errors.New(secret)
	rejections := map[string]struct {
		value         any
		path, message string
	}{
		"NaN":             {math.NaN(), "", "NaN"},
		"infinity":        {math.Inf(-1), "", "NaN"},
		"float32":         {float32(math.Inf(1)), "", "NaN"},
		"typed slice":     {[]float64{1, math.NaN()}, "[1]", "NaN"},
		"number NaN":      {json.Number("NaN"), "", "json.Number"},
		"two numbers":     {json.Number(`1,"` + secret + `":2`), "", "json.Number"},
		"string":          {secret + "\xff", "", "UTF-8"},
		"surrogate":       {namedString(secret + "\xed\xa0\x80"), "", "UTF-8"},
		"key":             {map[string]any{"a": 1, secret + "\xff": 1}, "", "UTF-8"},
		"typed key":       {map[string]int{"a": 1, secret + "\xff": 1}, "", "UTF-8"},
		"text":            {textMarshaler{secret + "\xff"}, "", "UTF-8"},
		"text key":        {map[textMarshaler]int{{secret + "\xff"}: 1}, "", "UTF-8"},
		"raw UTF-8":       {json.RawMessage(`"` + secret + "\xff\""), "", "UTF-8"},
		"raw surrogate":   {json.RawMessage(`"` + secret + `\ud800"`), "", "bad JSON"},
		"raw NaN":         {json.RawMessage(`NaN`), "", "bad JSON"},
		"raw empty":       {json.RawMessage{}, "", "bad JSON"},
		"two values":      {newJSONMarshaler(`1,"` + secret + `":2`), "", "bad JSON"},
		"marshaler fails": {jsonFunc(func() ([]byte, error) { return nil, failure }), "", "failed"},
		"marshaler panic": {jsonFunc(func() ([]byte, error) { panic(secret) }), "", "panicked"},
		"channel":         {make(chan int), "", "Go type"},
		"function":        {func() {}, "", "Go type"},
		"complex":         {1i, "", "Go type"},
		"struct key":      {map[listNode]int{{}: 1}, "", "Go type"},
		"large":           {strings.Repeat(secret, sizeLimit), "", "larger than 1048576 bytes"},
	}
	positions := map[string]func(any) any{
		"":            func(v any) any { return v },
		".a[1]":       func(v any) any { return map[string]any{"a": []any{0, v}} },
		"[0]":         func(v any) any { return &[]*any{&v} },
		`["a/b ~"].V`: func(v any) any { return map[string]struct{ U, V any }{"a": {}, "a/b ~": {V: v}} },
		"[0].V":       func(v any) any { return wrapInArray(struct{ U, V any }{V: v}) },
		".V[1]":       func(v any) any { return &struct{ U, V any }{V: []any{1, v}} },
		".a[1].7":     func(v any) any { return map[string]any{"a": []map[int]any{{}, {7: v}}} },
	}
	for name, rejection := range rejections {
		for path, wrap := range positions {
			t.Run(name+" at "+path, func(t *testing.T) {
				out, err := ijson.Append([]byte("before"), wrap(rejection.value), sizeLimit)
				var actual *ijson.Error
				require.ErrorAs(t, err, &actual)
				assert.Equal(t, path+rejection.path, actual.Path)
				assert.Contains(t, actual.Message, rejection.message)
				assert.NotContains(t, err.Error(), secret)
				assert.Equal(t, "before", string(out))
				if name == "marshaler fails" {
					assert.ErrorIs(t, err, failure)
				}
			})
		}
	}
}

func TestAppendRejectsCyclesAndDepth(t *testing.T) {
	object, array, node := map[string]any{}, []any{nil}, &listNode{}
	var (
		boxed   any
		pointer selfPointer
	)
	object["a"], array[0], node.Next, boxed, pointer = object, array, node, &boxed, &pointer
	nest := func(depth int, v any) any {
		for range depth {
			v = []any{v}
		}
		return v
	}
	var list *listNode
	for range 100_000 {
		list = &listNode{list}
	}
	for _, v := range []any{object, array, node, boxed, pointer, list, nest(100_000, 1), nest(ijson.MaxDepth, []int{1})} {
		_, err := ijson.Append(nil, v, sizeLimit)
		require.ErrorContains(t, err, "nested too deeply")
		_, err = ijson.Append(nil, wrapInArray(v), sizeLimit)
		require.ErrorContains(t, err, "nested too deeply")
	}
	requireEncodesLikeStandardLibrary(t, nest(ijson.MaxDepth, 1))
	requireEncodesLikeStandardLibrary(t, nest(ijson.MaxDepth-1, []int{1}))
}

func TestAppendStopsNearTheLimit(t *testing.T) {
	type tree []tree
	var (
		shared      any
		sharedTyped tree
	)
	for range 50 {
		shared, sharedTyped = []any{shared, shared}, tree{sharedTyped, sharedTyped}
	}
	huge := strings.Repeat("1", 32*sizeLimit)
	hugeBytes, sharedKeys := []byte(huge), map[string]int{}
	for i := range 200 {
		sharedKeys[huge[:sizeLimit/2+i]] = i
	}
	for i, v := range []any{
		shared, sharedTyped, huge, namedString(huge), json.Number(huge), hugeBytes, json.RawMessage(hugeBytes),
		map[string]any{huge: 1}, sharedKeys, make([]struct{}, 1<<30),
	} {
		for _, v := range []any{v, wrapInArray(v)} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := ijson.Append(nil, v, sizeLimit)
			runtime.ReadMemStats(&after)
			require.ErrorContains(t, err, ijson.TooLarge(sizeLimit).Message, i)
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(huge)), i)
		}
	}
}
