package hook

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/textfile"
)

// The members that have one name on every host.
const (
	eventNameField = "hook_event_name"
	workDirField   = "cwd"
	callIDField    = "tool_use_id"
	errorField     = "error"
	// previewField marks a sample event. The host writes the top level of an
	// event, so the model cannot set it.
	previewField = "interlock_preview"
)

// eventFields names the members of an event that differ between hosts.
type eventFields struct {
	sessionID, tool, args, response string
	// acceptsTextArgs specifies that args may be a string: JSON text, or a tool's free-form input.
	acceptsTextArgs bool
}

var snakeCaseFields = eventFields{sessionID: "session_id", tool: "tool_name", args: "tool_input", response: "tool_response"}

// textArgument is the argument that holds a tool's free-form input.
const textArgument = "input"

// An event is one tool event. It is immutable once it has been read.
type event struct {
	text    string // the complete JSON
	members map[string]gjson.Result

	phase     Phase
	isFailure bool // the host reports a failed call, and cannot replace its output
	isPreview bool

	sessionID string
	callID    string // empty on a host that has none
	workDir   string // the base of relative paths, which the model may have chosen
	tool      string // the host's own name
	args      string // a JSON object
	hasText   bool   // args wraps free-form input in textArgument
	response  string // JSON; empty before the tool

	getArgsDigest func() string // see digestArgs
}

// getString returns the string at a dotted path of the event, or "".
func (e *event) getString(path string) string {
	name, rest, isNested := strings.Cut(path, ".")
	if isNested {
		return e.members[name].Get(rest).Str
	}
	return e.members[name].Str
}

// readEvent reads one event. expected may be empty. Even with an error, it returns
// an event with the fields that could be read, so that a result can be withheld.
func (d *dialect) readEvent(input io.Reader, expected Phase) (*event, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(input), maxEventSize+1))
	e := d.extractFields(string(text), expected)
	switch {
	case err != nil:
		return e, fmt.Errorf("read standard input: %w", err)
	case len(e.text) > maxEventSize:
		return e, fmt.Errorf("the event exceeds %d MiB", maxEventSize>>20)
	case ijson.Kind(e.text) != '{':
		return e, errors.New("standard input is empty or not a JSON object; expected one event of " + d.name)
	}
	err = ijson.Check(e.text, ijson.MaxDepth)
	if err != nil && e.phase == Post {
		// A host that truncates output can split a surrogate pair.
		repaired := jsontext.Value(e.text)
		if repaired.Format(jsontext.AllowInvalidUTF8(true)) == nil {
			e = d.extractFields(string(repaired), expected)
			err = ijson.Check(e.text, ijson.MaxDepth)
		}
	}
	if err != nil {
		return e, fmt.Errorf("the event is not valid JSON: %w", err)
	}
	return e, d.validateEvent(e)
}

// extractFields returns the event in text, which need not be valid JSON.
func (d *dialect) extractFields(text string, expected Phase) *event {
	members := map[string]gjson.Result{}
	for name, value := range ijson.Members(text) {
		if !members[name].Exists() {
			members[name] = gjson.Parse(value)
		}
	}
	e := &event{
		text:      text,
		members:   members,
		isPreview: members[previewField].Type == gjson.True,
		sessionID: cmp.Or(members[d.fields.sessionID].Str, "unknown"),
		callID:    members[callIDField].Str,
		workDir:   members[workDirField].Str,
		tool:      members[d.fields.tool].Str,
		args:      members[d.fields.args].Raw,
		response:  members[d.fields.response].Raw,
	}
	if d.fields.acceptsTextArgs && ijson.Kind(e.args) == '"' {
		e.args, e.hasText = decodeTextArgs(members[d.fields.args])
	}
	e.getArgsDigest = sync.OnceValue(func() string { return digestArgs(e.args) })
	failure := members[errorField]
	if e.response == "" && failure.Exists() && d.encodeUnreplaceable != nil {
		e.response, e.isFailure = failure.Raw, true
	}
	e.phase = cmp.Or(expected, d.inferPhase(members[eventNameField].Str, e))
	return e
}

// decodeTextArgs returns the object that the string args contains, or else one that wraps it.
func decodeTextArgs(args gjson.Result) (object string, isWrapped bool) {
	if ijson.Kind(args.Str) == '{' {
		return args.Str, false // the builder rejects it if it is malformed
	}
	return `{"` + textArgument + `":` + args.Raw + `}`, true
}

// inferPhase returns the phase of the event called name, which may be empty.
func (d *dialect) inferPhase(name string, e *event) Phase {
	if e.response != "" || name != "" && (name == d.postEvent || name == d.failureEvent) {
		return Post
	}
	return Pre
}

// validateEvent rejects an event that is not a complete tool event of its phase.
func (d *dialect) validateEvent(e *event) error {
	name := e.getString(eventNameField)
	actual := d.inferPhase(name, e)
	switch {
	case name != "" && name != d.preEvent && name != d.postEvent && name != d.failureEvent:
		return fmt.Errorf("%s %.40q is not a tool event of %s", eventNameField, name, d.name)
	case actual != e.phase:
		return fmt.Errorf("--event is %s, but the event is a %s-tool one", e.phase, actual)
	case e.tool == "":
		return fmt.Errorf("the event has no string %q", d.fields.tool)
	case ijson.Kind(e.args) != '{':
		return fmt.Errorf("the event has no object %q", d.fields.args)
	case e.phase == Post && e.response == "":
		return fmt.Errorf("the event has no %q", d.fields.response)
	}
	return nil
}
