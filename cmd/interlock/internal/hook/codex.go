package hook

import (
	"bufio"
	"io"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
)

var codex = dialect{
	name:           "codex",
	fields:         snakeCaseFields,
	preEvent:       preToolUse,
	postEvent:      postToolUse,
	shellName:      "Bash",
	blockWithholds: true,
	findRoot:       readTranscriptRoot,
	splitMCPName:   splitCodexName,
	listToolNames:  listCodexToolNames,
	getResult:      getCompleteResult,
	encodeDenial:   encodeNestedDenial,
	encodeProceed: func(_ *event, _ string, args interlock.Value) object {
		// Codex ignores a rewrite without "allow", which does not skip its prompts.
		return nestOutput(preToolUse, object{"permissionDecision": "allow", "updatedInput": args})
	},
	encodeMasked: func(masked interlock.Value) object {
		return object{"decision": "block", "reason": maskedPreamble + formatText(masked)}
	},
	encodeWithheld: func(_ *event, reason string) object { return object{"decision": "block", "reason": reason} },
	limitations: []string{
		"A hook that you have not trusted in /hooks is skipped silently.",
		"The output that the model receives while a command is still running cannot be masked, " +
			"and its input to a running command, such as an interactive shell, is not evaluated.",
		queueLimitation,
	},
}

const queueLimitation = `The host cannot ask about a call, so "ask" blocks it until you run "interlock approvals approve".`

// maxTranscriptHeaderSize bounds the first line of a transcript, which includes the instructions.
const maxTranscriptHeaderSize = 1 << 20

// readTranscriptRoot returns the directory in which the session started, from the
// first line of its transcript. The model chooses the working directory of both
// the event and the hook process.
func readTranscriptRoot(e *event) string {
	file, err := os.Open(e.getString("transcript_path"))
	if err != nil {
		return "" // an ephemeral session has no transcript
	}
	defer func() { _ = file.Close() }()
	line, _ := bufio.NewReader(io.LimitReader(file, maxTranscriptHeaderSize)).ReadString('\n') // a part may have the member
	root := gjson.Get(line, "payload.cwd").Str
	if gjson.Get(line, "type").Str != "session_meta" || !filepath.IsAbs(root) {
		return ""
	}
	return root
}
