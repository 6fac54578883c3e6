package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/interlock/interlock/policy"
)

// checkMCPConfigs adds a report for each registered configuration that still exists.
func (d *diagnosis) checkMCPConfigs(ctx context.Context) error {
	paths, err := listMCPConfigs()
	if err != nil {
		return fmt.Errorf("list the MCP installations: %w", err)
	}
	for _, path := range paths {
		c, err := LoadMCPConfig(path)
		var findings []Finding
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			findings = []Finding{{Failure, err.Error(), "Correct the file."}}
		default:
			findings = d.checkMCPConfig(ctx, c)
		}
		if len(findings) > 0 {
			d.configReports = append(d.configReports, Report{"mcp", path, findings})
		}
	}
	return nil
}

// checkMCPConfig checks each server of c, with its policy and state directory. It starts no process.
func (d *diagnosis) checkMCPConfig(ctx context.Context, c *MCPConfig) []Finding {
	var findings []Finding
	for _, server := range c.servers {
		proxy, isWrapped := server.findProxy()
		if !isWrapped {
			continue
		}
		if finding, isBroken := c.findBrokenProxy(server.name, proxy); isBroken {
			findings = append(findings, finding)
			continue
		}
		command := proxy.getCommand()
		d.checkState(ctx, command.State)
		finding := Finding{Severity: Passed, Message: fmt.Sprintf("server %q runs behind the proxy", server.name)}
		if d.checkPolicy(ctx, command.Policy) == nil {
			finding = Finding{Failure, fmt.Sprintf("server %q cannot start, because its policy does not load", server.name), "Correct " + command.Policy + "."}
		}
		findings = append(findings, finding)
	}
	return append(findings, c.CheckEnforcement(ctx, d.policies)...)
}

// findBrokenProxy returns the first defect in the command line of a server's proxy.
func (c *MCPConfig) findBrokenProxy(serverName string, proxy installedProxy) (finding Finding, isBroken bool) {
	command := proxy.getCommand()
	if !filepath.IsAbs(command.Policy) || !filepath.IsAbs(command.State) {
		message := fmt.Sprintf("server %q does not have absolute paths for --policy and --state", serverName)
		return Finding{Failure, message, "Make them absolute. A client may start the proxy in any directory."}, true
	}
	if actual := getString(proxy.serverName); actual != serverName {
		return c.newRepairFinding("server %q has --server %q, so it gets the rules and pins of that name", serverName, actual), true
	}
	if _, err := exec.LookPath(command.Executable); err != nil {
		return c.newRepairFinding("cannot run the proxy of server %q: %v", serverName, err), true
	}
	return Finding{}, false
}

// newRepairFinding returns a failure whose fix is to install again.
func (c *MCPConfig) newRepairFinding(format string, args ...any) Finding {
	return Finding{Failure, fmt.Sprintf(format, args...), fmt.Sprintf("Run \"interlock install mcp %s\".", quotePath(c.Path))}
}

// CheckEnforcement returns a finding for each server that no installed proxy guards or that may
// not start, and for each policy that would not restrain the agent. policies holds the loaded
// policies by path; one that is absent or nil is not checked.
func (c *MCPConfig) CheckEnforcement(ctx context.Context, policies map[string]*policy.Policy) []Finding {
	var findings []Finding
	addNote := func(format string, args ...any) {
		findings = append(findings, Finding{Severity: Note, Message: fmt.Sprintf(format, args...)})
	}
	for _, server := range c.servers {
		if server.hasURL() {
			addNote(`server %q has a URL, and is guarded only if that is the address of an "interlock proxy --listen"`, server.name)
		}
		proxy, isWrapped := server.findProxy()
		switch {
		case isWrapped:
			if program := getString(proxy.serverCommand); isProgramMissing(program) {
				addNote(`server %q runs %q, which was not found from this shell; any arguments belong in "args"`, server.name, program)
			}
		case server.hasManualProxy():
			addNote("server %q has a proxy that you configured; install, uninstall and doctor skip it", server.name)
		case server.hasCommand():
			findings = append(findings, c.newRepairFinding("server %q runs without the proxy", server.name))
		}
	}
	for _, path := range c.ListPolicies() {
		switch p := policies[path]; {
		case p == nil:
		case p.Observes():
			addNote(`%s has "mode: observe", so its rules block nothing`, path)
		case c.isWritableByServer(ctx, p):
			addNote(`%s lets a server that writes files change %s; deny that path with a rule`, path, c.Path)
		}
	}
	return findings
}

// isProgramMissing reports whether program cannot be found. It is false if that depends on
// the client: for a relative path, and for a name with a variable.
func isProgramMissing(program string) bool {
	isRelativePath := !filepath.IsAbs(program) && strings.ContainsAny(program, `/\`) && !strings.Contains(program, " ")
	if isRelativePath || strings.Contains(program, "$") {
		return false
	}
	_, err := exec.LookPath(program)
	return err != nil
}

// isWritableByServer reports whether p allows one of the servers to write the configuration file.
func (c *MCPConfig) isWritableByServer(ctx context.Context, p *policy.Policy) bool {
	for _, server := range c.servers {
		call := policy.Call{Tool: "write_file", Args: map[string]string{"path": c.Path}, Agent: server.name, Server: server.name}
		explanation, err := p.Check(ctx, call)
		if err == nil && explanation.Decision == policy.Allow {
			return true
		}
	}
	return false
}
