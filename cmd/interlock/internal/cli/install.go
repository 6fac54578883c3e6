package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/cmd/interlock/internal/install"
	"github.com/interlock/interlock/policy"
)

// defaultPolicyName is the name of the policy file if no flag specifies one.
const defaultPolicyName = "interlock.yaml"

// installTarget selects the configuration file that install and uninstall edit.
type installTarget struct {
	Host   string `arg:"" enum:"claude,codex,gemini,copilot,qwen,mcp" help:"The coding agent: claude, codex, gemini, copilot or qwen. Or mcp, for an MCP client."`
	File   string `arg:"" optional:"" help:"With mcp, the client's JSON configuration file."`
	Global bool   `help:"Edit your user configuration, which applies to every project, instead of this project's."`
}

// loadConfig reads the selected configuration file.
func (t installTarget) loadConfig() (*install.Config, error) {
	workDir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	config, err := install.Locate(t.Host, t.Global, workDir)
	if err != nil {
		return nil, err
	}
	if config.AliasesUserConfig() {
		return nil, fmt.Errorf("%s is your user configuration: add --global, or run this command in a project's directory", config.Path)
	}
	if err := config.Load(); err != nil {
		return nil, fmt.Errorf("%w\nNothing was changed. Correct the file, and repeat the command", err)
	}
	return config, nil
}

// installOutput is the result of install or uninstall.
type installOutput struct {
	Host          string            `json:"host"`
	Config        string            `json:"config"`
	ChangedEvents []string          `json:"changed_events,omitempty"`
	RemovedBOM    bool              `json:"removed_bom,omitempty"`
	Policy        string            `json:"policy,omitempty"`
	WrotePolicy   bool              `json:"wrote_policy,omitempty"`
	State         string            `json:"state,omitempty"`
	Findings      []install.Finding `json:"findings,omitempty"`
	Steps         []string          `json:"steps,omitempty"`
}

type installCmd struct {
	installTarget
	Policy string `placeholder:"FILE" help:"The policy file. By default, interlock.yaml in the project or, with --global, in interlock in your configuration directory."`
	stateDirFlag
	jsonFlag
}

func (*installCmd) Help() string {
	return `Writes the coding-agent preset if the policy file does not exist, and adds hooks that enforce the policy to the
agent's configuration. The rest of the configuration is preserved. Repeating the command repairs the hooks, and
retains their policy and state directory unless a flag specifies others.

With mcp, it puts the proxy in front of each stdio server in the file, and writes the default preset instead.

Examples:

	interlock install claude
	interlock install codex --global
	interlock install mcp .mcp.json`
}

func (c *installCmd) Run(in *invocation) error {
	if c.Host == mcpTarget {
		return c.runMCP(in)
	}
	config, err := c.loadConfig()
	if err != nil {
		return err
	}
	command, err := c.buildCommand(config)
	if err != nil {
		return err
	}
	output := installOutput{Host: c.Host, Config: config.Path, Policy: command.Policy, State: command.State, Steps: config.ListSteps()}
	output.RemovedBOM = config.HasUnsupportedBOM()
	output.ChangedEvents, err = config.SetHooks(command)
	if err != nil {
		return err
	}
	// The policy must load before the hooks are saved, or they would block every call.
	p, isNew, err := loadOrWritePolicy(command.Policy, "coding-agent")
	if err != nil {
		return err
	}
	output.WrotePolicy = isNew
	if err := config.Save(); err != nil {
		return err
	}
	output.Findings = config.CheckEnforcement(in.ctx, p, command)
	if c.JSON {
		return in.printJSON(output)
	}
	c.printOutput(in, output)
	return nil
}

// loadOrWritePolicy loads the policy at path. If nothing exists there, it first writes preset, and isNew is true.
func loadOrWritePolicy(path, preset string) (p *policy.Policy, isNew bool, err error) {
	_, err = os.Lstat(path)
	isNew = errors.Is(err, fs.ErrNotExist)
	if isNew {
		if err := writePreset(path, preset); err != nil {
			return nil, false, err
		}
	}
	p, err = policy.Load(path)
	return p, isNew, err
}

