package gateway

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/internal/args"
	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/internal/ijson"
)

const (
	// maxRecentDecisions is how many of the latest decisions are searched for ids.
	maxRecentDecisions = 10_000
	// maxLoggedIDSize is the size in bytes past which the audit log truncates an id.
	maxLoggedIDSize = 256
)

// A knownID is an agent or a tenant that the kill switch can offer.
type knownID struct {
	ID       string    `json:"id"`
	Stopped  bool      `json:"stopped"` // by its id, as opposed to all agents
	HasToken bool      `json:"has_token"`
	LastSeen time.Time `json:"last_seen,omitzero"`
}

// A knownIDSet collects the ids of agents, or those of tenants.
type knownIDSet struct {
	isTenants bool
	byKey     map[string]*knownID
}

// buildKey returns the key by which id is compared and sorted. Only an agent's ignores letter case.
func (k *knownIDSet) buildKey(id string) string {
	if k.isTenants {
		return id
	}
	return args.Fold(id)
}

// addID returns the element for id, which keeps the letter case in which it was first added.
func (k *knownIDSet) addID(id string) *knownID {
	key := k.buildKey(id)
	if k.byKey[key] == nil {
		k.byKey[key] = &knownID{ID: id}
	}
	return k.byKey[key]
}

func (k *knownIDSet) addCredential(c Credential) {
	switch {
	case k.isTenants && c.Tenant != "":
		k.addID(c.Tenant).HasToken = true
	case !k.isTenants && c.Role == RoleAgent:
		k.addID(c.Name).HasToken = true
	}
}

// addDecision adds the id in e, unless the log has masked or truncated it: a stop of that would have no effect.
func (k *knownIDSet) addDecision(e *audit.Entry) {
	id := e.Agent
	if k.isTenants {
		id = e.Tenant
	}
	quoted, _ := ijson.AppendString(nil, id) // the log has only valid UTF-8
	if id == "" || len(id) > maxLoggedIDSize || detect.HasPlaceholder(string(quoted)) {
		return
	}
	known := k.addID(id)
	if e.Time.After(known.LastSeen) {
		known.LastSeen = e.Time
	}
}

// addStops marks the stopped ids. To a caller with a tenant it reveals no further agent.
func (k *knownIDSet) addStops(ids []string, caller *Credential) {
	for _, id := range ids {
		isVisible := caller.Tenant == "" || k.byKey[k.buildKey(id)] != nil
		if id != "" && isVisible {
			k.addID(id).Stopped = true
		}
	}
}

// listAgents serves GET /v1/agents.
func (s *service) listAgents(ctx context.Context, r *request) (any, error) {
	return s.listKnownIDs(ctx, r, "agents", false)
}

// listTenants serves GET /v1/tenants.
func (s *service) listTenants(ctx context.Context, r *request) (any, error) {
	return s.listKnownIDs(ctx, r, "tenants", true)
}

// listKnownIDs returns a page of the ids, as the member listName.
func (s *service) listKnownIDs(ctx context.Context, r *request, listName string, isTenants bool) (any, error) {
	query, err := r.parseQuery("q", "limit", "cursor")
	if err != nil {
		return nil, err
	}
	set := knownIDSet{isTenants: isTenants, byKey: map[string]*knownID{}}
	if err := s.collectKnownIDs(ctx, &set, &r.caller); err != nil {
		return nil, err
	}
	text := args.Fold(strings.TrimSpace(query.Get("q")))
	maps.DeleteFunc(set.byKey, func(key string, _ *knownID) bool { return !strings.Contains(args.Fold(key), text) })
	keys, next, err := selectKeyPage(slices.Sorted(maps.Keys(set.byKey)), query, defaultListSize)
	if err != nil {
		return nil, err
	}
	rows := make([]*knownID, len(keys))
	for i, key := range keys {
		rows[i] = set.byKey[key]
	}
	page := map[string]any{listName: rows}
	if next != "" {
		page["next"] = next
	}
	return page, nil
}

// collectKnownIDs adds the ids that caller may see in the tokens, the latest decisions and the stops.
func (s *service) collectKnownIDs(ctx context.Context, set *knownIDSet, caller *Credential) error {
	credentials, err := s.credentials.List(ctx)
	if err != nil {
		return err
	}
	for _, credential := range credentials {
		if caller.canAccessTenant(credential.Tenant) {
			set.addCredential(credential)
		}
	}
	decisionCount := 0
	search := audit.Query{Filter: audit.Filter{Kind: audit.KindDecision, Tenant: caller.Tenant}, MaxDuration: maxSearchDuration}
	_, err = s.searchAuditLog(ctx, search, func(e audit.Entry) bool {
		set.addDecision(&e)
		decisionCount++
		return decisionCount < maxRecentDecisions
	})
	if err != nil {
		return err
	}
	listStopped := s.killSwitch.Stopped
	if set.isTenants {
		listStopped = s.killSwitch.StoppedTenants
	}
	stopped, err := listStopped(ctx)
	set.addStops(stopped, caller)
	return err
}
