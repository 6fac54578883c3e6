package proxy

import (
	"iter"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/ijson"
)

// maxListPages stops a list of tools that never ends.
const maxListPages = 100

// A requestSender sends a request of the proxy's own, and returns its checked result,
// which does not exist after a failure. The client sees neither.
type requestSender func(request string) gjson.Result

// listToolPages yields the result of each tools/list request, in the revision and for
// the client of the call whose params are callParams.
func (p *Proxy) listToolPages(callParams gjson.Result, send requestSender) iter.Seq[gjson.Result] {
	meta := "{}"
	for _, key := range [...]string{metaRevision, "io.modelcontextprotocol/clientInfo", "io.modelcontextprotocol/clientCapabilities"} {
		if value := callParams.Get("_meta." + gjson.Escape(key)); value.Exists() {
			meta = readObject(meta).with(key, value.Raw)
		}
	}
	return func(yield func(gjson.Result) bool) {
		params := `{"_meta":` + meta + "}"
		for range maxListPages {
			page := send(`{"jsonrpc":"2.0","id":` + ijson.Quote(p.newCallID()) + `,"method":"tools/list","params":` + params + "}")
			cursor := page.Get("nextCursor").Str
			if !yield(page) || cursor == "" {
				return
			}
			params = readObject(params).with("cursor", ijson.Quote(cursor))
		}
	}
}

// parseResult returns the result in text, which does not exist unless text is a valid, successful response.
func parseResult(text string) gjson.Result {
	m := readMessage(sanitizeSurrogates(text))
	m.checkPayload()
	if m.rejectionReason != "" || !m.response || m.failed {
		return gjson.Result{}
	}
	return gjson.Parse(m.payload)
}
