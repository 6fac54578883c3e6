package main

import (
	"testing"

	"github.com/interlock/interlock/interlocktest"
)

func TestLargeRefundIsDenied(t *testing.T) {
	out, _ := newEmitter().Emit(t.Context(), interlocktest.ToolCall("refund", refundArgs{Amount: 500}))
	interlocktest.AssertDecidedBy(t, out.Record, "refund-limit")
	interlocktest.AssertReason(t, out.Record, "large_refund")
}

func Example() {
	main()
	// Output:
	// refunded 20 to card [REDACTED:card]
	// This action was blocked and did not run (large_refund). Refunds are limited to 100. Do not try to get around this. Change the request as described, or tell the user.
}
