package proxy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/interlock/interlock/internal/lazyregexp"
)

// A launcher is a program that runs a server which one of its arguments names.
// Each list is separated by spaces.
type launcher struct {
	subcommands string // operands that precede the server
	valueFlags  string // flags that consume the next argument
	// booleanFlags, if set, replaces valueFlags: every other flag consumes the next argument.
	booleanFlags string
	isContainer  bool // the server is an image
}

var (
	npmLauncher = launcher{
		subcommands: "exec x dlx run",
		valueFlags:  "-p --package --registry --cache --prefix --loglevel --userconfig -w --workspace --node-options -C --dir --cwd --filter",
	}
	uvLauncher = launcher{
		subcommands: "tool run",
		valueFlags: "--from --spec -w --with --with-editable --with-requirements -p --python -i --index --index-url --default-index " +
			"--extra-index-url --index-strategy -f --find-links --directory --project --package --extra --group --env-file " +
			"--cache-dir --config-file -c --constraints --overrides --prerelease --exclude-newer --refresh-package --color --pip-args",
	}
	nodeLauncher = launcher{
		subcommands: "run x",
		valueFlags:  "-r --require --import --loader --experimental-loader --env-file -C --conditions --disable-warning --config --tsconfig",
	}
	pythonLauncher    = launcher{valueFlags: "-W -X"}
	containerLauncher = launcher{
		subcommands: "container compose run exec",
		booleanFlags: "-i -t -it -ti -d -T -q -P -D --rm --init --interactive --tty --detach --privileged --read-only --quiet " +
			"--debug --publish-all --no-healthcheck --oom-kill-disable --sig-proxy --no-deps --replace",
		isContainer: true,
	}

	launchers = map[string]launcher{
		"npx": npmLauncher, "npm": npmLauncher, "pnpm": npmLauncher, "pnpx": npmLauncher, "yarn": npmLauncher, "bunx": npmLauncher,
		"uv": uvLauncher, "uvx": uvLauncher, "pipx": uvLauncher, "poetry": uvLauncher,
		"node": nodeLauncher, "bun": nodeLauncher, "deno": nodeLauncher, "tsx": nodeLauncher, "ts-node": nodeLauncher,
		"python": pythonLauncher, "py": pythonLauncher,
		"docker": containerLauncher, "podman": containerLauncher, "nerdctl": containerLauncher,
		"go":      {subcommands: "run tool", valueFlags: "-C -tags -ldflags"},
		"java":    {valueFlags: "-cp -classpath --class-path -p --module-path --add-opens"},
		"dotnet":  {subcommands: "run exec"},
		"fastmcp": {subcommands: "run", valueFlags: "-t --transport -l --log-level --with"},
		"mcp":     {subcommands: "run", valueFlags: "-t --transport"},
		"env":     {valueFlags: "-u -C"},
		"exec":    {}, "ruby": {}, "php": {},
	}

	packageVersion = lazyregexp.New(`^(@?[^@=<>~!\[#]+).*$`) // pkg@1.2, pkg==1.2, pkg[extra]>=1
	fileVersion    = lazyregexp.New(`([-_]v?\d+(\.\d+)+.*|^v?\d+(\.\d+)*)$`)
	fileExtension  = lazyregexp.New(`(?i)\.([cm]?[jt]s|py|rb|php|go|sh|jar|dll|csproj|exe|cmd|bat)$`)
	assignment     = lazyregexp.New(`^\w+=([^=]|$)`)

	// genericNames are file and directory names that do not identify a server.
	genericNames = strings.Fields("index main __main__ server mcp app cli run start stdio dist build out src lib bin cmd")
)

// NameCommand derives a server's name from the command that starts it: the
// package, image, script or program, without its version and flags. If the
// server has a URL as an operand, as for a database or a bridge, the name ends
// with "@" and the [NameURL] of it. command must not be empty.
func NameCommand(command []string) string {
	return strings.ToValidUTF8(nameCommand(command, ""), "_")
}

// nameCommand resolves relative scripts against directory, if that is not empty.
func nameCommand(command []string, directory string) string {
	program := programName(command[0])
	if slices.Contains(shellNames, program) {
		return cmp.Or(nameShellCommand(command[1:]), program)
	}
	l, isLauncher := launchers[strings.TrimRight(program, "0123456789.")] // python3.14
	if !isLauncher {
		return nameProgram(command[0], directory) + nameOperandURL(command[1:])
	}
	index := l.findServer(command)
	if index < 0 {
		return program
	}
	for i, argument := range command[:index] {
		if argument == "--directory" {
			directory = command[i+1]
		}
	}
	if l.isContainer {
		return nameImage(command[index]) + nameOperandURL(command[index+1:])
	}
	if slices.Contains([]string{"-c", "-e", "--eval"}, command[index-1]) {
		return fmt.Sprintf("%s-%.4x", program, sha256.Sum256([]byte(command[index]))) // inline code may hold a credential
	}
	return nameCommand(command[index:], directory)
}

