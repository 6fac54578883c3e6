package install

import (
	"cmp"
	"encoding/json/v2"
	"runtime"
	"slices"

	"github.com/tailscale/hujson"
)

// A handler is the entry that runs one command for an event. Copilot has its own field names.
type handler struct {
	Type       string `json:"type"`
	Command    string `json:"command,omitzero"`
	Bash       string `json:"bash,omitzero"`
	PowerShell string `json:"powershell,omitzero"`
	Timeout    int64  `json:"timeout,omitzero"`
	TimeoutSec int64  `json:"timeoutSec,omitzero"`
	OnFailure  string `json:"onFailure,omitzero"`
}

// A matcherGroup holds the handlers for the tools whose names match.
type matcherGroup struct {
	Matcher string    `json:"matcher"`
	Hooks   []handler `json:"hooks"`
}

// matchAllTools is the matcher of every tool.
const matchAllTools = "*"

// The number of containers around each part of a configuration file.
const (
	rootDepth = iota
	hooksDepth
	eventDepth
	entryDepth
	groupedHandlerDepth = entryDepth + 2
)

// buildHandler returns the handler that runs command for the host's event.
func (h *host) buildHandler(command Command, event string) handler {
	phase := postEvent
	if event == h.preEvent {
		phase = preEvent
	}
	line := command.formatLine(h.name, phase)
	timeout := int64(hookTimeout / h.timeoutUnit)
	switch {
	case h.hasDedicatedFile && runtime.GOOS == "windows":
		return handler{Type: "command", PowerShell: line, TimeoutSec: timeout}
	case h.hasDedicatedFile:
		return handler{Type: "command", Bash: line, TimeoutSec: timeout}
	case slices.Contains(h.onFailureEvents, event):
		return handler{Type: "command", Command: line, Timeout: timeout, OnFailure: "block"}
	default:
		return handler{Type: "command", Command: line, Timeout: timeout}
	}
}

// An installedHandler is one of Interlock's handlers in a document. An edit invalidates it.
type installedHandler struct {
	command Command
	node    *hujson.Value
	group   *hujson.Value // nil in a dedicated file
}

// findHandlers returns Interlock's handlers among the entries of one event, which may be nil.
func (c *Config) findHandlers(entries *hujson.Value) []installedHandler {
	var found []installedHandler
	addIfOurs := func(node, group *hujson.Value) {
		line := cmp.Or(getString(findMember(node, "command")), getString(findMember(node, "bash")), getString(findMember(node, "powershell")))
		if command, isOurs := parseCommand(c.Host(), line); isOurs {
			found = append(found, installedHandler{command, node, group})
		}
	}
	for _, entry := range listItems(entries) {
		if c.host.hasDedicatedFile {
			addIfOurs(entry.value, nil)
			continue
		}
		for _, grouped := range listItems(findMember(entry.value, "hooks")) {
			addIfOurs(grouped.value, entry.value)
		}
	}
	return found
}

// appliesToAllTools reports whether no matcher restricts the handler's group.
func (h installedHandler) appliesToAllTools() bool {
	matcher := getString(findMember(h.group, "matcher"))
	return matcher == "" || matcher == matchAllTools
}

// hasFields reports whether the handler has exactly the fields of expected, in any order and layout.
func (h installedHandler) hasFields(expected handler) bool {
	var actual handler
	err := json.Unmarshal([]byte(encodeStandard(*h.node)), &actual, json.RejectUnknownMembers(true))
	return err == nil && actual == expected
}

// FindCommand returns the paths in Interlock's first hook, and whether the file has one.
func (c *Config) FindCommand() (command Command, isInstalled bool) {
	hooks := findMember(&c.document.root, "hooks")
	for _, event := range c.host.listEvents() {
		if found := c.findHandlers(findMember(hooks, event)); len(found) > 0 {
			return found[0].command, true
		}
	}
	return Command{}, false
}

