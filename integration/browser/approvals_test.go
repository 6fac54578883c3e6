package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOpenEditorCannotUndoAnotherApproversEdit(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		call := formatCall("refund", `{"order":7,"amount":9000}`)
		card := selectCard(s.requestApproval("billing-bot", call))
		onCall, lead := s.openTabAs("on-call", width), s.openTabAs("release-lead", width)

		onCall.openEditor(card)
		lead.openEditor(card)
		lead.replaceText(card+"textarea", `{"order":7,"amount":6000}`)
		lead.waitForPreview(card)
		lead.replaceText(card+".reason", "Only part of the order was lost.")
		lead.click(card + ".approve")

		onCall.waitForText(card+".progress", "Edited by someone else")
		onCall.waitForText(card+".timeline", "release-lead edited and approved: Only part of the order was lost.")
		assert.True(t, onCall.isDisabled(card+".reject"))
		onCall.checkLayout("edited-elsewhere")
		onCall.waitForText(card+".approve", "Show edit")
		onCall.click(card + ".approve")
		onCall.waitForText(card+".arguments ins", "6000")
		onCall.waitForText(card+".arguments del", "9000")
		assert.False(t, onCall.isVisible(card+"textarea"))
		assert.Equal(t, "ask", s.sendCall("billing-bot", call).Decision)

		// The same person cannot be the second approver.
		assert.True(t, lead.isDisabled(card+".approve"))
		lead.click(card + ".approve")
		lead.waitForText(card+".error", "already approved")

		onCall.click(card + ".approve")
		lead.waitForText(card+".state", "Approved")
		assert.JSONEq(t, `{"order":7,"amount":6000}`, string(s.sendCall("billing-bot", call).Arguments))
	})
}

func TestAnswerCarriesItsRevisionBeforeThePageIsUpdated(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		call := formatCall("refund", `{"order":7,"amount":9000}`)
		id := s.requestApproval("billing-bot", call)
		card := selectCard(id)
		b := s.openTabAs("on-call", width)
		b.expectsNetworkErrors = true
		b.openEditor(card)
		b.replaceText(card+"textarea", `{"order":7,"amount":8000}`)
		b.waitForPreview(card)

		// Stall the polls, as a slow connection would.
		b.evaluateScript(`(original => window.fetch = (path, options) => {
			if (!path.startsWith("v1/approvals?")) return original(path, options);
			window.isStalled = true;
			return new Promise(() => {});
		})(window.fetch)`)
		b.waitUntil("window.isStalled")
		s.reviewRequest(id, "approve", `{"edit":{"order":7,"amount":6000}}`)
		for _, button := range []string{".approve", ".reject"} {
			b.click(card + button)
			assert.Regexp(t, `^[A-Z].*\.$`, b.waitForText(card+".error", "edit"))
		}
		assert.Contains(t, string(s.get("on-call", "/v1/approvals/"+id)), `"edit":{"order":7,"amount":6000},"revision":1`)
		assert.Equal(t, id, s.sendCall("billing-bot", call).ApprovalID)
	})
}

func TestEditIsPreviewedAndRuns(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		call := formatCall("refund", `{"order":9007199254740993123,"amount":900,"customer":"buyer@example.com"}`)
		id := s.requestApproval("billing-bot", call)
		card := selectCard(id)
		b := s.openTabAs("on-call", width)
		b.openEditor(card)
		assert.Equal(t, "true", b.evaluateScript(`document.querySelector(%q).disabled`, card+".remember"))
		text := b.evaluateScript(`document.querySelector(%q).value`, card+"textarea")
		require.Contains(t, text, "[REDACTED:")

		for edit, expected := range map[string]string{
			`{"amount":`: "The edit is not valid JSON.",
			`[1]`:        "The edit must be a JSON object",
			strings.Replace(text, `"amount": 900`, `"amount": 90000`, 1): "Refunds over 50,000 go through finance.",
		} {
			b.replaceText(card+"textarea", edit)
			b.waitForText(card+".preview.deny", expected)
			assert.True(t, b.isDisabled(card+".approve"), edit)
		}

		b.replaceText(card+"textarea", strings.Replace(text, `"amount": 900`, `"amount": 6000.10`, 1))
		assert.Contains(t, b.waitForPreview(card), "2 approv")
		b.checkLayout("edit-preview")
		b.waitForText(card+".approve", "Approve edit")
		b.click(card + ".approve")
		b.waitForText(card+".progress", "1 of 2 approvals")
		s.reviewRequest(id, "approve", `{"revision":1}`)

		d := s.sendCall("billing-bot", call)
		require.Equal(t, "allow", d.Decision, d.Message)
		for _, expected := range []string{`"order":9007199254740993123`, `"amount":6000.10`, "buyer@example.com"} {
			assert.Contains(t, string(d.Arguments), expected)
		}
		b.waitForText(card+".timeline", "The call was released to the agent.")
		assert.True(t, b.isDisabled(card+".reject"))
	})
}

