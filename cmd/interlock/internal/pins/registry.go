package pins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/store"
)

// The limits for one server name.
const (
	MaxToolCount  = 5000     // in one list, and in the store
	MaxListSize   = 8 << 20  // bytes of one tools/list result
	maxNameSize   = 256      // bytes of a tool's name
	maxStoredSize = 32 << 20 // bytes of all pins
)

// ErrTooLarge is wrapped by the error for a list that exceeds a limit.
var ErrTooLarge = errors.New("the server's list of tools is too large")

// A Registry holds the pins of all servers. Server names ignore letter case, as in rules.
type Registry struct {
	Store store.Store
	Log   *audit.Log // nil: events are not recorded
}

// A serverIndex is the stored summary of one server's pins. It changes in the same
// transaction as any of them, so a proxy polls only this value.
type serverIndex struct {
	Server      string   `json:"server"`
	Revision    int64    `json:"revision"`
	AcceptCount int64    `json:"accept_count"` // of transactions that accepted a change
	Size        int      `json:"size"`         // of the stored pins, in bytes
	Tools       []string `json:"tools"`
}

const indexKeyspace, pinKeyspace = "pins", "pin"

func formatIndexKey(server string) string { return store.Key(indexKeyspace, strings.ToLower(server)) }

// formatKeys returns the key of server's index, followed by that of each of tools.
func formatKeys(server string, tools []string) []string {
	keys := []string{formatIndexKey(server)}
	for _, tool := range tools {
		keys = append(keys, store.Key(pinKeyspace, strings.ToLower(server), tool))
	}
	return keys
}

// decodeIndex returns the zero index for a nil value.
func decodeIndex(value []byte) (index serverIndex, err error) {
	if value != nil {
		err = json.Unmarshal(value, &index)
	}
	if err != nil {
		return index, fmt.Errorf("decode the index of pins: %w", err)
	}
	return index, nil
}

// decodePin returns a pin without definitions for a nil value.
func decodePin(tool string, value []byte) (*Pin, error) {
	pin := &Pin{Tool: tool}
	if value == nil {
		return pin, nil
	}
	if err := json.Unmarshal(value, pin); err != nil {
		return nil, fmt.Errorf("decode the pin of tool %q: %w", tool, err)
	}
	if len(pin.Accepted) == 0 {
		return nil, fmt.Errorf("the pin of tool %q has no accepted definition", tool)
	}
	return pin, nil
}

// ListServers returns the sorted names of the servers that have pins.
func (r Registry) ListServers(ctx context.Context) ([]string, error) {
	var servers []string
	for entry, err := range r.Store.Scan(ctx, store.Key(indexKeyspace, "")) {
		if err != nil {
			return nil, fmt.Errorf("list the pinned servers: %w", err)
		}
		index, err := decodeIndex(entry.Value)
		if err != nil {
			return nil, fmt.Errorf("key %s: %w", entry.Key, err)
		}
		servers = append(servers, index.Server)
	}
	slices.Sort(servers)
	return servers, nil
}

// ListPins returns the pins of server, sorted by tool.
func (r Registry) ListPins(ctx context.Context, server string) ([]*Pin, error) {
	indexText, err := r.readIndex(ctx, server)
	if err != nil {
		return nil, err
	}
	_, pins, err := r.readPins(ctx, server, indexText)
	slices.SortFunc(pins, func(a, b *Pin) int { return cmp.Compare(a.Tool, b.Tool) })
	return pins, err
}

// readIndex returns the stored text of server's index, or nil.
func (r Registry) readIndex(ctx context.Context, server string) ([]byte, error) {
	values, err := r.Store.Get(ctx, formatIndexKey(server))
	if err != nil {
		return nil, fmt.Errorf("read the pins of server %q: %w", server, err)
	}
	return values[0], nil
}

