package interceptors

import (
	"context"
	"slices"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/internal/ijson"
)

// maskMessages masks a model request. If m does not mask at that point, it
// still masks restored kinds in the model's own messages, since a host stores
// restored arguments and output in its history.
func (m *Masking) maskMessages(ctx context.Context, c interlock.AgentContext) interlock.Verdict {
	masksRequests := slices.Contains(m.points, interlock.PreModelCall)
	if !masksRequests && m.vault == nil {
		return interlock.Allow()
	}
	text := c.Target().String()
	matches := m.detector.scanner.FindJSONMatches(text)
	if len(matches) > 0 {
		filter := messageFilter{masking: m, text: text, remaining: matches, selected: matches[:0], masksRequests: masksRequests}
		for message := range ijson.Elements(text) {
			filter.visitMessage(message)
		}
		matches = filter.selected
	}
	return m.maskJSONMatches(ctx, c, "$target", text, matches)
}

// A maskScope is which matches are masked in a part of a model request.
type maskScope uint8

const (
	maskNone     maskScope = iota // the provider verifies or decodes the part
	maskRestored                  // only restored kinds
	maskAll
)

// maxEnvelopeDepth is the nesting below which a message has no provider-defined members.
const maxEnvelopeDepth = 8

// A messageFilter selects the matches to mask, in one pass over the messages of a request.
type messageFilter struct {
	masking       *Masking
	masksRequests bool
	text          string
	remaining     []detect.Match // those after the current position
	selected      []detect.Match
	isAssistant   bool // the current message is the model's
}

func (f *messageFilter) visitMessage(message string) {
	role := getStringMember(message, "role")
	f.isAssistant = role == "assistant" || role == "model"
	switch {
	case f.masksRequests:
		f.visitValue(message, maskAll, 0)
	case f.isAssistant:
		f.visitValue(message, maskRestored, 0)
	default:
		f.selectMatches(ijson.Offset(f.text, message)+len(message), maskNone)
	}
}

// visitValue consumes the matches in value, a substring of f.text.
func (f *messageFilter) visitValue(value string, scope maskScope, depth int) {
	start := ijson.Offset(f.text, value)
	end := start + len(value)
	if len(f.remaining) == 0 || f.remaining[0].Start >= end {
		return
	}
	switch kind := ijson.Kind(value); {
	case scope == maskNone, depth > maxEnvelopeDepth:
	case kind == '"' && isMediaURL(value):
		scope = maskNone
	case kind == '[':
		for element := range ijson.Elements(value) {
			f.visitValue(element, scope, depth+1)
		}
	case kind == '{':
		f.visitObject(value, scope, depth)
	}
	f.selectMatches(end, scope)
}

func (f *messageFilter) visitObject(object string, scope maskScope, depth int) {
	partType := getStringMember(object, "type")
	if f.isAssistant && isSignedReasoning(object, partType) {
		f.selectMatches(ijson.Offset(f.text, object)+len(object), maskNone)
		return
	}
	for key, member := range ijson.Members(object) {
		f.selectMatches(ijson.Offset(f.text, member), scope) // those in the key
		switch {
		case isOpaqueMember(partType, key, member):
			f.visitValue(member, maskNone, depth+1)
		case f.isAssistant && slices.Contains(argumentKeys, key):
			// The model wrote them, so only a restored value is unknown to it.
			f.selectMatches(ijson.Offset(f.text, member)+len(member), maskRestored)
		case f.isAssistant && slices.Contains(signatureKeys, key):
			f.visitValue(member, maskNone, depth+1)
		default:
			f.visitValue(member, scope, depth+1)
		}
	}
}

// selectMatches consumes the matches that start before end, and retains those in scope.
func (f *messageFilter) selectMatches(end int, scope maskScope) {
	for len(f.remaining) > 0 && f.remaining[0].Start < end {
		match := f.remaining[0]
		f.remaining = f.remaining[1:]
		if scope == maskAll || scope == maskRestored && f.masking.isRestored(match.Kind()) {
			f.selected = append(f.selected, match)
		}
	}
}

var (
	// argumentKeys hold the arguments of a tool call in the providers' formats.
	argumentKeys = []string{"arguments", "args", "input", "action", "operation"}
	// signatureKeys hold what the provider issued with a response and verifies.
	signatureKeys = []string{"id", "signature", "thought_signature", "thoughtSignature", "encrypted_index"}
)

// isSignedReasoning reports whether the provider rejects part if its text changes.
func isSignedReasoning(part, partType string) bool {
	isReasoning := partType == "thinking" || strings.HasPrefix(partType, "reasoning")
	return partType == "redacted_thinking" || isReasoning && getStringMember(part, "signature") != ""
}

// isOpaqueMember reports whether the member key of a part is not text for the
// model: a call id, a URL that the provider downloads, or encoded data.
func isOpaqueMember(partType, key, member string) bool {
	const minEncodedSize = 256
	switch key {
	case "call_id", "tool_call_id", "tool_use_id":
		return ijson.Kind(member) == '"'
	case "encrypted_content":
		return ijson.Kind(member) == '"' && partType != ""
	case "image_url", "file_url":
		return partType == "image_url" || strings.HasPrefix(partType, "input_") || partType == "computer_screenshot"
	case "source":
		return (partType == "image" || partType == "document") && getStringMember(member, "type") == "url"
	case "data", "file_data", "result":
		return len(member) >= minEncodedSize && ijson.Kind(member) == '"' && isBase64(member[1:len(member)-1])
	}
	return false
}

// isMediaURL reports whether the JSON string literal is a base64 data URL.
func isMediaURL(literal string) bool {
	if !strings.HasPrefix(literal, `"data:`) {
		return false
	}
	mediaType, data, found := strings.Cut(literal[:len(literal)-1], ";base64,")
	return found && !strings.ContainsAny(mediaType, " @") && isBase64(data)
}

// isBase64 reports whether the content of a JSON string literal is standard base64.
func isBase64(content string) bool {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	return strings.TrimLeft(strings.TrimRight(ijson.Unescape(content), "="), alphabet) == ""
}

// getStringMember returns the string that object has under key, or "".
func getStringMember(object, key string) string {
	for name, member := range ijson.Members(object) {
		if name == key && ijson.Kind(member) == '"' {
			return ijson.Unquote(member)
		}
	}
	return ""
}
