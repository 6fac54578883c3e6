package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/interlock/interlock/cmd/interlock/internal/hook"
)

type hookCmd struct {
	policyFlag
	stateFlags
	Event   hook.Phase    `placeholder:"pre|post" help:"Whether the event is from before or after the tool (default: what the event states)."`
	Root    string        `placeholder:"DIR" help:"The project, for a project installation (default: the host's project directory)."`
	Timeout time.Duration `default:"20s" placeholder:"DURATION" help:"Block the call if there is no decision by then. It must be shorter than the host's timeout."`

	Host string `arg:"" enum:"claude,codex,gemini,copilot,qwen" help:"claude, codex, gemini, copilot or qwen."`
}

func (*hookCmd) Help() string {
	return `A coding agent runs this before and after each tool call, with the event on standard input. "interlock install" sets that up. With no objection it prints nothing. The exit status is 2 for a denied call and for any failure before the tool.

Example:

	echo '{"tool_name": "Bash", "tool_input": {"command": "cat .env"}}' | interlock hook claude`
}

func (c *hookCmd) Run(in *invocation) error {
	if c.Event != "" && c.Event != hook.Pre && c.Event != hook.Post {
		return fmt.Errorf("--event is %q; expected pre or post", c.Event)
	}
	response := hook.Run(in.ctx, hook.Config{
		Host:            c.Host,
		Phase:           c.Event,
		PolicyPath:      c.Policy,
		Root:            c.Root,
		State:           c.buildStateConfig(in),
		Timeout:         c.Timeout,
		NewApprovalHint: hostFlags{stateFlags: c.stateFlags}.newApprovalHint,
	}, in.In)
	for line := range strings.Lines(response.Stderr) {
		in.logf("%s\n", strings.TrimSuffix(line, "\n"))
	}
	if len(response.Stdout) > 0 {
		if _, err := in.Out.Write(response.Stdout); err != nil {
			return fmt.Errorf("write the response: %w", err)
		}
	}
	return exitStatus(response.Status)
}
