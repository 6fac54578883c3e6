package gateway

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/internal/testutil/storetest"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

const listBenchPolicy = `version: 1
default: allow
limits:
  - {name: rate, max: 100, window: 24h, per: session}
  - {name: unused, tools: [export], max: 5, window: 1h, per: tenant}
`

// syntheticTenantCount is how many tenants share the synthetic counters and decisions.
const syntheticTenantCount = 500

// writeSyntheticLog replaces the log at path with count allowed calls, a millisecond
// apart from start on, in files of 80,000. Their digests are not valid.
func writeSyntheticLog(t testing.TB, path string, count int, start time.Time) {
	const entriesPerFile = 80_000
	digest := strings.Repeat("0", 64)
	for first := 1; first <= count; first += entriesPerFile {
		name := path
		if first+entriesPerFile <= count {
			name = fmt.Sprintf("%s-%012d.jsonl", strings.TrimSuffix(path, ".jsonl"), first)
		}
		file, err := os.Create(name)
		require.NoError(t, err)
		writer := bufio.NewWriterSize(file, 1<<20)
		for n := first; n < min(first+entriesPerFile, count+1); n++ {
			at := start.Add(time.Duration(n) * time.Millisecond).UTC().Format(time.RFC3339Nano)
			fmt.Fprintf(writer, `{"v":1,"n":%[1]d,"time":%[2]q,"kind":"decision","agent":"bot","session":"s%[1]d","tool":"search","decision":"%032[1]x","tenant":"t%[3]d",`+
				`"record":{"interception_point":"pre_tool_call","mode":"enforce","verdict":{"decision":"allow"},"input_identity":"sha256:%[4]s","enforced_identity":"sha256:%[4]s",`+
				`"identity_provider":"exact-sha256","session_id":"s%[1]d","sequence":0,"timestamp":%[2]q,"decided_by":null,`+
				`"composition":{"profile":"sequential/first_deny","on_approval":"resume"},"verdicts":[{"index":0,"decision":"allow","name":"rules"}],`+
				`"fold_truncated":false,"interceptors_registered":1},"prev":%[4]q}`+"\n", n, at, n%syntheticTenantCount, digest)
		}
		require.NoError(t, errors.Join(writer.Flush(), file.Close()))
	}
}

// writeSyntheticCounters stores count copies of a real counter of the limit "rate", each for its own session.
func writeSyntheticCounters(b *testing.B, cfg Config, count int) {
	call := interlock.NewBuilder(interlock.Session{AgentID: "bot", ID: "first"}).PreToolCall("c", "search", nil)
	_, err := cfg.Policy.Emitter().Emit(b.Context(), call)
	require.NoError(b, err)
	values, err := cfg.Store.Get(b.Context(), store.Key("limits", "rate", "calls", "bot", "first", "", ""))
	require.NoError(b, err)
	require.NotNil(b, values[0])
	keys := make([]string, 1000)
	for first := 0; first < count; first += len(keys) {
		for i := range keys {
			keys[i] = store.Key("limits", "rate", "calls", "bot", fmt.Sprintf("s%07d", first+i), "", "", fmt.Sprint("t", i%syntheticTenantCount))
		}
		require.NoError(b, cfg.Store.Update(b.Context(), keys, func(entries []store.Entry) error {
			for i := range entries {
				entries[i].Set(values[0], 24*time.Hour)
			}
			return nil
		}))
	}
}

// A listService returns the status of GET target for an approver, of tenant t7 or of all tenants.
type listService func(target string, isTenant bool) int

// startListService starts a service on the named store, after fill has written its data.
func startListService(b *testing.B, storeName string, fill func(Config)) listService {
	dir := b.TempDir()
	policyPath := filepath.Join(dir, "interlock.yaml")
	require.NoError(b, os.WriteFile(policyPath, []byte(listBenchPolicy), 0o600))
	cfg := Config{Store: storetest.New(b, storeName).Store, AuditPath: filepath.Join(dir, "audit.jsonl")}
	cfg.Queue = approval.NewQueue(approval.Config{Store: cfg.Store})
	var err error
	cfg.Policy, err = policy.Watch(b.Context(), policyPath, policy.Options{Store: cfg.Store, Resolver: cfg.Queue})
	require.NoError(b, err)
	tokens := map[bool]string{}
	tokens[false], err = NewCredentials(cfg.Store).Add(b.Context(), "ann", RoleApprover)
	require.NoError(b, err)
	tokens[true], err = NewCredentials(cfg.Store).AddForTenant(b.Context(), "tenant-ann", RoleApprover, "t7")
	require.NoError(b, err)
	fill(cfg)
	handler, err := New(cfg)
	require.NoError(b, err)
	return func(target string, isTenant bool) int {
		request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+tokens[isTenant])
		handler.ServeHTTP(response, request)
		return response.Code
	}
}

// compareSizes alternates one request between both services, so that both meet the same load.
func compareSizes(b *testing.B, name, target string, isTenant bool, small, large listService) {
	b.Run(name, func(b *testing.B) {
		var elapsed [2]time.Duration
		for b.Loop() {
			for i, getStatus := range [...]listService{small, large} {
				start := time.Now()
				require.Equal(b, http.StatusOK, getStatus(target, isTenant))
				elapsed[i] += time.Since(start)
			}
		}
		b.ReportMetric(float64(elapsed[1])/float64(b.N), "ns/op")
		b.ReportMetric(float64(elapsed[0])/float64(b.N), "small-ns/op")
		b.ReportMetric(float64(elapsed[1])/float64(elapsed[0]), "x-small")
	})
}

// BenchmarkListLimits compares 500,000 counters with 1,000.
func BenchmarkListLimits(b *testing.B) {
	for _, storeName := range []string{"embedded", "redis"} {
		b.Run(storeName, func(b *testing.B) {
			small := startListService(b, storeName, func(cfg Config) { writeSyntheticCounters(b, cfg, 1000) })
			large := startListService(b, storeName, func(cfg Config) { writeSyntheticCounters(b, cfg, 500_000) })
			compareSizes(b, "first page", "/v1/limits", false, small, large)
			compareSizes(b, "tenant's first page", "/v1/limits", true, small, large)
			compareSizes(b, "unused limit", "/v1/limits?name=unused", false, small, large)
		})
	}
}

// BenchmarkListDecisions compares a log of a million entries with one of 1,000.
func BenchmarkListDecisions(b *testing.B) {
	start := time.Now().Add(-time.Hour)
	small := startListService(b, "embedded", func(cfg Config) { writeSyntheticLog(b, cfg.AuditPath, 1000, start) })
	large := startListService(b, "embedded", func(cfg Config) { writeSyntheticLog(b, cfg.AuditPath, 1_000_000, start) })
	compareSizes(b, "first page", "/v1/decisions", false, small, large)
	compareSizes(b, "tenant's first page", "/v1/decisions", true, small, large)
	compareSizes(b, "oldest period", "/v1/decisions?until="+start.Add(time.Second).UTC().Format(time.RFC3339Nano), false, small, large)
	compareSizes(b, "oldest id", fmt.Sprintf("/v1/decisions?id=%032x", 1), false, small, large)
	compareSizes(b, "summary", "/v1/decisions/summary", false, small, large)
}
