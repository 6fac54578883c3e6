package interlock

// ToolAnnotations are the hints with which an MCP server describes a tool. A nil
// field is a hint that the server omits. The values must not be modified once
// they are part of a context or a rule.
type ToolAnnotations struct {
	ReadOnlyHint    *bool `json:"readOnlyHint,omitempty"`    // the tool modifies nothing
	DestructiveHint *bool `json:"destructiveHint,omitempty"` // it may delete or overwrite
	IdempotentHint  *bool `json:"idempotentHint,omitempty"`  // repeating a call has no further effect
	OpenWorldHint   *bool `json:"openWorldHint,omitempty"`   // it interacts with external entities
}

// IsZero reports whether a has no hint.
func (a ToolAnnotations) IsZero() bool { return a == ToolAnnotations{} }

// ToolAnnotations returns the hints that the host specified for the tool.
func (c AgentContext) ToolAnnotations() ToolAnnotations { return c.data().caller.ToolAnnotations }
