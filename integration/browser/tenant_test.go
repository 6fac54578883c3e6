package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

func TestTenantApproverStopsOnlyItsTenant(t *testing.T) {
	s, b := openPage(t)
	added := clitest.Run(t, clitest.Options{}, "token", "add", "--role", "approver", "--tenant", "acme", "acme-support")
	require.Zero(t, added.Status)
	b.signIn(strings.TrimSpace(added.Stdout))
	b.waitForText("#approver", "acme-support · acme")
	b.click(`a[href="#stop"]`)
	b.waitForText("#all-title", "All agents of acme")
	assert.Equal(t, "true", b.evaluateScript(`document.querySelector("#agent-switch").hidden`))
	b.click("#stop-all")
	b.click("#confirm-yes")
	b.waitForText("#all-state", "Stopped")
	_, state, err := s.post("on-call", "/v1/resume", `{"tenant":"globex"}`)
	require.NoError(t, err)
	assert.JSONEq(t, `{"all":false,"agents":[],"tenants":["acme"]}`, string(state))
}

func TestStopAndResumeTenant(t *testing.T) {
	s, b := openPage(t)
	b.signIn(s.tokens["on-call"])
	b.click(`a[href="#stop"]`)
	b.replaceText("#stop-tenant-id", "acme"+kb.Enter)
	b.click("#confirm-yes")
	b.waitForText("#stopped-tenants", "acme")
	b.click("#stopped-tenants button")
	b.click("#confirm-yes")
	b.waitForText("#all-state", "Running")
}

func TestTenantApproverSeesOnlyItsReports(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startServiceWith(t, serviceOptions{policy: budgetPolicy})
		s.addToken("acme-support", "approver", "--tenant", "acme")
		s.sendCall("billing-bot", formatCall("refund", `{"amount":40}`, `"tenant":"acme"`))
		s.sendCall("release-bot", formatCall("deploy", `{}`, `"tenant":"globex"`))

		b := s.openViewAs("acme-support", "decisions", width)
		b.waitForDecisions(s.listDecisionIDs("tenant=acme"))
		b.waitForText("#decision-chart h2", "1 decision")
		b.click("#decision-more-filters")
		assert.False(t, b.isVisible(decisionFilter+`[name="tenant"]`))
		b.replaceText(decisionSearch, "globex")
		b.waitForText("#decision-empty", "No decision matches")

		b.click(`nav [href="#budgets"]`)
		b.waitForText(selectBudget("tenant-calls"), "tenant acme")
		assert.NotRegexp(t, "globex|daily-spend|releases", b.waitForText("#budget-list", "1 of 5000"))

		b.click(`nav [href="#stop"]`)
		assert.Equal(t, "Known agents: billing-bot", b.waitForText("#tenant-agents", "billing-bot"))
		assert.False(t, b.isVisible("#tenant-switch"))
		s.requireSuccess("on-call", http.MethodPost, "/v1/stop", `{"all":true}`)
		b.waitForText("#all-note", "only an operator can resume them")
		assert.True(t, b.isDisabled("#stop-all"))
		b.checkLayout("kill-switch-tenant")
	})
}
