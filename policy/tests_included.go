package policy

import (
	"cmp"
	"context"
	"slices"
)

// A testRunner runs the tests of a policy and of the files that it includes.
type testRunner struct {
	policy  *Policy
	dryRuns map[dryRunKey]*dryRun
}

type dryRunKey struct {
	policy      *Policy
	workDir     string
	aliasedTool string // the call's tool, if it has common names
}

// checkCall evaluates tc's call under p, in the directory of tc's file.
func (r *testRunner) checkCall(ctx context.Context, p *Policy, tc test) (Explanation, error) {
	key := dryRunKey{policy: p, workDir: tc.origin.dir}
	commonNames := tc.call.listCommonNames()
	if len(commonNames) > 0 {
		key.aliasedTool = tc.call.Tool
	}
	if r.dryRuns[key] == nil {
		run, err := p.newDryRun(Options{WorkDir: key.workDir, StateDir: testStateDir, ToolAliases: map[string][]string{key.aliasedTool: commonNames}})
		if err != nil {
			return Explanation{}, err
		}
		r.dryRuns[key] = run
	}
	tc.call.Args = r.policy.expandTestVariables(tc.call.Args)
	return r.dryRuns[key].checkCall(ctx, tc.call)
}

// runTest returns the result of tc, or nil if it tests a disabled rule.
//
// An including file may tighten, and has its own default. So an included test
// also passes if it passes under its own file, provided that the complete policy
// is at least as strict or the test is about that file's default.
func (r *testRunner) runTest(ctx context.Context, tc test) (*TestResult, error) {
	tc.origin = cmp.Or(tc.origin, r.policy)
	actual, err := r.checkCall(ctx, r.policy, tc)
	if err != nil {
		return nil, err
	}
	expected := Expectation{tc.expect, tc.rule, tc.target}
	result := &TestResult{
		Name: tc.name, Tool: tc.call.Tool, File: tc.origin.path, Line: tc.line,
		Passed: expected.isMetBy(actual), Expected: expected, Actual: actual,
	}
	if tc.origin == r.policy {
		return result, nil
	}
	standalone, err := r.checkCall(ctx, tc.origin, tc)
	if err != nil {
		return nil, err
	}
	if standalone.Rule.Line > 0 && r.policy.findSource(standalone.Rule.Name) != standalone.Rule {
		return nil, nil
	}
	if expected.isMetBy(standalone) && (tc.rule == "default" || isAtLeastAsStrict(actual, standalone)) {
		result.Passed = true
	}
	return result, nil
}

// isAtLeastAsStrict compares decisions. An allow that lacks the baseline's rewrite is less strict.
func isAtLeastAsStrict(actual, baseline Explanation) bool {
	if actual.Decision == Allow && baseline.Rewritten && !actual.Rewritten {
		return false
	}
	order := []Decision{Allow, Ask, Deny}
	return slices.Index(order, actual.Decision) >= slices.Index(order, baseline.Decision)
}
