package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/toolname"
	"github.com/interlock/interlock/policy"
)

// An installation is one entry of a host's configuration that runs the hook.
type installation struct {
	PolicyPath string `json:"policy"`            // absolute
	Root       string `json:"root,omitempty"`    // empty if the project is unknown
	IsProject  bool   `json:"project,omitempty"` // as opposed to a user installation
	// PresumedRoot replaces an empty Root. The model can choose it, so it only restricts calls.
	PresumedRoot string `json:"presumed_root,omitempty"`
}

// An evaluation is one event with the installation and the state that evaluate it.
type evaluation struct {
	dialect      *dialect
	event        *event
	installation installation
	policy       *policy.Policy
	state        *app.State
	resolver     *resolver

	workDir      string // absolute
	server, tool string // tool is an MCP tool's own name, or the host's name of a built-in one
}

// evaluateEvent returns the response to a valid event. Any error blocks.
func evaluateEvent(ctx context.Context, cfg Config, d *dialect, e *event) (response Response, err error) {
	v := &evaluation{dialect: d, event: e}
	cfg.State.Dir, err = v.resolvePaths(cfg)
	if err != nil {
		return response, err
	}
	v.server, v.tool = d.splitMCPName(e, v.installation.Root)
	v.policy, err = app.LoadHookPolicy(v.installation.PolicyPath, v.installation.Root, v.installation.PresumedRoot)
	if err != nil {
		return response, err
	}
	v.state, err = app.OpenState(cfg.State)
	if err != nil {
		return response, err
	}
	defer func() { err = errors.Join(err, v.state.Close()) }()
	formatHint := cfg.NewApprovalHint(v.state.Dir())
	source := app.PolicySource{
		Path: v.installation.PolicyPath, Root: v.installation.Root, PresumedRoot: v.installation.PresumedRoot,
		WorkDir: v.workDir, ToolAliases: v.listToolAliases(),
	}
	queue, err := v.state.OpenQueue(approval.Config{
		PolicySource: source.Encode(),
		HowToApprove: func(id string) string { return formatHint(id) + "\n" }, // the rules' messages follow the command
	})
	if err != nil {
		return response, err
	}
	v.resolver = &resolver{dialect: d, queue: queue, workDir: v.workDir}

	switch {
	case e.phase == Post:
		return v.evaluateResult(ctx)
	case e.isPreview:
		return v.previewCall(ctx)
	default:
		return v.evaluateCall(ctx)
	}
}

// resolvePaths sets the installation and workDir. It returns the state directory,
// which is empty for the default one. Only workDir and the presumed root depend on the event's cwd.
func (v *evaluation) resolvePaths(cfg Config) (stateDir string, err error) {
	var root string
	if cfg.Root == "" {
		root = v.dialect.findRoot(v.event)
	} else {
		root, err = filepath.Abs(cfg.Root)
	}
	policyPath, policyErr := resolvePath(root, cfg.PolicyPath)
	workDir, workDirErr := resolvePath(root, v.event.workDir)
	var stateErr error
	if cfg.State.Dir != "" {
		stateDir, stateErr = resolvePath(root, cfg.State.Dir)
	}
	v.installation = installation{PolicyPath: policyPath, Root: root, IsProject: cfg.Root != ""}
	if root == "" {
		v.installation.PresumedRoot = findRepositoryRoot(workDir)
	}
	v.workDir = workDir
	return stateDir, cmp.Or(err, policyErr, workDirErr, stateErr)
}

// listToolAliases returns the other names by which rules match the event's tool.
func (v *evaluation) listToolAliases() map[string][]string {
	aliases := toolname.GetCommonNames(v.dialect.name)[v.tool]
	if v.server != "" {
		aliases = []string{v.event.tool}
		if v.dialect.listToolNames != nil {
			aliases = append(aliases, v.dialect.listToolNames(v.tool)...)
		}
	}
	return map[string][]string{v.tool: aliases}
}

// newGuard returns a guard that enforces p for the event's agent session.
func (v *evaluation) newGuard(p *policy.Policy, first ...policy.Interceptor) (*guard.Guard, error) {
	return v.state.NewHookGuard(p, v.newBuilder(), v.resolver.queue, policy.Options{
		Interceptors: first,
		Resolver:     v.resolver,
		WorkDir:      v.workDir,
		ToolAliases:  v.listToolAliases(),
	})
}

func (v *evaluation) newBuilder() *interlock.Builder {
	return interlock.NewBuilder(interlock.Session{
		ID:        v.event.sessionID,
		AgentID:   v.dialect.name,
		Framework: v.dialect.name,
		Metadata:  interlock.Metadata{Server: v.server},
	})
}

// getToolCall returns the event's call.
func (v *evaluation) getToolCall() interlock.ToolCall {
	return interlock.ToolCall{ID: v.event.callID, Name: v.tool, Args: json.RawMessage(v.event.args)}
}

// buildToken returns the token under which owner suspends the event's call with
// args. Without a call id, the arguments identify the call.
func (v *evaluation) buildToken(owner installation, args string) string {
	identity := v.event.callID
	if identity == "" {
		identity = v.event.digestArgs(args)
	}
	return computeDigest(v.dialect.name, owner.PolicyPath, strconv.FormatBool(owner.IsProject), v.event.sessionID, v.event.tool, identity)
}

// previewCall evaluates a sample event, with no side effect.
func (v *evaluation) previewCall(ctx context.Context) (Response, error) {
	g, err := v.newGuard(v.policy)
	if err != nil {
		return Response{}, err
	}
	outcome, err := g.Check(ctx, v.tool, json.RawMessage(v.event.args))
	if outcome.Verdict.Action() == interlock.ActionAsk && v.dialect.hasPrompt {
		return v.buildProceed(outcome.Verdict.Message, outcome.Context.Target()), nil
	}
	if err != nil {
		return Response{}, err
	}
	return v.buildProceed("", outcome.Target), nil
}

// buildProceed returns the response for a call that may run with args, if the user accepts question.
func (v *evaluation) buildProceed(question string, args interlock.Value) Response {
	if args.String() == v.event.args {
		args = interlock.Value{}
	}
	if question == "" && args.IsZero() {
		return Response{}
	}
	return Response{Stdout: encodeJSON(v.dialect.encodeProceed(v.event, question, args))}
}

// validateRewrite rejects arguments that the host would not run as they are.
func (v *evaluation) validateRewrite(args interlock.Value) error {
	if !v.dialect.mergesRewrite {
		return nil
	}
	for name := range ijson.Members(v.event.args) {
		if args.Member(name).IsZero() {
			return fmt.Errorf("the edited call lacks the argument %.40q, which %s cannot remove", name, v.dialect.name)
		}
	}
	return nil
}
