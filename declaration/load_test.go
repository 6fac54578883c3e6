package declaration_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/composition"
	"github.com/interlock/interlock/declaration"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/interlocktest"
)

const (
	header01 = `{"declaration":"agent-hooks-declaration/1.0",`
	header08 = `{"spec":"agent-hooks/0.8",`
	secret   = "hunter2-secret"
)

var silentOptions = declaration.Options{Logger: slog.New(slog.DiscardHandler)}

func resolveAllow(declaration.Binding) (interlock.Interceptor, error) {
	return interceptors.AllowAll(), nil
}

func newRegistry(surface declaration.Surface) *declaration.Registry {
	registry := declaration.NewRegistry(surface)
	registry.RegisterKind("test.allow", resolveAllow)
	registry.RegisterKind("test.echo", func(b declaration.Binding) (interlock.Interceptor, error) {
		return nil, fmt.Errorf("invalid: %s", b.Config)
	})
	registry.RegisterKind("test.panic", func(b declaration.Binding) (interlock.Interceptor, error) { panic(string(b.Config)) })
	registry.RegisterKind("test.nil", func(declaration.Binding) (interlock.Interceptor, error) { return interlock.InterceptorFunc(nil), nil })
	return registry
}

func saveDocument(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "host.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func formatBinding(kind, config string) string {
	return header08 + `"bindings":[{"id":"a","kind":"` + kind + `","config":` + config + `}]}`
}

type rejectionCase struct {
	text     string
	class    declaration.Class
	pointers string // separated by spaces
	detail   string
}

func (c rejectionCase) assertRejected(t *testing.T, registry *declaration.Registry) {
	t.Helper()
	host, err := registry.LoadJSON([]byte(c.text), silentOptions)
	assert.Nil(t, host)
	rejection, ok := errors.AsType[*declaration.Error](err)
	require.True(t, ok, "%.200s", c.text)
	var pointers []string
	for _, finding := range rejection.Findings {
		pointers = append(pointers, finding.Pointer)
	}
	assert.ErrorIs(t, err, c.class)
	assert.Equal(t, c.pointers, strings.Join(pointers, " "), err)
	assert.ErrorContains(t, err, c.detail)
	assert.NotContains(t, fmt.Sprint(err, rejection.Findings), secret)
}