func TestUnusedApprovalIsTakenBack(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		call := formatCall("refund", `{"order":1,"amount":300}`)
		card := selectCard(s.requestApproval("billing-bot", call))
		otherID := s.requestApproval("billing-bot", formatCall("refund", `{"order":2,"amount":300}`))
		b := s.openTabAs("on-call", width)
		for _, approved := range []string{card, selectCard(otherID)} {
			b.click(approved + ".approve")
			b.waitForText(approved+".reject", "Take back")
			assert.True(t, b.isDisabled(approved+".approve"))
		}

		b.runActions(chromedp.Reload())
		b.waitForText(card+".progress", "The call has not run yet.")
		b.checkLayout("take-back")
		b.click(card + ".reject")
		b.waitForText(card+".state", "Rejected")
		assert.Equal(t, "deny", s.sendCall("billing-bot", call).Decision)

		s.reviewRequest(otherID, "reject", `{"reason":"Wrong order."}`)
		b.waitForText(selectCard(otherID)+".state", "Rejected")
		b.waitForText(selectCard(otherID)+".progress", "Rejected by release-lead: Wrong order.")
	})
}

func TestRememberedAnswersAreListedAndRevoked(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		id := s.requestApproval("billing-bot", formatCall("refund", `{"order":1,"amount":300}`))
		rejectedID := s.requestApproval("release-bot", formatCall("deploy", `{"service":"checkout"}`))
		s.reviewRequest(rejectedID, "reject", `{"remember":true,"reason":"Change freeze until Monday."}`)
		card := selectCard(id)
		b := s.openTabAs("on-call", width)
		b.click(card + ".toggle")
		b.replaceText(card+".reason", "Carrier outage: refund them all.")
		b.click(card + ".remember")
		b.click(card + ".approve")
		b.waitForText(card+".state", "Approved")
		assert.Equal(t, "allow", s.sendCall("billing-bot", formatCall("refund", `{"order":2,"amount":400}`)).Decision)

		b.click(`a[href="#remembered"]`)
		row, rejectedRow := selectRow("#remembered-list", id), selectRow("#remembered-list", rejectedID)
		b.waitForText(row, "Approved by on-call: Carrier outage: refund them all.")
		b.waitForText(rejectedRow, "Rejected by release-lead: Change freeze until Monday.")
		b.checkLayout("remembered")
		b.click(row + ".reject")
		b.waitForText(row+".state", "Revoked")
		assert.True(t, b.isDisabled(row+".reject"))
		assert.Equal(t, "ask", s.sendCall("billing-bot", formatCall("refund", `{"order":3,"amount":500}`)).Decision)

		s.requireSuccess("release-lead", http.MethodPost, "/v1/remembered/"+rejectedID+"/revoke", "{}")
		b.waitForText(rejectedRow+".state", "Ended")
		b.click(`a[href="#history"]`)
		b.waitForText(selectRow("#history-list", id), "on-call revoked the remembered answer")
	})
}

