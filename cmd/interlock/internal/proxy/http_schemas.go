package proxy

import (
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/mcpwire"
	"github.com/interlock/interlock/internal/sse"
)

func (x *httpExchange) getMirrors(tool string) (mirrors []paramMirror, listed bool) {
	return x.mirrors.Get(x.credential + " " + tool)
}

// cacheMirrors caches the mirrored parameters of each tool in a tools/list result.
func (x *httpExchange) cacheMirrors(page gjson.Result) {
	for _, tool := range page.Get("tools").Array() {
		x.mirrors.Put(x.credential+" "+tool.Get("name").Str, findSchemaMirrors(tool.Get("inputSchema"), nil), 0)
	}
}

// remirror makes the headers agree with m, a rewritten message. The client may
// have the tool's schema from a cache, so the proxy fetches one that it lacks. It
// reports false if a header may still hold a value from before the rewrite.
func (x *httpExchange) remirror(m mirrored) bool {
	var mirrors []paramMirror
	if m.method == mcpwire.CallTool {
		var listed bool
		mirrors, listed = x.getMirrors(m.name)
		if unknown := hasUnknownParam(x.header, mirrors); unknown || !listed && m.required(x.header) {
			if !x.listTool(m) && unknown {
				return false
			}
			mirrors, _ = x.getMirrors(m.name)
		}
	}
	m.remirror(x.header, mirrors)
	return true
}

// listTool lists the server's tools as far as that of call, and reports whether it was there.
func (x *httpExchange) listTool(call mirrored) bool {
	for page := range x.listToolPages(call.params, x.sendListRequest) {
		x.cacheMirrors(page)
		for _, name := range page.Get("tools.#.name").Array() {
			if name.Str == call.name {
				return true
			}
		}
	}
	return false
}

// sendListRequest is the [requestSender] for tools/list.
func (x *httpExchange) sendListRequest(request string) gjson.Result {
	header := x.newOwnHeader()
	header.Set(methodHeader, mcpwire.ListTools)
	return x.sendOwnRequest(header, request)
}

// sendOwnRequest sends a request of the proxy's own, and returns its result if it has one. The client sees none of it.
func (x *httpExchange) sendOwnRequest(header http.Header, request string) (result gjson.Result) {
	resp, err := x.send(http.MethodPost, header, request)
	if err != nil {
		return result
	}
	defer resp.Body.Close()
	if kind, _ := parseMediaType(resp.Header); kind != "text/event-stream" {
		body, _ := readBounded(resp.Body, resp.ContentLength) // a truncated body fails validation
		return parseResult(body.String())
	}
	events := sse.NewReader(resp.Body)
	defer events.Release()
	for !result.Exists() {
		var data boundedText
		_, err := events.ReadEvent(&data)
		if err != nil {
			break
		}
		result = parseResult(data.String())
	}
	return result
}
