package install

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// The values of the hook command's --event.
const (
	preEvent  = "pre"
	postEvent = "post"
)

// A Command holds the paths in an installed "interlock hook" or "interlock proxy" command. All are absolute.
type Command struct {
	Executable string
	Policy     string
	State      string
	Root       string // the project directory; empty for a user installation and for a proxy
}

// validate rejects a path that cannot be written to a JSON string and quoted for the host's shell.
func (c Command) validate() error {
	for _, path := range []string{c.Executable, c.Policy, c.State, c.Root} {
		if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
			return fmt.Errorf("the path %q has a control character or invalid UTF-8, so an installed command cannot contain it", path)
		}
		if runtime.GOOS == "windows" && strings.ContainsAny(path, "$`%") {
			return fmt.Errorf("the path %q has $, ` or %%, which the host's shell would expand", path)
		}
	}
	return nil
}

// listArguments returns the arguments that follow the executable. It applies formatPath to each path.
func (c Command) listArguments(hostName, event string, formatPath func(string) string) []string {
	arguments := []string{"hook", hostName, "--event", event, "--policy", formatPath(c.Policy), "--state", formatPath(c.State)}
	if c.Root != "" {
		arguments = append(arguments, "--root", formatPath(c.Root))
	}
	return arguments
}

// powerShellCallOperator makes PowerShell run a quoted path instead of printing it.
const powerShellCallOperator = "& "

// formatLine returns the command as a line for the host's shell.
func (c Command) formatLine(hostName, event string) string {
	executable := quotePath(c.Executable)
	if runtime.GOOS == "windows" {
		switch {
		case !strings.ContainsAny(c.Executable, " &'(),;=^{}"):
			executable = filepath.ToSlash(c.Executable) // every shell runs an unquoted path
		case hostName != "claude": // which uses Git Bash
			executable = powerShellCallOperator + executable
		}
	}
	return executable + " " + strings.Join(c.listArguments(hostName, event, quotePath), " ")
}

// quotePath quotes path as one shell word. Gemini and Qwen expand $NAME in a setting
// before any shell reads it, so the quotes are closed after each dollar sign.
func quotePath(path string) string {
	if runtime.GOOS == "windows" {
		return `"` + filepath.ToSlash(path) + `"`
	}
	return "'" + strings.NewReplacer("'", `'\''`, "$", "$''").Replace(path) + "'"
}

// parseCommand reports whether line is an Interlock hook command for hostName, and returns
// its paths. The line must be one simple command, and either its executable is named
// interlock or it has the flags that [Command.formatLine] writes.
func parseCommand(hostName, line string) (command Command, isOurs bool) {
	words := splitWords(strings.TrimPrefix(line, powerShellCallOperator))
	if len(words) < 3 || words[1] != "hook" || words[2] != hostName {
		return Command{}, false
	}
	flags := map[string]string{}
	for i := 3; i < len(words); i++ {
		name, value, hasValue := strings.Cut(words[i], "=")
		if !hasValue && i+1 < len(words) {
			i++
			value = words[i]
		}
		flags[name] = filepath.FromSlash(value)
	}
	command = Command{Executable: filepath.FromSlash(words[0]), Policy: flags["--policy"], State: flags["--state"], Root: flags["--root"]}
	hasOurFlags := flags["--event"] != "" && command.Policy != "" && command.State != ""
	return command, hasOurFlags || isNamedInterlock(command.Executable)
}

func isNamedInterlock(executable string) bool {
	return strings.TrimSuffix(filepath.Base(executable), ".exe") == "interlock"
}

// splitWords returns the unquoted words of line, or nil unless it is a list of words without substitutions.
func splitWords(line string) []string {
	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(line)) {
		if err != nil {
			return nil
		}
		fields, err := expand.Fields(&expand.Config{NoUnset: true}, word)
		if err != nil {
			return nil
		}
		words = append(words, fields...)
	}
	return words
}

// isGoRunPath reports whether path is in a directory of "go run": its work directory or the build cache.
func isGoRunPath(path string) bool {
	return regexp.MustCompile(`/(go-build\d+/b\d+/exe|[0-9a-f]{64}-d)/[^/]+$`).MatchString(filepath.ToSlash(path))
}
