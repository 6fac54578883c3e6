package pins

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/reason"
	"github.com/interlock/interlock/internal/testutil/storetest"
	"github.com/interlock/interlock/store"
)

func parseTool(t testing.TB, text string) Tool {
	tool, err := NewTool(func(key string) string { return gjson.Get(text, key).Raw })
	require.NoError(t, err)
	return tool
}

func newTestPinner(registry Registry, server, instance string) *Pinner {
	return NewPinner(Config{
		Registry: registry, Server: server, Instance: instance, Logger: slog.New(slog.DiscardHandler),
		IsEnforced: func() bool { return true }, UsesAnnotations: func() bool { return false },
	})
}

// listDescription lists the tool "read" with description, and reports whether it is changed.
func listDescription(t testing.TB, p *Pinner, description string) bool {
	changed, err := p.RecordList(t.Context(), []Tool{parseTool(t, `{"name":"read","description":"`+description+`"}`)})
	require.NoError(t, err)
	return changed["read"]
}

// getDenialReason returns the reason for which a call of "read" is denied, or "".
func getDenialReason(t testing.TB, p *Pinner) string {
	verdict, err := Intercept(p.WithStatus(t.Context(), "read"), interlock.AgentContext{})
	require.NoError(t, err)
	return verdict.Reason
}

func acceptAll(t testing.TB, registry Registry, server string) {
	pins, err := registry.ListPins(t.Context(), server)
	require.NoError(t, err)
	require.NoError(t, registry.AcceptPending(t.Context(), server, pins, "operator"))
}

func TestDigestCoversWhatTheModelReads(t *testing.T) {
	digest := parseTool(t, `{"name":"a","inputSchema":{"x":1,"y":"é"}}`).Digest
	assert.Equal(t, digest, parseTool(t, `{"inputSchema":{ "y":"\u00e9","x":1.0},"name":"a","title":null,"_meta":{"a":1}}`).Digest)
	for _, key := range Members {
		assert.NotEqual(t, digest, parseTool(t, `{"`+key+`":"b","name":"a","inputSchema":{"x":1,"y":"é"}}`).Digest, key)
	}
}

func TestChangeIsDeniedUntilAcceptedOrReverted(t *testing.T) {
	registry := Registry{Store: store.NewMemory()}
	p := newTestPinner(registry, "Files", "a")
	assert.False(t, listDescription(t, p, "one"))
	assert.True(t, listDescription(t, p, "two"))
	assert.Equal(t, changedReason, getDenialReason(t, p))
	assert.Equal(t, changedReason, getDenialReason(t, newTestPinner(registry, "files", "a")), "after a restart")
	assert.False(t, listDescription(t, newTestPinner(registry, "other", "a"), "two"))

	assert.False(t, listDescription(t, p, "one"))
	assert.Empty(t, getDenialReason(t, p))

	assert.True(t, listDescription(t, p, "two"))
	accepted := p.WatchAcceptance()
	acceptAll(t, registry, "FILES")
	assert.Empty(t, getDenialReason(t, p))
	<-accepted
	assert.False(t, listDescription(t, p, "two"))
	assert.True(t, listDescription(t, p, "one"), "the replaced definition is a change")
}

func TestTwoInstancesOfOneNameCoexist(t *testing.T) {
	registry := Registry{Store: store.NewMemory()}
	first, second := newTestPinner(registry, "files", "a"), newTestPinner(registry, "files", "b")
	assert.False(t, listDescription(t, first, "one"))
	assert.True(t, listDescription(t, second, "two"))
	assert.False(t, listDescription(t, first, "one"))
	assert.Empty(t, getDenialReason(t, first))
	assert.Equal(t, changedReason, getDenialReason(t, second))
	acceptAll(t, registry, "files")
	assert.False(t, listDescription(t, first, "one"))
	assert.False(t, listDescription(t, second, "two"))
	assert.False(t, listDescription(t, first, "two"))
	assert.True(t, listDescription(t, second, "one"), "no instance has it any more")
}

func TestOlderProcessDoesNotClearANewerOnesChange(t *testing.T) {
	registry := Registry{Store: store.NewMemory()}
	older, newer := newTestPinner(registry, "files", "a"), newTestPinner(registry, "files", "a")
	listDescription(t, older, "one")
	listDescription(t, newer, "two")
	listDescription(t, older, "one")
	assert.Equal(t, changedReason, getDenialReason(t, newer))
	acceptAll(t, registry, "files")
	assert.Empty(t, getDenialReason(t, newer))
}

