package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/cmd/interlock/internal/hook"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

// A Report holds the findings about one policy, state directory or installation.
type Report struct {
	Subject  string    `json:"subject"` // "policy", "state", "mcp" or a host's name
	Path     string    `json:"path"`
	Findings []Finding `json:"findings"`
}

// HasFailure reports whether any finding is a [Failure].
func (r Report) HasFailure() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == Failure })
}

// DiagnoseOptions specifies what [Diagnose] checks. Its paths are absolute.
type DiagnoseOptions struct {
	WorkDir string // the project whose installations are checked, beside the user's
	// Policy and StateDir are checked in addition to those that the installations name. Each may be empty.
	Policy, StateDir string
	// DefaultStateDir is checked if no other state directory is. It may be empty.
	DefaultStateDir string
}

// A diagnosis checks each policy and state directory once, however many installations share it.
type diagnosis struct {
	policies                                   map[string]*policy.Policy // by path; nil for one that does not load
	policyReports, stateReports, configReports []Report
}

// Diagnose checks every installation of the project and the user, with its policy and state directory.
// It runs the installed commands on sample events, which are not charged or recorded.
func Diagnose(ctx context.Context, options DiagnoseOptions) ([]Report, error) {
	d := &diagnosis{policies: map[string]*policy.Policy{}}
	if options.Policy != "" {
		d.checkPolicy(ctx, options.Policy)
	}
	if options.StateDir != "" {
		d.checkState(ctx, options.StateDir)
	}
	for _, hostName := range hook.HostNames() {
		for _, isGlobal := range []bool{false, true} {
			c, err := Locate(hostName, isGlobal, options.WorkDir)
			if err != nil {
				return nil, err
			}
			if findings := d.checkConfig(ctx, c); len(findings) > 0 {
				d.configReports = append(d.configReports, Report{hostName, c.Path, findings})
			}
		}
	}
	if err := d.checkMCPConfigs(ctx); err != nil {
		return nil, err
	}
	if len(d.stateReports) == 0 && options.DefaultStateDir != "" {
		d.checkState(ctx, options.DefaultStateDir)
	}
	if len(d.configReports) == 0 {
		// With a policy, the user may be running only the proxy or the service.
		finding := Finding{Note, "no hooks are installed for this project or this user", `Run "interlock install HOST" to guard a coding agent.`}
		if len(d.policyReports) == 0 {
			finding.Severity = Failure
		}
		d.configReports = append(d.configReports, Report{"project", options.WorkDir, []Finding{finding}})
	}
	return slices.Concat(d.policyReports, d.stateReports, d.configReports), nil
}

// checkPolicy loads the policy at path and runs its tests. It returns nil if the policy does not load.
func (d *diagnosis) checkPolicy(ctx context.Context, path string) *policy.Policy {
	if p, isChecked := d.policies[path]; isChecked {
		return p
	}
	p, err := policy.Load(path)
	var finding Finding
	switch {
	case errors.Is(err, fs.ErrNotExist):
		finding = Finding{Failure, err.Error(), `Restore the file, or write a new one with "interlock init --preset coding-agent --policy FILE".`}
	case err != nil:
		finding = Finding{Failure, err.Error(), "Correct the file. Until then, hooks that use it block every call."}
	default:
		finding = runPolicyTests(ctx, p, path)
	}
	d.policies[path] = p
	d.policyReports = append(d.policyReports, Report{"policy", path, []Finding{finding}})
	return p
}

func runPolicyTests(ctx context.Context, p *policy.Policy, path string) Finding {
	fix := fmt.Sprintf("Run \"interlock test --policy %s\" for the details.", quotePath(path))
	report, err := p.Test(ctx)
	if err != nil {
		return Finding{Failure, "cannot run its tests: " + err.Error(), fix}
	}
	failedCount := 0
	for _, result := range report.Results {
		if !result.Passed {
			failedCount++
		}
	}
	if failedCount > 0 {
		return Finding{Failure, fmt.Sprintf("%d of its %d tests fail", failedCount, len(report.Results)), fix}
	}
	return Finding{Severity: Passed, Message: fmt.Sprintf("it loads, and its %d tests pass", len(report.Results))}
}

func (d *diagnosis) checkState(ctx context.Context, directory string) {
	if !slices.ContainsFunc(d.stateReports, func(r Report) bool { return r.Path == directory }) {
		d.stateReports = append(d.stateReports, Report{"state", directory, []Finding{inspectState(ctx, directory)}})
	}
}

