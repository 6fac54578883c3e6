package pins

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/interlock/interlock/audit"
)

const (
	pollInterval     = 500 * time.Millisecond
	operationTimeout = 10 * time.Second // of one use of the store or the audit log
)

// Config configures a [Pinner].
type Config struct {
	Registry Registry
	Server   string
	Instance string // identifies the server's command line or URL; see [Pin]
	// IsEnforced reports whether a changed tool is hidden and denied, and not only recorded.
	IsEnforced func() bool
	// UsesAnnotations reports whether a rule reads annotations.
	UsesAnnotations func() bool
	// CommandArguments follow "interlock pins diff" in messages: the server's name and any flags.
	CommandArguments string
	Logger           *slog.Logger // nil: slog.Default
}

// A Pinner applies the pins of one server. It holds them in memory, so that a call
// of an unchanged tool does not use the store. It is safe for concurrent use.
type Pinner struct {
	cfg      Config
	isListed atomic.Bool // the server's tools were listed, and it has announced no change since

	// storeMutex serializes uses of the store, and guards the fields up to statusMutex.
	storeMutex  sync.Mutex
	indexText   []byte // the stored index that pins corresponds to
	acceptCount int64  // in indexText
	pins        map[string]*Pin
	// unaccepted holds the changed tools that this process saw, since another
	// process of the same instance may overwrite a pending definition.
	unaccepted map[string]Tool

	statusMutex sync.RWMutex
	statuses    map[string]*toolStatus // nil until the pins are loaded
	accepted    chan struct{}
}

// NewPinner returns a pinner, which loads the pins on first use.
func NewPinner(cfg Config) *Pinner {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	return &Pinner{cfg: cfg, unaccepted: map[string]Tool{}, accepted: make(chan struct{})}
}

// IsEnforced reports whether changed tools are hidden and denied.
func (p *Pinner) IsEnforced() bool { return p.cfg.IsEnforced() }

// IsListed returns the last value given to [Pinner.SetListed], or false.
func (p *Pinner) IsListed() bool { return p.isListed.Load() }

// SetListed records whether the server's current tools have been passed to [Pinner.RecordList].
func (p *Pinner) SetListed(isListed bool) { p.isListed.Store(isListed) }

// NeedsList reports whether a list could affect a call: the server has pins, or a rule reads annotations.
func (p *Pinner) NeedsList(ctx context.Context) (bool, error) {
	hasPins := false
	err := p.withCurrentPins(ctx, func(context.Context) error {
		hasPins = len(p.pins) > 0
		return nil
	})
	return hasPins || p.cfg.UsesAnnotations(), err
}

// RecordList pins the new tools of one page of a list, and records the changed ones.
// Their names must be distinct. It returns the names of those that are changed.
func (p *Pinner) RecordList(ctx context.Context, tools []Tool) (changed map[string]bool, err error) {
	for _, tool := range tools {
		if len(tool.Name) > maxNameSize {
			return nil, fmt.Errorf("%w: a tool's name has over %d bytes", ErrTooLarge, maxNameSize)
		}
	}
	changed = map[string]bool{}
	err = p.withCurrentPins(ctx, func(ctx context.Context) error {
		err := p.storeListing(ctx, tools)
		for _, tool := range tools { // even after an error, a changed tool must be denied
			delete(p.unaccepted, tool.Name)
			pin := p.pins[tool.Name]
			if pin == nil {
				continue
			}
			if !pin.isAccepted(tool.Digest) {
				p.unaccepted[tool.Name] = tool
				changed[tool.Name] = true
			}
			p.publishStatus(pin)
		}
		return err
	})
	return changed, err
}

