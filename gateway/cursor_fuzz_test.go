package gateway

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

const cursorPolicy = `version: 1
default: allow
rules: [{name: payments, tools: [pay], action: ask}]
limits: [{name: reads, tools: [read], max: 9, per: session}]
`

// pagedLists has the path of each list, and the gjson path of its items' ids.
var pagedLists = []struct{ path, idPath string }{
	{"/v1/approvals", "approvals.#.id"},
	{"/v1/history", "approvals.#.id"},
	{"/v1/remembered", "remembered.#.id"},
	{"/v1/decisions", "decisions.#.id"},
	{"/v1/limits", "limits.#.session"},
	{"/v1/agents", "agents.#.id"},
	{"/v1/tenants", "tenants.#.id"},
	{"/v1/stop", "agents"},
}

// newListService returns a function that sends a GET as an approver, to a service
// that has several items in each of pagedLists.
func newListService(f *testing.F) func(target string) (status int, body gjson.Result) {
	dir := f.TempDir()
	file := filepath.Join(dir, "interlock.yaml")
	require.NoError(f, os.WriteFile(file, []byte(cursorPolicy), 0o600))
	cfg := Config{Store: store.NewMemory(), AuditPath: filepath.Join(dir, "audit.jsonl"), Logger: slog.New(slog.DiscardHandler)}
	cfg.Queue = approval.NewQueue(approval.Config{Store: cfg.Store})
	log, err := audit.Open(audit.Config{Path: cfg.AuditPath})
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, log.Close()) })
	cfg.Policy, err = policy.Watch(f.Context(), file, policy.Options{Store: cfg.Store, Resolver: cfg.Queue, Sink: log, Logger: cfg.Logger})
	require.NoError(f, err)
	handler, err := New(cfg)
	require.NoError(f, err)
	send := func(token, method, target, body string) (int, gjson.Result) {
		r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+token)
		handler.ServeHTTP(w, r)
		return w.Code, gjson.Parse(w.Body.String())
	}
	approver, err := NewCredentials(cfg.Store).Add(f.Context(), "ann", RoleApprover)
	require.NoError(f, err)
	for i := range 3 {
		agent, err := NewCredentials(cfg.Store).AddForTenant(f.Context(), fmt.Sprint("bot", i), RoleAgent, fmt.Sprint("tenant", i))
		require.NoError(f, err)
		send(agent, http.MethodPost, "/v1/calls", `{"tool":"read"}`)
		send(agent, http.MethodPost, "/v1/calls", `{"tool":"pay","arguments":{"amount":1}}`)
		_, pending := send(agent, http.MethodPost, "/v1/calls", `{"tool":"pay"}`)
		_, err = cfg.Queue.Approve(f.Context(), pending.Get("approval_id").Str, approval.Answer{By: "ann", Remember: true})
		require.NoError(f, err)
		send(approver, http.MethodPost, "/v1/stop", fmt.Sprintf(`{"agent":"retired%d"}`, i))
	}
	return func(target string) (int, gjson.Result) { return send(approver, http.MethodGet, target, "") }
}

// FuzzPageCursor checks that each list rejects a cursor, or continues from it to its
// end with no item skipped or repeated.
func FuzzPageCursor(f *testing.F) {
	get := newListService(f)
	for i, list := range pagedLists {
		_, first := get(list.path + "?limit=1")
		require.NotEmpty(f, first.Get("next").Str, list.path)
		for _, cursor := range []string{"", first.Get("next").Str, "-9223372036854775808."} {
			f.Add(uint8(i), uint8(0), cursor)
		}
	}
	f.Fuzz(func(t *testing.T, listIndex, sizeIndex uint8, cursor string) {
		list := pagedLists[int(listIndex)%len(pagedLists)]
		getPage := func(cursor string) (int, gjson.Result) {
			return get(fmt.Sprintf("%s?limit=%d&cursor=%s", list.path, 1+sizeIndex%4, url.QueryEscape(cursor)))
		}
		status, page := getPage(cursor)
		if status == http.StatusBadRequest && cursor != "" {
			return
		}
		_, complete := get(list.path)
		expected, _ := complete.Get(list.idPath).Value().([]any)
		var actual []any
		for pageCount := 0; ; pageCount++ {
			require.Equal(t, http.StatusOK, status, page.Raw)
			require.LessOrEqual(t, pageCount, len(expected), "the pages do not end")
			ids, _ := page.Get(list.idPath).Value().([]any)
			actual = append(actual, ids...)
			if page.Get("next").Str == "" {
				break
			}
			status, page = getPage(page.Get("next").Str)
		}
		require.LessOrEqual(t, len(actual), len(expected))
		if cursor != "" {
			expected = expected[len(expected)-len(actual):]
		}
		require.ElementsMatch(t, expected, actual)
	})
}