// readPins returns the index in indexText and the pins that it names, which may be newer than it.
func (r Registry) readPins(ctx context.Context, server string, indexText []byte) (serverIndex, []*Pin, error) {
	index, err := decodeIndex(indexText)
	if err != nil || len(index.Tools) == 0 {
		return index, nil, err
	}
	values, err := r.Store.Get(ctx, formatKeys(server, index.Tools)[1:]...)
	if err != nil {
		return index, nil, fmt.Errorf("read the pins of server %q: %w", server, err)
	}
	pins := make([]*Pin, len(values))
	for i, value := range values {
		if value == nil {
			return index, nil, fmt.Errorf("the store lacks the pin of tool %q of server %q", index.Tools[i], server)
		}
		pins[i], err = decodePin(index.Tools[i], value)
		if err != nil {
			return index, nil, err
		}
	}
	return index, pins, nil
}

// A toolEvent is an audit event and the name of its tool.
type toolEvent struct {
	tool string
	audit.Pin
}

// A transaction is the result of [Registry.updatePins].
type transaction struct {
	indexBefore, indexAfter []byte
	pins                    []*Pin
	events                  []toolEvent
}

// updatePins atomically applies change to the pin of each of tools, which must be
// distinct. change may be called repeatedly, and must leave an accepted definition.
func (r Registry) updatePins(ctx context.Context, server string, tools []string, change func(*Pin) ([]audit.Pin, error)) (transaction, error) {
	var t transaction
	err := r.Store.Update(ctx, formatKeys(server, tools), func(entries []store.Entry) error {
		t = transaction{indexBefore: entries[0].Value}
		index, err := decodeIndex(t.indexBefore)
		if err != nil {
			return err
		}
		for i, tool := range tools {
			if err := t.updateEntry(&index, tool, &entries[i+1], change); err != nil {
				return err
			}
		}
		isAcceptance := slices.ContainsFunc(t.events, func(e toolEvent) bool { return e.Event == audit.PinAccepted })
		switch {
		case isAcceptance:
			index.AcceptCount++
		case len(index.Tools) > MaxToolCount:
			return fmt.Errorf("%w: the server would have over %d pinned tools", ErrTooLarge, MaxToolCount)
		case index.Size > maxStoredSize:
			return fmt.Errorf("%w: the server's pins would exceed %d MiB", ErrTooLarge, maxStoredSize>>20)
		}
		index.Server = cmp.Or(index.Server, server)
		index.Revision++
		t.indexAfter, err = json.Marshal(index)
		entries[0].Set(t.indexAfter, 0)
		return err
	})
	if err != nil && !errors.Is(err, ErrTooLarge) {
		err = fmt.Errorf("update the pins of server %q: %w", server, err)
	}
	return t, err
}

// updateEntry applies change to the pin of tool in entry, and updates t and index.
func (t *transaction) updateEntry(index *serverIndex, tool string, entry *store.Entry, change func(*Pin) ([]audit.Pin, error)) error {
	pin, err := decodePin(tool, entry.Value)
	if err != nil {
		return err
	}
	events, err := change(pin)
	if err != nil {
		return err
	}
	value, err := json.Marshal(pin)
	if err != nil {
		return err
	}
	if entry.Value == nil {
		index.Tools = append(index.Tools, tool)
	}
	index.Size += len(value) - len(entry.Value)
	entry.Set(value, 0)
	t.pins = append(t.pins, pin)
	for _, event := range events {
		t.events = append(t.events, toolEvent{tool, event})
	}
	return nil
}

// logEvents writes events to the audit log. They have taken effect, so it ignores the cancellation of ctx.
func (r Registry) logEvents(ctx context.Context, server string, events []toolEvent) error {
	if r.Log == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), operationTimeout)
	defer cancel()
	for _, event := range events {
		if err := r.Log.WritePin(ctx, server, event.tool, event.Pin); err != nil {
			return fmt.Errorf("tool %q is %s, but that is not in the audit log: %w", event.tool, event.Event, err)
		}
	}
	return nil
}