// inspectState checks that a host could use the state in directory. It creates no state.
func inspectState(ctx context.Context, directory string) Finding {
	if err := checkWritable(directory); err != nil {
		return Finding{Failure, "it is not writable: " + err.Error(), `Correct the permissions, or install again with "--state DIR".`}
	}
	stoppedAgents, err := readState(ctx, directory)
	switch {
	case errors.Is(err, store.ErrStateLost):
		return Finding{Failure, err.Error(), fmt.Sprintf("Restore the store, or run \"interlock store accept --state %s\".", quotePath(directory))}
	case err != nil:
		return Finding{Failure, err.Error(), "End any process that locks the file, or restore the file. Moving the directory away starts a new state."}
	case slices.Contains(stoppedAgents, interceptors.AllAgents):
		return Finding{Failure, "all agents are stopped", fmt.Sprintf("Run \"interlock resume --state %s\".", quotePath(directory))}
	}
	return Finding{Severity: Passed, Message: "it is usable"}
}

// checkWritable creates and deletes a file in directory or, if that does not exist, in its nearest ancestor that does.
func checkWritable(directory string) error {
	file, err := os.CreateTemp(directory, ".interlock-doctor-*")
	if errors.Is(err, fs.ErrNotExist) && directory != filepath.Dir(directory) {
		return checkWritable(filepath.Dir(directory))
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// readState opens the store and an existing audit log in directory, and returns the stopped agents.
func readState(ctx context.Context, directory string) (stoppedAgents []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	state, err := app.OpenState(app.StateConfig{Dir: directory})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	if _, err := os.Lstat(state.AuditPath()); err == nil {
		if _, err := state.OpenLog(); err != nil {
			return nil, err
		}
	}
	return interceptors.NewKillSwitch(state.Store()).Stopped(ctx)
}

// checkConfig returns the findings about the installation in c, or nil if it has none.
func (d *diagnosis) checkConfig(ctx context.Context, c *Config) []Finding {
	if c.AliasesUserConfig() {
		return nil
	}
	if err := c.Load(); err != nil {
		if c.content != nil && !strings.Contains(string(c.content), " hook "+c.Host()) {
			return nil // a malformed file without our hooks is not an installation
		}
		return []Finding{{Failure, err.Error(), "Correct the file. Until then, " + c.Host() + " may run without its hooks."}}
	}
	command, isInstalled := c.FindCommand()
	if !isInstalled {
		return nil
	}
	if finding, isBroken := c.findBrokenHook(command); isBroken {
		return []Finding{finding}
	}
	d.checkState(ctx, command.State)
	p := d.checkPolicy(ctx, command.Policy)
	if p == nil {
		return []Finding{{Failure, "the hooks block every call, because their policy does not load", "Correct " + command.Policy + "."}}
	}
	findings := slices.Concat(c.probeHook(ctx, p, command), c.CheckEnforcement(ctx, p, command))
	var trustSteps []string
	if !c.IsGlobal {
		trustSteps = c.host.projectSteps // Interlock cannot see whether the host trusts the project
	}
	for _, note := range slices.Concat(trustSteps, hook.ListLimitations(c.Host())) {
		findings = append(findings, Finding{Severity: Note, Message: note})
	}
	return findings
}

// findBrokenHook returns the first defect in the installed handlers that a new installation would repair.
func (c *Config) findBrokenHook(command Command) (finding Finding, isBroken bool) {
	if !filepath.IsAbs(command.Executable) || !filepath.IsAbs(command.Policy) || !filepath.IsAbs(command.State) {
		return c.newRepairFinding("the hook does not have absolute paths for the program, --policy and --state"), true
	}
	if c.HasUnsupportedBOM() {
		return c.newRepairFinding("%s cannot read the file, because it starts with a byte-order mark", c.Host()), true
	}
	if !c.IsOwnCommand(command) {
		return c.newRepairFinding("the hook has --root %q; expected %q", command.Root, c.Root()), true
	}
	if events := c.listOutdatedEvents(command); len(events) > 0 {
		return c.newRepairFinding("the hooks for %s are missing or were edited", strings.Join(events, ", ")), true
	}
	if _, err := os.Stat(command.Executable); err != nil {
		return c.newRepairFinding("cannot run the hook: %v", err), true
	}
	if !c.isSafeToRun(command.Executable) {
		return c.newRepairFinding("the hook names %s, which is not an installed interlock, so it was not run", command.Executable), true
	}
	return Finding{}, false
}

// newRepairFinding returns a failure whose fix is to install again.
func (c *Config) newRepairFinding(format string, args ...any) Finding {
	return Finding{Failure, fmt.Sprintf(format, args...), fmt.Sprintf("Run %q.", c.FormatInvocation("install"))}
}
