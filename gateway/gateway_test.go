package gateway

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestEveryRouteIsDescribedWithItsRoles(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	var served, described []string
	for _, rt := range (&service{Config: r.Config}).listRoutes() {
		served = append(served, rt.method+" "+rt.path)
	}
	for path, item := range gjson.Get(openAPIDocument, "paths").Map() {
		for method, operation := range item.Map() {
			line := strings.ToUpper(method) + " " + path
			described = append(described, line)
			roles := operation.Get("security.#.bearer.0").Raw
			for caller, role := range map[string]string{"": "nobody", "bot": "agent", "ann": "approver"} {
				status := r.send(caller, line, "").status
				switch {
				case roles == "[]" || strings.Contains(roles, role):
					assert.Contains(t, []int{200, 400, 404}, status, "%s as %s", line, role)
				case caller == "":
					assert.Equal(t, http.StatusUnauthorized, status, line)
				default:
					assert.Equal(t, http.StatusForbidden, status, "%s as %s", line, role)
				}
			}
		}
	}
	assert.ElementsMatch(t, described, served)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{MaxBodySize: 1000})
	decision := `{"decision_id":"` + strings.Repeat("a", 32) + `",`
	for _, c := range []struct {
		caller, line, body string
		status             int
		cause              string
	}{
		{"bot", "GET /v1/nothing", "", 404, "no such endpoint"},
		{"bot", "GET /v1/intercept", "", 405, "POST"},
		{"bot", "POST /v1/intercept", strings.Repeat(" ", 1001), 413, "1000 bytes"},
		{"bot", "POST /v1/intercept?envelop=true", "", 400, "envelop"},
		{"bot", "POST /v1/intercept?envelope=yes", "", 400, "true or false"},
		{"bot", "POST /v1/intercept?audience=a", "", 400, "envelope=true"},
		{"bot", "POST /v1/calls?dry_run=true", `{"tool":"get_a"}`, 400, "dry_run"},
		{"bot", "POST /v1/intercept?dry_run=1", "", 400, "true or false"},
		{"bot", "POST /v1/intercept?dry_run=true", r.marshalContext(newClaimedBuilder().Output("done")), 400, "pre_tool_call"},
		{"bot", "POST /v1/calls", `{}`, 400, "tool"},
		{"bot", "POST /v1/calls", `null`, 400, "object"},
		{"bot", "POST /v1/calls", `{"tool":"get_a","dryrun":true}`, 400, "dryrun"},
		{"bot", "POST /v1/calls", `{"tool":"get_a","Tool":"b"}`, 400, "case"},
		{"bot", "POST /v1/calls", `{"tool":"get_a","tool":"b"}`, 400, "twice"},
		{"bot", "POST /v1/calls", `{"tool":"get_a","arguments":[]}`, 400, "object"},
		{"bot", "POST /v1/outcomes", `{"status":"succeeded"}`, 400, "decision_id"},
		{"bot", "POST /v1/outcomes", decision + `"status":"fine"}`, 400, "status"},
		{"bot", "POST /v1/outcomes", decision + `"status":"unknown","duration_ms":1e300}`, 400, "duration_ms"},
		{"ann", "GET /v1/approvals?status=open", "", 400, "status"},
		{"ann", "GET /v1/decisions?limit=1001", "", 400, "limit"},
		{"ann", "GET /v1/decisions?result=denied", "", 400, "result"},
		{"ann", "POST /v1/stop", `{"agent":""}`, 400, "either"},
		{"ann", "POST /v1/resume", `{"all":true,"agent":"bot"}`, 400, "either"},
	} {
		a := r.send(c.caller, c.line, c.body)
		assert.Equal(t, c.status, a.status, "%s %s", c.line, c.body)
		assert.Contains(t, a.getField("message"), c.cause)
	}
	unannounced := io.MultiReader(strings.NewReader(strings.Repeat(" ", 1001)))
	assert.Equal(t, 413, r.sendStream("bot", "POST /v1/calls", unannounced).status)
	assert.Equal(t, "allow", r.send("bot", "POST /v1/calls", "\ufeff{\"tool\":\"get_a\"}\r\n").getField("decision"))
}

func TestRevokedAndCrossOriginRequestsAreRejected(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	assert.Equal(t, "cross_origin", r.send("ann", "POST /v1/stop", `{"all":true}`, "Sec-Fetch-Site", "cross-site").getField("error"))
	assert.JSONEq(t, `{"name":"ann","role":"approver"}`, r.send("ann", "GET /v1/whoami", "").text)
	require.NoError(t, NewCredentials(r.Store).Revoke(t.Context(), "ann"))
	assert.Equal(t, 401, r.send("ann", "GET /v1/whoami", "").status)
}

