package audit

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/composition"
	"github.com/interlock/interlock/guard"
)

// decode returns the entry, whose strings may share memory with r.
func (r rawEntry) decode() (Entry, error) {
	return new(parsedEntry).decode(r)
}

// A parsedEntry is the current line of a pass over a log. It is reused for each line.
type parsedEntry struct {
	raw       rawEntry // "" if the line is not an entry
	entry     Entry    // valid after borrow
	buffer    entryBuffer
	isDecoded bool
}

// parse sets p to l. It also decodes a line in the writer's form, which is faster than only validating it.
func (p *parsedEntry) parse(l storedLine) (err error) {
	p.raw = rawEntry(l.text)
	p.isDecoded = decodeCompact(l.text, &p.entry, &p.buffer)
	if !p.isDecoded {
		p.raw, err = l.entry()
	}
	return err
}

// decode is [rawEntry.decode] with the memory of p.
func (p *parsedEntry) decode(r rawEntry) (Entry, error) {
	p.raw = r
	p.isDecoded = decodeCompact(string(r), &p.entry, &p.buffer)
	if _, err := p.borrow(); err != nil {
		return Entry{}, err
	}
	return p.detach(), nil
}

// borrow returns the decoded entry, which is valid until the next parse.
func (p *parsedEntry) borrow() (*Entry, error) {
	if p.isDecoded {
		return &p.entry, nil
	}
	var e Entry
	if err := json.Unmarshal([]byte(p.raw), &e); err != nil {
		return nil, fmt.Errorf("audit: entry %d cannot be read: %w", gjson.Get(string(p.raw), "n").Int(), err)
	}
	p.entry, p.isDecoded = e, true
	return &p.entry, nil
}

// detach returns a copy of the borrowed entry that the caller may retain, and
// completes its record with the fields that are stored beside it.
func (p *parsedEntry) detach() Entry {
	e := p.entry
	if e.Record == nil {
		return e
	}
	if e.Record == &p.buffer.record {
		e.Record = p.buffer.cloneRecord()
	}
	e.Record.AgentID, e.Record.ToolName, e.Record.CallID, e.Record.Policy = e.Agent, e.Tool, e.Call, e.Policy
	restoreSession(e.Record, e.Session, e.Sequence, e.Nonce)
	e.restoreAnnotations()
	return e
}

// An entryBuffer is the reusable memory of a decoded record.
type entryBuffer struct {
	record    interlock.Record
	decidedBy int
	verdicts  [8]interlock.VerdictSummary
}

// cloneRecord returns a copy of the record that does not point into b.
func (b *entryBuffer) cloneRecord() *interlock.Record {
	r := new(b.record)
	r.Verdicts = slices.Clone(r.Verdicts)
	if r.DecidedBy != nil {
		r.DecidedBy = new(b.decidedBy)
	}
	return r
}

// decodeCompact decodes a line that has no whitespace and has its members in the
// writer's order, over ten times as fast as json.Unmarshal and with the same
// result. For any other line it reports false, and *e is undefined. e.Record points into buffer.
func decodeCompact(line string, e *Entry, buffer *entryBuffer) bool {
	c := cursor{line}
	*e = Entry{Version: Version}
	c.expect(lineStart)
	e.Index = c.readInteger()
	c.expect(`,"time":`)
	e.Time = readTime(&c)
	e.Kind = Kind(c.readMember(`,"kind":`))
	e.Agent = c.readMember(`,"agent":`)
	e.Session = c.readMember(`,"session":`)
	e.Tool = c.readMember(`,"tool":`)
	e.Call = c.readMember(`,"call":`)
	e.Policy = c.readMember(`,"policy":`)
	e.Decision = c.readMember(`,"decision":`)
	e.Tenant = c.readMember(`,"tenant":`)
	e.Actor = c.readMember(`,"actor":`)
	e.Environment = c.readMember(`,"environment":`)
	e.Server = c.readMember(`,"server":`)
	if c.skip(`,"sequence":`) {
		e.Sequence = c.readInteger()
	}
	e.Nonce = c.readMember(`,"nonce":`)
	if c.skip(`,"approvals":`) {
		e.Approvals = unmarshalValue[[]ApprovedRequest](&c)
	}
	if c.skip(`,"fields":{`) {
		e.Fields = readFields(&c)
	}
	switch {
	case c.skip(`,"record":{`):
		e.Record = readRecord(&c, buffer)
	case c.skip(`,"outcome":{`):
		e.Outcome = readOutcome(&c)
	case c.skip(`,"approval":`):
		e.Approval = unmarshalValue[*Approval](&c)
	}
	e.Cause = Cause(c.readMember(`,"cause":`))
	e.Cut = c.skip(`,"cut":true`)
	e.Torn = c.readMember(`,"torn":`)
	e.Prev = c.readMember(`,"prev":`)
	return c.rest == "}"
}

// readTime reads a UTC time. Other forms fail, since time.Parse accepts more of them than JSON does.
func readTime(c *cursor) time.Time {
	var t time.Time
	text := c.readString()
	isUTC := len(text) >= len("2006-01-02T15:04:05Z") && text[len(text)-1] == 'Z'
	if !isUTC || text[13] != ':' || text[19] == ',' || t.UnmarshalText([]byte(text)) != nil {
		c.fail()
	}
	return t
}

// The functions below start after their object's opening brace, and consume its closing one.

