package ijson

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAppendEncodesAStringAsTheLibraryDoes(t *testing.T) {
	text := "é\u2028\u2029\ufffd😀"
	for character := range rune(128) {
		text += string(character)
	}
	expected, failure := marshal(nil, text, 4096, true)
	require.Nil(t, failure)
	for _, limit := range []int{len(expected), 4096} {
		actual, err := Append([]byte("prefix"), text, limit)
		require.NoError(t, err)
		require.Equal(t, "prefix"+string(expected), string(actual))
	}
	_, err := Append(nil, "\x00\x00", 13)
	require.ErrorContains(t, err, "larger than 13 bytes")
	_, err = Append(nil, "\xff", 4096)
	require.ErrorContains(t, err, messageUTF8)
}
