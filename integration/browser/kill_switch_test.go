package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// getStatusDecision returns the decision for a call that the policy allows.
func (s *service) getStatusDecision(agent, tenant string) string {
	s.t.Helper()
	return s.sendCall(agent, formatCall("get_status", `{}`, fmt.Sprintf(`"tenant":%q`, tenant))).Decision
}

func TestKillSwitchOffersKnownAgentsAndTenants(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startService(t)
		for _, tenant := range []string{"acme", "globex", "<b>initech</b>"} {
			s.getStatusDecision("billing-bot", tenant)
		}
		b := s.openViewAs("on-call", "stop", width)
		b.waitForText(`#known-agents [data-id="billing-bot"]`, "Last seen")
		b.waitForText(`#known-agents [data-id="release-bot"]`, "Has a token")
		b.waitForText("#known-tenants", "<b>initech</b>")

		b.click(`#known-agents [data-id="release-bot"] button`)
		b.waitForText("#confirm", "Stop release-bot?")
		b.click("#confirm-yes")
		b.waitForText("#stopped-agents", "release-bot")
		b.waitUntil(`document.activeElement.ariaLabel === "Resume agent release-bot"`)
		b.waitForElementCount("#known-agents li", 1)
		b.click(`#known-tenants [data-id="globex"] button`)
		b.waitForText("#confirm", "Stop tenant globex?")
		b.click("#confirm-yes")
		b.waitForText("#stopped-tenants", "globex")
		assert.Equal(t, "deny", s.getStatusDecision("release-bot", "acme"))
		assert.Equal(t, "deny", s.getStatusDecision("billing-bot", "globex"))
		assert.Equal(t, "allow", s.getStatusDecision("billing-bot", "acme"))
		b.checkLayout("kill-switch")

		b.click("#stopped-tenants button")
		b.click("#confirm-yes")
		b.waitForText("#known-tenants", "globex")
		assert.Equal(t, "allow", s.getStatusDecision("billing-bot", "globex"))

		b.replaceText("#stop-agent", "biling-bot")
		b.waitForText("#no-agents", "No known agent matches.")
		b.pressKeys(kb.Enter)
		b.click("#confirm-yes")
		b.waitForText("#stop-warning", "The stop is set, but")
		b.waitForText("#known-agents", "billing-bot")

		b.expectsNetworkErrors = true
		require.NoError(t, s.kill())
		b.click("#known-agents button")
		b.click("#confirm-yes")
		b.waitForText("#confirm-error", "The stop is not confirmed. The service cannot be reached.")
	})
}

func TestKnownTenantsArePagedAndSearched(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startService(t)
		for i := range 25 {
			s.getStatusDecision("billing-bot", fmt.Sprintf("shop-%02d", i))
		}
		b := s.openViewAs("on-call", "stop", width)
		b.waitForElementCount("#known-tenants li", 10)
		b.click("#more-tenants")
		b.waitForElementCount("#known-tenants li", 25)
		assert.False(t, b.isVisible("#more-tenants"))
		b.replaceText("#stop-tenant-id", "OP-2")
		b.waitForElementCount("#known-tenants li", 5)
		b.waitForText("#known-tenants li", "shop-20")
	})
}

func TestKillSwitchWorksByKeyboard(t *testing.T) {
	s, b := openPage(t)
	b.signIn(s.tokens["on-call"])
	b.activateByKeyboard(`[href="#stop"]`)
	b.waitForText("#all-state", "Running")

	b.activateByKeyboard("#stop-all")
	b.waitForText("#confirm", "Stop all agents?")
	b.checkLayout("confirm")
	b.pressKeys(kb.Enter) // the focus starts on Cancel
	assert.Equal(t, "allow", s.getStatusDecision("billing-bot", "acme"))

	b.activateByKeyboard("#stop-all")
	b.activateByKeyboard("#confirm-yes")
	b.waitForText("#all-state", "Stopped")
	assert.Equal(t, "deny", s.getStatusDecision("billing-bot", "acme"))
	b.activateByKeyboard("#stop-all")
	b.activateByKeyboard("#confirm-yes")
	b.waitForText("#all-state", "Running")

	b.replaceText("#stop-agent", "release-bot"+kb.Enter)
	b.activateByKeyboard("#confirm-yes")
	b.waitForText("#stopped-agents", "release-bot")
	assert.Equal(t, "deny", s.getStatusDecision("release-bot", "acme"))
	assert.Equal(t, "allow", s.getStatusDecision("billing-bot", "acme"))
	b.activateByKeyboard("#stopped-agents button")
	b.activateByKeyboard("#confirm-yes")
	b.waitForElementCount("#stopped-agents li", 0)
	assert.Equal(t, "allow", s.getStatusDecision("release-bot", "acme"))
}
