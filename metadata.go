package interlock

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/interlock/interlock/internal/ijson"
)

// Metadata is the optional part of a context (sections 4.5 and 4.6). Zero
// fields are left out. None of it changes the context's identity.
type Metadata struct {
	AgentName    string
	AgentVersion string
	StartedAt    time.Time // of the agent session
	Turn         *int
	Trace        Trace
	Tenant       Tenant
	Actor        Actor
	Environment  string // the deployment, such as "production"
	Server       string // the MCP server that has the tool
	Budgets      *Budgets
	ContentHash  string // at pre_tool_call: "sha256:" and 64 hex digits, of the host's own choosing
	Messages     any    // the conversation so far, as in [ModelRequest]; at pre_model_call it is the target instead

	// ToolAnnotations are the MCP tool's hints, for rules. Specify only a server's that you trust.
	ToolAnnotations ToolAnnotations

	// Extensions holds any JSON under namespaces of lower-case letters, digits
	// and "_". The contract reserves "acs", "ctk" and "agent_hooks".
	Extensions map[string]any

	// ToolCallMembers holds further members of tool_call, such as a provider's, at
	// the two tool points; a [Session]'s are not used. Only [Spec08] allows them.
	ToolCallMembers map[string]any
}

// Trace holds W3C Trace Context identifiers. A record repeats them.
type Trace struct {
	TraceID string `json:"trace_id,omitempty"`
	SpanID  string `json:"span_id,omitempty"`
}

// A Tenant is the customer that an agent works for.
type Tenant struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
}

// An Actor is whoever the agent acts on behalf of.
type Actor struct {
	ID   string    `json:"id,omitempty"`
	Kind ActorKind `json:"kind,omitempty"`
}

// ActorKind tells people from programs.
type ActorKind string

const (
	ActorHuman   ActorKind = "human"
	ActorService ActorKind = "service"
	ActorAgent   ActorKind = "agent"
)

// Budgets is what the host counts as spent so far.
type Budgets struct {
	ToolCalls      int     `json:"tool_call_count"`
	Tokens         int     `json:"token_count"`
	ElapsedSeconds float64 `json:"elapsed_seconds"`
	CostUSD        float64 `json:"cost_usd"`
}

const invalidNamespaceMessage = "a namespace must be lower-case letters, digits and _, starting with a letter"

var actorKinds = newEnumShape(string(ActorHuman), string(ActorService), string(ActorAgent))

// With returns c with the fields that m sets added or replaced. A failure is
// carried by the result.
func (c AgentContext) With(m Metadata) AgentContext {
	s := c.clone() // even an invalid context keeps its trace, for the record
	set := fieldSet{fields: s.optional, caller: s.caller, limit: DefaultMaxValueSize}
	set.addMetadata(&m, s.layout)
	s.optional, s.caller = set.fields, set.caller
	if set.err != nil {
		return s.seal(cmp.Or(s.err, set.err))
	}
	return AgentContext{s}
}

// A fieldSet collects optional fields and keeps the first error. It never
// writes to the slice it started from, which other contexts share.
type fieldSet struct {
	fields []field
	caller *caller
	limit  int
	err    error
}

func (s *fieldSet) fail(name string, err error) {
	if s.err == nil {
		s.err = prefixPath("$."+name, err)
	}
}

// add sets the field to value, which must have the given shape, if present.
func (s *fieldSet) add(present bool, name string, value any, expected *shape) {
	if !present {
		return
	}
	encoded, err := encodeChecked(value, s.limit)
	if expected.kind != 0 && ijson.Kind(encoded.text) == 'n' {
		return // a nil map or slice is as absent as nil itself
	}
	if err == nil {
		_, err = expected.check(encoded.text)
	}
	if err != nil {
		s.fail(name, err)
		return
	}
	s.fields = slices.DeleteFunc(append(make([]field, 0, len(s.fields)+1), s.fields...), func(f field) bool { return f.name == name })
	s.fields = append(s.fields, field{name, encoded.text})
}

