package proxy

import (
	"slices"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpcall"
)

// cacheOutputSchemas stores the outputSchema of each of the checked tool definitions.
// Of two with one name it stores the first, as pinning hides the second.
func (p *Proxy) cacheOutputSchemas(definitions []string) {
	for _, definition := range slices.Backward(definitions) {
		tool := readObject(definition)
		// The clones let the list be collected.
		name, schema := strings.Clone(ijson.Unquote(tool.get("name"))), strings.Clone(tool.get("outputSchema"))
		if schema == "" {
			p.outputSchemas.Take(name)
		} else {
			p.outputSchemas.Put(name, schema, len(name)+len(schema))
		}
	}
}

// enforceOutputSchema returns evaluated, which is the result of c after
// evaluation, or a tool error if the client would reject it.
func (p *Proxy) enforceOutputSchema(c *runningCall, result object, evaluated string) string {
	if !c.isTool || evaluated == "" || evaluated == result.text {
		return evaluated
	}
	return mcpcall.EnforceOutputSchema(result.text, evaluated, func() string {
		schema, _ := p.outputSchemas.Get(c.name)
		return schema
	})
}
