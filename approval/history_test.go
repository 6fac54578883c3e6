package approval_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/testutil/storetest"
	"github.com/interlock/interlock/store"
)

// collectIDs returns the ids on all pages of list.
func collectIDs(t *testing.T, list func(context.Context, approval.Query) (approval.Page[approval.Request], error), query approval.Query) (ids []string) {
	for {
		page := must(list(t.Context(), query))
		for _, r := range page.Items {
			ids = append(ids, r.ID)
		}
		if page.Next == "" {
			return ids
		}
		query.Cursor = page.Next
	}
}

func TestHistoryIsFilteredAndShared(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{})
		h, _ := newPolicyHost(q, tieredPolicy, interlock.Metadata{Tenant: interlock.Tenant{ID: "acme"}})
		takenBack, ran, denied := h.requirePending(t, `{"amount":101}`), h.requirePending(t, amount150), h.requirePending(t, `{"amount":103,"note":"Caf\u00e9"}`)
		h.requirePending(t, `{"amount":104}`)
		q.requireApprove(t, h.requirePending(t, amount5000), ana) // still pending
		q.requireApprove(t, takenBack, ana)
		q.requireApprove(t, ran, approval.Answer{By: "ana", Reason: "Checked the order."})
		q.requireApprove(t, denied, newEditAnswer("cy", `{"amount":50000}`))
		q.clockOffset.Add(int64(30 * time.Minute))
		rejectedAt := must(q.Reject(t.Context(), takenBack, ben)).Votes[1].At
		require.NoError(t, h.callRefund(t.Context(), amount150))
		require.Error(t, h.callRefund(t.Context(), `{"amount":103,"note":"Café"}`))

		replica := approval.NewQueue(approval.Config{Store: b.Store})
		page := must(replica.ListHistory(t.Context(), approval.Query{}))
		require.Len(t, page.Items, 3)
		assert.Nil(t, page.Items[0].Run)
		assert.Equal(t, []string{"denied", "absurd"}, []string{string(page.Items[1].Run.Status), page.Items[1].Run.Rule})
		assert.EqualValues(t, guard.Succeeded, page.Items[2].Run.Status)
		for _, tc := range []struct {
			query    approval.Query
			expected []string
		}{
			{approval.Query{Limit: 1, Agent: "SUPPORT", Tool: "refund", Rule: "big", Tenant: "acme"}, []string{takenBack, denied, ran}},
			{approval.Query{By: "Ana"}, []string{takenBack, ran}},
			{approval.Query{Statuses: []approval.Status{approval.Rejected}}, []string{takenBack}},
			{approval.Query{Text: "the ORDER"}, []string{ran}},
			{approval.Query{Text: "café"}, []string{denied}},
			{approval.Query{Since: rejectedAt}, []string{takenBack}},
			{approval.Query{Until: rejectedAt}, []string{denied, ran}},
			{approval.Query{Tenant: "Acme"}, nil},
			{approval.Query{Rule: "huge"}, nil},
		} {
			assert.Equal(t, tc.expected, collectIDs(t, replica.ListHistory, tc.query), "%+v", tc.query)
		}
	})
}

func TestHistoryOutlivesItsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory()
		q := approval.NewQueue(approval.Config{Store: s})
		h := newHostWithResolver(q, newAskInterceptor("big", 1))
		id := h.requirePending(t, order7)
		must(q.Approve(t.Context(), id, newEditAnswer("ana", order8)))
		time.Sleep(31 * 24 * time.Hour)
		assert.Empty(t, must(q.List(t.Context())))
		assert.Equal(t, []string{id}, collectIDs(t, q.ListHistory, approval.Query{}))
		r := must(q.Get(t.Context(), id))
		assert.Equal(t, []string{"expired", order7, order8}, []string{string(r.Status), r.Arguments.String(), r.Edit.String()})
		_, err := q.Reject(t.Context(), id, ben)
		require.ErrorIs(t, err, approval.ErrConflict)
		time.Sleep(24 * time.Hour)
		assert.Empty(t, dumpStore(t, s))
	})
}

