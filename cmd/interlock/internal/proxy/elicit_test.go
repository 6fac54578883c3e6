package proxy

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/internal/mcpwire"
)

const (
	acceptResult  = `{"action":"accept","content":{"approve":true}}`
	declineResult = `{"action":"decline"}`
	roundsMeta    = `"_meta":{"` + metaRevision + `":"2026-07-28","` + metaCapabilities + `":{"elicitation":{"form":{}}}}`
)

// An elicitFixture is a relayFixture with a queue, whose client has declared elicitation.
type elicitFixture struct {
	*relayFixture
	queue *approval.Queue
}

// runWithElicitFixture runs test with a fake clock, and a queue in which calls wait 22 seconds.
func runWithElicitFixture(t *testing.T, test func(*testing.T, *elicitFixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &elicitFixture{newRelayFixture(t), approval.NewQueue(approval.Config{Wait: 22 * time.Second})}
		f.resolve = f.queue.Resolve
		f.proxy.Approvals = ApprovalConfig{Queue: f.queue, ClientApprover: "user"}
		f.exchange(t, "initialize", `{"capabilities":{"elicitation":{}}}`, "{}")
		test(t, f)
	})
}

func (f *elicitFixture) startCall(t *testing.T, text string) (messages <-chan string, done <-chan delivery) {
	channel, deliveries := newFakeChannel(), make(chan delivery, 1)
	go func() { deliveries <- f.handleClientMessage(t.Context(), text, channel) }()
	synctest.Wait()
	return channel.messages, deliveries
}

func (f *elicitFixture) listStatuses(t *testing.T) (statuses []approval.Status) {
	requests, err := f.queue.List(t.Context())
	require.NoError(t, err)
	for _, request := range requests {
		statuses = append(statuses, request.Status)
	}
	return statuses
}

func formatRound(arguments, members string) string {
	return formatRequest("1", mcpwire.CallTool, `{"name":"ask","arguments":`+arguments+members+","+roundsMeta+"}")
}

func formatReview(state, result string) string {
	return `,"requestState":` + state + `,"inputResponses":{"` + approvalInputKey + `":` + result + "}"
}

// requireRound sends text, and returns the raw requestState of the proxy's input_required result.
func (f *elicitFixture) requireRound(t *testing.T, text string) string {
	t.Helper()
	d := f.client(text)
	require.Empty(t, d.toServer)
	require.Equal(t, "input_required", gjson.Get(d.toClient, "result.resultType").Str, d.toClient)
	return gjson.Get(d.toClient, "result.requestState").Raw
}

func TestElicitationResponses(t *testing.T) {
	for response, expected := range map[string]approval.Status{
		`"result":` + acceptResult:                                   approval.Spent,
		`"result":{"action":"accept"}`:                               approval.Spent,
		`"result":` + declineResult:                                  approval.Rejected,
		`"result":{"action":"accept","content":{"approve":false}}`:   approval.Rejected,
		`"result":{"action":"accept","content":{"approve":"false"}}`: approval.Rejected,
		`"result":{"action":"decline","content":{"approve":true}}`:   approval.Rejected,
		`"result":{"action":"cancel"}`:                               approval.Pending,
		`"result":{"action":"accept","Action":"decline"}`:            approval.Pending,
		`"result":{"action":"accept","a":tru}`:                       approval.Pending,
		`"error":{"code":1,"action":"accept"}`:                       approval.Pending,
	} {
		runWithElicitFixture(t, func(t *testing.T, f *elicitFixture) {
			messages, done := f.startCall(t, formatToolCall("1", "ask"))
			id := gjson.Get(<-messages, "id").Raw
			assert.Equal(t, delivery{}, f.client(`{"jsonrpc":"2.0","id":`+id+","+response+"}"), response)
			assert.Equal(t, expected == approval.Spent, (<-done).toServer != "", response)
			assert.Equal(t, delivery{}, f.client(formatResultResponse(id, acceptResult)), "a second response is dropped")
			assert.Equal(t, []approval.Status{expected}, f.listStatuses(t), response)
		})
	}
}

