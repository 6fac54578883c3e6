package interceptors

import (
	"errors"

	"github.com/interlock/interlock/interceptors/internal/operand"
	"github.com/interlock/interlock/interceptors/internal/pathmatch"
	"github.com/interlock/interlock/interceptors/internal/shell"
)

// compilePaths compiles [Rule.Paths].
func compilePaths(r *rule, dir string) (matcher, error) {
	if len(r.Paths) == 0 {
		return nil, nil
	}
	r.dir = dir
	restricts := r.Action != Allow && !r.inverted
	set, err := r.compilePathSet(r.Paths, dir, restricts)
	return r.addPatterns(operand.Path, pathPatterns{set}), err
}

// compilePathSet compiles patterns, whose relative ones start at dir and at r.projectDir.
func (r *rule) compilePathSet(patterns []string, dir string, restrictive bool) (*pathmatch.Set, error) {
	set, err := pathmatch.Compile(patterns, dir, restrictive)
	if err != nil || r.projectDir == "" {
		return set, err
	}
	return set, set.AddRelative(patterns, r.projectDir, restrictive)
}

type pathPatterns struct{ set *pathmatch.Set }

func (p pathPatterns) overlaps(op *operand.Operand) shell.Match {
	touches := p.set.Touches(op.Path)
	switch {
	case touches && op.Form == operand.Glob:
		return shell.Maybe
	case touches:
		return shell.Yes
	case op.Recursive && p.set.Beneath(op.Path):
		return shell.Maybe
	}
	return shell.No
}

func (p pathPatterns) covers(op *operand.Operand) bool { return p.set.Covers(op.Path) }

// compileExcept compiles [Rule.Except], which the matcher of Paths applies.
func compileExcept(r *rule, dir string) (_ matcher, err error) {
	switch {
	case len(r.Except) == 0:
	case len(r.Paths) == 0:
		err = errors.New("narrows paths, and the rule lists none")
	default:
		r.exceptions, err = r.compilePathSet(r.Except, dir, true)
	}
	return nil, err
}

// ignoresUse reports whether Access or IgnoreUnknown removes op from what r matches.
func (r *rule) ignoresUse(op *operand.Operand, in *matchInput) bool {
	return !r.matchesAccess(op, in) || r.IgnoreUnknown && op.Form == operand.Glob
}

// getPathSet returns the compiled Paths of r, which must have some.
func (r *rule) getPathSet() *pathmatch.Set { return r.patterns[operand.Path].(pathPatterns).set }

// matchExceptedTree matches the contents of op, which r excludes: an exception
// for a directory's name need not cover what a recursive command finds in it.
func (r *rule) matchExceptedTree(op *operand.Operand, in *matchInput) shell.Match {
	if !op.Recursive || r.ignoresUse(op, in) || !r.getPathSet().TouchesContents(op.Path, r.exceptions) {
		return shell.No
	}
	return shell.Maybe
}

// matchExistingFiles matches op, a glob that overlaps r's Paths, by the files that it selects.
func (r *rule) matchExistingFiles(op *operand.Operand) shell.Match {
	set := r.getPathSet()
	if op.Recursive && set.Beneath(op.Path) || set.TouchesExisting(op.Path, r.exceptions) {
		return shell.Maybe
	}
	return shell.No
}

// matchCopiedFiles matches op, a copy that could overlap r's Paths, by the files of its source.
func (r *rule) matchCopiedFiles(op *operand.Operand) shell.Match {
	if op.Copy.IsRename && op.Path.Exists() {
		return shell.No
	}
	if !r.getPathSet().TouchesCopy(op.Copy.Source, op.Path, op.Recursive, r.exceptions) {
		return shell.No
	}
	return shell.Maybe
}

// excludes reports whether Except or Access removes op from what r matches. An Allow rule
// excludes a path that could be an exception, and any other rule one that must be.
func (r *rule) excludes(op *operand.Operand, in *matchInput) bool {
	switch {
	case r.ignoresUse(op, in):
		return true
	case r.exceptions == nil || op.Kind != operand.Path:
		return false
	case r.Action == Allow && !in.labeling:
		return pathPatterns{r.exceptions}.overlaps(op) != shell.No
	}
	return r.exceptions.Contains(op.Path)
}
