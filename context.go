package interlock

import (
	"crypto/sha256"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/ijson"
)

// An AgentContext is what interceptors evaluate: one event in an agent session
// (section 4). It is immutable, cheap to copy and safe to share.
//
// Get one from a [Builder] or [ParseContext]. One that could not be built
// carries its error, and [Emitter.Emit] turns that into a recorded denial; so
// it does with the zero AgentContext.
type AgentContext struct{ s *snapshot }

type snapshot struct {
	event
	// The wire form is assembled only on demand: complete, and with null in
	// place of the payloads so that reading a small field copies none.
	wire, envelope atomic.Pointer[string]
	// replaced is the latest valid result of Replace. An interceptor that evaluates
	// its own rewrite returns that target, which the emitter then need not hash again.
	replaced atomic.Pointer[snapshot]
}

// An event is a context's content, in the parts that the emitter needs.
type event struct {
	*origin
	*layout
	caller          *caller
	sequence        int64
	timestamp       string
	callID          string
	toolName        string
	modelID         string
	target          Value
	args            Value             // at post_tool_call; at pre_tool_call they are the target
	ignored         *[]field          // nil unless from the wire; kept only to be written back, see contract.isHostOnly
	optional        []field           // sections 4.5 and 4.6
	validateRewrite func(Value) error // see Constrain
	isError         bool

	targetHasExtra bool // it holds members that the identity's mirror leaves out
	portable       bool // digest is also the jcs-sha256 identity
	digest         [sha256.Size]byte
	err            error
}

var emptySnapshot = &snapshot{
	origin:   &origin{contract: contract01},
	layout:   &layout{},
	caller:   noCaller,
	sequence: -1,
	err:      errors.New("the context is empty; make one with a Builder or ParseContext"),
}

func (c AgentContext) data() *snapshot {
	if c.s == nil {
		return emptySnapshot
	}
	return c.s
}

// clone returns a copy to be changed before anyone else sees it.
func (c AgentContext) clone() *snapshot { return &snapshot{event: c.data().event} }

// seal finishes s: it checks the payloads and hashes them in one pass, and
// keeps err, or its own failure, in place of them.
func (s *snapshot) seal(err error) AgentContext {
	if err == nil {
		s.digest, s.portable, err = s.hash(ijson.Exact)
	}
	s.discardPayloads(err)
	return AgentContext{s}
}

// discardPayloads puts err, if there is one, in place of the payloads.
func (s *snapshot) discardPayloads(err error) {
	if err != nil {
		s.err, s.target, s.args = err, Value{}, Value{}
	}
}

// Err reports why c could not be built: the JSON path and the remedy.
func (c AgentContext) Err() error { return c.data().err }

// Point returns where in the agent's loop c was built.
func (c AgentContext) Point() Point { return c.data().point }

// AgentID returns the agent's identifier.
func (c AgentContext) AgentID() string { return c.data().agentID }

// SessionID returns the agent session's identifier.
func (c AgentContext) SessionID() string { return c.data().sessionID }

// Sequence returns c's position in its agent session, or -1 if it is unknown,
// as it is for a [Spec08] request from the wire.
func (c AgentContext) Sequence() int64 { return c.data().sequence }

// ToolName returns the tool's name, or "" at points that have no tool call.
func (c AgentContext) ToolName() string { return c.data().toolName }

// CallID returns the tool call's id, or "" at points that have no tool call.
func (c AgentContext) CallID() string { return c.data().callID }

// Target returns what the action will consume or has produced.
func (c AgentContext) Target() Value { return c.data().target }

// Args returns the tool call's arguments, both before and after the call.
func (c AgentContext) Args() Value {
	s := c.data()
	if s.layout == preToolLayout {
		return s.target
	}
	return s.args
}

