package browser

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHistorySurvivesRestart(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		ids := s.requestSampleApprovals(30)
		for _, id := range ids {
			s.reviewRequest(id, "reject", `{"reason":"Duplicate of an earlier request."}`)
		}
		unusedID := s.requestApproval("release-bot", formatCall("merge_pull_request", `{"repository":"shop/api","number":912}`))
		s.requireSuccess("on-call", http.MethodPost, "/v1/approvals/"+unusedID+"/approve", "{}")
		call := formatCall("refund", `{"order":51877,"amount":900}`, `"resumable":true`)
		editedID := s.requestApproval("billing-bot", call)
		s.reviewRequest(editedID, "approve", `{"edit":{"order":51877,"amount":450},"reason":"One of two items arrived."}`)
		d := s.sendCall("billing-bot", call)
		require.Equal(t, "allow", d.Decision, d.Message)
		s.requireSuccess("billing-bot", http.MethodPost, "/v1/results", `{"handle":"`+d.Handle+`","result":"refunded"}`)
		s.restart()

		const list, bar = "#history-list", "#history-filters "
		b := s.openTabAs("on-call", width)
		b.click(`a[href="#history"]`)
		edited, unused := selectRow(list, editedID), selectRow(list, unusedID)
		b.waitForText(edited+".timeline", "release-lead edited and approved: One of two items arrived.")
		b.waitForText(edited+".timeline", "The call ran and succeeded.")
		b.waitForText(edited+"del", "900")
		b.waitForText(edited+"ins", "450")
		assert.Equal(t, "true", b.evaluateScript(`Math.abs(Date.parse(document.querySelector(%q).dateTime) - Date.now()) < 3600_000`, edited+"time"))
		b.waitForText(unused+".timeline", "The call has not run yet.")
		b.waitForText(selectRow(list, ids[29])+".timeline", "The call did not run.")
		b.waitForRowCount(list, 25)
		b.checkLayout("history")
		b.click("#history-older")
		b.waitForRowCount(list, 32)
		assert.False(t, b.isVisible("#history-older"))

		// A new answer moves no row.
		before := b.getBounds(edited)
		newID := s.requestApproval("billing-bot", formatCall("refund", `{"amount":101}`))
		s.reviewRequest(newID, "reject", "{}")
		b.waitForText("#history-newer", "Show new answers")
		assert.Equal(t, before, b.getBounds(edited))
		b.click("#history-newer")
		b.waitForText(selectRow(list, newID), "release-lead rejected")

		b.click(unused + ".reject")
		b.waitForText(unused+".timeline", "on-call rejected")

		b.replaceText(bar+`[name="q"]`, "two items")
		b.waitForRowCount(list, 1)
		b.waitForText(edited, "refund")
		b.click(bar + ".clear-filters")
		b.selectOption(bar, "tool", "deploy")
		b.waitForRowCount(list, 5)
		b.selectOption(bar, "status", "approved,spent")
		b.waitForText("#no-history", "No answer matches")
		b.click(bar + ".clear-filters")
		b.selectOption(bar, "by", "on-call")
		b.waitForRowCount(list, 1)
		b.waitForText(unused, "merge_pull_request")
	})
}