var rejectionCases = []rejectionCase{
	{"", declaration.ErrMalformed, "", "empty"},
	{"```json\n{}\n```", declaration.ErrMalformed, "", "Markdown fence"},
	{"null", declaration.ErrMalformed, "", "object"},
	{"[]", declaration.ErrMalformed, "", "object"},
	{"{}\n{}", declaration.ErrMalformed, "", "line 2, column 1"},
	{"\ufeff{}", declaration.ErrMalformed, "", "byte-order mark"},
	{`{"id":"a","id":"b"}`, declaration.ErrMalformed, "/id", "duplicate key"},
	{formatBinding("test.allow", `{"`+secret+`":1,"`+secret+`":2}`), declaration.ErrMalformed, "/bindings/0/config", "duplicate key"},
	{formatBinding("test.allow", `1e999`), declaration.ErrMalformed, "/bindings/0/config", "finite"},
	{formatBinding("test.allow", strings.Repeat("[", 30)+strings.Repeat("]", 30)), declaration.ErrMalformed, "/bindings/0/config", "32 levels"},
	{`{"spec":"agent-hooks/0.1"}`, declaration.ErrVersionUnsupported, "/declaration", declaration.Version},
	{`{"declaration":{}}`, declaration.ErrVersionUnsupported, "/declaration", declaration.Version},
	{`{"spec":[]}`, declaration.ErrSpecUnsupported, "/spec", "agent-hooks/0.8"},
	{header01 + `"a/b":1,"host":{"x":1}}`, declaration.ErrUnknownField, "/a~1b /host/x", "unknown"},
	{header08 + `"id":"A"}`, declaration.ErrInvalidField, "/id /bindings", "required"},
	{header08 + `"bindings":[],"configuration":{"timeouts":{"interceptor_ms":5e3}}}`, declaration.ErrInvalidField, "/configuration/timeouts/interceptor_ms", "exponent"},
	{header08 + `"bindings":[],"surface":{"buffered_output":false}}`, declaration.ErrInvalidField, "/surface/exposure_bound", "if and only if"},
	{formatBinding("test.allow", `[-9007199254740992]`), declaration.ErrInvalidField, "/bindings/0/config/0", "2^53"},
	{header08 + `"bindings":[],"surface":{"profiles":{}}}`, declaration.ErrInconsistent, "/configuration/composition/profile", "not in the surface"},
	{header08 + `"bindings":[],"surface":{"capabilities":["tool_calls"]}}`, declaration.ErrSurfaceUnsupported, "/surface/capabilities", "does not state /surface/interception_points"},
	{header08 + `"bindings":[],"surface":{"buffered_output":false,"exposure_bound":"none"}}`, declaration.ErrSurfaceUnsupported, "/surface/buffered_output", "always buffers"},
	{header08 + `"bindings":[],"configuration":{"composition":{"profile":""}}}`, declaration.ErrSurfaceUnsupported, "/configuration/composition/profile", "expected one of"},
	{header08 + `"bindings":[{"id":"a","kind":"test.allow","at":["later"]}]}`, declaration.ErrSurfaceUnsupported, "/bindings/0/at/0", "expected one of"},
	{header08 + `"bindings":[],"configuration":{"approval":{"resolver":"a","redactor":"b"}}}`, declaration.ErrReferenceUnresolved, "/configuration/approval/resolver /configuration/approval/redactor", "not registered"},
	{header08 + `"bindings":[{"id":"a","kind":"test.panic"},{"id":"b","kind":"test.absent"}]}`, declaration.ErrKindUnknown, "/bindings/1/kind", "test.absent"},
	{formatBinding("test.echo", `{"key":"`+secret+`"}`), declaration.ErrBindingRejected, "/bindings/0", "invalid"},
	{formatBinding("test.panic", `"`+secret+`"`), declaration.ErrBindingRejected, "/bindings/0", "panicked"},
	{formatBinding("test.nil", `{}`), declaration.ErrBindingRejected, "/bindings/0", "no interceptor"},
}

func TestLoadRejectsInvalidDocuments(t *testing.T) {
	registry := newRegistry(declaration.NewDefaultSurface())
	for _, c := range rejectionCases {
		c.assertRejected(t, registry)
	}
	rejectionCase{"{}" + strings.Repeat(" ", 1<<20), declaration.ErrMalformed, "", "1 MiB"}.assertRejected(t, registry)
	_, err := registry.LoadValue(map[string]any{"x": math.NaN()}, silentOptions)
	assert.ErrorIs(t, err, declaration.ErrMalformed)
}

func TestLoadAcceptsDocumentsAtTheBounds(t *testing.T) {
	text := formatBinding("test.allow", strings.Repeat("[", 29)+strings.Repeat("]", 29))
	_, err := newRegistry(declaration.NewDefaultSurface()).LoadFile(saveDocument(t, text+strings.Repeat(" ", 1<<20-len(text))), silentOptions)
	assert.NoError(t, err)
}

