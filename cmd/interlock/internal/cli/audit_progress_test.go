package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestProgressLineAppearsAfterADelayAndIsErased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var terminal strings.Builder
		in := &invocation{Console: Console{Err: &terminal}}
		assert.Nil(t, in.newProgressLine("Verifying"), "standard error is not a terminal")

		progress := progressLine{terminal: &terminal, label: "Verifying", due: time.Now().Add(progressInterval)}
		progress.update(1<<20, 8<<20)
		progress.clear()
		assert.Empty(t, terminal.String())
		time.Sleep(progressInterval)
		progress.update(2<<20, 8<<20)
		progress.update(3<<20, 8<<20)
		progress.clear()
		assert.Equal(t, "\r\x1b[KVerifying: 25% of 8.0 MiB\r\x1b[K", terminal.String())
	})
}
