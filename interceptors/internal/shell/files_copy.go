package shell

import (
	"path"
	"slices"
	"strings"
)

// A copyStyle specifies how a program puts its sources into a destination.
type copyStyle uint8

const (
	doesNotCopy copyStyle = iota
	copiesLocally
	copiesRemotely // an operand may be host:path
	moves
	links
)

// anyFileName is a pattern for every name, including one with a leading dot.
const anyFileName = "{*,.*}"

// A Copy describes where the content of a written [Path] comes from.
type Copy struct {
	// Source is the copied file or directory, in the form of [Path.Text]. It is empty if it is
	// unknown or remote, or if an earlier command of the line may change what it holds.
	Source       string
	SourceIsGlob bool
	// IsRename marks a Path that is written only if it does not exist: "mv a b" writes b/a otherwise.
	IsRename bool
}

// addCopiedFiles records what each source of a program such as cp, mv or ln creates
// in the destination: "cp /tmp/*.json config" may write config/*.json.
func (c *fileCall) addCopiedFiles(operands []word) {
	style := c.syntax.copyStyle
	if style == doesNotCopy || len(operands) == 0 {
		return
	}
	sources, destination := operands, c.target
	switch {
	case c.effects&replacesLast != 0:
	case style == links && len(operands) == 1:
		destination = word{text: "."}
	default:
		sources, destination = operands[:len(operands)-1], operands[len(operands)-1]
	}
	if destination.text == "" || destination.isUnknown() || c.isRemote(destination) { // an unknown one is matched as it is
		return
	}
	isStable := !c.mayHaveChangedFiles()
	for _, source := range sources {
		if !c.chargeWork(len(destination.text)) {
			return
		}
		c.addCopiedSource(source, destination, isStable)
	}
}

// addCopiedSource records what source creates in destination. isStable specifies
// that the disk shows what source will hold.
func (c *fileCall) addCopiedSource(source, destination word, isStable bool) {
	style := c.syntax.copyStyle
	isRecursive := c.effects&recurses != 0 || style == links
	var origin Copy
	if c.isRemote(source) {
		_, remotePath, _ := strings.Cut(source.unescaped(), ":")
		source = source.withText(remotePath).normalize() // the remote host expands even a quoted glob
	} else if isStable {
		origin = c.locateSource(source)
	}
	names := listCopiedNames(source)
	for _, name := range names {
		target := word{text: strings.TrimSuffix(destination.escaped(), "/") + "/" + name.escaped(), home: destination.home, rooted: destination.rooted}
		target.pattern = destination.pattern || name.pattern
		if !target.pattern {
			target.text = unescaper.Replace(target.text)
		}
		c.addCopyTarget(target, origin, isRecursive)
	}
	if !isRecursive {
		return
	}
	// The contents of a directory may also go directly into the destination.
	isCopy := style == copiesLocally || style == copiesRemotely
	namesContents := isCopy && (len(names) == 0 || strings.HasSuffix(source.text, "/"))
	origin.IsRename = !namesContents && c.effects&mergesContents == 0
	if origin.SourceIsGlob {
		origin.Source, origin.SourceIsGlob = "", false
	}
	if !origin.IsRename || !destination.pattern && strings.Trim(destination.text, "./~") != "" {
		c.addCopyTarget(destination, origin, true)
	}
}

// addCopyTarget records target as written with the content of origin.
func (c *fileCall) addCopyTarget(target word, origin Copy, isTree bool) {
	first := len(c.Paths)
	c.addPathAs(usageWrite, target)
	for i := first; i < len(c.Paths); i++ {
		c.Paths[i].Tree, c.Paths[i].Copy = isTree, &origin
	}
}

func (c *fileCall) isRemote(operand word) bool {
	host, _, found := strings.Cut(operand.text, ":")
	return c.syntax.copyStyle == copiesRemotely && found && !strings.Contains(host, "/")
}

// locateSource returns the Copy of source, which is zero unless its path is known.
func (a *analyzer) locateSource(source word) Copy {
	hasLiteralTilde := strings.HasPrefix(source.text, "~") && !source.home
	if len(a.state.dirs) != 1 || hasLiteralTilde {
		return Copy{}
	}
	full := source.resolveIn(a.state.dirs[0])
	if full.isUnknown() {
		return Copy{}
	}
	return Copy{Source: full.text, SourceIsGlob: full.pattern}
}

// listCopiedNames returns the base names that source may have. A source such as "dir/." has none.
func listCopiedNames(source word) (names []word) {
	if files := source.getFiles(); files != nil && !files.all {
		for _, name := range files.names {
			names = append(names, word{text: name, pattern: true})
		}
		return names
	}
	name := path.Base(source.text)
	switch {
	case name == "." || name == ".." || name == "/":
		return nil
	case source.splits && source.unconstrained:
		return []word{{text: anyFileName, pattern: true}}
	case !source.pattern:
		return []word{{text: name}}
	}
	_, suffix, hasVariable := strings.CutLast(name, placeholder)
	if hasVariable { // it may hold a slash, so only what follows it is known
		return []word{{text: anyFileName + strings.TrimLeft(suffix, "*"), pattern: true}}
	}
	return []word{word{text: strings.ReplaceAll(name, "**", "*")}.normalize()}
}

// mayHaveChangedFiles reports whether the commands and redirections so far may have created a file.
func (a *analyzer) mayHaveChangedFiles() bool {
	a.hasChangedFiles = a.hasChangedFiles ||
		slices.ContainsFunc(a.Paths, func(p Path) bool { return p.Write }) ||
		slices.ContainsFunc(a.Commands, func(c Command) bool { return c.name != "mkdir" && !c.IsReadOnly() })
	return a.hasChangedFiles
}
