package proxy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSanitizeSurrogatesAtEveryAlignment(t *testing.T) {
	for prefixLength := range 24 {
		for suffixLength := range 12 {
			prefix, suffix := `"\n\u003c`+strings.Repeat("a", prefixLength), strings.Repeat("z", suffixLength)+`"`
			for escape, expected := range map[string]string{`\ud83d`: `\ufffd`, `\uDE00`: `\ufffd`, `\ud83d\ude00`: `\ud83d\ude00`, `\\ud83d`: `\\ud83d`} {
				require.Equal(t, prefix+expected+suffix, sanitizeSurrogates(prefix+escape+suffix))
			}
		}
	}
}
