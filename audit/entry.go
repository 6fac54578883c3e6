package audit

import (
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
)

// Version is the format of the entries that this package writes.
const Version = 1

// maxEntrySize is the maximum size of a log line, in bytes.
const maxEntrySize = 64 << 10

// Kind specifies what an [Entry] is about.
type Kind string

// The kinds of entry.
const (
	KindDecision Kind = "decision"
	KindApproval Kind = "approval"
	KindOutcome  Kind = "outcome"
	KindPin      Kind = "pin"   // the pinned definition of an MCP tool
	KindCrash    Kind = "crash" // the line before it was torn
	KindClose    Kind = "close" // a writer closed the log; readers skip it unless asked
	KindPrune    Kind = "prune" // old files were removed; see [Log.Prune]
	// KindResume continues the chain after another program renamed, truncated or deleted the log file.
	KindResume Kind = "resume"
)

// A Cause is what a writer found when it appended a [KindResume] entry.
type Cause string

// The causes of a resume entry.
const (
	CauseRemoved   Cause = "removed"   // the path named another file, or none
	CauseTruncated Cause = "truncated" // the file had lost entries; a new writer cannot tell whether it was replaced
)

// Description completes the sentence "the log file was".
func (c Cause) Description() string {
	if c == CauseRemoved {
		return "renamed or deleted"
	}
	return "truncated or replaced"
}

// An Entry is one line of the log. It holds no arguments and no results except
// its Fields. Its names come from agents: escape them for wherever they are shown.
type Entry struct {
	Version int       `json:"v"`
	Index   int64     `json:"n"` // from 1, and on across files
	Time    time.Time `json:"time"`
	Kind    Kind      `json:"kind"`

	Agent    string `json:"agent,omitempty"`
	Session  string `json:"session,omitempty"`
	Tool     string `json:"tool,omitempty"`
	Call     string `json:"call,omitempty"`
	Policy   string `json:"policy,omitempty"`   // its digest
	Decision string `json:"decision,omitempty"` // the [interlock.Record.ID] of a decision, or of the one that an outcome follows

	// A Tenant or Actor that was masked ends with a digest, by which a [Filter] still selects it.
	Tenant      string `json:"tenant,omitempty"`
	Actor       string `json:"actor,omitempty"`
	Environment string `json:"environment,omitempty"`
	Server      string `json:"server,omitempty"`

	// Approvals and Fields are those of a decision, or of the one that an outcome follows.
	Approvals []ApprovedRequest `json:"approvals,omitempty"`
	// Fields is [interlock.Record.Fields], masked. A value over 256 bytes is a truncated string.
	Fields map[string]interlock.Value `json:"fields,omitempty"`

	// Sequence and Nonce complete a record of [interlock.Spec08], whose wire form
	// has neither. The readers copy them, and the names above, to Record.
	Sequence int64  `json:"sequence,omitempty"`
	Nonce    string `json:"nonce,omitempty"`

	Record   *interlock.Record `json:"record,omitempty"`
	Approval *Approval         `json:"approval,omitempty"`
	Outcome  *Outcome          `json:"outcome,omitempty"`
	Pin      *Pin              `json:"pin,omitempty"`
	Pruned   *Range            `json:"pruned,omitempty"` // of a prune entry

	Cause Cause  `json:"cause,omitempty"` // of a resume entry
	Cut   bool   `json:"cut,omitempty"`   // details were left out to fit the 64 KiB limit of a line
	Torn  string `json:"torn,omitempty"`  // of a crash: the SHA-256 of the torn lines, in hex
	Prev  string `json:"prev"`            // the SHA-256 of the entry before, in hex
}

// An ApprovedRequest names the request and the people whose approval lifted an escalation.
type ApprovedRequest struct {
	Request   string   `json:"request,omitempty"` // empty for a resolver that has no queue
	Approvers []string `json:"approvers,omitempty"`
}

// Approvers returns everyone in e.Approvals, in the order in which they approved.
func (e Entry) Approvers() []string {
	var approvers []string
	for _, approval := range e.Approvals {
		approvers = append(approvers, approval.Approvers...)
	}
	return approvers
}

// An Approval is a request for approval, or one person's answer to it.
type Approval struct {
	Request string   `json:"request"`
	Status  string   `json:"status"` // of the request, afterwards
	Rules   []string `json:"rules,omitempty"`
	By      string   `json:"by,omitempty"` // empty when the request is made
	// Answer is "approve", "edit", "reject", or "revoke" for the end of a remembered answer.
	Answer   string `json:"answer,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Remember bool   `json:"remember,omitempty"`
}

// An Outcome is what became of a call.
type Outcome struct {
	Status       guard.Status        `json:"status"`
	Rollback     guard.Rollback      `json:"rollback,omitempty"`
	DurationMS   float64             `json:"duration_ms"`
	Measurements []guard.Measurement `json:"measurements,omitempty"`
}
