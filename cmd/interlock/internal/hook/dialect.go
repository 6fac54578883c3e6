package hook

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
)

// An object is a JSON object in a response.
type object = map[string]any

// A dialect is one host's form of events and responses. It has no policy logic.
type dialect struct {
	name   string
	fields eventFields
	// The values of hook_event_name. They are empty for events that have none.
	preEvent, postEvent, failureEvent string

	shellName string // the host's own name of its shell tool

	hasPrompt     bool // the host can ask its user about a call
	mergesRewrite bool // a rewrite cannot remove an argument
	// blockWithholds specifies that a denial after the tool replaces the result.
	blockWithholds bool

	// findRoot returns the project root from a source that the model cannot
	// choose, or "" if there is none.
	findRoot func(e *event) string
	// splitMCPName returns the server and the tool of e, or no server for a built-in tool.
	splitMCPName func(e *event, root string) (server, tool string)
	// listToolNames returns the MCP tool names that the host reports as tool. It is
	// nil for a host that preserves them.
	listToolNames func(tool string) []string
	// getResult returns the JSON of the part of a tool's response that the model receives.
	getResult func(response string) (result string, isError bool)

	encodeDenial func(reason string) object
	// encodeProceed returns the response for a call that is not denied. question, if
	// it is not empty, is for the user; args, if it is not zero, is a rewrite.
	encodeProceed func(e *event, question string, args interlock.Value) object
	// encodeMasked returns the response that replaces the result by masked.
	encodeMasked func(masked interlock.Value) object
	// encodeWithheld returns the response that replaces the result by reason. e may be incomplete.
	encodeWithheld func(e *event, reason string) object
	// encodeUnreplaceable returns the safest response to a failure event whose output must not be used.
	encodeUnreplaceable func(reason string) object

	limitations []string
}

var dialects = []*dialect{&claude, &codex, &gemini, &copilot, &qwen}

// HostNames returns the names of the supported hosts.
func HostNames() []string {
	names := make([]string, len(dialects))
	for i, d := range dialects {
		names[i] = d.name
	}
	return names
}

// findDialect returns nil for an unknown host.
func findDialect(host string) *dialect {
	index := slices.IndexFunc(dialects, func(d *dialect) bool { return d.name == host })
	if index < 0 {
		return nil
	}
	return dialects[index]
}

// encodeJSON returns output on one line.
func encodeJSON(output any) []byte {
	text, err := json.Marshal(output, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		panic(fmt.Errorf("encode the response: %w", err)) // output has only strings and checked JSON
	}
	return append(text, '\n')
}

// buildBlock returns the response that denies e's call or withholds its result.
func (d *dialect) buildBlock(e *event, reason string) Response {
	switch {
	case e.phase != Post:
		return Response{encodeJSON(d.encodeDenial(reason)), reason, blockingStatus}
	case e.isFailure:
		return Response{encodeJSON(d.encodeUnreplaceable(reason)), reason, 0}
	case d.blockWithholds:
		return Response{encodeJSON(d.encodeWithheld(e, reason)), reason, blockingStatus}
	}
	// With blockingStatus, these hosts would send the original result.
	return Response{encodeJSON(d.encodeWithheld(e, reason)), reason, 0}
}

// buildFailure returns the block for err, which is a denial or a failure to evaluate e.
func (d *dialect) buildFailure(e *event, err error) Response {
	return d.buildBlock(e, explainBlock(e, err))
}

// explainBlock returns the text that tells the model about err.
func explainBlock(e *event, err error) string {
	if text, isDenial := guard.Explain(err); isDenial {
		return text
	}
	summary := "This action was blocked and did not run, because Interlock could not evaluate it."
	if e.phase == Post {
		summary = "This action ran, but its result was withheld, because Interlock could not evaluate it."
	}
	return summary + " Tell the user. The cause: " + err.Error()
}

// buildMasked returns the response that replaces e's result by masked.
func (d *dialect) buildMasked(e *event, masked interlock.Value) Response {
	if e.isFailure {
		return d.buildBlock(e, "Interlock found sensitive data in the output of a failed call, and "+d.name+
			" cannot mask that output. It is still in the conversation: start a new one, or rewind past this call.")
	}
	return Response{Stdout: encodeJSON(d.encodeMasked(masked))}
}
