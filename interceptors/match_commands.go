package interceptors

import (
	"errors"

	"github.com/interlock/interlock/interceptors/internal/operand"
	"github.com/interlock/interlock/interceptors/internal/pathmatch"
	"github.com/interlock/interlock/interceptors/internal/shell"
)

// commandPatterns is [Rule.Commands] with the conditions that the same command
// must meet. A nil condition is not set.
type commandPatterns struct {
	listed          shell.PatternSet
	exceptions      *shell.PatternSet
	targets         *pathmatch.Set
	codeSources     *shell.PatternSet
	inputSources    *shell.PatternSet
	statements      *shell.SQLSet
	ignoreVariables bool
}

// compileCommands compiles [Rule.Commands]. It joins an error for each invalid pattern.
func compileCommands(r *rule, _ string) (matcher, error) {
	if len(r.Commands) == 0 {
		return nil, nil
	}
	listed, err := compilePatternSet(r.Commands)
	return r.addPatterns(operand.Command, &commandPatterns{listed: *listed, ignoreVariables: r.IgnoreUnknown}), err
}

func compilePatternSet(patterns []string) (*shell.PatternSet, error) {
	set := new(shell.PatternSet)
	var errs []error
	for _, text := range patterns {
		pattern, err := shell.Compile(text)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		set.Add(&pattern)
	}
	return set, errors.Join(errs...)
}

var (
	errNeedsCommands    = errors.New("applies to the rule's commands, and it lists none")
	errNeedsRestriction = errors.New("cannot be used in an allow rule")
)

// restrictCommands calls setCondition with r's patterns, if r may have a condition
// that only a restrictive rule supports. It runs after compileCommands.
func (r *rule) restrictCommands(setCondition func(*commandPatterns) error) error {
	patterns, found := r.patterns[operand.Command].(*commandPatterns)
	switch {
	case !found:
		return errNeedsCommands
	case r.Action == Allow:
		return errNeedsRestriction
	}
	return setCondition(patterns)
}

// compileExceptCommands compiles [Rule.ExceptCommands].
func compileExceptCommands(r *rule, _ string) (_ matcher, err error) {
	if len(r.ExceptCommands) == 0 {
		return nil, nil
	}
	patterns, found := r.patterns[operand.Command].(*commandPatterns)
	if !found {
		return nil, errNeedsCommands
	}
	patterns.exceptions, err = compilePatternSet(r.ExceptCommands)
	return nil, err
}

// compileTargets compiles [Rule.Targets].
func compileTargets(r *rule, dir string) (matcher, error) {
	if len(r.Targets) == 0 {
		return nil, nil
	}
	return nil, r.restrictCommands(func(p *commandPatterns) (err error) {
		p.targets, err = r.compilePathSet(r.Targets, dir, false)
		return err
	})
}

// compileCodeFrom compiles [Rule.CodeFrom].
func compileCodeFrom(r *rule, _ string) (matcher, error) {
	if len(r.CodeFrom) == 0 {
		return nil, nil
	}
	return nil, r.restrictCommands(func(p *commandPatterns) (err error) {
		p.codeSources, err = compilePatternSet(r.CodeFrom)
		return err
	})
}

// compileInputFrom compiles [Rule.InputFrom].
func compileInputFrom(r *rule, _ string) (matcher, error) {
	if len(r.InputFrom) == 0 {
		return nil, nil
	}
	return nil, r.restrictCommands(func(p *commandPatterns) (err error) {
		p.inputSources, err = compilePatternSet(r.InputFrom)
		return err
	})
}

// compileSQL compiles [Rule.SQL].
func compileSQL(r *rule, _ string) (matcher, error) {
	if len(r.SQL) == 0 {
		return nil, nil
	}
	return nil, r.restrictCommands(func(p *commandPatterns) error {
		p.statements = new(shell.SQLSet)
		errs := make([]error, len(r.SQL))
		for i, pattern := range r.SQL {
			errs[i] = p.statements.Add(pattern)
		}
		return errors.Join(errs...)
	})
}

// compileIgnoreUnknown validates [Rule.IgnoreUnknown], which the matchers of Commands and Paths apply.
func compileIgnoreUnknown(r *rule, _ string) (matcher, error) {
	switch {
	case !r.IgnoreUnknown:
	case len(r.Commands) == 0 && len(r.Paths) == 0:
		return nil, errors.New("applies to the rule's commands and paths, and it lists none")
	case r.Action == Allow:
		return nil, errNeedsRestriction
	}
	return nil, nil
}

func (p *commandPatterns) overlaps(op *operand.Operand) shell.Match {
	command := &op.Command
	result := p.listed.Touches(command)
	if result == shell.Maybe && p.ignoreVariables {
		result = p.listed.Touches(command.WithoutVariables())
	}
	switch {
	case result == shell.No:
		return shell.No
	case p.exceptions != nil && p.exceptions.Exempts(command):
		return shell.No
	case p.codeSources != nil && !p.codeSources.FeedsCodeTo(command):
		return shell.No
	case p.inputSources != nil && !p.inputSources.FeedsInputTo(command):
		return shell.No
	case p.statements != nil && !p.statements.IsSentTo(command):
		return shell.No
	case p.targets != nil:
		return min(result, op.MatchTargets(p.targets))
	}
	return result
}

func (p *commandPatterns) covers(op *operand.Operand) bool {
	if !p.listed.Covers(&op.Command) {
		return false
	}
	return p.exceptions == nil || p.exceptions.Touches(&op.Command) == shell.No
}
