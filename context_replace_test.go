package interlock_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
)

func TestEarlierReplaceDoesNotChangeAnEmission(t *testing.T) {
	c := newToolCall()
	expected := mustPass(t, newEmitter(interlock.Config{}, setA), c)
	for _, target := range []string{args(10, 2), args(11, 2)} {
		require.NoError(t, c.Replace("$target", raw(target)).Err())
		actual := mustPass(t, newEmitter(interlock.Config{}, setA), c)
		assert.Equal(t, expected.Target, actual.Target)
		assert.Equal(t, expected.Record.EnforcedIdentity, actual.Record.EnforcedIdentity)
		_ = mustBlock(t, newEmitter(interlock.Config{MaxValueSize: len(c.Target().String())}, setA), c, interlock.ErrTransformInvalid)
	}
}

func TestReplaceChecksUncheckedText(t *testing.T) {
	for _, text := range []string{`{"a":`, `{"a":1,"a":2}`, `{}{}`, `[]`, ``, ` `} {
		assert.Error(t, newToolCall().Replace("$target", ijson.Text(text)).Err(), text)
	}
	assert.Error(t, newToolCall().Replace("$target.a", ijson.Text(`1,"c":3`)).Err())
}
