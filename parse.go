package interlock

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/interlock/interlock/internal/ijson"
)

// ParseContext reads a context in the wire form of the contract version that it
// names, such as another host sent it. Unknown fields are kept. Besides what
// the strict reading and section 4 reject, it rejects an unknown version, a
// target that differs from the field it mirrors, a key such as "Tool_Call", and
// more than 160 MiB. A failure is carried by the result, with as much of the
// envelope as could be read.
//
// A [Spec08] request has no agent, session or caller, and members with those
// names are ignored. Set them with [AgentContext.WithSession].
func ParseContext(wire []byte) AgentContext { return parseContext(wire, false, "") }

// ParseContextForAgent is [ParseContext] for a host that has authenticated the
// sender. In a valid [Spec01] context, a non-empty agentID replaces agent.id
// before the payloads are hashed; [AgentContext.WithSession] would hash them a
// second time. An invalid context or a [Spec08] request is read as by ParseContext.
func ParseContextForAgent(wire []byte, agentID string) AgentContext {
	return parseContext(wire, false, agentID)
}

// ParseContextWithCaller reads what [AgentContext.MarshalWithCaller] wrote. It
// trusts the caller that the text names, so use it only for your own storage.
func ParseContextWithCaller(stored []byte) AgentContext { return parseContext(stored, true, "") }

func parseContext(wire []byte, withCaller bool, agentID string) AgentContext {
	s := &snapshot{origin: &origin{contract: contract01}, layout: &layout{}, caller: noCaller, sequence: -1}
	if len(wire) > maxWireSize {
		return s.seal(prefixPath("$", ijson.TooLarge(maxWireSize)))
	}
	text := string(ijson.TrimBOM(wire))
	r := wireReader{fields: make([]field, 0, 16)}
	if err := ijson.CheckOutline(text, maxWireDepth, groups, r.add); err != nil {
		s.readEnvelopeLeniently(text)
		return s.seal(prefixPath("$", err))
	}
	if ijson.Kind(text) != '{' {
		r.err = newFieldError("$", "must be a JSON object")
	}
	r.readCore(&s.event)
	hasEnvelope := s.hasEnvelope || withCaller
	if hasEnvelope {
		r.readEnvelope(&s.event)
	} else {
		s.nonce = rand.Text()
		r.moveIgnoredFields(&s.event)
	}
	r.validateNames(&s.event)
	r.readAction(&s.event, hasEnvelope)
	if s.hasStrictRequests && !withCaller {
		r.validateOptionalFields(s.layout)
	}
	r.readCaller(&s.event)
	s.optional = slices.DeleteFunc(r.fields, func(f field) bool { return f.text == "" })
	if r.err == nil && s.hasEnvelope && agentID != "" {
		s.agentID = agentID
		r.err = s.validate()
	}
	return s.seal(r.err)
}

// A wireReader takes the required fields out of a context, leaving the
// optional ones. It reads on after an error and keeps the first.
type wireReader struct {
	fields []field
	err    error
}

func (r *wireReader) require(ok bool, name, remedy string) {
	if !ok && r.err == nil {
		r.err = newFieldError("$."+name, remedy)
	}
}

// add collects a member of the context, or of one of its groups.
func (r *wireReader) add(group, name, value string) {
	switch {
	case group != "":
		r.require(group != "extensions" || isNamespace(name), group, invalidNamespaceMessage)
		name = joinFieldName(group, name)
	case slices.Contains(groups, name) && ijson.Kind(value) == '{':
		return // its members are added
	case strings.Contains(name, "."):
		name = "." + name // it must not pass for a group's member
	}
	if count := len(r.fields); count == cap(r.fields) {
		r.fields = slices.Grow(r.fields, 3*count) // append takes smaller steps, which leave more garbage
	}
	r.fields = append(r.fields, field{name, value})
}

// moveIgnoredFields sets aside the members that e's contract does not define
// but that would have a meaning here, so that they have no effect.
func (r *wireReader) moveIgnoredFields(e *event) {
	for i, f := range r.fields {
		if f.text != "" && e.isHostOnly(f.name, e.layout) {
			e.ignored = cmp.Or(e.ignored, new([]field))
			*e.ignored = append(*e.ignored, f)
			r.fields[i].text = ""
		}
	}
}

