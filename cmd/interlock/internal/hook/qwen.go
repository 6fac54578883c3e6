package hook

import "github.com/interlock/interlock"

var qwen = dialect{
	name:          "qwen",
	fields:        snakeCaseFields,
	preEvent:      preToolUse,
	postEvent:     postToolUse,
	failureEvent:  postToolUseFailure,
	shellName:     "run_shell_command",
	hasPrompt:     true,
	findRoot:      newRootFinder("QWEN_PROJECT_DIR"),
	splitMCPName:  splitQualifiedName,
	getResult:     getGeminiResult,
	encodeDenial:  encodeNestedDenial,
	encodeProceed: encodeNestedProceed,
	encodeMasked: func(masked interlock.Value) object {
		return encodeQwenResult(formatText(masked))
	},
	encodeWithheld:      func(_ *event, reason string) object { return encodeQwenResult(reason) },
	encodeUnreplaceable: encodeStop,
	limitations: []string{
		failedOutputLimitation + " If it has sensitive data, the hook stops the agent, and the output stays in the conversation.",
		"If the hook is killed after the tool has run, the model receives the original result.",
	},
}

func encodeQwenResult(text string) object {
	return nestOutput(postToolUse, object{"updatedToolOutput": object{"llmContent": text}})
}