// storeListing stores and logs what p.pins does not record of tools. The caller holds p.storeMutex.
func (p *Pinner) storeListing(ctx context.Context, tools []Tool) error {
	unrecorded := map[string]Tool{}
	for _, tool := range tools {
		pin := p.pins[tool.Name]
		if pin == nil || !pin.isRecorded(p.cfg.Instance, tool.Digest) {
			unrecorded[tool.Name] = tool
		}
	}
	if len(unrecorded) == 0 {
		return nil
	}
	now := time.Now().UTC()
	t, err := p.cfg.Registry.updatePins(ctx, p.cfg.Server, slices.Sorted(maps.Keys(unrecorded)), func(pin *Pin) ([]audit.Pin, error) {
		return pin.recordListing(p.cfg.Instance, unrecorded[pin.Tool], now), nil
	})
	if err != nil {
		return err
	}
	for _, pin := range t.pins {
		p.pins[pin.Tool] = pin
	}
	if bytes.Equal(t.indexBefore, p.indexText) { // otherwise the next use reloads
		p.indexText = t.indexAfter
	}
	p.reportEvents(t.events)
	return p.cfg.Registry.logEvents(ctx, p.cfg.Server, t.events)
}

// reportEvents tells the operator about new and changed tools.
func (p *Pinner) reportEvents(events []toolEvent) {
	createdCount := 0
	for _, event := range events {
		switch event.Event {
		case audit.PinCreated:
			createdCount++
		case audit.PinChanged:
			p.cfg.Logger.Warn("interlock: a pinned tool has changed", "tool", event.tool, "hidden", p.IsEnforced(),
				"review", "interlock pins diff "+p.cfg.CommandArguments, "accept", "interlock pins accept "+p.cfg.CommandArguments)
		}
	}
	if createdCount > 0 {
		p.cfg.Logger.Info("interlock: pinned new tools", "server", p.cfg.Server, "count", createdCount)
	}
}

// withCurrentPins brings p.pins up to date and then calls use, if it is not nil, under p.storeMutex.
func (p *Pinner) withCurrentPins(ctx context.Context, use func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	p.storeMutex.Lock()
	defer p.storeMutex.Unlock()
	err := p.reloadPins(ctx)
	if err != nil || use == nil {
		return err
	}
	return use(ctx)
}

// reloadPins reads the pins if their index has changed. The caller holds p.storeMutex.
func (p *Pinner) reloadPins(ctx context.Context) error {
	indexText, err := p.cfg.Registry.readIndex(ctx, p.cfg.Server)
	if err != nil {
		return err
	}
	if p.pins != nil && bytes.Equal(indexText, p.indexText) {
		return nil
	}
	index, pins, err := p.cfg.Registry.readPins(ctx, p.cfg.Server, indexText)
	if err != nil {
		return err
	}
	p.pins = make(map[string]*Pin, len(pins))
	statuses := make(map[string]*toolStatus, len(pins))
	for _, pin := range pins {
		if pin.isAccepted(p.unaccepted[pin.Tool].Digest) {
			delete(p.unaccepted, pin.Tool)
		}
		p.pins[pin.Tool] = pin
		statuses[pin.Tool] = p.computeStatus(pin)
	}
	p.replaceStatuses(statuses, index.AcceptCount != p.acceptCount)
	p.indexText, p.acceptCount = indexText, index.AcceptCount
	return nil
}

// replaceStatuses publishes statuses. If isAcceptance is set and a tool is no
// longer changed, it signals [Pinner.WatchAcceptance].
func (p *Pinner) replaceStatuses(statuses map[string]*toolStatus, isAcceptance bool) {
	p.statusMutex.Lock()
	defer p.statusMutex.Unlock()
	previous := p.statuses
	p.statuses = statuses
	for tool, status := range previous {
		if isAcceptance && status.isChanged() && !statuses[tool].isChanged() {
			close(p.accepted)
			p.accepted = make(chan struct{})
			return
		}
	}
}

// WatchAcceptance returns a channel that is closed when a tool that is changed for this process is next accepted.
func (p *Pinner) WatchAcceptance() <-chan struct{} {
	p.statusMutex.RLock()
	defer p.statusMutex.RUnlock()
	return p.accepted
}

// PollStore applies other processes' changes to the pins, once those are loaded, until done is closed.
func (p *Pinner) PollStore(done <-chan struct{}) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		if _, isLoaded := p.getStatus(""); isLoaded {
			// After an error the pins in memory still apply, and calls report the store's failure.
			_ = p.withCurrentPins(context.Background(), nil)
		}
	}
}
