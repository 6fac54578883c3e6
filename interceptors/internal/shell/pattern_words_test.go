package shell

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPlainWordsEqualParsedWords(t *testing.T) {
	fragments := []string{" ", " ", " ", "git", "if", "time", "-", "--", "=", "*", "**", "?", "/", "..", "7"}
	random := rand.New(rand.NewPCG(1, 2))
	plainCount := 0
	for range 20_000 {
		var pattern strings.Builder
		for range random.IntN(8) {
			if random.IntN(4) == 0 {
				pattern.WriteByte(byte(random.IntN(256)))
			} else {
				pattern.WriteString(fragments[random.IntN(len(fragments))])
			}
		}
		actual, isPlain := splitPlainWords(pattern.String())
		if !isPlain {
			continue
		}
		plainCount++
		expected, err := parsePatternWords(pattern.String())
		require.NoError(t, err, "%q", &pattern)
		require.True(t, slices.Equal(expected, actual), "%q: expected %+v, got %+v", &pattern, expected, actual)
	}
	require.Greater(t, plainCount, 5000)
}
