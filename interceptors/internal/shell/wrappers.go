package shell

import (
	"cmp"
	"slices"
	"strings"
)

// attachWrapper keeps a harmless wrapper with the first command inside it, where
// Touches sees it and Covers does not. With nothing inside, it stands alone.
func (a *analyzer) attachWrapper(wrapper Command, first int) {
	_, system := systemName(wrapper.words[0].text)
	if first == len(a.Commands) || wrapper.altered || !system {
		a.Commands = slices.Insert(a.Commands, first, wrapper)
		return
	}
	inner := &a.Commands[first]
	for inner.via != nil {
		inner = inner.via
	}
	inner.via = &wrapper
}

// analyzeWrapper reads a program that runs another.
func (a *analyzer) analyzeWrapper(c Command, p *program, input *word) {
	before, first := a.state, len(a.Commands)
	args, skip := c.words[1:], p.skip
	var script, marker *word
	interactive, ended := c.name == "su" || c.name == "chroot", false
options:
	for len(args) > 0 {
		arg, rest := args[0], args[1:]
		name, _, assigns := strings.Cut(arg.text, "=")
		switch {
		case !ended && p.appends && (strings.HasPrefix(arg.text, "-i") || name == "--replace"): // its value is optional
			text := strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(arg.text, "--replace"), "-i"), "=")
			marker = new(arg.withText(cmp.Or(text, "{}")))
		case !ended && (arg.text == "--" || arg.text == "-"):
			ended = arg.text == "--"
		case !ended && arg.isFlag():
			var r role
			var value word
			var listed bool
			r, value, rest, listed = p.options.parseOption(args)
			a.Opaque = a.Opaque || !listed || value.splits
			switch r {
			case inspects:
				a.Commands = append(a.Commands, c)
				a.analyzeArguments(rest)
				a.state = before
				return
			case startsShell:
				interactive = true
			case takesScript:
				script = &value
			case takesMarker:
				marker = &value
			case takesProgram:
				a.state = a.state.markAltered()
			case takesInput:
				a.input = nil
				a.analyzeAs(usageRead, value)
			case takesValue:
				if p.appends && (strings.Contains(arg.text, "d") && value.text != `\n` && value.text != "\n") { // another delimiter splits paths
					a.input = nil
				}
				a.analyzeArgument(value)
			case takesDir:
				a.analyzeArgument(value)
				a.chdir(value)
			}
		case p.assigns && assigns && !strings.Contains(name, placeholder):
			a.analyzeArgument(arg)
			a.export(name)
		case skip > 0:
			skip--
			a.analyzeArgument(arg)
		default:
			break options
		}
		a.Opaque = a.Opaque || arg.splits
		args = rest
	}
	item := unknownWord // what xargs reads
	if p.appends && a.input != nil {
		item, a.input = a.input.toWord(), nil
	}
	switch {
	case script != nil || p.joins:
		if script != nil {
			args = append([]word{*script}, args...)
			a.Opaque = a.Opaque || c.name == "env" // it splits by rules of its own
		}
		a.state = a.state.child()
		a.analyzeCode(args...)
	case len(args) == 0:
		a.Opaque = a.Opaque || interactive
	case marker != nil:
		a.Opaque = a.Opaque || marker.pattern
		a.analyzeCommand(a.substitute(args, marker.text, item), nil)
	case p.appends:
		item.splits = item.unconstrained
		a.analyzeCommand(append(slices.Clip(args), item), nil)
	default:
		a.analyzeCommand(args, input)
	}
	if p.appends || a.isReplaced(&c) {
		a.output = nil
	}
	if !p.inShell {
		a.state = before
	}
	c.isWrapper = len(a.Commands) > first
	if p.harmless {
		a.attachWrapper(c, first)
	} else {
		a.Commands = slices.Insert(a.Commands, first, c)
	}
}

// substitute returns words with each marker replaced by the pattern value.
func (a *analyzer) substitute(words []word, marker string, value word) []word {
	words, marker = slices.Clone(words), escaper.Replace(marker)
	for i, w := range words {
		text := w.escaped()
		if text == marker && value.files != nil {
			words[i] = value
			words[i].isFindResult = w.isFindResult
			continue
		}
		n := strings.Count(text, marker)
		if a.chargeWork(len(text)+n*len(value.text)) && n > 0 && marker != "" {
			w.text, w.unconstrained = strings.ReplaceAll(text, marker, value.text), w.unconstrained || value.unconstrained
			words[i] = w.normalize()
		}
	}
	return words
}

// analyzeCode reads words that a shell joins and runs. What is known of them is read
// even if the rest is not, so that a deny rule still applies.
func (a *analyzer) analyzeCode(words ...word) {
	var text strings.Builder
	known := true
	for _, w := range words {
		known = known && !w.pattern && !w.rooted
		text.WriteString(strings.ReplaceAll(w.unescaped(), placeholder, "${_}"))
		text.WriteByte(' ')
	}
	line := strings.TrimSuffix(text.String(), " ")
	if known {
		a.analyzeScript(line)
		return
	}
	a.Opaque = true
	if a.chargeWork(len(line)) {
		if file, err := a.parse(line); err == nil {
			a.analyzeList(file.Stmts)
		}
	}
}

// analyzeShell reads sh and compatible shells.
func (a *analyzer) analyzeShell(c Command, input *word) {
	before, first := a.state, len(a.Commands)
	args := c.words[1:]
	inline, stdin := false, false
	for len(args) > 0 && !args[0].pattern && strings.IndexAny(args[0].text, "-+") == 0 {
		flag := args[0].text
		args = args[1:]
		values := 0
		switch flag {
		case "-", "--", "--login", "--noprofile", "--norc", "--posix":
		case "--version", "--help":
			a.Commands = append(a.Commands, c)
			return
		case "--rcfile", "--init-file":
			values, c.altered, a.Opaque = 1, true, true
		default:
			c.altered = c.altered || strings.Trim(flag[1:], "celuxvnos") != ""
			if flag[1:] != "" && flag[1] != '-' {
				inline = inline || strings.Contains(flag, "c")
				stdin = stdin || strings.Contains(flag, "s")
				values = strings.Count(strings.ToLower(flag), "o")
			}
		}
		for ; values > 0 && len(args) > 0; values-- {
			c.altered = c.altered || !harmlessShellOptions[args[0].text]
			a.Opaque = a.Opaque || args[0].pattern
			args = args[1:]
		}
	}
	a.state = a.state.child()
	if inline && len(args) > 0 {
		a.analyzeCode(args[0])
		a.attachWrapper(c, first)
	} else {
		a.Commands = append(a.Commands, c)
		a.analyzeArguments(args)
		if inline || stdin || len(args) == 0 || args[0].pattern || isStream(args[0].text) {
			a.Opaque = true
			if input != nil {
				a.analyzeCode(word{text: input.escaped(), pattern: true})
			}
		}
	}
	a.state = before
}

var harmlessShellOptions = newSet("pipefail errexit nounset xtrace")

func isStream(file string) bool {
	return strings.Contains(file, "dev/") || strings.Contains(file, "proc/")
}
