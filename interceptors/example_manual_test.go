package interceptors_test

import (
	"context"
	"fmt"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/interlocktest"
)

// The outcome has the rewritten target, and its record names the interceptor that decided.
func Example_outcome() {
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("cap-rows", interceptors.Cap("search", "limit", 50))
	builder := interlock.NewBuilder(interlock.Session{AgentID: "support"})

	call := builder.PreToolCall("call-1", "search", map[string]int{"limit": 900})
	outcome, err := emitter.Emit(context.Background(), call)
	fmt.Println(outcome.Target, outcome.Record.Decider(), err)
	// Output: {"limit":50} cap-rows <nil>
}

// One emitter runs several interceptors, in the order of their registration.
func Example_severalInterceptors() {
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("no-deletes", interceptors.Tools(interceptors.Deny, "delete_*"))
	emitter.Register("no-env-files", interceptors.Paths(interceptors.Deny, "**/.env"))
	emitter.Register("review-pushes", interceptors.Commands(interceptors.Ask, "git push"))

	for _, command := range []string{"cat .env", "git push"} {
		call := interlocktest.ToolCall("shell", map[string]string{"command": command})
		outcome, err := emitter.Emit(context.Background(), call)
		fmt.Println(outcome.Record.Decider(), err != nil)
	}
	// Output:
	// no-env-files true
	// review-pushes true
}
