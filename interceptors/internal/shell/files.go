package shell

import (
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/lazyregexp"
)

// A usage is what a program does with an argument.
type usage uint8

const (
	usageUnknown usage = iota // it may be a path, with any access
	usageText                 // a pattern or other text
	usageCode                 // a script in the program's own language
	usageList                 // a path whose metadata is read, and whose content is not printed
	usageScan                 // a path whose content is searched, and not printed
	usageRead
	usageCreate // a path that is created if it does not exist, and is otherwise unchanged
	usageWrite
	usageModify // a path that is read and written, as by a move or an edit in place
)

func (u usage) getAccess() Access {
	switch u {
	case usageList, usageScan, usageRead:
		return AccessRead
	case usageCreate, usageWrite:
		return AccessWrite
	}
	return AccessUnknown
}

// An effect is a set of ways in which an option changes the meaning of the operands.
type effect uint16

const (
	recurses       effect = 1 << iota
	replacesFirst         // the first operand is like the rest
	replacesLast          // the last operand is like the rest
	modifies              // the operands are read and written
	scans                 // the operands' content is not printed
	printsContent         // the operands are only read, and are printed
	changesDir            // later operands are relative to the option's value
	extracts              // an archive is unpacked
	mergesContents        // a source directory's contents go directly into the destination
)

// A fileOption describes one option of a fileSyntax.
type fileOption struct {
	valueCount int   // all but the last value are text
	usage      usage // of the last value
	effects    effect
	isOptional bool // the value is attached or absent
	// isSetting is set if the program takes the same value from its environment, so
	// that an inherited variable is one word, and names no file that is printed.
	isSetting bool
}

// fileOptionKinds holds the names that parseFileOptions accepts after "=".
var fileOptionKinds = map[string]fileOption{
	"":            {valueCount: 1, usage: usageList},
	"text":        {valueCount: 1, usage: usageText},
	"read":        {valueCount: 1, usage: usageRead},
	"write":       {valueCount: 1, usage: usageWrite},
	"unknown":     {valueCount: 1},
	"namedText":   {valueCount: 2, usage: usageText},
	"namedFile":   {valueCount: 2, usage: usageRead},
	"pattern":     {valueCount: 1, usage: usageText, effects: replacesFirst},
	"code":        {valueCount: 1, usage: usageCode, effects: replacesFirst},
	"patternFile": {valueCount: 1, usage: usageRead, effects: replacesFirst},
	"target":      {valueCount: 1, usage: usageWrite, effects: replacesLast},
	"dir":         {valueCount: 1, usage: usageList, effects: changesDir},
	"inPlace":     {valueCount: 1, usage: usageText, effects: modifies, isOptional: true},
	"setting":     {valueCount: 1, usage: usageText, isSetting: true},
	"settingFile": {valueCount: 1, usage: usageRead, isSetting: true},
	"noPattern":   {effects: replacesFirst},
	"recurse":     {effects: recurses},
	"modify":      {effects: modifies},
	"print":       {effects: printsContent},
	"scan":        {effects: scans},
	"extract":     {effects: extracts},
	"merge":       {effects: mergesContents},
}

// A fileSyntax describes a program's arguments. An option that is not listed is a switch.
type fileSyntax struct {
	operands          usage
	first, last       usage  // of these operands, if they differ from the rest
	options           string // such as "-r=recurse -o=write --color", with the names in fileOptionKinds
	effects           effect // those that need no option
	searches          bool   // it searches "." if it recurses and has no path
	isArchiver        bool   // it has tar's syntax
	keepsTilde        bool   // it takes a leading "~" for a file's name
	hasLeadingOptions bool   // options describes only the arguments before the first operand
	copyStyle         copyStyle
	// filterFlags lists the option letters with which a program that has no path
	// prints only complete lines of its input.
	filterFlags string
}

// findOption returns the description of name. A long option may be abbreviated.
func (s *fileSyntax) findOption(name string) (option fileOption, listed bool) {
	isLong := strings.HasPrefix(name, "--")
	for item := range strings.FieldsSeq(s.options) {
		names, kind, hasKind := strings.Cut(item, "=")
		if strings.HasPrefix(names, "--") != isLong {
			continue
		}
		isExact := names == name || !isLong && strings.Contains(names[1:], name)
		isAbbreviation := isLong && !listed && strings.HasPrefix(names, name)
		if !isExact && !isAbbreviation {
			continue
		}
		option, listed = fileOption{}, true
		if hasKind {
			option = fileOptionKinds[kind]
		}
		if isExact {
			return option, true
		}
	}
	if option.usage == usageText { // the abbreviation may be the full name of a switch
		option.usage = usageRead
	}
	return option, listed
}

