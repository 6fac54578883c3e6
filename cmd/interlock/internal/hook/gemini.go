package hook

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
)

var gemini = dialect{
	name:           "gemini",
	fields:         snakeCaseFields,
	preEvent:       "BeforeTool",
	postEvent:      "AfterTool",
	shellName:      "run_shell_command",
	mergesRewrite:  true,
	blockWithholds: true,
	findRoot:       newRootFinder("GEMINI_PROJECT_DIR"),
	splitMCPName:   splitQualifiedName,
	getResult:      getGeminiResult,
	encodeDenial:   encodeGeminiDenial,
	encodeProceed: func(_ *event, _ string, args interlock.Value) object {
		return nestOutput("BeforeTool", object{"tool_input": args})
	},
	encodeMasked:   func(masked interlock.Value) object { return encodeGeminiDenial(maskedPreamble + formatText(masked)) },
	encodeWithheld: func(_ *event, reason string) object { return encodeGeminiDenial(reason) },
	limitations: []string{
		"A masked result reaches the model as an error.",
		"If the hook is killed, the call runs, or the model receives the original result.",
		queueLimitation,
	},
}

func encodeGeminiDenial(reason string) object { return object{"decision": "deny", "reason": reason} }

// getGeminiResult omits returnDisplay, which only the user sees.
func getGeminiResult(response string) (result string, isError bool) {
	members := gjson.Parse(response).Map()
	result = cmp.Or(members["llmContent"].Raw, response)
	failure := members[errorField]
	if failure.Type == gjson.Null {
		return result, false
	}
	return "[" + result + "," + cmp.Or(failure.Get("message").Raw, failure.Raw) + "]", true
}
