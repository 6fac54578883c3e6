package declaration

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/supervise"
)

// A Registry holds everything that a document may name. Register before
// loading: loads may run concurrently with each other, but not with a registration.
//
// The Register methods panic on a nil value and on an invalid, reserved or
// duplicate name, all of which are programming errors.
type Registry struct {
	surface           Surface
	allowsConformance bool

	kinds     map[string]KindResolver
	providers map[string]interlock.IdentityProvider
	resolvers map[string]interlock.Resolver
	redactors map[string]func(interlock.AgentContext) interlock.AgentContext
}

// NewRegistry returns an empty registry for a host that implements surface.
func NewRegistry(surface Surface) *Registry {
	surface.Points = slices.Clone(surface.Points)
	surface.Capabilities = slices.Clone(surface.Capabilities)
	surface.Profiles = slices.Clone(surface.Profiles)
	return &Registry{
		surface:   surface,
		kinds:     map[string]KindResolver{},
		providers: map[string]interlock.IdentityProvider{defaultProviderName: {}},
		resolvers: map[string]interlock.Resolver{},
		redactors: map[string]func(interlock.AgentContext) interlock.AgentContext{},
	}
}

// NewConformanceRegistry is [NewRegistry] for a conformance harness: it also
// accepts kinds whose first segment is "ctk".
func NewConformanceRegistry(surface Surface) *Registry {
	r := NewRegistry(surface)
	r.allowsConformance = true
	return r
}

// RegisterKind lets bindings name kind, which has at least two lower-case
// segments, as in "com.example.egress". The first segments "agent_hooks" and
// "ctk" are reserved.
func (r *Registry) RegisterKind(kind string, resolve KindResolver) {
	if !isValidKind(kind) {
		panic(fmt.Sprintf("declaration: kind %q must match %s and have at most %d characters", kind, kindPattern(), maxKindLength))
	}
	namespace, _, _ := strings.Cut(kind, ".")
	if namespace == "agent_hooks" || namespace == "ctk" && !r.allowsConformance {
		panic(fmt.Sprintf("declaration: kind %q has the reserved first segment %q", kind, namespace))
	}
	addEntry(r.kinds, "kind", kind, resolve)
}

// RegisterIdentityProvider lets configuration.identity_provider name provider,
// by the name that records carry. "jcs-sha256" and null need no registration.
func (r *Registry) RegisterIdentityProvider(provider interlock.IdentityProvider) {
	addNamedEntry(r.providers, "identity provider", provider.String(), provider)
}

// RegisterResolver lets configuration.approval.resolver name resolver.
func (r *Registry) RegisterResolver(name string, resolver interlock.Resolver) {
	addNamedEntry(r.resolvers, "approval resolver", name, resolver)
}

// RegisterRedactor lets configuration.approval.redactor name redact, which has
// the contract of [interlock.Config.Redactor].
func (r *Registry) RegisterRedactor(name string, redact func(interlock.AgentContext) interlock.AgentContext) {
	addNamedEntry(r.redactors, "approval redactor", name, redact)
}

func addNamedEntry[Entry any](entries map[string]Entry, category, name string, entry Entry) {
	if !namePattern().MatchString(name) {
		panic(fmt.Sprintf("declaration: %s name %q must match %s", category, name, namePattern()))
	}
	addEntry(entries, category, name, entry)
}

func addEntry[Entry any](entries map[string]Entry, category, name string, entry Entry) {
	if supervise.IsNil(entry) {
		panic(fmt.Sprintf("declaration: %s %q is nil", category, name))
	}
	if _, exists := entries[name]; exists {
		panic(fmt.Sprintf("declaration: %s %q is already registered", category, name))
	}
	entries[name] = entry
}

// checkReferences is the steps of [ErrReferenceUnresolved] and [ErrKindUnknown].
func (r *Registry) checkReferences(d *document) error {
	var found findings
	checkReference(&found, "/configuration/identity_provider", d.Configuration.IdentityProvider, r.providers)
	checkReference(&found, "/configuration/approval/resolver", d.Configuration.Approval.Resolver, r.resolvers)
	checkReference(&found, "/configuration/approval/redactor", d.Configuration.Approval.Redactor, r.redactors)
	if len(found) > 0 {
		return found.toError(ErrReferenceUnresolved)
	}
	for index, b := range d.Bindings {
		checkReference(&found, formatBindingPointer(index, "kind"), &b.Kind, r.kinds)
	}
	return found.toError(ErrKindUnknown)
}

func checkReference[Entry any](found *findings, pointer string, name *string, entries map[string]Entry) {
	if name == nil {
		return
	}
	if _, exists := entries[*name]; !exists {
		found.addf(pointer, "%q is not registered; the registry has %q", *name, slices.Sorted(maps.Keys(entries)))
	}
}
