package gateway

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/gateway/internal/wire"
)

const tenantPolicy = `version: 1
rules:
  - {name: known, tools: [get_*, refund, export], action: allow}
  - {name: large, tools: [refund], when: args.amount > 100, action: ask}
limits:
  - {name: spend, tools: [refund], cost: args.amount, max: 1000, per: tenant}
  - {name: total, tools: [refund], cost: args.amount, max: 9000, per: global}
`

// A tenantFixture has an agent and an approver for the tenant acme. It has calls of
// acme, of two other tenants, one of which differs only by case, and of no tenant.
type tenantFixture struct {
	*fixture
	ownApproval      string
	foreignApprovals []string
	foreignCall      testResponse // globex's, which is allowed and resumable
}

func newTenantFixture(t *testing.T) *tenantFixture {
	f := &tenantFixture{fixture: newFixture(t, tenantPolicy, Config{})}
	for name, role := range map[string]Role{"acme-bot": RoleAgent, "acme-ann": RoleApprover} {
		token, err := NewCredentials(f.Store).AddForTenant(t.Context(), name, role, "acme")
		require.NoError(t, err)
		f.tokens[name] = token
	}
	f.ownApproval = f.sendRefund("acme-bot", "", "500").getField("approval_id")
	f.sendRefund("acme-bot", "", "7")
	for _, tenant := range []string{"", "Acme", "globex"} {
		f.foreignApprovals = append(f.foreignApprovals, f.sendRefund("bot", tenant, "500").getField("approval_id"))
		f.foreignCall = f.sendRefund("bot", tenant, "30")
	}
	require.NotContains(t, append(f.foreignApprovals, f.ownApproval, f.foreignCall.getField("receipt")), "")
	return f
}

func (f *tenantFixture) sendRefund(agent, tenant, amount string) testResponse {
	return f.send(agent, "POST /v1/calls", `{"tool":"refund","session":"s","resumable":true,"tenant":"`+tenant+`","arguments":{"amount":`+amount+`}}`)
}

func (f *tenantFixture) getDecision(tenant string) string {
	return f.send("bot", "POST /v1/calls", `{"tool":"get_a","tenant":"`+tenant+`"}`).getField("decision")
}

func (f *tenantFixture) getLastEntry() audit.Entry {
	entries, err := audit.Last(f.Context(), f.AuditPath, 1, audit.Filter{})
	require.NoError(f, err)
	return entries[0]
}

// getForeignState returns what no request with a credential of acme may change.
func (f *tenantFixture) getForeignState() []string {
	state := []string{
		f.getDecision(""), f.getDecision("Acme"), f.getDecision("globex"),
		f.send("ann", "GET /v1/limits", "").getField(`limits.#(tenant=="globex").used`),
	}
	for _, id := range f.foreignApprovals {
		state = append(state, f.send("ann", "GET /v1/approvals/"+id, "").text)
	}
	return state
}

// assertForeignApprovalsNotFound sends line, with each foreign id in place of {id}.
func (f *tenantFixture) assertForeignApprovalsNotFound(caller, line, body string) {
	expected := f.send(caller, strings.Replace(line, "{id}", "unknown", 1), body)
	require.Equal(f, http.StatusNotFound, expected.status)
	for _, id := range f.foreignApprovals {
		assert.Equal(f, expected, f.send(caller, strings.Replace(line, "{id}", id, 1), body))
	}
}

func checkNoTenantData(f *tenantFixture, line string) {
	response := f.send("acme-ann", line, "")
	assert.Equal(f, http.StatusOK, response.status)
	assert.NotContains(f, response.text, "globex")
}

// rememberApproval returns the id of a new request of tenant, whose approval is remembered.
func (f *tenantFixture) rememberApproval(tenant string) string {
	id := f.sendRefund("bot", tenant, "200").getField("approval_id")
	require.Equal(f, http.StatusOK, f.send("ann", "POST /v1/approvals/"+id+"/approve", `{"remember":true}`).status)
	return id
}

