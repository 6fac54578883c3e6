package ijson_test

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/ijson"
)

type pathArgs struct {
	Path string `json:"path"`
}

// streamed decodes itself with the options of its caller's decoder.
type streamed struct {
	Path string `json:"path"`
	Note string
}

func (s *streamed) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type withoutMethods streamed
	return jsonv2.UnmarshalDecode(dec, (*withoutMethods)(s))
}

// optionalCount distinguishes null from a value.
type optionalCount struct{ present bool }

func (o *optionalCount) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	o.present = dec.PeekKind() != 'n'
	return dec.SkipValue()
}

// TestDecodeMatchesKeysAsEncodingJSONDoes builds a struct type for every pair of
// tags and field types. A key that is not a field's exact name must be rejected
// if encoding/json would store it, and must be accepted otherwise.
func TestDecodeMatchesKeysAsEncodingJSONDoes(t *testing.T) {
	tags := []string{"", "-", "path", "Path", "'path'", `path\\x`, ",embed", ",inline", ",unknown", ",embed,omitzero", "path,embed",
		"path,omitempty", "path,omitzero", "path,case:strict", "path,case:ignore", ",case:strict"}
	types := []reflect.Type{reflect.TypeFor[string](), reflect.TypeFor[pathArgs](), reflect.TypeFor[*pathArgs]()}
	var variants []reflect.StructField
	for _, tag := range tags {
		for _, typ := range types {
			variants = append(variants, reflect.StructField{Type: typ, Tag: reflect.StructTag(`json:"` + tag + `"`)})
		}
	}
	for _, first := range variants {
		for _, second := range variants {
			first.Name, second.Name = "Path", "File"
			typ := reflect.StructOf([]reflect.StructField{first, second})
			for _, key := range []string{"path", "Path", "PATH", "file", "File"} {
				text := fmt.Sprintf(`{%q:".env"}`, key)
				expected, exactOnly, actual := reflect.New(typ), reflect.New(typ), reflect.New(typ)
				if json.Unmarshal([]byte(text), expected.Interface()) != nil {
					require.Error(t, ijson.Decode(text, actual.Interface()), "%s into %s", text, typ)
					continue
				}
				err := ijson.Decode(text, actual.Interface())
				exactErr := jsonv2.Unmarshal([]byte(text), exactOnly.Interface(), json.DefaultOptionsV1(), jsonv2.MatchCaseInsensitiveNames(false))
				switch {
				case exactErr != nil || !reflect.DeepEqual(expected.Interface(), exactOnly.Interface()):
					require.ErrorContains(t, err, "only by case", "%s into %s", text, typ)
				case err == nil:
					require.Equal(t, expected.Interface(), actual.Interface(), "%s into %s", text, typ)
				default: // the library matches such a field inexactly under both option sets
					require.Contains(t, strings.ToLower(typ.String()), "case:ignore", "%s: %v", text, err)
				}
			}
		}
	}
}

func TestDecodeChecksCaseUnderTagOptionsAndUnmarshalers(t *testing.T) {
	type embedded struct {
		File pathArgs `json:",embed"`
	}
	type fallback struct {
		Others map[string]pathArgs `json:",embed"`
	}
	type delimited struct {
		Path string `json:"file_path,case:ignore"`
	}
	for _, c := range []struct {
		text string
		into any
		path string
	}{
		{`{"PATH":".env"}`, &embedded{}, ".PATH"},
		{`{"first":{"PATH":".env"}}`, &fallback{}, ".first.PATH"},
		{`{"file-path":".env"}`, &delimited{}, ".file-path"},
		{`{"PATH":".env"}`, &streamed{}, ".PATH"},
		{`{"Note":".env","NOTE":"a"}`, &streamed{}, ".NOTE"},
		{`{"note":".env","Note":"a"}`, &aliased{}, ".Note"},
	} {
		var actual *ijson.Error
		require.ErrorAs(t, ijson.Decode(c.text, c.into), &actual, c.text)
		assert.Equal(t, c.path, actual.Path, c.text)
		assert.Contains(t, actual.Message, "only by case", c.text)
	}
	requireDecodesLikeStandardLibrary(t, `{"path":"a","note":"b"}`, reflect.TypeFor[streamed]())
	requireDecodesLikeStandardLibrary(t, `{"path":"a","file":1}`, reflect.TypeFor[embedded]())
	requireDecodesLikeStandardLibrary(t, `{"others":{"path":"a"}}`, reflect.TypeFor[fallback]())
	assert.NoError(t, ijson.DecodeWhole(`null`, new(optionalCount)))
	assert.Error(t, ijson.DecodeWhole(`null`, new(json.Number)))
}
