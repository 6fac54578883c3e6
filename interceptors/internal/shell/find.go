package shell

import (
	"slices"
	"strings"
	"unicode"
)

// maxNames bounds the name patterns of a selection. Past it, any name is selected.
const maxNames = 32

// A selection is the files that satisfy part of a find expression.
type selection struct {
	names []string // escaped patterns for base names
	all   bool     // files are also selected without regard to their names
}

// anyName is a selection by name whose pattern is not known.
var anyName = selection{names: []string{"*"}}

func (s selection) union(other selection) selection {
	if len(s.names)+len(other.names) > maxNames {
		return anyName
	}
	return selection{slices.Concat(s.names, other.names), s.all || other.all}
}

// intersect returns a selection that includes the files that are in both.
func (s selection) intersect(other selection) selection {
	switch {
	case s.all && len(s.names) == 0:
		return other
	case other.all && len(other.names) == 0:
		return s
	case s.all || slices.Contains(s.names, "*"):
		if !other.all {
			return other
		}
		return s.union(other)
	}
	return s
}

// A fileSet is the paths that find prints or passes to a command. It is immutable.
type fileSet struct {
	selection
	roots []word
	text  string // of the word that stands for these paths and nothing else
	// isListable is set if the paths are all under roots, without following a link.
	isListable bool
}

// toWord returns a word that stands for the paths in s.
func (s fileSet) toWord() word {
	w := unknownWord
	if len(s.roots) == 1 {
		w = s.roots[0].withText(s.roots[0].escaped() + "/" + placeholder)
		w.pattern = true
	}
	s.text = w.text
	w.files = &s
	return w
}

// addFileSet records the paths in s, with the current usage.
func (a *analyzer) addFileSet(s *fileSet) {
	names := s.names
	// Content that is printed needs the cautious interpretation. Any other use
	// of files that are not selected by name is a recursive command.
	isRecursion := a.usage != usageUnknown && a.usage != usageRead && a.usage != usageCode
	if s.all && !isRecursion {
		names = anyName.names
	}
	for _, root := range s.roots {
		root.files = nil
		if s.all {
			a.addPath(root, false)
			a.addTree(a.usage, root)
		}
		first := len(a.Paths)
		existingOnly := s.isListable && isRecursion
		for _, name := range names {
			a.addNamedFiles(root, name, existingOnly)
			switch name[0] { // unlike a shell's, find's wildcards match a leading dot
			case '*':
				selectsExtension := strings.HasPrefix(name, "*.")
				if selectsExtension {
					a.addNamedFiles(root, name[1:], existingOnly)
				}
				// Any extension could end a name such as ".env.txt", so the files on disk decide.
				a.addNamedFiles(root, "."+name, existingOnly || s.isListable && selectsExtension)
			case '?':
				a.addNamedFiles(root, "."+name[1:], existingOnly)
				a.addNamedFiles(root, "."+strings.TrimLeft(name, "?*")+"*", existingOnly)
			}
		}
		for i := first; i < len(a.Paths); i++ {
			a.Paths[i].Listed = s.isListable && !root.pattern && a.usage == usageUnknown
		}
	}
}

// addNamedFiles records the files at any depth under root that match the pattern name.
// existingOnly sets [Path.ExistingOnly] where root is known.
func (a *analyzer) addNamedFiles(root word, name string, existingOnly bool) {
	if !a.chargeWork(len(name)) {
		return
	}
	for _, dir := range a.state.dirs {
		full := root.resolveIn(dir)
		prefix := strings.TrimSuffix(full.escaped(), "/")
		if full.isUnknown() || strings.Contains(prefix, "**") {
			prefix = ""
		}
		if a.chargeWork(len(prefix) + len(name)) {
			a.Paths = append(a.Paths, Path{
				Text: prefix + "/**/" + name, Glob: true, Bounded: true, Access: a.usage.getAccess(),
				ExistingOnly: existingOnly && !full.pattern,
			})
		}
	}
}

