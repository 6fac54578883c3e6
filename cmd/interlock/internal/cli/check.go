package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/textfile"
	"github.com/interlock/interlock/policy"
)

type checkCmd struct {
	policyFlag
	jsonFlag
	workDirFlags
	stateDirFlag
	Result *string   `placeholder:"JSON" help:"Evaluate this result of the call instead; - reads standard input."`
	Agent  string    `placeholder:"NAME" help:"The agent that calls (default: agent)."`
	Actor  string    `placeholder:"ID" help:"On whose behalf it calls."`
	Label  []string  `placeholder:"LABEL" help:"Labels that the agent session already has."`
	At     time.Time `placeholder:"TIME" help:"When it calls, in RFC 3339 (default: now)."`

	Tenant      string  `placeholder:"ID" help:"The tenant that it calls for."`
	Environment string  `placeholder:"NAME" help:"The deployment, such as production."`
	Server      string  `placeholder:"NAME" help:"The MCP server that has the tool."`
	Annotations *string `placeholder:"JSON" help:"The MCP tool's hints, a JSON object with keys such as readOnlyHint."`
	Extensions  *string `placeholder:"JSON" help:"The context's extensions, a JSON object."`

	Tool string `arg:"" help:"The tool's name."`
	Args string `arg:"" optional:"" help:"The arguments, a JSON object (default: {}); - reads standard input."`
}

func (*checkCmd) Help() string {
	return `Nothing is run, counted or recorded. The exit status is 0 for allow, 1 for deny and 3 for ask.

Examples:

	interlock check shell '{"command": "git push"}'
	interlock check --json write_file - < arguments.json
	interlock check --result '"4242 4242 4242 4242"' get_card
	interlock check --label untrusted send_email
	interlock check --tenant trial-7 --environment production refund`
}

func (c *checkCmd) Run(in *invocation) error {
	p, err := loadPolicy(c.Policy)
	if err != nil {
		return err
	}
	call, err := c.buildCall(in)
	if err != nil {
		return err
	}
	e, err := p.Check(in.ctx, call)
	if err != nil {
		return err
	}
	if !c.JSON {
		in.printExplanation(e)
	} else if err := in.printJSON(newCheckOutput(e)); err != nil {
		return err
	}
	switch e.Decision {
	case policy.Allow:
		return nil
	case policy.Ask:
		return statusAsk
	default:
		return statusNegative
	}
}

// buildCall returns the call that the flags and standard input describe.
func (c *checkCmd) buildCall(in *invocation) (call policy.Call, err error) {
	call = policy.Call{Tool: c.Tool, Agent: c.Agent, Actor: c.Actor, Labels: c.Label, At: c.At}
	call.WorkDir, call.UnknownWorkDir = c.Workdir, c.UnknownWorkdir
	call.StateDir = c.findStateDir()
	call.Tenant, call.Environment, call.Server = c.Tenant, c.Environment, c.Server
	if c.Annotations != nil {
		call.Annotations, err = parseAnnotations(*c.Annotations)
		if err != nil {
			return call, fmt.Errorf(`--annotations takes a JSON object of hints, such as '{"readOnlyHint": true}': %w`, err)
		}
	}
	if c.Extensions != nil {
		call.Extensions, err = parseExtensions(*c.Extensions)
		if err != nil {
			return call, fmt.Errorf(`--extensions takes a JSON object, such as '{"crm": {"plan": "trial"}}': %w`, err)
		}
	}
	if c.Result != nil {
		if *c.Result == "-" && c.Args == "-" {
			return call, errors.New("standard input can hold the arguments or the result, not both")
		}
		text, err := in.readJSONArgument(*c.Result)
		if err != nil {
			return call, err
		}
		if len(bytes.TrimSpace(text)) == 0 {
			return call, errors.New("--result is empty; for no result, specify null")
		}
		call.Result, err = interlock.NewValue(text)
		if err != nil {
			return call, fmt.Errorf(`--result takes JSON, with text in double quotes as in '"done"': %w`, err)
		}
	}
	call.Args, err = in.readJSONArgument(c.Args)
	return call, err
}

// parseAnnotations returns the hints in text, a JSON object that has no other member.
func parseAnnotations(text string) (annotations interlock.ToolAnnotations, err error) {
	text = ijson.TrimBOM(text)
	if err := ijson.Check(text, ijson.MaxDepth); err != nil {
		return annotations, err
	}
	err = ijson.DecodeWhole(text, &annotations)
	return annotations, err
}

// parseExtensions returns the members of the JSON object in text, each as it was written.
func parseExtensions(text string) (map[string]any, error) {
	object, err := interlock.NewValue(json.RawMessage(strings.TrimPrefix(text, "\ufeff")))
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(object.String()), &members) != nil || members == nil {
		return nil, errors.New("the value is not an object")
	}
	extensions := make(map[string]any, len(members))
	for namespace, value := range members {
		extensions[namespace] = value
	}
	return extensions, nil
}

// readJSONArgument returns arg or, for "-", standard input. It reads at most one
// byte more than the size limit, so that the evaluation rejects oversized input.
func (in *invocation) readJSONArgument(arg string) (json.RawMessage, error) {
	if arg != "-" {
		return json.RawMessage(strings.TrimPrefix(arg, "\ufeff")), nil
	}
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(in.In), interlock.DefaultMaxValueSize+1))
	if err == nil && len(bytes.TrimSpace(text)) == 0 {
		// A pipe whose first command failed must not be treated as a call without arguments.
		err = errors.New("standard input is empty; expected JSON")
	}
	return text, err
}

// newCheckOutput returns the value that --json prints.
func newCheckOutput(e policy.Explanation) any {
	return struct {
		Decision policy.Decision `json:"decision"`
		source
		Message   string              `json:"message,omitempty"`
		Approvers int                 `json:"approvers,omitempty"`
		Matched   []source            `json:"matched,omitempty"`
		Warnings  []interlock.Warning `json:"warnings,omitempty"`
		Rewritten bool                `json:"rewritten,omitempty"`
		Observed  bool                `json:"observed,omitempty"`
		Target    interlock.Value     `json:"target"`
		Record    interlock.Record    `json:"record"`
	}{e.Decision, newSource(e.Rule), e.Message, e.Approvers, newSources(e.Matched), e.Warnings, e.Rewritten, e.Observed, e.Target, e.Record}
}

func (in *invocation) printExplanation(e policy.Explanation) {
	printField := func(name string, value any) { in.printf("  %-9s %s\n", name, value) }
	in.printf("%s\n", in.colorizeDecision(e.Decision))
	if e.Rule.Name != "" {
		printField("rule", newSource(e.Rule))
	}
	if e.Message != "" {
		printField("message", e.Message)
	}
	if e.Approvers > 1 {
		printField("approvers", strconv.Itoa(e.Approvers))
	}
	for _, other := range e.Matched {
		printField("also", newSource(other))
	}
	for _, w := range e.Warnings {
		printField("warning", strings.TrimSuffix(w.Reason+": "+w.Message, ": "))
	}
	if e.Rewritten && !e.Target.IsZero() {
		// What was masked in a result is not repeated.
		if e.Record.Point == interlock.PreToolCall {
			printField("proposed", compactJSON(e.Proposed))
		}
		printField("rewritten", compactJSON(e.Target))
	}
	if e.Observed {
		printField("mode", "observe: nothing would be blocked or changed")
	}
}

// compactJSON removes the whitespace from JSON that came from a file or a pipe.
func compactJSON(value any) string {
	text := fmt.Sprint(value)
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil {
		return text
	}
	return compact.String()
}
