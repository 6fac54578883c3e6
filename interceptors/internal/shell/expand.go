package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// An expansion turns the parts of one written word into words.
type expansion struct {
	*analyzer
	words   []word
	current word
	text    []byte // the current word, as a pattern
	started bool   // there is a current word, if only an empty one
	noSplit bool   // nothing is split or globbed, as in an assignment
}

// expandFields appends the words that w expands to, and reads any commands in it.
func (a *analyzer) expandFields(words []word, w *syntax.Word) []word {
	if lit, ok := w.Parts[0].(*syntax.Lit); ok && len(w.Parts) == 1 && isLiteral(lit.Value) {
		a.chargeWork(len(lit.Value))
		return append(words, word{text: lit.Value})
	}
	e := expansion{analyzer: a}
	braces := 0
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			braces += strings.Count(lit.Value, "{")
		}
	}
	switch {
	case braces == 0:
		e.current.isQuoted = isFullyQuoted(w.Parts)
		e.expandWord(w.Parts)
	case braces > maxBraces:
		a.fail(errWork)
	default:
		split := *w // a loop reads w again
		syntax.SplitBraces(&split)
		for each, err := range expand.BracesSeq(nil, &split) {
			if err != nil || !a.chargeWork(itemCost*(braces+len(each.Parts))) {
				a.fail(errWork)
				break
			}
			e.expandWord(each.Parts)
		}
	}
	return append(words, e.words...)
}

// isFullyQuoted reports whether each of parts is quoted or is literal text.
func isFullyQuoted(parts []syntax.WordPart) bool {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Lit:
			if !isLiteral(part.Value) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

func isLiteral(text string) bool {
	for i := range len(text) {
		switch text[i] {
		case '\\', '*', '?', '[', '{', '~':
			return false
		}
	}
	return true
}

// expandValue expands w to one word, as an assignment does.
func (a *analyzer) expandValue(w *syntax.Word) word {
	if w == nil {
		return word{}
	}
	e := expansion{analyzer: a, noSplit: true, started: true}
	e.expandWord(w.Parts)
	return e.words[0]
}

func (e *expansion) expandWord(parts []syntax.WordPart) {
	e.expandParts(parts, false)
	e.finishWord()
}

// finishWord appends the current word, if there is one, and starts the next.
func (e *expansion) finishWord() {
	if e.started {
		w := e.current.withText(string(e.text)).normalize()
		if w.home && w.text != "~" && !strings.HasPrefix(w.text, "~/") { // someone else's home, or ~-
			_, rest, _ := strings.Cut(w.escaped(), "/")
			w.text, w.pattern, w.unconstrained, w.home = placeholder+"/"+rest, true, true, false
		}
		e.chargeWork(0)
		e.words = append(e.words, w)
	}
	e.current, e.text, e.started = word{}, e.text[:0], false
}

func (e *expansion) write(pattern string) {
	e.started = true
	if e.chargeWork(len(pattern) - itemCost) {
		e.text = append(e.text, pattern...)
	}
}

func (e *expansion) expandParts(parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			e.expandLiteral(part.Value, quoted)
		case *syntax.SglQuoted:
			e.expandSingleQuoted(part)
		case *syntax.DblQuoted:
			e.write("")
			e.expandParts(part.Parts, true)
		case *syntax.ParamExp:
			if isSimple(part) {
				e.expandParameter(part.Param.Value, quoted)
				continue
			}
			e.analyzeNested(part)
			if part.Length {
				e.insert(&number, quoted)
			} else {
				e.insert(&unknownWord, quoted && part.Index == nil && part.Names == 0 && !isList(part))
			}
		case *syntax.ArithmExp:
			e.analyzeNested(part)
			e.insert(&number, quoted)
		case *syntax.CmdSubst:
			output := e.analyzeSubstitution(part)
			e.insert(&output, quoted || output.rooted && output.files == nil)
		case *syntax.ProcSubst:
			e.analyzeNested(part)
			e.write("/dev/fd/63")
		default:
			e.analyzeNested(part)
			e.insert(&unknownWord, quoted)
		}
	}
}

