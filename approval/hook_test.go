package approval_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/approval"
)

func TestWaitHookSeesEachWaitAndCanEndIt(t *testing.T) {
	queue := approval.NewQueue(approval.Config{Wait: time.Hour})
	h := newHostWithResolver(queue, newAskInterceptor("big", 1))
	var actualIDs []string
	ctx := approval.WithWaitHook(t.Context(), func(_ context.Context, r approval.Request, endWait func()) {
		actualIDs = append(actualIDs, r.ID)
		if len(actualIDs) == 2 {
			must(queue.Approve(t.Context(), r.ID, ana))
		}
		endWait()
	})
	id, pending := approval.PendingID(h.callRefund(ctx, order7))
	require.True(t, pending)
	require.NoError(t, h.callRefund(ctx, order7))
	assert.Equal(t, []string{id, id}, actualIDs)
	assert.Equal(t, []string{order7}, h.listRuns())
}

func TestQueueOnlyRuleNeedsAnApprovalOfItsOwn(t *testing.T) {
	queue := approval.NewQueue(approval.Config{})
	rule := newAskRule("big", 1)
	earlierID := newHostWithResolver(queue, compileRules(rule)).requirePending(t, order7)
	assert.False(t, must(queue.Approve(t.Context(), earlierID, ana)).QueueOnly)

	rule.QueueOnly = true
	h := newHostWithResolver(queue, compileRules(rule))
	assert.True(t, must(queue.Approve(t.Context(), h.requirePending(t, order7), ana)).QueueOnly)
	require.NoError(t, h.callRefund(t.Context(), order7))

	h = newHostWithResolver(approval.Terminal(strings.NewReader(""), io.Discard), compileRules(newAskRule("any", 1), rule))
	assert.Contains(t, requireVerdict(t, h.callRefund(t.Context(), order7)).Message, "through the queue")
}
