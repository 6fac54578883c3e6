package approval_test

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/composition"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/internal/testutil/storetest"
	"github.com/interlock/interlock/limits"
)

func TestEachWaiterGetsItsOwnAnswer(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{Wait: time.Minute})
		h, other := newHostWithResolver(q, newAskInterceptor("big", 1)), newQueueFixture(b, approval.Config{})
		var calls []<-chan error
		var ids []string
		for _, args := range []string{order7, order8, `{"order":9}`} {
			calls, ids = append(calls, h.startRefund(t.Context(), args)), append(ids, (<-q.requests).ID)
		}
		other.requireApprove(t, ids[0], ana)
		must(q.Reject(t.Context(), ids[1], approval.Answer{By: "ben", Reason: "Wrong order."}))
		require.NoError(t, <-calls[0])
		assert.Equal(t, interlock.Deny("approval_rejected", "An approver rejected this: Wrong order."), requireVerdict(t, <-calls[1]))
		q.clockOffset.Add(int64(time.Hour))
		assert.Equal(t, "approval_expired", requireVerdict(t, <-calls[2]).Reason)
		assert.Equal(t, []string{order7}, h.listRuns())
		for i, expected := range []approval.Status{approval.Spent, approval.Rejected, approval.Expired} {
			assert.Equal(t, expected, q.getStatus(t, ids[i]))
			_, err := q.Approve(t.Context(), ids[i], ben)
			assert.ErrorIs(t, err, approval.ErrConflict)
		}
	})
}

func TestApprovalIsSpentOnceOnItsOwnCall(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{})
		h := newHostWithResolver(q, newAskInterceptor("big", 1))
		id := h.requirePending(t, order7)
		assert.Equal(t, id, h.requirePending(t, `{ "order": 7 }`))
		q.requireApprove(t, " "+strings.ToUpper(id), ana)
		assert.NotEqual(t, id, h.requirePending(t, order8))
		var retries []<-chan error
		for range 16 {
			retries = append(retries, h.startRefund(t.Context(), order7))
		}
		for _, retry := range retries {
			if err := <-retry; err != nil {
				assert.ErrorIs(t, err, interlock.ErrApprovalRequired)
			}
		}
		assert.Equal(t, []string{order7}, h.listRuns())
		assert.Len(t, must(q.List(t.Context(), approval.Pending)), 2, "one for each order")
		assert.Len(t, q.requests, 3)
	})
}

func TestRetryIsEvaluatedAgain(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{})
		id := newHostWithResolver(q, newAskInterceptor("big", 1)).requirePending(t, order7)
		q.requireApprove(t, id, ana)
		h := newHostWithResolver(q, newAskInterceptor("big", 1), compileRules(interceptors.Rule{Name: "frozen", Action: interceptors.Deny, Tools: []string{"refund"}}))
		assert.Equal(t, "frozen", requireVerdict(t, h.callRefund(t.Context(), order7)).Reason)
		assert.Empty(t, h.listRuns())

		q.clockOffset.Add(int64(time.Hour))
		assert.NotEqual(t, id, newHostWithResolver(q, newAskInterceptor("big", 1)).requirePending(t, order7), "an approval expires")
	})
}

func TestRequestSurvivesAKilledProcess(t *testing.T) {
	for _, name := range storetest.Names[1:] {
		t.Run(name, func(t *testing.T) {
			b := storetest.New(t, name)
			startChild := func() (*exec.Cmd, func() string) {
				child := exec.CommandContext(t.Context(), os.Args[0])
				child.Env = append(os.Environ(), childStoreVariable+"="+b.Address, "GORACE=atexit_sleep_ms=0")
				lines := bufio.NewScanner(must(child.StdoutPipe()))
				require.NoError(t, child.Start())
				return child, func() string { lines.Scan(); return lines.Text() }
			}
			child, line := startChild()
			id := line()
			require.NoError(t, child.Process.Kill())
			require.Error(t, child.Wait())

			q := newQueueFixture(b, approval.Config{})
			listed := must(q.List(t.Context(), approval.Pending))
			require.Len(t, listed, 1)
			require.Equal(t, id, listed[0].ID)
			q.requireApprove(t, id, ana)
			child, line = startChild()
			assert.Equal(t, "ran", line())
			require.NoError(t, child.Wait())

			child, line = startChild()
			q.requireApprove(t, line(), ana) // it had to ask again, and receives the answer
			assert.Equal(t, "ran", line())
			require.NoError(t, child.Wait())
		})
	}
}