func TestLoadFileRejectsUnreadableFiles(t *testing.T) {
	registry := newRegistry(declaration.NewDefaultSurface())
	for expected, path := range map[string]string{
		"regular file":           t.TempDir(),
		"1 MiB":                  saveDocument(t, strings.Repeat(" ", 1<<20+1)),
		"a byte-order mark":      saveDocument(t, "\ufeff{}"),
		"UTF-16 byte-order mark": saveDocument(t, "\xff\xfe{\x00}\x00"),
		"not valid UTF-8":        saveDocument(t, "{\"id\":\"\xe9\"}"),
	} {
		_, err := registry.LoadFile(path, silentOptions)
		assert.ErrorIs(t, err, declaration.ErrUnreadable)
		assert.ErrorContains(t, err, expected)
	}
	_, err := registry.LoadFile(filepath.Join(t.TempDir(), "absent"), silentOptions)
	assert.ErrorIs(t, err, declaration.ErrUnreadable)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestLoadRejectsWhatANarrowHostLacks(t *testing.T) {
	registry := newRegistry(declaration.Surface{
		Points:   []interlock.Point{interlock.AgentStartup, interlock.Input, interlock.Output, interlock.AgentShutdown},
		Profiles: []composition.Profile{composition.FirstDeny(composition.Stop)},
	})
	const prefix = header01 + `"bindings":[],`
	for _, c := range []rejectionCase{
		{text: prefix + `"surface":{"capabilities":["streaming"]}}`, pointers: "/surface/capabilities", detail: "streaming"},
		{text: prefix + `"surface":{"capabilities":["tool_calls"],"interception_points":["agent_startup","input","output","agent_shutdown","pre_tool_call","post_tool_call"]}}`, pointers: "/surface/interception_points /surface/interception_points /surface/capabilities"},
		{text: prefix + `"configuration":{"composition":{"profile":"sequential/run_all"}}}`, pointers: "/configuration/composition/profile", detail: "does not state"},
		{text: prefix + `"configuration":{"composition":{"on_approval":"resume"}}}`, pointers: "/configuration/composition/on_approval"},
		{text: prefix + `"configuration":{"posture":{"tool_seam_host_error":"terminate"}}}`, pointers: "/configuration/posture/tool_seam_host_error"},
		{text: header01 + `"bindings":[{"id":"a","kind":"test.allow","at":["pre_tool_call"]}]}`, pointers: "/bindings/0/at/0"},
	} {
		c.class = declaration.ErrSurfaceUnsupported
		c.assertRejected(t, registry)
	}
}

func TestAbsentSurfaceTakesTheHostsExposureBound(t *testing.T) {
	surface := declaration.NewDefaultSurface()
	surface.ExposureBound = "none"
	surface.Capabilities = append(surface.Capabilities, "incremental_output")
	resolved, err := newRegistry(surface).Resolve([]byte(header08 + `"bindings":[]}`))
	require.NoError(t, err)
	assert.False(t, resolved.BuffersOutput())
	assert.Contains(t, string(resolved.CanonicalJSON()), `"exposure_bound":"none"`)
	rejectionCase{header08 + `"bindings":[],"surface":{}}`, declaration.ErrSurfaceUnsupported, "/surface/capabilities", "does not state /surface/buffered_output"}.assertRejected(t, newRegistry(surface))
}

func TestConstructionPathsAreEquivalent(t *testing.T) {
	const text = header01 + `"spec":"agent-hooks/0.1","configuration":{"timeouts":{"interceptor_ms":null}},"bindings":[{"id":"a","kind":"test.allow","at":["pre_tool_call"],"timeout_ms":70000}]}`
	registry := newRegistry(declaration.NewDefaultSurface())
	builder := declaration.NewBuilder(interlock.Spec01).SetInterceptorTimeout(nil).
		AddBinding("a", "test.allow", declaration.WithPoints(interlock.PreToolCall), declaration.WithTimeout(new(int64(70000))))
	fromText, textErr := registry.LoadJSON([]byte(text), silentOptions)
	fromFile, fileErr := registry.LoadFile(saveDocument(t, text), silentOptions)
	fromValue, valueErr := registry.LoadValue(builder, silentOptions)
	require.NoError(t, errors.Join(textErr, fileErr, valueErr))
	call := interlocktest.ToolCall("search", map[string]any{})
	var results []string
	for _, host := range []*declaration.Host{fromText, fromFile, fromValue} {
		outcome, err := host.Emitter().Emit(t.Context(), call)
		require.NoError(t, err)
		assert.Equal(t, declaration.Version, outcome.Record.Declaration)
		record, err := json.Marshal(outcome.Record)
		require.NoError(t, err)
		results = append(results, string(record)+string(host.CanonicalJSON())+host.Digest())
	}
	assert.Equal(t, []string{results[0], results[0]}, results[1:])
}

func TestSealedHostChangesOnlyRecordDelivery(t *testing.T) {
	builder := declaration.NewBuilder(interlock.Spec08).SetMaxBufferedRecords(new(int64(2))).AddBinding("a", "test.allow")
	host, err := newRegistry(declaration.NewDefaultSurface()).LoadValue(builder, silentOptions)
	require.NoError(t, err)
	emitter := host.Emitter()
	assert.Panics(t, func() { emitter.Register("later", interceptors.AllowAll()) })
	var delivered []string
	for _, tool := range []string{"first", "second", "third"} {
		_, err := emitter.Emit(t.Context(), interlocktest.ToolCall(tool, map[string]any{}))
		require.NoError(t, err)
		host.SetSink(interlock.SinkFunc(func(_ context.Context, r interlock.Record) error {
			delivered = append(delivered, r.ToolName)
			return nil
		}))
	}
	assert.Equal(t, []string{"second", "third"}, delivered)
	records, evictedCount := host.DrainRecords()
	require.Len(t, records, 2)
	assert.Equal(t, "second", records[0].ToolName)
	assert.Equal(t, 1, evictedCount)
	records, _ = host.DrainRecords()
	assert.Empty(t, records)
}

func TestKindResolverReceivesTheResolvedBinding(t *testing.T) {
	registry := declaration.NewRegistry(declaration.NewDefaultSurface())
	var actual declaration.Binding
	registry.RegisterKind("test.capture", func(b declaration.Binding) (interlock.Interceptor, error) {
		actual = b
		return resolveAllow(b)
	})
	_, err := registry.LoadJSON([]byte(header08+`"host":{"name":"h"},"configuration":{"failure":{"on_error":"continue"}},
		"bindings":[{"id":"a","kind":"test.capture","config":null,"AT":1,"at":["output","input"]}]}`), silentOptions)
	require.NoError(t, err)
	assert.Equal(t, declaration.Binding{
		ID: "a", Kind: "test.capture", Config: []byte("null"), At: []interlock.Point{interlock.Input, interlock.Output},
		Timeout: 5 * time.Second, ContinueOnError: true, Host: declaration.HostInfo{Name: "h"}, Spec: interlock.Spec08,
	}, actual)
}

func TestRegistryRejectsReservedAndInvalidNames(t *testing.T) {
	registry := newRegistry(declaration.NewDefaultSurface())
	for _, kind := range []string{"ctk.scripted", "agent_hooks.allow", "unqualified", "test.allow"} {
		assert.Panics(t, func() { registry.RegisterKind(kind, resolveAllow) }, kind)
	}
	conformance := declaration.NewConformanceRegistry(declaration.NewDefaultSurface())
	assert.PanicsWithValue(t, `declaration: kind "Egress" must match ^[a-z][a-z0-9_-]*(\.[a-z][a-z0-9_-]*)+$ and have at most 128 characters`,
		func() { conformance.RegisterKind("Egress", resolveAllow) })
	assert.NotPanics(t, func() { conformance.RegisterKind("ctk.scripted", resolveAllow) })
	assert.Panics(t, func() { conformance.RegisterKind("agent_hooks.allow", resolveAllow) })
}

// FuzzLoadJSON checks that a document is rejected with a finding or, under 0.8, resolves to a fixed point.
func FuzzLoadJSON(f *testing.F) {
	for _, c := range rejectionCases {
		f.Add([]byte(c.text))
	}
	f.Add([]byte(formatBinding("test.allow", `{"a":[1.5,null]}`)))
	registry := newRegistry(declaration.NewDefaultSurface())
	f.Fuzz(func(t *testing.T, text []byte) {
		host, err := registry.LoadJSON(text, silentOptions)
		if err != nil {
			rejection, ok := errors.AsType[*declaration.Error](err)
			require.True(t, ok)
			require.NotEmpty(t, rejection.Findings)
			require.Nil(t, host)
			return
		}
		if host.Spec() != interlock.Spec08 { // the resolved form of 0.1 has members that its schema lacks
			return
		}
		again, err := registry.Resolve(host.CanonicalJSON())
		if err != nil { // RFC 8785 writes 1e20 as an integer
			require.ErrorContains(t, err, "2^53")
			return
		}
		require.Equal(t, string(host.CanonicalJSON()), string(again.CanonicalJSON()))
	})
}
