package ijson

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPairTransitionsEqualTwoSteps(t *testing.T) {
	for pair, row := range getPairTransitions() {
		for state := stopped; state <= afterF4; state += between {
			middle := transitions[byte(pair)] >> state & stateMask
			expected := transitions[pair>>8] >> middle & stateMask
			if actual := row >> state & stateMask; actual != expected {
				t.Fatalf("pair %#04x from state %d: expected state %d, got %d", pair, state, expected, actual)
			}
		}
	}
}

func TestLargeStringIsCheckedAtEveryOffset(t *testing.T) {
	const line = `é\n書\"😀\\ plain text`
	filler := strings.Repeat(line, minPairTextSize/len(line))
	for offset := range 2*lane + 2 {
		prefix := `"` + strings.Repeat(line, 4*lane/len(line)) + strings.Repeat("a", offset)
		require.NoError(t, Check(prefix+`\u00e9`+filler+`"`, MaxDepth), "offset %d", offset)
		for _, invalid := range []string{"\n", `"`, `\x`, `\ud800`, "\xff", "\xe6\x9b", "\xed\xa0\x80"} {
			require.Error(t, Check(prefix+invalid+"a"+filler+`"`, MaxDepth), "%q at offset %d", invalid, offset)
		}
	}
}
