package operand

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/interlock/interlock/interceptors/internal/pathmatch"
	"github.com/interlock/interlock/interceptors/internal/shell"
	"github.com/interlock/interlock/internal/ijson"
)

var errSharedTooLarge = errors.New("these commands share more than 4,096 bytes of arguments and environment; send one at a time")

// A commandLine is shell text in the two ways that a tool may run a list of words.
type commandLine struct {
	quoted []byte // each word is one argument
	joined []byte // the words are concatenated into a line for a shell

	differs     bool // a shell would parse joined differently from quoted
	hasOperator bool // some word contains an operator or an expansion
	hasTilde    bool // some word has a "~", which a tool that concatenates the words expands
}

func (l *commandLine) addText(text string) {
	l.quoted = append(l.quoted, text...)
	l.joined = append(l.joined, text...)
}

// addWord appends word, unless l is already too long to parse, even without its leading space.
func (l *commandLine) addWord(word string) {
	if len(l.quoted) > shell.MaxLength+1 {
		return
	}
	l.quoted = append(append(l.quoted, ' '), quoteShellWord(word)...)
	l.joined = append(append(l.joined, ' '), word...)
	if strings.ContainsAny(word, ";&|<>$`\n") {
		l.hasOperator = true
	}
	if strings.Contains(word, "~") {
		l.hasTilde = true
	}
	if l.hasOperator || word == "" || strings.ContainsAny(word, " \t'\"\\{(=") {
		l.differs = true
	}
}

func (l *commandLine) addLine(other *commandLine) {
	l.quoted = append(l.quoted, other.quoted...)
	l.joined = append(l.joined, other.joined...)
	l.differs = l.differs || other.differs
	l.hasOperator = l.hasOperator || other.hasOperator
	l.hasTilde = l.hasTilde || other.hasTilde
}

