package gateway

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/gateway/internal/wire"
	"github.com/interlock/interlock/grant"
	"github.com/interlock/interlock/internal/reason"
	"github.com/interlock/interlock/store"
)

const (
	postIntercept = "POST /v1/intercept"
	postEnvelope  = "POST /v1/intercept?envelope=true"
	detailsPrefix = "extensions.interlock."
)

func TestRewritesArriveAsOneTransform(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	a := r.send("bot", postIntercept, r.buildToolCall("search", `{"limit":900,"id":9007199254740993}`))
	assert.Equal(t, "$target", a.getField("transform.path"))
	assert.JSONEq(t, `{"limit":50,"safe":true,"id":9007199254740993}`, a.getField("transform.value"))
	assert.Equal(t, "9007199254740993", a.getField("transform.value.id"))
	assert.JSONEq(t, `{"limit":50,"safe":true}`, r.send("bot", "POST /v1/calls", `{"tool":"search"}`).getField("arguments"))
}

func TestEveryContextIsRecordedUnderItsCredential(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	valid := r.buildToolCall("get_a", "{}")
	agent := func(text string) string { return strings.Replace(valid, `"id":"claimed"`, text, 1) }
	bodies := map[string]int{
		valid: 200, "\ufeff" + valid: 200, agent(`"\u0069d" : "other"`): 200, agent(`"id":"bot"`): 200,
		agent(`"id":"bot","id":"other"`): 400, agent(`"id":7`): 400, agent(`"ID":"other"`): 400,
		valid[:len(valid)-1]: 400, `{"agent":{"id":"other`: 400, "": 400, "[]": 400,
	}
	for body, status := range bodies {
		a := r.send("bot", postIntercept, body)
		require.Equal(t, status, a.status, body)
		newest := r.send("ann", "GET /v1/decisions?point=all&limit=1", "")
		assert.Equal(t, "bot", newest.getField("decisions.0.agent"), body)
		if status == 400 {
			assert.Equal(t, "deny", newest.getField("decisions.0.result"))
			assert.Equal(t, a.getField("message"), newest.getField("decisions.0.message"))
		}
	}
	assert.Equal(t, fmt.Sprint(len(bodies)), r.send("ann", "GET /v1/decisions?point=all", "").getField("decisions.#"))
}

func TestAnApprovalIsSpentOnce(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	call := r.buildToolCall("refund", `{"amount":150}`)
	a := r.send("bot", postEnvelope, call)
	id := a.getField(detailsPrefix + "approval_id")
	assert.Equal(t, reason.ApprovalPending, a.getField("verdict.reason"))
	assert.Contains(t, a.getField("verdict.message"), id)
	assert.Equal(t, "ask", r.send("bot", "POST /v1/calls", `{"tool":"refund","arguments":{"amount":150}}`).getField("decision"))
	assert.Equal(t, `["`+id+`"]`, r.send("ann", "GET /v1/approvals", "").getField("approvals.#.id"))
	assert.Equal(t, `["expires","id","status"]`, r.send("bot", "GET /v1/approvals/"+id, "").getField("@keys"))
	assert.Equal(t, 404, r.send("other", "GET /v1/approvals/"+id, "").status)

	assert.Equal(t, "ann", r.send("ann", "POST /v1/approvals/"+id+"/approve", "").getField("votes.0.by"))
	assert.Equal(t, "allow", r.send("bot", postIntercept, call).getField("decision"))
	assert.Equal(t, 409, r.send("ann", "POST /v1/approvals/"+id+"/reject", "").status)
	again := r.send("bot", postEnvelope, call).getField(detailsPrefix + "approval_id")
	r.send("ann", "POST /v1/approvals/"+again+"/reject", `{"reason":"Once is enough."}`)
	assert.Contains(t, r.send("bot", postIntercept, call).getField("message"), "Once is enough.")
}

