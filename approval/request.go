package approval

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/keypart"
	"github.com/interlock/interlock/internal/masker"
)

// Status is the state of a [Request].
type Status string

// The statuses of a request. Only a pending or approved one can be reviewed.
const (
	Pending   Status = "pending"
	Approved  Status = "approved" // and not yet used
	Spent     Status = "spent"
	Rejected  Status = "rejected"
	Expired   Status = "expired"
	Withdrawn Status = "withdrawn" // its call was cancelled
)

// A Request is an action that needs approval. Its text comes from an agent:
// escape it for wherever it is shown.
type Request struct {
	ID      string          `json:"id"`
	Status  Status          `json:"status"`
	Agent   string          `json:"agent"`
	Session string          `json:"session"` // that asked first
	Actor   string          `json:"actor,omitempty"`
	Tool    string          `json:"tool"`
	Point   interlock.Point `json:"point"`

	// An approval applies only to calls with the same values of these fields, which may be empty.
	Tenant      string `json:"tenant,omitempty"`
	Environment string `json:"environment,omitempty"`
	Server      string `json:"server,omitempty"`

	// Arguments is the complete target, never truncated. A withdrawn request has none.
	Arguments interlock.Value `json:"arguments,omitzero"`
	Masked    bool            `json:"masked,omitempty"` // parts of Arguments are hidden
	// Edit, if it is not zero, is what an approval runs instead of Arguments.
	Edit     interlock.Value `json:"edit,omitzero"`
	Revision int             `json:"revision,omitempty"` // how many edits there have been
	// Check is the evaluation of Edit, which can add to Rules, Messages and Approvers.
	Check *EditCheck `json:"check,omitempty"`
	// If an edited call needs an approval that its request did not get, it makes a
	// second request. Then these are the ids of the first and of the second.
	EditOf       string `json:"edit_of,omitempty"`
	SupersededBy string `json:"superseded_by,omitempty"`

	Rules     []string `json:"rules"` // every rule that asks
	Messages  []string `json:"messages,omitempty"`
	Approvers int      `json:"approvers"` // how many distinct people must approve
	Votes     []Vote   `json:"votes,omitempty"`
	// QueueOnly reports that a rule forbids asking the user of the agent's own program.
	QueueOnly bool `json:"queue_only,omitempty"`

	Run     *Run        `json:"run,omitempty"`     // nil until a call uses the approval
	Revoked *Revocation `json:"revoked,omitempty"` // of its remembered answer

	Policy  string    `json:"policy,omitempty"` // the digest of the policy that asked
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}

// A Vote is an [Answer] as it is stored.
type Vote struct {
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Approved bool      `json:"approved"`
	Reason   string    `json:"reason,omitempty"`
	Remember bool      `json:"remember,omitempty"`
	Revision int       `json:"revision,omitempty"` // the only Request.Revision that the vote applies to
	Edited   bool      `json:"edited,omitempty"`   // the vote made that revision
}

// HasTenant reports whether r's call belongs to tenantID. Unlike a comparison
// with r.Tenant, it is also correct for an ID that was masked.
func (r Request) HasTenant(tenantID string) bool { return masker.MatchesID(r.Tenant, tenantID) }

// listApprovers returns the names in [Request.Approvals].
func (r Request) listApprovers() []string {
	var names []string
	for _, vote := range r.Approvals() {
		names = append(names, vote.By)
	}
	return names
}

// buildApproval returns the resolution that approves req, and names requestID and approvers in its record.
func buildApproval(req interlock.ApprovalRequest, requestID string, approvers []string) interlock.Resolution {
	resolution := req.Approve()
	resolution.RequestID, resolution.Approvers = requestID, approvers
	return resolution
}

// Approvals returns the approving votes for the current revision.
func (r Request) Approvals() []Vote {
	return slices.DeleteFunc(slices.Clone(r.Votes), func(v Vote) bool { return !v.Approved || v.Revision != r.Revision })
}

// A requirement is what all escalations of one action require of its approval.
type requirement struct {
	Rules     []string `json:"rules"` // sorted and distinct
	Approvers int      `json:"approvers"`
	QueueOnly bool     `json:"queue_only,omitempty"`
}

// includes reports whether an approval that satisfies r also satisfies other.
func (r requirement) includes(other requirement) bool {
	for _, rule := range other.Rules {
		if !slices.Contains(r.Rules, rule) {
			return false
		}
	}
	return other.Approvers <= r.Approvers && (r.QueueOnly || !other.QueueOnly)
}

