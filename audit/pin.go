package audit

import (
	"context"

	"github.com/interlock/interlock/internal/masker"
)

// A PinEvent is what happened to the pinned definition of an MCP tool.
type PinEvent string

// The events of a [KindPin] entry.
const (
	PinCreated  PinEvent = "pinned"   // a server listed the tool for the first time
	PinChanged  PinEvent = "changed"  // it listed a definition that is not accepted
	PinReverted PinEvent = "reverted" // it listed an accepted definition again
	PinAccepted PinEvent = "accepted" // an operator accepted the changed definition
)

// A Pin is the detail of a [KindPin] entry. It holds digests of definitions, never their text.
type Pin struct {
	Event    PinEvent `json:"event"`
	Digest   string   `json:"digest"`
	Previous string   `json:"previous,omitempty"` // the digest that Digest differs from
	By       string   `json:"by,omitempty"`       // who accepted it
}

// WritePin appends an event of the given server's tool. Except for [PinCreated], it syncs the entry to disk.
func (l *Log) WritePin(ctx context.Context, server, tool string, pin Pin) error {
	m := masker.ForSink(ctx, nil)
	for _, text := range []*string{(*string)(&pin.Event), &pin.Digest, &pin.Previous, &pin.By} {
		*text = truncateText(m.MaskText(*text), maxName)
	}
	e := Entry{Kind: KindPin, Server: m.MaskText(server), Tool: m.MaskText(tool), Pin: &pin}
	return l.append(ctx, &e, pin.Event != PinCreated)
}