// isInheritedSetting reports whether flag is "--name=$VARIABLE" for a setting and an inherited variable.
func (s *fileSyntax) isInheritedSetting(flag word) bool {
	name, _, hasValue := strings.Cut(flag.text, "=")
	option, _ := s.findOption(name)
	return hasValue && option.isSetting && flag.isInherited()
}

// A fileCall is the state of reading one command's arguments by a fileSyntax.
type fileCall struct {
	*analyzer
	syntax   *fileSyntax
	effects  effect
	dir      word
	target   word // the value of an option such as "cp -t"
	isFilter bool // every option so far is in filterFlags
	// mayBeValue is set once an unlisted long option makes the operands' positions uncertain.
	mayBeValue bool
}

// analyzeFiles records the paths and URLs in args, and reports whether the
// program prints only complete lines of its standard input.
func (a *analyzer) analyzeFiles(s *fileSyntax, args []word) (isFilter bool) {
	call := fileCall{analyzer: a, syntax: s, effects: s.effects, isFilter: s.filterFlags != ""}
	if s.isArchiver && len(args) > 0 && !args[0].isFlag() && !args[0].pattern { // as in "tar cf"
		a.analyzeArguments(args) // its values need not follow their letters directly
		args = slices.Concat([]word{args[0].withText("-" + args[0].text)}, args[1:])
	}
	a.keepsTilde = s.keepsTilde
	defer func() { a.keepsTilde = false }()
	operands := make([]word, 0, 8)
	for ended := false; len(args) > 0 && a.err == nil; {
		arg := args[0]
		args = args[1:]
		switch {
		case arg.isMessage:
		case s.hasLeadingOptions && !arg.isFlag():
			a.analyzeArgument(arg)
			a.analyzeArguments(args)
			args = nil
		case ended || !arg.isFlag():
			operands = append(operands, arg.resolveIn(call.dir))
			a.chargeWork(len(call.dir.text) - itemCost)
		case arg.text == "--":
			ended = true
		case arg.splits && !s.isInheritedSetting(arg):
			call.isFilter = false
			a.analyzeArgument(arg)
			args = call.analyzeOption(arg, args, len(operands) > 0)
		default:
			args = call.analyzeOption(arg, args, len(operands) > 0)
		}
	}
	return call.analyzeOperands(operands) == 0 && call.isFilter
}

// analyzeOption reads flag, which may be a cluster, and returns rest without flag's values.
func (c *fileCall) analyzeOption(flag word, rest []word, followsOperand bool) []word {
	var option fileOption
	name, attached, hasValue := strings.Cut(flag.text, "=")
	c.mayBeValue = c.mayBeValue || flag.pattern && !hasValue
	if strings.HasPrefix(name, "--") {
		var listed bool
		option, listed = c.syntax.findOption(name)
		c.effects |= option.effects
		c.isFilter = false
		c.mayBeValue = c.mayBeValue || !listed && !hasValue && !followsOperand
	} else {
		for i := 1; i < len(flag.text) && option.valueCount == 0 && c.chargeWork(0); i++ {
			name, attached = flag.text[i:i+1], flag.text[i+1:]
			option, _ = c.syntax.findOption(name)
			c.effects |= option.effects
			c.isFilter = c.isFilter && strings.Contains(c.syntax.filterFlags, name)
		}
		hasValue = attached != ""
	}
	if option.valueCount == 0 {
		c.analyzeAs(max(c.syntax.operands, c.syntax.last), flag)
		return rest
	}
	value := flag.withText(attached)
	if value.pattern {
		value = value.normalize()
	}
	switch {
	case hasValue && option.usage == usageText: // it stays attached however it expands
	case hasValue && option.isSetting && value.isInherited():
		c.analyzeAs(usageList, value)
	case hasValue:
		c.analyzeAs(option.usage, value)
	case option.isSetting && len(rest) > 0 && rest[0].isInherited():
		if option.usage != usageText {
			c.analyzeAs(usageList, rest[0])
		}
		rest = rest[1:]
	case option.isOptional:
	default:
		for i := 1; i <= option.valueCount && len(rest) > 0; i++ {
			value, rest = rest[0], rest[1:]
			if value.mayBeSeveral() { // the other words are operands or options
				c.analyzeArgument(value)
			}
			if i < option.valueCount {
				c.analyzeAs(usageText, value)
			} else {
				c.analyzeAs(option.usage, value)
			}
		}
	}
	if value.text == "recurse" && (name == "d" || strings.HasPrefix(name, "--di")) { // grep -d recurse
		c.effects |= recurses
	}
	if option.effects&replacesLast != 0 {
		c.target = value
	}
	if option.effects&changesDir != 0 {
		c.dir = value.resolveIn(c.dir)
		c.chargeWork(len(c.dir.text))
	}
	return rest
}

