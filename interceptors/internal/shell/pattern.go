package shell

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Match specifies whether a pattern matches. Matches are ordered.
type Match uint8

// The results of a match, from weakest to strongest.
const (
	No    Match = iota
	Maybe       // it depends on something that is not known until the command runs
	Yes
)

// A Pattern names commands: a program, then any subcommand, options and
// operands. The zero Pattern matches nothing.
type Pattern struct {
	words      []word // as written
	name       word   // the program, by programName
	program    *program
	subcommand *word
	flags      []word // "-r" or "--force"
	operands   []word
}

// Compile reads a pattern such as "git push" or "rm -rf". Its words are quoted
// as in a shell, and may be globs in which * matches slashes too.
func Compile(pattern string) (Pattern, error) {
	words, isPlain := splitPlainWords(pattern)
	if !isPlain {
		var err error
		words, err = parsePatternWords(pattern)
		if err != nil {
			return Pattern{}, fmt.Errorf("command pattern %q: %w", pattern, err)
		}
	}
	if len(words) == 0 || words[0].text == "" || strings.Contains(words[0].text, "=") {
		return Pattern{}, fmt.Errorf("command pattern %q: %w", pattern, errNoProgram)
	}
	p := Pattern{words: words}
	p.name = p.words[0].withText(programName(p.words[0].unescaped()))
	p.program = lookUpProgram(p.name.text)
	for i, w := range p.words[1:] {
		switch previous := p.words[i]; {
		case w.text == "--":
		case w.isFlag():
			p.addFlag(w)
		case w.pattern && w.text == "*" && i == len(p.words)-2: // "git push *" means "git push"
			p.words = p.words[:i+1]
		case p.program.subcommands && p.subcommand == nil && len(p.operands) == 0 && !previous.isFlag():
			p.subcommand = &words[i+1]
		default:
			p.operands = append(p.operands, w)
		}
	}
	return p, nil
}

// addFlag adds the option w, or each option of a cluster, in canonical form.
func (p *Pattern) addFlag(w word) {
	name, value, found := strings.Cut(w.text, "=")
	if found {
		p.operands = append(p.operands, w.withText(value))
	}
	const longestCluster = len("-abcd")
	name = p.program.canonicalizeFlag(name)
	isLong := p.program.longFlags || len(name) > longestCluster || strings.HasPrefix(name, "--")
	if w.pattern || isLong {
		p.flags = append(p.flags, w.withText("--"+strings.TrimLeft(name, "-")))
		return
	}
	for _, letter := range name[1:] {
		p.flags = append(p.flags, word{text: p.program.canonicalizeFlag("-" + string(letter))})
	}
}

func (p *program) canonicalizeFlag(flag string) string {
	if letter, found := p.synonyms[flag]; found {
		return letter
	}
	return flag
}

// Covers reports whether c certainly is what p names, as an allow rule needs:
// c starts with p's words, and nothing could change what those words run.
func (p Pattern) Covers(c Command) bool {
	if c.altered || len(p.words) == 0 || len(c.words) < len(p.words) {
		return false
	}
	for i, expected := range p.words {
		actual := c.words[i]
		if i == 0 && !strings.Contains(expected.text, "/") {
			var system bool
			actual.text, system = systemName(actual.text)
			if !system {
				return false
			}
		}
		if actual.pattern || !expected.matches(actual.text) {
			return false
		}
		if expected.pattern && strings.Contains("/"+actual.text+"/", "/../") {
			return false
		}
	}
	return true
}

// Touches reports whether c could do what p names, as a deny or ask rule needs.
// Only a subcommand's position matters: options and operands may be in any order.
func (p Pattern) Touches(c Command) Match {
	best := No
	for command := &c; command != nil && p.program != nil; command = command.via {
		best = max(best, p.touches(command))
	}
	return best
}

func (p *Pattern) touches(c *Command) Match {
	match := Yes
	switch {
	case len(c.words) == 0:
		return No
	case c.name == "" && c.words[0].splits:
		return Maybe
	case c.name == "" && c.words[0].pattern:
		match = Maybe
	case !p.name.matches(c.name):
		return No
	}
	args := c.words[1:]
	if p.subcommand != nil {
		match = min(match, p.findSubcommand(args))
	}
	for i := 0; i < len(p.flags) && match != No; i++ {
		match = min(match, p.findFlag(p.flags[i], args))
	}
	for i := 0; i < len(p.operands) && match != No; i++ {
		match = min(match, findOperand(p.operands[i], args))
	}
	return match
}

