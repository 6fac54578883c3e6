package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/interlock/interlock/policy"
)

// The exit statuses other than 0.
const (
	statusNegative exitStatus = 1 // a denied call, or a failed test or verification
	statusFailed   exitStatus = 2 // the command itself failed
	statusAsk      exitStatus = 3
)

// A command is one top-level subcommand. Its grammar is the struct that kong parses into.
type command struct {
	name, summary string
	grammar       any
	// handlesSignals specifies that SIGINT and SIGTERM cancel the command's context.
	// Otherwise they terminate the process, even while it reads standard input.
	handlesSignals bool
}

func listCommands() []command {
	return []command{
		{"init", "Write a starter policy.", &initCmd{}, false},
		{"packs", "List the built-in packs, or print one.", &packsCmd{}, false},
		{"check", "Evaluate one call, or its result, and explain the decision.", &checkCmd{}, false},
		{"test", "Run the policy's tests.", &testCmd{}, false},
		{"replay", "Show what the policy would change in recorded calls.", &replayCmd{}, false},
		{"install", "Guard a coding agent, or the servers of an MCP client.", &installCmd{}, false},
		{"uninstall", "Remove the hooks or proxies that install added.", &uninstallCmd{}, false},
		{"doctor", "Check the policy, the state and the installed hooks.", &doctorCmd{}, false},
		{"hook", "Evaluate one tool event of a coding agent.", &hookCmd{}, false},
		{"proxy", "Put the policy in front of an MCP server.", &proxyCmd{}, true},
		{"serve", "Evaluate calls over HTTP, and serve the approvals page.", &serveCmd{}, true},
		{"token", "Add, list and revoke the service's credentials.", &tokenCmd{}, true},
		{"approvals", "List and review calls that wait for approval.", &approvalsCmd{}, true},
		{"pins", "List, compare and accept the pinned definitions of MCP tools.", &pinsCmd{}, true},
		{"audit", "Verify, read and prune the audit log.", &auditCmd{}, true},
		{"limits", "Show and reset counters.", &limitsCmd{}, true},
		{"stop", "Stop one agent or all, from the next action on.", &stopCmd{}, true},
		{"resume", "Let stopped agents act again.", &resumeCmd{}, true},
		{"store", "Accept a store that has lost data.", &storeCmd{}, true},
		{"version", "Print the version.", &versionCmd{}, false},
		{"completion", "Print a completion script for a shell.", &completionCmd{}, false},
	}
}

const description = `A checkpoint before and after each thing an AI agent does.

Examples:

	interlock init
	interlock check shell '{"command": "git status"}'
	interlock test`

// Main runs the command line args, which lacks the program's name, and returns the exit status.
func Main(args []string, console Console) int {
	in := &invocation{Console: console, ctx: context.Background(), logger: slog.New(slog.NewTextHandler(console.Err, nil))}
	err := in.run(args)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	in.printError(err)
	return int(statusFailed)
}

// run parses args and runs the command that they name.
func (in *invocation) run(args []string) error {
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(slices.Clone(args[1:]), "--help")
	case args[0] == "--version":
		args = []string{"version"}
	case args[0] == completeWord:
		return in.printCompletions(args[1:])
	}
	// Describing a command to kong takes longer than an evaluation, so only the named one is described.
	selected := listCommands()
	index := slices.IndexFunc(selected, func(c command) bool { return c.name == args[0] })
	if index >= 0 {
		selected = selected[index : index+1]
	}
	printedHelp := false
	parser, err := newParser(selected, kong.Writers(in.Out, in.Err), kong.Exit(func(int) { printedHelp = true }))
	if err != nil {
		return err
	}
	parsed, err := parser.Parse(args)
	if printedHelp {
		return nil
	}
	if err == nil {
		err = rejectEmptyFlags(parsed)
	}
	if err != nil {
		in.printError(err)
		if len(selected) == 1 {
			in.logf("See \"interlock %s --help\".\n", selected[0].name)
		} else {
			in.logf("See \"interlock --help\". Flags go after the command.\n")
		}
		return statusFailed
	}
	if selected[0].handlesSignals {
		ctx, stop := signal.NotifyContext(in.ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // a second signal terminates the process
		in.ctx = ctx
	}
	return parsed.Run(in)
}

func newParser(commands []command, options ...kong.Option) (*kong.Kong, error) {
	options = append(options, kong.Name("interlock"), kong.Description(description), kong.PostBuild(acceptCommonFlags),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.KindMapper(reflect.String, kong.MapperFunc(decodeVerbatim)))
	for _, c := range commands {
		options = append(options, kong.DynamicCommand(c.name, c.summary, "", c.grammar))
	}
	return kong.New(&struct{}{}, options...)
}

// decodeVerbatim preserves an argument's bytes. Kong would replace invalid UTF-8, so the
// command would evaluate a different call, or open a different file.
func decodeVerbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(token.String())
	}
	return err
}

// rejectEmptyFlags prevents a script's unset variable from choosing the default
// state, store or key, or from widening a filter to everything.
func rejectEmptyFlags(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		if step.Flag == nil || step.Flag.Name == "reason" {
			continue
		}
		value := reflect.Indirect(parsed.Value(step))
		if value.Kind() == reflect.String && value.Len() == 0 {
			return fmt.Errorf("--%s is empty: specify a value, or omit the flag", step.Flag.Name)
		}
	}
	return nil
}

// acceptCommonFlags lets a script pass --policy and --state to every command,
// whether it needs them or not.
func acceptCommonFlags(parser *kong.Kong) error {
	common, err := kong.New(&struct {
		Policy, State string `hidden:""`
	}{}, kong.NoDefaultHelp())
	if err != nil {
		return err
	}
	for _, leaf := range parser.Model.Leaves(false) {
		ownFlags := slices.Concat(leaf.AllFlags(false)...)
		for _, flag := range common.Model.Flags {
			if !slices.ContainsFunc(ownFlags, func(f *kong.Flag) bool { return f.Name == flag.Name }) {
				leaf.Flags = append(leaf.Flags, flag)
			}
		}
	}
	return nil
}

// printError prints err. A policy's validation errors start with file:line:column, for editors.
func (in *invocation) printError(err error) {
	prefix := "interlock: "
	if _, ok := errors.AsType[*policy.Mistake](err); ok {
		prefix = ""
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		in.logf("%s%s\n", prefix, line)
	}
}
