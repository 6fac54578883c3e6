package audit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/ijson"
)

const (
	maxName     = 256
	maxReason   = 1024
	maxBodySize = maxEntrySize - 256 // leaves space for the frame
)

// truncateText bounds s. A digest of the whole keeps different names different.
func truncateText(s string, limit int) string {
	if len(s) <= limit {
		if utf8.ValidString(s) { // several times as fast
			return s
		}
		return strings.ToValidUTF8(s, "\uFFFD")
	}
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%s…%x", strings.ToValidUTF8(s[:limit], ""), sum[:8])
}

// appendBody writes the members of e that do not depend on its position in the
// chain, each after a comma. It may change e, but not the slices that e shares.
func appendBody(dst []byte, e *Entry) ([]byte, error) {
	for _, m := range [...]struct{ name, value string }{
		{`,"kind":`, string(e.Kind)}, {`,"agent":`, e.Agent}, {`,"session":`, e.Session}, {`,"tool":`, e.Tool},
		{`,"call":`, e.Call}, {`,"policy":`, e.Policy}, {`,"decision":`, e.Decision},
		{`,"tenant":`, e.Tenant}, {`,"actor":`, e.Actor}, {`,"environment":`, e.Environment}, {`,"server":`, e.Server},
	} {
		if m.value != "" {
			dst, _ = ijson.AppendString(append(dst, m.name...), truncateText(m.value, maxName)) // truncateText makes it valid
		}
	}
	if e.Sequence != 0 {
		dst = strconv.AppendInt(append(dst, `,"sequence":`...), e.Sequence, 10)
	}
	if e.Nonce != "" {
		dst, _ = ijson.AppendString(append(dst, `,"nonce":`...), truncateText(e.Nonce, maxName))
	}
	dst, approvalsTruncated := appendApprovals(dst, e.Approvals)
	dst, fieldsTruncated := appendFields(dst, e.Fields)
	for {
		name, whole, err := e.appendDetail(dst)
		if err != nil {
			return nil, fmt.Errorf("audit: encoding the %s: %w", name, err)
		}
		if len(whole) <= maxBodySize {
			dst = whole
			break
		}
		if !e.shrink() {
			return nil, fmt.Errorf("audit: the %s does not fit in %d bytes", name, maxEntrySize)
		}
	}
	if e.Cut || approvalsTruncated || fieldsTruncated {
		dst = append(dst, `,"cut":true`...)
	}
	return dst, nil
}

func (e *Entry) appendDetail(dst []byte) (name string, text []byte, err error) {
	switch {
	case e.Record != nil:
		e.Record.SessionID = truncateText(e.Session, maxName)
		text, err = e.Record.AppendJSON(append(dst, `,"record":`...))
		return "record", text, err
	case e.Approval != nil:
		text, err = json.Marshal(e.Approval)
		return "approval", append(append(dst, `,"approval":`...), text...), err
	case e.Pin != nil:
		text, err = json.Marshal(e.Pin)
		return "pin", append(append(dst, `,"pin":`...), text...), err
	default:
		text, err = json.Marshal(e.Outcome)
		return "outcome", append(append(dst, `,"outcome":`...), text...), err
	}
}

// shrink leaves out more of e with each call, and reports whether it could.
func (e *Entry) shrink() bool {
	first := !e.Cut
	e.Cut = true
	switch {
	case e.Pin != nil:
		return false // its members are bounded
	case e.Approval != nil:
		return halveList(&e.Approval.Rules)
	case e.Outcome != nil && first:
		o := e.Outcome
		o.Status, o.Rollback = guard.Status(truncateText(string(o.Status), maxName)), guard.Rollback(truncateText(string(o.Rollback), maxName))
		return true
	case e.Outcome != nil:
		return halveList(&e.Outcome.Measurements)
	case first:
		shrinkRecord(e.Record)
		return true
	default:
		return halveList(&e.Record.Verdicts)
	}
}

func shrinkRecord(r *interlock.Record) {
	v := &r.Verdict
	v.Warnings, v.Labels, v.Evidence = nil, nil, nil
	if !v.Approval.IsZero() {
		v.Approval, _ = interlock.NewValue(struct{}{}) // cannot fail
	}
	texts := []*string{
		&v.Reason, &v.Message, (*string)(&r.Point), &r.Timestamp, &r.Trace.TraceID, &r.Trace.SpanID,
		&r.InputIdentity, &r.EnforcedIdentity, &r.IdentityProvider,
	}
	if v.Transform != nil {
		v.Transform = &interlock.Rewrite{Path: v.Transform.Path}
		if len(v.Transform.Path) > maxReason {
			v.Transform.Path = "$target" // a truncated path would not parse
		}
	}
	r.Verdicts = slices.Clone(r.Verdicts)
	for i := range r.Verdicts {
		texts = append(texts, &r.Verdicts[i].Reason, &r.Verdicts[i].Name)
	}
	for _, text := range texts {
		*text = truncateText(*text, maxName)
	}
}

func halveList[T any](list *[]T) bool {
	n := len(*list)
	*list = (*list)[:n/2]
	return n > 0
}
