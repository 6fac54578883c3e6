package interlock

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/interlock/interlock/internal/ijson"
)

// Provenance says how an action came about. Package guard sets it; most
// programs can ignore it.
type Provenance struct {
	Depth        int      `json:"depth,omitempty"`          // how many tool calls enclose the action
	ParentCallID string   `json:"parent_call_id,omitempty"` // of the innermost one
	Labels       []string `json:"source_labels,omitempty"`  // of the data that the agent session has accepted
	// EditOf is the sequence number of the call that an approver edited into
	// this one, or nil.
	EditOf *int64 `json:"edit_of,omitempty"`
}

func (p *Provenance) isZero() bool {
	return p.Depth == 0 && p.ParentCallID == "" && len(p.Labels) == 0 && p.EditOf == nil
}

// A caller is who an action is taken for, and where. Contexts share it, so it
// is copied before any change.
type caller struct {
	tenant Tenant
	actor  Actor
	ownExtension
}

// ownExtension is the caller's data for which the contract has no member. On
// the wire it is the extension named by ownExtensionField.
type ownExtension struct {
	Provenance
	Environment     string          `json:"environment,omitempty"`
	Server          string          `json:"server,omitempty"`
	ToolAnnotations ToolAnnotations `json:"tool_annotations,omitzero"`
	// Unknown holds the members that this version does not define.
	Unknown map[string]json.RawMessage `json:",embed"`
}

const (
	ownNamespace      = "interlock"
	ownExtensionField = "extensions." + ownNamespace
)

// noCaller is the caller of a context without metadata.
var noCaller = &caller{}

// TenantID returns the id of the customer that the agent works for, or "".
func (c AgentContext) TenantID() string { return c.data().caller.tenant.ID }

// ActorID returns the id of whoever the agent acts on behalf of, or "".
func (c AgentContext) ActorID() string { return c.data().caller.actor.ID }

// Actor returns whoever the agent acts on behalf of, or the zero Actor.
func (c AgentContext) Actor() Actor { return c.data().caller.actor }

// Environment returns the name of the deployment, such as "production", or "".
func (c AgentContext) Environment() string { return c.data().caller.Environment }

// Server returns the name of the MCP server that has the tool, or "".
func (c AgentContext) Server() string { return c.data().caller.Server }

// Provenance returns how the action came about. The caller must not modify
// what its Labels and EditOf refer to.
func (c AgentContext) Provenance() Provenance { return c.data().caller.Provenance }

// WithProvenance returns c with its provenance replaced by p, whose Labels and
// EditOf must not be modified afterwards.
func (c AgentContext) WithProvenance(p Provenance) AgentContext {
	if p.isZero() && c.data().caller.isZero() {
		return c
	}
	s := c.clone()
	s.caller = new(*s.caller)
	s.caller.Provenance = p
	return AgentContext{s}
}

// readOwnExtension replaces the provenance by that in text, the checked JSON of
// the extension. The environment, the server and the tool's annotations are
// replaced if text has them.
func (c *caller) readOwnExtension(text string) error {
	extension := ownExtension{Environment: c.Environment, Server: c.Server}
	if err := ijson.Decode(text, &extension); err != nil {
		return err
	}
	if extension.Depth < 0 {
		return newFieldError(".depth", "must not be negative")
	}
	extension.ToolAnnotations = cmp.Or(extension.ToolAnnotations, c.ToolAnnotations)
	c.ownExtension = extension
	return nil
}

// appendFields appends the wire form of the data that only the caller holds.
func (c *caller) appendFields(fields []field) []field {
	if c.isZero() && c.Environment == "" && c.Server == "" && c.ToolAnnotations.IsZero() && len(c.Unknown) == 0 {
		return fields
	}
	text, _ := json.Marshal(&c.ownExtension) // it holds only strings, integers and checked JSON
	return append(slices.Clip(fields), field{ownExtensionField, string(text)})
}
