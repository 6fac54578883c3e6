package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/internal/termsafe"
)

const (
	maxTail      = 100_000
	labelPadding = "         " // as wide as the column of results and kinds
)

type auditCmd struct {
	Verify     auditVerifyCmd     `cmd:"" help:"Check that the log has not been altered."`
	Tail       auditTailCmd       `cmd:"" help:"Print the newest entries."`
	Session    auditSessionCmd    `cmd:"" help:"Print everything that one session did."`
	Unreported auditUnreportedCmd `cmd:"" help:"Find allowed calls with no outcome, and blocked calls that report success."`
	Export     auditExportCmd     `cmd:"" help:"Write the log as CSV or JSON Lines."`
	Stats      auditStatsCmd      `cmd:"" help:"Count calls by result, tool, agent and rule."`
	Prune      auditPruneCmd      `cmd:"" help:"Remove whole files of old entries. What remains still verifies."`
}

func (*auditCmd) Help() string {
	return `Examples:

  interlock audit verify
  interlock audit tail --follow
  interlock audit stats --since 7d
  interlock audit prune --before 365d`
}

type auditTailCmd struct {
	Lines  int  `short:"n" default:"20" placeholder:"N" help:"How many entries to print (default 20)."`
	Follow bool `short:"f" help:"Continue printing entries as they are written, until interrupted."`
	auditFlags
}

func (*auditTailCmd) Help() string {
	return `Examples:

  interlock audit tail -n 50 --result deny
  interlock audit tail --follow --agent billing-bot
  interlock audit tail --tenant acme --field order=A-1042`
}