// buildCommand returns the paths for the hooks. Each is that of a flag, or else that of
// the project's or user's existing installation, or else the default.
func (c *installCmd) buildCommand(config *install.Config) (install.Command, error) {
	executable, err := install.FindExecutable()
	if err != nil {
		return install.Command{}, err
	}
	previous, _ := config.FindCommand()
	if !config.IsOwnCommand(previous) {
		previous = install.Command{}
	}
	policyPath := cmp.Or(c.Policy, previous.Policy)
	if policyPath == "" {
		policyPath, err = findDefaultPolicy(config.Root())
		if err != nil {
			return install.Command{}, err
		}
	}
	policyPath, policyErr := filepath.Abs(policyPath)
	stateDir, stateErr := app.ResolveStateDir(cmp.Or(c.State, previous.State))
	command := install.Command{Executable: executable, Policy: policyPath, State: stateDir, Root: config.Root()}
	return command, errors.Join(policyErr, stateErr)
}

// findDefaultPolicy returns the path of the policy of the project in root or, if root is empty, of the user.
func findDefaultPolicy(root string) (string, error) {
	if root != "" {
		return filepath.Join(root, defaultPolicyName), nil
	}
	configDir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("no default policy file (%w): specify one with --policy", err)
	}
	return filepath.Join(configDir, "interlock", defaultPolicyName), nil
}

func (c *installCmd) printOutput(in *invocation, output installOutput) {
	if output.WrotePolicy {
		in.printf("Wrote the coding-agent preset to %s.\n", output.Policy)
	} else {
		in.printf("The policy is %s.\n", output.Policy)
	}
	if output.RemovedBOM {
		in.printf("Removed the byte-order mark from %s, because %s cannot read a file that has one.\n", output.Config, c.Host)
	}
	steps := output.Steps
	if len(output.ChangedEvents) == 0 {
		in.printf("The hooks in %s are up to date.\n", output.Config)
	} else {
		in.printf("Wrote hooks for %s to %s.\n", strings.Join(output.ChangedEvents, ", "), output.Config)
		steps = append([]string{"Restart " + c.Host + " if it is running."}, steps...)
		if !c.Global {
			steps = append(steps, "Do not commit the hooks: they contain this machine's paths. The policy can be committed.")
		}
	}
	in.printf("The audit log and the state are in %s.\n", output.State)
	for _, finding := range output.Findings {
		in.printFinding(finding)
	}
	in.printf("\nNext:\n")
	for _, step := range steps {
		in.printf("  - %s\n", step)
	}
	in.printf("  - Run \"interlock doctor\" to test the hooks.\n")
}

// printFinding prints a finding, with each further line and its fix indented below it.
func (in *invocation) printFinding(finding install.Finding) {
	severityColor := green
	switch finding.Severity {
	case install.Note:
		severityColor = yellow
	case install.Failure:
		severityColor = red
	}
	label := in.colorize(severityColor, fmt.Sprintf("%-4s", finding.Severity))
	for line := range strings.SplitSeq(finding.Message, "\n") {
		in.printf("  %s  %s\n", label, line)
		label = "    "
	}
	if finding.Fix != "" {
		in.printf("        Fix: %s\n", finding.Fix)
	}
}

type uninstallCmd struct {
	installTarget
	jsonFlag
}

func (*uninstallCmd) Help() string {
	return `Removes the hooks or proxies that "interlock install" added. Other hooks, the policy and the state remain.

Examples:

	interlock uninstall claude
	interlock uninstall codex --global
	interlock uninstall mcp .mcp.json`
}

func (c *uninstallCmd) Run(in *invocation) error {
	if c.Host == mcpTarget {
		return c.runMCP(in)
	}
	config, err := c.loadConfig()
	if err != nil {
		return err
	}
	output := installOutput{Host: c.Host, Config: config.Path, ChangedEvents: config.RemoveHooks()}
	if len(output.ChangedEvents) > 0 {
		if err := config.Save(); err != nil {
			return err
		}
	}
	if c.JSON {
		return in.printJSON(output)
	}
	if len(output.ChangedEvents) == 0 {
		in.printf("There are no Interlock hooks in %s.\n", config.Path)
	} else {
		in.printf("Removed the hooks for %s from %s.\n", strings.Join(output.ChangedEvents, ", "), config.Path)
	}
	c.printOtherScope(in)
	return nil
}

// printOtherScope reports an installation for the host that remains in the scope that c did not select.
func (c *uninstallCmd) printOtherScope(in *invocation) {
	other, err := installTarget{Host: c.Host, Global: !c.Global}.loadConfig()
	if err != nil {
		return // doctor reports a file that cannot be read
	}
	if _, isInstalled := other.FindCommand(); isInstalled {
		in.printf("The hooks in %s still apply; \"%s\" removes them.\n", other.Path, other.FormatInvocation("uninstall"))
	}
}