// Get returns what a gjson path addresses in the wire form, such as
// "tool_call.args.limit" or "actor.id". It reads the form of
// [AgentContext.MarshalWithCaller], so a path means the same in every version.
func (c AgentContext) Get(path string) gjson.Result {
	s := c.data()
	if s.err != nil {
		return gjson.Result{}
	}
	for _, payload := range [...]field{{"target", s.target.text}, {s.targetField, s.target.text}, {"tool_call.args", s.args.text}} {
		rest, ok := strings.CutPrefix(path, payload.name)
		switch {
		case !ok || payload.text == "":
		case rest == "":
			return gjson.Parse(payload.text)
		case rest[0] == '.':
			return Value{payload.text}.Get(rest[1:])
		}
	}
	mayReachPayload := path == "tool_call" || path == "tool_result" || strings.ContainsAny(path, `*?#@|\{[!`)
	return gjson.Get(s.wireText(mayReachPayload), path)
}

// MarshalJSON returns the wire form, or the error of a context that has none.
func (c AgentContext) MarshalJSON() ([]byte, error) {
	s := c.data()
	if s.err != nil {
		return nil, s.err
	}
	return appendFields(nil, s.listWireFields()), nil
}

// MarshalWithCaller returns the wire form with the agent, the session and the
// caller, which under [Spec08] only the host knows. It is for storing a context;
// [ParseContextWithCaller] reads it. Under [Spec01] it is the wire form.
func (c AgentContext) MarshalWithCaller() ([]byte, error) {
	s := c.data()
	if s.err != nil {
		return nil, s.err
	}
	return appendFields(nil, s.listFields(true)), nil
}

// Replace returns c with the part of its target at path replaced by value, as
// a [Transform] would leave it. A failure is carried by the result.
func (c AgentContext) Replace(path string, value any) AgentContext {
	if c.Err() != nil {
		return c
	}
	var rewrite *Rewrite
	if text, ok := value.(ijson.Text); ok && path == "$target" && c.s.layout == preToolLayout {
		rewrite = &Rewrite{Path: path, Value: Value{string(text)}} // seal checks it, and nothing reads it before
	} else {
		rewrite = Transform(path, value).Transform
	}
	rewritten, failure := c.applyRewrite(rewrite, maxWireSize)
	if failure != nil {
		return c.clone().seal(errors.New(failure.Message))
	}
	c.s.replaced.Store(rewritten.s)
	return rewritten
}

// Constrain returns c with a check on its rewrites, for a host whose action
// cannot take just any target. A transform whose result makes validate fail is
// [ErrTransformInvalid], with the error's text, which must be free of payload.
// A nil validate changes nothing.
func (c AgentContext) Constrain(validate func(target Value) error) AgentContext {
	if validate == nil {
		return c
	}
	s := c.clone()
	s.validateRewrite = validate
	return AgentContext{s}
}

// applyRewrite returns a valid context c with r applied, or the deny for a
// rewrite that is invalid or makes the target larger than limit bytes.
func (c AgentContext) applyRewrite(r *Rewrite, limit int) (AgentContext, *Verdict) {
	path, failure := r.parsePath(c.data().contract)
	if failure != nil {
		return c, failure
	}
	s := c.clone()
	if !s.isRewritable() {
		return c, hostDeny(s.forbiddenTransform, "nothing can be rewritten at "+string(s.point))
	}
	err := prefixPath("transform.value", r.encodeErr)
	if err == nil {
		s.target.text, err = ijson.Splice(s.target.text, path, r.Value.orNull().text)
	}
	if err == nil && len(s.target.text) > limit {
		err = prefixPath("$target", ijson.TooLarge(limit))
	}
	if err != nil {
		return c, hostDeny(ErrTransformInvalid, err.Error())
	}
	replaced := c.s.replaced.Load()
	if replaced != nil && replaced.target == s.target {
		return AgentContext{replaced}, nil
	}
	rewritten := s.seal(s.checkShape())
	err = s.err
	if err == nil && s.validateRewrite != nil {
		err = prefixPath("$target", s.validateRewrite(s.target))
	}
	if err != nil {
		return c, hostDeny(ErrTransformInvalid, err.Error())
	}
	return rewritten, nil
}

// checkShape holds a target that is known to be JSON to its point's shape.
func (e *event) checkShape() (err error) {
	e.targetHasExtra, err = e.getTargetShape(e.contract).check(e.target.text)
	if err != nil {
		return prefixPath("$."+e.targetField, err)
	}
	return nil
}