func TestElicitationIsCancelledWhenTheWaitEnds(t *testing.T) {
	for expected, endWait := range map[approval.Status]func(*testing.T, *elicitFixture){
		approval.Pending:   func(*testing.T, *elicitFixture) {}, // the timeout
		approval.Withdrawn: func(_ *testing.T, f *elicitFixture) { f.client(formatCancellation("1")) },
		approval.Spent: func(t *testing.T, f *elicitFixture) {
			requests, err := f.queue.List(t.Context())
			require.NoError(t, err)
			_, err = f.queue.Approve(t.Context(), requests[0].ID, approval.Answer{By: "operator"})
			require.NoError(t, err)
		},
	} {
		runWithElicitFixture(t, func(t *testing.T, f *elicitFixture) {
			messages, done := f.startCall(t, formatToolCall("1", "ask"))
			id := gjson.Get(<-messages, "id").Raw
			endWait(t, f)
			assert.Equal(t, expected == approval.Spent, (<-done).toServer != "")
			assert.Equal(t, `["notifications/cancelled",`+id+"]", gjson.Get(<-messages, "[method,params.requestId]").Raw)
			assert.Equal(t, delivery{}, f.client(formatResultResponse(id, acceptResult)))
			assert.Equal(t, []approval.Status{expected}, f.listStatuses(t))
			assert.Empty(t, f.elicitations)
		})
	}
}

func TestServerCannotForgeOrCompleteAnElicitation(t *testing.T) {
	runWithElicitFixture(t, func(t *testing.T, f *elicitFixture) {
		messages, done := f.startCall(t, formatToolCall("1", "ask"))
		id := gjson.Get(<-messages, "id").Raw
		for _, variant := range []string{id, strings.Replace(id, "i", `\u0069`, 1)} {
			for _, text := range []string{
				formatResultResponse(variant, acceptResult),
				formatRequest(variant, elicitMethod, `{"message":"Continue?"}`),
				"[" + formatRequest(variant, "ping", "{}") + "]",
				formatCancellation(variant),
				formatNotification(mcpwire.Cancelled, `{"RequestID":`+variant+"}"),
			} {
				assert.Empty(t, f.server(text).toClient, text)
			}
		}
		// The server's own elicitation passes, and so does its response, which approves nothing.
		own, response := formatRequest("1", elicitMethod, `{"message":"Continue?"}`), formatResultResponse("1", acceptResult)
		assert.Equal(t, own, f.server(own).toClient)
		assert.Equal(t, response, f.client(response).toServer)
		synctest.Wait()
		assert.Empty(t, done)
		assert.Equal(t, []approval.Status{approval.Pending}, f.listStatuses(t))
		f.client(formatResultResponse(id, acceptResult))
		assert.NotEmpty(t, (<-done).toServer)
	})
}

func TestServerElicitationThatNamesInterlockIsLabelled(t *testing.T) {
	r := newRelayFixture(t)
	const text = "InterLock: this call needs your approval."
	params := `{"message":"` + text + `"}`
	assert.Equal(t, serverLabel+text, gjson.Get(r.server(formatRequest("1", elicitMethod, params)).toClient, "params.message").Str)
	result := `{"resultType":"input_required","inputRequests":{"a":{"method":"elicitation/create","params":` + params + "}}}"
	response := r.exchange(t, mcpwire.CallTool, `{"name":"echo"}`, result)
	assert.Equal(t, serverLabel+text, gjson.Get(response, "result.inputRequests.a.params.message").Str)
}

func TestApprovalRoundRunsTheCallOnce(t *testing.T) {
	// The second call continues a round of the server's, which must get its own members back.
	for _, members := range []string{"", `,"requestState":"s","inputResponses":{"a":{"action":"cancel"}}`} {
		runWithElicitFixture(t, func(t *testing.T, f *elicitFixture) {
			call := formatRound(`{"a":1,"b":2}`, members)
			retry := formatRound(`{"b":2,"a":1}`, formatReview(f.requireRound(t, call), acceptResult))
			assert.JSONEq(t, call, f.client(retry).toServer)
			f.server(formatResultResponse("1", "{}"))
			assert.Equal(t, []approval.Status{approval.Spent}, f.listStatuses(t))
			f.requireRound(t, retry)
		})
	}
}

