package ijson

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mustCanonicalize(t require.TestingT, text string, n Numbers) string {
	out, _, err := AppendCanonical(nil, text, n)
	require.NoError(t, err)
	return string(out)
}

func TestCheckRejects(t *testing.T) {
	for _, c := range []struct{ text, path, message string }{
		{``, ``, "ends early"},
		{" \r\n", ``, "ends early"},
		{"\uFEFF{}", ``, "byte-order mark"},
		{`{} {}`, ``, "byte 3; expected nothing after"},
		{"1\x00", ``, "nothing after"},
		{"\f1", ``, "expected a value"},
		{`[1,]`, `[1]`, "expected a value"},
		{`[1 2]`, ``, "comma or ]"},
		{`[1}`, ``, "comma or ]"},
		{`{"a":1,}`, ``, "a key"},
		{`{"a" 1}`, ``, "a colon"},
		{`{"a":1]`, ``, "comma or }"},
		{`{"a":tru}`, `.a`, "expected a value"},
		{`{"a":secret}`, `.a`, "expected a value"},
		{`01`, ``, "leading zeros"},
		{`-`, ``, "expected a value"},
		{`+1`, ``, "expected a value"},
		{`1.`, ``, "a digit"},
		{`1e+`, ``, "a digit"},
		{`{"rows":[{},{"price":NaN}]}`, `.rows[1].price`, messageNotFinite},
		{`[Infinity]`, `[0]`, messageNotFinite},
		{`[-Infinity]`, `[0]`, messageNotFinite},
		{`[nan]`, `[0]`, messageNotFinite},
		{`[+Inf]`, `[0]`, messageNotFinite},
		{`{"odd key":1e999}`, `["odd key"]`, messageOverflow},
		{`-1.7976931348623159e308`, ``, messageOverflow},
		{`1e99999999999999999999999`, ``, messageOverflow},
		{"1" + strings.Repeat("0", 309), ``, messageOverflow},
		{"0." + strings.Repeat("0", 200_000) + "1e200400", ``, messageOverflow},
		{`"secret`, ``, "closing quote"},
		{"\"secret\n\"", ``, messageControl},
		{`"secret\x"`, ``, messageEscape},
		{`"\u12G4"`, ``, messageEscape},
		{`"\`, ``, messageEscape},
		{"[\"secret\xff\"]", `[0]`, messageUTF8},
		{"{\"a\":{\"\xc0\x80\":1}}", `.a`, messageUTF8},
		{"\"\xed\xa0\x80\"", ``, messageUTF8},
		{"\"\xf4\x90\x80\x80\"", ``, messageUTF8},
		{"\"\xe2\x82\"", ``, messageUTF8},
		{`"\ud800"`, ``, messageSurrogate},
		{`"\udc00\ud800"`, ``, messageSurrogate},
		{`"\ud800\u0041"`, ``, messageSurrogate},
		{`{"a":1,"a":2}`, `.a`, messageDuplicate},
		{`[{"ssn":1,"z":0,"\u0073sn":2}]`, `[0].ssn`, messageDuplicate},
		{`{"\n/":1,"\u000A\/":2}`, `["\n/"]`, messageDuplicate},
		{`{"😀ｱ":1,"\ud83d\ude00\uff71":2}`, `["😀ｱ"]`, messageDuplicate},
		{`{"":1,"":2}`, `[""]`, messageDuplicate},
		{`{"k7":0,` + buildWideObject("k", 100)[1:], `.k7`, messageDuplicate},
	} {
		t.Run(fmt.Sprintf("%.40q", c.text), func(t *testing.T) {
			var actual *Error
			require.ErrorAs(t, Check(c.text, MaxDepth), &actual)
			assert.Equal(t, c.path, actual.Path)
			assert.Contains(t, actual.Message, c.message)
			assert.NotContains(t, actual.Error(), "secret")

			out, portable, err := AppendCanonical([]byte("kept"), c.text, Exact)
			assert.Equal(t, actual, err)
			assert.Equal(t, "kept", string(out))
			assert.False(t, portable)
		})
	}
}

func TestCheckDepth(t *testing.T) {
	nest := func(n int) string { return strings.Repeat(`{"a":[`, n/2) + strings.Repeat("]}", n/2) }
	assert.NoError(t, Check(nest(MaxDepth), MaxDepth))
	assert.ErrorContains(t, Check("["+nest(MaxDepth)+"]", MaxDepth), messageDepth)
	assert.ErrorContains(t, Check(strings.Repeat("[", 1<<20), MaxDepth), messageDepth)
	assert.NoError(t, Check("1", 0))
	assert.ErrorContains(t, Check("{}", 0), messageDepth)
}

func TestErrorPathIsShortAndPrintable(t *testing.T) {
	for _, key := range []string{"k", strings.Repeat("k", 500), strings.Repeat("請\n\x7f\u202e", 50), "a\xffb"} {
		for _, depth := range []int{0, 1, 2, 120} {
			steps := []segment{keySegment("first")}
			for range depth {
				steps = append(steps, keySegment(key), indexSegment(7))
			}
			path := formatPath(append(steps, keySegment("last")))
			assert.LessOrEqual(t, len(path), maxPathBytes)
			assert.True(t, utf8.ValidString(path))
			assert.Regexp(t, `^\.first\PC*\.last$`, path)
		}
	}
	err := &Error{Path: ".a", Message: "wrong", Cause: io.EOF}
	assert.EqualError(t, err, ".a: wrong")
	assert.True(t, errors.Is(err, io.EOF))
}

func TestCanonicalForm(t *testing.T) {
	for text, expected := range map[string]string{
		`{ "b" : [ 1 , { } , [ ] ] , "a" : null }`: `{"a":null,"b":[1,{},[]]}`,
		"\ttrue": `true`,
		`{"a":{"z":1,"y":2},"b":[{"d":1.0,"c":{"a":1}}]}`: `{"a":{"y":2,"z":1},"b":[{"c":{"a":1},"d":1}]}`,
		`"\u0041\/\u000a\u001F\u007f\u00e9\u0022\u005c"`:  "\"A/\\n\\u001f\x7fé\\\"\\\\\"",
		`"\uffff\ufdd0\ud83f\udffe"`:                      "\"\uffff\ufdd0\U0001fffe\"",
		`{"ｱ":1,"😀":2,"é":3}`:                             `{"é":3,"😀":2,"ｱ":1}`,
		`{"longprefixｱ":1,"longprefix😀":2}`:               `{"longprefix😀":2,"longprefixｱ":1}`,
		`{"a\u0000":1,"a":2,"A":3,"\n":4,"":5}`:           `{"":5,"\n":4,"A":3,"a":2,"a\u0000":1}`,
	} {
		assert.Equal(t, expected, mustCanonicalize(t, text, Exact))
	}
}

func TestCanonicalNumbers(t *testing.T) {
	const same = ""
	zeros := strings.Repeat("0", 200_000)
	for _, c := range []struct {
		literal, rounded, exact string
		largeInteger            bool
	}{
		{literal: "-0", rounded: "0"},
		{literal: "-0.00e7", rounded: "0"},
		{literal: "0e999999999999999999999", rounded: "0"},
		{literal: "-1.50", rounded: "-1.5"},
		{literal: "1E2", rounded: "100"},
		{literal: "1e20", rounded: "100000000000000000000"},
		{literal: "1e21", rounded: "1e+21"},
		{literal: "0.000001", rounded: "0.000001"},
		{literal: "0.0000001", rounded: "1e-7"},
		{literal: "5e-324", rounded: "5e-324"},
		{literal: "1.7976931348623157e308", rounded: "1.7976931348623157e+308"},
		{literal: "0.30000000000000004", rounded: "0.30000000000000004"},
		{literal: "-9007199254740991", rounded: "-9007199254740991"},
		{literal: "9007199254740992.0", rounded: "9007199254740992"},
		{literal: "0." + zeros + "1e200001", rounded: "1"},
		{literal: "1" + zeros + "e-200000", rounded: "1"},
		{literal: "9007199254740992", rounded: "9007199254740992", largeInteger: true},
		{literal: "1000000000000000000000", rounded: "1e+21", largeInteger: true},
		{"-9007199254740993", "-9007199254740992", "-9007199254740993", true},
		{"9007199254740993.0", "9007199254740992", "9007199254740993.0", false},
		{"0.10000000000000000001", "0.1", "0.10000000000000000001", false},
		{"4.9e-324", "5e-324", "4.9e-324", false},
		{"-1E-999", "0", "-1E-999", false},
	} {
		t.Run(fmt.Sprintf("%.30s", c.literal), func(t *testing.T) {
			assert.Equal(t, c.rounded, mustCanonicalize(t, c.literal, Rounded))

			out, portable, err := AppendCanonical(nil, c.literal, Exact)
			require.NoError(t, err)
			assert.Equal(t, c.exact == same && !c.largeInteger, portable)
			if c.exact == same {
				c.exact = c.rounded
			}
			assert.Equal(t, c.exact, string(out))

			if c.largeInteger {
				_, _, err = AppendCanonical(nil, `{"id":`+c.literal+`}`, Doubles)
				assert.Equal(t, &Error{Path: ".id", Message: messageLargeInteger}, err)
			} else {
				assert.Equal(t, c.rounded, mustCanonicalize(t, c.literal, Doubles))
			}
		})
	}
}

func TestRFC8785Pairs(t *testing.T) {
	dir := os.Getenv("INTERLOCK_TESTDATA")
	if dir == "" {
		t.Skip("INTERLOCK_TESTDATA is not set")
	}
	inputs, err := filepath.Glob(filepath.Join(dir, "jcs", "input", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, inputs)
	for _, path := range inputs {
		input, err := os.ReadFile(path)
		require.NoError(t, err)
		expected, err := os.ReadFile(filepath.Join(dir, "jcs", "output", filepath.Base(path)))
		require.NoError(t, err)
		assert.Equal(t, string(expected), mustCanonicalize(t, string(input), Doubles), path)
	}
}

// buildWideObject has n keys in a scattered order.
func buildWideObject(prefix string, n int) string {
	members := make([]string, n)
	for i := range members {
		members[i] = fmt.Sprintf(`"%s%d":%d`, prefix, i*7919%n, i)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// buildDeepObject has 120 levels of unsorted objects around a string.
func buildDeepObject(size int) string {
	return strings.Repeat(`{"z":`, 120) + `"` + strings.Repeat("x", size) + `"` + strings.Repeat(`,"a":1}`, 120)
}

func TestLargeShapes(t *testing.T) {
	for _, text := range []string{buildWideObject("k", 200_000), buildWideObject(strings.Repeat("é", 40), 5000), buildDeepObject(1 << 20)} {
		assertAgreesWithOracle(t, text)
	}
}

func TestScannerRetainsNeitherTextNorIdleBuffers(t *testing.T) {
	var s scanner
	use := func(text string) (reusable bool) {
		s.text, s.canonical = text, true
		return s.scan(MaxDepth) == nil && s.reset()
	}
	large := `[ {"é":1.0, "\u0061":1.2345678901234567e30}, ` + buildWideObject("k", 20_000) + `]`
	assert.Zero(t, testing.AllocsPerRun(2, func() { use(large) }))
	assert.Empty(t, s.text)

	uses := 0
	for uses < 1000 && use("{}") {
		uses++
	}
	assert.Equal(t, 64, uses)
}
