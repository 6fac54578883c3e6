package main

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

// buildEmptyProgram returns the path of a Go program that does nothing.
func buildEmptyProgram(b *testing.B) string {
	dir := project(b, "main.go", "package main\n\nfunc main() {}\n").Dir
	path := filepath.Join(dir, "empty.exe")
	out, err := exec.Command("go", "build", "-o", path, filepath.Join(dir, "main.go")).CombinedOutput()
	require.NoError(b, err, "%s", out)
	return path
}

// processTimes holds the times of each run of one program.
type processTimes struct{ elapsed, cpu []time.Duration }

// measureRun runs cmd, which must succeed, and returns its standard output.
func (p *processTimes) measureRun(b *testing.B, cmd *exec.Cmd) string {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	err := cmd.Run()
	p.elapsed = append(p.elapsed, time.Since(start))
	require.NoError(b, err, "%s", &stderr)
	p.cpu = append(p.cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	return stdout.String()
}

// reportMedians reports p's median time, and its ratios to baseline, with prefix before each unit.
func (p *processTimes) reportMedians(b *testing.B, prefix string, baseline *processTimes) {
	b.ReportMetric(computeMedian(p.elapsed), prefix+"ns/op")
	b.ReportMetric(computeMedian(p.elapsed)/computeMedian(baseline.elapsed), prefix+"x-empty")
	b.ReportMetric(computeMedian(p.cpu)/computeMedian(baseline.cpu), prefix+"cpu-x-empty")
	b.ReportMetric(computeMedian(baseline.elapsed), "empty-ns/op")
}

func computeMedian(times []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(times))[len(times)/2])
}

// BenchmarkCheckProcess runs "interlock check" and an empty Go program
// alternately, so that both run under the same load.
func BenchmarkCheckProcess(b *testing.B) {
	empty := buildEmptyProgram(b)
	starter := project(b)
	require.Zero(b, clitest.Run(b, starter, "init").Status)
	for _, c := range []struct {
		name, tool, args string
		dir              clitest.Options
	}{
		{"starter", "shell", `{"command":"git status"}`, starter},
		{"expressions", "refund", `{"amount":5}`, project(b, "interlock.yaml", shopPolicy)},
	} {
		b.Run(c.name, func(b *testing.B) {
			var check, baseline processTimes
			for b.Loop() {
				check.measureRun(b, clitest.Command(b, c.dir, "check", c.tool, c.args))
				baseline.measureRun(b, exec.Command(empty))
			}
			check.reportMedians(b, "", &baseline)
		})
	}
}
