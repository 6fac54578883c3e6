package mcpcall

import (
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

const schemaMismatchMessage = "The tool ran, so do not repeat the call. Interlock masked or rewrote part of its result, " +
	"which may not match the tool's outputSchema as a consequence. The result follows as text."

// EnforceOutputSchema returns the tool result to send, given the checked results
// original and rewritten. That is rewritten, unless its structuredContent may
// violate the tool's outputSchema where original's does not. A client would throw
// on that, so it gets a tool error with the rewritten data as text.
//
// getSchema returns the outputSchema, or "" if there is none. It is called only
// if structuredContent was rewritten.
func EnforceOutputSchema(original, rewritten string, getSchema func() string) string {
	originalContent, rewrittenContent := getMember(original, "structuredContent"), getMember(rewritten, "structuredContent")
	if originalContent == "" || originalContent == rewrittenContent {
		return rewritten
	}
	schema := getSchema()
	if ijson.Kind(schema) != '{' || rewrittenContent != "" && preservesValidity(schema, originalContent, rewrittenContent) {
		return rewritten
	}
	return convertToToolError(rewritten, rewrittenContent)
}

// FindOutputSchema returns the outputSchema of tool, or "" if it has none or is
// not listed. listPage returns the checked result of tools/list for a cursor,
// which is "" for the first page, or "" after a failure.
func FindOutputSchema(tool string, listPage func(cursor string) string) string {
	seenCursors := map[string]bool{}
	for cursor := ""; !seenCursors[cursor]; {
		seenCursors[cursor] = true
		page := listPage(cursor)
		for definition := range ijson.Elements(getMember(page, "tools")) {
			if ijson.Unquote(getMember(definition, "name")) == tool {
				return getMember(definition, "outputSchema")
			}
		}
		cursor = ijson.Unquote(getMember(page, "nextCursor"))
	}
	return ""
}

// convertToToolError returns result with isError, and with its structuredContent,
// which may be "", as text. Clients validate the structuredContent of an error too.
func convertToToolError(result, structuredContent string) string {
	blocks := []string{formatTextBlock(schemaMismatchMessage)}
	blocks = slices.AppendSeq(blocks, ijson.Elements(getMember(result, "content")))
	if structuredContent != "" && !containsAsText(blocks, structuredContent) {
		blocks = append(blocks, formatTextBlock(structuredContent))
	}
	members := []string{`"content":[` + strings.Join(blocks, ",") + "]", `"isError":true`}
	for key, value := range ijson.Members(result) {
		if key != "content" && key != "isError" && key != "structuredContent" {
			members = append(members, ijson.Quote(key)+":"+value)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func formatTextBlock(text string) string { return `{"type":"text","text":` + ijson.Quote(text) + "}" }

// containsAsText reports whether the text of one of blocks is the checked JSON value.
func containsAsText(blocks []string, value string) bool {
	expected := canonicalize(value)
	return slices.ContainsFunc(blocks, func(block string) bool {
		return canonicalize(ijson.Unquote(getMember(block, "text"))) == expected
	})
}

// canonicalize returns the canonical form of text, or "" if it is not JSON.
func canonicalize(text string) string {
	canonical, _, _ := ijson.AppendCanonical(nil, text, ijson.Exact) // nil on an error
	return string(canonical)
}
