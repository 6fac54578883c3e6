package main

import (
	"testing"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/interlocktest"
)

func TestDeletesAreBlocked(t *testing.T) {
	emitter := interlock.NewEmitter(interlock.Config{})
	emitter.Register("cap-rows", interceptors.Cap("search", "limit", 50))
	emitter.Register("no-deletes", interceptors.Tools(interceptors.Deny, "delete_*"))
	session := interlock.NewBuilder(interlock.Session{AgentID: "support"})

	out, err := emitter.Emit(t.Context(), session.PreToolCall("1", "delete_user", map[string]int{"id": 7}))
	if err == nil {
		t.Fatal("the call may run, with the arguments", out.Target)
	}
	interlocktest.AssertDecidedBy(t, out.Record, "no-deletes")
}