func TestOneBusyAgentBlocksNoOtherCredential(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{MaxInFlight: 1})
	body, sender := io.Pipe()
	slow := make(chan testResponse)
	go func() { slow <- r.sendStream("bot", "POST /v1/calls", body) }()
	_, err := io.WriteString(sender, `{"tool":"get_a"}`)
	require.NoError(t, err)
	assert.Equal(t, 429, r.send("bot", "POST /v1/calls", `{"tool":"get_a"}`).status)
	assert.Equal(t, 200, r.send("other", "GET /v1/whoami", "").status)
	assert.Equal(t, 200, r.send("ann", "GET /v1/approvals", "").status)
	require.NoError(t, sender.Close())
	assert.Equal(t, "allow", (<-slow).getField("decision"))

	text := r.send("ann", "GET /metrics", "").text
	for _, line := range []string{
		`interlock_requests_in_flight{role="agent"} 0`, `interlock_request_bytes_in_flight{role="agent"} 0`,
		`interlock_decisions_total{mode="enforce",result="allow"} 1`, `interlock_requests_total{route="POST /v1/calls",status="4xx"} 1`,
		`interlock_request_duration_seconds_bucket{route="POST /v1/calls",le="60"} 2`, `# TYPE interlock_request_duration_seconds histogram`,
	} {
		assert.Contains(t, text, line+"\n")
	}
}

func TestBytesInFlightAreBounded(t *testing.T) {
	usage := new(roleUsage)
	newBodyRequest := func(name string) *request {
		q, _ := usage.acquire(name, 10)
		return &request{Request: &http.Request{Body: io.NopCloser(strings.NewReader("abc")), ContentLength: 1 << 20}, quota: q}
	}
	require.True(t, newBodyRequest("bot").quota.addBytes(32<<20-2, 1<<20))
	r := newBodyRequest("bot")
	require.ErrorIs(t, r.readBody(1<<20), errBusy)
	assert.Less(t, cap(r.body), 1<<14, "the announced length is not allocated")
	r.release()
	assert.EqualValues(t, 32<<20-2, usage.bytes.Load())

	other := newBodyRequest("other")
	require.NoError(t, other.readBody(1<<20))
	require.True(t, other.quota.addBytes(32<<20-3, 1<<20))
	require.ErrorIs(t, newBodyRequest("third").readBody(1<<20), errBusy, "the role's limit")
}

func TestHealthFollowsTheStoreAndTheAuditLog(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	for _, failing := range []*atomic.Bool{&r.flaky.noReads, &r.flaky.noWrites} {
		failing.Store(true)
		response := r.send("", "GET /healthz", "")
		assert.Equal(t, 503, response.status)
		assert.Equal(t, "store_unavailable", response.getField("error"))
		assert.NotContains(t, response.text, "secret-address")
		failing.Store(false)
		assert.Equal(t, 200, r.send("", "GET /healthz", "").status)
	}
	require.NoError(t, r.Log.Close())
	assert.Equal(t, "audit_unavailable", r.send("", "GET /healthz", "").getField("error"))
	assert.Equal(t, 200, r.send("", "GET /healthz?live=true", "").status)
}

func TestKillSwitchOverHTTP(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	getDecision := func(caller string) string {
		return r.send(caller, "POST /v1/intercept", r.buildToolCall("get_a", "{}")).getField("decision")
	}
	assert.JSONEq(t, `{"all":false,"agents":["bot"]}`, r.send("ann", "POST /v1/stop", `{"agent":"bot"}`).text)
	assert.Equal(t, []string{"deny", "allow"}, []string{getDecision("bot"), getDecision("other")})
	r.send("ann", "POST /v1/stop", `{"all":true}`)
	assert.JSONEq(t, `{"all":true,"agents":[]}`, r.send("ann", "POST /v1/resume", `{"agent":"bot"}`).text)
	assert.Equal(t, "deny", getDecision("other"))
	r.send("ann", "POST /v1/resume", `{"all":true}`)
	assert.Equal(t, "allow", getDecision("bot"))
}

func TestRecentDecisionsAreToolCallsNewestFirst(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	assert.JSONEq(t, `{"recording":true,"decisions":[]}`, r.send("ann", "GET /v1/decisions", "").text)
	r.send("bot", "POST /v1/calls", `{"tool":"get_a"}`)
	r.send("other", "POST /v1/calls", `{"tool":"drop"}`)
	for range 5 {
		r.send("bot", "POST /v1/intercept", r.marshalContext(newClaimedBuilder().Output("done")))
	}
	for query, expected := range map[string]string{
		"": `["drop","get_a"]`, "?limit=1": `["drop"]`, "?agent=bot": `["get_a"]`, "?result=deny": `["drop"]`, "?point=all&limit=1": `[""]`,
	} {
		assert.JSONEq(t, expected, r.send("ann", "GET /v1/decisions"+query, "").getField("decisions.#.tool"), query)
	}
}
