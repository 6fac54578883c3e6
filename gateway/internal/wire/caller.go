package wire

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
)

// The headers that describe the caller of an Agent Hooks 0.8 request, whose
// body does not. Values are percent-encoded UTF-8.
const (
	SessionHeader     = "Interlock-Session"
	FrameworkHeader   = "Interlock-Framework"
	TenantHeader      = "Interlock-Tenant"
	ActorHeader       = "Interlock-Actor"
	ActorKindHeader   = "Interlock-Actor-Kind"
	EnvironmentHeader = "Interlock-Environment"
	ServerHeader      = "Interlock-Server"
	AnnotationsHeader = "Interlock-Tool-Annotations" // a JSON object
	DepthHeader       = "Interlock-Depth"
	ParentCallHeader  = "Interlock-Parent-Call"
	LabelsHeader      = "Interlock-Labels" // a comma-separated list
)

// CallerHeaders lists every header that [ParseCaller] reads. It must not be modified.
var CallerHeaders = []string{
	SessionHeader, FrameworkHeader, TenantHeader, ActorHeader, ActorKindHeader,
	EnvironmentHeader, ServerHeader, AnnotationsHeader, DepthHeader, ParentCallHeader, LabelsHeader,
}

// UsesCallerHeaders reports whether the wire form of c lacks its caller.
func UsesCallerHeaders(c interlock.AgentContext) bool { return c.Spec() == interlock.Spec08 }

// FormatCaller returns the headers that describe the caller of c, or nil if its wire form does.
func FormatCaller(c interlock.AgentContext) http.Header {
	if !UsesCallerHeaders(c) {
		return nil
	}
	header := http.Header{}
	addValue := func(name, value string) {
		if value != "" {
			header.Add(name, url.PathEscape(value))
		}
	}
	provenance := c.Provenance()
	addValue(SessionHeader, c.SessionID())
	addValue(FrameworkHeader, c.Get("agent.framework").Str)
	addValue(TenantHeader, c.TenantID())
	addValue(ActorHeader, c.ActorID())
	addValue(ActorKindHeader, string(c.Actor().Kind))
	addValue(EnvironmentHeader, c.Environment())
	addValue(ServerHeader, c.Server())
	if !c.ToolAnnotations().IsZero() {
		annotations, _ := json.Marshal(c.ToolAnnotations()) // booleans always encode
		addValue(AnnotationsHeader, string(annotations))
	}
	addValue(ParentCallHeader, provenance.ParentCallID)
	if provenance.Depth != 0 {
		addValue(DepthHeader, strconv.Itoa(provenance.Depth))
	}
	for _, label := range provenance.Labels {
		addValue(LabelsHeader, label)
	}
	return header
}

// ParseCaller is the inverse of [FormatCaller]. The field for an absent header
// is zero. The error names the invalid header, and does not quote its value.
func ParseCaller(header http.Header) (interlock.Session, interlock.Provenance, error) {
	reader := headerReader{header: header}
	session := interlock.Session{
		ID:        reader.readString(SessionHeader),
		Framework: reader.readString(FrameworkHeader),
		Metadata: interlock.Metadata{
			Tenant:          interlock.Tenant{ID: reader.readString(TenantHeader)},
			Actor:           interlock.Actor{ID: reader.readString(ActorHeader), Kind: interlock.ActorKind(reader.readString(ActorKindHeader))},
			Environment:     reader.readString(EnvironmentHeader),
			Server:          reader.readString(ServerHeader),
			ToolAnnotations: reader.readAnnotations(AnnotationsHeader),
		},
	}
	provenance := interlock.Provenance{
		Depth:        reader.readCount(DepthHeader),
		ParentCallID: reader.readString(ParentCallHeader),
		Labels:       reader.readList(LabelsHeader),
	}
	return session, provenance, reader.err
}

// A headerReader decodes headers, and keeps the first error.
type headerReader struct {
	header http.Header
	err    error
}

func (r *headerReader) setError(name, requirement string) {
	if r.err == nil {
		r.err = fmt.Errorf("the header %s must %s", name, requirement)
	}
}

func (r *headerReader) decodeValue(name, encoded string) string {
	value, err := url.PathUnescape(encoded)
	if err != nil || !utf8.ValidString(value) {
		r.setError(name, "be percent-encoded UTF-8")
		return ""
	}
	return value
}

func (r *headerReader) readString(name string) string {
	values := r.header[name]
	if len(values) == 0 {
		return ""
	}
	if len(values) > 1 {
		r.setError(name, "not be repeated")
	}
	return r.decodeValue(name, values[0])
}

func (r *headerReader) readAnnotations(name string) (annotations interlock.ToolAnnotations) {
	text := r.readString(name)
	if text == "" {
		return annotations
	}
	if ijson.Check(text, ijson.MaxDepth) != nil || ijson.Decode(text, &annotations) != nil {
		r.setError(name, "be a JSON object whose hints are booleans")
	}
	return annotations
}

func (r *headerReader) readCount(name string) int {
	text := r.readString(name)
	if text == "" {
		return 0
	}
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		r.setError(name, "be an integer from 0 to 2147483647")
		return 0
	}
	return int(count)
}

func (r *headerReader) readList(name string) (elements []string) {
	for _, line := range r.header[name] {
		for element := range strings.SplitSeq(line, ",") {
			element = strings.Trim(element, " \t")
			if element != "" {
				elements = append(elements, r.decodeValue(name, element))
			}
		}
	}
	return elements
}
