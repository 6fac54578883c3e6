package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
)

const (
	decisionRows   = "#decision-rows tr"
	decisionFilter = "#decision-filters "
	decisionSearch = decisionFilter + `[name="q"]`
)

// listDecisionIDs returns the ids that the API has for query, newest first.
func (s *service) listDecisionIDs(query string) (ids []string) {
	s.t.Helper()
	var page struct{ Decisions []struct{ ID string } }
	require.NoError(s.t, json.Unmarshal(s.get("on-call", "/v1/decisions?limit=1000&"+query), &page))
	for _, d := range page.Decisions {
		ids = append(ids, d.ID)
	}
	return ids
}

// waitForDecisions waits until the table has exactly the rows with expectedIDs, in that order.
func (b *tab) waitForDecisions(expectedIDs []string) {
	b.t.Helper()
	require.NotEmpty(b.t, expectedIDs)
	b.waitUntil(`[...document.querySelectorAll(%q)].map(row => row.dataset.id).join() === %q`, decisionRows, strings.Join(expectedIDs, ","))
}

func TestDecisionsExplainApprovals(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, writePastDecisions(t, generatePastDecisions(300)))
		release := formatCall("deploy", `{"service":"checkout"}`)
		releaseID := s.requestApproval("release-bot", release)
		s.reviewRequest(releaseID, "approve", `{}`)
		s.requireSuccess("on-call", http.MethodPost, "/v1/approvals/"+releaseID+"/approve", `{}`)
		require.Equal(t, "allow", s.sendCall("release-bot", release).Decision)
		query := formatCall("run_sql", `{"query":"DELETE FROM invoices"}`)
		s.reviewRequest(s.requestApproval("billing-bot", query), "reject", `{"reason":"It has no WHERE clause."}`)
		require.Equal(t, "deny", s.sendCall("billing-bot", query).Decision)
		refund := formatCall("refund", `{"amount":900}`, `"tenant":"acme"`)
		s.reviewRequest(s.requestApproval("billing-bot", refund), "approve", `{"edit":{"amount":300}}`)
		require.JSONEq(t, `{"amount":300}`, string(s.sendCall("billing-bot", refund).Arguments))

		b := s.openViewAs("on-call", "decisions", width)
		// Newest first: the edited call, the edit and its request; the rejection and its request; the release and its request.
		expectedRows := [][]string{
			{"allow", "Approved by release-lead", "Asked by large-refunds"},
			{"edited", "Approved with an edit by release-lead", "Asked by large-refunds"},
			{"ask", "Approval requested", "Asked by large-refunds"},
			{"deny", "Rejected", "It has no WHERE clause.", "Asked by database-writes"},
			{"ask", "Asked by database-writes"},
			{"allow", "Approved by release-lead, on-call", "Asked by releases"},
		}
		for i, expectedTexts := range expectedRows {
			row := fmt.Sprintf("%s:nth-child(%d) ", decisionRows, i+1)
			b.waitForText(row+".pill", expectedTexts[0])
			for _, expected := range expectedTexts[1:] {
				b.waitForText(row+".reason-cell", expected)
			}
		}

		denials := s.listDecisionIDs("result=deny")
		b.waitForText("#decision-chart h2", "307 decisions")
		b.waitForText(".chart-legend .edited strong", "1")
		assert.Equal(t, fmt.Sprint(len(denials)), b.waitForText(".chart-legend .deny strong", ""))
		assert.Contains(t, b.evaluateScript(`document.querySelector(".chart-bars").ariaLabel`), "1 edited")
		assert.Equal(t, "true", b.evaluateScript(`document.querySelectorAll(".chart-bars div:has(span)").length > 20`), "the chart covers the log's period")
		b.waitForElementCount("#asking-rules li", 4)
		b.waitUntil(`[...document.querySelectorAll("#asking-rules strong")].map(e => Number(e.textContent)).every((count, i, counts) => i === 0 || count <= counts[i - 1])`)
		b.checkLayout("decisions")

		b.setFieldValue(decisionFilter+`[name="result"]`, "deny")
		b.waitForDecisions(denials)
		assert.NotContains(t, b.waitForText("#decision-rows", "Rejected"), "with an edit")
		b.click("#decision-clear")
		b.click(`#asking-rules [data-rule="releases"]`)
		b.waitForElementCount(decisionRows, 2)
		b.click(decisionRows + " a")
		b.waitForText("#linked-request", "checkout")
	})
}

func TestDecisionsArePagedAndRefreshMovesNoRow(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, writePastDecisions(t, generatePastDecisions(120)))
		ids := s.listDecisionIDs("")
		b := s.openViewAs("on-call", "decisions", width)
		b.waitForDecisions(ids[:50])
		b.waitForText("#decision-chart h2", "120 decisions")
		b.click("#decision-older")
		b.waitForDecisions(ids[:100])
		assert.True(t, b.isInViewport(decisionRows+":nth-child(50)"), "the view stays where the first page ended")

		row := fmt.Sprintf(`#decision-rows [data-id="%s"]`, ids[70])
		b.evaluateScript(`(row => { row.scrollIntoView({block: "center"}); getSelection().selectAllChildren(row) })(document.querySelector(%q))`, row)
		bounds, selection := b.getBounds(row), b.evaluateScript("getSelection()")
		s.requestApproval("release-bot", formatCall("deploy", `{}`))
		b.waitForText("#decision-newer", "Show 1 new decision")
		s.sendCall("billing-bot", formatCall("refund", `{"amount":5}`))
		b.waitForText("#decision-newer", "Show 2 new decisions")
		assert.Equal(t, bounds, b.getBounds(row))
		assert.Equal(t, selection, b.evaluateScript("getSelection()"))
		assert.True(t, b.isInViewport("#decision-newer"))

		ids = s.listDecisionIDs("")
		b.click("#decision-newer")
		b.waitForDecisions(ids[:102])
		assert.True(t, b.isInViewport(decisionRows))
		b.waitForText("#decision-chart h2", "122 decisions")
		b.waitForText("#asking-rules", "releases")

		// A failed page is explained, and can be requested again.
		b.expectsNetworkErrors = true
		require.NoError(t, s.kill())
		b.click("#decision-older")
		b.waitForText("#decision-older-error", "The next page could not be loaded. The service cannot be reached.")
		s.startProcess(strings.TrimPrefix(s.url, "http://"))
		b.click("#decision-older")
		b.waitForDecisions(ids)
		assert.False(t, b.isVisible("#decision-older"))
		assert.True(t, b.isFocused("#decision-rows"))
	})
}

