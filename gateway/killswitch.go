package gateway

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/interlock/interlock/interceptors"
)

// A switchState is the response of the kill switch's endpoints.
type switchState struct {
	All     bool     `json:"all"` // every call that the credential covers is stopped
	Agents  []string `json:"agents"`
	Tenants []string `json:"tenants,omitempty"`
	Warning string   `json:"warning,omitempty"`
	Next    string   `json:"next,omitempty"`
}

// selectPage reduces the agents and then the tenants of state, as one list, to the page that query selects.
func (state *switchState) selectPage(query url.Values) (err error) {
	const agentPrefix, tenantPrefix = "agent/", "tenant/"
	var keys []string
	for _, agent := range state.Agents {
		keys = append(keys, agentPrefix+agent)
	}
	for _, tenant := range state.Tenants {
		keys = append(keys, tenantPrefix+tenant)
	}
	keys, state.Next, err = selectKeyPage(keys, query, maxListSize)
	state.Agents, state.Tenants = []string{}, nil
	for _, key := range keys {
		if agent, isAgent := strings.CutPrefix(key, agentPrefix); isAgent {
			state.Agents = append(state.Agents, agent)
		} else {
			state.Tenants = append(state.Tenants, strings.TrimPrefix(key, tenantPrefix))
		}
	}
	return err
}

// readSwitch returns the page that query selects of the state that caller may see. With a
// tenant, that excludes stopped agents, which may belong to other tenants.
func (s *service) readSwitch(ctx context.Context, caller *Credential, query url.Values) (switchState, error) {
	agents, err := s.killSwitch.Stopped(ctx)
	if err != nil {
		return switchState{}, err
	}
	tenants, err := s.killSwitch.StoppedTenants(ctx)
	if err != nil {
		return switchState{}, err
	}
	state := switchState{All: slices.Contains(agents, interceptors.AllAgents)}
	state.Tenants = slices.DeleteFunc(tenants, func(tenant string) bool { return !caller.canAccessTenant(tenant) })
	if caller.Tenant != "" {
		state.All = state.All || len(state.Tenants) > 0
	} else {
		state.Agents = slices.DeleteFunc(agents, func(agent string) bool { return agent == interceptors.AllAgents })
		slices.Sort(state.Agents)
	}
	err = state.selectPage(query)
	return state, err
}

// getSwitch serves GET /v1/stop.
func (s *service) getSwitch(ctx context.Context, r *request) (any, error) {
	query, err := r.parseQuery("limit", "cursor")
	if err != nil {
		return nil, err
	}
	return s.readSwitch(ctx, &r.caller, query)
}

// stopCalls serves POST /v1/stop.
func (s *service) stopCalls(ctx context.Context, r *request) (any, error) {
	stopTenant := s.killSwitch.StopTenant
	if r.caller.Tenant != "" {
		stopTenant = s.killSwitch.StopAsTenant
	}
	target, err := s.setSwitch(ctx, r, s.killSwitch.Stop, stopTenant)
	if err != nil {
		return nil, err
	}
	state, err := s.readSwitch(ctx, &r.caller, nil)
	if err != nil || target.Agent == "" {
		return state, err
	}
	err = s.credentials.CheckAgent(ctx, target.Agent, s.AuditPath)
	if errors.Unwrap(err) != nil {
		// The cause may name the store's address or the log's path.
		s.logError(ctx, "the name of a stopped agent could not be checked", err)
		state.Warning = "The stop is set, but the name could not be checked against the tokens and the audit log."
	} else if err != nil {
		state.Warning = "The stop is set, but " + err.Error() + "."
	}
	return state, nil
}

// resumeCalls serves POST /v1/resume.
func (s *service) resumeCalls(ctx context.Context, r *request) (any, error) {
	resumeTenant := s.killSwitch.ResumeTenant
	if r.caller.Tenant != "" {
		resumeTenant = s.killSwitch.ResumeAsTenant
	}
	if _, err := s.setSwitch(ctx, r, s.killSwitch.Resume, resumeTenant); err != nil {
		return nil, err
	}
	state, err := s.readSwitch(ctx, &r.caller, nil)
	if r.caller.Tenant != "" && state.All {
		state.Warning = "An operator has stopped these calls, and this credential cannot resume them."
	}
	return state, err
}

// A switchTarget is what to stop or resume. Exactly one field is set.
type switchTarget struct {
	All    bool   `json:"all"`
	Agent  string `json:"agent"`
	Tenant string `json:"tenant"`
}

// parseSwitchTarget reads the body. For a caller with a tenant, "all" means that tenant.
func (r *request) parseSwitchTarget() (switchTarget, error) {
	var target switchTarget
	if err := r.decode(&target); err != nil {
		return target, err
	}
	fieldCount := 0
	for _, isSet := range [...]bool{target.All, target.Agent != "", target.Tenant != ""} {
		if isSet {
			fieldCount++
		}
	}
	switch {
	case fieldCount != 1:
		return target, newInvalidRequestError(`Send either {"all":true}, {"agent":"ID"} or {"tenant":"ID"}.`)
	case r.caller.Tenant == "":
		return target, nil
	case target.Agent != "":
		return target, r.caller.newTenantError(`stop or resume an agent for all tenants; send {"all":true} for this tenant's calls`)
	}
	tenant, err := r.caller.resolveTenant(target.Tenant)
	return switchTarget{Tenant: tenant}, err
}

// setSwitch calls setTenant or setAgent with the target of r, which it returns.
func (s *service) setSwitch(ctx context.Context, r *request, setAgent, setTenant func(ctx context.Context, id string) error) (switchTarget, error) {
	target, err := r.parseSwitchTarget()
	switch {
	case err != nil:
	case target.Tenant != "":
		err = setTenant(ctx, target.Tenant)
	case target.All:
		err = setAgent(ctx, interceptors.AllAgents)
	default:
		err = setAgent(ctx, target.Agent)
	}
	if err == nil {
		s.Logger.InfoContext(ctx, "interlock: the kill switch was set",
			"path", r.URL.Path, "by", r.caller.Name, "all", target.All, "agent", target.Agent, "tenant", target.Tenant)
	}
	return target, err
}
