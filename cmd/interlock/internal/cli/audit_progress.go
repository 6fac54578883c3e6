package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/interlock/interlock/audit"
)

// A progressLine shows on a terminal how much of the audit log a command has read.
// It first appears after progressInterval. A nil *progressLine shows nothing.
type progressLine struct {
	terminal io.Writer
	label    string
	due      time.Time // of the next update
	isShown  bool
}

// newProgressLine returns nil unless standard error is a terminal.
func (in *invocation) newProgressLine(label string) *progressLine {
	if !isTerminal(in.Err) {
		return nil
	}
	return &progressLine{terminal: in.Err, label: label, due: time.Now().Add(progressInterval)}
}

// newExportProgressLine also returns nil if standard output is a terminal, where
// the line would overwrite a partly written row.
func (in *invocation) newExportProgressLine() *progressLine {
	if isTerminal(in.Out) {
		return nil
	}
	return in.newProgressLine("Exporting")
}

// attach returns a context under which reading the log updates p.
func (p *progressLine) attach(ctx context.Context) context.Context {
	if p == nil {
		return ctx
	}
	return audit.WithProgress(ctx, p.update)
}

func (p *progressLine) update(done, total int64) {
	if time.Now().Before(p.due) {
		return
	}
	_, _ = fmt.Fprintf(p.terminal, "\r\x1b[K%s: %d%% of %s", p.label, 100*done/total, humanize.IBytes(uint64(total)))
	p.due, p.isShown = time.Now().Add(progressInterval), true
}

// clear erases the line. Call it before any other output.
func (p *progressLine) clear() {
	if p == nil || !p.isShown {
		return
	}
	_, _ = io.WriteString(p.terminal, "\r\x1b[K")
	p.isShown = false
}
