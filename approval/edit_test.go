package approval_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/internal/testutil/storetest"
	"github.com/interlock/interlock/policy"
)

const amount150, amount5000, amount6000 = `{"amount":150}`, `{"amount":5000}`, `{"amount":6000}`

const tieredPolicy = `version: 1
default: allow
rules:
  - {name: big, tools: [refund], when: args.amount > 100, action: ask}
  - {name: huge, tools: [refund], when: args.amount > 1000, action: ask, approvers: 2, message: Finance must agree.}
  - {name: absurd, tools: [refund], when: args.amount > 10000, action: deny, message: Too much.}
`

// newPolicyHost returns a host that enforces policyText, and its emitter.
func newPolicyHost(q interlock.Resolver, policyText string, metadata interlock.Metadata) (*host, *interlock.Emitter) {
	e := must(must(policy.Parse("interlock.yaml", []byte(policyText))).Emitter(policy.Options{Resolver: q}))
	return &host{guard: guard.New(e, interlock.NewBuilder(interlock.Session{AgentID: "support", Metadata: metadata}))}, e
}

func newCheckedEdit(e *interlock.Emitter, by, args string, revision int) approval.Answer {
	answer := newEditAnswer(by, args)
	answer.Emitter, answer.Revision = e, revision
	return answer
}

func TestAnswerAppliesOnlyToItsRevision(t *testing.T) {
	q := newQueueFixture(storetest.Backend{}, approval.Config{})
	id := newHostWithResolver(q, newAskInterceptor("big", 2)).requirePending(t, `{"amount":9000}`)
	q.requireApprove(t, id, newEditAnswer("ben", `{"amount":900}`))
	for _, stale := range []approval.Answer{ana, newEditAnswer("ana", `{"amount":9000}`), {By: "ana", Revision: 2}} {
		_, err := q.Approve(t.Context(), id, stale)
		require.ErrorIs(t, err, approval.ErrConflict)
		assert.Contains(t, err.Error(), "edited by ben")
	}
	_, err := q.Reject(t.Context(), id, approval.Answer{By: "ana", RequireRevision: true})
	require.ErrorIs(t, err, approval.ErrConflict)

	r := q.requireApprove(t, id, newCheckedEdit(nil, "ana", `{ "amount": 900 }`, 1))
	assert.Equal(t, approval.Approved, r.Status, "an edit that changes nothing voids nothing")
	assert.Equal(t, []bool{true, false}, []bool{r.Votes[0].Edited, r.Votes[1].Edited})
}

func TestEditIsCheckedBeforeItIsAccepted(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{})
		h, e := newPolicyHost(q, tieredPolicy, interlock.Metadata{})
		id := h.requirePending(t, amount150)
		for args, expected := range map[string]approval.EditResult{
			`{"amount":5}`: approval.EditAllowed, `{"amount":200}`: approval.EditNeedsApproval, `{"amount":50000}`: approval.EditDenied,
		} {
			assert.Equal(t, expected, must(q.CheckEdit(t.Context(), id, newCheckedEdit(e, "ana", args, 0))).Result, args)
		}
		_, err := q.Approve(t.Context(), id, newCheckedEdit(e, "ana", `{"amount":50000}`, 0))
		require.ErrorIs(t, err, approval.ErrEditDenied)
		assert.EqualError(t, err, `The policy would deny the edited call, by the rule "absurd". Too much.`)
		assert.Empty(t, must(q.Get(t.Context(), id)).Votes)

		r := q.requireApprove(t, id, newCheckedEdit(e, "ana", amount5000, 0))
		assert.Equal(t, approval.Pending, r.Status)
		assert.Equal(t, []string{"big", "huge"}, r.Rules)
		assert.Equal(t, "The edited call needs 2 approvers instead of 1. It also matches: huge.", r.Check.Message)
		assert.Equal(t, id, h.requirePending(t, amount150))
		q.requireApprove(t, id, approval.Answer{By: "ben", Revision: 1})
		require.NoError(t, h.callRefund(t.Context(), amount150))
		assert.Equal(t, []string{amount5000}, h.listRuns())
		assert.Len(t, q.requests, 1)

		id = h.requirePending(t, amount150)
		q.requireApprove(t, id, newCheckedEdit(e, "ana", amount5000, 0))
		r = q.requireApprove(t, id, newCheckedEdit(e, "ana", `{"amount":120}`, 1))
		assert.Equal(t, approval.Approved, r.Status, "a later edit is compared with the original")
		assert.Equal(t, []string{"big"}, r.Rules)
	})
}