// checkTenantAnswers checks a list of answered requests, which is the member listName of the response.
func checkTenantAnswers(f *tenantFixture, line, listName string) {
	ownID := f.rememberApproval("acme")
	f.rememberApproval("ACME")
	f.rememberApproval("initech")
	assert.JSONEq(f, `["`+ownID+`"]`, f.send("acme-ann", line, "").getField(listName+".#.id"))
	assert.Equal(f, http.StatusForbidden, f.send("acme-ann", line+"?tenant=initech", "").status)
	assert.Equal(f, "3", f.send("ann", line, "").getField(listName+".#"))
}

func checkTenantSwitch(f *tenantFixture, line string) {
	for _, body := range []string{`{"tenant":"globex"}`, `{"tenant":"Acme"}`, `{"agent":"bot"}`} {
		assert.Equal(f, http.StatusForbidden, f.send("acme-ann", line, body).status, body)
	}
}

// tenantChecks has, for each route, the assertions on credentials that are limited to acme.
var tenantChecks = map[string]func(f *tenantFixture, line string){
	"GET /healthz":               checkNoTenantData,
	"GET /.well-known/jwks.json": checkNoTenantData,
	"GET /openapi.json":          checkNoTenantData,
	"GET /metrics": func(f *tenantFixture, line string) {
		assert.Equal(f, http.StatusForbidden, f.send("acme-ann", line, "").status)
		assert.Equal(f, http.StatusForbidden, f.send("acme-bot", line, "").status)
	},
	"GET /v1/whoami": func(f *tenantFixture, line string) {
		assert.JSONEq(f, `{"name":"acme-ann","role":"approver","tenant":"acme"}`, f.send("acme-ann", line, "").text)
	},
	"POST /v1/intercept": func(f *tenantFixture, line string) {
		for _, spec := range []interlock.Spec{interlock.Spec01, interlock.Spec08} {
			builder := interlock.NewBuilder(interlock.Session{AgentID: "claimed", Spec: spec})
			body := f.marshalContext(builder.PreToolCall("c", "get_a", nil))
			for member, expected := range map[string]int{
				``: 200, `"tenant":{"id":"acme"},`: 200, `"tenant":{"name":"Other"},`: 200, `"tenant":{"id":"globex"},`: 403,
			} {
				assert.Equal(f, expected, f.send("acme-bot", line, "{"+member+body[1:]).status, "%s %s", spec, member)
				if expected == http.StatusOK {
					assert.Equal(f, "acme", f.getLastEntry().Tenant)
				}
			}
			assert.Equal(f, http.StatusOK, f.send("acme-bot", line, body, wire.TenantHeader, "%61cme").status)
		}
		assert.Equal(f, http.StatusBadRequest, f.send("acme-bot", line, "{").status)
		assert.Equal(f, "acme", f.getLastEntry().Tenant)
	},
	"POST /v1/calls": func(f *tenantFixture, line string) {
		for tenant, expected := range map[string]int{"": 200, "acme": 200, "Acme": 403, "globex": 403} {
			assert.Equal(f, expected, f.sendRefund("acme-bot", tenant, "1").status, tenant)
		}
		f.send("acme-bot", line, `{"tool":"get_a","environment":"staging"}`)
		entry := f.getLastEntry()
		assert.Equal(f, []string{"acme", "staging"}, []string{entry.Tenant, entry.Environment})
	},
	"POST /v1/results": func(f *tenantFixture, line string) {
		body := `{"status":"precondition_failed","handle":"` + f.foreignCall.getField("handle") + `"}`
		assert.Equal(f, http.StatusNotFound, f.send("acme-bot", line, body).status)
		body = `{"result":1,"handle":"` + f.sendRefund("acme-bot", "", "1").getField("handle") + `"}`
		assert.Equal(f, "allow", f.send("acme-bot", line, body).getField("decision"))
		assert.Equal(f, "acme", f.getLastEntry().Tenant)
	},
	"POST /v1/outcomes": func(f *tenantFixture, line string) {
		body, err := json.Marshal(wire.Outcome{
			Decision: f.foreignCall.getField("decision_id"), Receipt: f.foreignCall.getField("receipt"), Status: "precondition_failed",
		})
		require.NoError(f, err)
		assert.Equal(f, http.StatusNoContent, f.send("acme-bot", line, string(body)).status)
		assert.Equal(f, "acme", f.getLastEntry().Tenant)
	},
	"POST /v1/renewals": func(f *tenantFixture, line string) {
		expected := f.send("acme-bot", line, `{"receipt":"r_unknown"}`)
		assert.Equal(f, expected, f.send("acme-bot", line, `{"receipt":"`+f.foreignCall.getField("receipt")+`"}`))
	},
	"GET /v1/approvals": func(f *tenantFixture, line string) {
		for _, query := range []string{"", "?status=all", "?tenant=", "?tenant=acme"} {
			assert.JSONEq(f, `["`+f.ownApproval+`"]`, f.send("acme-ann", line+query, "").getField("approvals.#.id"), query)
		}
		assert.Equal(f, http.StatusForbidden, f.send("acme-ann", line+"?tenant=globex", "").status)
		assert.Equal(f, "4", f.send("ann", line, "").getField("approvals.#"))
		assert.JSONEq(f, `["globex"]`, f.send("ann", line+"?tenant=globex", "").getField("approvals.#.tenant"))
	},
	"GET /v1/approvals/{id}": func(f *tenantFixture, line string) {
		for _, caller := range []string{"acme-ann", "acme-bot"} {
			f.assertForeignApprovalsNotFound(caller, line, "")
			assert.Equal(f, "pending", f.send(caller, "GET /v1/approvals/"+f.ownApproval, "").getField("status"))
		}
		// A name that is given a tenant later cannot read its earlier requests.
		credentials := NewCredentials(f.Store)
		token, err := credentials.AddForTenant(f.Context(), "reused", RoleAgent, "globex")
		require.NoError(f, err)
		f.tokens["reused"] = token
		id := f.sendRefund("reused", "", "200").getField("approval_id")
		require.NoError(f, credentials.Revoke(f.Context(), "reused"))
		f.tokens["reused"], err = credentials.AddForTenant(f.Context(), "reused", RoleAgent, "acme")
		require.NoError(f, err)
		assert.Equal(f, http.StatusNotFound, f.send("reused", "GET /v1/approvals/"+id, "").status)
	},
	"POST /v1/approvals/{id}/approve": func(f *tenantFixture, line string) {
		f.assertForeignApprovalsNotFound("acme-ann", line, `{}`)
		f.assertForeignApprovalsNotFound("acme-ann", line, `{"edit":{"amount":1}}`)
		// A remembered approval does not apply to the same agent and session in another tenant.
		id := f.sendRefund("bot", "acme", "200").getField("approval_id")
		assert.Equal(f, "approved", f.send("acme-ann", "POST /v1/approvals/"+id+"/approve", `{"remember":true}`).getField("status"))
		assert.Equal(f, "ask", f.sendRefund("bot", "globex", "200").getField("decision"))
		assert.Equal(f, "allow", f.sendRefund("bot", "acme", "200").getField("decision"))
	},
	"POST /v1/approvals/{id}/reject": func(f *tenantFixture, line string) {
		f.assertForeignApprovalsNotFound("acme-ann", line, `{}`)
		assert.Equal(f, "rejected", f.send("acme-ann", "POST /v1/approvals/"+f.ownApproval+"/reject", `{}`).getField("status"))
	},
	"POST /v1/approvals/{id}/check": func(f *tenantFixture, line string) {
		f.assertForeignApprovalsNotFound("acme-ann", line, `{"edit":{"amount":1}}`)
		assert.Equal(f, "allow", f.send("acme-ann", "POST /v1/approvals/"+f.ownApproval+"/check", `{"edit":{"amount":1}}`).getField("decision"))
	},
	"GET /v1/history": func(f *tenantFixture, line string) {
		checkTenantAnswers(f, line, "approvals")
	},
	"GET /v1/remembered": func(f *tenantFixture, line string) {
		checkTenantAnswers(f, line, "remembered")
	},
	"POST /v1/remembered/{id}/revoke": func(f *tenantFixture, line string) {
		ownID, foreignID := f.rememberApproval("acme"), f.rememberApproval("initech")
		assert.Equal(f, f.send("acme-ann", line, ""), f.send("acme-ann", "POST /v1/remembered/"+foreignID+"/revoke", ""))
		assert.Equal(f, "acme-ann", f.send("acme-ann", "POST /v1/remembered/"+ownID+"/revoke", `{"reason":"Done."}`).getField("revoked.by"))
		assert.Equal(f, http.StatusNotFound, f.send("acme-ann", "POST /v1/remembered/"+ownID+"/revoke", "").status)
		assert.JSONEq(f, `["`+foreignID+`"]`, f.send("ann", "GET /v1/remembered", "").getField("remembered.#.id"))
	},
	"GET /v1/decisions": func(f *tenantFixture, line string) {
		for query, expected := range map[string]string{
			"": `["acme-bot","acme-bot"]`, "?point=all&tenant=": `["acme-bot","acme-bot"]`, "?limit=1": `["acme-bot"]`, "?agent=bot": `[]`,
		} {
			assert.JSONEq(f, expected, f.send("acme-ann", line+query, "").getField("decisions.#.agent"), query)
		}
		assert.Equal(f, http.StatusForbidden, f.send("acme-ann", line+"?tenant=globex", "").status)
		assert.JSONEq(f, `["globex"]`, f.send("ann", line+"?tenant=globex&result=ask", "").getField("decisions.#.tenant"))
	},
	"GET /v1/decisions/summary": func(f *tenantFixture, line string) {
		summary := f.send("acme-ann", line, "")
		assert.JSONEq(f, `{"allow":1,"transform":0,"ask":1,"deny":0,"edited":0}`, summary.getField("total"))
		assert.JSONEq(f, `[{"rule":"large","count":1}]`, summary.getField("asking_rules"))
		assert.Equal(f, http.StatusForbidden, f.send("acme-ann", line+"?tenant=globex", "").status)
	},
	"GET /v1/limits": func(f *tenantFixture, line string) {
		assert.JSONEq(f, `[["spend","acme","7"]]`, f.send("acme-ann", line, "").getField("limits.#.[limit,tenant,used]"))
		assert.JSONEq(f, `["spend"]`, f.send("acme-ann", line, "").getField("definitions.#.name"))
		assert.JSONEq(f, `{"definitions":[],"limits":[]}`, f.send("acme-ann", line+"?name=total", "").text)
		assert.Equal(f, http.StatusForbidden, f.send("acme-ann", line+"?tenant=globex", "").status)
		foreignCursor := f.send("ann", line+"?limit=1", "").getField("next")
		assert.Equal(f, http.StatusBadRequest, f.send("acme-ann", line+"?cursor="+foreignCursor, "").status)
	},
	"GET /v1/agents": func(f *tenantFixture, line string) {
		f.send("ann", "POST /v1/stop", `{"agent":"other"}`)
		assert.JSONEq(f, `["acme-bot"]`, f.send("acme-ann", line, "").getField("agents.#.id"))
	},
	"GET /v1/tenants": func(f *tenantFixture, line string) {
		f.send("ann", "POST /v1/stop", `{"tenant":"initech"}`)
		assert.JSONEq(f, `["acme"]`, f.send("acme-ann", line, "").getField("tenants.#.id"))
		assert.JSONEq(f, `["Acme","acme","globex","initech"]`, f.send("ann", line, "").getField("tenants.#.id"))
	},
	"GET /v1/stop": func(f *tenantFixture, line string) {
		f.send("ann", "POST /v1/stop", `{"agent":"other"}`)
		f.send("ann", "POST /v1/stop", `{"tenant":"initech"}`)
		assert.JSONEq(f, `{"all":false,"agents":["other"],"tenants":["initech"]}`, f.send("ann", line, "").text)
		assert.JSONEq(f, `{"all":false,"agents":[]}`, f.send("acme-ann", line, "").text)
	},
	"POST /v1/stop": func(f *tenantFixture, line string) {
		checkTenantSwitch(f, line)
		for _, body := range []string{`{"all":true}`, `{"tenant":"acme"}`} {
			assert.JSONEq(f, `{"all":true,"agents":[],"tenants":["acme"]}`, f.send("acme-ann", line, body).text)
			assert.Equal(f, "deny", f.getDecision("acme"))
			assert.Equal(f, "stopped", f.sendRefund("acme-bot", "", "1").getField("rule"))
		}
	},
	"POST /v1/resume": func(f *tenantFixture, line string) {
		checkTenantSwitch(f, line)
		for _, body := range []string{`{"all":true}`, `{"tenant":"acme"}`, `{"tenant":"initech"}`} {
			f.send("ann", "POST /v1/stop", body)
		}
		assert.Contains(f, f.send("acme-ann", line, `{"all":true}`).getField("warning"), "cannot resume")
		assert.Equal(f, "deny", f.getDecision("acme"))
		assert.JSONEq(f, `{"all":false,"agents":[],"tenants":["acme","initech"]}`, f.send("ann", line, `{"all":true}`).text)
		assert.Equal(f, "deny", f.getDecision("acme"), "a tenant cannot lift an operator's stop")
		f.send("ann", line, `{"tenant":"acme"}`)
		f.send("acme-ann", "POST /v1/stop", `{"all":true}`)
		assert.Equal(f, "deny", f.getDecision("acme"))
		f.send("acme-ann", line, `{"all":true}`)
		assert.Equal(f, "allow", f.getDecision("acme"))
	},
}