// findSubcommand looks at each word that could be the first operand.
func (p *Pattern) findSubcommand(args []word) Match {
	best, maybeValue := No, false
	for len(args) > 0 && best != Yes {
		arg := args[0]
		if arg.isFlag() {
			_, value, rest, listed := p.program.options.parseOption(args)
			if arg.splits || value.splits {
				best = Maybe
			}
			args, maybeValue = rest, !listed && !strings.Contains(arg.text, "=")
			continue
		}
		best = max(best, compareWords(*p.subcommand, arg))
		maybeOption := strings.HasPrefix(arg.text, placeholder)               // it may be an option
		if !maybeValue && !maybeOption && !strings.HasPrefix(arg.text, "+") { // cargo +nightly
			break
		}
		args, maybeValue = args[1:], maybeOption
	}
	return best
}

// findFlag reports whether the arguments before "--" set the option expected.
func (p *Pattern) findFlag(expected word, args []word) Match {
	best := No
	for _, arg := range args {
		switch name, _, _ := strings.Cut(arg.text, "="); {
		case arg.text == "--":
			return best
		case arg.isMessage && !arg.isFlag():
		case arg.isFlag() && p.hasFlag(name, expected):
			return Yes
		case !arg.pattern:
		case arg.splits, arg.isFlag() && strings.ContainsAny(name, "*?["+placeholder),
			strings.ContainsAny(arg.text[:1], "*?["+placeholder) && compareWords(expected, arg) != No:
			best = Maybe
		}
	}
	return best
}

// hasFlag reports whether flag, which may be a cluster or abbreviated, sets expected.
func (p *Pattern) hasFlag(flag string, expected word) bool {
	long := strings.HasPrefix(flag, "--")
	if strings.HasPrefix(expected.text, "--") {
		isAbbreviation := long && len(flag) > 3 && strings.HasPrefix(expected.text, flag)
		return isAbbreviation || expected.matches("--"+strings.TrimLeft(flag, "-"))
	}
	for synonym, letter := range p.program.synonyms {
		if letter != expected.text {
			continue
		}
		abbreviatesSynonym := long && len(flag) > 2 && strings.HasPrefix(synonym, flag)
		containsSynonym := !long && len(synonym) == 2 && strings.Contains(flag, synonym[1:])
		if abbreviatesSynonym || containsSynonym {
			return true
		}
	}
	return !long && strings.Contains(flag, expected.text[1:])
}

// findOperand reports whether an operand or an option's value matches expected.
func findOperand(expected word, args []word) Match {
	best := No
	for _, arg := range args {
		if _, value, found := strings.Cut(arg.text, "="); found && arg.isFlag() {
			arg.text = value
		} else if arg.isFlag() && arg.text[1] != '-' {
			arg.text = arg.text[2:]
		}
		if !arg.isMessage && arg.text != "" {
			best = max(best, compareWords(expected, arg))
		}
	}
	return best
}

// compareWords matches one word for a restrictive rule: it ignores case and how a path is formatted.
func compareWords(expected, actual word) Match {
	if expected.text == actual.text {
		return Yes
	}
	expected.text, actual.text = fold(expected.text), fold(actual.text)
	switch {
	case !actual.isUnknown() && expected.matches(actual.unescaped()):
		return Yes
	case !actual.pattern:
	case actual.splits, expected.pattern, actual.withText(strings.ReplaceAll(actual.text, placeholder, "*")).matches(expected.text):
		return Maybe
	}
	return No
}

func fold(text string) string {
	if strings.Contains(text, "/") {
		text = path.Clean(text)
	}
	return strings.ToLower(text)
}

// matches reports whether w is text or, as a pattern, matches it.
func (w word) matches(text string) bool {
	if !w.pattern {
		return w.text == text
	}
	const notSlash = "\x01"
	return doublestar.MatchUnvalidated(strings.ReplaceAll(w.text, "/", notSlash), strings.ReplaceAll(text, "/", notSlash))
}
