package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/cmd/interlock/internal/install"
	"github.com/interlock/interlock/policy"
)

// mcpTarget is the argument of install and uninstall that selects an MCP client's configuration.
const mcpTarget = "mcp"

// Validate is called by kong after it parses the arguments.
func (t installTarget) Validate() error {
	switch {
	case t.Host == mcpTarget && t.File == "":
		return errors.New("mcp needs the client's configuration file, such as .mcp.json")
	case t.Host == mcpTarget && t.Global:
		return errors.New("--global does not apply to mcp, which edits the file that you specify")
	case t.Host != mcpTarget && t.File != "":
		return fmt.Errorf("unexpected argument %s: only mcp takes a file", t.File)
	}
	return nil
}

// loadMCPConfig reads the client's configuration file.
func (t installTarget) loadMCPConfig() (*install.MCPConfig, error) {
	path, err := filepath.Abs(t.File)
	if err != nil {
		return nil, err
	}
	config, err := install.LoadMCPConfig(path)
	if err != nil {
		return nil, fmt.Errorf("%w\nNothing was changed", err)
	}
	return config, nil
}

// mcpInstallOutput is the result of "install mcp" or "uninstall mcp".
type mcpInstallOutput struct {
	Config          string            `json:"config"`
	ChangedServers  []string          `json:"changed_servers,omitempty"`
	Policies        []string          `json:"policies,omitempty"`
	WrittenPolicies []string          `json:"written_policies,omitempty"`
	State           string            `json:"state,omitempty"`
	Findings        []install.Finding `json:"findings,omitempty"`
}

func (c *installCmd) runMCP(in *invocation) error {
	config, err := c.loadMCPConfig()
	if err != nil {
		return err
	}
	overrides, defaults, err := c.buildProxyCommands(config)
	if err != nil {
		return err
	}
	output := mcpInstallOutput{Config: config.Path, State: defaults.State}
	output.ChangedServers, err = config.WrapServers(overrides, defaults)
	if err != nil {
		return err
	}
	// Each policy must load before the file is saved, or its servers would not start.
	output.Policies = config.ListPolicies()
	policies := map[string]*policy.Policy{}
	for _, path := range output.Policies {
		p, isNew, err := loadOrWritePolicy(path, "default")
		if err != nil {
			return err
		}
		policies[path] = p
		if isNew {
			output.WrittenPolicies = append(output.WrittenPolicies, path)
		}
	}
	if err := config.Save(); err != nil {
		return err
	}
	output.Findings = config.CheckEnforcement(in.ctx, policies)
	if err := install.RegisterMCPConfig(config.Path); err != nil {
		output.Findings = append(output.Findings, install.Finding{Severity: install.Note, Message: "cannot " + err.Error()})
	}
	if c.JSON {
		return in.printJSON(output)
	}
	in.printMCPInstallation(output)
	return nil
}

// buildProxyCommands returns the arguments of [install.MCPConfig.WrapServers]. The overrides are this
// program and the flags. The defaults for a new server are the paths of the file's first proxy, if it has one.
func (c *installCmd) buildProxyCommands(config *install.MCPConfig) (overrides, defaults install.Command, err error) {
	var executableErr, policyErr, stateErr error
	previous, _ := config.FindCommand()
	defaults.Policy, policyErr = filepath.Abs(cmp.Or(c.Policy, previous.Policy, defaultPolicyName))
	defaults.State, stateErr = app.ResolveStateDir(cmp.Or(c.State, previous.State))
	overrides.Executable, executableErr = install.FindExecutable()
	if c.Policy != "" {
		overrides.Policy = defaults.Policy
	}
	if c.State != "" {
		overrides.State = defaults.State
	}
	return overrides, defaults, errors.Join(executableErr, policyErr, stateErr)
}

func (in *invocation) printMCPInstallation(output mcpInstallOutput) {
	for _, path := range output.WrittenPolicies {
		in.printf("Wrote the default preset to %s.\n", path)
	}
	if len(output.ChangedServers) == 0 {
		in.printf("The servers in %s are up to date.\n", output.Config)
	} else {
		in.printf("Put the proxy in front of %s in %s.\n", strings.Join(output.ChangedServers, ", "), output.Config)
	}
	if len(output.Policies) > len(output.WrittenPolicies) {
		in.printf("The policy is %s.\n", strings.Join(output.Policies, ", "))
	}
	if len(output.Policies) > 0 {
		in.printf("The audit log and the state are in %s.\n", output.State)
	}
	for _, finding := range output.Findings {
		in.printFinding(finding)
	}
	in.printf("\nNext:\n")
	if len(output.ChangedServers) > 0 {
		in.printf("  - Restart the client if it is running.\n")
		in.printf("  - Do not commit the file: it contains this machine's paths. The policy can be committed.\n")
	}
	in.printf("  - Repeat this command after you add a server. \"interlock doctor\" reports one that has no proxy.\n")
}

func (c *uninstallCmd) runMCP(in *invocation) error {
	config, err := c.loadMCPConfig()
	if err != nil {
		return err
	}
	output := mcpInstallOutput{Config: config.Path, ChangedServers: config.UnwrapServers()}
	if len(output.ChangedServers) > 0 {
		if err := config.Save(); err != nil {
			return err
		}
	}
	if err := install.UnregisterMCPConfig(config.Path); err != nil {
		in.logf("interlock: cannot %s\n", err)
	}
	switch {
	case c.JSON:
		return in.printJSON(output)
	case len(output.ChangedServers) == 0:
		in.printf("There are no proxies from \"interlock install mcp\" in %s.\n", config.Path)
	default:
		in.printf("Removed the proxy from %s in %s. Restart the client if it is running.\n", strings.Join(output.ChangedServers, ", "), config.Path)
	}
	return nil
}