// listOutdatedEvents returns the events that do not have exactly one Interlock
// handler, which applies to all tools and runs command.
func (c *Config) listOutdatedEvents(command Command) []string {
	hooks := findMember(&c.document.root, "hooks")
	return slices.DeleteFunc(c.host.listEvents(), func(event string) bool {
		found := c.findHandlers(findMember(hooks, event))
		return len(found) == 1 && found[0].appliesToAllTools() && found[0].hasFields(c.host.buildHandler(command, event))
	})
}

// SetHooks makes each event run command once, in memory, and returns the events that it changed.
func (c *Config) SetHooks(command Command) (changedEvents []string, err error) {
	if err := command.validate(); err != nil {
		return nil, err
	}
	if c.HasUnsupportedBOM() {
		c.document.byteOrderMark = ""
	}
	root := &c.document.root
	if c.host.hasDedicatedFile {
		if _, err := c.ensureMember(root, rootDepth, "version", 1); err != nil {
			return nil, err
		}
	}
	hooks, err := c.ensureMember(root, rootDepth, "hooks", struct{}{})
	if err != nil {
		return nil, err
	}
	changedEvents = c.listOutdatedEvents(command)
	for _, event := range changedEvents {
		entries, err := c.ensureMember(hooks, hooksDepth, event, []any{})
		if err != nil {
			return nil, err
		}
		if err := c.setHandler(entries, c.host.buildHandler(command, event)); err != nil {
			return nil, err
		}
	}
	return changedEvents, nil
}

// ensureMember returns the value of key in object, which it first adds as initial if it is missing.
func (c *Config) ensureMember(object *hujson.Value, depth int, key string, initial any) (*hujson.Value, error) {
	if value := findMember(object, key); value != nil {
		return value, nil
	}
	return c.document.appendItem(object, depth, key, initial)
}

// setHandler makes expected the only Interlock handler among entries. It replaces a single
// handler in position, because Codex records its trust in other handlers by their index.
func (c *Config) setHandler(entries *hujson.Value, expected handler) (err error) {
	var entry any = matcherGroup{matchAllTools, []handler{expected}}
	handlerDepth := groupedHandlerDepth
	if c.host.hasDedicatedFile {
		entry, handlerDepth = expected, entryDepth
	}
	found := c.findHandlers(entries)
	if len(found) == 1 && found[0].appliesToAllTools() {
		found[0].node.Value, err = c.document.buildValue(expected, handlerDepth)
		return err
	}
	c.deleteHandlers(entries)
	_, err = c.document.appendItem(entries, eventDepth, "", entry)
	return err
}

// deleteHandlers deletes Interlock's handlers from entries, and each group that
// this empties. It reports whether there was any.
func (c *Config) deleteHandlers(entries *hujson.Value) bool {
	found := c.findHandlers(entries)
	// Deleting from the end leaves the nodes of the earlier handlers in position.
	for _, installed := range slices.Backward(found) {
		if installed.group == nil {
			deleteItem(entries, installed.node)
			continue
		}
		handlers := findMember(installed.group, "hooks")
		deleteItem(handlers, installed.node)
		if isEmptyContainer(handlers) {
			deleteItem(entries, installed.group)
		}
	}
	return len(found) > 0
}

// RemoveHooks deletes Interlock's handlers in memory, with the containers that
// this empties, and returns the events that had one.
func (c *Config) RemoveHooks() (changedEvents []string) {
	root := &c.document.root
	hooks := findMember(root, "hooks")
	for _, event := range c.host.listEvents() {
		entries := findMember(hooks, event)
		if !c.deleteHandlers(entries) {
			continue
		}
		changedEvents = append(changedEvents, event)
		if isEmptyContainer(entries) {
			deleteItem(hooks, entries)
		}
	}
	if len(changedEvents) > 0 && isEmptyContainer(hooks) {
		deleteItem(root, hooks)
	}
	return changedEvents
}