// selectByName returns the selection of "-name value" or "-iname value".
func selectByName(value word, ignoresCase bool) selection {
	text := value.text
	if value.isUnknown() {
		text = strings.ReplaceAll(value.unescaped(), placeholder, "*")
	}
	if text == "*" && !value.isUnknown() {
		return selection{all: true}
	}
	if text == "" || strings.Contains(text, "/") || ignoresCase && strings.Contains(text, "[") || strings.Contains(text, `\`) {
		return anyName
	}
	var pattern strings.Builder
	previous := rune(0)
	for _, r := range (word{text: text}).normalize().escaped() {
		switch {
		case r == '*' && previous == '*':
		case ignoresCase && unicode.ToLower(r) != unicode.ToUpper(r):
			pattern.WriteString("[" + string(unicode.ToLower(r)) + string(unicode.ToUpper(r)) + "]")
		default:
			pattern.WriteRune(r)
		}
		previous = r
	}
	return selection{names: []string{pattern.String()}}
}

// A findParser reads the expression of one find command.
type findParser struct {
	*analyzer
	args    []word
	roots   []word
	printed selection

	hasAction      bool // there is no implicit -print
	hasOtherOutput bool // the output holds more than paths
	isUncertain    bool // the structure of the expression is not known
	followsLinks   bool
}

// newFileSet returns the files under p's roots that are in selected.
func (p *findParser) newFileSet(selected selection) *fileSet {
	return &fileSet{selection: selected, roots: p.roots, isListable: !p.isUncertain && !p.followsLinks}
}

// analyzeFind reads find and the commands that it runs on what it finds.
func (a *analyzer) analyzeFind(c Command) {
	a.Commands = append(a.Commands, c)
	p := findParser{analyzer: a, args: c.words[1:], isUncertain: a.isReplaced(&c)}
	for _, arg := range p.args {
		p.followsLinks = p.followsLinks || arg.text == "-L" || arg.text == "-follow"
		if arg.splits && arg.unconstrained { // it may hold an -exec
			a.Opaque = true
			a.analyzeArgument(arg)
		}
	}
	for len(p.args) > 0 && hasField("-H -L -P -E -X -d -s -x --", p.args[0].text) {
		p.args = p.args[1:]
	}
	for len(p.args) > 0 && !p.args[0].isFlag() && !hasField("( !", p.args[0].text) {
		root := p.takeArgument()
		a.Opaque = a.Opaque || root.text == ";" || root.text == "+"
		a.analyzeAs(usageList, root)
		p.roots = append(p.roots, root)
	}
	if len(p.roots) == 0 {
		p.roots = []word{{text: "."}}
	}
	matched := p.parseAlternatives(selection{all: true}, false)
	for len(p.args) > 0 && a.err == nil { // after an unbalanced parenthesis
		p.isUncertain = true
		p.parseAlternatives(anyName, false)
	}
	if !p.hasAction {
		p.printed = matched
	}
	a.output = nil
	if !p.hasOtherOutput && !p.isUncertain {
		a.output = p.newFileSet(p.printed)
	}
}

// takeArgument consumes the next argument. It returns the empty word if there is none.
func (p *findParser) takeArgument() word {
	if len(p.args) == 0 {
		return word{}
	}
	arg := p.args[0]
	p.args = p.args[1:]
	return arg
}

// parseAlternatives reads up to a closing parenthesis, and returns the files of
// outer for which the expression may be true. inNegation is set inside a negated group.
func (p *findParser) parseAlternatives(outer selection, inNegation bool) (matched selection) {
	if !p.enter() {
		return anyName
	}
	defer p.leave()
	current, isNegated := outer, false
	for len(p.args) > 0 && p.err == nil {
		arg := p.takeArgument()
		var result selection
		switch arg.text {
		case ")":
			return matched.union(current)
		case "!", "-not":
			isNegated = !isNegated
			p.isUncertain = p.isUncertain || inNegation
			continue
		case "-o", "-or", ",":
			matched, result = matched.union(current), outer
		case "(":
			result = p.parseAlternatives(current, inNegation || isNegated)
		default:
			result = current.intersect(p.parsePrimary(arg, current, isNegated != inNegation))
		}
		if !isNegated {
			current = result
		}
		isNegated = false
	}
	return matched.union(current)
}

const (
	findSwitches = `-a -and -d -depth -daystart -empty -executable -false -follow -ignore_readdir_race -mount -nogroup -noleaf
		-nouser -nowarn -prune -quit -readable -true -writable -xdev`
	findValueTests = `-amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group -links -maxdepth -mindepth -mmin -mtime
		-perm -regextype -size -type -uid -used -user -xtype`
	findPathTests = "-path -ipath -wholename -iwholename -regex -iregex -lname -ilname -samefile -inum"
)

// parsePrimary reads a test or an action that applies to the files in current,
// and returns the files for which it may be true.
func (p *findParser) parsePrimary(arg word, current selection, isNegated bool) selection {
	if p.isUncertain {
		current = anyName
	}
	files := p.newFileSet(current)
	switch name := arg.text; {
	case name == "-name", name == "-iname", hasField(findPathTests, name):
		value := p.takeArgument()
		p.isUncertain = p.isUncertain || value.splits
		if !isNegated || p.isUncertain { // the path may reach a program that reads names from its input
			p.analyzeAs(usageList, value)
		}
		if name == "-name" || name == "-iname" {
			return selectByName(value, name == "-iname")
		}
		return anyName
	case hasField(findSwitches, name):
	case hasField(findValueTests, name), strings.HasPrefix(name, "-newer"):
		value := p.takeArgument()
		p.isUncertain = p.isUncertain || value.splits
		if strings.Contains(name, "newer") {
			p.analyzeAs(usageList, value)
		}
	case name == "-print", name == "-print0":
		p.hasAction, p.printed = true, p.printed.union(current)
	case name == "-ls":
		p.hasOtherOutput = true
	case name == "-printf":
		p.hasOtherOutput = true
		p.takeArgument()
	case hasField("-fprint -fprint0 -fls -fprintf", name):
		p.hasOtherOutput = true
		p.analyzeAs(usageWrite, p.takeArgument())
	case name == "-delete":
		p.hasAction = true
		p.addPathAs(usageWrite, files.toWord())
	case hasField("-exec -execdir -ok -okdir", name):
		p.hasOtherOutput = true
		before, end := p.state, findExecTerminator(p.args)
		if strings.HasSuffix(name, "dir") {
			p.chdir(unknownWord)
		}
		p.input = nil
		p.analyzeCommand(p.substitute(markFindResults(p.args[:end]), "{}", files.toWord()), nil)
		p.state, p.args = before, p.args[min(end+1, len(p.args)):]
	default:
		// An unexpected terminator means that an unknown word was the -exec.
		p.Opaque = p.Opaque || name == ";" || name == "+"
		p.isUncertain = p.isUncertain || arg.isFlag() || arg.isUnknown()
		if name == "-files0-from" {
			p.roots = []word{unknownWord}
		}
		p.analyzeAs(usageList, arg)
	}
	return selection{all: true}
}

// findExecTerminator returns the index of the ";" or "+" that ends the command
// of an -exec option, or len(args).
func findExecTerminator(args []word) int {
	for i, arg := range args {
		followsBraces := i > 0 && args[i-1].text == "{}"
		if arg.text == ";" || arg.text == "+" && followsBraces {
			return i
		}
	}
	return len(args)
}

// hasField reports whether name is one of the space-separated fields of list.
func hasField(list, name string) bool {
	for field := range strings.FieldsSeq(list) {
		if field == name {
			return true
		}
	}
	return false
}
