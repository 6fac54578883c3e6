package interlock

import (
	"slices"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

const (
	// A wire context holds its target twice, and arguments and messages beside it.
	maxWireSize = 5 * DefaultMaxValueSize
	// The envelope nests a value two levels down.
	maxWireDepth = ijson.MaxDepth + 2
	maxSafeInt   = 1<<53 - 1
)

// A field is one member of the wire form, under its dotted name, as JSON text.
// Only the objects in groups have members of their own.
type field struct{ name, text string }

var groups = []string{"agent", "session", "model", "tool_call", "tool_result", "extensions"}

func (f field) split() (group, key string) {
	if group, key, ok := strings.Cut(f.name, "."); ok && (group == "" || slices.Contains(groups, group)) {
		return group, key
	}
	return "", f.name
}

func quote(s string) string {
	quoted, _ := ijson.AppendString(nil, s) // s was checked when the context was sealed
	return string(quoted)
}

func (s *snapshot) wireText(withPayloads bool) string {
	cache := &s.envelope
	if withPayloads {
		cache = &s.wire
	}
	if cache.Load() == nil {
		cache.Store(new(string(appendFields(nil, s.listFields(withPayloads)))))
	}
	return *cache.Load()
}

// listWireFields returns the fields of the contract's wire form.
func (e *event) listWireFields() []field {
	fields := slices.DeleteFunc(e.listFields(true), func(f field) bool { return e.isHostOnly(f.name, e.layout) })
	if e.ignored == nil {
		return fields
	}
	return append(fields, *e.ignored...)
}

// listFields returns all fields, including those that only the host knows.
// Without withPayloads, null stands for the target and the arguments.
func (e *event) listFields(withPayloads bool) []field {
	target, args := "null", "null"
	if withPayloads {
		target, args = e.target.text, e.args.text
	}
	fields := append(make([]field, 0, 14+len(e.optional)),
		field{"spec", quote(string(e.spec))},
		field{"interception_point", quote(string(e.point))},
		field{"timestamp", quote(e.timestamp)},
		field{"sequence", strconv.FormatInt(e.sequence, 10)},
		field{"agent.id", quote(e.agentID)},
		field{"agent.framework", quote(e.framework)},
		field{"session.id", quote(e.sessionID)},
	)
	if e.nonce != "" {
		fields = append(fields, field{"nonce", quote(e.nonce)})
	}
	if e.hasModel() {
		fields = append(fields, field{"model.id", quote(e.modelID)})
	}
	if e.hasTool() {
		fields = append(fields, field{"tool_call.id", quote(e.callID)}, field{"tool_call.name", quote(e.toolName)})
	}
	if e.layout == postToolLayout {
		fields = append(fields, field{"tool_call.args", args}, field{"tool_result.is_error", strconv.FormatBool(e.isError)})
	}
	fields = append(fields, field{e.targetField, target}, field{"target", target})
	return e.caller.appendFields(append(fields, e.optional...))
}

// appendFields appends the JSON object that has these fields.
func appendFields(dst []byte, fields []field) []byte {
	size := 0
	for _, f := range fields {
		size += len(f.name) + len(f.text) + len(`"":{},`)
	}
	return appendGroup(slices.Grow(dst, size), "", fields)
}

// appendGroup writes the fields of one group as an object; for "" that is the
// whole context, with each group where its first field stands.
func appendGroup(dst []byte, name string, fields []field) []byte {
	dst = append(dst, '{')
	var written []string
	for _, f := range fields {
		group, key := f.split()
		if group != name && (name != "" || slices.Contains(written, group)) {
			continue
		}
		if dst[len(dst)-1] != '{' {
			dst = append(dst, ',')
		}
		if group == name {
			dst, _ = ijson.AppendString(dst, key)
			dst = append(append(dst, ':'), f.text...)
			continue
		}
		written = append(written, group)
		dst, _ = ijson.AppendString(dst, group)
		dst = appendGroup(append(dst, ':'), group, fields)
	}
	return append(dst, '}')
}
