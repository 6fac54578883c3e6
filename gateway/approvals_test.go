package gateway

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const reviewPolicy = `version: 1
default: allow
redact: [emails]
rules:
  - {name: large, tools: [refund], when: args.amount > 100, action: ask}
  - {name: huge, tools: [refund], when: args.amount > 1000, action: ask, approvers: 2}
  - {name: absurd, tools: [refund], when: args.amount > 10000, action: deny}
`

func newReviewFixture(t *testing.T, cfg Config) *fixture {
	f := newFixture(t, reviewPolicy, cfg)
	token, err := NewCredentials(f.Store).Add(t.Context(), "bob", RoleApprover)
	require.NoError(t, err)
	f.tokens["bob"] = token
	return f
}

func (r *fixture) proposeRefund(amount int) testResponse {
	return r.send("bot", postCalls, fmt.Sprintf(`{"tool":"refund","resumable":true,"arguments":{"amount":%d,"to":"a@mail.test"}}`, amount))
}

func formatEdit(amount, revision int) string {
	return fmt.Sprintf(`{"revision":%d,"edit":{"amount":%d,"to":"[REDACTED:email]"}}`, revision, amount)
}

func TestEditRaisesTheRequirementOfItsRequest(t *testing.T) {
	f := newReviewFixture(t, Config{PublicURL: "https://interlock.example/ops/"})
	id := f.proposeRefund(150).getField("approval_id")
	path := "/v1/approvals/" + id
	assert.Equal(t, "deny", f.send("ann", "POST "+path+"/check", formatEdit(50000, 0)).getField("decision"))
	denied := f.send("ann", "POST "+path+"/approve", formatEdit(50000, 0))
	assert.Equal(t, http.StatusUnprocessableEntity, denied.status)
	assert.Contains(t, denied.getField("message"), `by the rule "absurd"`)

	edited := f.send("ann", "POST "+path+"/approve", formatEdit(5000, 0))
	assert.JSONEq(t, `["pending",2,"ask",["edit","reject"]]`, edited.getField("[status,approvers,check.decision,actions]"))
	assert.Contains(t, edited.getField("unavailable.approve"), "You have already approved")
	assert.Equal(t, "https://interlock.example/ops/#request="+id, edited.getField("url"))
	for _, verb := range []string{"/approve", "/reject", "/check"} {
		body := `{"revision":0}`
		if verb != "/reject" {
			body = formatEdit(150, 0)
		}
		stale := f.send("bob", "POST "+path+verb, body)
		assert.Equal(t, http.StatusConflict, stale.status, verb)
		assert.Regexp(t, `^The arguments were edited by ann`, stale.getField("message"))
	}
	assert.JSONEq(t, `["reject"]`, f.send("bob", "POST "+path+"/approve", `{"revision":1}`).getField("actions"))

	retry := f.proposeRefund(150)
	assert.JSONEq(t, `{"amount":5000,"to":"a@mail.test"}`, retry.getField("arguments"))
	assert.Equal(t, retry.getField("decision_id"), f.send("ann", "GET "+path, "").getField("run.decision_id"))
}

func TestHistoryHasTheOutcomesThatAgentsReport(t *testing.T) {
	f := newReviewFixture(t, Config{})
	var calls []testResponse
	for amount := 101; amount <= 104; amount++ {
		f.send("ann", "POST /v1/approvals/"+f.proposeRefund(amount).getField("approval_id")+"/approve", "")
		calls = append(calls, f.proposeRefund(amount))
	}
	f.send("bot", "POST /v1/results", `{"result":1,"handle":"`+calls[0].getField("handle")+`"}`)
	f.send("bot", "POST /v1/outcomes", `{"status":"execution_failed","decision_id":"`+calls[1].getField("decision_id")+`"}`)
	f.send("other", "POST /v1/outcomes", `{"status":"succeeded","decision_id":"`+calls[2].getField("decision_id")+`"}`)

	first := f.send("ann", "GET /v1/history?limit=2&by=ann&since=2001-01-01T00:00:00Z", "")
	assert.JSONEq(t, `["allowed","allowed"]`, first.getField("approvals.#.run.status"))
	second := f.send("ann", "GET /v1/history?limit=2&cursor="+first.getField("next"), "")
	assert.JSONEq(t, `["execution_failed","succeeded"]`, second.getField("approvals.#.run.status"))
	assert.Empty(t, second.getField("next"))
}

func TestApprovalListsArePagedAndValidated(t *testing.T) {
	f := newReviewFixture(t, Config{})
	f.send("ann", "POST /v1/approvals/"+f.proposeRefund(101).getField("approval_id")+"/approve", "")
	f.proposeRefund(102)
	f.proposeRefund(5000)
	first := f.send("ann", "GET /v1/approvals?status=pending,approved&limit=2", "")
	assert.JSONEq(t, `[2,3]`, first.getField("[approvals.#,total]"))
	assert.Equal(t, "1", f.send("ann", "GET /v1/approvals?status=all&cursor="+first.getField("next"), "").getField("approvals.#"))
	assert.JSONEq(t, `[5000]`, f.send("ann", "GET /v1/approvals?rule=huge&agent=bot&q=REFUND", "").getField("approvals.#.arguments.amount"))
	for _, path := range []string{"/v1/approvals", "/v1/history", "/v1/remembered"} {
		for _, query := range []string{"limit=0", "limit=1001", "cursor=x", "status=done", "since=yesterday"} {
			assert.Equal(t, http.StatusBadRequest, f.send("ann", "GET "+path+"?"+query, "").status, path+query)
		}
	}
}

func TestRequestsOfStoppedCallersAreMarked(t *testing.T) {
	f := newReviewFixture(t, Config{})
	for _, tenant := range []string{"acme", "a@mail.test"} {
		id := f.send("bot", postCalls, `{"tool":"refund","tenant":"`+tenant+`","arguments":{"amount":150}}`).getField("approval_id")
		for target, expected := range map[string]string{
			`{"all":true}`: "true", `{"agent":"BOT"}`: "true", `{"tenant":"` + tenant + `"}`: "true", `{"agent":"other"}`: "", `{"tenant":"globex"}`: "",
		} {
			f.send("ann", "POST /v1/stop", target)
			assert.Equal(t, expected, f.send("ann", "GET /v1/approvals/"+id, "").getField("stopped"), target)
			f.send("ann", "POST /v1/resume", target)
		}
	}
}

func TestPublicURLIsValidated(t *testing.T) {
	for _, address := range []string{"interlock.example", "ftp://a.example", "https://u:p@a.example", "https://a.example/#x", "https://a.example/?x"} {
		assert.Error(t, ValidatePublicURL(address), address)
	}
}
