package audit

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/masker"
)

// The limits on what an entry stores of its fields and approvals, in encoded bytes.
const (
	maxFieldValueSize = 256
	maxFieldsSize     = 12 << 10
	maxApprovalsSize  = 8 << 10
)

// maskFields returns fields by name, masked and then truncated, or nil if there are none.
func maskFields(m masker.SinkMasker, fields []interlock.Field) map[string]interlock.Value {
	if len(fields) == 0 {
		return nil
	}
	masked := make(map[string]interlock.Value, len(fields))
	for _, field := range fields {
		if field.Value.IsZero() {
			continue
		}
		// The value is masked with its name, which may indicate that it is a secret.
		member, err := interlock.NewValue(map[string]interlock.Value{field.Name: field.Value})
		if err != nil {
			continue // the name is not UTF-8, or the value is too large or deep to be masked
		}
		for name, text := range ijson.Members(m.MaskValue(member).String()) {
			masked[truncateText(name, maxName)] = truncateFieldValue(text)
		}
	}
	return masked
}

// truncateFieldValue returns the JSON value text on one line or, if its text
// form exceeds maxFieldValueSize, the start of that as a string.
func truncateFieldValue(text string) interlock.Value {
	parsed := gjson.Parse(text)
	if parsed.Type == gjson.JSON {
		parsed = parsed.Get("@ugly")
	}
	var stored any = ijson.Text(parsed.Raw)
	if formatted := formatFieldValue(parsed); len(formatted) > maxFieldValueSize {
		stored = truncateText(formatted, maxFieldValueSize)
	}
	value, _ := interlock.NewValue(stored) // valid, since text is part of a Value
	return value
}

// formatFieldValue returns a string's content, or the JSON text of any other value.
func formatFieldValue(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

// convertApprovals returns approvals in their stored form. Only secrets are masked:
// an approver's name comes from the host, and is the evidence even if it is an email address.
func convertApprovals(approvals []interlock.Approval) []ApprovedRequest {
	var converted []ApprovedRequest
	maskName := func(name string) string { return truncateText(masker.SinkMasker{}.MaskText(name), maxName) }
	for _, approval := range approvals {
		request := ApprovedRequest{Request: maskName(approval.RequestID)}
		for _, approver := range approval.Approvers {
			request.Approvers = append(request.Approvers, maskName(approver))
		}
		converted = append(converted, request)
	}
	return converted
}

// appendFields appends the member "fields", if there are any; see appendFieldsObject.
func appendFields(dst []byte, fields map[string]interlock.Value) (text []byte, truncated bool) {
	if len(fields) == 0 {
		return dst, false
	}
	return appendFieldsObject(append(dst, `,"fields":`...), fields)
}

// appendFieldsObject appends fields as a JSON object, sorted by name. It omits
// those that exceed maxFieldsSize, and then reports true.
func appendFieldsObject(dst []byte, fields map[string]interlock.Value) (text []byte, truncated bool) {
	dst = append(dst, '{')
	start := len(dst)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		memberStart := len(dst)
		if memberStart > start {
			dst = append(dst, ',')
		}
		dst, _ = ijson.AppendString(dst, name) // truncateText has made it valid
		dst = append(append(dst, ':'), fields[name].String()...)
		if len(dst)-start > maxFieldsSize {
			dst, truncated = dst[:memberStart], true
		}
	}
	return append(dst, '}'), truncated
}

// appendApprovals appends the member "approvals", if there are any. It shortens
// the lists, in place, until they fit maxApprovalsSize, and then reports true.
func appendApprovals(dst []byte, approvals []ApprovedRequest) (text []byte, truncated bool) {
	for len(approvals) > 0 {
		encoded, _ := json.Marshal(approvals) // strings always encode
		if len(encoded) <= maxApprovalsSize {
			return append(append(dst, `,"approvals":`...), encoded...), truncated
		}
		truncated = true
		if !halveList(&approvals[len(approvals)-1].Approvers) {
			approvals = approvals[:len(approvals)-1]
		}
	}
	return dst, truncated
}

// restoreAnnotations copies e's caller, approvals and fields to e.Record, whose wire form lacks them.
func (e *Entry) restoreAnnotations() {
	r := e.Record
	r.TenantID, r.ActorID, r.Environment, r.Server = e.Tenant, e.Actor, e.Environment, e.Server
	for _, approval := range e.Approvals {
		r.Approvals = append(r.Approvals, interlock.Approval{RequestID: approval.Request, Approvers: approval.Approvers})
	}
	r.Fields = slices.Grow(r.Fields, len(e.Fields))
	for name, value := range e.Fields {
		r.Fields = append(r.Fields, interlock.Field{Name: name, Value: value})
	}
	slices.SortFunc(r.Fields, func(a, b interlock.Field) int { return strings.Compare(a.Name, b.Name) })
}
