package policy

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/policy/internal/expr"
)

var policyKeys = []string{"version", "default", "mode", "pinning", "include", "disable", "rules", "redact", "redact_in", "secret_files", "restore", "patterns", "exempt", "audit_fields", "limits", "tests", "$schema"}

// A parser fills a Policy from a document.
type parser struct {
	document
	detection
	inclusion
	loader          *loader
	policy          *Policy
	names           map[string]declaration // of rules and limits, in lower case
	reasons         []string               // that a test can name, once needed
	afterLabels     []field                // the entries of every "after"
	mayHaveEmptyTag bool                   // some expression may start with "! "
	hasValidRules   bool                   // the file is a built-in pack, whose rules this package's tests validate
}

type declaration struct {
	name string
	file string
	key  *yaml.Node
}

func (p *parser) readPolicy(root *yaml.Node) {
	top := p.readRecord(root, "a policy", policyKeys)
	if root.Kind != yaml.MappingNode || !p.readVersion(root, top) {
		return
	}
	p.mayHaveEmptyTag = bytes.Contains(p.text, []byte("! ")) || bytes.Contains(p.text, []byte("!\t")) || bytes.Contains(p.text, []byte("!\n"))
	if !p.readIncludes(top) {
		return
	}
	p.readDetection(top)
	p.readSecretFiles(top)
	p.readAuditFields(top)
	p.policy.defaultAction = interceptors.Deny
	var tests []*yaml.Node
	for _, f := range top {
		switch f.name {
		case "default":
			p.policy.defaultAction = interceptors.Action(p.readEnum(f, "default", "allow", "ask", "deny"))
		case "mode":
			p.policy.observe = p.readEnum(f, "mode", "enforce", "observe") == "observe"
		case "pinning":
			p.policy.warnsOnPins = p.readEnum(f, "pinning", "enforce", "warn") == "warn"
		case "rules":
			nodes := p.readSection(f)
			p.policy.rules = make([]rule, 0, len(nodes))
			for _, n := range nodes {
				p.readRule(n)
			}
		case "limits":
			p.readLimits(p.readSection(f))
		case "tests":
			tests = p.readSection(f)
		}
	}
	if p.loader.isTopFile() {
		p.reportUnusedPatterns() // an included file may leave its patterns to the including one
	}
	p.mergeRulesAndLimits()
	p.linkLabels()
	p.readTests(tests) // last, since they name rules and limits
	p.mergeTests()
}

// readVersion reports whether the rest of the file can be understood.
func (p *parser) readVersion(root *yaml.Node, top fields) bool {
	f, ok := top.find("version")
	if !ok {
		p.addError(root, `the version is missing; start the file with "version: 1"`)
		return true
	}
	version := p.readCount(f, 32)
	if version > 1 {
		p.validationErrors = nil // its keys may be right for that version
		p.addError(f.value, "version %d needs a newer Interlock; this one reads version 1", version)
	}
	return version <= 1
}

// requireKeys reports the keys that the mapping n lacks.
func (p *parser) requireKeys(n *yaml.Node, fs fields, description string, keys ...string) {
	// An unknown key is likely the missing one, misspelled, and is already reported.
	if n.Kind != yaml.MappingNode || len(fs) < len(n.Content)/2 {
		return
	}
	for _, key := range keys {
		if !fs.has(key) {
			p.addError(n, "%s needs the key %q", description, key)
		}
	}
}

// declareName reads the name of a rule or a limit.
func (p *parser) declareName(f field) string {
	name := p.readScalar(f)
	folded := strings.ToLower(name)
	earlier, taken := p.names[folded]
	switch {
	case name == "":
	case folded == "default":
		p.addError(f.value, "the name %q is reserved for calls that no rule decides", name)
	case taken:
		p.addError(f.value, "the name %.80q is already used %s", name, p.formatPosition(earlier.file, earlier.key))
	default:
		p.names[folded] = declaration{name, p.path, f.key}
	}
	return name
}

// readExpression compiles the value of f. It returns nil after an error.
func (p *parser) readExpression(f field, compile func(string) (*expr.Program, error)) *expr.Program {
	n := f.value
	// YAML drops a lone "!" silently, which would invert a condition.
	if p.mayHaveEmptyTag && n.Style&yaml.TaggedStyle == 0 && p.startsWithTag(n) {
		p.addError(n, tagAdvice)
		return nil
	}
	source := p.readScalar(f)
	if source == "" {
		return nil
	}
	program, err := compile(source)
	if err == nil {
		return program
	}
	column, message := n.Column, err.Error()
	if cause, ok := errors.AsType[*expr.Error](err); ok {
		message = cause.Message
		if cause.Unknown != "" {
			message += p.formatSuggestion(cause.Unknown, expr.Names)
		}
		column = p.findColumn(n, min(max(cause.Offset, 0), len(source)))
	}
	p.addErrorAt(n.Line, column, f.name+": "+message)
	return nil
}

func (p *parser) startsWithTag(n *yaml.Node) bool {
	column := n.Column
	if p.getCharacter(n.Line, column) == '&' {
		column += 1 + utf8.RuneCountInString(n.Anchor)
		for p.getCharacter(n.Line, column) == ' ' {
			column++
		}
	}
	return p.getCharacter(n.Line, column) == '!'
}

// findColumn returns the column of an offset into a scalar or, if escapes or line
// breaks come before it, of the scalar.
func (p *parser) findColumn(n *yaml.Node, offset int) int {
	column := n.Column
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		column++
	}
	for _, r := range n.Value[:offset] {
		if p.getCharacter(n.Line, column) != r {
			return n.Column
		}
		column++
	}
	return column
}
