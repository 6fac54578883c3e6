package interceptors

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors/internal/operand"
	"github.com/interlock/interlock/interceptors/internal/shell"
)

// decideCall returns the verdict of the applicable rules on a tool call: a deny,
// else an escalation, else an allow, else the rule set's default.
func (e *evaluation) decideCall(applicable []*rule) interlock.Verdict {
	if err := e.extractOperands(applicable); err != nil {
		return interlock.Deny(invalidArgumentsReason, err.Error())
	}
	var (
		buffer         [4]*rule
		allows         = buffer[:0]
		possibleDenies []*rule // match only for some expansions of a glob or variable
		found          restrictions
	)
	for _, r := range applicable {
		result, err := e.matchRule(r)
		switch {
		case isStoreError(err):
			return denyForStoreError(e.ctx, err)
		case err != nil:
			found.addError(r, err)
		case result == shell.No:
		case r.enforces(Allow):
			allows = append(allows, r)
		case r.enforces(Deny) && result == shell.Maybe:
			possibleDenies = append(possibleDenies, r)
		default:
			found.addMatch(r, result)
		}
	}
	if e.needsApprovalOfProgram(applicable) {
		found.addEscalation(unknownCommandReason, "The program is not known until the command runs. Name it outright, or wait for a person's approval.", nil)
	}

	// A possible match never turns a call that the default denies into an escalation.
	allowing := e.findAllowingRule(applicable, allows)
	if found.ask != nil || allowing != nil || !e.set.deniesByDefault() {
		for _, r := range possibleDenies {
			found.addMatch(r, shell.Maybe)
		}
	}

	var verdict interlock.Verdict
	switch {
	case found.deny != nil:
		verdict = *found.deny
		verdict.Message = e.explainMatch(found.denyRule, verdict.Message)
	case found.ask != nil:
		verdict = newEscalation(found.ask.Reason, e.explainMatch(found.askRule, found.ask.Message), found.requirement)
	case allowing != nil:
		verdict = interlock.Verdict{Decision: interlock.DecisionAllow, Reason: allowing.Name}
	default:
		verdict = e.explainDefault(applicable, len(allows) > 0)
	}
	verdict.Warnings = found.warnings
	return verdict
}

// needsApprovalOfProgram reports whether the call escalates because its program
// is unknown. It does not if no rule could let the tool run, so that an extra
// argument cannot turn the default deny into an escalation.
func (e *evaluation) needsApprovalOfProgram(applicable []*rule) bool {
	if !e.HasUnknownProgram || !e.set.alwaysParsed.Has(operand.Command) {
		return false
	}
	if !e.set.deniesByDefault() {
		return true
	}
	return slices.ContainsFunc(applicable, func(r *rule) bool { return r.enforces(Allow) || r.enforces(Ask) })
}

// explainDefault returns the rule set's default, with a message that explains
// why the Allow rules among applicable did not permit the call.
func (e *evaluation) explainDefault(applicable []*rule, partlyAllowed bool) interlock.Verdict {
	verdict := *e.set.defaultVerdict
	switch {
	case verdict.Decision != interlock.DecisionDeny:
	case e.needsWorkDir(applicable):
		verdict.Message = "No rule allows a relative path, because the tool's working directory is unknown. " +
			"Use an absolute path, or have the operator set the directory with --workdir."
	case partlyAllowed:
		verdict.Message = "The rules allow only some of the paths, hosts or commands in this call."
	}
	return verdict
}

// needsWorkDir reports whether an Allow rule among applicable fails to cover a
// path whose base is unknown.
func (e *evaluation) needsWorkDir(applicable []*rule) bool {
	for i := range e.Operands {
		op := &e.Operands[i]
		if op.Kind != operand.Path || !op.Path.HasUnknownBase() {
			continue
		}
		for _, r := range applicable {
			if r.enforces(Allow) && r.appliesTo(op) && !r.covers(op, &e.matchInput) {
				return true
			}
		}
	}
	return false
}

// restrictions accumulates the denials, escalations and warnings for one call.
type restrictions struct {
	deny        *interlock.Verdict  // the first
	ask         *interlock.Verdict  // the reason and message of the first escalation
	denyRule    *rule               // whose match caused deny; nil if an error did
	askRule     *rule               // whose match caused ask; nil if none did
	requirement approvalRequirement // of every escalation
	warnings    []interlock.Warning
}

// addMatch records a matching rule other than an enforced Allow.
func (x *restrictions) addMatch(r *rule, result shell.Match) {
	name := strconv.Quote(r.Name)
	previousDeny, previousAsk := x.deny, x.ask
	switch {
	case r.Action == "":
	case r.Observe:
		x.addWarning(r, "observed only, would "+string(r.Action))
	case r.Action == Warn:
		x.addWarning(r, r.Message)
	case result == shell.Maybe:
		x.addEscalation(r.Name, "A glob, variable or directory tree in the command could include something that the rule "+name+
			" restricts. Name each target explicitly, or wait for a person's approval.", r)
	case r.Action == Ask:
		x.addEscalation(r.Name, cmp.Or(r.Message, "The rule "+name+" needs a person's approval for this call."), r)
	default:
		x.addDenial(r, cmp.Or(r.Message, "The rule "+name+" denies this call."))
	}
	if x.deny != previousDeny {
		x.denyRule = r
	}
	if x.ask != previousAsk {
		x.askRule = r
	}
}

// addError records a rule that could not be evaluated, which denies the call.
func (x *restrictions) addError(r *rule, err error) {
	if r.Observe {
		x.addWarning(r, "observed only, would deny: "+err.Error())
		return
	}
	x.addDenial(r, err.Error())
}

func (x *restrictions) addWarning(r *rule, message string) {
	x.warnings = append(x.warnings, interlock.Warning{Reason: r.Name, Message: message})
}

func (x *restrictions) addDenial(r *rule, message string) {
	if x.deny == nil {
		x.deny = new(interlock.Deny(r.Name, message))
	}
}

// addEscalation records an escalation. r is the rule that caused it, or nil.
func (x *restrictions) addEscalation(reason, message string, r *rule) {
	if x.ask == nil {
		x.ask = &interlock.Verdict{Reason: reason, Message: message}
	}
	x.requirement.rules = append(x.requirement.rules, reason)
	if r != nil {
		x.requirement.approverCount = max(x.requirement.approverCount, r.Approvers)
		x.requirement.queueOnly = x.requirement.queueOnly || r.QueueOnly
	}
}
