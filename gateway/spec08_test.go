package gateway

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/gateway/internal/wire"
	"github.com/interlock/interlock/grant"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

// testSpec is the version of the fixture's contexts. Only useSpec08 changes it.
var testSpec = interlock.Spec01

// useSpec08 selects Spec08 until t, which must not be parallel, ends.
func useSpec08(t *testing.T) {
	testSpec = interlock.Spec08
	t.Cleanup(func() { testSpec = interlock.Spec01 })
}

// getReplacement returns the new arguments in a verdict of testSpec.
func (a testResponse) getReplacement() string {
	if testSpec == interlock.Spec08 {
		return a.getField("transform.args")
	}
	return a.getField("transform.value")
}

func buildRewritableContexts(spec interlock.Spec, text string) []interlock.AgentContext {
	b := interlock.NewBuilder(interlock.Session{AgentID: "bot", Spec: spec})
	model := interlock.Model{ID: "m"}
	return []interlock.AgentContext{
		b.Input("user", text),
		b.PreModelCall(interlock.ModelRequest{Model: model, Messages: []interlock.Message{{Role: "user", Content: text}}}),
		b.PostModelCall(interlock.ModelResponse{Model: model, Content: text, FinishReason: "stop"}),
		b.PreToolCall("c", "get_a", map[string]string{"text": text}),
		b.PostToolCall("c", "get_a", nil, interlock.ToolResult{Value: text}),
		b.Output(text),
	}
}

func TestMainBehaviorUnderSpec08(t *testing.T) {
	useSpec08(t)
	t.Run("Approval", TestAnApprovalIsSpentOnce)
	t.Run("Edit", TestAnEditIsEvaluatedAsANewCall)
	t.Run("Retries", TestRetriesAreChargedAndGrantedOnce)
	t.Run("Slots", TestAResultOrAnOutcomeFreesASlot)
	t.Run("Observe", TestNoGrantForADryRunABlockOrObserving)
	t.Run("Failures", TestFailuresInsideTheServiceAreDenials)
}

func TestIdenticalSpec08CallsAreSeparateDecisions(t *testing.T) {
	useSpec08(t)
	r := newFixture(t, fixturePolicy, Config{})
	verifier, err := grant.NewVerifier(grant.VerifierConfig{Issuer: "fixture", Audience: "bank", Keys: []ed25519.PublicKey{r.key}, Store: store.NewMemory()})
	require.NoError(t, err)
	body := r.buildToolCall("refund", `{"amount":10}`)
	decisions := map[string]bool{}
	for _, headers := range [][]string{
		nil, nil, {wire.IdempotencyHeader, "a"}, {wire.IdempotencyHeader, "b"},
		{wire.IdempotencyHeader, "a", wire.TenantHeader, "x"}, {wire.IdempotencyHeader, "a", wire.ActorHeader, "x"},
	} {
		a := r.send("bot", postIntercept+"?audience=bank", body, headers...)
		decisions[a.getField(detailsPrefix+"decision_id")] = true
		_, err = verifier.Verify(t.Context(), a.getField(detailsPrefix+"grant"), grant.Call{Tool: "refund", Args: json.RawMessage(`{"amount":10}`)})
		require.NoError(t, err, headers)
	}
	retry := r.send("bot", postIntercept+"?audience=bank", body, wire.IdempotencyHeader, "a")
	assert.Contains(t, decisions, retry.getField(detailsPrefix+"decision_id"))
	assert.Len(t, decisions, 6)
	assert.Equal(t, "60", r.getSpend())
}

func TestSpec08ResultPreventsRefund(t *testing.T) {
	useSpec08(t)
	r := newFixture(t, fixturePolicy, Config{})
	a := r.send("bot", postEnvelope, r.buildToolCall("refund", `{"amount":10}`))
	r.send("bot", postEnvelope, r.marshalContext(newClaimedBuilder().PostToolCall("c", "refund", nil, interlock.ToolResult{Value: "done"})))
	r.reportOutcome("bot", a.getField(detailsPrefix+"decision_id"), a.getField(detailsPrefix+"receipt"), "precondition_failed")
	assert.Equal(t, "10", r.getSpend())
}

func TestSpec08RequestsWithoutSessionShareOne(t *testing.T) {
	useSpec08(t)
	r := newFixture(t, `{version: 1, rules: [{name: all, tools: a, action: allow}], limits: [{name: once, tools: a, max: 1, per: session}]}`, Config{})
	body := r.buildToolCall("a", "{}")
	assert.Equal(t, "allow", r.send("bot", postIntercept, body).getField("decision"))
	claim := `{"session":{"id":"new"},"agent":{"id":"other"},` + body[1:]
	assert.Equal(t, "once", r.send("bot", postIntercept, claim).getField("reason"))
	assert.Equal(t, "once", r.send("bot", "POST /v1/calls", `{"tool":"a"}`).getField("rule"))
	assert.Equal(t, "allow", r.send("bot", postIntercept, body, wire.SessionHeader, "new").getField("decision"))
}

