package gateway

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/guard"
)

// collectPages follows the cursors of line, which has a query, and returns the values at path of all pages.
func (r *fixture) collectPages(caller, line, path string) (values []string, pageCount int) {
	r.Helper()
	for cursor := ""; cursor != "" || pageCount == 0; pageCount++ {
		page := r.send(caller, line+"&cursor="+cursor, "")
		require.Equal(r, http.StatusOK, page.status, page.text)
		for _, value := range gjson.Get(page.text, path).Array() {
			values = append(values, value.String())
		}
		cursor = page.getField("next")
	}
	return values, pageCount
}

// reviewRefund sends a refund that asks, posts ann's review with verb and body, retries, and returns the request's id.
func (r *fixture) reviewRefund(amount int, verb, body string) string {
	call := fmt.Sprintf(`{"tool":"refund","session":"s","arguments":{"amount":%d}}`, amount)
	id := r.send("bot", "POST /v1/calls", call).getField("approval_id")
	require.Equal(r, http.StatusOK, r.send("ann", "POST /v1/approvals/"+id+"/"+verb, body).status)
	r.send("bot", "POST /v1/calls", call)
	return id
}

func TestDecisionsNameTheAskingRuleAndTheApprovers(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	approvedID := r.reviewRefund(200, "approve", `{}`)
	editedID := r.reviewRefund(300, "approve", `{"edit":{"amount":30}}`)
	rejectedID := r.reviewRefund(400, "reject", `{}`)
	r.send("bot", "POST /v1/calls", `{"tool":"refund","arguments":{"amount":950}}`)

	expected := `[
		{"result":"deny"},
		{"result":"deny","asked_by":["large"]},
		{"result":"ask","asked_by":["large"],"approval_id":"` + rejectedID + `"},
		{"result":"allow","approvers":["ann"],"approval_id":"` + editedID + `"},
		{"result":"edited","asked_by":["large"],"approvers":["ann"],"approval_id":"` + editedID + `"},
		{"result":"ask","asked_by":["large"],"approval_id":"` + editedID + `"},
		{"result":"allow","asked_by":["large"],"approvers":["ann"],"approval_id":"` + approvedID + `"},
		{"result":"ask","asked_by":["large"],"approval_id":"` + approvedID + `"}]`
	assert.JSONEq(t, expected, r.send("ann", "GET /v1/decisions", "").getField("decisions.#.{result,asked_by,approvers,approval_id}"))
	for query, expected := range map[string]string{
		"result=deny": `["deny","deny"]`, "result=edited": `["edited"]`, "id=" + approvedID: `["allow","ask"]`, "q=ANN": `["allow","edited","allow"]`, "q=hug": `["deny"]`,
	} {
		assert.JSONEq(t, expected, r.send("ann", "GET /v1/decisions?"+query, "").getField("decisions.#.result"), query)
	}
	summary := r.send("ann", "GET /v1/decisions/summary", "")
	assert.JSONEq(t, `{"allow":2,"transform":0,"ask":3,"deny":2,"edited":1}`, summary.getField("total"))
	assert.JSONEq(t, `[{"rule":"large","count":3}]`, summary.getField("asking_rules"))
}

func TestDenialAfterAnApprovalIsNotAnAskingRule(t *testing.T) {
	record := interlock.Record{
		ResolvedBy: interlock.ByApproval,
		Verdict:    interlock.Deny("spend", ""),
		Verdicts:   []interlock.VerdictSummary{{Decision: interlock.DecisionDeny, Reason: "large"}, {Index: 1, Decision: interlock.DecisionDeny, Reason: "spend"}},
	}
	assert.Equal(t, []string{"large"}, listAskingRules(&record))
}

func TestRuleNamedEditedIsADenial(t *testing.T) {
	r := newFixture(t, "version: 1\nrules:\n  - {name: edited, tools: [save], action: deny}\n", Config{})
	r.send("bot", "POST /v1/calls", `{"tool":"save"}`)
	assert.JSONEq(t, `[["deny","edited"]]`, r.send("ann", "GET /v1/decisions", "").getField("decisions.#.[result,rule]"))
}

