package operand

import (
	"iter"
	"strings"
	"unicode"
)

// toolTraits is the set of things that a tool's name implies about its arguments.
// The model chooses the arguments but not the name, so only the name may exempt
// an argument that would otherwise be a path or a command.
type toolTraits uint16

const (
	mentionsApply toolTraits = 1 << iota
	mentionsPatch
	mentionsEdit
	mentionsSearch
	mentionsGlob
	mentionsContent
	mentionsFiles
	mentionsGit
	mentionsBrowser
	mentionsShell
	mentionsWrite

	traitsComputed // distinguishes a name without traits from one not yet classified
)

func (t toolTraits) has(other toolTraits) bool { return t&other != 0 }

// appliesPatches reports whether the tool's "command" may be a patch and no shell line.
func (t toolTraits) appliesPatches() bool {
	return t.has(mentionsPatch|mentionsEdit) && !t.has(mentionsShell)
}

// requiresPatch reports whether the tool's input is always a patch.
func (t toolTraits) requiresPatch() bool { return t.has(mentionsApply) && t.has(mentionsPatch) }

// searches reports whether the tool only searches, so that a glob narrows what it reads.
func (t toolTraits) searches() bool {
	return t.has(mentionsSearch|mentionsGlob) && !t.has(mentionsWrite|mentionsEdit|mentionsShell)
}

// matchesFileNames reports whether the tool's "pattern" is a glob and no regular expression.
func (t toolTraits) matchesFileNames() bool {
	return t.has(mentionsGlob) || t.has(mentionsFiles) && !t.has(mentionsContent)
}

// drivesBrowser reports whether the tool's "target" is an element of a page.
func (t toolTraits) drivesBrowser() bool {
	return t.has(mentionsBrowser) && !t.has(mentionsFiles|mentionsWrite)
}

// getToolTraits classifies Request.Tool on first use.
func (e *extractor) getToolTraits() toolTraits {
	if e.traits == 0 {
		e.traits = classifyTool(e.Tool) | traitsComputed
	}
	return e.traits
}

// classifyTool returns the traits of the words in name.
func classifyTool(name string) (traits toolTraits) {
	for word := range splitToolName(name) {
		traits |= classifyToolWord(word)
	}
	return traits
}

// splitToolName yields the lower-case words of name, which is in snake, kebab or
// camel case. It skips a server's prefix, as in "mcp__SERVER__TOOL".
func splitToolName(name string) iter.Seq[string] {
	if _, tool, found := strings.CutLast(name, "__"); found {
		name = tool
	}
	return func(yield func(string) bool) {
		start := 0
		var previous rune
		for i, r := range name {
			isSeparator := !unicode.IsLetter(r) && r < unicode.MaxASCII
			if isSeparator || unicode.IsUpper(r) && unicode.IsLower(previous) {
				if !yield(strings.ToLower(name[start:i])) {
					return
				}
				start = i
			}
			if isSeparator {
				start++
			}
			previous = r
		}
		yield(strings.ToLower(name[start:]))
	}
}

func classifyToolWord(word string) toolTraits {
	switch word {
	case "apply":
		return mentionsApply
	case "patch", "diff":
		return mentionsPatch
	case "applypatch":
		return mentionsApply | mentionsPatch
	case "edit", "editor":
		return mentionsEdit
	case "search", "find", "list":
		return mentionsSearch
	case "grep", "rg", "ripgrep":
		return mentionsSearch | mentionsContent
	case "glob":
		return mentionsGlob
	case "content", "contents", "text", "code", "in", "regex":
		return mentionsContent
	case "file", "files", "filename", "name", "dir", "directory":
		return mentionsFiles
	case "git":
		return mentionsGit
	case "browser", "playwright", "puppeteer", "click", "hover":
		return mentionsBrowser
	case "shell", "bash", "sh", "powershell", "terminal", "exec", "execute", "run", "command":
		return mentionsShell
	case "write", "replace", "delete", "remove", "move", "copy", "rename", "save", "download", "upload":
		return mentionsWrite
	}
	return 0
}

// adjustRole returns the role of the current argument in this tool, given its role by name alone.
func (e *extractor) adjustRole(r role) role {
	switch {
	case r.baseDir && !r.repository && e.Tool == "run_shell_command": // its "dir_path" or "directory"
		return role{kind: workDirArgument}
	case e.foldedKey == "prompt" && e.Tool == "web_fetch":
		return role{kind: urlPromptArgument}
	case r.mayBeSelector && e.getToolTraits().drivesBrowser():
		return role{kind: selectorArgument}
	case r.kind == patternArgument && !e.getToolTraits().searches():
		return role{}
	case r.kind == patternArgument && e.getToolTraits().matchesFileNames():
		return role{kind: globArgument}
	case r.kind == patternArgument:
		return role{kind: proseArgument}
	case r.kind == includeArgument && e.getToolTraits().has(mentionsSearch|mentionsGlob|mentionsFiles):
		return role{kind: globArgument}
	case r.kind == includeArgument:
		return role{}
	}
	return r
}
