package shell

import (
	"slices"
	"strings"
)

// analyzeCommand reads a program and its arguments. input is its here-document, if known.
func (a *analyzer) analyzeCommand(words []word, input *word) {
	if len(words) == 0 || !a.enter() {
		return
	}
	defer a.leave()
	a.chargeWork(len(words))
	a.output = nil
	head, args := words[0], words[1:]
	c := Command{name: programName(head.text), words: words, altered: a.state.altered}
	c.state, c.source = a.state, a.dataSource
	a.analyzePatches(&c, input)
	if head.pattern {
		a.Opaque = true
		c.name = programName(head.unescaped())
		if strings.ContainsAny(c.name, "*?["+placeholder) {
			c.name = ""
		}
	}
	if strings.Contains(head.text, "/") {
		a.addPath(head, false)
		// After a cd, the same relative name is another file.
		isRelative := head.text[0] != '/' && !head.home
		if isRelative && !slices.Equal(a.state.dirs, initialState.dirs) {
			c.altered = true
		}
	}
	if a.analyzeWindowsShell(c) {
		return
	}
	p := lookUpProgram(c.name)
	switch p.kind {
	case wraps:
		a.analyzeWrapper(c, p, input)
		return
	case isShell:
		a.analyzeShell(c, input)
		return
	case isFind:
		a.analyzeFind(c)
		return
	case builtin:
		a.Commands = append(a.Commands, c)
		a.analyzeBuiltin(c.name, args)
		return
	case isGit:
		a.analyzeGit(&c, p)
	case prints:
		if c.name != "echo" && a.isReplaced(&c) {
			a.analyzeArguments(args)
		}
	case sources:
		a.Opaque = a.Opaque || len(args) == 0 || !isSetupScript(args[0])
		a.analyzeArguments(args)
	case isOpaque:
		a.Opaque = true
		a.analyzeArguments(args)
	case ordinary:
		for i := 0; p.messages != nil && i < len(args); i++ {
			name, _, attached := strings.Cut(args[i].text, "=")
			markMessage(args[i:], p.messages[name], attached)
		}
		row, operands := findSubcommandRow(c.name, p, args)
		a.analyzeOperands(&c, row, operands)
		if p.scheme != "" && a.analyzeNetworkProgram(p, args) {
			c.altered = true
		}
	}
	if p.runs != nil && slices.ContainsFunc(args, p.namesProgram) {
		c.altered = true
	}
	a.Commands = append(a.Commands, c)
}

// findSubcommandRow returns the row of the subcommand that args starts with, and its
// arguments. If there is none, it returns p, the row of the program name, and args.
func findSubcommandRow(name string, p *program, args []word) (*program, []word) {
	if !p.subcommands || p.files == nil || len(args) == 0 {
		return p, args
	}
	row := getPrograms()[name+":"+args[0].text]
	if row == nil {
		return p, args
	}
	return row, args[1:]
}

// analyzeOperands records the paths, URLs and nested commands in args, as p describes them.
func (a *analyzer) analyzeOperands(c *Command, p *program, args []word) {
	switch {
	case p.runner != nil:
		a.analyzeRunner(c, p.runner)
	case p.files == nil:
		a.analyzeArguments(args)
	case a.isReplaced(c):
		a.analyzeFiles(p.files, args)
		a.analyzeArguments(args)
	case a.analyzeFiles(p.files, args) && a.input != nil:
		filtered := *a.input
		isInverted := slices.ContainsFunc(args, func(w word) bool { return w.isFlag() && strings.Contains(w.text, "v") })
		if p.files.searches && !isInverted {
			filtered.selection = filtered.intersect(anyName)
		}
		a.output = &filtered
	}
}

// analyzeRevisionPaths records the paths in git's REV:path, :STAGE:path and :(magic)path.
func (a *analyzer) analyzeRevisionPaths(p *program, args []word) {
	u := usageUnknown
	if p.files != nil {
		u = p.files.operands
	}
	for _, arg := range args {
		prefix, name, found := strings.CutLast(arg.text, ":")
		isText := arg.isMessage || arg.isFlag() && !strings.HasPrefix(arg.text, "-L")
		if !found || isText || u == usageText || strings.HasPrefix(name, "//") {
			continue
		}
		if prefix == "" {
			magic, rest, hasMagic := strings.Cut(name, ")")
			if hasMagic && strings.Contains(magic, "exclude") {
				continue
			}
			if hasMagic {
				name = rest
			}
			name = strings.TrimPrefix(name, "/")
		}
		file := arg.withText(name)
		if file.pattern {
			file = file.normalize()
		}
		isRecorded := prefix != "" && !strings.ContainsAny(prefix, ": ")
		if !isRecorded {
			a.addPathAs(u, file)
		}
		// The path starts at the repository's root, which may be the script's first directory.
		if !strings.HasPrefix(name, "./") && !slices.Equal(a.state.dirs, initialState.dirs) {
			file.rooted = true
			a.addPathAs(u, file)
		}
	}
}

// namesProgram reports whether w is an option that names a program to run, or
// is computed by the line and so could be one.
func (p *program) namesProgram(w word) bool {
	name, _, _ := strings.Cut(w.text, "=")
	name = strings.TrimLeft(name, "-")
	switch {
	case w.isMessage:
		return false
	case w.isFlag() && p.runs[name]:
		return true
	case !w.unconstrained:
		return false
	case w.splits, strings.HasPrefix(name, placeholder):
		return true
	}
	return w.isFlag() && strings.Contains(name, placeholder)
}

// markMessage marks the value of the option that args starts with, if it is a message.
func markMessage(args []word, message, attached bool) {
	if !attached {
		args = args[1:]
	}
	if message && len(args) > 0 && !args[0].splits {
		args[0].isMessage = true
	}
}

// analyzeGit follows git's own options, and leaves out its messages.
func (a *analyzer) analyzeGit(c *Command, p *program) {
	args, before := c.words[1:], a.state
	for len(args) > 0 && args[0].isFlag() {
		r, value, rest, listed := p.options.parseOption(args)
		c.altered = c.altered || !listed || r == takesProgram || value.splits
		if r == takesProgram && (strings.HasPrefix(strings.ToLower(value.text), "alias.") || strings.HasPrefix(value.text, placeholder)) {
			a.Opaque = true
		}
		if r == takesDir {
			a.analyzeAs(usageList, value)
		}
		if r != takesDir || value.splits {
			a.analyzeArgument(value)
		}
		if r == takesDir {
			a.chdir(value)
		}
		args = rest
	}
	if len(args) > 0 {
		subcommand, args := args[0], args[1:]
		c.altered = c.altered || subcommand.pattern
		for i := 0; gitMessageSubcommands[subcommand.text] && i < len(args) && args[i].text != "--"; i++ {
			if flag := args[i].text; args[i].isFlag() && !args[i].isMessage {
				rest, long := strings.CutPrefix(flag, "--message")
				if !long {
					rest, long = strings.CutPrefix(strings.TrimLeft(flag[1:], "aqsnv"), "m")
				}
				markMessage(args[i:], long, rest != "")
			}
		}
		row := lookUpProgram("git:" + subcommand.text)
		a.analyzeOperands(c, row, args)
		a.analyzeRevisionPaths(row, args)
		if subcommand.pattern {
			a.analyzeArgument(subcommand)
		}
		if row.scheme != "" && a.analyzeNetworkProgram(row, args) {
			c.altered = true
		}
	}
	a.state = before
}

var gitMessageSubcommands = newSet("commit tag merge stash notes")
