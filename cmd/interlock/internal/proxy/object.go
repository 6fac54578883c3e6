package proxy

import (
	"encoding/json"
	"slices"
	"strings"
	"unsafe"

	"github.com/interlock/interlock/internal/ijson"
)

// An object is JSON text with an index of its members, so that it is scanned once.
// Until the text has been checked the index may be wrong.
type object struct {
	text    string
	members []member
	// truncated reports that members has only the first maxMembers.
	truncated bool
}

// maxMembers bounds the index of a protocol object, which takes 32 bytes for
// each member. Arguments and structured content are not indexed.
const maxMembers = 4096

// A member's value is raw, and a slice of its object's text.
type member struct{ key, value string }

// readObject finds no members in any other kind of value.
func readObject(text string) object {
	o := object{text: text}
	for key, value := range ijson.Members(text) {
		if len(o.members) == maxMembers {
			o.truncated = true
			break
		}
		if o.members == nil {
			o.members = make([]member, 0, 4)
		}
		o.members = append(o.members, member{key, value})
	}
	return o
}

// get returns the raw value of a member, or "".
func (o object) get(key string) string {
	for _, m := range o.members {
		if m.key == key {
			return m.value
		}
	}
	return ""
}

// isAmbiguous reports whether one of keys is repeated or in another letter case,
// so that the other side might read another value than get does. In a
// truncated object, any key may be.
func (o object) isAmbiguous(keys ...string) bool {
	if o.truncated {
		return true
	}
	for _, key := range keys {
		seen := false
		for _, m := range o.members {
			if strings.EqualFold(m.key, key) {
				if seen || m.key != key {
					return true
				}
				seen = true
			}
		}
	}
	return false
}

// with returns the text of a checked object with one member replaced or added.
func (o object) with(key, value string) string {
	if old := o.get(key); old != "" {
		return ijson.Replace(o.text, old, value)
	}
	text := o.text
	if ijson.Kind(text) != '{' {
		text = "{}"
	}
	editor := ijson.NewEditor(text)
	editor.Add(text, key, value)
	return editor.Apply()
}

// checkExcept checks text strictly, except for the value part, if there is one.
func checkExcept(text, part string) error {
	return ijson.Check(ijson.Replace(text, part, "null"), ijson.MaxDepth)
}

// toRawJSON returns the bytes of text, without a copy, for a builder, which copies it and never writes to it.
func toRawJSON(text string) json.RawMessage {
	return unsafe.Slice(unsafe.StringData(text), len(text)) //nolint:gosec // read only
}

// removeLineBreaks replaces line breaks by spaces, because in an interceptor's
// indented JSON they would split a message.
func removeLineBreaks(value string) string {
	return strings.ReplaceAll(strings.ReplaceAll(value, "\n", " "), "\r", " ")
}

// joinJSONArray joins the values that are not empty, and returns "" if there are none.
func joinJSONArray(values []string) string {
	values = slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" })
	if len(values) == 0 {
		return ""
	}
	return "[" + strings.Join(values, ",") + "]"
}
