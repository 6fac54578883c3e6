package policy

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"

	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/policy/internal/expr"
)

// ruleKeys lists the keys of a rule, and ruleFieldIndexes maps each to its field
// of [interceptors.Rule]. Both come from the "policy" tags of those fields.
var ruleKeys, ruleFieldIndexes = indexRuleFields()

func indexRuleFields() (keys []string, indexes map[string][]int) {
	indexes = map[string][]int{}
	for structField := range reflect.TypeFor[interceptors.Rule]().Fields() {
		if key, tagged := structField.Tag.Lookup("policy"); tagged {
			keys = append(keys, key)
			indexes[key] = structField.Index
		}
	}
	return keys, indexes
}

func (p *parser) readRule(n *yaml.Node) {
	before := len(p.validationErrors)
	fs := p.readRecord(n, "a rule", ruleKeys)
	r := rule{line: n.Line}
	for _, f := range fs {
		p.readRuleField(&r, f)
	}
	wellFormed := len(p.validationErrors) == before
	p.requireKeys(n, fs, "a rule", "name")
	if !p.hasValidRules {
		p.checkRule(n, fs, r.Rule, wellFormed)
	}
	p.policy.rules = append(p.policy.rules, r)
}

// readRuleField reads f into r. Only keys with a syntax of their own are listed.
func (p *parser) readRuleField(r *rule, f field) {
	switch f.name {
	case "name":
		r.Name = p.declareName(f)
	case "action":
		r.Action = interceptors.Action(p.readEnum(f, "action", "allow", "ask", "deny", "warn"))
	case "access":
		r.Access = interceptors.Access(p.readEnum(f, "access", "read", "write"))
	case "hours":
		for _, item := range p.readNonEmptyItems(f) {
			span, err := interceptors.ParseHours(item.value.Value)
			if err != nil {
				p.addError(item.value, "hours: %v", err)
			}
			r.Hours = append(r.Hours, span)
		}
	case "annotations":
		r.Annotations = p.readRuleAnnotations(f)
	case "contains":
		r.Contains = p.readDetector(p.readNonEmptyItems(f))
	case "after":
		labels := p.readNonEmptyItems(f)
		r.After, p.afterLabels = getItemTexts(labels), append(p.afterLabels, labels...)
	case "when":
		r.when = p.readExpression(f, expr.Condition)
	case "approvers":
		r.Approvers = int(p.readCount(f, 32))
	case "set":
		r.Set = p.readMembers(f, args.Fold)
		if f.value.Kind == yaml.MappingNode && len(f.value.Content) == 0 {
			p.addError(f.value, "set is empty; give the arguments to set")
		}
	default:
		p.readByType(&r.Rule, f)
	}
}

// readByType reads f into the field of r that has its key as a tag.
func (p *parser) readByType(r *interceptors.Rule, f field) {
	address := reflect.ValueOf(r).Elem().FieldByIndex(ruleFieldIndexes[f.name]).Addr()
	switch target := address.Interface().(type) {
	case *[]string:
		*target = getItemTexts(p.readNonEmptyItems(f))
	case *string:
		*target = p.readScalar(f)
	case *bool:
		*target = p.readBoolean(f)
	default:
		p.addError(f.key, "%s has the type %s, which needs a case in readRuleField", f.name, address.Type().Elem())
	}
}

// dependentRuleKeys are the keys whose validity depends on other keys of the rule.
var dependentRuleKeys = []string{"action", "annotations", "approvers", "queue_only", "arguments", "access", "except"}

// checkRule reports what package interceptors rejects. Dependencies between keys
// are checked only in a well-formed rule, so that one typo causes one error.
func (p *parser) checkRule(n *yaml.Node, fs fields, r interceptors.Rule, wellFormed bool) {
	compile := interceptors.NewRules
	if r.Set != nil {
		compile = interceptors.NewRewrites
		if r.Action != "" || r.Label != "" {
			set, _ := fs.find("set")
			p.addError(set.key, "a rule with set has no action or label; put those in a rule of their own")
			r.Action, r.Label, wellFormed = "", "", false
		}
	}
	if r.Name == "default" { // already reported, as is an empty name
		r.Name = ""
	}
	r.Name = cmp.Or(r.Name, "unnamed")
	r.Paths, _ = expandPathVariables(r.Paths, []string{p.policy.dir}, p.policy.dir) // an absolute path cannot fail
	_, err := compile(interceptors.RulesConfig{Rules: []interceptors.Rule{r}, Dir: p.policy.dir, UnknownWorkDir: true})
	for _, err := range flattenErrors(err) {
		cause, ok := errors.AsType[*interceptors.RuleError](err)
		switch {
		case !ok:
			p.addError(n, "%v", err)
		case wellFormed || !slices.Contains(dependentRuleKeys, cause.Field):
			f, _ := fs.find(cause.Field)
			p.addError(cmp.Or(f.key, n), "%s: %v", cause.Field, cause.Err)
		}
	}
}

// linkLabels makes "after" match the file's labels in any case, and reports one
// that is a likely typo of one of them. Others may come from Go or from another policy.
func (p *parser) linkLabels() {
	canonicalLabels := map[string]string{}
	var definedLabels []string
	for i := range p.policy.rules {
		r := &p.policy.rules[i]
		folded := strings.ToLower(r.Label)
		if canonicalLabels[folded] != "" {
			r.Label = canonicalLabels[folded]
		} else if folded != "" {
			canonicalLabels[folded] = r.Label
			definedLabels = append(definedLabels, folded)
		}
	}
	for i := range p.policy.rules {
		r := &p.policy.rules[i]
		for _, label := range r.After {
			own := canonicalLabels[strings.ToLower(label)]
			if own != "" && own != label {
				r.After = append(r.After, own)
			}
		}
	}
	const maxCompared, minLabelSize, maxLabelSize = 100, 5, 80
	for _, item := range p.afterLabels {
		label := strings.ToLower(item.value.Value)
		if canonicalLabels[label] != "" || len(label) < minLabelSize || len(label) > maxLabelSize {
			continue
		}
		for _, own := range definedLabels[:min(len(definedLabels), maxCompared)] {
			if len(own) <= maxLabelSize && levenshtein.ComputeDistance(label, own) <= 2 {
				p.addError(item.value, "no rule gives the label %q; did you mean %q?", item.value.Value, canonicalLabels[own])
				break
			}
		}
	}
}