func TestDecisionsArePagedSearchedAndFilteredByTime(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	for _, tool := range []string{"get_a", "get_Größe", `get_\"c\"`, "get_d", "get_e"} {
		r.send("bot", "POST /v1/calls", `{"tool":"`+tool+`"}`)
	}
	first := r.send("ann", "GET /v1/decisions?limit=2", "")
	r.send("other", "POST /v1/calls", `{"tool":"get_f"}`)
	second := r.send("ann", "GET /v1/decisions?limit=2&cursor="+first.getField("next"), "")
	assert.JSONEq(t, `["get_\"c\"","get_Größe"]`, second.getField("decisions.#.tool"), "a new decision does not shift the pages")
	tools, pageCount := r.collectPages("ann", "GET /v1/decisions?limit=2", "decisions.#.tool")
	assert.Equal(t, []string{"get_f", "get_e", "get_d", `get_"c"`, "get_Größe", "get_a"}, tools)
	assert.Equal(t, 3, pageCount)

	id := second.getField("decisions.1.id")
	for query, expected := range map[string][]string{
		"q=" + url.QueryEscape(" GRÖß "):  {"get_Größe"},
		"q=" + url.QueryEscape(`"c"`):     {`get_"c"`},
		"q=" + id[4:20]:                   {"get_Größe"},
		"id=" + strings.ToUpper(id):       {"get_Größe"},
		"id=" + id[:20]:                   nil,
		"q=othe":                          {"get_f"},
		"q=interception_point":            nil,
		"until=2020-01-01T00:00:00+01:00": nil,
	} {
		actual, _ := r.collectPages("ann", "GET /v1/decisions?"+query, "decisions.#.tool")
		assert.Equal(t, expected, actual, query)
	}
	middle := second.getField("decisions.0.time")
	newer, _ := r.collectPages("ann", "GET /v1/decisions?limit=1&since="+middle, "decisions.#.tool")
	older, _ := r.collectPages("ann", "GET /v1/decisions?limit=1&until="+middle, "decisions.#.tool")
	assert.Contains(t, newer, `get_"c"`)
	assert.Equal(t, tools, append(newer, older...))
}

func TestFirstPageExaminesABoundedNumberOfEntries(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	r.send("bot", "POST /v1/calls", `{"tool":"get_a"}`)
	for range examinedPerRow * defaultListSize {
		require.NoError(t, r.Log.WriteOutcome(context.Background(), guard.Outcome{Status: guard.Succeeded}))
	}
	first := r.send("ann", "GET /v1/decisions", "")
	assert.Equal(t, "[]", first.getField("decisions"))
	tools, _ := r.collectPages("ann", "GET /v1/decisions?limit=100", "decisions.#.tool")
	assert.Equal(t, []string{"get_a"}, tools)
}

func TestListParametersAreValidated(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	for target, cause := range map[string]string{
		"decisions?since=yesterday":                                       "since",
		"decisions?since=2026-01-02T00:00:00Z&until=2026-01-01T00:00:00Z": "before its end",
		"decisions/summary?since=2999-01-01T00:00:00Z":                    "before its end",
		"decisions/summary?buckets=201":                                   "buckets",
		"decisions?cursor=AAAA":                                           "cursor",
		"limits?cursor=%25":                                               "cursor",
		"limits?limit=spend":                                              "limit",
		"agents?cursor=%25":                                               "cursor",
		"stop?limit=0":                                                    "limit",
	} {
		response := r.send("ann", "GET /v1/"+target, "")
		assert.Equal(t, http.StatusBadRequest, response.status, target)
		assert.Contains(t, response.getField("message"), cause)
	}
}

func TestServiceWithoutAuditLogReportsThatNothingIsRecorded(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	r.Log, r.AuditPath = nil, ""
	var err error
	r.handler, err = New(r.Config)
	require.NoError(t, err)
	assert.JSONEq(t, `{"recording":false,"decisions":[]}`, r.send("ann", "GET /v1/decisions", "").text)
	assert.Equal(t, "false", r.send("ann", "GET /v1/decisions/summary", "").getField("recording"))
	assert.JSONEq(t, `["bot","other"]`, r.send("ann", "GET /v1/agents", "").getField("agents.#.id"))
}

func TestSummaryCountsEachRuleOfARequestOnce(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	var id string
	for range 3 {
		id = r.send("bot", "POST /v1/calls", `{"tool":"refund","arguments":{"amount":200}}`).getField("approval_id")
	}
	require.NoError(t, r.Log.WriteApproval(t.Context(), approval.Request{ID: id, Agent: "bot", Rules: []string{"large", "foreign"}}))
	require.NoError(t, r.Log.WriteApproval(t.Context(), approval.Request{ID: "second", Agent: "other", Rules: []string{"large"}}))
	assert.JSONEq(t, `[["large",2],["foreign",1]]`, r.send("ann", "GET /v1/decisions/summary", "").getField("asking_rules.#.[rule,count]"))
	assert.JSONEq(t, `[["large",1]]`, r.send("ann", "GET /v1/decisions/summary?q=othe", "").getField("asking_rules.#.[rule,count]"))

	now := time.Now().UTC()
	period := "since=" + now.Add(-3*time.Hour).Format(time.RFC3339) + "&until=" + now.Add(5*time.Hour).Format(time.RFC3339)
	assert.JSONEq(t, `[0,3,0,0]`, r.send("ann", "GET /v1/decisions/summary?buckets=4&"+period, "").getField("buckets.#.ask"))
}