// withoutSecrets returns r with each rule name that contains a secret replaced by a
// digest, for storage.
func (r requirement) withoutSecrets() requirement {
	stored := requirement{Approvers: r.Approvers, QueueOnly: r.QueueOnly}
	for _, rule := range r.Rules {
		stored.Rules = append(stored.Rules, keypart.Encode(rule))
	}
	return stored
}

func (r requirement) computeDigest() string {
	parts := []string{strconv.Itoa(r.Approvers), computeDigest(r.Rules...)}
	if r.QueueOnly { // any other requirement has the digest of stored keys
		parts = append(parts, "queue_only")
	}
	return computeDigest(parts...)
}

// listObjections returns every escalating verdict of req.
func listObjections(req interlock.ApprovalRequest) []interlock.Verdict {
	if len(req.Objections) == 0 {
		return []interlock.Verdict{req.Verdict}
	}
	return req.Objections
}

// parseRequirement merges the approval data of req's escalations. If no approver could
// approve req, it returns the rejection to respond with.
func parseRequirement(req interlock.ApprovalRequest) (requirement, *interlock.Resolution) {
	required := requirement{Approvers: 1}
	if approval := req.Approve(); approval.Outcome != interlock.Approved {
		return required, &approval
	}
	if req.Context.Err() != nil {
		return required, new(req.Reject(reasonInvalid, "The request for approval has no valid context."))
	}
	for _, v := range listObjections(req) {
		approvers, rules := v.Approval.Get("approvers"), v.Approval.Get("rules").Array()
		if approvers.Type != gjson.Null && approvers.Type != gjson.Number {
			return required, new(req.Reject(reasonInvalid, "A rule asks for a number of approvers that is not a number."))
		}
		required.Approvers = max(required.Approvers, int(math.Ceil(min(max(approvers.Num, 1), math.MaxInt32))))
		required.QueueOnly = required.QueueOnly || v.Approval.Get("queue_only").Bool()
		for _, rule := range rules {
			required.Rules = append(required.Rules, rule.String())
		}
		if len(rules) == 0 {
			required.Rules = append(required.Rules, v.Reason)
		}
	}
	slices.Sort(required.Rules)
	required.Rules = slices.Compact(required.Rules)
	return required, nil
}

// maskRules returns the names of rules as an approver sees them.
func maskRules(maskText func(string) string, rules []string) (names []string) {
	for _, rule := range rules {
		names = append(names, maskText(cmp.Or(rule, "(unnamed)")))
	}
	return names
}

// buildRequest returns the masked Request that an approver sees for req, and a
// rejection if it exceeds maxSize bytes.
func buildRequest(m masker.Masker, req interlock.ApprovalRequest, required requirement, maxSize int) (Request, *interlock.Resolution) {
	c, m := req.Context, m.And(req.Masker)
	redacted := c != req.Unredacted() && c.Fingerprint() != req.Unredacted().Fingerprint()
	// An approval applies the rewrite, but its value may hold what the redactor hid.
	if len(req.Rewrites) == 1 && !redacted {
		if rewritten := c.Replace(req.Rewrites[0].Path, req.Rewrites[0].Value); rewritten.Err() == nil {
			c = rewritten
		}
	}
	r := Request{Point: req.Point, Policy: req.Policy, Approvers: required.Approvers, QueueOnly: required.QueueOnly, Arguments: m.Value(c.Target())}
	r.Masked = redacted || r.Arguments != c.Target()
	size := len(r.Arguments.String())
	maskText := func(s string) string {
		s = m.Text(s)
		size += len(s)
		return s
	}
	r.Agent, r.Session, r.Actor, r.Tool = maskText(c.AgentID()), maskText(c.SessionID()), maskText(c.ActorID()), maskText(c.ToolName())
	r.Tenant, r.Environment, r.Server = maskText(c.TenantID()), maskText(c.Environment()), maskText(c.Server())
	r.Tenant, r.Actor = masker.DistinguishID(r.Tenant, c.TenantID()), masker.DistinguishID(r.Actor, c.ActorID())
	r.Rules = maskRules(maskText, required.Rules)
	for _, v := range listObjections(req) {
		if v.Message != "" {
			r.Messages = append(r.Messages, maskText(v.Message))
		}
	}
	if size > maxSize {
		return r, new(req.Reject(reasonTooLarge, "This needs approval, but at "+strconv.Itoa(size)+
			" bytes it is too large for a person to review; the limit is "+strconv.Itoa(maxSize)+". Split it into smaller steps."))
	}
	return r, nil
}
