package ijson

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReadString(t *testing.T) {
	for literal, expected := range map[string]string{`""`: "", `"ascii"`: "ascii", `"é\"\\"`: `é"\`} {
		actual, size := ReadString(literal + `,"next"`)
		assert.Equal(t, expected, actual)
		assert.Equal(t, len(literal), size)
	}
	for _, text := range []string{``, `1`, `"`, `"a`, `"a\"`, `"\x"`, `"\ud800"`, "\"\n\"", "\"\xff\""} {
		_, size := ReadString(text)
		assert.Zero(t, size, text)
	}
}
