// Command library is the program of docs/library.md: one guarded tool.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
)

type refundArgs struct {
	Order  int `json:"order"`
	Amount int `json:"amount"`
}

func issueRefund(_ context.Context, args refundArgs) (string, error) {
	return fmt.Sprintf("refunded %d to card 4242 4242 4242 4242", args.Amount), nil
}

func limitRefund(_ context.Context, args refundArgs) (interlock.Verdict, error) {
	if args.Amount > 100 {
		return interlock.Deny("large_refund", "Refunds are limited to 100."), nil
	}
	return interlock.Allow(), nil
}

func newEmitter() *interlock.Emitter {
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("refund-limit", interceptors.Typed("refund", limitRefund))
	emitter.Register("mask", interceptors.Mask(interceptors.Detect(interceptors.Secrets, interceptors.Cards)))
	return emitter
}

func main() {
	g := guard.New(newEmitter(), interlock.NewBuilder(interlock.Session{AgentID: "support"}))
	refund := guard.Tool(g, "refund", issueRefund)

	for _, amount := range []int{20, 500} {
		result, err := refund(context.Background(), refundArgs{Order: 7, Amount: amount})
		if explanation, blocked := guard.Explain(err); blocked {
			result = explanation // give this to the model in place of a result
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result)
	}
}