// analyzeOperands records operands, and returns how many of them are paths.
func (c *fileCall) analyzeOperands(operands []word) (pathCount int) {
	s, common := c.syntax, c.syntax.operands
	switch {
	case c.effects&printsContent != 0:
		common = usageRead
	case c.effects&modifies != 0:
		common = usageModify
	case c.effects&extracts != 0:
		common = usageModify
		if c.dir.text != "" {
			c.analyzeAs(usageWrite, c.dir)
		}
	case c.effects&scans != 0:
		common = usageScan
	}
	for i, operand := range operands {
		special := usageUnknown
		switch {
		case i == 0 && s.first != usageUnknown && c.effects&replacesFirst == 0:
			special = s.first
		case i > 0 && i == len(operands)-1 && c.effects&replacesLast == 0:
			special = s.last
		}
		if special != usageUnknown {
			isAmbiguous := operand.mayBeSeveral() || i == 0 && c.mayBeValue
			if special != usageText || !isAmbiguous {
				c.analyzeAs(special, operand)
			}
			if !isAmbiguous {
				continue
			}
			if !operand.mayBeSeveral() { // it is not certainly a path, so "." may still be searched
				pathCount--
			}
		}
		pathCount++
		if operand.isFlag() { // it follows "--"
			operand = operand.withText("./" + operand.text)
		}
		c.analyzeAs(common, operand)
		mayBeOption := operand.unconstrained && (operand.splits || strings.HasPrefix(operand.text, placeholder))
		if common == usageList && mayBeOption && strings.Contains(s.options, "=read") { // as "date -f" prints a file
			c.analyzeAs(usageRead, operand)
		}
		if c.effects&recurses != 0 {
			c.addTree(common, operand)
		}
	}
	c.addCopiedFiles(operands)
	// A program that always recurses reads its pipe if it has one.
	readsPipe := c.piped && s.effects&recurses != 0
	if s.searches && pathCount == 0 && c.effects&recurses != 0 && !readsPipe {
		c.addTree(common, word{text: "."})
		pathCount++
	}
	return pathCount
}

// analyzeAs records the files and URLs that w names under the usage u.
func (a *analyzer) analyzeAs(u usage, w word) {
	switch {
	case u == usageText && w.mayBeSeveral(): // the other words may be operands
		u = usageRead
	case u == usageText:
		return
	case u == usageCode && !w.pattern:
		if strings.Contains(w.text, "://") {
			a.findURLs(w)
		}
		a.analyzeScriptFiles(w.text)
		return
	}
	previous := a.usage
	a.usage = u
	a.analyzeArgument(w)
	a.usage = previous
}

var (
	// sedFileCommand matches sed's commands that read a file, write one or run a command.
	sedFileCommand = lazyregexp.New(`(?m)(?:^|[;{}\d$/!]) *([rRwWe])([ \t./~].*)$`)
	awkString      = lazyregexp.New(`"([^"\n]*)"`)
)

// analyzeScriptFiles records the files that a sed or awk script names.
func (a *analyzer) analyzeScriptFiles(script string) {
	var texts []string
	if strings.ContainsAny(script, "rRwWe") {
		for _, match := range sedFileCommand().FindAllStringSubmatch(script, -1) {
			texts = append(texts, match[2])
		}
	}
	if strings.Contains(script, "getline") || strings.Contains(script, "system") || strings.Contains(script, "ARGV") {
		for _, match := range awkString().FindAllStringSubmatch(script, -1) {
			texts = append(texts, match[1])
		}
	}
	for _, text := range texts {
		for name := range strings.FieldsSeq(text) {
			a.addPathAs(usageUnknown, word{text: name})
		}
	}
}

// addPathAs records w as a path with the usage u.
func (a *analyzer) addPathAs(u usage, w word) {
	previous := a.usage
	a.usage = u
	a.addPath(w, false)
	a.usage = previous
}

// addTree records w as a directory that is processed recursively.
func (a *analyzer) addTree(u usage, w word) {
	first := len(a.Paths)
	a.addPathAs(u, w)
	for i := first; i < len(a.Paths); i++ {
		a.Paths[i].Tree = true
	}
}

// isReplaced reports whether the line may have changed the program that c
// names, or how it parses options, so that its row in the table may be wrong.
func (a *analyzer) isReplaced(c *Command) bool {
	_, isSystem := systemName(c.words[0].text)
	vars := a.state.vars
	return !isSystem || a.functions[c.name] || vars["PATH"] != nil || vars["POSIXLY_CORRECT"] != nil
}
