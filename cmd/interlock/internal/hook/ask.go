package hook

import (
	"context"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
)

// A resolver passes an escalation to the host's prompt, or else to the approval queue.
type resolver struct {
	dialect *dialect
	queue   *approval.Queue
	workDir string
	// peerApprovals are what the other installation's hook has spent on this call.
	peerApprovals []spentApproval

	mutex    sync.Mutex
	question string          // for the host's prompt
	spent    []spentApproval // from the queue: for the call, and then for each edit of it
}

// A spentApproval is a request of the queue that has let a call proceed.
type spentApproval struct {
	RequestID   string `json:"id"`
	Requirement string `json:"requirement"` // a digest of the rules that asked and their approver counts
}

// Resolve implements [interlock.Resolver].
func (r *resolver) Resolve(ctx context.Context, req interlock.ApprovalRequest) (interlock.Resolution, error) {
	requirement := digestRequirement(req)
	for _, spent := range r.peerApprovals {
		if spent.Requirement == requirement {
			return r.reusePeerApproval(ctx, req, spent.RequestID)
		}
	}
	if r.shouldPrompt(req) {
		return r.deferToPrompt(req), nil
	}
	resolution, err := r.queue.Resolve(ctx, bindToDirectory(req, r.workDir))
	if err == nil && resolution.RequestID != "" {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.spent = append(r.spent, spentApproval{resolution.RequestID, requirement})
	}
	return resolution, err
}

// shouldPrompt reports whether the host's prompt resolves req. A call that was edited
// in the queue returns there, because the approval of the edit may cover it.
func (r *resolver) shouldPrompt(req interlock.ApprovalRequest) bool {
	_, spent := r.getResults()
	if len(spent) > 0 && req.Context.Provenance().EditOf != nil {
		return false
	}
	return r.dialect.hasPrompt && req.Point == interlock.PreToolCall && acceptsPrompt(req)
}

// deferToPrompt approves req on behalf of the host's prompt, which follows the
// response. No event reports a refusal, so the call is charged before the user decides.
func (r *resolver) deferToPrompt(req interlock.ApprovalRequest) interlock.Resolution {
	var questions []string
	for _, objection := range req.Objections {
		questions = append(questions, "Interlock ("+objection.Reason+"): "+objection.Message)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.question = strings.Join(questions, " ")
	resolution := req.Approve()
	resolution.Approvers = []string{r.dialect.name + " prompt"}
	return resolution
}

// reusePeerApproval resolves req as the request with requestID, which the peer has spent.
func (r *resolver) reusePeerApproval(ctx context.Context, req interlock.ApprovalRequest, requestID string) (interlock.Resolution, error) {
	request, err := r.queue.Get(ctx, requestID)
	if err != nil {
		return interlock.Resolution{}, err
	}
	resolution := req.Approve()
	if !request.Edit.IsZero() && req.Context.Provenance().EditOf == nil {
		edit, err := r.queue.RestoreEdit(request, req)
		if err != nil {
			return interlock.Resolution{}, err
		}
		resolution = req.Edit(edit)
	}
	resolution.RequestID = request.ID
	for _, vote := range request.Approvals() {
		resolution.Approvers = append(resolution.Approvers, vote.By)
	}
	return resolution, nil
}

// getResults returns the question for the host's prompt and the spent approvals. Both may be empty.
func (r *resolver) getResults() (question string, spent []spentApproval) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.question, r.spent
}

// acceptsPrompt reports whether every escalation needs only one approver, and none demands the queue.
func acceptsPrompt(req interlock.ApprovalRequest) bool {
	for _, objection := range req.Objections {
		approvers := objection.Approval.Get("approvers")
		if approvers.Type != gjson.Null && approvers.Num > 1 {
			return false
		}
		if objection.Approval.Get("queue_only").Bool() {
			return false
		}
	}
	return len(req.Objections) > 0
}

func digestRequirement(req interlock.ApprovalRequest) string {
	parts := []string{req.Verdict.Reason}
	for _, objection := range req.Objections {
		parts = append(parts, objection.Reason, objection.Approval.Get("[rules,approvers,queue_only]").Raw)
	}
	return computeDigest(parts...)
}

// bindToDirectory makes workDir the request's environment, which approvers see and
// an approval is bound to. The same arguments name other files in another directory.
func bindToDirectory(req interlock.ApprovalRequest, workDir string) interlock.ApprovalRequest {
	return interlock.ApprovalRequest{
		Context:    req.Unredacted().With(interlock.Metadata{Environment: workDir}),
		Identity:   req.Identity,
		Point:      req.Point,
		Verdict:    req.Verdict,
		Objections: req.Objections,
		Policy:     req.Policy,
		Masker:     req.Masker,
	}
}