func TestSummaryOfABusyLogIsTruncated(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	start := time.Now().Add(-time.Hour)
	writeSyntheticLog(t, r.AuditPath, maxSummaryEntries+10, start)
	summary := r.send("ann", "GET /v1/decisions/summary", "")
	assert.Equal(t, "true", summary.getField("truncated"))
	assert.True(t, gjson.Get(summary.text, "since").Time().After(start))
	assert.LessOrEqual(t, gjson.Get(summary.text, "total.allow").Int(), int64(maxSummaryEntries))
	assert.Positive(t, gjson.Get(summary.text, "buckets.0.allow").Int())
}

func TestLimitsHaveWindowsAndIncludeUnusedOnes(t *testing.T) {
	r := newFixture(t, `version: 1
default: allow
limits:
  - {name: hourly, tools: [search], max: 5, window: 1h, per: session}
  - {name: unused, tools: [refund], cost: args.amount, max: 10.5, max_per_call: 2, window: 24h, per: global}
`, Config{})
	before := time.Now()
	for i := range 5 {
		r.send("bot", "POST /v1/calls", fmt.Sprintf(`{"tool":"search","session":"private-%d"}`, i))
	}
	first := r.send("ann", "GET /v1/limits?limit=2", "")
	assert.JSONEq(t, `[
		{"name":"hourly","kind":"calls","per":["session"],"counted":true,"max":"5","window_seconds":3600,"tools":["search"]},
		{"name":"unused","kind":"cost","per":["global"],"counted":true,"max":"10.5","max_per_call":"2","window_seconds":86400,"tools":["refund"]}]`,
		first.getField("definitions"))
	assert.Equal(t, "3600", first.getField("limits.0.window_seconds"))
	assert.WithinRange(t, gjson.Get(first.text, "limits.0.frees_at").Time(), before.Add(time.Hour), time.Now().Add(time.Hour))
	cursor, err := base64.RawURLEncoding.DecodeString(first.getField("next"))
	require.NoError(t, err)
	assert.NotContains(t, string(cursor), "private-", "a cursor may point at another tenant's counter")

	r.handler, err = New(r.Config) // another replica
	require.NoError(t, err)
	second := r.send("ann", "GET /v1/limits?limit=2&cursor="+first.getField("next"), "")
	assert.JSONEq(t, `["private-2","private-3"]`, second.getField("limits.#.session"))
	assert.Empty(t, second.getField("definitions"))
	assert.JSONEq(t, `{"names":["unused"],"limits":[]}`, r.send("ann", "GET /v1/limits?name=unused", "").getField(`{"names":definitions.#.name,limits}`))
	assert.JSONEq(t, `["private-4"]`, r.send("ann", "GET /v1/limits?agent=BOT&session=private-4", "").getField("limits.#.session"))
}

func TestKnownAgentsAndTenants(t *testing.T) {
	r := newFixture(t, fixturePolicy+"redact: [emails]\n", Config{})
	r.send("bot", "POST /v1/calls", `{"tool":"get_a","tenant":"acme"}`)
	r.send("bot", "POST /v1/calls", `{"tool":"get_a","tenant":"masked@example.com"}`)
	for _, body := range []string{`{"agent":"BOT"}`, `{"agent":"Retired"}`, `{"tenant":"globex"}`, `{"all":true}`} {
		r.send("ann", "POST /v1/stop", body)
	}
	agents := r.send("ann", "GET /v1/agents", "")
	assert.JSONEq(t, `[["bot",true,true],["other",false,true],["Retired",true,false]]`, agents.getField("agents.#.[id,stopped,has_token]"))
	assert.NotEmpty(t, agents.getField("agents.0.last_seen"))
	assert.JSONEq(t, `[["acme",false],["globex",true]]`, r.send("ann", "GET /v1/tenants", "").getField("tenants.#.[id,stopped]"))

	ids, pageCount := r.collectPages("ann", "GET /v1/agents?limit=1&q=E", "agents.#.id")
	assert.Equal(t, []string{"other", "Retired"}, ids)
	assert.Equal(t, 2, pageCount)
	ids, pageCount = r.collectPages("ann", "GET /v1/stop?limit=1", "[agents,tenants]|@flatten")
	assert.Equal(t, []string{"BOT", "Retired", "globex"}, ids)
	assert.Equal(t, 3, pageCount)
}
