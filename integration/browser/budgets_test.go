package browser

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const budgetPolicy = `version: 1
default: allow
limits:
  - {name: daily-spend, tools: [refund], cost: args.amount, max: 1000, max_per_call: 200, window: 24h}
  - {name: tenant-calls, per: tenant, max: 5000, window: 1h}
  - {name: releases, tools: [deploy], per: global, max: 2, window: 7d}
  - {name: session-searches, tools: [search], per: session, max: 10}
  - {name: exports, tools: [export_*], max: 20, window: 90m, observe: true}
  - {name: nesting, depth: 3}
`

func selectBudget(name string) string { return fmt.Sprintf(`.budget[data-name="%s"] `, name) }

func TestBudgetsShowEveryLimit(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startServiceWith(t, serviceOptions{policy: budgetPolicy})
		b := s.openViewAs("on-call", "budgets", width)
		b.waitForElementCount(".budget", 6)
		b.waitForText(selectBudget("daily-spend"), "Unused")
		for name, expected := range map[string]string{
			"daily-spend":      "A total cost of 1000 per 24 hours · at most 200 for one call · for each agent · applies to refund",
			"tenant-calls":     "5000 calls per hour · for each tenant",
			"releases":         "2 calls per 7 days · shared by all agents",
			"session-searches": "10 calls · never resets · for each session",
			"exports":          "20 calls per 90 minutes",
			"nesting":          "A nesting depth of 3",
		} {
			b.waitForText(selectBudget(name), expected)
		}

		for range 9 {
			s.sendCall("billing-bot", formatCall("refund", `{"amount":95.25}`, `"tenant":"acme"`))
		}
		s.sendCall("release-bot", formatCall("refund", `{"amount":120}`, `"tenant":"globex"`))
		for range 2 {
			s.sendCall("release-bot", formatCall("deploy", `{}`, `"tenant":"globex"`))
		}
		s.sendCall("billing-bot", `{"tool":"search","session":"<b>run-7</b>","tenant":"acme","arguments":{}}`)
		assert.Contains(t, b.waitForText(selectBudget("session-searches")+"li", "<b>run-7</b>"), "Does not free up")
		assert.Regexp(t, `(?is)^billing-bot.*free.* up in 2[45] h \(`, b.waitForText(selectBudget("daily-spend")+"li", "857.25 of 1000"))
		assert.Regexp(t, `(?s)Full.*Frees up in 7 days`, b.waitForText(selectBudget("releases")+"li", "2 of 2"))
		assert.NotContains(t, b.waitForText(selectBudget("daily-spend"), "release-bot"), "Unused")
		assert.Contains(t, b.waitForText(selectBudget("exports"), "Unused"), "Observed only")
		b.checkLayout("budgets")
	})
}

func TestBudgetCountersArePaged(t *testing.T) {
	findChromium(t)
	s := startServiceWith(t, serviceOptions{policy: budgetPolicy, flags: []string{"--no-audit"}})
	const sessionCount = 305 // more than the page requests at once
	for i := range sessionCount {
		call := fmt.Sprintf(`{"tool":"search","session":"run-%03d","tenant":"shop-%d","arguments":{}}`, i, i%8)
		require.Equal(t, "allow", s.sendCall("billing-bot", call).Decision)
	}
	runAtEachSize(t, func(t *testing.T, width int64) {
		b := openTabAt(t, s.url+"/#budgets", width)
		b.signIn(s.tokens["on-call"])
		sessions, tenants := selectBudget("session-searches"), selectBudget("tenant-calls")
		b.waitForText(sessions+"footer", "A fuller one may be on a later page.")
		b.waitForText(selectBudget("exports"), "Unused")
		b.waitForText(tenants+"footer", "5 of 8 counters")
		b.checkLayout("budgets-paged")
		b.click(tenants + "button")
		b.waitForElementCount(tenants+"li", 8)

		for rowCount := 5; rowCount < sessionCount; rowCount += 20 {
			b.waitForElementCount(sessions+"li", rowCount)
			b.click(sessions + "button")
		}
		b.waitUntil(`new Set([...document.querySelectorAll(%q)].map(e => e.textContent)).size === %d`, sessions+".owner", sessionCount)
		assert.False(t, b.isVisible(sessions+"button"))

		b.setFieldValue(`#budget-filters [name="field"]`, "session")
		b.replaceText(`#budget-filters [name="owner"]`, "run-299")
		b.waitForElementCount(".budget li", 1)
		b.waitForText(sessions+"li", "run-299")
	})
}