func TestAnEditIsEvaluatedAsANewCall(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	call := r.buildToolCall("refund", `{"amount":150}`)
	sendAfterReview := func(review string) testResponse {
		id := r.send("bot", postEnvelope, call).getField(detailsPrefix + "approval_id")
		require.Equal(t, 200, r.send("ann", "POST /v1/approvals/"+id+"/approve", review).status)
		return r.send("bot", postIntercept, call, wire.IdempotencyHeader, "k")
	}
	id := r.send("bot", postEnvelope, call).getField(detailsPrefix + "approval_id")
	assert.Equal(t, "edit_denied", r.send("ann", "POST /v1/approvals/"+id+"/approve", `{"edit":{"amount":50000}}`).getField("error"))
	unchecked, err := interlock.NewValue(map[string]int{"amount": 50000})
	require.NoError(t, err)
	_, err = r.Queue.Approve(t.Context(), id, approval.Answer{By: "ann", Edit: unchecked})
	require.NoError(t, err)
	assert.Equal(t, "huge", r.send("bot", postIntercept, call, wire.IdempotencyHeader, "k").getField("reason"))
	assert.Empty(t, r.getSpend())
	assert.JSONEq(t, `{"amount":120}`, sendAfterReview(`{"edit":{"amount":120}}`).getReplacement())
	assert.Equal(t, "120", r.getSpend())
	assert.Equal(t, "allow", sendAfterReview("").getField("decision"))
	assert.Equal(t, "270", r.getSpend(), "the edit's charge does not pay for the original")
}

func TestAClientCannotClaimAnEdit(t *testing.T) {
	r := newFixture(t, `{version: 1, rules: [{name: kept, tools: a, action: allow, when: "!has(extensions.interlock.edit_of) && extensions.interlock.depth == 1"}]}`, Config{})
	claim := interlock.Metadata{Extensions: map[string]any{"interlock": map[string]int{"edit_of": 0, "depth": 1}}}
	call := r.marshalContext(newClaimedBuilder().PreToolCall("c", "a", nil).With(claim))
	for _, representation := range []string{"edit_of", `edit\u005fof`} {
		assert.Equal(t, "allow", r.send("bot", postIntercept, strings.Replace(call, "edit_of", representation, 1)).getField("decision"), representation)
	}
}

func TestRetriesAreChargedAndGrantedOnce(t *testing.T) {
	for name, details := range map[string]string{postEnvelope + "&audience=bank": detailsPrefix, "POST /v1/calls": ""} {
		r := newFixture(t, fixturePolicy, Config{})
		body := r.buildToolCall("refund", `{"amount":10}`)
		if details == "" {
			body = `{"tool":"refund","arguments":{"amount":10},"audience":"bank"}`
		}
		first := r.send("bot", name, body, wire.IdempotencyHeader, "k")
		var err error
		r.handler, err = New(r.Config) // another replica
		require.NoError(t, err)
		second := r.send("bot", name, body, wire.IdempotencyHeader, "k")
		assert.Equal(t, "10", r.getSpend())

		verifier, err := grant.NewVerifier(grant.VerifierConfig{Issuer: "fixture", Audience: "bank", Keys: []ed25519.PublicKey{r.key}, Store: store.NewMemory()})
		require.NoError(t, err)
		received := grant.Call{Tool: "refund", Args: json.RawMessage(`{"amount":10}`)}
		claims, err := verifier.Verify(t.Context(), first.getField(details+"grant"), received)
		require.NoError(t, err)
		assert.Equal(t, "bot", claims.AgentID)
		_, err = verifier.Verify(t.Context(), second.getField(details+"grant"), received)
		require.ErrorIs(t, err, grant.Replayed)

		id := first.getField(details + "receipt")
		r.reportOutcome("bot", first.getField(details+"decision_id"), refundablePrefix+id[len(grantedPrefix):], "precondition_failed")
		r.reportOutcome("bot", first.getField(details+"decision_id"), id, "precondition_failed")
		assert.Equal(t, "10", r.getSpend(), "a granted call is never refunded")

		r.send("bot", name, strings.ReplaceAll(body, `"amount":10`, `"amount":1`), wire.IdempotencyHeader, "k")
		r.send("bot", name, body)
		r.send("bot", name, body)
		assert.Equal(t, "31", r.getSpend(), "another request, or one without a key, is charged")
	}
}

func (r *fixture) reportOutcome(caller, decision, receipt, status string) {
	body := fmt.Sprintf(`{"decision_id":%q,"receipt":%q,"status":%q}`, decision, receipt, status)
	require.Equal(r, 204, r.send(caller, "POST /v1/outcomes", body).status)
}

