package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

const teamPolicy = `version: 1
default: deny
redact: [secrets, emails]
rules:
  - {name: refunds, tools: [refund], action: allow}
  - {name: large-refunds, tools: [refund], when: args.amount > 100, action: ask, message: Refunds over 100 need a person's approval.}
  - {name: very-large-refunds, tools: [refund], when: args.amount > 5000, action: ask, approvers: 2}
  - {name: refund-ceiling, tools: [refund], when: args.amount > 50000, action: deny, message: "Refunds over 50,000 go through finance."}
  - {name: releases, tools: [deploy], action: ask, approvers: 2, message: A release needs two approvers.}
  - {name: outgoing-mail, tools: [send_email], action: ask, message: Mail to customers is read first.}
  - {name: database-writes, tools: [run_sql], action: ask}
  - {name: merges, tools: [merge_pull_request], action: ask}
`

// startTeamService starts a service with teamPolicy, whose calls do not wait for approval.
func startTeamService(t *testing.T, options serviceOptions) *service {
	t.Helper()
	options.policy = teamPolicy
	options.flags = append(options.flags, "--wait", "0s")
	return startServiceWith(t, options)
}

// formatCall returns a body for /v1/calls. Each of members is JSON such as `"tenant":"acme"`.
func formatCall(tool, arguments string, members ...string) string {
	members = append(members, `"session":"run-41"`, `"tool":"`+tool+`"`, `"arguments":`+arguments)
	return "{" + strings.Join(members, ",") + "}"
}

// requestApproval sends a call that needs approval, and returns its request's id.
func (s *service) requestApproval(agent, call string) string {
	s.t.Helper()
	d := s.sendCall(agent, call)
	require.NotEmpty(s.t, d.ApprovalID, "%s: %s", d.Decision, d.Message)
	return d.ApprovalID
}

// requestSampleApprovals makes count requests, and returns their ids. They cycle through
// six kinds of call, and each cycle alternates between the tenants acme and globex.
func (s *service) requestSampleApprovals(count int) []string {
	s.t.Helper()
	s.addToken("support-bot", "agent")
	samples := []struct{ agent, tool, arguments string }{
		{"billing-bot", "refund", `{"order":%d,"amount":420.5,"note":"Parcel arrived late"}`},
		{"release-bot", "deploy", `{"service":"checkout","build":%d,"replicas":40}`},
		{"support-bot", "send_email", `{"subject":"Your order %d 📦","body":"Hello,\n\nYour parcel was held at customs, and is on its way again.\n\nKind regards,\nSupport"}`},
		{"billing-bot", "run_sql", `{"query":"UPDATE invoices SET status = 'void' WHERE id = %d"}`},
		{"billing-bot", "refund", `{"order":%d,"amount":7250,"note":"Annual plan billed twice"}`},
		{"release-bot", "merge_pull_request", `{"repository":"shop/api","number":%d,"squash":true}`},
	}
	tenants := []string{`"tenant":"acme"`, `"tenant":"globex"`}
	ids := make([]string, count)
	for i := range ids {
		sample := samples[i%len(samples)]
		ids[i] = s.requestApproval(sample.agent, formatCall(sample.tool, fmt.Sprintf(sample.arguments, 48200+i), tenants[i/len(samples)%2]))
	}
	return ids
}

// openTabAs loads the page and signs in with the token of approver.
func (s *service) openTabAs(approver string, width int64) *tab {
	s.t.Helper()
	b := openTabAt(s.t, s.url, width)
	b.signIn(s.tokens[approver])
	return b
}

// selectRow returns a selector, with a trailing space, for the request with id in list.
func selectRow(list, id string) string { return fmt.Sprintf(`%s [data-id="%s"] `, list, id) }

// selectCard is selectRow for the approvals view.
func selectCard(id string) string { return selectRow("#requests", id) }

// pressKeys sends each character with its keydown event, as a keyboard does, so that
// preventDefault suppresses it. chromedp.KeyEvent would send it separately.
func (b *tab) pressKeys(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		keyDown, keyUp := events[0], events[len(events)-1]
		keyDown.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{keyDown, keyUp} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event)
			require.NoError(b.t, err)
		}
	}
}

func (b *tab) isVisible(selector string) bool {
	b.t.Helper()
	return b.evaluateScript(`document.querySelector(%q).checkVisibility()`, selector) == "true"
}

func (b *tab) isDisabled(selector string) bool {
	b.t.Helper()
	return b.evaluateScript(`document.querySelector(%q).ariaDisabled`, selector) == "true"
}

func (b *tab) getBounds(selector string) string {
	b.t.Helper()
	return b.evaluateScript(`JSON.stringify(document.querySelector(%q).getBoundingClientRect())`, selector)
}

func (b *tab) isInViewport(selector string) bool {
	b.t.Helper()
	return b.evaluateScript(`(r => r.height > 0 && r.top >= 0 && r.bottom <= innerHeight)(%s)`, b.getBounds(selector)) == "true"
}

func (b *tab) waitForRowCount(list string, expected int) {
	b.t.Helper()
	b.waitUntil(`document.querySelectorAll(%q).length === %d`, list+" .request:not([hidden])", expected)
}

func (b *tab) openEditor(card string) {
	b.t.Helper()
	b.click(card + ".toggle")
	b.click(card + ".edit")
	b.waitForText(card+".preview", "Nothing is changed yet.")
}

// waitForPreview waits until the policy permits the edit in card, and returns the preview's text.
func (b *tab) waitForPreview(card string) string {
	b.t.Helper()
	return b.waitForText(card+".preview:is(.allow, .ask)", ".")
}

// selectOption selects value in the filter with name, after it shows the filters on a phone.
func (b *tab) selectOption(filterBar, name, value string) {
	b.t.Helper()
	selector := fmt.Sprintf(`%s select[name="%s"]`, filterBar, name)
	if !b.isVisible(selector) {
		b.click(filterBar + " .toggle-filters")
	}
	b.runActions(chromedp.WaitVisible(chromedp.CSS(selector)))
	b.waitUntil(`[...document.querySelector(%q).options].some(option => option.value === %q)`, selector, value)
	b.evaluateScript(`(e => { e.value = %q; e.dispatchEvent(new Event("input", {bubbles: true})) })(document.querySelector(%q))`, value, selector)
}