func TestSpec08LabelsAndDepthApply(t *testing.T) {
	useSpec08(t)
	r := newFixture(t, `version: 1
rules:
  - {name: known, tools: [fetch, send], action: allow}
  - {name: web, tools: [fetch], label: untrusted}
  - {name: no-send, tools: [send], after: [untrusted], action: deny}
  - {name: nested, tools: [fetch], when: "has(extensions.interlock) && has(extensions.interlock.depth) && extensions.interlock.depth > 1", action: deny}
`, Config{})
	fetch, send := r.buildToolCall("fetch", "{}"), r.buildToolCall("send", "{}")
	assert.Equal(t, "nested", r.send("bot", postIntercept, fetch, wire.DepthHeader, "2").getField("reason"))
	assert.Equal(t, "allow", r.send("bot", postIntercept, send).getField("decision"))
	r.send("bot", postIntercept, fetch)
	r.send("bot", postIntercept, r.marshalContext(newClaimedBuilder().PostToolCall("c", "fetch", nil, interlock.ToolResult{Value: "page"})))
	assert.Equal(t, "no-send", r.send("bot", postIntercept, send).getField("reason"))
	assert.Equal(t, "allow", r.send("bot", postIntercept, send, wire.SessionHeader, "new").getField("decision"))
}

func TestCallerHeadersPreserveTheCaller(t *testing.T) {
	const id = " a,b%20+/\r\n\x00é😀 "
	provenance := interlock.Provenance{Depth: 2, ParentCallID: id, Labels: []string{id, "private"}}
	sent := interlock.NewBuilder(interlock.Session{ID: id, AgentID: "bot", Framework: "custom", Spec: interlock.Spec08, Metadata: interlock.Metadata{
		Tenant: interlock.Tenant{ID: id}, Actor: interlock.Actor{ID: id, Kind: interlock.ActorHuman}, Environment: id, Server: id,
		ToolAnnotations: interlock.ToolAnnotations{ReadOnlyHint: new(true)},
	}}).PreToolCall("c", "get_a", nil).WithProvenance(provenance)
	received := make(chan interlock.AgentContext, 1)
	capture := interlock.InterceptorFunc(func(_ context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
		received <- c
		return interlock.Allow(), nil
	})
	r := newCustomFixture(t, fixturePolicy, Config{}, 0, policy.Interceptor{Name: "capture", Interceptor: capture})
	var headers []string
	for name, values := range wire.FormatCaller(sent) {
		headers = append(headers, name, strings.Join(values, ", "))
	}
	require.Equal(t, "allow", r.send("bot", postIntercept, r.marshalContext(sent), headers...).getField("verdict.decision"))
	actual := <-received
	assert.Equal(t, sent.Fingerprint(), actual.Fingerprint())
	assert.Equal(t, id, actual.SessionID())
	assert.Equal(t, sent.Actor(), actual.Actor())
	assert.Equal(t, sent.ToolAnnotations(), actual.ToolAnnotations())
	assert.Equal(t, provenance, actual.Provenance())
	assert.Equal(t, "custom", actual.Get("agent.framework").Str)
}

func TestInvalidHeadersAndVersionsAreRejectedByName(t *testing.T) {
	useSpec08(t)
	r := newFixture(t, fixturePolicy, Config{})
	body := r.buildToolCall("get_a", "{}")
	for name, value := range map[string]string{wire.SessionHeader: "100%", wire.TenantHeader: "%ff", wire.DepthHeader: "-1", wire.LabelsHeader: "a,%"} {
		a := r.send("bot", postEnvelope, body, name, value)
		assert.Equal(t, 400, a.status)
		assert.Contains(t, a.getField("message"), name)
	}
	a := r.send("bot", postEnvelope, strings.Replace(body, "agent-hooks/0.8", "agent-hooks/9.9", 1))
	assert.Equal(t, 400, a.status)
	assert.Contains(t, a.getField("message"), "agent-hooks/9.9")
}

// A negatedPattern matches what its Regexp does not.
type negatedPattern struct{ *regexp.Regexp }

func (p negatedPattern) MatchString(text string) bool { return !p.Regexp.MatchString(text) }

// compileSchemaPattern adds the form "^(?!prefix).*", which package regexp lacks.
func compileSchemaPattern(pattern string) (jsonschema.Regexp, error) {
	rest, isNegated := strings.CutPrefix(pattern, "^(?!")
	if !isNegated {
		return regexp.Compile(pattern)
	}
	compiled, err := regexp.Compile("^(?:" + rest)
	return negatedPattern{compiled}, err
}

func TestSpec08ResponsesMatchThePublishedSchemas(t *testing.T) {
	root := os.Getenv("INTERLOCK_TESTDATA")
	if root == "" {
		t.Skip("INTERLOCK_TESTDATA is not set")
	}
	rewrite := interlock.InterceptorFunc(func(_ context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
		target := c.Target().String()
		if strings.Contains(target, "deny") {
			return interlock.Deny("test", ""), nil
		}
		if strings.Contains(target, "transform") {
			return interlock.Transform("$target", json.RawMessage(strings.ReplaceAll(target, "transform", "x"))), nil
		}
		return interlock.Allow(), nil
	})
	r := newCustomFixture(t, fixturePolicy, Config{}, 0, policy.Interceptor{Name: "rewrite", Interceptor: rewrite})
	compiler := jsonschema.NewCompiler()
	compiler.UseRegexpEngine(compileSchemaPattern)
	for index, name := range []string{"Input", "PreModel", "PostModel", "PreTool", "PostTool", "Output"} {
		schema, err := compiler.Compile(filepath.Join(root, "agent-hooks-suites/spec/0.8/schema/generated", name+"HookResponse.json"))
		require.NoError(t, err)
		for _, decision := range []string{"allow", "deny", "transform"} {
			a := r.send("bot", postIntercept, r.marshalContext(buildRewritableContexts(interlock.Spec08, decision)[index]))
			require.Equal(t, decision, a.getField("verdict.decision"), a.text)
			body, err := jsonschema.UnmarshalJSON(strings.NewReader(a.text))
			require.NoError(t, err)
			assert.NoError(t, schema.Validate(body), a.text)
		}
	}
}
