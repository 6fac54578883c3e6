package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkProxyStdio makes a call through the proxy, the same call directly,
// and a bare append-and-sync by turns, so that all meet the same load. See
// reportMedians for the metrics.
func BenchmarkProxyStdio(b *testing.B) {
	for _, c := range []struct {
		name  string
		size  int
		flags []string
	}{
		{"100B", 100, nil},
		{"100KiB", 100 << 10, nil},
		{"100B-no-audit", 100, []string{"--no-audit"}},
		{"100KiB-no-audit", 100 << 10, []string{"--no-audit"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			proxy := startStdio(b, "quiet-server", c.flags...)
			direct := connectStdio(b, exec.Command(os.Args[0], "quiet-server"))
			bare, err := os.OpenFile(filepath.Join(b.TempDir(), "bare"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
			require.NoError(b, err)
			defer bare.Close()

			call := formatToolCall(1, "text", fmt.Sprintf(`{"size":%d}`, c.size))
			expected, entry := direct.roundTrip(call), make([]byte, 800)
			steps := []func() bool{
				func() bool { return proxy.roundTrip(call) == expected },
				func() bool { return direct.roundTrip(call) == expected },
			}
			if c.flags == nil {
				steps = append(steps, func() bool { _, err := bare.Write(entry); return err == nil && bare.Sync() == nil })
			}
			require.True(b, steps[0]())
			reportMedians(b, steps, func(ok bool) { require.True(b, ok) })
		})
	}
}

// BenchmarkProxyStdioMemory reports the proxy's peak resident memory. Run it with -benchtime 100000x.
func BenchmarkProxyStdioMemory(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("it reads /proc")
	}
	c := startStdio(b, "quiet-server")
	for id := 0; b.Loop(); id++ {
		require.Equal(b, formatResponse(id, okResult), c.roundTrip(formatToolCall(id, "echo", fmt.Sprintf(`{"order":%d}`, id))))
	}
	_, peak, _ := strings.Cut(c.file(fmt.Sprintf("/proc/%d/status", c.cmd.Process.Pid)), "VmHWM:")
	var kib float64
	_, err := fmt.Sscan(peak, &kib)
	require.NoError(b, err)
	b.ReportMetric(kib*1024/1e6, "peak-MB")
}

// reportMedians times a round trip through the proxy, a direct one and, if
// there is a third step, a bare sync, by turns. check is not timed. It reports
// medians, and minimums for a loaded machine. "over" is what the proxy adds beyond one sync.
func reportMedians[R any](b *testing.B, steps []func() R, check func(R)) {
	var times [3][]time.Duration
	for b.Loop() {
		for i, step := range steps {
			start := time.Now()
			result := step()
			times[i] = append(times[i], time.Since(start))
			check(result)
		}
	}
	var median [3]float64
	for i := range steps {
		slices.Sort(times[i])
		median[i] = times[i][len(times[i])/2].Seconds() * 1e6
		unit := []string{"proxy-µs", "direct-µs", "sync-µs"}[i]
		b.ReportMetric(median[i], unit)
		b.ReportMetric(times[i][0].Seconds()*1e6, "min-"+unit)
	}
	b.ReportMetric(median[0]-median[1]-median[2], "over-µs")
	b.ReportMetric(0, "ns/op")
}