// validateNames rejects a group that is not an object, and a case variant of a
// member that the contract defines.
func (r *wireReader) validateNames(e *event) {
	for _, f := range r.fields {
		if f.text == "" {
			continue
		}
		// Under an open contract, a group that the point lacks is an unknown member.
		if slices.Contains(groups, f.name) && (!e.isOpen || f.name == "extensions") {
			r.require(false, f.name, "must be a JSON object")
		}
		actionField := findCaseVariant(f.name)
		if actionField != "" && !e.isHostOnly(actionField, e.layout) {
			r.require(false, actionField, "a key differs from this name only by case; remove it, or correct its case")
		}
	}
}

// validateOptionalFields checks the types of the optional members that l's point defines.
func (r *wireReader) validateOptionalFields(l *layout) {
	for _, f := range r.fields {
		if f.text == "" || r.err != nil {
			continue
		}
		_, err := l.getOptionalShape(f.name).check(f.text)
		if err != nil {
			r.err = prefixPath("$."+f.name, err)
		}
	}
}

// actionFields identify the caller and the action.
var actionFields = []string{
	"interception_point", "target", "input", "messages", "response", "output", "actor", "tenant", "agent", "agent.id", "session", "session.id",
	"tool_call", "tool_call.name", "tool_call.args", "tool_result", "tool_result.value",
}

// findCaseVariant returns the action field that differs from name only by case. No
// interceptor would see it, but a host that reads with encoding/json would act on it.
func findCaseVariant(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return 'A' <= r && r <= 'Z' || r >= utf8.RuneSelf }) {
		return ""
	}
	if i := slices.IndexFunc(actionFields, func(f string) bool { return strings.EqualFold(f, name) }); i >= 0 {
		return actionFields[i]
	}
	return ""
}

// joinFieldName joins a group and a member, without allocating for the required ones.
func joinFieldName(group, member string) string {
	for _, name := range [...]string{
		"agent.id", "agent.framework", "session.id", "model.id",
		"tool_call.id", "tool_call.name", "tool_call.args", "tool_result.value", "tool_result.is_error",
	} {
		if len(name) == len(group)+1+len(member) && name[:len(group)] == group && name[len(group):] == "."+member {
			return name
		}
	}
	return group + "." + member
}

// take removes a required field and returns its JSON text, or "" if it is
// missing or has another shape.
func (r *wireReader) take(name string, expected *shape) string {
	i := slices.IndexFunc(r.fields, func(f field) bool { return f.name == name })
	if i < 0 {
		r.require(false, name, "is required; add it")
		return ""
	}
	value := r.fields[i].text
	r.fields[i].text = ""
	if _, err := expected.check(value); err != nil {
		r.require(false, name, "must be "+expected.description)
		return ""
	}
	return value
}

// takeString copies the string, so that a record does not keep the payload alive.
func (r *wireReader) takeString(name string) string {
	if literal := r.take(name, &text); literal != "" {
		return strings.Clone(ijson.Unquote(literal))
	}
	return ""
}

// readCore reads the members that every version has.
func (r *wireReader) readCore(e *event) {
	spec := r.takeString("spec")
	r.require(spec != "", "spec", "must name the contract's version, such as "+string(Spec01))
	contract, err := findContract(Spec(spec))
	e.contract = contract
	if r.err == nil {
		r.err = err
	}
	e.setPoint(r.takeString("interception_point"))
	r.require(e.point != "", "interception_point", "must be one of the eight points, such as pre_tool_call")
	e.setTimestamp(r.takeString("timestamp"))
	r.require(e.timestamp != "", "timestamp", "must be an RFC 3339 time in UTC, such as 2026-01-01T00:00:00.000Z")
}

// readEnvelope reads the sequence number, the agent and the session.
func (r *wireReader) readEnvelope(e *event) {
	sequence, err := strconv.ParseFloat(r.take("sequence", &number), 64)
	if err == nil && sequence >= 0 && sequence <= maxSafeInt && sequence == float64(int64(sequence)) {
		e.sequence = int64(sequence)
	}
	r.rejectNonObject("agent")
	r.rejectNonObject("session")
	e.agentID = r.takeString("agent.id")
	e.framework = r.takeString("agent.framework")
	e.sessionID = r.takeString("session.id")
	if !e.hasEnvelope { // the host stored what it knew, which may be nothing
		e.nonce = r.takeString("nonce")
		return
	}
	r.require(e.sequence >= 0, "sequence", "must be an integer from 0 to 2^53-1")
	if r.err == nil {
		r.err = e.validate()
	}
}

