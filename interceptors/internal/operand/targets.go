package operand

import (
	"path/filepath"

	"github.com/interlock/interlock/interceptors/internal/pathmatch"
	"github.com/interlock/interlock/interceptors/internal/shell"
)

// getCommandDir returns the directory in which a command of owner, which may be nil, starts.
func (e *extractor) getCommandDir(owner *object) string {
	if owner == nil || owner.workDir == "" {
		return e.WorkDir
	}
	directory := expandPath(owner.workDir)
	if !isRelative(directory) {
		return directory
	}
	return joinPath(e.WorkDir, directory, Literal)
}

// newCommandResolver returns a resolver for the operands of o, a command.
func (o *Operand) newCommandResolver() *pathmatch.Resolver {
	if filepath.IsAbs(o.commandDir) {
		return pathmatch.NewResolver(o.commandDir)
	}
	return pathmatch.NewResolver("")
}

// MayNameDirectory reports whether an operand of o, a command, is a directory, a glob or not known.
func (o *Operand) MayNameDirectory() bool {
	resolver := o.newCommandResolver()
	for targets := range o.Command.Targets() {
		for _, target := range targets {
			path, err := resolver.Resolve(target.Text)
			if err != nil || target.Glob || path.MayBeDirectory() {
				return true
			}
		}
	}
	return false
}

// MatchTargets reports whether an operand of o, a command, is or contains a path in set.
func (o *Operand) MatchTargets(set *pathmatch.Set) shell.Match {
	resolver := o.newCommandResolver()
	best := shell.No
	for targets := range o.Command.Targets() {
		weakest := shell.Yes
		for _, target := range targets {
			result := o.matchTarget(resolver, set, target)
			weakest = min(weakest, result)
			best = max(best, min(result, shell.Maybe))
		}
		if weakest == shell.Yes {
			return shell.Yes
		}
	}
	return best
}

func (o *Operand) matchTarget(resolver *pathmatch.Resolver, set *pathmatch.Set, target shell.Target) shell.Match {
	if target.Text == "" {
		return shell.No
	}
	resolve, form := resolver.Resolve, Literal
	if target.Glob {
		resolve, form = resolver.ResolveGlob, Glob
	}
	if isRelative(target.Text) && !filepath.IsAbs(o.commandDir) {
		target.Text = joinPath(o.commandDir, target.Text, form)
	}
	path, err := resolve(target.Text)
	switch {
	case err != nil:
		return shell.Maybe
	case !set.Beneath(path):
		return shell.No
	case target.Certain && !path.HasUnknownBase():
		return shell.Yes
	}
	return shell.Maybe
}
