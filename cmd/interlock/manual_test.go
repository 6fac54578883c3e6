package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/interlock/interlock/cmd/interlock/internal/cli"
)

var (
	codeBlockPattern = regexp.MustCompile("(?ms)^ *```(\\w+)\n(.*?)^ *```")
	// parseOnlyPattern matches the arguments of commands that do not exit, that
	// connect to a server, or that need an approval request or a changed tool.
	parseOnlyPattern = regexp.MustCompile(`^(serve|proxy|approvals (watch|show|approve|reject|revoke)|pins (diff|accept))\b| --(follow|store)\b`)
	decisionPattern  = regexp.MustCompile(`\s# (allow|deny|ask)\b`)
	statusPattern    = regexp.MustCompile(`\s# .*exit status (\d)`)
	uncommentPattern = regexp.MustCompile(`uncomment the rule "([\w-]+)"`)
	fileNamePattern  = regexp.MustCompile(`^# ([\w-]+\.yaml)\b`)

	statusByDecision = map[string]int{"allow": 0, "deny": 1, "ask": 3}
)

// TestManualShellSamples runs the code blocks of each page in order, in a temporary
// project with a new home directory and no other environment.
//
//   - In an sh block, each interlock command must exit with status 0, or as its
//     trailing comment specifies: "# allow", "# ask", "# deny" or "# exit status N".
//   - In a console block, the output must also match; "..." matches any text.
//   - A yaml block replaces the policy if it has a version, and otherwise extends its
//     rules. A first line "# NAME.yaml" selects another file.
//   - A json block with "mcpServers" replaces .mcp.json.
//
// Commands that match parseOnlyPattern are parsed but not run. Of other programs,
// only cat and mkdir are run.
func TestManualShellSamples(t *testing.T) {
	paths, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range append(paths, "../../README.md") {
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		t.Run(filepath.Base(path), func(t *testing.T) {
			assert.NoError(t, newManualFixture(t).runPage(string(page)))
		})
	}
}

func TestManualShellSamplesDetectErrors(t *testing.T) {
	for page, expected := range map[string]string{
		"```sh\ninterlock check shell --nope\n```":              "exit status 2",
		"```sh\ninterlock check refund   # allow\n```":          "exit status 3",
		"```sh\nX=$(interlock tokn) node agent.mjs\n```":        "exit status 2",
		"```sh\ninterlock serve --lisen 8930\n```":              "--lisen",
		"```sh\ninterlock approvals approve\n```":               "<id>",
		"```console\n$ interlock check refund\nallow\n...\n```": "expected output",
	} {
		assert.ErrorContains(t, newManualFixture(t).runPage(page), expected, page)
	}
}

// A manualFixture runs the samples of one page in one shell.
type manualFixture struct {
	*installFixture
	shell *interp.Runner

	// mutex guards the fields below, because the commands of a pipeline run concurrently.
	mutex       sync.Mutex
	scriptLines []string // of the running script
	output      []byte   // its standard output and standard error
	hasSkipped  bool     // it has a command that was not run
	err         error    // its failures, which the shell would ignore in a pipeline or substitution
}

func newManualFixture(t *testing.T) *manualFixture {
	f := &manualFixture{installFixture: newInstallFixture(t)}
	require.NoError(t, os.Remove(filepath.Join(f.project, ".git"))) // git rejects an empty one
	f.writeFile(".mcp.json", `{"mcpServers": {"files": {"command": "files-server"}}}`)
	shell, err := interp.New(
		interp.Dir(f.project),
		interp.Env(expand.ListEnviron("HOME="+f.home)),
		interp.StdIO(nil, f, f),
		interp.CallHandler(skipShellSetup),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return f.handleProgram }),
	)
	require.NoError(t, err)
	f.shell = shell
	return f
}

// skipShellSetup replaces eval and source, whose input may be for another shell, with true.
func skipShellSetup(_ context.Context, args []string) ([]string, error) {
	if args[0] == "eval" || args[0] == "source" {
		return []string{"true"}, nil
	}
	return args, nil
}

// Write appends data to the output of the running script.
func (f *manualFixture) Write(data []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.output = append(f.output, data...)
	return len(data), nil
}

// runPage applies each code block of the Markdown text page, and returns the errors of its samples.
func (f *manualFixture) runPage(page string) error {
	page = strings.ReplaceAll(page, "\r\n", "\n")
	var errs []error
	for _, match := range codeBlockPattern.FindAllStringSubmatch(page, -1) {
		language, text := match[1], match[2]
		switch {
		case language == "sh":
			errs = append(errs, f.runScript(text))
		case language == "console":
			errs = append(errs, f.runTranscript(text))
		case language == "yaml":
			f.applyPolicySample(text)
		case language == "json" && strings.Contains(text, `"mcpServers"`):
			f.writeFile(".mcp.json", text)
		}
	}
	return errors.Join(errs...)
}

// applyPolicySample writes a complete policy, or adds the rules of a fragment to the current one.
func (f *manualFixture) applyPolicySample(text string) {
	name := "interlock.yaml"
	if match := fileNamePattern.FindStringSubmatch(text); match != nil {
		name = match[1]
	}
	switch {
	case strings.Contains(text, "version:"):
		f.writeFile(name, text)
	case strings.HasPrefix(text, "rules:\n"):
		require.NoError(f.t, f.ensurePolicy(f.project))
		f.replaceInFile(name, "\nrules:\n", "\n"+text)
	}
}