func readFields(c *cursor) map[string]interlock.Value {
	fields := map[string]interlock.Value{}
	for more := true; more; more = c.skip(",") {
		name := c.readString()
		c.expect(":")
		if _, isDuplicate := fields[name]; isDuplicate {
			c.fail()
		}
		fields[name] = c.readValue()
	}
	c.expect("}")
	return fields
}

func readOutcome(c *cursor) *Outcome {
	o := &Outcome{Status: guard.Status(c.readMember(`"status":`))}
	if o.Status == "" {
		c.fail()
	}
	o.Rollback = guard.Rollback(c.readMember(`,"rollback":`))
	c.expect(`,"duration_ms":`)
	o.DurationMS = c.readFloat()
	if c.skip(`,"measurements":`) {
		o.Measurements = unmarshalValue[[]guard.Measurement](c)
	}
	c.expect("}")
	return o
}

func readRecord(c *cursor, buffer *entryBuffer) *interlock.Record {
	buffer.record = interlock.Record{}
	r := &buffer.record
	c.expect(`"interception_point":`)
	r.Point = interlock.Point(c.readString())
	r.Mode = interlock.Mode(c.readMember(`,"mode":`))
	c.expect(`,"verdict":`)
	readVerdict(c, &r.Verdict)
	r.InputIdentity = c.readNullableMember(`,"input_identity":`)
	r.EnforcedIdentity = c.readNullableMember(`,"enforced_identity":`)
	r.IdentityProvider = c.readNullableMember(`,"identity_provider":`)
	r.Spec, r.Sequence = interlock.Spec08, -1
	if c.skip(`,"session_id":`) {
		r.Spec, r.SessionID = interlock.Spec01, c.readString()
		c.expect(`,"sequence":`)
		r.Sequence = c.readInteger()
	}
	r.Timestamp = c.readMember(`,"timestamp":`)
	if c.skip(`,"trace":{"trace_id":`) {
		r.Trace.TraceID = c.readString()
		r.Trace.SpanID = c.readMember(`,"span_id":`)
		c.expect("}")
	}
	if !c.skip(`,"decided_by":null`) {
		c.expect(`,"decided_by":`)
		buffer.decidedBy = c.readInt()
		r.DecidedBy = &buffer.decidedBy
	}
	c.expect(`,"composition":`)
	r.Composition = readProfile(c)
	r.Declaration = c.readMember(`,"declaration":`)
	if c.skip(`,"verdicts":[`) {
		r.Verdicts = readSummaries(c, buffer.verdicts[:0])
	}
	if !c.skip(`,"fold_truncated":false`) {
		r.FoldTruncated = c.skip(`,"fold_truncated":true`)
	}
	r.ResolvedBy = interlock.ResolvedBy(c.readMember(`,"resolved_by":`))
	c.expect(`,"interceptors_registered":`)
	r.Registered = c.readInt()
	c.expect("}")
	return r
}

// readVerdict reads a complete object. One that has evidence is left to json.Unmarshal.
func readVerdict(c *cursor, v *interlock.Verdict) {
	start := *c
	c.expect(`{"decision":`)
	v.Decision = interlock.Decision(c.readString())
	v.Reason = c.readMember(`,"reason":`)
	v.Message = c.readMember(`,"message":`)
	if c.skip(`,"warnings":[`) {
		for more := true; more; more = c.skip(",") {
			c.expect(`{"reason":`)
			v.Warnings = append(v.Warnings, interlock.Warning{Reason: c.readString(), Message: c.readMember(`,"message":`)})
			c.expect("}")
		}
		c.expect("]")
	}
	if c.skip(`,"approval":{}`) {
		v.Approval = anyApproval
	}
	if c.skip(`,"transform":{"path":`) {
		v.Transform = &interlock.Rewrite{Path: c.readString()}
		c.expect("}")
	}
	if c.skip(`,"result_labels":[`) {
		for more := true; more; more = c.skip(",") {
			v.Labels = append(v.Labels, c.readString())
		}
		c.expect("]")
	}
	if !c.skip("}") {
		*c = start
		*v = unmarshalValue[interlock.Verdict](c)
	}
}

// readSummaries appends the elements of an array, after its opening bracket, to summaries.
func readSummaries(c *cursor, summaries []interlock.VerdictSummary) []interlock.VerdictSummary {
	if c.skip("]") {
		return summaries
	}
	for more := true; more; more = c.skip(",") {
		c.expect(`{"index":`)
		summaries = append(summaries, interlock.VerdictSummary{
			Index:          c.readInt(),
			Decision:       interlock.Decision(c.readMember(`,"decision":`)),
			Reason:         c.readMember(`,"reason":`),
			Name:           c.readMember(`,"name":`),
			SubstitutedFor: interlock.HostError(c.readMember(`,"substituted_for":`)),
		})
		c.expect("}")
	}
	c.expect("]")
	return summaries
}

var (
	profiles = [...]composition.Profile{
		composition.FirstDeny(composition.Resume), composition.FirstDeny(composition.Stop), composition.RunAll(),
		composition.Strictest(composition.Refuse), composition.Strictest(composition.Ask),
		composition.Unanimous(composition.Refuse), composition.Unanimous(composition.Ask),
	}
	encodedProfiles = func() (encoded [len(profiles)]string) {
		for i, profile := range profiles {
			text, _ := profile.MarshalJSON() // cannot fail
			encoded[i] = string(text)
		}
		return encoded
	}()
)

func readProfile(c *cursor) composition.Profile {
	for i := range profiles {
		if c.skip(encodedProfiles[i]) {
			return profiles[i]
		}
	}
	c.fail()
	return composition.Profile{}
}
