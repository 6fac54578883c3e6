package audit

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/interlock/interlock/internal/termsafe"
)

var csvHeader = []string{
	"n", "time", "kind", "agent", "session", "tool", "call", "decision", "policy",
	"point", "mode", "result", "decider", "reason", "message",
	"request", "by", "answer", "status", "rollback", "duration_ms",
	"tenant", "actor", "environment", "server", "approvers", "fields",
}

// WriteCSV writes a header and one row for each entry, and stops at the first
// error. Invisible characters become escapes such as \n, and text that a
// spreadsheet would take for a formula gets an apostrophe in front.
func WriteCSV(w io.Writer, entries iter.Seq2[Entry, error]) error {
	out := bufio.NewWriterSize(w, writeBufferSize)
	line := appendCSVLine(nil, csvHeader)
	if _, err := out.Write(line); err != nil {
		return err
	}
	var row []string
	for e, err := range entries {
		if err == nil {
			row = appendCSVRow(row[:0], &e)
			line = appendCSVLine(line[:0], row)
			_, err = out.Write(line)
		}
		if err != nil {
			return cmp.Or(err, out.Flush())
		}
	}
	return out.Flush()
}

// appendCSVRow appends the unescaped cells of e to row.
func appendCSVRow(row []string, e *Entry) []string {
	var point, mode, decider, reason, message, request, by, answer, status, rollback, duration string
	if r := e.Record; r != nil {
		point, mode, decider, reason, message = string(r.Point), string(r.Mode), r.Decider(), r.Verdict.Reason, r.Verdict.Message
	}
	var requestIDs []string
	for _, approval := range e.Approvals {
		if approval.Request != "" {
			requestIDs = append(requestIDs, approval.Request)
		}
	}
	request = strings.Join(requestIDs, ", ")
	var fields []byte
	if len(e.Fields) > 0 {
		fields, _ = appendFieldsObject(nil, e.Fields)
	}
	if a := e.Approval; a != nil {
		request, by, answer, status, reason = a.Request, a.By, a.Answer, a.Status, a.Reason
	}
	if o := e.Outcome; o != nil {
		status, rollback, duration = string(o.Status), string(o.Rollback), strconv.FormatFloat(o.DurationMS, 'f', -1, 64)
	}
	if p := e.Pin; p != nil {
		status, by, message = string(p.Event), p.By, p.Digest
	}
	if p := e.Pruned; p != nil {
		message = fmt.Sprintf("entries %d to %d", p.First, p.Last)
	}
	return append(row,
		strconv.FormatInt(e.Index, 10), e.Time.Format(time.RFC3339Nano), string(e.Kind), e.Agent, e.Session, e.Tool, e.Call, e.Decision, e.Policy,
		point, mode, string(e.Result()), decider, reason, message,
		request, by, answer, status, rollback, duration,
		e.Tenant, e.Actor, e.Environment, e.Server, strings.Join(e.Approvers(), ", "), string(fields),
	)
}

// appendCSVLine appends cells as one line, escaped and quoted. It reads most cells
// once, where escaping them for encoding/csv would double the time of an export.
func appendCSVLine(dst []byte, cells []string) []byte {
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, ',')
		}
		if !isLiteralCSVCell(cell) {
			cell = quoteCSVCell(escapeCSVCell(cell))
		}
		dst = append(dst, cell...)
	}
	return append(dst, '\n')
}

// The bits of csvByteClasses.
const (
	specialAnywhere = 1 << iota
	specialAtStart
)

var csvByteClasses = func() (classes [256]byte) {
	for c := range classes {
		switch {
		case c < ' ' || c > '~' || strings.ContainsRune(`",;`, rune(c)):
			classes[c] = specialAnywhere
		case strings.ContainsRune(` =+-@\`, rune(c)):
			classes[c] = specialAtStart
		}
	}
	return classes
}()

// isLiteralCSVCell reports whether cell certainly needs neither escapes nor quotes.
func isLiteralCSVCell(cell string) bool {
	var classes byte
	for i := range len(cell) {
		classes |= csvByteClasses[cell[i]]
	}
	return cell == "" || classes&specialAnywhere == 0 && csvByteClasses[cell[0]] == 0
}

// quoteCSVCell quotes an escaped cell, which has no line break, where encoding/csv does.
func quoteCSVCell(cell string) string {
	if !strings.ContainsAny(cell, `",`) && !strings.HasPrefix(cell, " ") && cell != `\.` {
		return cell
	}
	return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
}

// escapeCSVCell also guards what follows a semicolon, where a spreadsheet set to a
// language with a decimal comma starts a new cell.
func escapeCSVCell(cell string) string {
	parts := strings.Split(termsafe.Escape(cell), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
