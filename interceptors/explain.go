package interceptors

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/interlock/interlock/interceptors/internal/operand"
	"github.com/interlock/interlock/interceptors/internal/shell"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/internal/ijson"
)

const (
	// maxRecordedMessageSize is the size in bytes at which a record truncates a message.
	maxRecordedMessageSize = 256
	// maxArgumentNameSize bounds an argument name in a message. A longer one may be data.
	maxArgumentNameSize = 24
)

var getSensitiveDetector = sync.OnceValue(func() *Detector { return Detect(Secrets, IBANs) })

// explainMatch returns message with a sentence for each of r's operand and
// detector conditions, which names the argument and the pattern or detector that
// matched, and never a value. It repeats the matching, so it is called only for
// the deciding rule. r is nil if no rule decided.
func (e *evaluation) explainMatch(r *rule, message string) string {
	if r == nil {
		return message
	}
	var sentences []string
	for _, kind := range [...]operand.Kinds{operand.Command, operand.Host, operand.Path} {
		if r.patterns[kind] != nil {
			sentences = append(sentences, e.explainOperand(r, kind))
		}
	}
	if r.Contains != nil {
		sentences = append(sentences, e.explainDetection(r))
	}
	explanation := strings.TrimSpace(strings.Join(sentences, " "))
	switch {
	case explanation == "":
		return message
	case len(message)+len(". ")+len(explanation) > maxRecordedMessageSize: // the record must retain the explanation
		return explanation + " " + message
	}
	message = strings.TrimSpace(message)
	if strings.TrimRight(message, ".!?") == message {
		message += "."
	}
	return message + " " + explanation
}

// explainOperand describes the first of the strongest matches of r's patterns of the given kind.
func (e *evaluation) explainOperand(r *rule, kind operand.Kinds) string {
	var op *operand.Operand
	strongest := shell.No
	for i := 0; i < len(e.Operands) && strongest != shell.Yes; i++ {
		if result := r.matchOperand(kind, &e.Operands[i], &e.matchInput); result > strongest {
			op, strongest = &e.Operands[i], result
		}
	}
	if op == nil {
		return ""
	}
	key := ""
	ijson.Walk(e.call.Args().String(), func(node ijson.Node) {
		if key == "" && args.Fold(node.Key) == op.Argument {
			key = node.Key
		}
	})
	subject, verb := describeArgument(r, key), "matches"
	if strongest == shell.Maybe {
		verb = "could match"
	}
	noun, patterns := r.getPatternTexts(kind)
	if r.inverted {
		return fmt.Sprintf("%s is not covered by the allowed %s patterns.", subject, noun)
	}
	for _, pattern := range patterns {
		if len(patterns) == 1 || r.matchOnePattern(pattern, op) >= strongest {
			return fmt.Sprintf("%s %s the %s pattern %q.", subject, verb, noun, pattern)
		}
	}
	return fmt.Sprintf("%s %s a %s pattern.", subject, verb, noun) // a link has changed since r was compiled
}

// getPatternTexts returns the name of kind, and r's patterns for it as they were written.
func (r *rule) getPatternTexts(kind operand.Kinds) (noun string, patterns []string) {
	switch kind {
	case operand.Path:
		return "path", r.Paths
	case operand.Host:
		return "host", r.Domains
	}
	return "command", r.Commands
}

// matchOnePattern compares op with pattern, which is one of r's.
func (r *rule) matchOnePattern(pattern string, op *operand.Operand) shell.Match {
	single := &rule{Rule: r.Rule, projectDir: r.projectDir}
	var err error
	switch op.Kind {
	case operand.Path:
		single.Paths = []string{pattern}
		_, err = compilePaths(single, r.dir)
	case operand.Host:
		single.Domains = []string{pattern}
		_, err = compileDomains(single, r.dir)
	default:
		single.Commands = []string{pattern}
		_, err = compileCommands(single, r.dir)
	}
	if err != nil || single.patterns[op.Kind] == nil {
		return shell.No
	}
	return single.patterns[op.Kind].overlaps(op)
}

// explainDetection describes the first match of r.Contains.
func (e *evaluation) explainDetection(r *rule) string {
	text := e.call.Args().String()
	matches := r.Contains.scanner.FindJSONMatches(text)
	if len(matches) == 0 {
		return ""
	}
	key, start := "", matches[0].Start
	ijson.Walk(text, func(node ijson.Node) {
		if node.Offset <= start && start < node.Offset+len(node.Text) {
			key = node.Key
		}
	})
	return fmt.Sprintf("%s matches the detector %q.", describeArgument(r, key), matches[0].Kind())
}

// describeArgument returns the subject of a sentence on the argument named key.
// It omits a key that could itself be data, such as a file name or a token.
func describeArgument(r *rule, key string) string {
	const letters = "abcdefghijklmnopqrstuvwxyz_"
	folded := strings.ToLower(key)
	isIdentifier := strings.IndexAny(folded, letters) == 0 && strings.Trim(folded, letters+"0123456789-") == ""
	isSensitive := func(d *Detector) bool { return d != nil && d.MaskText(key) != key }
	if !isIdentifier || len(key) > maxArgumentNameSize || slices.ContainsFunc([]*Detector{r.Contains, getSensitiveDetector()}, isSensitive) {
		return "An argument"
	}
	return "The argument " + strconv.Quote(key)
}
