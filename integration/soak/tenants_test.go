//go:build linux

package soak

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
)

// tenants have the same agent and session ids.
var tenants = []string{"acme", "globex"}

// feeBudgetSpan is how many pay budgets one fee budget lasts, so that both tenants exhaust it.
const feeBudgetSpan = 3

func (r *run) enableTenants() {
	r.callers, r.hasTenants, r.sharesSessions = tenants, true, true
	r.kinds = append(r.kinds, "fee", "fee")
}

func formatApprover(tenant string) string { return tenant + "-approver" }

// runApproval requests approval for c. The other tenant's approver must be unable to read or
// approve the request, and its identical call must not use the approval. Then c is
// repeated on both nodes at once; assertAuditTrail checks that it ran at most once.
func (r *run) runApproval(nodeIndex int, c call) {
	n, otherNode := r.nodes[nodeIndex].Load(), r.nodes[1-nodeIndex].Load()
	first := r.sendCall(n, c, "")
	assert.NotEqual(r.t, allowed, first.result, "%s ran without approval", c.tool)
	id := gjson.Get(first.text, "approval_id").Str
	if id == "" {
		return
	}
	foreignCall := c
	foreignCall.caller = tenants[1-slices.Index(tenants, c.caller)]
	foreignToken := r.approverTokens[foreignCall.caller]
	list, _ := sendRequest(http.MethodGet, otherNode.url+"/v1/approvals", foreignToken, "") // empty after a fault
	assert.NotContains(r.t, list, id, "%s sees a request of %s", foreignCall.caller, c.caller)
	_, err := post(otherNode.url+"/v1/approvals/"+id+"/approve", foreignToken, `{"revision":0}`)
	assert.Error(r.t, err, "%s approved a request of %s", foreignCall.caller, c.caller)

	// After a fault the approval may or may not be stored, and the checks hold either way.
	_, _ = post(otherNode.url+"/v1/approvals/"+id+"/approve", r.approverTokens[c.caller], `{"revision":0}`)
	foreign := n.send(foreignCall)
	assert.NotEqual(r.t, allowed, foreign.result, "%s used the approval of %s", foreignCall.caller, c.caller)
	assert.NotContains(r.t, foreign.text, id, "%s joined a request of %s", foreignCall.caller, c.caller)

	var retries sync.WaitGroup
	retries.Go(func() { n.send(c) })
	retries.Go(func() { otherNode.send(c) })
	retries.Wait()
}

// assertTenantIsolation checks the tenant of each decision, the approver of each transfer and the fee budgets.
func (r *run) assertTenantIsolation(decisions decisionIndex) {
	approvedCount := 0
	for _, c := range r.listCompletedCalls() {
		entry, isAllowed := decisions.findEntry(c.tool, interlock.PreToolCall, true)
		if !isAllowed {
			continue
		}
		assert.Equal(r.t, c.caller, entry.Tenant, "the tenant of %s", c.tool)
		if getToolKind(c.tool) == "wire" && assert.Len(r.t, entry.Approvals, 1, c.tool) {
			assert.Equal(r.t, []string{formatApprover(c.caller)}, entry.Approvals[0].Approvers, "the approvers of %s", c.tool)
			approvedCount++
		}
	}
	assert.True(r.t, r.approverTokens == nil || approvedCount > 0, "no approval was used")
	r.t.Logf("%d approvals used; %d tenant budgets used up", approvedCount, r.assertFeeBudgets())
}

// assertFeeBudgets checks that no tenant exceeded its budget, or was denied before its
// own calls could have exhausted it. It returns the number of exhausted budgets.
func (r *run) assertFeeBudgets() (exhaustedCount int) {
	type budgetKey struct{ kind, tenant string }
	spent := map[budgetKey]int{}
	maxCharged := map[budgetKey]int{} // a call that a fault interrupted may stay charged
	isExhausted := map[budgetKey]bool{}
	r.tools.mu.Lock()
	defer r.tools.mu.Unlock()
	for _, c := range r.listCompletedCalls() {
		key := budgetKey{getToolKind(c.tool), c.caller}
		if !strings.HasPrefix(key.kind, "fee") {
			continue
		}
		spent[key] += price * len(r.tools.runs[c.tool])
		if strings.Contains(c.text, "refused-"+key.kind) {
			isExhausted[key] = true
		} else {
			maxCharged[key] += price
		}
	}
	for key, amount := range spent {
		assert.LessOrEqual(r.t, amount, budget, "%v was overspent", key)
		assert.False(r.t, isExhausted[key] && maxCharged[key]+price <= budget, "%v was exhausted by another tenant's calls", key)
	}
	assert.NotEmpty(r.t, isExhausted, "no tenant's budget was reached")
	return len(isExhausted)
}