// addMetadata adds the fields of m that apply at l, or at any point if l is nil.
func (s *fieldSet) addMetadata(m *Metadata, l *layout) {
	s.add(m.AgentName != "", "agent.name", &m.AgentName, &anyShape)
	s.add(m.AgentVersion != "", "agent.version", &m.AgentVersion, &anyShape)
	if !m.StartedAt.IsZero() {
		s.add(true, "session.started_at", formatTime(m.StartedAt), &anyShape)
	}
	if m.Turn != nil && *m.Turn < 0 {
		s.fail("session.turn", newFieldError("", "must not be negative"))
	}
	s.add(m.Turn != nil, "session.turn", m.Turn, &anyShape)
	s.add(m.Trace != Trace{}, "trace", &m.Trace, &anyShape)
	s.add(m.Tenant != Tenant{}, "tenant", &m.Tenant, &anyShape)
	if m.Actor.Kind != "" {
		_, err := actorKinds.check(strconv.Quote(string(m.Actor.Kind)))
		s.fail("actor.kind", err)
	}
	s.add(m.Actor != Actor{}, "actor", &m.Actor, &anyShape)
	s.add(m.Budgets != nil, "budgets", m.Budgets, &anyShape)
	if m.ContentHash != "" && !isContentHash(m.ContentHash) {
		s.fail("tool_call.content_hash", newFieldError("", "must be sha256: and 64 lower-case hex digits"))
	}
	s.add(m.ContentHash != "" && l == preToolLayout, "tool_call.content_hash", &m.ContentHash, &anyShape)
	s.add(m.Messages != nil && l != preModelLayout, "messages", m.Messages, &preModelLayout.target)
	s.addCaller(m)
	if len(m.ToolCallMembers) > 0 && l.hasTool() {
		s.addToolCallMembers(m.ToolCallMembers)
	}
	if len(m.Extensions) == 0 {
		return
	}
	for _, namespace := range slices.Sorted(maps.Keys(m.Extensions)) {
		if !isNamespace(namespace) {
			s.fail("extensions", newFieldError("", invalidNamespaceMessage))
			return
		}
		s.add(namespace != ownNamespace, "extensions."+namespace, m.Extensions[namespace], &anyShape)
	}
}

// addToolCallMembers adds members to tool_call. None may hide one that the contract defines.
func (s *fieldSet) addToolCallMembers(members map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		isDefined := slices.ContainsFunc([]string{"id", "name", "args", "content_hash"}, func(defined string) bool {
			return strings.EqualFold(defined, name)
		})
		if isDefined || !utf8.ValidString(name) {
			s.fail("tool_call", newFieldError("", "a key of ToolCallMembers must be valid UTF-8, and not id, name, args or content_hash"))
			return
		}
		s.add(true, "tool_call."+name, members[name], &anyShape)
	}
}

// addCaller replaces s.caller by a copy with what m says about the caller.
func (s *fieldSet) addCaller(m *Metadata) {
	extension, hasExtension := m.Extensions[ownNamespace]
	hasIdentity := m.Tenant != (Tenant{}) || m.Actor != (Actor{})
	hasDeployment := m.Environment != "" || m.Server != ""
	if !hasIdentity && !hasDeployment && !hasExtension && m.ToolAnnotations.IsZero() {
		return
	}
	s.caller = new(*s.caller)
	if hasExtension {
		encoded, err := encodeChecked(extension, s.limit)
		if err == nil {
			err = s.caller.readOwnExtension(encoded.text)
		}
		s.fail(ownExtensionField, err)
	}
	if !utf8.ValidString(m.Environment) || !utf8.ValidString(m.Server) {
		s.fail(ownExtensionField, newFieldError("", "the environment and the server must be valid UTF-8"))
	}
	s.caller.tenant = cmp.Or(m.Tenant, s.caller.tenant)
	s.caller.actor = cmp.Or(m.Actor, s.caller.actor)
	s.caller.Environment = cmp.Or(m.Environment, s.caller.Environment)
	s.caller.Server = cmp.Or(m.Server, s.caller.Server)
	s.caller.ToolAnnotations = cmp.Or(m.ToolAnnotations, s.caller.ToolAnnotations)
}

// getOptionalField returns an optional field, which is zero if e lacks it.
func (e *event) getOptionalField(name string) Value {
	for _, f := range e.optional {
		if f.name == name {
			return Value{f.text}
		}
	}
	return Value{}
}
