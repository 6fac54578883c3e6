package proxy

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
)

// isCatalog reports whether result only describes the server, and so passes
// unmasked. One with content does not: the server may have mixed up two ids.
func isCatalog(method string, result object) bool {
	switch method {
	case "initialize", "server/discover", "ping", mcpwire.ListTools, "resources/list", "resources/templates/list":
		return !result.truncated && result.get("content") == "" && result.get("structuredContent") == "" && result.get("contents") == ""
	}
	return false
}

// errInvalidList withholds a list of tools that two parsers could read differently.
var errInvalidList = errors.New("the server's list of tools is not strict JSON")

func readTools(array string) []string { return slices.Collect(ijson.Elements(array)) }

// evaluateToolList returns the result of tools/list for the client. One that has
// content as well is filtered and then masked.
func (r *relay) evaluateToolList(ctx context.Context, q *request, result object) (string, error) {
	if result.isAmbiguous("tools", "cacheScope") {
		return "", errAmbiguous
	}
	if ijson.Check(result.text, ijson.MaxDepth) != nil {
		return "", errInvalidList
	}
	r.trackRevision(q)
	filtered, err := r.filterTools(ctx, q, result)
	if err != nil || isCatalog(q.method, result) {
		return filtered, err
	}
	return r.mask(ctx, q.method, readObject(filtered), false)
}

// filterTools removes the tools that have changed, or can never be allowed, from a checked result.
func (r *relay) filterTools(ctx context.Context, q *request, result object) (string, error) {
	listed := readTools(result.get("tools"))
	tools, err := r.proxy.filterPinned(ctx, listed)
	if err != nil {
		return "", err
	}
	isLastPage := ijson.Unquote(result.get("nextCursor")) == ""
	if r.proxy.Pins != nil && isLastPage {
		r.proxy.Pins.SetListed(true)
	}
	if len(tools) < len(listed) && result.get("ttlMs") != "" {
		result = readObject(result.with("ttlMs", "0")) // a client without a subscription must see an acceptance too
	}
	if r.proxy.Offers != nil {
		tools = slices.DeleteFunc(tools, func(text string) bool {
			tool := readObject(text)
			return tool.isAmbiguous("name") || !r.proxy.Offers(ijson.Unquote(tool.get("name")))
		})
	}
	switch {
	case len(tools) < len(listed):
		return q.markPrivate(result.with("tools", cmp.Or(joinJSONArray(tools), "[]"))), nil
	case q.paged || !isLastPage:
		return q.markPrivate(result.text), nil // all pages must have one scope, and another may be filtered
	}
	return result.text, nil
}

// markPrivate sets the cacheScope of a checked result to private, if q's revision has that member.
func (q *request) markPrivate(result string) string {
	if !q.hasResultType {
		return result
	}
	return readObject(result).with("cacheScope", `"private"`)
}