func TestPagesListEachRequestOnce(t *testing.T) {
	q := approval.NewQueue(approval.Config{MaxPending: 300})
	h := newHostWithResolver(q, newAskInterceptor("big", 1))
	var ids []string
	for order := range 300 {
		ids = append(ids, h.requirePending(t, fmt.Sprintf(`{"order":%d}`, order)))
	}
	query := approval.Query{Statuses: []approval.Status{approval.Pending}, Limit: 70}
	first := must(q.ListPage(t.Context(), query))
	assert.Equal(t, []int{70, 300}, []int{len(first.Items), first.Total})
	must(q.Reject(t.Context(), first.Items[69].ID, ana)) // the cursor's own request leaves the list
	query.Cursor = first.Next
	assert.Len(t, collectIDs(t, q.ListPage, query), 230)

	var reviews sync.WaitGroup
	for batch := range slices.Chunk(ids, 50) {
		reviews.Go(func() {
			for _, id := range batch {
				_, err := q.Approve(t.Context(), id, ana)
				assert.Equal(t, id == first.Items[69].ID, errors.Is(err, approval.ErrConflict))
			}
		})
	}
	reviews.Wait()
	assert.ElementsMatch(t, ids, collectIDs(t, q.ListHistory, approval.Query{Limit: 70}))

	_, pageErr := q.ListPage(t.Context(), approval.Query{Cursor: "x"})
	_, historyErr := q.ListHistory(t.Context(), approval.Query{Cursor: "-1"})
	assert.ErrorIs(t, pageErr, approval.ErrInvalidQuery)
	assert.ErrorIs(t, historyErr, approval.ErrInvalidQuery)
}

func TestRememberedAnswersAreListedAndRevoked(t *testing.T) {
	storetest.Each(t, func(t *testing.T, b storetest.Backend) {
		q := newQueueFixture(b, approval.Config{})
		h := newHostWithResolver(q, newAskInterceptor("big", 1))
		id := h.requirePending(t, order7)
		q.requireApprove(t, id, approval.Answer{By: "ana", Remember: true})
		require.NoError(t, h.callRefund(t.Context(), order7))
		require.NoError(t, h.callRefund(t.Context(), order8))
		listed := must(q.ListRemembered(t.Context(), approval.Query{Tool: "refund"})).Items
		require.Len(t, listed, 1)
		assert.Equal(t, []string{id, "support", "ana"}, []string{listed[0].ID, listed[0].Agent, listed[0].By[0]})
		assert.Empty(t, must(q.ListRemembered(t.Context(), approval.Query{Tenant: "acme"})).Items)

		assert.Equal(t, "ben", must(q.Revoke(t.Context(), id, ben)).Revoked.By)
		assert.Empty(t, must(q.ListRemembered(t.Context(), approval.Query{})).Items)
		later := h.requirePending(t, order8)
		must(q.Reject(t.Context(), later, approval.Answer{By: "ben", Remember: true}))
		_, err := q.Revoke(t.Context(), id, ben)
		require.ErrorIs(t, err, approval.ErrNotRemembered, "the same key holds another request's answer")
		assert.False(t, must(q.ListRemembered(t.Context(), approval.Query{})).Items[0].Approved)
		q.clockOffset.Add(int64(24 * time.Hour))
		assert.Empty(t, must(q.ListRemembered(t.Context(), approval.Query{})).Items)
	})
}

func TestRememberedAnswerWithoutRequestIDIsRevoked(t *testing.T) {
	s := store.NewMemory()
	q := approval.NewQueue(approval.Config{Store: s})
	h := newHostWithResolver(q, newAskInterceptor("big", 1))
	id := h.requirePending(t, order7)
	at := must(q.Approve(t.Context(), id, approval.Answer{By: "ana", Remember: true})).Votes[0].At
	for entry, err := range s.Scan(t.Context(), "approval/remember/") {
		require.NoError(t, err)
		require.NoError(t, s.Update(t.Context(), []string{entry.Key}, func(e []store.Entry) error {
			e[0].Set(fmt.Appendf(nil, `{"v":1,"data":{"by":"ana","at":%q,"approved":true,"remember":true}}`, at.Format(time.RFC3339Nano)), time.Hour)
			return nil
		}))
	}
	assert.Equal(t, id, must(q.ListRemembered(t.Context(), approval.Query{})).Items[0].ID)
	must(q.Revoke(t.Context(), id, ben))
	h.requirePending(t, order8)
}
