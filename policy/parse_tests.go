package policy

import (
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/interlock/interlock/internal/reason"
)

var testKeys = []string{
	"name", "tool", "args", "result", "input", "agent", "actor", "tenant", "environment", "server",
	"annotations", "extensions", "labels", "at", "expect", "rule", "target",
}

// builtInReasons are those of a policy's verdicts that are not a rule's or a limit's name.
var builtInReasons = []string{
	"default", "invalid_arguments", "unknown_command",
	reason.Placeholder, reason.Masked, reason.Restored, reason.Stopped, reason.StoreUnavailable, reason.StoreCorrupt,
}

func (p *parser) readTests(nodes []*yaml.Node) {
	for _, n := range nodes {
		fs := p.readRecord(n, "a test", testKeys)
		p.checkTestKeys(n, fs)
		t := test{line: n.Line}
		for _, f := range fs {
			p.readTestField(&t, f)
		}
		p.policy.tests = append(p.policy.tests, t)
	}
}

// checkTestKeys requires an expectation, and either a tool call or an input.
func (p *parser) checkTestKeys(n *yaml.Node, fs fields) {
	if !fs.has("input") {
		p.requireKeys(n, fs, "a test", "tool", "expect")
		return
	}
	p.requireKeys(n, fs, "a test", "expect")
	for _, key := range []string{"tool", "args", "result"} {
		if f, found := fs.find(key); found {
			p.addError(f.key, "a test with input has no %s; make that a test of its own", key)
		}
	}
}

func (p *parser) readTestField(t *test, f field) {
	switch f.name {
	case "name":
		t.name = p.readScalar(f)
	case "tool":
		t.call.Tool = p.readScalar(f)
	case "args":
		if f.value.Kind == yaml.MappingNode {
			t.call.Args = p.readValue(f, preserveCase)
		} else if !isNull(f.value) {
			p.addError(f.value, "args must be a mapping, such as {amount: 5}")
		}
	case "result":
		t.call.Result = p.readValue(f, preserveCase)
	case "input":
		t.call.Input = p.readValue(f, preserveCase)
	case "agent":
		t.call.Agent = p.readScalar(f)
	case "actor":
		t.call.Actor = p.readScalar(f)
	case "tenant":
		t.call.Tenant = p.readScalar(f)
	case "environment":
		t.call.Environment = p.readScalar(f)
	case "server":
		t.call.Server = p.readScalar(f)
	case "annotations":
		t.call.Annotations = p.readAnnotations(f)
	case "extensions":
		t.call.Extensions = p.readMembers(f, preserveCase)
	case "labels":
		t.call.Labels = getItemTexts(p.readItems(f))
	case "at":
		t.call.At = p.readTime(f)
	case "expect":
		t.expect = Decision(p.readEnum(f, "decision", string(Allow), string(Ask), string(Deny)))
	case "rule":
		t.rule = p.readReason(f)
	case "target":
		t.target = p.readValue(f, preserveCase)
	}
}

// readReason returns the reason that f names, in the letter case of verdicts.
func (p *parser) readReason(f field) string {
	folded := strings.ToLower(p.readScalar(f))
	if declared, ok := p.names[folded]; ok {
		return declared.name
	}
	if folded != "" && !slices.Contains(builtInReasons, folded) {
		if p.reasons == nil {
			p.reasons = append(slices.Sorted(maps.Keys(p.names)), builtInReasons...)
		}
		p.reportUnknown(f.value, "rule", p.reasons)
	}
	return folded
}

// readTime reads an RFC 3339 time, in any letter case and with "T" or a space.
func (p *parser) readTime(f field) time.Time {
	text := p.readScalar(f)
	if text == "" {
		return time.Time{}
	}
	parsed, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	if err != nil {
		p.addError(f.value, "%s: %.80q is not a time with a zone, such as 2030-01-07T09:30:00Z", f.name, text)
	}
	return parsed
}