func (c *auditTailCmd) Run(in *invocation) error {
	if c.Lines < 0 || c.Lines > maxTail {
		return fmt.Errorf(`--lines must be from 0 to %d; "audit export" prints the complete log`, maxTail)
	}
	return c.withLog(func(path string, filter audit.Filter) error {
		// Even for no lines, the newest entry determines where following starts.
		progress := in.newProgressLine("Searching")
		entries, err := audit.Last(progress.attach(in.ctx), path, max(c.Lines, 1), filter)
		progress.clear()
		if err != nil && (!c.Follow || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
		var newestIndex int64
		if len(entries) > 0 {
			newestIndex = entries[len(entries)-1].Index
		}
		err = in.withBufferedOutput(func(in *invocation) (err error) {
			for i := 0; i < min(len(entries), c.Lines) && err == nil; i++ {
				err = in.printEntry(entries[i], c.JSON)
			}
			return err
		})
		if err != nil || !c.Follow {
			return err
		}
		err = followLog(in.ctx, path, filter, newestIndex, func(e audit.Entry) error { return in.printEntry(e, c.JSON) })
		if in.ctx.Err() != nil {
			return nil // a signal is the normal end of --follow
		}
		return err
	})
}

type auditSessionCmd struct {
	ID string `arg:"" help:"The session's ID."`
	auditFlags
}

func (*auditSessionCmd) Help() string {
	return `Prints the session's decisions, approvals and outcomes, oldest first.

Examples:

  interlock audit session ID
  interlock audit session ID --tool refund --json`
}

func (c *auditSessionCmd) Run(in *invocation) error {
	if c.ID == "" || c.Session != "" && c.Session != c.ID {
		return errors.New("specify one session ID")
	}
	c.Session = c.ID
	return c.withLog(func(path string, filter audit.Filter) error { return in.printLog(path, filter, c.JSON) })
}

type auditExportCmd struct {
	Format string `placeholder:"FORMAT" help:"csv (the default) or jsonl, which is the same as --json."`
	auditFlags
}

func (*auditExportCmd) Help() string {
	return `Writes to standard output, across rotated files. An export cannot be verified: for evidence, copy the log's own files.

Examples:

  interlock audit export --since 30d > audit.csv
  interlock audit export --json --result deny`
}

func (c *auditExportCmd) Run(in *invocation) error {
	format, err := parseFilterWord("--format", c.Format, "csv", "jsonl")
	if err != nil {
		return err
	}
	if c.JSON && format == "csv" {
		return errors.New("--json cannot be combined with --format csv")
	}
	return c.withLog(func(path string, filter audit.Filter) error {
		if c.JSON || format == "jsonl" {
			return in.printLog(path, filter, true)
		}
		progress := in.newExportProgressLine()
		defer progress.clear()
		return audit.WriteCSV(in.Out, audit.Read(progress.attach(in.ctx), path, filter))
	})
}

type auditUnreportedCmd struct{ auditFlags }

func (*auditUnreportedCmd) Help() string {
	return `"unreported" is a call that was allowed, with no outcome in the log. Calls that are still running are among them: exclude those with --until. "contradicted" is a success reported for a call that was blocked.

Examples:

  interlock audit unreported --since 24h --until 5m`
}

func (c *auditUnreportedCmd) Run(in *invocation) error {
	return c.withLog(func(path string, filter audit.Filter) error {
		progress := in.newProgressLine("Reading")
		unreported, contradicted, err := audit.Reconcile(progress.attach(in.ctx), path, filter)
		progress.clear()
		if err != nil {
			return err
		}
		return in.withBufferedOutput(func(in *invocation) error { return c.printFindings(in, unreported, contradicted) })
	})
}

func (c *auditUnreportedCmd) printFindings(in *invocation, unreported iter.Seq2[audit.Entry, error], contradicted []audit.Entry) error {
	found := len(contradicted) > 0
	for e, err := range unreported {
		if err == nil {
			err = c.printFinding(in, "unreported", e)
		}
		if err != nil {
			return err
		}
		found = true
	}
	for _, e := range contradicted {
		if err := c.printFinding(in, "contradicted", e); err != nil {
			return err
		}
	}
	if !found && !c.JSON {
		in.logf("No call is unreported or contradicted.\n")
	}
	return nil
}

// printFinding prints e, labelled with finding.
func (c *auditUnreportedCmd) printFinding(in *invocation, finding string, e audit.Entry) error {
	if c.JSON {
		return in.printJSON(struct {
			Finding string      `json:"finding"`
			Entry   audit.Entry `json:"entry"`
		}{finding, e})
	}
	in.printf("%-12s  ", escapedText(finding))
	return in.printEntry(e, false)
}

func (in *invocation) printLog(path string, filter audit.Filter, asJSON bool) error {
	if asJSON {
		progress := in.newExportProgressLine()
		defer progress.clear()
		return audit.WriteJSONLines(progress.attach(in.ctx), in.Out, path, filter)
	}
	progress := in.newProgressLine("Reading")
	sharesTerminal := isTerminal(in.Out)
	return in.withBufferedOutput(func(in *invocation) error {
		defer progress.clear()
		found := false
		for e, err := range audit.Read(progress.attach(in.ctx), path, filter) {
			if sharesTerminal {
				progress.clear()
			}
			if err != nil {
				return err
			}
			if err := in.printEntry(e, false); err != nil {
				return err
			}
			found = true
		}
		if !found {
			progress.clear()
			in.logf("No entry matches.\n")
		}
		return nil
	})
}

func (in *invocation) printEntry(e audit.Entry, asJSON bool) error {
	if asJSON {
		return in.printJSON(e)
	}
	label, labelColor := string(e.Kind), faint
	details := make([]byte, 0, 256) // each starts with a space
	addDetail := func(name, value string) {
		if value != "" {
			details = append(append(details, ' '), name...)
			details = append(append(details, '='), value...)
		}
	}
	addDetail("agent", e.Agent)
	addDetail("session", e.Session)
	addDetail("tenant", e.Tenant)
	addDetail("actor", e.Actor)
	addDetail("environment", e.Environment)
	addDetail("server", e.Server)
	switch {
	case e.Record != nil:
		label, labelColor = string(e.Result()), yellow
		switch e.Result() {
		case audit.ResultAllow:
			labelColor = green
		case audit.ResultDeny:
			labelColor = red
		}
		addDetail("point", string(e.Record.Point))
		addDetail("reason", e.Record.SummarizeReason())
		if e.Record.Mode == interlock.EvaluateOnly {
			details = append(details, " (not enforced)"...)
		}
	case e.Approval != nil:
		addDetail("request", e.Approval.Request)
		addDetail("status", e.Approval.Status)
		addDetail("answer", e.Approval.Answer)
		addDetail("by", e.Approval.By)
		addDetail("reason", e.Approval.Reason)
	case e.Pin != nil:
		addDetail("event", string(e.Pin.Event))
		addDetail("digest", fmt.Sprintf("%.19s", e.Pin.Digest))
		addDetail("by", e.Pin.By)
	case e.Pruned != nil:
		addDetail("entries", fmt.Sprintf("%d-%d", e.Pruned.First, e.Pruned.Last))
	case e.Kind == audit.KindResume:
		details = append(details, " (the log file was "+e.Cause.Description()+")"...)
	case e.Outcome != nil:
		addDetail("status", string(e.Outcome.Status))
		addDetail("took", strconv.FormatFloat(e.Outcome.DurationMS, 'f', 1, 64)+"ms")
	}
	for _, approval := range e.Approvals {
		addDetail("request", approval.Request)
		addDetail("approvers", strings.Join(approval.Approvers, ","))
	}
	if len(e.Fields) > 0 {
		for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
			addDetail("fields."+name, e.Fields[name].String())
		}
	}
	_, err := fmt.Fprintf(in.Out, "%s  #%-5d %s%s  %-16s %s\n", e.Time.Local().Format(time.DateTime), e.Index,
		in.colorize(labelColor, label), labelPadding[min(len(label), len(labelPadding)):],
		termsafe.Escape(cmp.Or(e.Tool, "-")), termsafe.Escape(string(details)))
	return err
}
