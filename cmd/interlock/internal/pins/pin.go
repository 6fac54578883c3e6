package pins

import (
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/internal/ijson"
)

// When one of these bounds is exceeded, the oldest entry is evicted.
const (
	maxDefinitionCount = 8  // in each list of a Pin
	maxInstanceCount   = 64 // of a Definition
)

// A Pin is the stored state of one tool of one server name.
//
// Several instances, which are command lines or URLs, can share a server name.
// Each may list any accepted definition. A definition stays in its list for as
// long as some instance has it there, so accepting one instance's change does
// not affect an instance that still lists the earlier definition.
type Pin struct {
	Tool     string       `json:"tool"`
	Accepted []Definition `json:"accepted"` // oldest first; never empty in the store
	Pending  []Definition `json:"pending,omitempty"`
}

// A Definition is one version of a tool.
type Definition struct {
	Digest    string    `json:"digest"`
	Text      string    `json:"text"`  // the canonical JSON of its [Members]
	Since     time.Time `json:"since"` // when it was added to its list
	Instances []string  `json:"instances"`
}

// ParseAnnotations returns the hints in d. If one is malformed it returns none,
// so that rules apply the protocol's restrictive defaults.
func (d Definition) ParseAnnotations() interlock.ToolAnnotations {
	var annotations interlock.ToolAnnotations
	object := gjson.Get(d.Text, "annotations")
	if !object.IsObject() || ijson.Decode(object.Raw, &annotations) != nil {
		return interlock.ToolAnnotations{}
	}
	return annotations
}

// FindAccepted returns the accepted definition of the first of instances that has
// one, or else the newest.
func (p *Pin) FindAccepted(instances ...string) Definition {
	for _, instance := range instances {
		index := findInstance(p.Accepted, instance)
		if index >= 0 {
			return p.Accepted[index]
		}
	}
	return p.Accepted[len(p.Accepted)-1]
}

func (p *Pin) isAccepted(digest string) bool { return findDigest(p.Accepted, digest) >= 0 }

// isRecorded reports whether p already records that instance lists digest.
func (p *Pin) isRecorded(instance, digest string) bool {
	for _, definitions := range [][]Definition{p.Pending, p.Accepted} {
		index := findInstance(definitions, instance)
		if index >= 0 {
			return definitions[index].Digest == digest
		}
	}
	return false
}

// recordListing records that instance lists tool, and returns the events to log.
func (p *Pin) recordListing(instance string, tool Tool, now time.Time) []audit.Pin {
	if p.isRecorded(instance, tool.Digest) {
		return nil
	}
	listed := Definition{Digest: tool.Digest, Text: tool.text, Since: now, Instances: []string{instance}}
	if len(p.Accepted) == 0 {
		p.Accepted = []Definition{listed}
		return []audit.Pin{{Event: audit.PinCreated, Digest: tool.Digest}}
	}
	if !p.isAccepted(tool.Digest) {
		p.Pending = assignInstances(p.Pending, listed)
		return []audit.Pin{{Event: audit.PinChanged, Digest: tool.Digest, Previous: p.FindAccepted(instance).Digest}}
	}
	p.Accepted = assignInstances(p.Accepted, listed)
	index := findInstance(p.Pending, instance)
	if index < 0 {
		return nil
	}
	event := audit.Pin{Event: audit.PinReverted, Digest: tool.Digest, Previous: p.Pending[index].Digest}
	p.Pending = removeInstances(p.Pending, listed)
	return []audit.Pin{event}
}

// acceptPending accepts every pending definition, and returns the events to log.
func (p *Pin) acceptPending(by string, now time.Time) (events []audit.Pin) {
	for _, pending := range p.Pending {
		previous := p.FindAccepted(pending.Instances...)
		events = append(events, audit.Pin{Event: audit.PinAccepted, Digest: pending.Digest, Previous: previous.Digest, By: by})
		pending.Since = now
		p.Accepted = assignInstances(p.Accepted, pending)
	}
	p.Pending = nil
	return events
}

func findDigest(definitions []Definition, digest string) int {
	return slices.IndexFunc(definitions, func(d Definition) bool { return d.Digest == digest })
}

func findInstance(definitions []Definition, instance string) int {
	return slices.IndexFunc(definitions, func(d Definition) bool { return slices.Contains(d.Instances, instance) })
}

// assignInstances moves the instances of target to the element of definitions
// that has its digest, which it appends if there is none. It modifies definitions.
func assignInstances(definitions []Definition, target Definition) []Definition {
	index := findDigest(definitions, target.Digest)
	if index >= 0 {
		target.Since = definitions[index].Since
	}
	definitions = removeInstances(definitions, target)
	index = findDigest(definitions, target.Digest)
	if index < 0 {
		return takeLast(append(definitions, target), maxDefinitionCount)
	}
	existing := &definitions[index]
	existing.Instances = takeLast(append(existing.Instances, target.Instances...), maxInstanceCount)
	return definitions
}

// removeInstances removes the instances of source from definitions, and then the
// definitions that have no instance. It modifies definitions.
func removeInstances(definitions []Definition, source Definition) []Definition {
	for i := range definitions {
		definitions[i].Instances = slices.DeleteFunc(definitions[i].Instances, func(instance string) bool {
			return slices.Contains(source.Instances, instance)
		})
	}
	return slices.DeleteFunc(definitions, func(d Definition) bool { return len(d.Instances) == 0 })
}

func takeLast[T any](list []T, count int) []T { return list[max(0, len(list)-count):] }