// runTranscript runs each "$ " line of text, and compares its output with the lines that follow.
func (f *manualFixture) runTranscript(text string) error {
	for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
		script, expected, _ := strings.Cut(step, "\n")
		if err := f.runScript(script); err != nil {
			return err
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(expected)), `\.\.\.`, ".*")
		isMatch := regexp.MustCompile("(?s)^" + pattern + "$").Match(bytes.TrimSpace(f.output))
		if !isMatch && !f.hasSkipped {
			return fmt.Errorf("%s: expected output:\n%s\nactual output:\n%s", script, expected, f.output)
		}
	}
	return nil
}

// runScript runs the statements of script until one fails.
func (f *manualFixture) runScript(script string) error {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(script), "")
	if err != nil {
		return fmt.Errorf("parse %q: %w", script, err)
	}
	f.scriptLines, f.output, f.hasSkipped, f.err = strings.Split(script, "\n"), nil, false, nil
	for _, statement := range file.Stmts {
		for _, comment := range statement.Comments {
			if match := uncommentPattern.FindStringSubmatch(comment.Text); match != nil {
				rule := "- {name: " + match[1]
				f.replaceInFile("interlock.yaml", "# "+rule, rule)
			}
		}
		statement.Background = false // so that its failure is attributed to this statement
		shellErr := f.shell.Run(f.t.Context(), statement)
		if err := errors.Join(f.err, shellErr); err != nil {
			return fmt.Errorf("%s: %w\n%s", f.scriptLines[statement.Pos().Line()-1], err, f.output)
		}
	}
	return nil
}

// handleProgram is the shell's handler for every command that is not a builtin.
// It records a failure in f.err, and always returns nil.
func (f *manualFixture) handleProgram(ctx context.Context, args []string) error {
	var err error
	hasRun := true
	switch program := filepath.Base(args[0]); {
	case program == "cat" || program == "mkdir":
		err = newSampleCommand(ctx, program, args[1:]).Run()
	case program != "interlock":
		hasRun = false
	case parseOnlyPattern.MatchString(strings.Join(args[1:], " ")):
		hasRun = false
		err = cli.ValidateArgs(args[1:])
	default:
		err = f.runInterlock(ctx, args[1:])
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.hasSkipped = f.hasSkipped || !hasRun
	f.err = errors.Join(f.err, err)
	return nil
}

// newSampleCommand returns a command with the shell's directory and streams, and only its HOME.
func newSampleCommand(ctx context.Context, program string, args []string) *exec.Cmd {
	shell := interp.HandlerCtx(ctx)
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env = shell.Dir, []string{"HOME=" + shell.Env.Get("HOME").String()}
	command.Stdin, command.Stdout, command.Stderr = shell.Stdin, shell.Stdout, shell.Stderr
	return command
}

// runInterlock runs the command, and returns an error if its exit status is not the documented one.
func (f *manualFixture) runInterlock(ctx context.Context, args []string) error {
	shell := interp.HandlerCtx(ctx)
	if err := f.createPrerequisites(shell.Dir, args); err != nil {
		return err
	}
	// Standard output is buffered, because a pipe into a skipped program is closed.
	var stdout bytes.Buffer
	command := newSampleCommand(ctx, f.executable, args)
	command.Stdout = &stdout
	err := command.Run()
	if command.ProcessState == nil {
		return err
	}
	_, _ = stdout.WriteTo(shell.Stdout)

	expected := listExpectedStatuses(args, f.scriptLines[shell.Pos.Line()-1])
	actual := command.ProcessState.ExitCode()
	if !slices.Contains(expected, actual) {
		return fmt.Errorf("exit status %d, expected one of %v", actual, expected)
	}
	return nil
}

// listExpectedStatuses returns the exit statuses that the sample's line permits for the arguments args.
func listExpectedStatuses(args []string, line string) []int {
	if match := statusPattern.FindStringSubmatch(line); match != nil {
		return []int{int(match[1][0] - '0')}
	}
	if !hasSubcommand(args, "check") {
		return []int{0}
	}
	if match := decisionPattern.FindStringSubmatch(line); match != nil {
		return []int{statusByDecision[match[1]]}
	}
	return slices.Collect(maps.Values(statusByDecision))
}

func hasSubcommand(args []string, words ...string) bool {
	return len(args) >= len(words) && slices.Equal(args[:len(words)], words)
}

// createPrerequisites creates the state that a reference page assumes for the
// arguments args: a policy, an audit entry, or a token to revoke.
func (f *manualFixture) createPrerequisites(directory string, args []string) error {
	if hasSubcommand(args, "init") || hasSubcommand(args, "install") {
		return nil
	}
	if err := f.ensurePolicy(directory); err != nil {
		return err
	}
	switch {
	case hasSubcommand(args, "audit"):
		const event = `{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "pwd"}, "tool_response": "/"}`
		return f.runSetup(directory, event, "hook", "claude")
	case hasSubcommand(args, "token", "revoke") && len(args) > 2:
		return f.runSetup(directory, "", "token", "add", "--role", "agent", args[2])
	}
	return nil
}

// ensurePolicy writes the default preset to directory, unless it has a policy.
func (f *manualFixture) ensurePolicy(directory string) error {
	if _, err := os.Stat(filepath.Join(directory, "interlock.yaml")); err == nil {
		return nil
	}
	return f.runSetup(directory, "", "init")
}

// runSetup runs the command in directory. Its output is not part of the sample's.
func (f *manualFixture) runSetup(directory, stdin string, args ...string) error {
	command := exec.CommandContext(f.t.Context(), f.executable, args...)
	command.Dir, command.Env, command.Stdin = directory, []string{"HOME=" + f.home}, strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("set up with %q: %w: %s", args, err, output)
	}
	return nil
}