func TestCancelledCallWithdrawsItsRequest(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{Wait: time.Minute, MaxPending: 1})
		h := newHostWithResolver(q, newAskInterceptor("big", 1))
		for range 2 {
			ctx, cancel := context.WithCancel(t.Context())
			call, id := h.startRefund(ctx, order7), (<-q.requests).ID
			cancel()
			require.ErrorIs(t, <-call, context.Canceled)
			_, err := q.Approve(t.Context(), id, ana)
			require.ErrorIs(t, err, approval.ErrConflict)
			assert.Equal(t, approval.Withdrawn, q.getStatus(t, id))
		}
		assert.Empty(t, h.listRuns())
	})
}

func TestTwoRulesNeedTheStrictestCount(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{})
		h := newHostWithResolver(q, compileRules(newAskRule("big", 1), requireAmountOver(1000, newAskRule("huge", 2))))
		q.requireApprove(t, h.requirePending(t, `{"amount":5}`), approval.Answer{By: "ana", Remember: true})
		require.NoError(t, h.callRefund(t.Context(), `{"amount":6}`))
		newHostWithResolver(q, newAskInterceptor("big", 1)).requirePending(t, `{"amount":7}`) // another session

		const huge = `{"amount":5000}`
		q.requireApprove(t, newHostWithResolver(q, newAskInterceptor("big", 1)).requirePending(t, huge), ana)
		q.requireApprove(t, newHostWithResolver(q, compileRules(newAskRule("big", 1), newAskRule("huge", 1))).requirePending(t, huge), ana)
		id := h.requirePending(t, huge)
		r := q.requireApprove(t, id, approval.Answer{By: "ana", Remember: true})
		assert.Equal(t, []string{"big", "huge"}, r.Rules)
		assert.Equal(t, 2, r.Approvers)
		_, err := q.Approve(t.Context(), id, approval.Answer{By: " ANA "})
		require.ErrorIs(t, err, approval.ErrConflict)
		assert.Equal(t, id, h.requirePending(t, huge))

		q.requireApprove(t, id, ben)
		require.NoError(t, h.callRefund(t.Context(), huge))
		h.requirePending(t, huge) // only one of the two said to remember
		assert.Equal(t, []string{`{"amount":6}`, huge}, h.listRuns())
	})
}

func TestEditIsEvaluatedAsNewCall(t *testing.T) {
	const asked = `{"amount":150}`
	policy := compileRules(requireAmountOver(100, newAskRule("big", 1)), requireAmountOver(1000, newAskRule("huge", 2)),
		requireAmountOver(10000, interceptors.Rule{Name: "absurd", Action: interceptors.Deny, Tools: []string{"refund"}}))
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		budget := must(limits.New(limits.Config{Store: b.Store, Limits: []limits.Limit{{Name: "budget", Max: "100000", Cost: limits.Argument("amount")}}}))
		q := newQueueFixture(b, approval.Config{})
		h := newHostWithResolver(q, budget, policy)

		q.requireApprove(t, h.requirePending(t, asked), newEditAnswer("ana", `{"amount":50000}`))
		assert.Equal(t, "absurd", requireVerdict(t, h.callRefund(t.Context(), asked)).Reason)

		q.requireApprove(t, h.requirePending(t, asked), newEditAnswer("ana", `{"amount":5000}`))
		stricter := must(q.Get(t.Context(), h.requirePending(t, asked)))
		assert.Equal(t, 2, stricter.Approvers)
		q.clockOffset.Add(int64(2 * time.Hour)) // until then, retries lead to that request
		assert.Empty(t, h.listRuns())
		assert.Empty(t, must(budget.Usage(t.Context())))

		for _, edited := range []string{`{"amount":120}`, `{"amount":50}`} {
			q.requireApprove(t, h.requirePending(t, asked), newEditAnswer("ana", edited))
			require.NoError(t, h.callRefund(t.Context(), asked))
		}
		h.requirePending(t, asked)
		h.requirePending(t, `{"amount":120}`)
		assert.Equal(t, []string{`{"amount":120}`, `{"amount":50}`}, h.listRuns())
		assert.Equal(t, "170", must(budget.Usage(t.Context()))[0].Used)
	})
}

