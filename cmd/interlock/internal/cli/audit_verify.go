package cli

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/internal/keyfile"
)

type auditVerifyCmd struct {
	Key *string `placeholder:"FILE" help:"The public key, stored where agents cannot write. By default, audit.pub in the state directory."`
	stateDirFlag
	jsonFlag
}

func (*auditVerifyCmd) Help() string {
	return `Checks the hash chain and the signed checkpoints. The exit status is 0 if the log is intact, 1 if it was altered or entries are missing, and 2 if it could not be checked. Files that logrotate left beside the log, such as audit.jsonl.1 and audit.jsonl.2.gz, are checked too.

Examples:

  interlock audit verify
  interlock audit verify --state ./copy --key ./trusted/audit.pub`
}

type logPosition struct {
	File    string `json:"file"`
	Line    int64  `json:"line,omitempty"`
	Entry   int64  `json:"entry,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// logGap is the JSON form of an [audit.Gap].
type logGap struct {
	File    string      `json:"file"`
	Line    int64       `json:"line"`
	First   int64       `json:"first"`
	Last    int64       `json:"last"`
	Cause   audit.Cause `json:"cause,omitempty"`
	Problem string      `json:"problem"`
}

// A verification is the result of audit verify, in its JSON form.
type verification struct {
	Intact    bool          `json:"intact"`
	Entries   int64         `json:"entries"`
	Files     int           `json:"files"`
	Uncovered int64         `json:"uncovered"`
	Crashes   []logPosition `json:"crashes,omitempty"`
	Archives  []string      `json:"archives,omitempty"`
	Missing   []logGap      `json:"missing,omitempty"`
	Altered   *logPosition  `json:"altered,omitempty"`

	Pruned int64               `json:"pruned,omitempty"` // entries, which Entries does not count
	Prunes []audit.PruneRecord `json:"prunes,omitempty"`
}

func (c *auditVerifyCmd) Run(in *invocation) error {
	dir, err := app.ResolveStateDir(c.State)
	if err != nil {
		return err
	}
	var key ed25519.PublicKey
	if c.Key != nil {
		key, err = keyfile.LoadPublic(*c.Key)
		if err != nil {
			return fmt.Errorf("--key: %w", err)
		}
	}
	progress := in.newProgressLine("Verifying")
	report, err := app.VerifyAudit(progress.attach(in.ctx), dir, key)
	progress.clear()
	v := verification{Intact: err == nil, Entries: report.Entries - report.Pruned, Files: report.Files, Uncovered: report.Entries - report.Covered}
	for _, crash := range report.Crashes {
		v.Crashes = append(v.Crashes, logPosition{File: crash.File, Line: crash.Line})
	}
	v.Archives, v.Pruned, v.Prunes = report.Archives, report.Pruned, report.Prunes
	for _, gap := range report.Gaps {
		v.Missing = append(v.Missing, logGap{gap.File, gap.Line, gap.First, gap.Last, gap.Cause, gap.String()})
	}
	_, onlyGaps := errors.AsType[*audit.GapError](err)
	if err != nil && !onlyGaps {
		tamperErr, tampered := errors.AsType[*audit.TamperError](err)
		if !tampered {
			return err
		}
		v.Altered = &logPosition{tamperErr.File, tamperErr.Line, tamperErr.Index, tamperErr.Problem}
	}
	if !c.JSON {
		in.printVerification(v)
	} else if err := in.printJSON(v); err != nil {
		return err
	}
	if !v.Intact {
		return statusNegative
	}
	return nil
}

func (in *invocation) printVerification(v verification) {
	switch a := v.Altered; {
	case a == nil && len(v.Missing) > 0:
		in.printf("%s Entries are missing; those that remain form a valid chain. If files were moved, move them back beside the log, as audit.jsonl.1 or audit.jsonl.2.gz.\n", in.colorize(red, "Incomplete."))
	case a == nil:
		in.printf("%s Entries: %d. Files: %d. Entries that no checkpoint covers: %d.\n", in.colorize(green, "Intact."), v.Entries, v.Files, v.Uncovered)
	case a.Line == 0:
		in.printf("%s %s: %s\n", in.colorize(red, "Altered:"), a.File, a.Problem)
	default:
		in.printf("%s %s:%d: entry %d: %s\n", in.colorize(red, "Altered:"), a.File, a.Line, a.Entry, a.Problem)
	}
	for _, gap := range v.Missing {
		in.printf("%s %s:%d: %s\n", in.colorize(red, "Missing:"), gap.File, gap.Line, gap.Problem)
	}
	if v.Pruned > 0 {
		latest := v.Prunes[len(v.Prunes)-1]
		in.printf("Pruned: entries 1 to %d, with a signed record. The latest prune was at %s.\n", v.Pruned, latest.Time.Local().Format(time.DateTime))
	}
	for _, prune := range v.Prunes {
		if prune.VerifyError != "" {
			in.printf("%s entries %d to %d failed verification when they were pruned: %s\n", in.colorize(yellow, "Forced:"), prune.First, prune.Last, prune.VerifyError)
		}
	}
	for _, archive := range v.Archives {
		in.printf("%s %s: another program renamed or copied the log to this file, and it was checked too\n", in.colorize(yellow, "Rotated:"), archive)
	}
	for _, crash := range v.Crashes {
		in.printf("%s %s:%d: a writer did not finish this line\n", in.colorize(yellow, "Crash:"), crash.File, crash.Line)
	}
}
