package formats

import (
	"bytes"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/gateway"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

var serviceDirectory = flag.String("write-service", "", "a new directory for a sample store of the service")

const servicePolicy = `version: 1
default: allow
limits: [{name: payments, tools: [pay], max: 9, per: session}]
`

// A serviceFixture is a service, with new tokens for one tenant's agent and approver.
type serviceFixture struct {
	t               *testing.T
	handler         http.Handler
	agent, approver string
}

func newServiceFixture(t *testing.T, s store.Store) serviceFixture {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "interlock.yaml")
	require.NoError(t, os.WriteFile(path, []byte(servicePolicy), 0o600))
	queue := approval.NewQueue(approval.Config{Store: s})
	watcher := must(policy.Watch(ctx, path, policy.Options{Store: s, Resolver: queue}))
	return serviceFixture{
		t:        t,
		handler:  must(gateway.New(gateway.Config{Policy: watcher, Queue: queue, Store: s})),
		agent:    must(gateway.NewCredentials(s).AddForTenant(ctx, "bot", gateway.RoleAgent, "acme")),
		approver: must(gateway.NewCredentials(s).AddForTenant(ctx, "on-call", gateway.RoleApprover, "acme")),
	}
}

// sendRequest returns the body of a successful response.
func (f serviceFixture) sendRequest(token, method, target, body string) gjson.Result {
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	f.handler.ServeHTTP(w, r)
	require.Equal(f.t, http.StatusOK, w.Code, w.Body)
	return gjson.Parse(w.Body.String())
}

// writeServiceSamples exports a store with a tenant's credentials and counters, a resumable
// call and the cursor key. It stores the call's handle and a cursor, as a client would.
func writeServiceSamples(t *testing.T, dir string) {
	s := store.NewMemory()
	f := newServiceFixture(t, s)
	f.sendRequest(f.agent, http.MethodPost, "/v1/calls", `{"tool":"pay","session":"s1"}`)
	handle := f.sendRequest(f.agent, http.MethodPost, "/v1/calls", `{"tool":"pay","session":"s2","resumable":true}`).Get("handle").Str
	cursor := f.sendRequest(f.approver, http.MethodGet, "/v1/limits?limit=1", "").Get("next").Str
	var export bytes.Buffer
	require.NoError(t, store.Export(t.Context(), s, &export))
	for name, content := range map[string]string{"state.jsonl": export.String(), "handle.txt": handle, "cursor.txt": cursor} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}

func assertServiceSamplesOpen(t *testing.T, dir string) {
	readSample := func(name string) string { return string(must(os.ReadFile(filepath.Join(dir, name)))) }
	s := store.NewMemory()
	require.NoError(t, store.Import(t.Context(), s, strings.NewReader(readSample("state.jsonl"))))
	credentials := must(gateway.NewCredentials(s).List(t.Context()))
	require.Len(t, credentials, 2)
	assert.Equal(t, "acme", credentials[0].Tenant)

	f := newServiceFixture(t, s)
	page := f.sendRequest(f.approver, http.MethodGet, "/v1/limits?cursor="+readSample("cursor.txt"), "")
	assert.Equal(t, `["s2"]`, page.Get("limits.#.session").Raw)
	result := f.sendRequest(f.agent, http.MethodPost, "/v1/results", `{"handle":"`+readSample("handle.txt")+`","result":"paid"}`)
	assert.Equal(t, `["allow","paid"]`, result.Get("[decision,result]").Raw)
}

func TestServiceSamplesOpen(t *testing.T) {
	dir := createSampleDirectory(t, *serviceDirectory)
	synctest.Test(t, func(t *testing.T) { writeServiceSamples(t, dir) })
	stored := must(filepath.Glob("testdata/service*"))
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		synctest.Test(t, func(t *testing.T) { assertServiceSamplesOpen(t, dir) })
	}
}
