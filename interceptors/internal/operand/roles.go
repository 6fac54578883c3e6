package operand

import "strings"

// A role is what an argument name implies about its value.
type role struct {
	kind      argumentKind
	strict    bool // a value of any other type is rejected
	ambiguous bool // the name often means something else, so invalid values are skipped
	baseDir   bool // sibling paths may be relative to it

	repository    bool // in a git tool, sibling paths are relative to it
	mayBeSelector bool // in a browser tool, it identifies an element
	mayBeRevision bool // in a git tool, it may be REV:path
}

type argumentKind uint8

const (
	unknownArgument argumentKind = iota
	proseArgument
	filePathArgument
	workDirArgument // the directory in which a sibling command runs
	urlArgument
	hostArgument
	shellLineArgument
	commandListArgument
	scriptArgument // possibly a shell line
	programArgument
	argvArgument        // the arguments of a sibling command or program
	environmentArgument // the variables of a sibling command or program
	patchArgument
	diffArgument  // a patch in a tool that edits, and otherwise prose
	inputArgument // a patch if it looks like one, and otherwise unknown
	globArgument
	patternArgument // a glob, a regular expression or unknown, depending on the tool
	includeArgument // a glob in a tool that searches or reads files, and otherwise unknown
	selectorArgument
	revisionArgument
	urlPromptArgument // prose, from which the tool fetches each URL
	remoteArgument    // a repository's name, URL or directory
)

// getRequiredKinds returns the kind of operand that the argument must hold, if any.
func (r role) getRequiredKinds() Kinds {
	switch {
	case !r.strict:
		return 0
	case r.kind == filePathArgument:
		return Path
	case r.kind == urlArgument:
		return Host
	}
	return Command
}

// mayHoldOperand reports whether the JSON string literal is worth decoding.
// Under an unknown name, a path or URL has a separator or an escape sequence, and
// an scp-style remote has a user.
func (r role) mayHoldOperand(literal string) bool {
	if r.kind == unknownArgument {
		return strings.Contains(literal, "/") || strings.Contains(literal, `\`) || strings.Contains(literal, "@")
	}
	return r.kind != proseArgument
}

func (r role) isPath() bool { return r.kind == filePathArgument || r.kind == workDirArgument }

// acceptsPath reports whether the name makes value a path.
func (r role) acceptsPath(value string) bool {
	return r.isPath() && (!r.ambiguous || isSingleLine(value) && !isXPath(value))
}

// acceptsURL reports whether the name makes value, which is trimmed, a URL.
func (r role) acceptsURL(value string) bool {
	if r.kind != urlArgument {
		return false
	}
	return r.strict || value != "" && !strings.HasPrefix(value, "data:")
}

// acceptsHost reports whether the name makes value, which is trimmed, a host.
func (r role) acceptsHost(value string) bool {
	if r.kind != hostArgument || value == "" {
		return false
	}
	return !strings.Contains(value, " ") && !looksLikePath(value)
}

var nameSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// classifyName returns the role of an argument, given its case-folded name.
func classifyName(name string) role {
	if strings.ContainsAny(name, "_- ") {
		name = nameSeparators.Replace(name)
	}
	name = strings.TrimRight(name, "0123456789")
	switch name {
	case "path", "paths", "filepath", "filepaths":
		return role{kind: filePathArgument, strict: true}
	case "url", "urls":
		return role{kind: urlArgument, strict: true}
	case "command", "cmd", "commandline", "cmdline":
		return role{kind: shellLineArgument, strict: true}
	case "commands", "cmds":
		return role{kind: commandListArgument, strict: true}
	case "script":
		return role{kind: scriptArgument}
	case "program", "executable":
		return role{kind: programArgument}
	case "args", "arguments", "argv":
		return role{kind: argvArgument}
	case "env", "environment":
		return role{kind: environmentArgument}
	case "dir", "directory", "folder", "dirpath", "basedir", "basedirectory", "basepath", "root", "rootdir", "rootpath",
		"projectdir", "projectpath", "projectroot", "workspacedir", "workspacepath", "workspaceroot":
		return role{kind: filePathArgument, baseDir: true}
	case "repopath", "repodir", "reporoot", "repositorypath", "repositorydir", "repositoryroot":
		return role{kind: filePathArgument, baseDir: true, repository: true}
	case "repo", "repository", "remote", "origin", "upstream":
		return role{kind: remoteArgument}
	case "revision", "revisions", "rev", "revspec", "ref", "object", "commit", "treeish", "blob":
		return role{kind: revisionArgument}
	case "patch", "patches", "patchtext", "patchcontent":
		return role{kind: patchArgument}
	case "diff", "diffs", "difftext", "diffcontent", "unifieddiff":
		return role{kind: diffArgument}
	case "input":
		return role{kind: inputArgument}
	case "glob", "globs", "iglob", "globpattern", "globpatterns", "fileglob", "filepattern", "filepatterns":
		return role{kind: globArgument}
	case "pattern", "patterns", "searchpattern":
		return role{kind: patternArgument}
	case "include", "includes", "includepattern", "includepatterns", "includeglob", "includeglobs":
		return role{kind: includeArgument}
	case "starttarget", "endtarget":
		return role{mayBeSelector: true}
	case "source", "target", "from", "to":
		return role{kind: filePathArgument, ambiguous: true, mayBeSelector: true, mayBeRevision: true}
	case "cwd", "workdir", "workingdir", "workingdirectory":
		return role{kind: workDirArgument}
	case "sources", "src", "destination", "dest", "dst", "output":
		return role{kind: filePathArgument, ambiguous: true}
	case "host", "hosts", "hostname":
		return role{kind: hostArgument}
	case "domain", "domains", "uri", "endpoint", "ip", "ipaddress":
		return role{kind: hostArgument, ambiguous: true}
	case "content", "contents", "body", "text", "message", "description", "prompt", "note", "notes", "comment", "summary",
		"title", "subject", "query", "code", "thought", "filetext", "regex", "replacement",
		"oldstring", "newstring", "oldstr", "newstr", "oldtext", "newtext", "xpath", "jsonpath",
		"oldcontent", "newcontent", "filecontent", "oldsource", "newsource", "inserttext", "codeedit", "search", "replace",
		"sql", "queries", "regexp", "instruction", "instructions", "explanation", "justification", "question", "commitmessage",
		"exclude", "excludes", "excludepattern", "excludepatterns", "excludeglob", "excludeglobs", "ignore", "ignorepatterns":
		return role{kind: proseArgument}
	}
	name = strings.TrimSuffix(name, "s")
	switch {
	case hasAnySuffix(name, "profile", "curl"):
	case hasAnySuffix(name, "selector", "locator"):
		return role{kind: selectorArgument}
	case hasAnySuffix(name, "path", "filename", "directory", "directorie", "folder"):
		return role{kind: filePathArgument}
	case hasAnySuffix(name, "file", "dir"):
		return role{kind: filePathArgument, ambiguous: true}
	case hasAnySuffix(name, "url"):
		return role{kind: urlArgument}
	case hasAnySuffix(name, "shellcommand", "bashcommand", "runcommand", "execcommand", "shellcmd"):
		return role{kind: shellLineArgument}
	}
	return role{}
}

func hasAnySuffix(s string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(s, suffix) {
			return true
		}
	}
	return false
}