func TestEditCheckUsesTheCallersContext(t *testing.T) {
	const policyText = tieredPolicy + `  - {name: juniors, tools: [refund], when: args.amount > 500 && extensions.staff.role != "lead", action: deny}
`
	for role, expected := range map[string]approval.EditResult{"lead": approval.EditNeedsApproval, "junior": approval.EditDenied} {
		q := approval.NewQueue(approval.Config{})
		h, e := newPolicyHost(q, policyText, interlock.Metadata{Extensions: map[string]any{"staff": map[string]string{"role": role}}})
		assert.Equal(t, expected, must(q.CheckEdit(t.Context(), h.requirePending(t, amount150), newCheckedEdit(e, "ana", `{"amount":900}`, 0))).Result)
	}
}

func TestEditThatDependsOnAMaskedValueIsAccepted(t *testing.T) {
	const policyText = tieredPolicy + `  - {name: outside, tools: [refund], when: '!args.to.endsWith("@corp.test")', action: deny}
redact: [emails]
`
	q := approval.NewQueue(approval.Config{})
	h, e := newPolicyHost(q, policyText, interlock.Metadata{})
	id := h.requirePending(t, `{"amount":150,"to":"bo@corp.test"}`)
	r := must(q.Approve(t.Context(), id, newCheckedEdit(e, "ana", `{"amount":120,"to":"[REDACTED:email]"}`, 0)))
	assert.Equal(t, approval.EditUnknown, r.Check.Result)
	require.NoError(t, h.callRefund(t.Context(), `{"amount":150,"to":"bo@corp.test"}`))
	assert.Equal(t, []string{`{"amount":120,"to":"bo@corp.test"}`}, h.listRuns())
}

func TestRetryLeadsToTheEditedCall(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{})
		h, _ := newPolicyHost(q, tieredPolicy, interlock.Metadata{})
		first := h.requirePending(t, amount150)
		q.requireApprove(t, first, newEditAnswer("ana", amount5000))
		second := h.requirePending(t, amount150)
		assert.Equal(t, second, h.requirePending(t, amount150))
		assert.Equal(t, first, must(q.Get(t.Context(), second)).EditOf)
		waiting := must(q.Get(t.Context(), first))
		assert.Equal(t, second, waiting.SupersededBy)
		assert.Equal(t, approval.RunWaiting, waiting.Run.Status)
		assert.ErrorContains(t, waiting.ValidateRejection(), second)

		q.requireApprove(t, second, newEditAnswer("ana", amount6000))
		q.clockOffset.Add(int64(50 * time.Minute))
		q.requireApprove(t, second, approval.Answer{By: "ben", Revision: 1})
		q.clockOffset.Add(int64(50 * time.Minute)) // past the first request's expiry
		var retries []<-chan error
		for range 8 {
			retries = append(retries, h.startRefund(t.Context(), amount150))
		}
		for _, retry := range retries {
			if err := <-retry; err != nil {
				assert.ErrorIs(t, err, interlock.ErrApprovalRequired)
			}
		}
		assert.Equal(t, []string{amount6000}, h.listRuns())
		for _, id := range []string{first, second} {
			assert.EqualValues(t, guard.Succeeded, must(q.Get(t.Context(), id)).Run.Status)
		}
		assert.JSONEq(t, amount150, must(q.Get(t.Context(), h.requirePending(t, amount150))).Arguments.String())
	})
}

func TestRetryGetsTheRejectionOfTheEditedCall(t *testing.T) {
	q := newQueueFixture(storetest.Backend{}, approval.Config{})
	h, _ := newPolicyHost(q, tieredPolicy, interlock.Metadata{})
	q.requireApprove(t, h.requirePending(t, amount150), newEditAnswer("ana", amount5000))
	must(q.Reject(t.Context(), h.requirePending(t, amount150), ben))
	for range 2 {
		assert.Equal(t, "approval_rejected", requireVerdict(t, h.callRefund(t.Context(), amount150)).Reason)
	}
	q.clockOffset.Add(int64(2 * time.Hour))
	assert.JSONEq(t, amount150, must(q.Get(t.Context(), h.requirePending(t, amount150))).Arguments.String())
}

