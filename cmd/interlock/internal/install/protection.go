package install

import (
	"context"
	"fmt"

	"github.com/interlock/interlock/policy"
)

// CheckEnforcement returns a finding for each reason that the hooks of c, which run command
// under the policy p, would not restrain the agent: a host setting that disables them,
// a policy that only observes, or one that lets the agent remove them.
func (c *Config) CheckEnforcement(ctx context.Context, p *policy.Policy, command Command) []Finding {
	findings := c.findDisabledHooks()
	if p.Observes() {
		return append(findings, Finding{Severity: Note, Message: command.Policy + ` has "mode: observe", so its rules block nothing`})
	}
	for _, path := range []string{c.Path, command.Policy} {
		call := policy.Call{Tool: "write_file", Args: map[string]string{"path": path}}
		if c.findDecision(ctx, p, command, call) == policy.Allow {
			return append(findings, Finding{
				Severity: Failure,
				Message:  "the policy lets the agent change " + path,
				Fix:      formatSelfProtectionFix(command),
			})
		}
	}
	return findings
}

func formatSelfProtectionFix(command Command) string {
	return fmt.Sprintf(`Add builtin:self-protection to "include" in %s, and do not disable its rules.`, command.Policy)
}

// findDecision returns the decision of p for call from the host, in the project directory.
// A call that cannot be evaluated is denied.
func (c *Config) findDecision(ctx context.Context, p *policy.Policy, command Command, call policy.Call) policy.Decision {
	call.Agent, call.WorkDir, call.StateDir = c.Host(), c.projectDir, command.State
	explanation, err := p.Check(ctx, call)
	if err != nil {
		return policy.Deny
	}
	return explanation.Decision
}
