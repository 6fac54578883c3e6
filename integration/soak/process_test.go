//go:build linux

package soak

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// buildCommand builds the command with the probe and, unless -norace is set, the race detector.
func buildCommand(t *testing.T) string {
	dir := t.TempDir()
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	source, err := os.ReadFile("probe_test.go")
	require.NoError(t, err)
	probe := writeFile(t, dir, "probe.go", bytes.Replace(source, []byte("package soak"), []byte("package main"), 1))
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(root, "cmd/interlock/probe.go"): probe}})
	require.NoError(t, err)
	command := filepath.Join(dir, "interlock")
	out, err := exec.Command("go", "build", "-C", root, fmt.Sprint("-race=", !*withoutRace), "-overlay", writeFile(t, dir, "overlay.json", overlay), "-o", command, "./cmd/interlock").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return command
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

type sample struct{ goroutines, descriptors, heapKiB int }

// isWithinBounds reports whether s has not grown since early. It allows for
// pools of connections and workers, which load and chance fill.
func (s sample) isWithinBounds(early sample) bool {
	return s.goroutines <= early.goroutines+8 && s.descriptors <= early.descriptors+6 && s.heapKiB <= early.heapKiB+512
}

// A process fails the test if it reports a race or exits unexpectedly.
type process struct {
	t             *testing.T
	cmd           *exec.Cmd
	urls          chan string
	samples       chan sample
	exitRequested atomic.Bool
	ended         chan struct{}
	err           error // of its exit, once it has ended
}

func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{t: t, cmd: cmd, urls: make(chan string, 1), samples: make(chan sample, 1), ended: make(chan struct{})}
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(p.kill)
	go func() {
		defer close(p.ended)
		var last string
		var crashReport strings.Builder
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			last = lines.Text()
			var s sample
			if _, err := fmt.Sscanf(last, sampleFormat, &s.goroutines, &s.descriptors, &s.heapKiB); err == nil {
				p.samples <- s
			} else if _, url, ok := strings.Cut(last, "listening url="); ok {
				p.urls <- url
			} else if (crashReport.Len() > 0 || isCrashLine(last)) && crashReport.Len() < 8<<10 {
				crashReport.WriteString(last + "\n")
			}
		}
		p.err = cmd.Wait()
		assert.Zero(t, crashReport.Len(), "%s reported:\n%s", cmd, &crashReport)
		assert.True(t, p.exitRequested.Load(), "%s ended by itself (%v), after: %s", cmd, p.err, last)
	}()
	return p
}

func isCrashLine(line string) bool {
	return strings.Contains(line, "DATA RACE") || strings.Contains(line, "http: panic") ||
		strings.HasPrefix(line, "panic:") || strings.HasPrefix(line, "fatal error:")
}

func (p *process) kill() {
	p.exitRequested.Store(true)
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
}

// stop ends the process as an operator would.
func (p *process) stop() {
	p.exitRequested.Store(true)
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-p.ended:
	case <-time.After(waitTimeout):
		p.t.Fatalf("%s does not end on SIGTERM", p.cmd)
	}
}

func (p *process) takeSample() sample {
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGUSR1))
	return receiveFrom(p, p.samples)
}

func receiveFrom[T any](p *process, from <-chan T) (value T) {
	select {
	case value = <-from:
	case <-p.ended:
		p.t.Fatalf("%s has ended", p.cmd)
	case <-time.After(waitTimeout):
		p.t.Fatalf("%s timed out", p.cmd)
	}
	return value
}
