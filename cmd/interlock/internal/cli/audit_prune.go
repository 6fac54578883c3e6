package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
)

type auditPruneCmd struct {
	Before string `required:"" placeholder:"TIME" help:"Remove the files whose entries are all older: an age (90d), a local date (2026-03-01) or RFC 3339."`
	DryRun bool   `help:"Print what would be removed, and remove nothing."`
	Force  bool   `help:"Remove files that fail verification, and store the failure in the signed record."`
	stateDirFlag
	jsonFlag
}

func (*auditPruneCmd) Help() string {
	return `Verifies and removes whole rotated files, oldest first, and appends a signed record to audit.pruned. What remains still verifies. The current file, audit.jsonl, is never removed, and agents can continue to run. The exit status is 1 if the files fail verification.

Examples:

  interlock audit prune --before 365d
  interlock audit prune --before 2026-01-01 --dry-run`
}

// A pruneResult is the result of audit prune, in its JSON form.
type pruneResult struct {
	Files       []string `json:"files"`
	Bytes       int64    `json:"bytes"`
	Entries     int64    `json:"entries"`
	First       int64    `json:"first,omitempty"`
	Last        int64    `json:"last,omitempty"`
	VerifyError string   `json:"verify_error,omitempty"`
	DryRun      bool     `json:"dry_run,omitempty"`
}

func (c *auditPruneCmd) Run(in *invocation) error {
	before, timeErr := parseFilterTime("--before", c.Before)
	dir, dirErr := app.ResolveStateDir(c.State)
	if err := errors.Join(timeErr, dirErr); err != nil {
		return err
	}
	progress := in.newProgressLine("Checking the files to prune")
	record, err := app.PruneAudit(progress.attach(in.ctx), dir, audit.PruneConfig{Before: before, DryRun: c.DryRun, Force: c.Force}, in.logger)
	progress.clear()
	if tamperErr, tampered := errors.AsType[*audit.TamperError](err); tampered {
		in.logf("interlock: nothing was pruned, because verification failed: %s:%d: entry %d: %s\n", tamperErr.File, tamperErr.Line, tamperErr.Index, tamperErr.Problem)
		in.logf("Restore the files. Otherwise, pass --force to prune and record the failure, after moving audit.pruned away if it is the altered file.\n")
		return statusNegative
	}
	if err != nil {
		return err
	}
	result := pruneResult{
		Files: append([]string{}, record.Files...), Bytes: record.Bytes, First: record.First, Last: record.Last,
		VerifyError: record.VerifyError, DryRun: c.DryRun,
	}
	if len(record.Files) > 0 {
		result.Entries = record.Last - record.First + 1
	}
	if c.JSON {
		return in.printJSON(result)
	}
	in.printPruneResult(result, before)
	return nil
}

func (in *invocation) printPruneResult(result pruneResult, before time.Time) {
	if len(result.Files) == 0 {
		in.printf("Nothing to prune: no rotated file has only entries from before %s. The current file is never removed.\n", before.Local().Format(time.DateTime))
		return
	}
	verb := "Pruned"
	if result.DryRun {
		verb = "Would prune"
	}
	in.printf("%s entries %d to %d. Files: %d. Size: %s.\n", verb, result.First, result.Last, len(result.Files), humanize.IBytes(uint64(result.Bytes)))
	for _, name := range result.Files {
		in.printf("  %s\n", name)
	}
	if result.VerifyError != "" {
		in.printf("%s %s\n", in.colorize(yellow, "Verification failed:"), result.VerifyError)
	}
}

// A retentionPeriod is a flag's positive age, such as 90d. Zero means unset.
type retentionPeriod time.Duration

func (p *retentionPeriod) UnmarshalText(text []byte) error {
	age, ok := parseAge(string(text))
	if !ok || age == 0 {
		return fmt.Errorf("expected a positive age such as 90d or 12h, got %q", text)
	}
	*p = retentionPeriod(age)
	return nil
}
