package audit

import (
	"crypto/sha256"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/masker"
)

// compareWithBaseline alternates work with its baseline, so that both meet the same load.
func compareWithBaseline(b *testing.B, work, baseline func() error) {
	var elapsed [2]time.Duration
	for b.Loop() {
		for i, do := range [...]func() error{work, baseline} {
			start := time.Now()
			require.NoError(b, do())
			elapsed[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(elapsed[0])/float64(b.N), "ns/op")
	b.ReportMetric(float64(elapsed[1])/float64(b.N), "baseline-ns/op")
	b.ReportMetric(float64(elapsed[0])/float64(elapsed[1]), "x-baseline")
}

func createFilledLog(b testing.TB, entries int) string {
	path, r := tempLogPath(b), newTestRecord("c")
	l, e := mustOpenLog(b, Config{Path: path, MaxFileSize: 1 << 40}), newEntry(masker.SinkMasker{}, KindDecision, &r, r.ID())
	e.Record = &r
	body, err := appendBody(nil, &e)
	require.NoError(b, err)
	thousand := slices.Repeat([]*pendingEntry{{body: body}}, 1000)
	for range entries / 1000 {
		require.NoError(b, l.out.withLock(b.Context(), func() error { return l.out.write(thousand) }))
	}
	require.NoError(b, l.Close())
	return path
}

func BenchmarkLogOneWriter(b *testing.B) {
	path, r := tempLogPath(b), newTestRecord("c")
	l := mustOpenLog(b, Config{Path: path})
	require.NoError(b, l.Write(b.Context(), r))
	line := readRawLines(b, path)[0]
	bare, err := os.OpenFile(tempLogPath(b), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(b, err)
	compareWithBaseline(b, func() error { return l.Write(b.Context(), r) }, func() error {
		if _, err := bare.WriteString(line); err != nil {
			return err
		}
		return bare.Sync()
	})
	require.NoError(b, bare.Close())
}

// The 64 write 20 times as much as the one, so their rate is 20 / x-baseline times its rate.
func BenchmarkLog64Writers(b *testing.B) {
	l, r := mustOpenLog(b, Config{Path: tempLogPath(b)}), newTestRecord("c")
	write := func(writers int, entries int64) func() error {
		return func() error {
			var group errgroup.Group
			var written atomic.Int64
			for range writers {
				group.Go(func() (err error) {
					for err == nil && written.Add(1) <= entries {
						err = l.Write(b.Context(), r)
					}
					return err
				})
			}
			return group.Wait()
		}
	}
	compareWithBaseline(b, write(64, 4000), write(1, 200))
}

func BenchmarkLogWithoutSync(b *testing.B) {
	l, r := mustOpenLog(b, Config{Path: tempLogPath(b)}), newTestRecord("c")
	r.Point = interlock.PostToolCall
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, l.Write(b.Context(), r))
	}
}

func BenchmarkLogVerify(b *testing.B) {
	path := createFilledLog(b, 50_000)
	compareWithBaseline(b, func() error {
		_, err := Verify(b.Context(), VerifyConfig{Path: path})
		return err
	}, func() error {
		f, err := os.Open(path)
		require.NoError(b, err)
		_, err = io.Copy(sha256.New(), f)
		require.NoError(b, err)
		return f.Close()
	})
}

func BenchmarkLogOpenMillion(b *testing.B) {
	reopen := func(path string) func() error {
		return func() error {
			l, err := Open(Config{Path: path})
			if err != nil {
				return err
			}
			return l.Close()
		}
	}
	compareWithBaseline(b, reopen(createFilledLog(b, 1_000_000)), reopen(createFilledLog(b, 0)))
}
