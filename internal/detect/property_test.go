package detect

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/testutil/workload"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// generateMixedText joins whole cases, parts of them and punctuation, so that matches
// touch, overlap and break off.
func generateMixedText() *rapid.Generator[string] {
	cases := rapid.Map(rapid.SampledFrom(allCases()), func(marked string) string {
		text, _ := unmark(marked)
		return text
	})
	parts := rapid.Custom(func(t *rapid.T) string {
		text := []rune(cases.Draw(t, "case"))
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		return string(text[from:rapid.IntRange(from, len(text)).Draw(t, "to")])
	})
	glue := rapid.SampledFrom([]string{" ", " ", "\n", "\t", ",", ".", "-", "=", ":", `"`, `\`, `\n`, "@", "+", "é", "書", "4242 ", "\x1b[0m", "\u00a0", "４", "password", "[REDACTED:x]"})
	return rapid.Map(rapid.SliceOfN(rapid.OneOf(cases, parts, glue, glue), 1, 8), func(pieces []string) string { return strings.Join(pieces, "") })
}

func TestEverySplit(t *testing.T) {
	overlapping, err := New(everything, map[string]string{"pair": `\d+ \d+`, "tail": `test.*$`}, []string{`a@b\.test`})
	require.NoError(t, err)
	for _, s := range []*Scanner{newTestScanner(t, everything), newTestScanner(t, Secrets|Cards), overlapping} {
		rapid.Check(t, func(t *rapid.T) {
			text := generateMixedText().Draw(t, "text")
			expected, checked := s.MaskText(text), 0
			for split := range len(text) + 1 {
				cut := split - s.Undecided(text[:split])
				if cut == checked {
					continue
				}
				checked = cut
				require.True(t, utf8.ValidString(text[:cut]))
				require.Equal(t, expected, s.MaskText(text[:cut])+s.MaskText(text[cut:]), "split %d, cut %d", split, cut)
			}
		})
	}
}

func TestMaskingTwice(t *testing.T) {
	s := newTestScanner(t, everything)
	rapid.Check(t, func(t *rapid.T) {
		once := s.MaskText(generateMixedText().Draw(t, "text"))
		require.Equal(t, once, s.MaskText(once))
	})
}

// The filter reads JSON as it is written, and must miss nothing in what it means.
func TestJSONAgreesWithText(t *testing.T) {
	for _, s := range []*Scanner{newTestScanner(t, everything), newTestScanner(t, Secrets|Cards)} {
		rapid.Check(t, func(t *rapid.T) {
			text := "x" + strings.Repeat(" line\n", rapid.SampledFrom([]int{0, 50}).Draw(t, "lines")) + generateMixedText().Draw(t, "text")
			every := rapid.SampledFrom([]int{1, 7, 40, 1 << 30}).Draw(t, "every")
			literal := `"`
			for i, r := range text {
				if plain, _ := ijson.AppendString(nil, string(r)); (i+1)%every != 0 {
					literal += string(plain[1 : len(plain)-1])
				} else {
					literal += fmt.Sprintf(`\u%04x`, r)
				}
			}
			got, _ := s.MaskJSON(literal + `"`)
			require.NoError(t, ijson.Check(got, ijson.MaxDepth))
			require.Equal(t, s.MaskText(text), ijson.Unquote(got))
		})
	}
}

// Consecutive lines with matches are searched in batches, whose boundaries must not matter.
func TestDenseLinesInJSONAgreeWithText(t *testing.T) {
	s := newTestScanner(t, everything)
	line := rapid.OneOf(generateMixedText(), rapid.Just("password=hunter2x"), rapid.Just("ann@mail.test"))
	rapid.Check(t, func(t *rapid.T) {
		text := "x" + strings.Repeat(" line\n", 50) + strings.Join(rapid.SliceOfN(line, 8, 24).Draw(t, "lines"), "\n")
		literal, _ := ijson.AppendString(nil, text)
		actual, _ := s.MaskJSON(string(literal))
		require.NoError(t, ijson.Check(actual, ijson.MaxDepth))
		require.Equal(t, s.MaskText(text), ijson.Unquote(actual))
	})
}

func TestStreamBuffersFewBytes(t *testing.T) {
	s := newTestScanner(t, everything)
	prose := workload.Prose(1, 4000)
	for i := range prose {
		if prose[i] == ' ' {
			held := prose[i+1-s.Undecided(prose[:i+1]) : i+1]
			require.Empty(t, strings.ReplaceAll(strings.ToLower(held), "token ", ""))
		}
	}
	assert.Zero(t, s.Undecided("請求書を送る"))
	assert.Equal(t, len("4242 4242 "), s.Undecided("pay 4242 4242 "))
	assert.Zero(t, s.Undecided(keyBegin+keyBody+"\n"+keyEnd+"\n"))
}

func TestLongKeyInAStream(t *testing.T) {
	s := newTestScanner(t, Secrets)
	key := keyBegin + strings.Repeat(keyBody, 20) + "\n"
	assert.Equal(t, len(key), s.Undecided(workload.Prose(1, 2000)+"\n"+key))
}

// repeats are inputs on which a careless matcher would take quadratic time.
var repeats = []string{
	"sk-", "eyJ-", "ghp_", "AKIA", "4", "4242 ", "+1 ", "a@", "@a.", "a.", "é", "://", "://a:", "password", "password=", "token=$", `token:"`, "token=a(&",
	`\`, `\u00`, "secret=${", "bearer ", "cookie:", "cookie:sid=", "--token ", "GB82 ", keyBegin + "\n", pemDelimiter, placeholderPrefix, fakeToken + " ", "password=hunter2\n", `{"a":`,
	"data:\n a: b\n", " data:\n", "kind: Secret\n", "kind: Secret\n a: b\n", "kind: Secret #", "machine a ", "a:5432:", ":*:", "sig=", "8Q~", "1//", "<password ",
	"password\n", "token:{", "\x1b[", "\x1b[m4", "４", "250 500 1000 ",
}

// BenchmarkRepeats shows the time that these take at two sizes.
func TestRepeats(t *testing.T) {
	s := newTestScanner(t, everything)
	for _, unit := range repeats {
		text := strings.Repeat(unit, 1<<18/len(unit))
		got, _ := s.MaskJSON(quoteJSON(text))
		require.True(t, s.MaskText(text) == ijson.Unquote(got), unit)
		require.LessOrEqual(t, s.Undecided(text), len(text))
	}
}

func BenchmarkRepeats(b *testing.B) {
	s := newTestScanner(b, everything)
	for _, unit := range repeats {
		for _, size := range []int{1 << 16, 1 << 20} {
			text := quoteJSON(strings.Repeat(unit, size/len(unit)))
			b.Run(fmt.Sprintf("%.12s/%d", unit, size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					s.MaskJSON(text)
				}
			})
		}
	}
}