func TestCancelledWaitKeepsTheEdit(t *testing.T) {
	q := newQueueFixture(storetest.Backend{}, approval.Config{Wait: time.Minute})
	h, _ := newPolicyHost(q, tieredPolicy, interlock.Metadata{})
	ctx, cancel := context.WithCancel(t.Context())
	call := h.startRefund(ctx, amount150)
	q.requireApprove(t, (<-q.requests).ID, newEditAnswer("ana", amount5000))
	<-q.requests
	cancel()
	require.ErrorIs(t, <-call, context.Canceled)

	call = h.startRefund(t.Context(), amount150)
	id := (<-q.requests).ID
	q.requireApprove(t, id, ana)
	q.requireApprove(t, id, ben)
	require.NoError(t, <-call)
	assert.Equal(t, []string{amount5000}, h.listRuns())
}

func TestEditLeavesMaskedValuesUntouched(t *testing.T) {
	expand := strings.NewReplacer("EMAIL", "[REDACTED:email]", "HIDDEN", "[REDACTED:github-token]", "TOKEN", token).Replace
	for name, tc := range map[string]struct{ asked, edit, expected string }{ // expected is empty for an invalid edit
		"member":           {`{"n":9,"key":"TOKEN"}`, `{"key":"HIDDEN","n":1}`, `{"key":"TOKEN","n":1}`},
		"nested":           {`{"l":[{"to":"a@m.test","n":9},{"to":"b@m.test","n":8}]}`, `{"l":[{"to":"EMAIL","n":1},{"to":"EMAIL","n":8}]}`, `{"l":[{"to":"a@m.test","n":1},{"to":"b@m.test","n":8}]}`},
		"element removed":  {`{"l":[{"to":"a@m.test","n":9},{"to":"b@m.test","n":8}]}`, `{"l":[{"to":"EMAIL","n":8}]}`, `{"l":[{"to":"b@m.test","n":8}]}`},
		"elements swapped": {`{"l":[{"to":"a@m.test","n":9},{"to":"b@m.test","n":8}]}`, `{"l":[{"to":"EMAIL","n":8},{"to":"EMAIL","n":9}]}`, `{"l":[{"to":"b@m.test","n":8},{"to":"a@m.test","n":9}]}`},
		"element added":    {`{"to":["a@m.test","b@m.test"]}`, `{"to":["team","EMAIL","EMAIL"]}`, `{"to":["team","a@m.test","b@m.test"]}`},
		"within a string":  {`{"c":"mail a@m.test b@m.test -n 9"}`, `{"c":"mail -v EMAIL EMAIL -n 1"}`, `{"c":"mail -v a@m.test b@m.test -n 1"}`},
		"key":              {`{"a@m.test":9}`, `{"EMAIL":1}`, `{"a@m.test":1}`},
		"replaced":         {`{"key":"TOKEN"}`, `{"key":"none"}`, `{"key":"none"}`},
		"moved":            {`{"key":"TOKEN"}`, `{"note":"HIDDEN"}`, ""},
		"copied":           {`{"key":"TOKEN","note":""}`, `{"key":"HIDDEN","note":"HIDDEN"}`, ""},
		"copied in string": {`{"c":"x TOKEN"}`, `{"c":"x HIDDEN HIDDEN"}`, ""},
		"one of two":       {`{"to":["a@m.test","b@m.test"]}`, `{"to":["EMAIL"]}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := storetest.New(t, "memory")
			q := newQueueFixture(b, approval.Config{Detector: interceptors.Detect(interceptors.Emails)})
			h := newHostWithResolver(q, newAskInterceptor("big", 1))
			_, err := q.Approve(t.Context(), h.requirePending(t, expand(tc.asked)), newEditAnswer("ana", expand(tc.edit)))
			if tc.expected == "" {
				require.ErrorIs(t, err, approval.ErrInvalidAnswer)
				return
			}
			require.NoError(t, err)
			require.NoError(t, h.callRefund(t.Context(), expand(tc.asked)))
			assert.Equal(t, []string{expand(tc.expected)}, h.listRuns())
			assert.NotRegexp(t, token+`|@m\.test`, dumpStore(t, b.Store))
		})
	}
}

func TestEditKeepsWhatTheRedactorHid(t *testing.T) {
	q := approval.NewQueue(approval.Config{})
	h := newHost(interlock.Config{Resolver: q, Redactor: func(c interlock.AgentContext) interlock.AgentContext {
		return c.Replace("$target.pin", json.RawMessage(`"***"`))
	}}, newAskInterceptor("big", 1))
	must(q.Approve(t.Context(), h.requirePending(t, `{"pin":1234,"n":9}`), newEditAnswer("ana", `{"pin":"***","n":1}`)))
	require.NoError(t, h.callRefund(t.Context(), `{"pin":1234,"n":9}`))
	assert.Equal(t, []string{`{"pin":1234,"n":1}`}, h.listRuns())
}
