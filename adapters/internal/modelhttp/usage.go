package modelhttp

import (
	"strings"

	"github.com/interlock/interlock"
)

const (
	bytesPerToken = 4
	// attachmentSize is the size in bytes of the text that an inline image, sound or file counts as.
	attachmentSize = 1000 * bytesPerToken
)

// getUsage returns the usage that the provider reported. If it reported none, as in a Chat
// Completions stream without include_usage, it is estimated, so that a token limit still applies.
func (r *Response) getUsage() interlock.Usage {
	if r.Usage != (interlock.Usage{}) {
		return r.Usage
	}
	promptSize := measureText(r.Request.System) + measureText(r.Request.Messages) + measureText(r.Request.Aside)
	for _, tool := range r.Request.Tools {
		schema, _ := tool.Schema.(rawJSON)
		promptSize += len(tool.Name) + len(tool.Description) + len(schema)
	}
	completionSize := 0
	for _, text := range r.texts {
		completionSize += len(text.Text())
	}
	for _, call := range r.Calls {
		completionSize += len(call.Name)
		if len(call.Copies) == 0 {
			continue
		}
		for _, fragment := range call.Copies[len(call.Copies)-1] {
			completionSize += measureText(fragment)
		}
	}
	return interlock.Usage{PromptTokens: estimateTokens(promptSize), CompletionTokens: estimateTokens(completionSize)}
}

func estimateTokens(size int) uint64 { return uint64((size + bytesPerToken - 1) / bytesPerToken) }

// measureText returns the size in bytes of the strings in n, which may be nil, as they are encoded.
func measureText(n *Node) (size int) {
	switch n.Kind() {
	case '"':
		size = len(n.raw) - len(`""`)
		isDataURL := strings.HasSuffix(n.key, "url") && strings.HasPrefix(n.raw, `"data:`)
		if isDataURL || n.key == "data" || n.key == "file_data" {
			return min(size, attachmentSize)
		}
	case '{', '[':
		for child := n.firstChild(); child != nil; child = child.next {
			size += measureText(child)
		}
	}
	return size
}
