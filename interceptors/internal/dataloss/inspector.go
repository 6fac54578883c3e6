// Package dataloss determines whether a shell command would destroy the only copy
// of content that is older than an agent session. It only reads the disk, and it
// runs no program that a repository configures.
package dataloss

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/interlock/interlock/interceptors/internal/shell"
)

// An inspection stops at its first error. Every error but errUnknown counts as a loss.
var (
	errLoss    = errors.New("the command destroys the only copy of a file")
	errUnknown = errors.New("the affected files are not known until the command runs")
)

// An Inspector evaluates the commands of one call, in order. It caches what it
// reads, and is not safe for concurrent use.
type Inspector struct {
	ctx     context.Context
	workDir string // empty if unknown
	session Session

	repositories map[string]*repository // by any directory inside; nil outside one
	moves        []shell.Command        // the earlier mv, ln and compression commands, whose results are not on the disk yet
	globsDots    bool                   // an earlier command may have set dotglob
}

// NewInspector returns an Inspector whose relative paths start at workDir, which
// is empty if unknown. When ctx ends, what has not been inspected counts as a loss.
func NewInspector(ctx context.Context, workDir string, session Session) *Inspector {
	return &Inspector{ctx: ctx, workDir: workDir, session: session, repositories: map[string]*repository{}}
}

// MayDestroy reports, from its words alone, whether c needs inspection.
func MayDestroy(c shell.Command) bool {
	switch c.Program() {
	case "rm", "unlink", "shred":
		return true
	case "find":
		return findDeletes(c.ListArguments())
	case "git":
		return parseGitCommand(c).getInspection() != nil
	}
	return false
}

// Inspect returns shell.Yes if c would lose data, or if reading the disk fails or
// times out, and shell.Maybe if c's targets depend on what the shell expands.
func (in *Inspector) Inspect(c shell.Command) shell.Match {
	err := in.inspectCommand(c)
	switch {
	case err == nil:
		return shell.No
	case errors.Is(err, errUnknown):
		return shell.Maybe
	}
	return shell.Yes
}

func (in *Inspector) inspectCommand(c shell.Command) error {
	switch c.Program() {
	case "rm", "unlink", "shred":
		return in.inspectRemove(c)
	case "find":
		return in.inspectFind(c)
	case "git":
		return in.inspectGit(c)
	case "shopt", "setopt":
		in.globsDots = true
	}
	if c.Program() == "ln" || MayMove(c) {
		in.moves = append(in.moves, c)
	}
	return nil
}

// inspectRemove inspects rm, unlink and shred.
func (in *Inspector) inspectRemove(c shell.Command) error {
	isShred := c.Program() == "shred"
	line := parseOptions(c.ListArguments())
	if isShred {
		line = parseOptions(c.ListArguments(), "-n", "-s", "--iterations", "--size", "--random-source")
	}
	var unknown error
	for _, operand := range line.operands {
		if operand.IsFindResult() { // inspectFind evaluates it
			continue
		}
		paths, err := in.expandArgument(c, operand)
		if errors.Is(err, errUnknown) {
			unknown = err
			continue
		}
		if err != nil {
			return err
		}
		for _, path := range paths {
			// shred overwrites the target of a symbolic link.
			if err := in.checkOperand(path, line.isRecursive(), isShred); err != nil {
				return err
			}
		}
		if err := in.checkMoves(c, operand); err != nil {
			return err
		}
	}
	return unknown
}

// checkMoves returns errUnknown or errLoss if an earlier command moves, links or compresses
// the only copy of a file to where c's operand may include it.
func (in *Inspector) checkMoves(c shell.Command, operand shell.Argument) error {
	for _, move := range in.moves {
		if getCompressionSuffix(move.Program()) != "" {
			if err := in.checkConversions(move, c, operand); err != nil {
				return err
			}
			continue
		}
		sources, destination, found := parseMove(move)
		if !found {
			continue
		}
		overlaps, err := in.mayOverlap(move, destination, c, operand)
		if err != nil {
			return err
		}
		if !overlaps {
			continue
		}
		if move.Program() == "ln" {
			return errUnknown
		}
		for _, source := range sources {
			if err := in.checkTrees(move, source); err != nil {
				return err
			}
		}
	}
	return nil
}

// mayOverlap reports whether one of two commands' arguments may be, or contain, the other.
func (in *Inspector) mayOverlap(left shell.Command, leftArgument shell.Argument, right shell.Command, rightArgument shell.Argument) (bool, error) {
	leftPaths, leftErr := in.listLiteralPrefixes(left, leftArgument)
	rightPaths, rightErr := in.listLiteralPrefixes(right, rightArgument)
	return hasOverlap(leftPaths, rightPaths), errors.Join(leftErr, rightErr, in.ctx.Err())
}

// isWithin reports whether path is directory or is below it. Both must be clean.
func isWithin(path, directory string) bool {
	const separator = string(filepath.Separator)
	return path == directory || strings.HasPrefix(path, strings.TrimSuffix(directory, separator)+separator)
}