func TestManyNewDecisionsRestartTheList(t *testing.T) {
	s, b := openPage(t)
	s.sendCall("billing-bot", formatCall("get_order", `{}`))
	b.signIn(s.tokens["on-call"])
	b.click(`nav [href="#decisions"]`)
	b.waitForElementCount(decisionRows, 1)
	for range 201 {
		s.sendCall("billing-bot", formatCall("drop_table", `{}`))
	}
	b.waitForText("#decision-newer", "Show the latest decisions")
	b.click("#decision-newer")
	b.waitForDecisions(s.listDecisionIDs("")[:50])
}

func TestDecisionsAreSearchedAndFiltered(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		const day = 24 * time.Hour
		allow := interlock.Verdict{Decision: interlock.DecisionAllow}
		s := startTeamService(t, writePastDecisions(t, []pastDecision{
			{age: 40 * day, agent: "archive-bot", tool: "export_ledger", verdict: allow},
			{age: 3 * day, agent: "support-bot", tool: "get_order", verdict: allow},
			{age: 5 * time.Hour, agent: "support-bot", tool: "get_invoice", verdict: allow},
		}))
		s.sendCall("release-bot", formatCall(`<i>drop_table</i>\u202e`, `{}`))
		ids := s.listDecisionIDs("")
		b := s.openViewAs("on-call", "decisions", width)
		b.waitForDecisions(ids)
		b.waitForText("#decision-chart h2", "4 decisions")
		b.waitForText(decisionRows+" .tool", `<i>drop_table</i>`)
		b.waitForElementCount("#decision-rows i", 0)

		for _, search := range []struct {
			text     string
			expected []string
		}{{ids[2], ids[2:3]}, {"PORT-b", ids[1:3]}, {ids[0][:10], ids[:1]}, {"ledg", ids[3:]}} {
			b.replaceText(decisionSearch, search.text+kb.Enter)
			b.waitForDecisions(search.expected)
		}
		b.replaceText(decisionSearch, "a&b=c")
		b.waitForText("#decision-empty", "No decision matches")
		b.click("#decision-clear")
		b.waitForDecisions(ids)

		period := decisionFilter + `[name="period"]`
		for i, minutes := range []string{"60", "1440", "10080"} {
			b.setFieldValue(period, minutes)
			b.waitForDecisions(ids[:i+1])
			b.waitForText("#decision-chart h2", fmt.Sprint(i+1, " decision"))
		}
		const localTime = "2006-01-02T15:04"
		b.setFieldValue(period, "custom")
		b.setFieldValue(decisionFilter+`[name="until"]`, time.Now().Add(-2*day).Format(localTime))
		b.waitForDecisions(ids[2:])
		b.setFieldValue(decisionFilter+`[name="since"]`, time.Now().Add(-day).Format(localTime))
		b.waitForText("#decision-filter-error", "The start of the period must be before its end.")
		b.setFieldValue(decisionFilter+`[name="since"]`, time.Now().Add(-4*day).Format(localTime))
		b.waitForDecisions(ids[2:3])
		b.click("#decision-more-filters")
		b.waitForText("#decision-chart h2", "1 decision")
		b.checkLayout("decisions-filtered")

		b.click("#decision-clear")
		b.replaceText(decisionFilter+`[name="agent"]`, "support-bot")
		b.waitForDecisions(ids[1:3])
		b.replaceText(decisionFilter+`[name="tool"]`, "get_invoice")
		b.waitForDecisions(ids[1:2])
	})
}

func TestFirstDecisionAppearsWithoutAClick(t *testing.T) {
	s, b := openPage(t)
	b.signIn(s.tokens["on-call"])
	b.click(`nav [href="#decisions"]`)
	b.waitForText("#decision-empty", "No decisions yet")
	s.sendCall("billing-bot", formatCall("get_order", `{}`))
	b.waitForText(decisionRows, "get_order")
	b.waitForText("#decision-chart h2", "1 decision")
}

func TestDecisionsReportThatNothingIsRecorded(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startServiceWith(t, serviceOptions{flags: []string{"--no-audit"}})
		s.sendCall("billing-bot", formatCall("get_order", `{}`))
		b := s.openViewAs("on-call", "decisions", width)
		assert.Contains(t, b.waitForText("#no-audit", "Nothing is recorded"), "--no-audit")
		assert.False(t, b.isVisible(decisionSearch))
		assert.False(t, b.isVisible("#decision-more-filters"))
		b.checkLayout("decisions-no-audit")
	})
}
