//go:build linux

package soak

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/testutil/storetest"
)

// setUpService uses one agent for all tenants, so that only the tenant separates their calls.
func setUpService(r *run) func(int) *node {
	r.redis = storetest.StartServer(r.t)
	r.enableTenants()
	r.kinds = append(r.kinds, "wire")
	states := [...]string{r.newState(), r.newState()}
	addToken := func(args ...string) string {
		printed, err := r.newCommand(append([]string{"token", "add", "--state", states[0], "--store", r.redis.URL()}, args...)...).Output()
		require.NoError(r.t, err)
		return strings.TrimSpace(string(printed))
	}
	token := addToken("--role", "agent", "soak")
	r.approverTokens = map[string]string{}
	for _, tenant := range tenants {
		r.approverTokens[tenant] = addToken("--role", "approver", "--tenant", tenant, formatApprover(tenant))
	}
	return func(i int) *node {
		p := startProcess(r.t, r.newCommand("serve", "--state", states[i], "--store", r.redis.URL(), "--listen", "0"))
		url := receiveFrom(p, p.urls)
		return &node{p, url, func(c call) response { return r.callService(url, token, c) }}
	}
}

// isResumable reports whether the service is shown the result of c.
func isResumable(c call) bool { return getToolKind(c.tool) == "lookup" }

// callService runs c if the service at url allows it.
func (r *run) callService(url, token string, c call) response {
	responseBody, err := post(url+"/v1/calls", token, fmt.Sprintf(`{"tool":%q,"tenant":%q,"resumable":%t,"arguments":%s}`,
		c.tool, c.caller, isResumable(c), c.formatArguments()))
	decision := gjson.Parse(responseBody)
	if err != nil || decision.Get("decision").Str != "allow" {
		return r.classifyResponse(responseBody, err, decision.Get("decision_id").Exists())
	}
	responseBody, err = post(r.toolsURL, "", formatToolCall(c.tool, decision.Get("arguments").Raw))
	if err != nil {
		return r.classifyResponse("", err, false)
	}
	// If the result or the outcome is lost, the call's slot is released when its lease ends.
	if isResumable(c) {
		responseBody, err = post(url+"/v1/results", token, fmt.Sprintf(`{"handle":%q,"result":%s}`, decision.Get("handle").Str, responseBody))
		return r.classifyResponse(responseBody, err, gjson.Get(responseBody, "decision_id").Exists())
	}
	_, _ = post(url+"/v1/outcomes", token, fmt.Sprintf(`{"decision_id":%q,"receipt":%q,"tool":%q,"status":"succeeded"}`,
		decision.Get("decision_id").Str, decision.Get("receipt").Str, c.tool))
	return r.classifyResponse(responseBody, nil, false)
}
