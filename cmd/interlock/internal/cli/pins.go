package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/cmd/interlock/internal/pins"
)

type pinsCmd struct {
	List   pinsListCmd   `cmd:"" help:"List the pinned tools, and whether each has changed."`
	Diff   pinsDiffCmd   `cmd:"" help:"Show how a server's tools differ from their pins."`
	Accept pinsAcceptCmd `cmd:"" help:"Pin the changed definitions of a server's tools."`
}

func (*pinsCmd) Help() string {
	return `The proxy pins each MCP tool's definition when a server first lists it, and hides a tool that changes.

Examples:

  interlock pins list
  interlock pins diff files
  interlock pins accept files`
}

type pinsListCmd struct {
	stateFlags
	jsonFlag
}

func (*pinsListCmd) Help() string {
	return `Examples:

  interlock pins list
  interlock pins list --json`
}

// A pinSummary is one line of "pins list". It has no text of a changed definition.
type pinSummary struct {
	Server      string                    `json:"server"`
	Tool        string                    `json:"tool"`
	Status      string                    `json:"status"` // "pinned" or "changed"
	Digest      string                    `json:"digest"`
	Since       time.Time                 `json:"since"`
	Annotations interlock.ToolAnnotations `json:"annotations,omitzero"`
}

func summarizePin(server string, pin *pins.Pin) pinSummary {
	accepted := pin.FindAccepted()
	summary := pinSummary{server, pin.Tool, "pinned", accepted.Digest, accepted.Since, accepted.ParseAnnotations()}
	if len(pin.Pending) > 0 {
		summary.Status = "changed"
	}
	return summary
}

func (c *pinsListCmd) Run(in *invocation) error {
	return c.withState(in, func(s *app.State) error {
		registry := pins.Registry{Store: s.Store()}
		servers, err := registry.ListServers(in.ctx)
		if err != nil {
			return err
		}
		var summaries []pinSummary
		for _, server := range servers {
			serverPins, err := registry.ListPins(in.ctx, server)
			if err != nil {
				return err
			}
			for _, pin := range serverPins {
				summaries = append(summaries, summarizePin(server, pin))
			}
		}
		if c.JSON {
			return printJSONLines(in, summaries)
		}
		if len(summaries) == 0 {
			in.logf("No tool is pinned.\n")
			return nil
		}
		rows := [][]string{{"SERVER", "TOOL", "STATUS", "PINNED", "DIGEST"}}
		for _, p := range summaries {
			rows = append(rows, []string{p.Server, p.Tool, p.Status, p.Since.Local().Format(time.DateTime), fmt.Sprintf("%.19s", p.Digest)})
		}
		return in.printColumns(rows)
	})
}

// pinSelection selects the changed tools of one server.
type pinSelection struct {
	Server string   `arg:"" help:"The server's name, as in \"pins list\"."`
	Tools  []string `arg:"" optional:"" name:"tool" help:"Only these tools."`
	stateFlags
}

// withChangedPins calls use with the selected pins that have a pending definition, if there are any.
func (c *pinSelection) withChangedPins(in *invocation, use func(*app.State, []*pins.Pin) error) error {
	return c.withState(in, func(s *app.State) error {
		selected, err := pins.Registry{Store: s.Store()}.ListPins(in.ctx, c.Server)
		if err != nil {
			return err
		}
		if len(selected) == 0 {
			return fmt.Errorf(`server %q has no pins; "interlock pins list" shows the servers that do`, c.Server)
		}
		for _, tool := range c.Tools {
			if !slices.ContainsFunc(selected, func(pin *pins.Pin) bool { return pin.Tool == tool }) {
				return fmt.Errorf("server %q has no pinned tool %q", c.Server, tool)
			}
		}
		selected = slices.DeleteFunc(selected, func(pin *pins.Pin) bool {
			isSelected := len(c.Tools) == 0 || slices.Contains(c.Tools, pin.Tool)
			return !isSelected || len(pin.Pending) == 0
		})
		if len(selected) == 0 {
			in.logf("No such tool of %s has changed.\n", c.Server)
			return nil
		}
		return use(s, selected)
	})
}

type pinsDiffCmd struct{ pinSelection }

func (*pinsDiffCmd) Help() string {
	return `Prints each member that differs: - is the pinned value, and + the server's. The text comes from the server, so do not give it to a model.

Examples:

  interlock pins diff files
  interlock pins diff files read_file`
}

func (c *pinsDiffCmd) Run(in *invocation) error {
	return c.withChangedPins(in, func(_ *app.State, changed []*pins.Pin) error {
		in.printPinChanges(changed)
		in.logf("To accept exactly this, run the same command with \"accept\" for \"diff\", and --digest %s\n", pins.DigestPending(changed...))
		return nil
	})
}

func (in *invocation) printPinChanges(changed []*pins.Pin) {
	for _, pin := range changed {
		for _, pending := range pin.Pending {
			in.printf("%s  changed %s\n", in.colorize(bold, pin.Tool), pending.Since.Local().Format(time.DateTime))
			for difference := range pins.ListDifferences(pin.FindAccepted(pending.Instances...), pending) {
				in.printf("  %s\n", difference.Path)
				if difference.Before != "" {
					in.printf("  %s\n", in.colorize(red, "- "+difference.Before))
				}
				if difference.After != "" {
					in.printf("  %s\n", in.colorize(green, "+ "+difference.After))
				}
			}
		}
	}
}

type pinsAcceptCmd struct {
	pinSelection
	Digest string `placeholder:"DIGEST" help:"Fail unless the changes are those for which \"pins diff\" printed this digest."`
}

func (*pinsAcceptCmd) Help() string {
	return `Prints the changes that it accepts. Running proxies then tell their clients that the list of tools has changed.

Examples:

  interlock pins accept files
  interlock pins accept files read_file`
}

func (c *pinsAcceptCmd) Run(in *invocation) error {
	return c.withChangedPins(in, func(s *app.State, changed []*pins.Pin) error {
		if c.Digest != "" && !strings.EqualFold(c.Digest, pins.DigestPending(changed...)) {
			return fmt.Errorf(`the changes do not have the digest %s, so nothing was accepted; run "interlock pins diff" again`, c.Digest)
		}
		log, err := s.OpenLog()
		if err != nil {
			return err
		}
		err = pins.Registry{Store: s.Store(), Log: log}.AcceptPending(in.ctx, c.Server, changed, getUserName())
		if err != nil {
			return err
		}
		in.recordChange(s, "pins accept", "server", c.Server, "tools", len(changed))
		in.printPinChanges(changed)
		in.printf("Tools accepted: %d\n", len(changed))
		return nil
	})
}