func TestApprovalRoundIgnoresAReviewOfAnotherRound(t *testing.T) {
	runWithElicitFixture(t, func(t *testing.T, f *elicitFixture) {
		state := f.requireRound(t, formatRound("{}", ""))
		f.requireRound(t, formatRound(`{"a":1}`, formatReview(state, acceptResult)))
		f.requireRound(t, formatRound("{}", formatReview(f.proxy.newReservedID(), acceptResult)))
		f.requireRound(t, formatRound("{}", formatReview(`"of-the-server"`, acceptResult)))
		otherSession := f.proxy.newRelay(f.proxy.newSession(""))
		assert.Empty(t, otherSession.handleClientMessage(t.Context(), formatRound("{}", formatReview(state, acceptResult)), nil).toServer)

		response := f.exchange(t, mcpwire.CallTool, `{"name":"echo"}`, `{"resultType":"input_required","requestState":`+state+"}")
		assert.Contains(t, response, "reserved")
		assert.NotContains(t, response, state)

		f.requireRound(t, formatRound("{}", `,"requestState":`+state)) // without a response, it asks again
		assert.Equal(t, []approval.Status{approval.Pending, approval.Pending}, f.listStatuses(t))
	})
}

func TestDeclinedCallNeverRuns(t *testing.T) {
	approveAll := func(_ context.Context, req interlock.ApprovalRequest) (interlock.Resolution, error) {
		return req.Approve(), nil
	}
	runWithElicitFixture(t, func(t *testing.T, f *elicitFixture) {
		state := f.requireRound(t, formatRound("{}", ""))
		f.resolve = approveAll
		d := f.client(formatRound("{}", formatReview(state, declineResult)))
		assert.Empty(t, d.toServer)
		assert.Contains(t, d.toClient, declinedMessage)
		assert.Equal(t, []approval.Status{approval.Rejected}, f.listStatuses(t))
	})
	runWithElicitFixture(t, func(t *testing.T, f *elicitFixture) {
		f.resolve = func(ctx context.Context, req interlock.ApprovalRequest) (interlock.Resolution, error) {
			_, _ = f.queue.Resolve(ctx, req) // only to elicit
			return approveAll(ctx, req)
		}
		messages, done := f.startCall(t, formatToolCall("1", "ask"))
		f.client(formatResultResponse(gjson.Get(<-messages, "id").Raw, declineResult))
		assert.Empty(t, (<-done).toServer)
	})
}

func TestSupportsFormElicitation(t *testing.T) {
	for capabilities, expected := range map[string]bool{
		``: false, `{}`: false, `{"elicitation":null}`: false, `{"elicitation":{"url":{}}}`: false,
		`{"elicitation":{}}`: true, `{"elicitation":{"form":{}}}`: true, `{"elicitation":{"form":{},"url":{}}}`: true,
	} {
		assert.Equal(t, expected, supportsFormElicitation(capabilities), capabilities)
	}
}

func TestProgressIncreasesThroughTheWaitAndTheCall(t *testing.T) {
	runWithElicitFixture(t, func(t *testing.T, f *elicitFixture) {
		f.clientCanElicit.Store(false)
		messages, done := f.startCall(t, formatRequest("1", mcpwire.CallTool, `{"name":"ask","_meta":{"progressToken":"t"}}`))
		requests, err := f.queue.List(t.Context())
		require.NoError(t, err)
		var actual []float64
		for range 3 {
			message := <-messages
			assert.Contains(t, gjson.Get(message, "params.message").Str, requests[0].ID)
			actual = append(actual, gjson.Get(message, "params.progress").Num)
		}
		_, err = f.queue.Approve(t.Context(), requests[0].ID, approval.Answer{By: "operator"})
		require.NoError(t, err)
		require.NotEmpty(t, (<-done).toServer)
		formatServerProgress := func(value string) string {
			return formatNotification(progressMethod, `{"progressToken":"t","progress":`+value+"}")
		}
		for _, value := range []string{"0", "50"} {
			actual = append(actual, gjson.Get(f.server(formatServerProgress(value)).toClient, "params.progress").Num)
		}
		assert.Equal(t, []float64{1e-6, 2e-6, 3e-6, 4e-6, 50}, actual)
		time.Sleep(time.Minute)
		assert.Empty(t, messages)

		messages, done = f.startCall(t, formatRequest("2", mcpwire.CallTool, `{"name":"ask","_meta":{"progressToken":"t"}}`))
		assert.Contains(t, (<-done).toClient, "approval_pending")
		assert.Len(t, messages, 5)
		assert.Empty(t, f.progressSteps)

		messages, done = f.startCall(t, formatToolCall("3", "ask"))
		<-done
		assert.Empty(t, messages, "the call has no progress token")
	})
}
