package audit

import (
	"context"
	"io"
	"sync"
	"time"
)

// startRetention enforces [Config.Retention] in the background, at once and then
// at intervals. The returned function stops that, and waits until it has stopped.
func (l *Log) startRetention() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	interval := min(max(l.cfg.Retention/8, time.Second), time.Hour)
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			err := l.enforceRetention(ctx)
			if err != nil && ctx.Err() == nil {
				l.cfg.Logger.Error("audit: retention failed; trying again", "log", l.cfg.Path, "retry_in", interval, "error", err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(interval):
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// enforceRetention rotates the current file by age, so that a log with little
// traffic expires too, and prunes the files that have expired.
func (l *Log) enforceRetention(ctx context.Context) error {
	now := time.Now()
	maxFileAge := min(l.cfg.Retention/4, 24*time.Hour)
	err := l.out.withLock(ctx, func() error { return l.out.rotateIfStartedBefore(now.Add(-maxFileAge)) })
	if err != nil {
		return err
	}
	record, err := l.Prune(ctx, PruneConfig{Before: now.Add(-l.cfg.Retention)})
	if len(record.Files) > 0 {
		l.cfg.Logger.Info("audit: pruned", "log", l.cfg.Path, "first_entry", record.First, "last_entry", record.Last, "files", len(record.Files))
	}
	return err
}

// rotateIfStartedBefore rotates the file if its first entry is older than limit.
func (a *appender) rotateIfStartedBefore(limit time.Time) error {
	first, found := findFirstLine(io.NewSectionReader(a.file, 0, a.size))
	if !found {
		return nil
	}
	_, written, ok := parseHeader(first)
	if !ok || !written.Before(limit) {
		return nil
	}
	return a.rotate()
}
