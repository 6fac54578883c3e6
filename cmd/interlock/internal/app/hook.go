package app

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/policy"
)

// LoadHookPolicy reads the policy at path once, for a process that evaluates one event in
// the project at root. If that is unknown and so empty, presumedRoot may name a likely one.
func LoadHookPolicy(path, root, presumedRoot string) (*policy.Policy, error) {
	p, err := policy.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%w; write a policy with "interlock init --preset coding-agent"`, err)
	}
	switch {
	case err != nil:
		return nil, err
	case root != "":
		return p.ForProject(root)
	case presumedRoot != "":
		return p.ForPresumedProject(presumedRoot)
	}
	return p, nil
}

// NewHookGuard returns a guard that enforces p on the state, for the agent session
// of builder. It sets the fields of options that depend on the state, and reports the
// outcomes of approved calls to queue.
func (s *State) NewHookGuard(p *policy.Policy, builder *interlock.Builder, queue *approval.Queue, options policy.Options) (*guard.Guard, error) {
	log, err := s.OpenLog()
	if err != nil {
		return nil, err
	}
	options.Store = s.store
	options.StateDir = s.dir
	options.Sink = log
	options.Logger = s.logger
	options.LoadRestoreKey = s.loadRestoreKey
	emitter, err := p.Emitter(options)
	if err != nil {
		return nil, err
	}
	return guard.New(emitter, builder, guard.WithOutcomes(log), guard.WithOutcomes(queue)), nil
}
