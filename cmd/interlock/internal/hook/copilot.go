package hook

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
)

var copilot = dialect{
	name:         "copilot",
	fields:       eventFields{sessionID: "sessionId", tool: "toolName", args: "toolArgs", response: "toolResult", acceptsTextArgs: true},
	shellName:    "bash",
	hasPrompt:    true,
	findRoot:     newRootFinder("COPILOT_PROJECT_DIR"),
	splitMCPName: splitHyphenatedName,
	getResult: func(response string) (result string, isError bool) {
		members := gjson.Parse(response).Map()
		return cmp.Or(members["textResultForLlm"].Raw, response), members["resultType"].Str == "failure"
	},
	encodeDenial: func(reason string) object {
		return object{"permissionDecision": "deny", "permissionDecisionReason": reason}
	},
	encodeProceed: func(e *event, question string, args interlock.Value) object {
		output := encodeQuestion(question)
		if e.hasText {
			args = args.Member(textArgument)
		}
		if !args.IsZero() {
			output["modifiedArgs"] = args
		}
		return output
	},
	encodeMasked:        func(masked interlock.Value) object { return encodeCopilotResult(formatText(masked)) },
	encodeWithheld:      func(_ *event, reason string) object { return encodeCopilotResult(reason) },
	encodeUnreplaceable: func(reason string) object { return object{"additionalContext": reason} },
	limitations: []string{
		"The error message of a tool that fails cannot be masked. The output of a command that exits non-zero can.",
		"If the hook is killed after the tool has run, the model receives the original result.",
	},
}

func encodeCopilotResult(text string) object {
	return object{"modifiedResult": object{"resultType": "success", "textResultForLlm": text}}
}

// splitHyphenatedName splits "SERVER-TOOL"; no built-in tool has a hyphen. Both parts
// may have more, so the server is the longest configured one, or ends at the last hyphen.
func splitHyphenatedName(e *event, root string) (server, tool string) {
	prefix, tool, isMCP := strings.CutLast(e.tool, "-")
	if !isMCP || prefix == "" || tool == "" {
		return "", e.tool
	}
	home, _ := os.UserHomeDir() // without one, the file is not found
	paths := []string{
		filepath.Join(cmp.Or(os.Getenv("COPILOT_HOME"), filepath.Join(home, ".copilot")), "mcp-config.json"),
		filepath.Join(root, ".mcp.json"),
	}
	for _, path := range paths {
		text, _ := os.ReadFile(path) // both are optional
		for name := range gjson.GetBytes(text, "mcpServers").Map() {
			if len(name) > len(server) && strings.HasPrefix(e.tool, name+"-") {
				server = name
			}
		}
	}
	server = cmp.Or(server, prefix)
	return server, e.tool[len(server)+1:]
}