// rejectNonObject fails if the group is present, but add found no object there.
func (r *wireReader) rejectNonObject(group string) {
	r.require(!slices.ContainsFunc(r.fields, func(f field) bool { return f.name == group }), group, "must be a JSON object")
}

func (e *event) setPoint(name string) {
	if l := findLayout(Point(name)); l != nil {
		e.layout = l
	}
}

// setTimestamp ignores text unless e's contract accepts it as a time, so that
// nothing else reaches a record.
func (e *event) setTimestamp(text string) {
	parsed, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil {
		return
	}
	if e.hasStrictRequests {
		_, offset := parsed.Zone()
		// Unlike RFC 3339, time.Parse accepts a one-digit hour and a decimal comma.
		isRFC3339 := text[len("2006-01-02T15")] == ':' && !strings.Contains(text, ",")
		if offset != 0 || !isRFC3339 {
			return
		}
	}
	e.timestamp = text
}

// readAction reads the members of e's point. With hasTarget, the member
// "target" must repeat the one that it mirrors.
func (r *wireReader) readAction(e *event, hasTarget bool) {
	if e.hasModel() {
		e.modelID = r.takeString("model.id")
	}
	if e.hasTool() {
		e.callID = r.takeString("tool_call.id")
		e.toolName = r.takeString("tool_call.name")
	}
	if r.err == nil {
		r.err = e.validateCall()
	}
	if e.layout == postToolLayout {
		e.args.text = r.take("tool_call.args", &preToolLayout.target)
		e.isError = r.take("tool_result.is_error", &boolean) == "true"
	}
	e.target.text = r.take(e.targetField, &anyShape)
	if hasTarget {
		mirrored := e.target.text
		e.target.text = r.take("target", &anyShape)
		r.require(r.err != nil || sameValue(mirrored, e.target.text), "target", "differs from "+e.targetField+"; send the same value in both")
	}
	if r.err == nil {
		r.err = e.checkShape()
	}
}

// readCaller fills e.caller. The tenant and the actor stay among the optional
// fields too, which keeps their unknown members.
func (r *wireReader) readCaller(e *event) {
	parsed := caller{}
	found := false
	for i, f := range r.fields {
		if f.text == "" {
			continue
		}
		var err error
		switch f.name {
		case "tenant":
			err = ijson.Decode(f.text, &parsed.tenant)
		case "actor":
			err = ijson.Decode(f.text, &parsed.actor)
		case ownExtensionField:
			err = parsed.readOwnExtension(f.text)
			r.fields[i].text = ""
		default:
			continue
		}
		found = true
		if r.err == nil {
			r.err = prefixPath("$."+f.name, err)
		}
	}
	if found {
		e.caller = new(parsed)
	}
}

func sameValue(a, b string) bool {
	if a == b {
		return true
	}
	digestA, errA := hashCanonical(a)
	digestB, errB := hashCanonical(b)
	return errA == nil && errB == nil && bytes.Equal(digestA, digestB)
}

// hashCanonical returns the SHA-256 digest of the canonical form of text.
func hashCanonical(text string) ([]byte, error) {
	canonical, err := ijson.Canonicalize(text, ijson.Exact)
	if err != nil {
		return nil, err
	}
	defer canonical.Release()
	sha := sha256.New()
	canonical.WriteToHash(sha)
	return sha.Sum(nil), nil
}

// readEnvelopeLeniently reads what it can from text that failed the strict reading, so that
// the record of the denial names its session.
func (e *event) readEnvelopeLeniently(text string) {
	read := func(path string) string {
		value := strings.ToValidUTF8(Value{text}.Get(path).Str, "")
		return strings.Clone(truncateText(maskLongText(value, nil), maxMessageSize))
	}
	e.setPoint(read("interception_point"))
	e.contract, _ = findContract(Spec(read("spec")))
	e.setTimestamp(read("timestamp"))
	if !e.hasEnvelope {
		e.nonce = rand.Text()
		return
	}
	e.agentID, e.sessionID = read("agent.id"), read("session.id")
	if sequence, err := strconv.ParseUint(Value{text}.Get("sequence").Raw, 10, 53); err == nil {
		e.sequence = int64(sequence)
	}
}
