package mcpcall

import (
	"iter"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

// A handle is an identifier of the protocol that the other side must echo or
// match, such as a cursor, a task id or the id of a tool use. Handles look like
// secrets, and once masked they would be useless and equal to one another.

// MetaRelatedTask is the key in _meta of the task that a message belongs to.
const MetaRelatedTask = "io.modelcontextprotocol/related-task"

// HideHandles returns payload, which is JSON params or a result, with blank
// handles. members yields payload's members as substrings of it.
func HideHandles(payload string, members iter.Seq2[string, string]) string {
	editor := ijson.NewEditor(payload)
	visitHandles(members, "", "", func(_, value string) {
		if ijson.IsString(value) {
			editor.Set(value, `""`)
		}
	})
	return editor.Apply()
}

// RestoreHandles returns the checked payload rewritten with the handles of
// original, and with its keys of inputRequests and inputResponses.
func RestoreHandles(original, rewritten string) string {
	for key, inputs := range ijson.Members(original) {
		if key == "inputRequests" || key == "inputResponses" {
			rewrittenInputs := getMember(rewritten, key)
			rewritten = ijson.Replace(rewritten, rewrittenInputs, restoreKeys(inputs, rewrittenInputs))
		}
	}
	handles := map[string]string{}
	visitHandles(ijson.Members(original), "", "", func(path, value string) {
		if ijson.IsString(value) {
			handles[path] = value
		}
	})
	if len(handles) == 0 {
		return rewritten
	}
	editor := ijson.NewEditor(rewritten)
	visitHandles(ijson.Members(rewritten), "", "", func(path, value string) {
		if handles[path] != "" {
			editor.Set(value, handles[path])
		}
	})
	return editor.Apply()
}

// RestoreResponseHandles is [RestoreHandles] for the value of inputResponses.
func RestoreResponseHandles(original, rewritten string) string {
	const start = `{"inputResponses":`
	restored := RestoreHandles(start+original+"}", start+rewritten+"}")
	return restored[len(start) : len(restored)-1]
}

// restoreKeys returns the object rewritten with the keys of original in place of its masked keys.
func restoreKeys(original, rewritten string) string {
	var members []string
	hasMaskedKey := false
	for _, pair := range pairMembers(original, rewritten) {
		hasMaskedKey = hasMaskedKey || pair.originalKey != pair.rewrittenKey
		members = append(members, ijson.Quote(pair.originalKey)+":"+pair.rewritten)
	}
	if !hasMaskedKey {
		return rewritten
	}
	return "{" + strings.Join(members, ",") + "}"
}

// visitHandles calls visit with a unique path and the raw value of each handle in
// an object. parentKey is the object's key, or "" for params and results. A
// tool's own data may use the same keys, and is not visited.
func visitHandles(members iter.Seq2[string, string], parentKey, path string, visit func(path, value string)) {
	isPayload := parentKey == ""
	for key, value := range members {
		switch key {
		case "progressToken", "requestState", "taskId", "nextCursor", "cursor", "requestId", "elicitationId",
			"io.modelcontextprotocol/subscriptionId":
			visit(path+"."+key, value)
		case "taskIds":
			if parentKey == "notifications" { // of a subscription
				visitElements(value, path+"."+key, visit)
			}
		case "_meta", "task", "notifications", MetaRelatedTask:
			if isPayload || parentKey == "_meta" && key == MetaRelatedTask {
				visitHandles(ijson.Members(value), key, path+"."+key, visit)
			}
		case "tasks":
			if isPayload {
				visitElements(value, path+"."+key, func(path, task string) { visitHandles(ijson.Members(task), key, path, visit) })
			}
		case "messages": // of a sampling request
			if isPayload {
				visitElements(value, path+"."+key, func(path, message string) { visitToolUseIDs(getMember(message, "content"), path, visit) })
			}
		case "role": // of a sampling result
			if isPayload {
				visitToolUseIDs(findMember(members, "content"), path+".content", visit)
			}
		case "inputRequests", "inputResponses":
			if path != "" {
				continue
			}
			for id, input := range ijson.Members(value) {
				if key == "inputRequests" {
					input = getMember(input, "params")
				}
				visitHandles(ijson.Members(input), "", "."+key+"."+strconv.Quote(id), visit)
			}
		}
	}
}

func visitElements(array, path string, visit func(path, element string)) {
	index := 0
	for element := range ijson.Elements(array) {
		visit(path+"."+strconv.Itoa(index), element)
		index++
	}
}

// visitToolUseIDs visits the ids that link tool uses to their results in the
// content of a sampling message, which is one block or an array of blocks.
func visitToolUseIDs(content, path string, visit func(path, value string)) {
	visitBlock := func(path, block string) {
		id := ""
		switch ijson.Unquote(getMember(block, "type")) {
		case "tool_use":
			id = getMember(block, "id")
		case "tool_result":
			id = getMember(block, "toolUseId")
		}
		if id != "" {
			visit(path, id)
		}
	}
	visitBlock(path+".0", content)
	visitElements(content, path, visitBlock)
}
