package hook

import (
	"cmp"
	"strings"
)

// splitQualifiedName implements dialect.splitMCPName for hosts that describe the
// server in the event, or name a tool "mcp__SERVER__TOOL".
func splitQualifiedName(e *event, _ string) (server, tool string) {
	server, tool = e.getString("mcp_context.server_name"), e.getString("mcp_context.tool_name")
	if server != "" && tool != "" {
		return server, tool
	}
	qualified, isMCP := strings.CutPrefix(e.tool, "mcp__")
	if !isMCP {
		return "", e.tool
	}
	// The tool's name has the server's with its punctuation replaced, so its length is more reliable.
	server = e.getString("mcp_server.name")
	tool, hasSeparator := strings.CutPrefix(qualified[min(len(server), len(qualified)):], "__")
	if server != "" && hasSeparator && tool != "" {
		return server, tool
	}
	prefix, tool, _ := strings.Cut(qualified, "__")
	return cmp.Or(server, prefix), cmp.Or(tool, e.tool)
}
