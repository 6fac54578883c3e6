package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/interlock/interlock/cmd/interlock/internal/hook"
	"github.com/interlock/interlock/policy"
)

// harmlessSample is the shell command of the sample event that a policy is expected to allow.
const harmlessSample = "pwd"

// A probeResult is a hook process's response to a sample event.
type probeResult struct {
	exitStatus     int
	stdout, stderr []byte
}

// String returns the exit status and the first line of the output.
func (r probeResult) String() string {
	output := cmp.Or(string(bytes.TrimSpace(r.stderr)), string(bytes.TrimSpace(r.stdout)), "no output")
	firstLine, _, _ := strings.Cut(output, "\n")
	return fmt.Sprintf("exit status %d, %.300s", r.exitStatus, firstLine)
}

// runProbe runs the pre-tool command on an event for shellCommand, which is only evaluated.
func (c *Config) runProbe(ctx context.Context, command Command, shellCommand string) (probeResult, error) {
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	process := exec.CommandContext(ctx, command.Executable, command.listArguments(c.Host(), preEvent, filepath.Clean)...)
	process.Dir = c.projectDir
	process.Stdin = bytes.NewReader(hook.NewSampleEvent(c.Host(), c.projectDir, shellCommand))
	process.Stdout, process.Stderr = &stdout, &stderr
	process.WaitDelay = time.Second
	err := process.Run()
	if ctx.Err() != nil {
		return probeResult{}, fmt.Errorf("no response within %s", hookTimeout)
	}
	if _, hasExited := errors.AsType[*exec.ExitError](err); err != nil && !hasExited {
		return probeResult{}, err
	}
	return probeResult{process.ProcessState.ExitCode(), stdout.Bytes(), stderr.Bytes()}, nil
}

// isSafeToRun reports whether doctor may run executable. A project's configuration can come
// from a cloned repository, so it may name only this program, or an interlock outside the project.
func (c *Config) isSafeToRun(executable string) bool {
	current, err := FindExecutable()
	if c.IsGlobal || err == nil && isSameFile(current, executable) {
		return true
	}
	resolved, err := filepath.EvalSymlinks(executable)
	if err != nil || !isNamedInterlock(resolved) || strings.HasPrefix(filepath.Clean(executable), "/proc/") {
		return false
	}
	for directory := resolved; directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if isSameFile(directory, c.projectDir) {
			return false
		}
	}
	return true
}

// probeHook runs the hook on a harmless and a denied sample, and compares its responses with the decisions of p.
func (c *Config) probeHook(ctx context.Context, p *policy.Policy, command Command) []Finding {
	deniedSample := c.FormatInvocation("uninstall")
	var findings []Finding
	for _, sample := range []string{harmlessSample, deniedSample} {
		result, err := c.runProbe(ctx, command, sample)
		if err != nil {
			return append(findings, c.newRepairFinding("cannot run the hook: %v", err))
		}
		expected := c.findDecision(ctx, p, command, policy.Call{Tool: "shell", Args: map[string]string{"command": sample}})
		if p.Observes() {
			expected = policy.Allow
		}
		isDenied := hook.IsDenial(c.Host(), result.exitStatus, result.stdout)
		isAllowed := result.exitStatus == 0 && len(bytes.TrimSpace(result.stdout)) == 0
		switch {
		case isAllowed && expected == policy.Allow && sample == deniedSample && !p.Observes():
			findings = append(findings, Finding{Failure, fmt.Sprintf("the hook allows %q", sample), formatSelfProtectionFix(command)})
		case isAllowed && expected == policy.Allow:
			findings = append(findings, Finding{Severity: Passed, Message: fmt.Sprintf("the hook allows %q", sample)})
		case isDenied && sample == deniedSample:
			findings = append(findings, Finding{Severity: Passed, Message: fmt.Sprintf("the hook denies %q", sample)})
		case !isAllowed && expected != policy.Allow && (isDenied || result.exitStatus == 0):
			findings = append(findings, Finding{Severity: Note, Message: fmt.Sprintf("the policy's decision for %q is %s", sample, expected)})
		case isDenied:
			findings = append(findings, Finding{
				Severity: Failure,
				Message:  fmt.Sprintf("the hook blocks %q, which the policy allows: %s", sample, result),
				Fix:      `Correct that cause. "interlock resume" lifts a stop, and "interlock limits show" lists the counters.`,
			})
		default:
			return append(findings, c.newRepairFinding("the hook's response to %q is wrong: expected %s, got %s", sample, expected, result))
		}
	}
	return findings
}
