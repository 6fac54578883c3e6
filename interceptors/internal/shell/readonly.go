package shell

import (
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/lazyregexp"
)

// A readOnlySpec lists the arguments with which a program writes, runs another
// program, or opens a file that the command does not name.
type readOnlySpec struct {
	unsafeLetters string // short options
	unsafeNames   string // long options without dashes, separated by spaces; abbreviations count
	valueLetters  string // short options that take the rest of their word as a value
	// rejectsLeadingGlob is set if a file name that expands into an option could write or run a program.
	rejectsLeadingGlob bool
	// accepts, if not nil, must also accept the arguments.
	accepts func(args []word) bool
}

// findReadOnlySpec returns the specification of the program called name, other than git.
func findReadOnlySpec(name string) (spec readOnlySpec, found bool) {
	switch name {
	case "basename", "cat", "cmp", "comm", "cut", "dirname", "echo", "false", "fold", "head", "id", "nl", "od", "paste",
		"pwd", "readlink", "realpath", "rev", "seq", "stat", "tac", "tail", "tr", "true", "uname", "which", "whoami":
	case "cd":
		spec.accepts = func(args []word) bool { return len(args) == 1 && strings.IndexAny(args[0].text, "-+") != 0 }
	case "diff":
		spec = readOnlySpec{unsafeLetters: "lX", unsafeNames: "exclude-from from-file paginate to-file", valueLetters: "CDFILSUWx", rejectsLeadingGlob: true}
	case "du":
		spec = readOnlySpec{unsafeLetters: "LX", unsafeNames: "dereference files0-from"}
	case "file":
		spec = readOnlySpec{unsafeLetters: "CfmMzZ", unsafeNames: "compile files-from magic-file uncompress uncompress-noreport", rejectsLeadingGlob: true}
	case "find":
		spec = readOnlySpec{accepts: isReadOnlyFind, rejectsLeadingGlob: true}
	case "grep", "egrep", "fgrep":
		spec = readOnlySpec{unsafeLetters: "fRS", unsafeNames: "dereference-recursive", valueLetters: "ABCDdem"}
	case "jq":
		spec = readOnlySpec{unsafeLetters: "fL", unsafeNames: "from-file library-path run-tests", accepts: isReadOnlyJq}
	case "ls":
		spec = readOnlySpec{unsafeLetters: "L", unsafeNames: "dereference"}
	case "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum":
		spec = readOnlySpec{unsafeLetters: "c", unsafeNames: "check"}
	case "rg":
		spec = readOnlySpec{unsafeLetters: "fLz", unsafeNames: "follow hostname-bin pre search-zip", valueLetters: "ABCEMTdegjmrt", rejectsLeadingGlob: true}
	case "sed":
		spec = readOnlySpec{accepts: isReadOnlySed, rejectsLeadingGlob: true}
	case "sort":
		spec = readOnlySpec{unsafeLetters: "oT", unsafeNames: "compress-program files0-from output temporary-directory", valueLetters: "kSt", rejectsLeadingGlob: true}
	case "tree":
		spec = readOnlySpec{unsafeLetters: "loR", rejectsLeadingGlob: true}
	case "uniq":
		spec.accepts = isReadOnlyUniq
	case "wc":
		spec.unsafeNames = "files0-from"
	default:
		return spec, false
	}
	return spec, true
}

// IsReadOnly reports whether c is known to write no file, to run no other
// program, and to open only the files that it names and those beneath them.
// Redirections are not part of c. Programs that git's configuration names are not considered.
func (c Command) IsReadOnly() bool {
	if c.altered || len(c.words) == 0 || slices.ContainsFunc(c.words, word.isUnknown) {
		return false
	}
	if c.name == "git" {
		return isReadOnlyGit(c.words[1:])
	}
	spec, found := findReadOnlySpec(c.name)
	return found && spec.allowsArguments(c.words[1:])
}

// allowsArguments checks the words after "--" too, since "--" may be an option's value.
func (s readOnlySpec) allowsArguments(args []word) bool {
	for _, arg := range args {
		startsWithGlob := arg.pattern && strings.IndexAny(arg.text, "*?[") == 0
		if startsWithGlob && s.rejectsLeadingGlob {
			return false
		}
		if arg.isFlag() && s.isUnsafeOption(arg) {
			return false
		}
	}
	return s.accepts == nil || s.accepts(args)
}

