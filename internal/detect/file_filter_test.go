package detect

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFilteredSearchEqualsNaiveSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	generateText := func(length int) string {
		text := make([]byte, length)
		for i := range text {
			text[i] = "abc"[random.IntN(3)]
		}
		return string(text)
	}
	for range 2000 {
		minLength := 1 + random.IntN(24)
		needles, text := needleSet{}, ""
		for range 4 {
			needle := generateText(minLength + random.IntN(8))
			needles[needle] = scopeAnywhere
			text += generateText(random.IntN(30)) + needle[random.IntN(2):]
		}
		var expected []match
		for end := 1; end <= len(text); end++ {
			start := end
			for needle := range needles {
				if strings.HasSuffix(text[:end], needle) {
					start = min(start, end-len(needle))
				}
			}
			if start < end {
				expected = append(expected, match{start, end, secretFilePlaceholder})
			}
		}
		require.Equal(t, expected, needles.buildIndex().findNeedles(text), "%v in %q", needles, text)
	}
}

func TestLargeJSONIsMaskedWhateverItEscapes(t *testing.T) {
	index := NewFileIndex([]SecretFile{{Text: "SALT=q8Zr2LmX0vTn4KdP\nNAME=\"é/<\"\n"}})
	scanner := FileScanner{Scanner: getSecretScanner(), LoadIndex: func(bool) *FileIndex { return index }}
	padding := strings.Repeat("text ", minPrefilteredSize)
	for literal, expected := range map[string]bool{
		`q8Zr2LmX0vTn4KdP`:                   true,
		`q8Zr2Lm\u00580vTn4KdP`:              true,
		`[\"q8Zr2Lm\\u00580vTn4KdP\"]`:       true,
		`[\"q8Zr2Lm\u005cu00580vTn4KdP\"]`:   true,
		`NAME=\"\u00e9\/\u003c\"`:            true,
		`q8Zr2LmX0vTn4Kd \u003c \u00e9 \/ P`: false,
	} {
		_, actual := scanner.MaskJSON(`["` + padding + `","` + literal + `"]`)
		require.Equal(t, expected, actual, literal)
	}
}