func TestEditVoidsEarlierApprovals(t *testing.T) {
	q := newQueueFixture(storetest.Backend{}, approval.Config{})
	h := newHostWithResolver(q, newAskInterceptor("big", 2))
	id := h.requirePending(t, order7)
	q.requireApprove(t, id, ana)
	assert.Equal(t, approval.Pending, q.requireApprove(t, id, newEditAnswer("ben", order8)).Status)
	_, err := q.Approve(t.Context(), id, ana)
	require.ErrorIs(t, err, approval.ErrConflict, "she has not seen the edit")
	assert.Len(t, q.requireApprove(t, id, approval.Answer{By: "ana", Revision: 1}).Votes, 3)
	require.NoError(t, h.callRefund(t.Context(), order7))
	assert.Equal(t, []string{order8}, h.listRuns())
}

func TestApprovalIsRestoredIfCallDoesNotProceed(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{})
		failingSink := interlock.SinkFunc(func(_ context.Context, r interlock.Record) error {
			if r.Verdict.Decision == interlock.DecisionAllow {
				return errors.New("disk full")
			}
			return nil
		})
		for _, answer := range []approval.Answer{ana, newEditAnswer("ana", order8)} {
			h := newHostWithResolver(q, newAskInterceptor("big", 1))
			id := h.requirePending(t, order7)
			q.requireApprove(t, id, answer)
			err := newHost(interlock.Config{Resolver: q, Sink: failingSink}, newAskInterceptor("big", 1)).callRefund(t.Context(), order7)
			require.ErrorIs(t, err, interlock.ErrUnrecorded)
			assert.Equal(t, approval.Approved, q.getStatus(t, id))
			require.NoError(t, h.callRefund(t.Context(), order7))
			assert.Equal(t, approval.Spent, q.getStatus(t, id))
		}
	})
}

func TestRetryFinishesWhenTwoInterceptorsAsk(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		for _, second := range []string{"odd", "big"} {
			q := newQueueFixture(b, approval.Config{})
			h := newHostWithResolver(q, newAskInterceptor("big", 1), newAskInterceptor(second, 1))
			q.requireApprove(t, h.requirePending(t, order7), ana)
			id := h.requirePending(t, order7)
			assert.Equal(t, id, h.requirePending(t, order7))
			q.requireApprove(t, id, ana)
			require.NoError(t, h.callRefund(t.Context(), order7))
			assert.Empty(t, must(q.List(t.Context(), approval.Pending, approval.Approved)))
		}
	})
}

func TestParallelProfileShowsWhatWillRun(t *testing.T) {
	q := newQueueFixture(storetest.Backend{}, approval.Config{})
	capped := must(interceptors.NewRewrites(interceptors.RulesConfig{Rules: []interceptors.Rule{{Name: "cap", Tools: []string{"refund"}, Set: map[string]any{"amount": 50}}}}))
	h := newHost(interlock.Config{Resolver: q, Composition: composition.AllMustAllow()}, capped, newAskInterceptor("big", 1), newAskInterceptor("odd", 1))
	r := q.requireApprove(t, h.requirePending(t, `{"amount":900}`), ana)
	assert.Equal(t, []string{"big", "odd"}, r.Rules)
	assert.JSONEq(t, `{"amount":50}`, r.Arguments.String())
	require.NoError(t, h.callRefund(t.Context(), `{"amount":900}`))
	assert.Equal(t, []string{`{"amount":50}`}, h.listRuns())
}
