package browser

import (
	"context"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

func TestSignInAndGoOffline(t *testing.T) {
	s, b := openPage(t)
	b.replaceText("#token", s.tokens["billing-bot"]+kb.Enter)
	b.waitForText("#sign-in-error", "an agent can never approve")
	assert.Equal(t, "0", b.evaluateScript("sessionStorage.length"))
	b.checkLayout("sign-in")

	b.signIn(" " + s.tokens["on-call"] + " ")
	assert.Equal(t, "0", b.evaluateScript("localStorage.length + document.cookie.length"))
	b.runActions(chromedp.Reload())
	b.waitForText("#approver", "on-call")
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS("#sign-out")))
	require.NoError(t, err)
	b.waitForText("#sign-in", "Sign in")
	assert.Equal(t, "0", b.evaluateScript("sessionStorage.length"))

	b.expectsNetworkErrors = true
	b.replaceText("#token", "mistyped"+kb.Enter)
	b.waitForText("#sign-in-error", "does not know that token")
	b.signIn(s.tokens["on-call"])
	_, err = chromedp.RunResponse(b.ctx, chromedp.Func(func(context.Context, *chromedp.Target) error {
		require.Zero(t, clitest.Run(t, clitest.Options{}, "token", "revoke", "on-call").Status)
		return nil
	}))
	require.NoError(t, err)
	b.waitForText("#sign-in-error", "no longer valid")

	b.signIn(s.tokens["release-lead"])
	require.NoError(t, s.kill())
	b.waitForText("#trouble", "Offline")
	b.checkLayout("offline")
}

func TestWaitingCallRunsWhenApproved(t *testing.T) {
	s, b := openPage(t)
	b.signIn(s.tokens["on-call"])
	b.waitForText("#no-requests", "Nothing is waiting")
	waitForDecision := s.startCall("billing-bot", "refund", `{"order":8,"amount":300}`)
	assert.Contains(t, b.waitForText("#requests", "large-refunds"), "0 of 1 approval")
	b.activateByKeyboard("#requests .approve")
	assert.Equal(t, "allow", waitForDecision().Decision)
	b.waitForText("#requests .progress", "The call was released to the agent.")
}
