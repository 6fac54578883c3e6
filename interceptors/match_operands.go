package interceptors

import (
	"slices"

	"github.com/interlock/interlock/interceptors/internal/operand"
	"github.com/interlock/interlock/interceptors/internal/shell"
)

// operandPatterns is a rule's list of paths, domains or commands.
type operandPatterns interface {
	// overlaps reports whether any interpretation of op is listed. Rules that restrict use it.
	overlaps(op *operand.Operand) shell.Match
	// covers reports whether every interpretation of op is listed. Rules that allow use it.
	covers(op *operand.Operand) bool
}

// addPatterns registers r's patterns for one kind of operand, and returns their matcher.
func (r *rule) addPatterns(kind operand.Kinds, patterns operandPatterns) matcher {
	r.kinds |= kind
	r.patterns[kind] = patterns
	return func(in matchInput) (shell.Match, error) {
		strongest := shell.No
		for i := 0; i < len(in.Operands) && strongest != shell.Yes; i++ {
			op := &in.Operands[i]
			if op.Kind == kind || r.inverted {
				strongest = max(strongest, r.matchOperand(kind, op, &in))
			}
		}
		return strongest, nil
	}
}

// matchOperand compares op with r's patterns of the given kind.
func (r *rule) matchOperand(kind operand.Kinds, op *operand.Operand, in *matchInput) shell.Match {
	if r.inverted && kind == operand.Command && op.Origin == operand.FromRedirection {
		return shell.Yes // a list of commands does not cover the files that they write
	}
	if op.Kind != kind || !r.appliesTo(op) {
		return shell.No
	}
	if r.inverted {
		return r.matchUncovered(op, in)
	}
	if r.Action == Allow && !in.labeling {
		return toMatch(r.covers(op, in))
	}
	result := r.patterns[kind].overlaps(op)
	if result == shell.Maybe && op.Confidence == operand.Rejoined {
		return shell.No // a possible match of a heuristic is too weak to act on
	}
	if result == shell.No {
		return shell.No
	}
	if r.excludes(op, in) {
		return r.matchExceptedTree(op, in)
	}
	if op.Copy != nil && result == shell.Maybe {
		return r.matchCopiedFiles(op)
	}
	if op.ExistingOnly || op.Listed && !r.getPathSet().TouchesByName(op.Path) {
		return r.matchExistingFiles(op)
	}
	return result
}

// matchUncovered matches op for an inverted rule, which restricts what it does not list.
func (r *rule) matchUncovered(op *operand.Operand, in *matchInput) shell.Match {
	switch {
	case op.Confidence == operand.Ambiguous && !in.HasDefinitePath:
		return shell.No
	case r.patterns[op.Kind].covers(op):
		return shell.No
	case op.Form != operand.Literal:
		return shell.Maybe
	}
	return shell.Yes
}

// appliesTo reports whether r compares op with its patterns.
func (r *rule) appliesTo(op *operand.Operand) bool {
	switch {
	case !r.kinds.Has(op.Kind):
		return false
	case r.Action == Allow && op.Origin == operand.FromShellWord:
		return false
	case r.Action == Allow && op.IsHeuristic():
		return false
	case r.inverted && op.IsHeuristic():
		return false
	case r.inverted && op.Recursive:
		return false
	case r.arguments == nil:
		return op.AutoDetected
	}
	return slices.Contains(r.arguments, op.Argument)
}

// covers reports whether r applies to op and lists every interpretation of it.
func (r *rule) covers(op *operand.Operand, in *matchInput) bool {
	return r.appliesTo(op) && r.patterns[op.Kind].covers(op) && !r.excludes(op, in)
}

// extractOperands replaces in.Result with the operands that rules need. The
// error is a message for the model.
func (in *matchInput) extractOperands(rules []*rule) error {
	request := operand.Request{Tool: in.call.ToolName(), Kinds: in.set.alwaysParsed, WorkDir: in.set.workDir}
	for _, r := range rules {
		request.Kinds |= r.kinds
		if r.ReadOnly {
			request.Kinds |= operand.Path
		}
		if r.arguments == nil && (r.canDecide() || in.labeling) {
			request.MustBeText |= r.kinds
		}
		for _, name := range r.arguments {
			if request.Named == nil {
				request.Named = map[string]operand.Kinds{}
			}
			request.Named[name] |= r.kinds
		}
	}
	if request.Kinds == 0 {
		return nil
	}
	request.Dialect = shell.GetDialect(in.call.ToolName())
	request.MustParse = request.MustBeText | in.set.alwaysParsed
	var err error
	in.Result, err = operand.Extract(in.call.Args().String(), request)
	return err
}
