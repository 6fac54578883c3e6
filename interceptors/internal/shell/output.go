package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/interlock/interlock/internal/lazyregexp"
)

var (
	// identifier is text without a slash, a space or a leading dot, such as a user name or a date.
	identifier = word{text: "[0-9A-Za-z_]*", pattern: true}
	// setupCode is the output of a command that prints a tool's environment settings.
	setupCode = word{text: placeholder, pattern: true, unconstrained: true, isSetupCode: true}

	dateFormat = lazyregexp.New(`^\+(%[YymdHMSFsjNT][-_:T]?)+$`)
)

// analyzeSubstitution reads a command substitution and returns what is known of its output.
func (a *analyzer) analyzeSubstitution(s *syntax.CmdSubst) word {
	if len(s.Stmts) != 1 || s.TempFile || s.ReplyVar {
		a.analyzeNested(s)
		return unknownWord
	}
	before, statement := a.state, s.Stmts[0]
	a.analyzeStatement(statement)
	a.state = before
	if a.output != nil {
		return a.output.toWord()
	}
	pipe, isPipe := statement.Cmd.(*syntax.BinaryCmd)
	if isPipe && pipe.Op == syntax.Pipe {
		statement = pipe.Y
	}
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Args) == 0 || len(call.Assigns) > 0 || a.functions != nil || before.vars["PATH"] != nil {
		return unknownWord
	}
	if slices.ContainsFunc(statement.Redirs, func(r *syntax.Redirect) bool { return r.Op == syntax.DplOut }) {
		return unknownWord // an error message may repeat any argument
	}
	args := make([]string, len(call.Args))
	for i, arg := range call.Args {
		args[i] = arg.Lit()
		if args[i] == "" || !isLiteral(args[i]) {
			return unknownWord
		}
	}
	return a.predictOutput(args[0], args[1:])
}

// predictOutput returns a pattern for what the program name prints when given args.
func (a *analyzer) predictOutput(name string, args []string) word {
	hasOnlySwitches := !slices.ContainsFunc(args, func(arg string) bool { return len(arg) != 2 || arg[0] != '-' })
	line := strings.Join(args, " ")
	switch {
	case hasField("nproc wc", name) && hasOnlySwitches, name == "getconf" && line == "_NPROCESSORS_ONLN", name == "sysctl" && line == "-n hw.ncpu":
		return number
	case hasField("pgrep pidof", name) && !strings.Contains(line, "-"):
		return number
	case hasField("whoami hostname uname id arch logname", name) && hasOnlySwitches, name == "date" && dateFormat().MatchString(line):
		return identifier
	case name == "git" && hasField("HEAD --short,HEAD", strings.TrimPrefix(strings.Join(args, ","), "rev-parse,")) && args[0] == "rev-parse":
		return identifier
	case name == "pwd" && hasOnlySwitches && len(a.state.dirs) == 1:
		directory := word{text: "."}.resolveIn(a.state.dirs[0])
		directory.rooted = true
		return directory
	case name == "mktemp" && (line == "" || line == "-d") && a.state.vars["TMPDIR"] == nil:
		return word{text: "/tmp/tmp.*", pattern: true}
	case name == "which" && len(args) == 1 && !strings.Contains(line, "/"):
		return word{text: "/*/bin/" + escaper.Replace(line), pattern: true}
	case name == "ssh-agent" && hasOnlySwitches, name == "brew" && line == "shellenv":
		return setupCode
	case hasField("pyenv rbenv nodenv goenv conda micromamba fnm mise opam", name) && len(args) > 0:
		if hasField("init virtualenv-init shell.bash env activate", args[0]) {
			return setupCode
		}
	}
	return unknownWord
}

// isSetupScript reports whether w names a conventional script that sets up a tool's environment.
func isSetupScript(w word) bool {
	if w.splits && w.unconstrained || isStream(w.text) {
		return false
	}
	name := "/" + path.Clean(w.text)
	for suffix := range strings.FieldsSeq(setupScripts) {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

const setupScripts = `/bin/activate /Scripts/activate /nvm.sh /.cargo/env /.local/bin/env /profile.d/conda.sh /sdkman-init.sh /asdf.sh
	/~/.bashrc /~/.bash_profile /~/.profile /~/.zshrc //etc/profile`
