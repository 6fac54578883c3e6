package cli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/interlock/interlock/cmd/interlock/internal/install"
)

type doctorCmd struct {
	Policy string `placeholder:"FILE" help:"Also check this policy file. By default, interlock.yaml if it exists."`
	stateDirFlag
	jsonFlag
}

func (*doctorCmd) Help() string {
	return `Checks each installation of this project and this user, with its policy and state directory. It runs the installed
hook on a harmless and a denied sample event, which are not charged or recorded. It also checks each file of
"interlock install mcp", without starting its servers. The exit status is 1 if a check fails.

Examples:

	interlock doctor
	interlock doctor --json`
}

func (c *doctorCmd) Run(in *invocation) error {
	options, err := c.buildOptions()
	if err != nil {
		return err
	}
	reports, err := install.Diagnose(in.ctx, options)
	if err != nil {
		return err
	}
	for _, report := range reports {
		if !c.JSON {
			c.printReport(in, report)
		} else if err := in.printJSON(report); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(reports, install.Report.HasFailure) {
		return statusNegative
	}
	return nil
}

func (c *doctorCmd) buildOptions() (install.DiagnoseOptions, error) {
	workDir, err := os.Getwd()
	options := install.DiagnoseOptions{WorkDir: workDir, DefaultStateDir: c.findStateDir()}
	if c.State != "" {
		options.StateDir = options.DefaultStateDir
	}
	var policyErr error
	if c.Policy != "" {
		options.Policy, policyErr = filepath.Abs(c.Policy)
	} else if _, err := os.Lstat(defaultPolicyName); err == nil {
		options.Policy = filepath.Join(workDir, defaultPolicyName)
	}
	return options, errors.Join(err, policyErr)
}

func (*doctorCmd) printReport(in *invocation, report install.Report) {
	in.printf("%s %s\n", in.colorize(bold, report.Subject), report.Path)
	for _, finding := range report.Findings {
		in.printFinding(finding)
	}
}
