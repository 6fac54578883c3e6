package policy

import (
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/toolname"
)

// A Decision is what a policy does to a call: Allow, Ask or Deny. A rewritten call is allowed.
type Decision = interlock.Action

// The decisions.
const (
	Allow = interlock.ActionAllow
	Ask   = interlock.ActionAsk
	Deny  = interlock.ActionDeny
)

// A Call is a tool call for [Policy.Check] to evaluate. Only Tool, or Input, is required.
type Call struct {
	Tool   string
	Args   any             // as for [interlock.Builder.PreToolCall]
	Result interlock.Value // if it is not zero, only the result is evaluated
	// Input, if it is not zero, is the content of a user's message, which is
	// evaluated instead of a tool call.
	Input interlock.Value

	Agent       string // empty: "agent"
	Actor       string
	Tenant      string
	Environment string
	Server      string
	Annotations interlock.ToolAnnotations // of the MCP tool
	Extensions  map[string]any
	Labels      []string  // that the agent session already has
	At          time.Time // zero: now

	WorkDir        string // as in [Options]
	UnknownWorkDir bool   // as in [Options]
	StateDir       string // as in [Options]
}

// listCommonNames returns the further names by which a coding agent's hook would match
// c's tool. There are none if c names a server, or an agent that is not a coding agent.
func (c Call) listCommonNames() []string {
	if c.Server != "" {
		return nil
	}
	return toolname.GetCommonNames(c.Agent)[c.Tool]
}