func TestEveryRouteIsolatesTenants(t *testing.T) {
	var lines []string
	for _, rt := range new(service).listRoutes() {
		line := rt.method + " " + rt.path
		lines = append(lines, line)
		t.Run(line, func(t *testing.T) {
			require.Contains(t, tenantChecks, line, "add the route's assertions to tenantChecks")
			f := newTenantFixture(t)
			expected := f.getForeignState()
			tenantChecks[line](f, line)
			if rt.access != forAnyone {
				for _, caller := range []string{"acme-bot", "acme-ann"} {
					assert.Equal(t, http.StatusForbidden, f.send(caller, line, "", wire.TenantHeader, "globex").status)
				}
			}
			assert.Equal(t, expected, f.getForeignState())
		})
	}
	assert.ElementsMatch(t, lines, slices.Collect(maps.Keys(tenantChecks)))
}

func TestCredentialTenantIsValidated(t *testing.T) {
	f := newTenantFixture(t)
	credentials := NewCredentials(f.Store)
	for _, tenant := range []string{"", " acme", "acme\r", "\ufeffacme", "\xff", strings.Repeat("a", 129), f.tokens["bot"]} {
		_, err := credentials.AddForTenant(t.Context(), "new", RoleAgent, tenant)
		require.ErrorContains(t, err, "the tenant id must")
	}
	_, err := credentials.Add(t.Context(), "ACME-ann", RoleApprover)
	require.ErrorContains(t, err, `the tenant "acme"`)
	_, err = credentials.AddForTenant(t.Context(), "ann", RoleApprover, "acme")
	require.ErrorContains(t, err, "all tenants")

	values, err := f.Store.Get(t.Context(), buildTokenKey(f.tokens["acme-ann"]))
	require.NoError(t, err)
	assert.Contains(t, string(values[0]), `"role":"tenant:approver"`, "a reader without tenants must not find a role that it knows")
}

func TestMaskedTenantIDsStayDistinct(t *testing.T) {
	f := &tenantFixture{fixture: newFixture(t, tenantPolicy+"redact: [emails]\n", Config{})}
	token, err := NewCredentials(f.Store).AddForTenant(t.Context(), "owner", RoleApprover, "a@example.com")
	require.NoError(t, err)
	f.tokens["owner"] = token
	ownID := f.sendRefund("bot", "a@example.com", "200").getField("approval_id")
	foreignID := f.sendRefund("bot", "b@example.com", "200").getField("approval_id")
	assert.JSONEq(t, `["`+ownID+`"]`, f.send("owner", "GET /v1/approvals", "").getField("approvals.#.id"))
	assert.Equal(t, "1", f.send("owner", "GET /v1/decisions", "").getField("decisions.#"))
	assert.Equal(t, http.StatusNotFound, f.send("owner", "POST /v1/approvals/"+foreignID+"/approve", "").status)
	assert.Equal(t, http.StatusOK, f.send("owner", "POST /v1/approvals/"+ownID+"/approve", "").status)
}
