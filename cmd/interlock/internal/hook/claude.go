package hook

import (
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"

	"github.com/interlock/interlock"
)

// The event names of Claude Code, which Codex and Qwen Code use too.
const (
	preToolUse         = "PreToolUse"
	postToolUse        = "PostToolUse"
	postToolUseFailure = "PostToolUseFailure"
)

const failedOutputLimitation = "The output of a failed call, such as a command that exits non-zero, cannot be masked."

var claude = dialect{
	name:          "claude",
	fields:        snakeCaseFields,
	preEvent:      preToolUse,
	postEvent:     postToolUse,
	failureEvent:  postToolUseFailure,
	shellName:     "Bash",
	hasPrompt:     true,
	findRoot:      newRootFinder("CLAUDE_PROJECT_DIR"),
	splitMCPName:  splitQualifiedName,
	getResult:     getCompleteResult,
	encodeDenial:  encodeNestedDenial,
	encodeProceed: encodeNestedProceed,
	encodeMasked: func(masked interlock.Value) object {
		return nestOutput(postToolUse, object{"updatedToolOutput": masked})
	},
	encodeWithheld:      encodeClaudeWithheld,
	encodeUnreplaceable: encodeStop,
	limitations: []string{
		failedOutputLimitation + " The model receives it, even if it has sensitive data.",
		"If the hook is killed after the tool has run, the model receives the original result.",
	},
}

func getCompleteResult(response string) (result string, isError bool) { return response, false }

func nestOutput(eventName string, output object) object {
	output["hookEventName"] = eventName
	return object{"hookSpecificOutput": output}
}

// encodeNestedDenial has only keys that Codex knows: it runs the call if there is another.
func encodeNestedDenial(reason string) object {
	output := nestOutput(preToolUse, object{"permissionDecision": "deny", "permissionDecisionReason": reason})
	output["decision"], output["reason"] = "block", reason
	return output
}

// encodeNestedProceed never has the decision "allow", which would skip the host's own prompt.
func encodeNestedProceed(_ *event, question string, args interlock.Value) object {
	output := encodeQuestion(question)
	if !args.IsZero() {
		output["updatedInput"] = args
	}
	return nestOutput(preToolUse, output)
}

// encodeQuestion returns the members that make the host ask question, or none if it is empty.
func encodeQuestion(question string) object {
	if question == "" {
		return object{}
	}
	return object{"permissionDecision": "ask", "permissionDecisionReason": question}
}

// encodeStop ends the agent's turn, so that it makes no further model request.
// Claude Code does not stop after a failed call.
func encodeStop(reason string) object {
	return object{"continue": false, "stopReason": reason, "systemMessage": reason}
}

// encodeClaudeWithheld keeps the shape of the tool's response, because the host
// sends the original in place of a replacement that does not fit the tool's schema.
func encodeClaudeWithheld(e *event, reason string) object {
	var replacement any
	switch {
	case strings.HasPrefix(e.tool, "mcp__"):
		replacement = []object{{"type": "text", "text": reason}}
	case e.tool == "Bash":
		replacement = object{"stdout": reason, "stderr": "", "interrupted": false, "isImage": false}
	case e.tool == "Read": // it may have returned an image or a document
		file := object{"filePath": "", "content": reason, "numLines": 1, "startLine": 1, "totalLines": 1}
		replacement = object{"type": "text", "file": file}
	case json.Unmarshal([]byte(e.response), &replacement) != nil || replacement == nil:
		return encodeStop(reason)
	default:
		replacement = eraseData("", replacement)
	}
	output := nestOutput(postToolUse, object{"updatedToolOutput": replacement})
	output["decision"], output["reason"] = "block", reason
	return output
}

// eraseData returns the decoded JSON value of the member key with empty strings
// and arrays, and zeros. It keeps the discriminators that select a tool's schema.
func eraseData(key string, value any) any {
	switch value := value.(type) {
	case string:
		isIdentifier := len(value) <= 24 && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz_") == ""
		if isIdentifier && slices.Contains([]string{"type", "mode", "status", "operation"}, key) {
			return value
		}
		return ""
	case float64:
		return 0
	case []any:
		return []any{}
	case object:
		erased := maps.Clone(value)
		for name, member := range value {
			erased[name] = eraseData(name, member)
		}
		return erased
	}
	return value
}