// findServer returns the index in command of the argument that names the server, or -1.
func (l launcher) findServer(command []string) int {
	for i := 1; i < len(command); i++ {
		argument := command[i]
		switch {
		case argument == "--" || assignment().MatchString(argument) || containsWord(l.subcommands, argument):
		case !strings.HasPrefix(argument, "-"):
			return i
		case l.consumesValue(argument):
			i++
		}
	}
	return -1
}

func (l launcher) consumesValue(flag string) bool {
	if l.booleanFlags == "" {
		return containsWord(l.valueFlags, flag)
	}
	hasValue := strings.Contains(flag, "=") || len(flag) > 2 && flag[1] != '-' // --env=A, -eA
	return !hasValue && !containsWord(l.booleanFlags, flag)
}

func containsWord(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// nameShellCommand names the script or the last command that a shell runs, or returns "".
func nameShellCommand(arguments []string) string {
	index := slices.IndexFunc(arguments, func(argument string) bool {
		isWindowsFlag := len(argument) == 2 && argument[0] == '/'
		return !strings.HasPrefix(argument, "-") && !isWindowsFlag
	})
	if index < 0 {
		return ""
	}
	if index == 0 || !strings.HasSuffix(arguments[index-1], "c") || !strings.Contains(arguments[index], " ") {
		return nameCommand(arguments[index:], "")
	}
	script := arguments[index]
	last := script
	if _, after, found := strings.CutLast(script, "&&"); found {
		last = after
	}
	words, err := shell.Fields(last, func(string) string { return "" })
	if err != nil || len(words) == 0 {
		return fmt.Sprintf("script-%.4x", sha256.Sum256([]byte(script)))
	}
	return nameCommand(append([]string{"env"}, words...), "")
}

// programName returns the lower-case base name of an executable, without a Windows extension or a version.
func programName(executable string) string {
	name := strings.ToLower(executable[strings.LastIndexAny(executable, `/\`)+1:])
	name, _, _ = strings.Cut(name, "@")
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// nameProgram names a package or a file. For a generic file name such as
// dist/index.js, it returns the nearest directory whose name is specific.
func nameProgram(program, directory string) string {
	if u, err := url.Parse(program); err == nil && u.Host != "" {
		program = strings.TrimPrefix(u.Path, "/") // git+https://host/owner/repository
	}
	program = strings.TrimPrefix(strings.TrimPrefix(program, "npm:"), "jsr:")
	isFile := filepath.IsAbs(program) || strings.HasPrefix(program, ".") || fileExtension().MatchString(program)
	isPackage := strings.HasPrefix(program, "@") || !isFile && !slices.Contains(genericNames, program)
	if isPackage {
		return packageVersion().ReplaceAllString(program, "$1")
	}
	if !filepath.IsAbs(program) {
		base, _ := filepath.Abs(directory) // if this fails, the relative path is named
		program = filepath.Join(base, program)
	}
	segments := strings.Split(filepath.ToSlash(fileExtension().ReplaceAllString(program, "")), "/")
	for _, segment := range slices.Backward(segments) {
		name := fileVersion().ReplaceAllString(packageVersion().ReplaceAllString(segment, "$1"), "")
		if name != "" && !slices.Contains(genericNames, name) {
			return name
		}
	}
	return path.Base(filepath.ToSlash(program))
}

// nameImage removes the tag and the digest of a container image.
func nameImage(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if name, tag, found := strings.CutLast(image, ":"); found && !strings.Contains(tag, "/") {
		return name
	}
	return image
}

// nameOperandURL returns "@" and the name of the first URL that cannot be a flag's
// value or, if there is none, of the first argument that is not a flag, if that is a URL.
func nameOperandURL(arguments []string) string {
	name := ""
	isFirstOperand, followsFlag := true, false
	for _, argument := range arguments {
		if strings.HasPrefix(argument, "-") {
			followsFlag = argument != "--" && !strings.Contains(argument, "=")
			continue
		}
		u, err := url.Parse(argument)
		isURL := err == nil && u.Host != ""
		if isURL && !followsFlag {
			return "@" + NameURL(u)
		}
		if isURL && isFirstOperand {
			name = "@" + NameURL(u)
		}
		isFirstOperand, followsFlag = false, false
	}
	return name
}

// NameURL derives a server's name from its host and port. A path that is more
// than /mcp, /sse and version segments adds a digest, since it may hold a
// credential. The user and the query do not count.
func NameURL(u *url.URL) string {
	segments := slices.DeleteFunc(strings.Split(u.Path, "/"), func(segment string) bool {
		isVersion := strings.HasPrefix(segment, "v") && fileVersion().FindString(segment) == segment
		return segment == "" || segment == "mcp" || segment == "sse" || isVersion
	})
	name := strings.ToValidUTF8(strings.ToLower(u.Host), "_")
	if len(segments) == 0 {
		return name
	}
	return fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(strings.Join(segments, "/"))))
}
