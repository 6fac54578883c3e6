package mcpcall

import (
	"fmt"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
)

// RepairRewrite applies [RestoreHandles] to rewritten, the rewrite of original,
// for hosts that hold Go values. For a tool result, getOutputSchema is not nil,
// and it also applies [EnforceOutputSchema].
func RepairRewrite(original any, rewritten interlock.Value, getOutputSchema func() string) (interlock.Value, error) {
	proposed, err := interlock.NewValue(original)
	if err != nil {
		return interlock.Value{}, fmt.Errorf("encode the original %T: %w", original, err)
	}
	repaired := RestoreHandles(proposed.String(), rewritten.String())
	if getOutputSchema != nil {
		repaired = EnforceOutputSchema(proposed.String(), repaired, getOutputSchema)
	}
	return interlock.NewValue(ijson.Text(repaired))
}
