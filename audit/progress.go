package audit

import (
	"context"
	"os"
)

// progressStep is how many bytes are read between two reports.
const progressStep = 1 << 20

type progressKey struct{}

// WithProgress returns a context under which the functions that read or verify a
// log call report after each MiB, on their caller's goroutine. total is the size
// of the log's files. A function may stop before that, or make a second pass.
func WithProgress(ctx context.Context, report func(done, total int64)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}

// A progress counts the bytes of one pass over a log. A nil *progress does nothing.
type progress struct {
	report                func(done, total int64)
	done, reported, total int64
}

// newProgress returns nil unless ctx comes from [WithProgress].
func newProgress(ctx context.Context) *progress {
	report, _ := ctx.Value(progressKey{}).(func(done, total int64))
	if report == nil {
		return nil
	}
	return &progress{report: report}
}

// addFiles adds to the total the sizes of the files that exist.
func (p *progress) addFiles(paths ...string) {
	if p == nil {
		return
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			p.total += info.Size()
		}
	}
}

func (p *progress) advance(byteCount int) {
	if p == nil {
		return
	}
	p.done += int64(byteCount)
	if p.done-p.reported >= progressStep {
		p.reported = p.done
		p.report(p.done, max(p.done, p.total))
	}
}