func TestUpdatesPreserveFocusAndPosition(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		firstID := s.requestApproval("billing-bot", formatCall("refund", `{"order":48213,"amount":420.5}`))
		secondID := s.requestApproval("release-bot", formatCall("deploy", `{"service":"checkout","replicas":40}`))
		first, second := selectCard(firstID), selectCard(secondID)
		b := s.openTabAs("on-call", width)
		b.click(first + ".toggle")
		b.click(second + ".toggle")
		b.replaceText(second+".reason", "half a thou")
		before := b.getBounds(second + ".approve")

		s.reviewRequest(firstID, "reject", `{"reason":"`+strings.Repeat("No. ", 60)+`"}`)
		s.reviewRequest(secondID, "approve", `{"reason":"Canary looks fine."}`)
		s.requireSuccess("release-lead", http.MethodPost, "/v1/stop", `{"agent":"release-bot"}`)
		third := selectCard(s.requestApproval("billing-bot", formatCall("refund", `{"amount":101}`)))
		b.waitForText(first+".state", "Rejected")
		b.waitForText(second+".timeline", "release-lead approved: Canary looks fine.")
		b.waitForText(second+".stopped", "Agent stopped")
		b.waitForText(third, "101")
		assert.False(t, b.isVisible(third+".stopped"))
		assert.Equal(t, before, b.getBounds(second+".approve"))
		assert.True(t, b.isFocused(second+".reason"))
		assert.Equal(t, "half a thou", b.evaluateScript("document.activeElement.value"))
		b.checkLayout("stopped-agent")
	})
}

func TestArgumentsStayVisibleText(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		const html = `<img src=x onerror=alert(1)><b>urgent</b>`
		const emoji = "👨\u200d👩\u200d👧 ❤\ufe0f 1\ufe0f\u20e3 👍🏽 ⭐\ufe0f 🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
		s := startTeamService(t, serviceOptions{})
		call := formatCall("refund", `{"order":9007199254740993123,"amount":250.000000000000000001,"note":"`+html+`",
			"file":"bill\u202efdp.exe\u200b","__proto__":{"ids":[9007199254740993125]},"reaction":"`+emoji+`",
			"joined":"a\u200db 😀\u200d😀 😀\udb40\udc41 x\ufe0f","long":"`+strings.Repeat("wide", 40)+`"}`)
		card := selectCard(s.requestApproval("billing-bot", call))
		b := s.openTabAs("on-call", width)
		b.openEditor(card)

		text := b.waitForText(card+".details", "Refunds over 100 need a person's approval.")
		draft := b.evaluateScript(`document.querySelector(%q).value`, card+"textarea")
		for _, expected := range []string{
			html, "9007199254740993123", "250.000000000000000001", "9007199254740993125", `bill\u202efdp.exe\u200b`,
			emoji, `a\u200db 😀\u200d😀 😀\udb40\udc41 x\ufe0f`,
		} {
			assert.Contains(t, text, expected)
			assert.Contains(t, draft, expected)
		}
		assert.Equal(t, "null", b.evaluateScript(`document.querySelector(".request :is(img, b)")`))
		b.click(card + ".edit")
		b.checkLayout("awkward-arguments")

		assert.Equal(t, "(1) Interlock", b.evaluateScript("document.title"))
		b.activateByKeyboard(card + ".approve")
		b.waitForText(card+".state", "Approved")
		assert.Equal(t, "Interlock", b.evaluateScript("document.title"))
		assert.Contains(t, string(s.sendCall("billing-bot", call).Arguments), "9007199254740993123")
		b.waitForText("#clear-finished", "Clear")
		b.activateByKeyboard("#clear-finished")
		b.waitForText("#no-requests", "Nothing is waiting")
	})
}

func TestLongArgumentsAreFolded(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		call := formatCall("send_email", fmt.Sprintf(`{"subject":"Outage","body":%q}`, strings.Repeat("We are sorry.\n", 300)+"Last line."))
		card := selectCard(s.requestApproval("billing-bot", call))
		b := s.openTabAs("on-call", width)
		b.waitForText(card+".summary", "and more")

		// Even a double click only opens a row that omits part of the call.
		b.waitForText(card+".approve", "Review")
		b.click(card + ".approve")
		b.runActions(chromedp.DoubleClick(chromedp.CSS(card + ".approve"))) // it sends only the second click
		assert.NotContains(t, b.waitForText(card+".arguments", "Show all 4,210 characters"), "Last line.")
		assert.Equal(t, "ask", s.sendCall("billing-bot", call).Decision)
		b.checkLayout("folded")

		b.click(card + ".unfold")
		b.waitForText(card+".arguments", "Last line.")
		b.evaluateScript("scrollTo(0, 3000)")
		for _, part := range []string{".tool", ".approve", ".reject"} {
			assert.True(t, b.isInViewport(card+part), part)
		}
		b.click(card + ".approve")
		b.waitForText(card+".state", "Approved")
	})
}