func quoteShellWord(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// A commandArgument is a command that is queued until its sibling arguments are known.
type commandArgument struct {
	template queuedTemplate
	owner    int // the offset of the enclosing object
	line     commandLine
	isArgv   bool // further elements of its list are its arguments
	implied  bool // it consists of the owner's program and argv, unless the owner has a command
}

// addArgvWord records a value of "args": one word if it is in a list, and otherwise shell text.
func (e *extractor) addArgvWord(node ijson.Node, template Operand, word string) {
	owner := e.getObject(node.Owner)
	if owner.argv.quoted == nil {
		e.commands = append(e.commands, commandArgument{template: newQueuedTemplate(template), owner: node.Owner, implied: true})
	}
	if node.Listed {
		owner.argv.addWord(word)
	} else {
		owner.argv.addText(" " + word)
	}
}

// closeArgv stops the last queued command from receiving further list elements.
func (e *extractor) closeArgv() {
	if len(e.commands) > 0 {
		e.commands[len(e.commands)-1].isArgv = false
	}
}

// queueCommand queues a shell line, or an element of a list. A list is a program
// and its arguments, unless it starts with a complete line.
func (e *extractor) queueCommand(node ijson.Node, template Operand, text string) {
	last := len(e.commands) - 1
	if node.Listed && last >= 0 && e.commands[last].isArgv {
		e.commands[last].line.addWord(text)
		return
	}
	command := commandArgument{template: newQueuedTemplate(template), owner: node.Owner}
	command.isArgv = node.Listed && e.listMayBeArgv && isProgramName(text)
	if command.isArgv {
		command.line.addWord(text)
	} else {
		command.line.addText(text)
	}
	e.commands = append(e.commands, command)
}

// isProgramName reports whether text is one word, or an absolute path without shell operators.
func isProgramName(text string) bool {
	if !strings.ContainsAny(text, " \t\n") {
		return true
	}
	return filepath.IsAbs(text) && !strings.ContainsAny(text, ";&|$`<>\n")
}

// mergeSiblings adds the program, arguments and environment in owner, which may
// be nil, to c. It reports whether the result is a command.
func (c *commandArgument) mergeSiblings(owner *object) bool {
	line := &c.line
	switch {
	case owner == nil:
		return len(line.quoted) > 0
	case c.implied && owner.program != "":
		line.addWord(owner.program)
	case c.implied && (owner.hasCommand || c.template.Argument != "argv"):
		return false
	}
	if owner.argv.quoted != nil {
		line.quoted = bytes.TrimSpace(line.quoted)
		line.joined = bytes.TrimSpace(line.joined)
		line.addLine(&owner.argv)
	}
	if owner.environment.Len() > 0 {
		line.quoted = []byte(owner.environment.String() + "sh -c " + quoteShellWord(string(line.quoted)))
	}
	return len(line.quoted) > 0
}

// addCommands parses the queued commands and adds their operands.
func (e *extractor) addCommands() {
	for i := range e.commands {
		command := &e.commands[i]
		owner := e.objects[command.owner]
		if command.implied || owner == nil {
			continue
		}
		if owner.hasCommand && len(owner.argv.quoted)+owner.environment.Len() > maxPathSize {
			e.recordError(e.MustParse, allKinds, new(command.template.toOperand()), errSharedTooLarge)
		}
		owner.hasCommand = true
	}
	for i := 0; i < len(e.commands) && e.err == nil; i++ {
		command := &e.commands[i]
		owner := e.objects[command.owner]
		if !command.mergeSiblings(owner) {
			continue
		}
		if e.Dialect == shell.PowerShell {
			e.addPowerShell(owner, command)
			continue
		}
		script, err := shell.Parse(string(command.line.quoted))
		if err != nil {
			e.recordError(e.MustParse, allKinds, new(command.template.toOperand()), err)
			continue
		}
		if !command.line.hasTilde {
			script.Paths = slices.DeleteFunc(script.Paths, func(path shell.Path) bool { return path.QuotedTilde })
		}
		e.addScript(owner, command.template.toOperand(), script)
		e.addRejoined(owner, command.template.toOperand(), &command.line)
	}
}

// addRejoined adds what a shell would run if the tool concatenated line's words.
// Messages and patterns are ordinary arguments, so their words count as paths
// and hosts only if the line has an operator.
func (e *extractor) addRejoined(owner *object, template Operand, line *commandLine) {
	if !line.differs {
		return
	}
	script, err := shell.ParseLeading(string(line.joined))
	if line.hasOperator { // the unparsed remainder could be any command
		e.recordError(e.MustParse, allKinds, &template, err)
	} else {
		script = &shell.Script{Commands: script.Commands}
	}
	template.Confidence = Rejoined
	e.addScript(owner, template, script)
}

// addScript adds the commands, hosts and paths of script.
func (e *extractor) addScript(owner *object, template Operand, script *shell.Script) {
	if script.Opaque && !template.IsHeuristic() {
		e.HasUnknownProgram = true
	}
	e.commandSize += script.Size
	if e.commandSize > maxCommandSize || len(e.Operands)+len(script.Commands)+len(script.URLs) > maxOperands {
		e.stopAtLimit()
		return
	}
	e.Operands = slices.Grow(e.Operands, min(len(script.Commands)+len(script.Paths), maxOperands-len(e.Operands)))
	template.commandDir = e.getCommandDir(owner)
	for _, command := range script.Commands {
		op := template
		op.Kind, op.Command = Command, command
		if owner != nil {
			op.Command = command.WithStartDir(&owner.workDir)
		}
		e.appendOperand(&op)
	}
	template.Origin = FromShellWord
	for _, url := range script.URLs {
		e.addEmbeddedURL(template, url)
	}
	if script.UnknownURL {
		op := template
		op.Kind, op.Form = Host, Unresolved
		e.appendOperand(&op)
	}
	for _, path := range script.Paths {
		op := template
		op.Recursive, op.Access = path.Tree, path.Access
		if path.Glob {
			op.Form, op.bounded, op.ExistingOnly = Glob, path.Bounded, path.ExistingOnly
			op.Listed = path.Listed
		}
		if path.Copy != nil && e.Kinds.Has(Path) {
			op.Copy = e.resolveCopy(owner, path.Copy)
		}
		if path.Write {
			op.Origin, op.Access = FromRedirection, shell.AccessWrite
		} else if isDataWord(path.Text) {
			continue
		}
		e.addPathFromBases(owner, op, path.Text)
	}
}

// resolveCopy resolves the source of copied, a copy by a command of owner, which may be nil.
func (e *extractor) resolveCopy(owner *object, copied *shell.Copy) *Copy {
	result := &Copy{IsRename: copied.IsRename}
	if copied.Source == "" {
		return result
	}
	if e.resolver == nil {
		e.resolver = pathmatch.NewResolver(e.WorkDir)
	}
	resolve, form := e.resolver.Resolve, Literal
	if copied.SourceIsGlob {
		resolve, form = e.resolver.ResolveGlob, Glob
	}
	text := copied.Source
	if owner != nil && isRelative(text) {
		if owner.baseDir != "" || owner.repository != "" || strings.ContainsAny(owner.workDir, "$%") {
			return result // the command may start in more than one directory
		}
		text = joinPath(owner.workDir, text, form)
	}
	result.Source, _ = resolve(text) // the source's own operand reports an error
	return result
}

// isDataWord reports whether word is too long to open and does not look like a path.
func isDataWord(word string) bool {
	if len(word) <= maxPathSize {
		return false
	}
	return !isSingleLine(word) || !strings.Contains(word, "/")
}
