package interceptors

import (
	"context"
	"errors"
	"time"

	"github.com/interlock/interlock/interceptors/internal/dataloss"
	"github.com/interlock/interlock/interceptors/internal/operand"
	"github.com/interlock/interlock/interceptors/internal/shell"
)

// dataLossTimeout bounds the inspection of one call's files. Past it, the rule matches.
const dataLossTimeout = 3 * time.Second

// compileDataLoss compiles [Rule.DataLoss].
func compileDataLoss(r *rule, _ string) (matcher, error) {
	if !r.DataLoss {
		return nil, nil
	}
	if r.Action == Allow {
		return nil, errors.New("also matches when the result is unknown, so it cannot allow; use ask, deny or warn")
	}
	r.kinds |= operand.Command
	return func(in matchInput) (shell.Match, error) {
		if !needsInspection(r, in.Operands) {
			return shell.No, nil
		}
		return matchDataLoss(r, &in)
	}, nil
}

// needsInspection reports whether a command may destroy or move a file.
func needsInspection(r *rule, operands []operand.Operand) bool {
	for i := range operands {
		op := &operands[i]
		if op.Kind != operand.Command || !r.appliesTo(op) {
			continue
		}
		if dataloss.MayDestroy(op.Command) || dataloss.MayMove(op.Command) {
			return true
		}
	}
	return false
}

// matchDataLoss inspects the files that the call's commands would destroy, and
// records where they move older files.
func matchDataLoss(r *rule, in *matchInput) (shell.Match, error) {
	session, err := in.set.sessionStarts.loadSession(in.ctx, in.call)
	if err != nil {
		return shell.No, storeError{err}
	}
	ctx, cancel := context.WithTimeout(in.ctx, dataLossTimeout)
	defer cancel()
	inspector := dataloss.NewInspector(ctx, in.set.workDir, session)
	var movedPaths []string
	strongest := shell.No
	for i := range in.Operands {
		op := &in.Operands[i]
		if op.Kind != operand.Command || !r.appliesTo(op) {
			continue
		}
		if dataloss.MayMove(op.Command) && !session.Start.IsZero() {
			movedPaths = append(movedPaths, inspector.ListMovedPaths(op.Command)...)
		}
		if strongest == shell.Yes {
			continue
		}
		result := inspector.Inspect(op.Command)
		if result == shell.Maybe && op.Confidence == operand.Rejoined {
			continue // a possible match of a heuristic is too weak to act on
		}
		strongest = max(strongest, result)
	}
	if err := in.set.sessionStarts.recordMoves(in.ctx, in.call, movedPaths); err != nil {
		return shell.No, storeError{err}
	}
	return strongest, nil
}