func TestSixtyRequestsAreSearchedAndFiltered(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		ids := s.requestSampleApprovals(60)
		s.reviewRequest(ids[1], "approve", `{"reason":"Canary looks fine."}`)
		b := s.openTabAs("on-call", width)
		b.waitForRowCount("#requests", 60)
		b.waitForText(selectCard(ids[1])+".notes", "release-lead: Canary looks fine.")
		b.checkLayout("approvals")
		screenCount := b.evaluateScript("document.documentElement.scrollHeight / innerHeight")
		t.Logf("60 requests are %s screens", screenCount)
		assert.Equal(t, "true", b.evaluateScript("%s < 15", screenCount))

		b.click(selectCard(ids[1]) + ".toggle")
		b.checkLayout("open-request")

		const bar = "#request-filters "
		for search, expected := range map[string]int{ids[37]: 1, "48236 REFUND": 1, "canary": 1, "pull_req": 10} {
			b.replaceText(bar+`[name="q"]`, search)
			b.waitForRowCount("#requests", expected)
		}
		b.replaceText(bar+`[name="q"]`, "no such text")
		b.waitForText("#no-matching-requests", "No request matches")
		b.click(bar + ".clear-filters")
		b.waitForRowCount("#requests", 60)

		b.selectOption(bar, "agent", "billing-bot")
		b.waitForRowCount("#requests", 30)
		b.selectOption(bar, "tool", "refund")
		b.waitForRowCount("#requests", 20)
		b.selectOption(bar, "rule", "very-large-refunds")
		b.waitForRowCount("#requests", 10)
		b.selectOption(bar, "tenant", "acme")
		b.waitForText(bar+".filter-status", "5 of 60 shown")
		b.checkLayout("filters")

		s.requestApproval("release-bot", formatCall("deploy", `{"service":"search"}`))
		b.waitForText(bar+".filter-status", "5 of 61 shown")
	})
}

func TestKeyboardShortcuts(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		firstCall, secondCall := formatCall("refund", `{"amount":101}`), formatCall("refund", `{"amount":102}`)
		first, second := selectCard(s.requestApproval("billing-bot", firstCall)), selectCard(s.requestApproval("billing-bot", secondCall))
		b := s.openTabAs("on-call", width)
		b.waitForRowCount("#requests", 2)

		// Text that is typed outside a field answers nothing.
		b.pressKeys("jjk" + "a car far" + kb.Escape)
		assert.True(t, b.isFocused(first))
		assert.Equal(t, "ask", s.sendCall("billing-bot", firstCall).Decision)

		b.pressKeys("o")
		b.waitForText(first+".details", "Arguments")
		b.pressKeys("e")
		assert.True(t, b.isFocused(first+"textarea"))
		b.pressKeys(kb.Escape + "oa" + kb.Enter)
		b.waitForText(first+".state", "Approved")

		b.pressKeys("jnAlready refunded." + kb.Escape + "r" + kb.Enter)
		b.waitForText(second+".progress", "Rejected by on-call: Already refunded.")
		assert.Contains(t, s.sendCall("billing-bot", secondCall).Message, "Already refunded.")

		b.pressKeys("/amount 102")
		b.waitForRowCount("#requests", 1)
		b.pressKeys(kb.Escape + "?")
		b.waitForText("#shortcuts", "Keyboard shortcuts")
		b.checkLayout("shortcuts")
		b.click("#use-shortcuts")
		b.click("#close-shortcuts")
		b.pressKeys("j")
		assert.False(t, b.isFocused(".request"))
	})
}

func TestFailedAnswerIsExplained(t *testing.T) {
	runAtEachSize(t, func(t *testing.T, width int64) {
		s := startTeamService(t, serviceOptions{})
		card := selectCard(s.requestApproval("billing-bot", formatCall("refund", `{"amount":101}`)))
		b := s.openTabAs("on-call", width)
		b.expectsNetworkErrors = true
		b.click(card + ".toggle")
		b.evaluateScript(`document.querySelector(%q).value = "x".repeat(2000)`, card+".reason")
		b.click(card + ".reject")
		assert.Regexp(t, `^[A-Z][^:]*\.$`, b.waitForText(card+".error", "bytes"))

		require.NoError(t, s.kill())
		b.click(card + ".approve")
		b.waitForText(card+".error", "The service cannot be reached. Your answer may not have arrived.")
	})
}
