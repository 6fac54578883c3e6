package shell

import (
	"encoding/base64"
	"encoding/binary"
	"path"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/interlock/interlock/internal/lazyregexp"
)

// GetDialect returns the language of the command lines that the tool named toolName runs.
func GetDialect(toolName string) Dialect {
	for i := range len(toolName) {
		if toolName[i]|0x20 == 'p' && (hasPrefixFold(toolName[i:], "powershell") || hasPrefixFold(toolName[i:], "pwsh")) {
			return PowerShell
		}
	}
	return Bash
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// ParsePowerShell reads a line of PowerShell. Syntax other than simple commands,
// lists, pipes and redirections is not an error: it makes the script opaque, with
// an unknown path and host. Only a limit, a NUL byte or a nested Bash line can fail.
func ParsePowerShell(line string) (*Script, error) {
	if len(line) > MaxLength {
		return nil, errLength
	}
	script, err := analyze(func(a *analyzer) { a.analyzeWindowsLine(PowerShell, strings.TrimPrefix(line, "\ufeff")) })
	if err != nil {
		return nil, err
	}
	return script, nil
}

// anyArguments stands for any number of arguments with any values.
var anyArguments = word{text: placeholder, pattern: true, unconstrained: true, splits: true}

// markUnsupported records code that could run any program on any path or host.
func (a *analyzer) markUnsupported() {
	a.Opaque, a.UnknownURL = true, true
	a.analyzeArgument(anyArguments)
}

// A windowsLine is the state of the analysis of one line of PowerShell or cmd.exe.
type windowsLine struct {
	*analyzer
	windowsLexer
	pipesObjects bool // the pipeline may carry file objects, rather than text
}

// analyzeWindowsLine reads text, a line of PowerShell or cmd.exe.
func (a *analyzer) analyzeWindowsLine(dialect Dialect, text string) {
	if strings.Contains(text, placeholder) {
		a.fail(errNUL)
	}
	if !a.chargeWork(len(text)) {
		return
	}
	l := windowsLine{analyzer: a, windowsLexer: windowsLexer{dialect: dialect, rest: text}}
	// cmd.exe expands %NAME% and !NAME! to text that it then parses.
	hasVariable := max(strings.Count(text, "%"), strings.Count(text, "!")) > 1
	mayStripQuotes := strings.HasPrefix(strings.TrimSpace(text), `"`) // depending on which files exist
	l.unsupported = dialect == commandPrompt && (hasVariable || mayStripQuotes)
	wasPiped := a.piped
	for a.err == nil {
		terminator := l.analyzeSimpleCommand()
		if terminator == endToken {
			break
		}
		a.piped = terminator == pipeToken
	}
	a.piped = wasPiped
	if l.unsupported {
		a.markUnsupported()
	}
}

// analyzeSimpleCommand reads one command and its redirections, and returns the kind of token that ends it.
func (l *windowsLine) analyzeSimpleCommand() tokenKind {
	var arguments []token
	isCall, previous := false, endToken
	for {
		next := l.readToken()
		isTarget := previous == outputToken || previous == inputToken
		l.unsupported = l.unsupported || isTarget && next.kind != argumentToken
		switch {
		case !l.chargeWork(len(next.text)):
			return endToken
		case next.kind == argumentToken && isTarget:
			if !strings.EqualFold(next.text, "nul") {
				l.addPath(l.toFilePath(next, true), previous == outputToken)
			}
		case next.kind == argumentToken:
			arguments = append(arguments, next)
		case next.kind == callToken && len(arguments) == 0:
			isCall = true
		case next.kind != outputToken && next.kind != inputToken:
			before := l.state
			l.analyzeTokens(arguments, isCall)
			l.mergeState(before) // a command that fails leaves the state unchanged
			return next.kind
		}
		previous = next.kind
	}
}

var (
	// unsupportedCommands start a compound statement, run code that is not read, or change what a name means.
	unsupportedCommands = newSet(`if elseif else for foreach while do until switch try catch finally trap function filter class
		param using return throw begin process end data . % foreach-object invoke-expression iex invoke-command icm invoke-item ii
		start-process start saps start-job sajb start-threadjob invoke-history ihy r add-type new-object import-module ipmo
		set-alias sal new-alias nal import-alias ipal set-variable sv set new-variable nv set-item si new-psdrive ndr mount
		call setlocal path doskey subst forfiles wsl`)
	environmentAssignment = lazyregexp.New(`(?i)^\$env:(\w+)(=|$)`)
)

// analyzeTokens reads a command and its arguments. isCall is set if "&" precedes them.
func (l *windowsLine) analyzeTokens(tokens []token, isCall bool) {
	if len(tokens) == 0 {
		return
	}
	head := tokens[0]
	if l.dialect == commandPrompt {
		head.text = strings.TrimLeft(head.text, "@")
		// cmd.exe also ends a builtin's name at punctuation, as in "del/q" and "type.\x".
		end := strings.IndexAny(head.text, `.\:[]`)
		hasAttachedArgument := end > 0 && commandPromptBuiltins[strings.ToLower(head.text[:end])]
		l.unsupported = l.unsupported || head.text == "" || hasAttachedArgument || strings.ContainsAny(head.text, ",;=/+")
	} else if !isCall && (head.quoted || strings.ContainsAny(head.source[:1], "$[@-+!=")) {
		l.analyzeExpression(tokens)
		return
	}
	name := strings.ToLower(head.text)
	if hasPrefixFold(name, "microsoft.powershell.") { // a module-qualified cmdlet
		name = programName(name)
	}
	switch known := cmdlets[name]; {
	case unsupportedCommands[name], len(name) == 2 && hasDrive(name), name == "cd..", name == `cd\`, name == "cd~":
		l.unsupported = true
		l.Commands = append(l.Commands, Command{name: name, words: toWords(tokens), altered: true})
		l.analyzeArguments(toWords(tokens[1:]))
	case known != nil && (l.dialect == PowerShell || commandPromptBuiltins[name]):
		l.analyzeCmdlet(known, name, tokens[1:])
	default:
		l.analyzeProgram(head, tokens[1:])
	}
}

// analyzeExpression reads a statement that starts with a value. It supports a
// lone value, and the assignment of a string to an environment variable.
func (l *windowsLine) analyzeExpression(tokens []token) {
	head, last := tokens[0], tokens[len(tokens)-1]
	if len(tokens) == 1 && (head.quoted || head.splits && !strings.ContainsAny(head.source, "=+[")) {
		l.pipesObjects = !head.quoted
		return
	}
	l.environmentChanged = true
	if match := environmentAssignment().FindStringSubmatch(head.source); match != nil {
		isAttached := len(tokens) == 1 && strings.IndexAny(head.source, `'"`) == len(match[0])
		isSeparate := len(tokens) == 3 && tokens[1].source == "=" && last.quoted
		if isAttached || isSeparate {
			l.assign(strings.ToUpper(match[1]), unknownWord, true)
			return
		}
	}
	l.unsupported = true
	index := slices.IndexFunc(tokens, func(t token) bool { return strings.HasSuffix(t.source, "=") })
	if index >= 0 && l.enter() { // the assigned value may be a command
		l.analyzeTokens(tokens[index+1:], false)
		l.leave()
	}
}

// toWords returns the arguments of a program, which may expand an unquoted wildcard.
func toWords(tokens []token) []word {
	words := make([]word, 0, len(tokens))
	for _, t := range tokens {
		if t.text != "" || t.quoted { // $null is no argument
			words = append(words, t.toPathWord(!t.quoted))
		}
	}
	return words
}

// analyzeProgram reads an external program, or a cmdlet that is not in the table.
func (l *windowsLine) analyzeProgram(head token, arguments []token) {
	program := head.toPathWord(false)
	isQualified := strings.Contains(program.text, "/")
	if !isQualified {
		program.text = strings.TrimSuffix(strings.ToLower(program.text), ".exe")
	}
	extension := path.Ext(program.text)
	if slices.Contains([]string{".cmd", ".bat", ".com", ".ps1"}, strings.ToLower(extension)) {
		if isQualified {
			l.addPath(program, false)
		}
		program.text = strings.TrimSuffix(program.text, extension)
	}
	name := programName(program.text)
	kind := lookUpProgram(name).kind
	words := []word{program}
	if kind == isShell || kind == isOpaque { // its arguments are code, in which a backslash may be an escape
		for _, argument := range arguments {
			words = append(words, argument.toWord(false))
		}
	} else {
		words = append(words, toWords(arguments)...)
	}
	// A wrapper may pass its arguments to Bash, where a backslash is not a separator.
	isAmbiguous := kind == wraps && slices.ContainsFunc(arguments, func(t token) bool { return strings.Contains(t.text, `\`) })
	l.unsupported = l.unsupported || isAmbiguous || program.pattern
	l.analyzeCommand(words, nil)
	for _, argument := range words[1:] {
		for _, dotFile := range listDotFilePatterns(argument) {
			l.analyzeArgument(dotFile)
		}
	}
	isCmdlet := l.dialect == PowerShell && strings.Contains(name, "-")
	if isCmdlet && l.piped && l.pipesObjects {
		l.analyzeArgument(anyArguments)
	}
	l.pipesObjects = isCmdlet
}

// analyzeWindowsShell reads c if it gives a line to PowerShell or cmd.exe, and reports whether it does.
func (a *analyzer) analyzeWindowsShell(c Command) bool {
	var line string
	var dialect Dialect
	var found bool
	switch c.name {
	case "powershell", "pwsh":
		dialect = PowerShell
		line, found = findPowerShellLine(c.name, c.words[1:])
	case "cmd":
		dialect = commandPrompt
		line, found = findCommandPromptLine(c.words[1:])
	default:
		return false
	}
	if !found || slices.ContainsFunc(c.words, word.isUnknown) {
		a.markUnsupported()
	}
	if !found {
		return false
	}
	before, first := a.state, len(a.Commands)
	a.state = a.state.child()
	a.analyzeWindowsLine(dialect, strings.ReplaceAll(line, placeholder, "$_"))
	a.state = before
	c.words = slices.Clone(c.words)
	c.words[0].text = strings.TrimSuffix(c.words[0].text, ".exe")
	a.attachWrapper(c, first)
	return true
}

// findPowerShellLine returns the line in the arguments of program, which is powershell
// or pwsh. It finds none if they name a file, standard input or an unlisted option.
func findPowerShellLine(program string, arguments []word) (line string, found bool) {
	for len(arguments) > 0 {
		text := strings.ToLower(arguments[0].text)
		option := strings.TrimLeft(text, "-/")
		abbreviates := func(name string, minLength int) bool {
			return len(option) >= minLength && strings.HasPrefix(name, option)
		}
		switch {
		case option == text: // pwsh takes it for a file
			return joinWords(arguments), program == "powershell"
		case abbreviates("noprofile", 3), abbreviates("nologo", 3), abbreviates("noninteractive", 4), option == "sta", option == "mta":
			arguments = arguments[1:]
		case len(arguments) == 1:
			return "", false
		case abbreviates("command", 1):
			return joinWords(arguments[1:]), arguments[1].text != "-"
		case abbreviates("executionpolicy", 2), option == "ep", abbreviates("windowstyle", 1), abbreviates("outputformat", 1):
			arguments = arguments[2:]
		case abbreviates("encodedcommand", 1), option == "ec":
			line, found = decodeCommand(arguments[1].text)
			return line, found && len(arguments) == 2
		default:
			return "", false
		}
	}
	return "", false
}

func joinWords(words []word) string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.unescaped()
	}
	return strings.Join(texts, " ")
}

// decodeCommand decodes the value of -EncodedCommand, which is UTF-16LE in base64.
func decodeCommand(encoded string) (line string, isValid bool) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units)), err == nil && len(data)%2 == 0 && !slices.Contains(units, 0)
}

// findCommandPromptLine returns the line that follows /c in the arguments of cmd.exe.
func findCommandPromptLine(arguments []word) (line string, found bool) {
	for i, argument := range arguments {
		switch strings.ToLower(strings.Replace(argument.text, "//", "/", 1)) { // Git Bash needs //c
		case "/d", "/s", "/q", "/a", "/u":
		case "/c":
			words := slices.Clone(arguments[i+1:])
			for j, w := range words {
				if len(words) > 1 && strings.Contains(w.text, " ") { // the caller quotes such an argument
					words[j].text = `"` + w.text + `"`
				}
			}
			return joinWords(words), true
		default:
			return "", false
		}
	}
	return "", false
}