// isSimple reports whether p is $name or ${name}, with no operator.
func isSimple(p *syntax.ParamExp) bool {
	if p.Param == nil || isList(p) {
		return false
	}
	hasPrefixOperator := p.Excl || p.Length
	hasSuffixOperator := p.Index != nil || p.Slice != nil || p.Repl != nil || p.Exp != nil
	return !hasPrefixOperator && !hasSuffixOperator
}

func isList(p *syntax.ParamExp) bool { return p.Param != nil && p.Param.Value == "@" }

func (e *expansion) expandLiteral(text string, quoted bool) {
	if !quoted && len(e.text) == 0 && strings.HasPrefix(text, "~") {
		text = text[1:]
		if e.state.vars["HOME"] != nil {
			e.insert(&unknownWord, true)
		} else {
			e.insert(&word{text: "~", home: true}, true)
		}
	}
	for text != "" {
		before, after, found := strings.Cut(text, `\`)
		if quoted || e.noSplit {
			before = escaper.Replace(before)
		}
		e.write(before)
		text = after
		switch {
		case !found:
		case after == "" || quoted && !strings.ContainsAny(after[:1], "$`\"\\"):
			e.write(`\\`)
		default:
			e.write(escaper.Replace(after[:1]))
			text = after[1:]
		}
	}
}

func (e *expansion) expandSingleQuoted(q *syntax.SglQuoted) {
	text := q.Value
	if q.Dollar {
		// A POSIX shell ends the string at \', and Format does not know \cX.
		e.Opaque = e.Opaque || strings.Contains(text, `\'`)
		decoded, _, err := expand.Format(&expand.Config{}, text, nil)
		if err != nil || strings.Contains(text, `\c`) || strings.Contains(text, `\x{`) {
			e.insert(&unknownWord, true)
			return
		}
		text, _, _ = strings.Cut(decoded, "\x00")
	}
	e.write(escaper.Replace(text))
}

func (e *expansion) expandParameter(name string, quoted bool) {
	value, dirs := e.state.getVariable(name), e.state.dirs
	switch {
	case value != nil:
	case name == "HOME":
		value = &word{text: "~", home: true}
	case name != "PWD":
		value = &word{text: placeholder, pattern: true}
	case len(dirs) == 1:
		value = new(word{text: "."}.resolveIn(dirs[0]))
		value.rooted, quoted = true, true
	default:
		value = &unknownWord
	}
	e.insert(value, quoted)
}

// insert adds a variable's value, which is split and globbed unless quoted.
func (e *expansion) insert(value *word, quoted bool) {
	quoted = quoted || e.noSplit
	isLeading := len(e.text) == 0 || e.text[len(e.text)-1] == '='
	if (value.home || value.rooted) && !isLeading {
		value, quoted = &unknownWord, true
	} else if !quoted && (e.state.vars["IFS"] != nil || strings.Contains(value.text, `\`)) {
		value = &unknownWord
	}
	w := &e.current
	w.home = w.home || value.home && len(e.text) == 0
	w.rooted = w.rooted || value.rooted
	if len(e.text) == 0 {
		w.files, w.isSetupCode = value.getFiles(), value.isSetupCode
	}
	w.unconstrained = w.unconstrained || value.unconstrained
	w.splits = w.splits || !quoted && value.isUnknown()
	if quoted {
		e.write(value.escaped())
		return
	}
	for text := value.text; text != "" && e.err == nil; {
		i := strings.IndexAny(text, " \t\n")
		if i < 0 {
			e.write(text)
			break
		}
		if i > 0 {
			e.write(text[:i])
		}
		previous := *w
		e.chargeWork(0)
		e.finishWord()
		w.unconstrained, w.splits, text = previous.unconstrained, previous.splits, text[i+1:]
	}
}