// isUnsafeOption reports whether option, which may be a cluster, an abbreviation or a glob, could be an unsafe one.
func (s readOnlySpec) isUnsafeOption(option word) bool {
	name, _, _ := strings.Cut(option.text, "=")
	if option.pattern && strings.ContainsAny(name, "*?[") {
		return true
	}
	longName, isLong := strings.CutPrefix(name, "--")
	if !isLong {
		letters := option.text[1:]
		valueIndex := strings.IndexAny(letters, s.valueLetters)
		if valueIndex >= 0 {
			letters = letters[:valueIndex]
		}
		return strings.ContainsAny(letters, s.unsafeLetters)
	}
	for unsafeName := range strings.FieldsSeq(s.unsafeNames) {
		if longName != "" && strings.HasPrefix(unsafeName, longName) {
			return true
		}
	}
	return false
}

func isReadOnlyFind(args []word) bool {
	for _, arg := range args {
		switch arg.text {
		case "-delete", "-exec", "-execdir", "-ok", "-okdir", "-fls", "-fprint", "-fprint0", "-fprintf", "-files0-from", "-follow":
			return false
		}
		// BSD find accepts clusters, such as -EL.
		isOptionCluster := arg.isFlag() && strings.Trim(arg.text, "-EHLPXdsx") == ""
		if isOptionCluster && strings.Contains(arg.text, "L") {
			return false
		}
	}
	return true
}

// printingSedScript matches scripts that only select lines, such as "10,20p;/^func/p".
var printingSedScript = lazyregexp.New(`^(?:\s*(?:(?:\d+|\$|/[^/\\\[\n]*/)(?:,(?:\+?\d+|\$|/[^/\\\[\n]*/))?)?[pdq=]\s*(?:;|$))+$`)

func isReadOnlySed(args []word) bool {
	hasScript := false
	for _, arg := range args {
		switch {
		case arg.isFlag():
			if strings.Trim(arg.text[1:], "nEr") != "" {
				return false
			}
		case !hasScript:
			if arg.pattern || !printingSedScript().MatchString(arg.text) {
				return false
			}
			hasScript = true
		}
	}
	return hasScript
}

// jqExternalName matches the names with which a jq filter reads the environment or a module.
var jqExternalName = lazyregexp.New(`(?:^|[^.\w])(?:env|ENV|import|include|modulemeta)\b`)

// isReadOnlyJq checks every argument as a filter. A glob could expand to any filter.
func isReadOnlyJq(args []word) bool {
	return !slices.ContainsFunc(args, func(arg word) bool { return arg.pattern || jqExternalName().MatchString(arg.text) })
}

// FollowsDirectoryEntries reports whether c opens the entries of a directory
// operand, through links, without any option that requests it.
func (c Command) FollowsDirectoryEntries() bool { return c.name == "diff" }

// isReadOnlyUniq rejects a second operand, which is the output file.
func isReadOnlyUniq(args []word) bool {
	for index, arg := range args {
		isLast := index == len(args)-1
		isOption := arg.isFlag() && arg.text != "--"
		if arg.pattern || !isOption && !isLast {
			return false
		}
	}
	return true
}

// isReadOnlyGit checks git's own options, its subcommand and that one's arguments.
func isReadOnlyGit(args []word) bool {
	for len(args) > 0 && args[0].isFlag() {
		switch args[0].text {
		case "--no-pager", "-P", "--no-optional-locks":
			args = args[1:]
		case "-C":
			if len(args) < 2 || args[1].pattern {
				return false
			}
			args = args[2:]
		default:
			return false
		}
	}
	if len(args) == 0 {
		return false
	}
	subcommand, args := args[0].text, args[1:]
	spec := readOnlySpec{unsafeNames: "ext-diff help output show-signature", rejectsLeadingGlob: true}
	switch subcommand {
	case "diff", "log", "show", "shortlog", "rev-list":
		spec.unsafeLetters, spec.valueLetters = "O", "GLSU"
	case "blame":
		spec.unsafeLetters, spec.valueLetters = "S", "L"
	case "describe", "ls-tree", "merge-base", "rev-parse", "show-ref", "status":
	case "ls-files":
		spec.unsafeLetters, spec.valueLetters = "X", "x"
	case "grep":
		spec.unsafeLetters, spec.valueLetters = "fO", "ABCem"
		spec.unsafeNames += " open-files-in-pager textconv"
	case "branch":
		return hasOnlyWords(args, "-a -r -v -vv -av -avv --all --remotes --verbose --list --show-current --merged --no-merged")
	case "tag":
		return hasOnlyWords(args, "-l -n --list")
	case "remote":
		return hasOnlyWords(args, "-v --verbose")
	case "stash", "worktree":
		return len(args) == 1 && args[0].text == "list"
	default:
		return false
	}
	return spec.allowsArguments(args)
}

// hasOnlyWords reports whether each of args is in list, whose words are separated by spaces.
func hasOnlyWords(args []word, list string) bool {
	allowed := strings.Fields(list)
	return !slices.ContainsFunc(args, func(arg word) bool { return !slices.Contains(allowed, arg.text) })
}
