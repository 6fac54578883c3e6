package interceptors

import (
	"context"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/internal/ijson"
)

// Set gives arguments of tool fixed values. Names match without regard to case
// and retain the call's letter case, nested objects merge, missing arguments are
// added, and every other byte stays. A call that has one of the names in
// two letter cases is denied. Set panics if values is empty or is not JSON.
func Set(tool string, values map[string]any) interlock.Interceptor {
	if len(values) == 0 {
		panic("interceptors: Set needs at least one value")
	}
	patch, err := interlock.NewValue(values)
	if err == nil {
		_, err = args.Merge(patch.String(), patch.String()) // finds case-insensitive duplicates at any depth
	}
	if err != nil {
		panic("interceptors: Set: " + err.Error())
	}
	return mustGuardArguments("Set", tool, func(_ context.Context, arguments interlock.Value) (interlock.Verdict, error) {
		return mergeArguments(arguments, "argument_set", patch.String()), nil
	})
}

// mergeArguments returns the transform that applies patches, or an allow if they change nothing.
func mergeArguments(arguments interlock.Value, reason string, patches ...string) interlock.Verdict {
	merged := arguments.String()
	for _, patch := range patches {
		var err error
		merged, err = args.Merge(merged, patch)
		if err != nil {
			return interlock.Deny(invalidArgumentsReason, err.Error())
		}
	}
	if merged == arguments.String() {
		return interlock.Allow()
	}
	v := interlock.Transform("$target", ijson.Text(merged))
	v.Reason = reason
	return v
}