func TestOutcomesSettleOnlyTheirOwnAgentsCalls(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	a := r.send("bot", "POST /v1/calls", `{"tool":"refund","arguments":{"amount":10}}`)
	r.reportOutcome("other", a.getField("decision_id"), a.getField("receipt"), "precondition_failed")
	assert.Equal(t, "10", r.getSpend())
	r.reportOutcome("bot", a.getField("decision_id"), a.getField("receipt"), "precondition_failed")
	assert.Empty(t, r.getSpend())
	entries, err := audit.Last(t.Context(), r.AuditPath, 9, audit.Filter{Kind: audit.KindOutcome})
	require.NoError(t, err)
	require.Len(t, entries, 2)
	assert.Equal(t, []string{"other", "bot", a.getField("decision_id")}, []string{entries[0].Agent, entries[1].Agent, entries[1].Decision})
}

func TestAResultOrAnOutcomeFreesASlot(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	export := func() testResponse { return r.send("bot", "POST /v1/calls", `{"tool":"export"}`) }
	a := export()
	assert.Equal(t, "one-export", export().getField("rule"))
	r.reportOutcome("bot", a.getField("decision_id"), a.getField("receipt"), "succeeded")
	assert.Equal(t, "allow", r.send("bot", postIntercept, r.buildToolCall("export", "{}")).getField("decision"))
	assert.Equal(t, "deny", export().getField("decision"))
	r.send("bot", postIntercept, r.marshalContext(newClaimedBuilder().PostToolCall("c", "export", nil, interlock.ToolResult{Value: "done"})))
	assert.Equal(t, "allow", export().getField("decision"))
}

func TestNoGrantForADryRunABlockOrObserving(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	for amount, expected := range map[int]string{10: "allow", 150: "ask", 999: "deny"} {
		a := r.send("bot", "POST /v1/calls", fmt.Sprintf(`{"tool":"refund","arguments":{"amount":%d},"dry_run":true,"audience":"bank"}`, amount))
		assert.Equal(t, expected, a.getField("decision"))
		assert.Empty(t, a.getField("grant")+a.getField("receipt")+a.getField("approval_id")+r.getSpend())
	}
	assert.Equal(t, "0", r.send("ann", "GET /v1/decisions", "").getField("decisions.#"))
	assert.Empty(t, r.send("bot", "POST /v1/calls", `{"tool":"drop","audience":"bank"}`).getField("grant"))

	r = newFixture(t, fixturePolicy+"mode: observe\n", Config{})
	for _, tool := range []string{"drop", "search", "refund"} {
		a := r.send("bot", postEnvelope+"&audience=bank", r.buildToolCall(tool, `{"amount":150}`))
		assert.Equal(t, []string{"allow", "observed", ""}, []string{a.getField("verdict.decision"), a.getField("verdict.warnings.0.reason"), a.getField(detailsPrefix + "grant")}, tool)
	}
	assert.Equal(t, 400, r.send("bot", postIntercept, "{}").status)
}

func TestFailuresInsideTheServiceAreDenials(t *testing.T) {
	r := newFixture(t, fixturePolicy, Config{})
	r.flaky.noWrites.Store(true)
	assert.Equal(t, "deny", r.send("bot", postIntercept, r.buildToolCall("refund", `{"amount":10}`)).getField("decision"))
	assert.Equal(t, "deny", r.send("bot", "POST /v1/calls", `{"tool":"get_a"}`, wire.IdempotencyHeader, "k").getField("decision"))
	r.flaky.noWrites.Store(false)

	require.NoError(t, r.Log.Close())
	a := r.send("bot", postEnvelope, r.buildToolCall("refund", `{"amount":10}`))
	assert.Equal(t, []string{"deny", "service_error:adapter_unsupported", ""}, []string{a.getField("verdict.decision"), a.getField("verdict.reason"), r.getSpend()})

	r.flaky.noReads.Store(true)
	a = r.send("bot", postIntercept, r.buildToolCall("get_a", "{}"))
	assert.Equal(t, 503, a.status)
	assert.Equal(t, "store_unavailable", a.getField("error"))
	assert.NotContains(t, a.text, "secret-address")
}