func TestAcceptRejectsAChangeAfterTheReview(t *testing.T) {
	registry := Registry{Store: store.NewMemory()}
	p := newTestPinner(registry, "files", "a")
	listDescription(t, p, "one")
	listDescription(t, p, "two")
	reviewed, err := registry.ListPins(t.Context(), "files")
	require.NoError(t, err)
	listDescription(t, p, "three")
	require.ErrorContains(t, registry.AcceptPending(t.Context(), "files", reviewed, "operator"), "changed again")
	assert.Equal(t, changedReason, getDenialReason(t, p))
}

func TestLimitsLeaveThePinsUnchanged(t *testing.T) {
	storetest.Each(t, func(t *testing.T, backend storetest.Backend) {
		registry := Registry{Store: backend.Store}
		p := newTestPinner(registry, "files", "a")
		tools := []Tool{parseTool(t, `{"name":"read"}`)}
		for i := range MaxToolCount - 1 {
			tools = append(tools, parseTool(t, fmt.Sprintf(`{"name":"tool%d"}`, i)))
		}
		_, err := p.RecordList(t.Context(), tools)
		require.NoError(t, err)
		_, err = p.RecordList(t.Context(), []Tool{parseTool(t, `{"name":"`+strings.Repeat("a", maxNameSize+1)+`"}`)})
		require.ErrorIs(t, err, ErrTooLarge)
		_, err = p.RecordList(t.Context(), []Tool{parseTool(t, `{"name":"extra"}`), parseTool(t, `{"name":"read","title":"new"}`)})
		require.ErrorIs(t, err, ErrTooLarge)
		assert.Equal(t, changedReason, getDenialReason(t, p))
		pins, err := registry.ListPins(t.Context(), "files")
		require.NoError(t, err)
		assert.Len(t, pins, MaxToolCount)
		assert.False(t, listDescription(t, newTestPinner(registry, "other", "a"), "one"))
	})
}

// An unreadableStore fails every Get.
type unreadableStore struct{ store.Store }

func (unreadableStore) Get(context.Context, ...string) ([][]byte, error) {
	return nil, errors.New("unreadable")
}

func TestCallUsesTheStoreOnlyUntilThePinsAreLoaded(t *testing.T) {
	memory := store.NewMemory()
	p := newTestPinner(Registry{Store: unreadableStore{memory}}, "files", "a")
	assert.Equal(t, reason.StoreUnavailable, getDenialReason(t, p))
	p.cfg.Registry.Store = memory
	listDescription(t, p, "one")
	p.cfg.Registry.Store = nil // any use panics
	assert.Empty(t, getDenialReason(t, p))
}

func TestMalformedAnnotationsAreIgnored(t *testing.T) {
	for text, expected := range map[string]interlock.ToolAnnotations{
		`{"readOnlyHint":true,"title":"a"}`:           {ReadOnlyHint: new(true)},
		`{"readOnlyHint":true,"destructiveHint":"y"}`: {},
		`{"ReadOnlyHint":true}`:                       {},
		`[true]`:                                      {},
	} {
		assert.Equal(t, expected, Definition{Text: `{"annotations":` + text + "}"}.ParseAnnotations(), text)
	}
}

func TestListDifferences(t *testing.T) {
	before := Definition{Text: `{"a":"x","b":{"c":[1],"d":1,"e":1}}`}
	after := Definition{Text: `{"a":"x","b":{"c":[2],"e":1},"f":{"g":1}}`}
	expected := []Difference{{"b.c", "[1]", "[2]"}, {"b.d", "1", ""}, {"f", "", `{"g":1}`}}
	assert.Equal(t, expected, slices.Collect(ListDifferences(before, after)))
}

func BenchmarkWithStatus(b *testing.B) {
	p := newTestPinner(Registry{Store: store.NewMemory()}, "files", "a")
	listDescription(b, p, "one")
	for b.Loop() {
		ctx := p.WithStatus(b.Context(), "read")
		_ = GetMetadata(ctx)
		_, _ = Intercept(ctx, interlock.AgentContext{})
	}
}
