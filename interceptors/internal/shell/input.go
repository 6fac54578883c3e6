package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A dataSource is something that a command reads: a here-document, or the output
// of other commands through a pipe or a substitution.
type dataSource struct {
	text      string
	producers []Command
	outer     *dataSource // the source of the enclosing statement

	// The latest query and its result. Commands share sources, so without this
	// cache a rule would take quadratic time.
	query  sourceQuery
	result bool
}

// A sourceQuery is a predicate on the parts of a dataSource.
type sourceQuery interface {
	matchesText(text string) bool
	matchesProducer(c *Command) bool
}

// satisfies reports whether query matches s, or anything that s reads. s may be nil.
func (s *dataSource) satisfies(query sourceQuery) bool {
	if s == nil {
		return false
	}
	if s.query == query {
		return s.result
	}
	result := query.matchesText(s.text) || s.outer.satisfies(query)
	for i := 0; i < len(s.producers) && !result; i++ {
		producer := &s.producers[i]
		result = query.matchesProducer(producer) || producer.source.satisfies(query)
	}
	s.query, s.result = query, result
	return result
}

// pushSource makes text, and the output of a.Commands[first:], a source of the
// commands that follow. The caller restores a.dataSource.
func (a *analyzer) pushSource(text string, first int) {
	producers := a.Commands[first:]
	if text == "" && len(producers) == 0 {
		return
	}
	if a.chargeWork(len(producers) * itemCost) {
		a.dataSource = &dataSource{text: text, producers: slices.Clone(producers), outer: a.dataSource}
	}
}

// getInputText returns what redirections give as standard input, with a name in
// place of each expansion. input is that text if it has no expansion.
func getInputText(redirects []*syntax.Redirect, input *word) string {
	if input != nil {
		return input.unescaped()
	}
	var text strings.Builder
	for _, r := range redirects {
		if r.Hdoc == nil {
			continue
		}
		for _, part := range r.Hdoc.Parts {
			if literal, ok := part.(*syntax.Lit); ok {
				text.WriteString(literal.Value)
			} else {
				text.WriteByte('_')
			}
		}
	}
	return text.String()
}

// FeedsCodeTo reports whether c, an interpreter, runs the output of a command in s as code.
func (s *PatternSet) FeedsCodeTo(c *Command) bool {
	return c.source != nil && c.runsGeneratedCode() && c.source.satisfies(s)
}

func (s *PatternSet) matchesText(string) bool { return false }

func (s *PatternSet) matchesProducer(c *Command) bool { return s.Touches(c) == Yes }

// FeedsInputTo reports whether c receives the output of a command in s, on standard input or in an argument.
func (s *PatternSet) FeedsInputTo(c *Command) bool { return c.source.satisfies(inputQuery{s}) }

// An inputQuery matches the commands of a PatternSet that print something themselves.
type inputQuery struct{ *PatternSet }

func (q inputQuery) matchesProducer(c *Command) bool {
	return !c.isWrapper && !c.changesShellOnly() && q.PatternSet.matchesProducer(c)
}

// changesShellOnly reports whether c is a builtin that sets options or variables, as
// opposed to the form without operands that lists the variables.
func (c *Command) changesShellOnly() bool {
	if c.name == "set" {
		return len(c.words) > 1
	}
	return hasField("export declare typeset", c.name) && slices.ContainsFunc(c.words[1:], func(w word) bool { return !w.isFlag() })
}

// interpreterValueOptions are the options of interpreters whose value is not the program.
var interpreterValueOptions = newSet("-W -X -o -O -I --require --import")

// runsGeneratedCode reports whether c, an interpreter, takes its program from
// standard input or from an expansion, as opposed to a file or literal text.
func (c *Command) runsGeneratedCode() bool {
	isShellProgram := lookUpProgram(c.name).kind == isShell
	for i := 1; i < len(c.words); i++ {
		arg := c.words[i]
		switch {
		case arg.isUnknown(), arg.text == "-", isShellProgram && arg.text == "-s":
			return true
		case interpreterValueOptions[arg.text]:
			i++
		case !arg.isFlag():
			return strings.HasPrefix(arg.text, "/dev/") || strings.HasPrefix(arg.text, "/proc/")
		case !isShellProgram && strings.HasPrefix(arg.text, "-m") && len(arg.text) > 2: // python -mjson.tool
			return false
		}
	}
	return true
}
