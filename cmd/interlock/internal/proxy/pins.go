package proxy

import (
	"context"
	"fmt"
	"slices"

	"github.com/interlock/interlock/cmd/interlock/internal/pins"
	"github.com/interlock/interlock/internal/ijson"
	"github.com/interlock/interlock/internal/mcpwire"
)

// filterPinned records tools, the checked definitions in one page of a list, and
// returns those that the client may see. It does not modify tools.
func (p *Proxy) filterPinned(ctx context.Context, tools []string) ([]string, error) {
	p.cacheOutputSchemas(tools)
	if p.Pins == nil {
		return tools, nil
	}
	visible, err := p.recordTools(ctx, tools)
	if p.Pins.IsEnforced() {
		return visible, err
	}
	if err != nil {
		p.Logger.Warn("interlock: a list of tools was not pinned", "error", err)
	}
	return tools, nil
}

// recordTools is filterPinned for a proxy that enforces its pins. Besides the changed
// tools it omits those that a client might read differently, and any definition
// that contradicts an earlier one of the same name.
func (p *Proxy) recordTools(ctx context.Context, texts []string) (visible []string, err error) {
	if len(texts) > pins.MaxToolCount {
		return nil, fmt.Errorf("%w: it has over %d tools", pins.ErrTooLarge, pins.MaxToolCount)
	}
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	if size > pins.MaxListSize {
		return nil, fmt.Errorf("%w: it has over %d MiB", pins.ErrTooLarge, pins.MaxListSize>>20)
	}
	var distinct []pins.Tool
	var names []string // of visible
	digests := map[string]string{}
	for _, text := range texts {
		definition := readObject(text)
		if definition.isAmbiguous(pins.Members...) || ijson.Kind(definition.get("name")) != '"' {
			p.Logger.Warn("interlock: hid a tool that has no name, or a key in another letter case")
			continue
		}
		tool, err := pins.NewTool(definition.get)
		if err != nil {
			return nil, err
		}
		if digests[tool.Name] == "" {
			digests[tool.Name] = tool.Digest
			distinct = append(distinct, tool)
		}
		if digests[tool.Name] != tool.Digest {
			p.Logger.Warn("interlock: hid a second definition of a tool", "tool", tool.Name)
			continue
		}
		visible, names = append(visible, text), append(names, tool.Name)
	}
	changed, err := p.Pins.RecordList(ctx, distinct)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		if changed[name] {
			visible[i] = ""
		}
	}
	return slices.DeleteFunc(visible, func(text string) bool { return text == "" }), nil
}

// attachPin adds the pin of the tool that p calls, if any, to p.evaluationContext.
func (r *relay) attachPin(p *pendingMessage) {
	if r.proxy.Pins != nil && p.kind == mcpwire.Tool {
		p.evaluationContext = r.proxy.Pins.WithStatus(p.evaluationContext, ijson.Unquote(p.params.get("name")))
	}
}
