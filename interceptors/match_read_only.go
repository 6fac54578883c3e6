package interceptors

import (
	"errors"

	"github.com/interlock/interlock/interceptors/internal/operand"
	"github.com/interlock/interlock/interceptors/internal/pathmatch"
	"github.com/interlock/interlock/interceptors/internal/shell"
)

// compileReadOnly compiles [Rule.ReadOnly]. It runs after compileCommands, whose patterns it narrows.
func compileReadOnly(r *rule, dir string) (matcher, error) {
	if !r.ReadOnly {
		return nil, nil
	}
	if r.Action != Allow {
		return nil, errors.New("applies only to an allow rule")
	}
	if r.kinds.Has(operand.Command) {
		r.patterns[operand.Command] = readOnlyPatterns{r.patterns[operand.Command]}
	}
	project, err := r.compilePathSet([]string{"**"}, dir, false)
	return func(in matchInput) (shell.Match, error) {
		return toMatch(in.labeling || isConfined(&in, project)), nil
	}, err
}

// readOnlyPatterns covers only the read-only uses of its commands.
type readOnlyPatterns struct{ operandPatterns }

func (p readOnlyPatterns) covers(op *operand.Operand) bool {
	return p.operandPatterns.covers(op) && op.Command.IsReadOnly()
}

// isConfined reports whether project covers the working directory and every path
// in the call. A redirection that writes is left to the rules with paths.
func isConfined(in *matchInput, project *pathmatch.Set) bool {
	for i := range in.Operands {
		op := &in.Operands[i]
		if op.Kind == operand.Command && op.Command.FollowsDirectoryEntries() && op.MayNameDirectory() {
			return false
		}
		if op.Kind != operand.Path || op.Origin == operand.FromRedirection {
			continue
		}
		if !project.CoversExpansion(op.Path) {
			return false
		}
	}
	workDir, err := pathmatch.NewResolver(in.set.workDir).Resolve(".")
	return err == nil && project.Covers(workDir)
}
