package app

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/policy"
)

// A PolicySource is how a host compiled its policy. It is stored with the host's
// approval requests, so that the approvals command and the service can evaluate an edit alike.
type PolicySource struct {
	Path         string              `json:"path"`
	Root         string              `json:"root,omitempty"`          // of a hook's project
	PresumedRoot string              `json:"presumed_root,omitempty"` // if Root is unknown
	WorkDir      string              `json:"workdir,omitempty"`       // empty: unknown
	ToolAliases  map[string][]string `json:"aliases,omitempty"`
}

// Encode returns the source, with absolute paths, for [approval.Config.PolicySource].
// It is zero if they cannot be determined.
func (p PolicySource) Encode() interlock.Value {
	for _, path := range []*string{&p.Path, &p.WorkDir} {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return interlock.Value{}
		}
		*path = absolute
	}
	encoded, _ := interlock.NewValue(p) // zero for a path that is not UTF-8
	return encoded
}

// NewPreviewEmitter returns an emitter for previews, with the policy of source on the
// state. It fails if digest is not empty and the policy has another.
func (s *State) NewPreviewEmitter(source PolicySource, digest string) (*interlock.Emitter, error) {
	p, err := LoadHookPolicy(source.Path, source.Root, source.PresumedRoot)
	if err != nil {
		return nil, err
	}
	if digest != "" && p.Digest() != digest {
		return nil, fmt.Errorf("%s is not the version of the policy that asked", source.Path)
	}
	return p.Emitter(policy.Options{
		Store:          s.store,
		LoadRestoreKey: s.loadRestoreKey,
		WorkDir:        source.WorkDir,
		UnknownWorkDir: source.WorkDir == "",
		StateDir:       s.dir,
		ToolAliases:    source.ToolAliases,
		Logger:         s.logger,
	})
}

// findEditEmitter returns an emitter for previews with the policy, directories and tool
// aliases of the host that made the request with id. It returns nil if those are h's own,
// or if that version of the policy is not on this machine.
func (h *Host) findEditEmitter(ctx context.Context, id string) *interlock.Emitter {
	stored, err := h.Queue.GetPolicySource(ctx, id)
	if err != nil || stored.IsZero() || stored.String() == h.policySource.String() {
		return nil
	}
	request, err := h.Queue.Get(ctx, id)
	var source PolicySource
	if err != nil || stored.Decode(&source) != nil {
		return nil
	}
	emitter, err := h.State.NewPreviewEmitter(source, request.Policy)
	if err != nil {
		h.Logger.DebugContext(ctx, "interlock: the policy that asked is not available to preview an edit", "id", id, "error", err)
		return nil
	}
	return emitter
}
