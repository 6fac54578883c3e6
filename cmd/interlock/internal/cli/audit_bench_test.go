package cli_test

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/internal/testutil/clitest"
)

// writeBenchmarkCall writes the entries of one call. One in ten is denied, and has one entry instead of three.
func writeBenchmarkCall(b *testing.B, log *audit.Log, index int) error {
	identity := fmt.Sprintf("sha256:%064x", index)
	r := interlock.Record{
		Point: interlock.PreToolCall, Mode: interlock.Enforce, Verdict: interlock.Allow(),
		InputIdentity: identity, EnforcedIdentity: identity, IdentityProvider: "jcs-sha256", Policy: identity,
		AgentID: "agent-" + strconv.Itoa(index%7), SessionID: "s" + strconv.Itoa(index/100), Sequence: int64(index % 100),
		ToolName: "tool_" + strconv.Itoa(index%23), CallID: "c" + strconv.Itoa(index), TenantID: "acme",
		Timestamp: "2027-01-04T12:00:00.000Z", Registered: 1,
	}
	isDenied := index%10 == 0
	if isDenied {
		r.Verdict, r.DecidedBy = interlock.Deny("default", `No rule allows the tool "`+r.ToolName+`".`), new(0)
	}
	r.Verdicts = []interlock.VerdictSummary{{Decision: r.Verdict.Decision, Reason: r.Verdict.Reason, Name: "policy"}}
	if err := log.Write(b.Context(), r); err != nil || isDenied {
		return err
	}
	result := r
	result.Point = interlock.PostToolCall
	if err := log.Write(b.Context(), result); err != nil {
		return err
	}
	return log.WriteOutcome(b.Context(), guard.Outcome{Decision: r, DecisionID: r.ID(), Status: guard.Succeeded, Duration: time.Duration(index)})
}

// BenchmarkAuditMillion runs each command on a log of a million entries, alternately with audit verify.
func BenchmarkAuditMillion(b *testing.B) {
	const callCount, writerCount = 357_150, 256
	dir := b.TempDir()
	log, err := audit.Open(audit.Config{Path: app.AuditPath(dir)})
	require.NoError(b, err)
	var writers errgroup.Group
	for writer := range writerCount {
		writers.Go(func() (err error) {
			for index := writer; index < callCount && err == nil; index += writerCount {
				err = writeBenchmarkCall(b, log, index)
			}
			return err
		})
	}
	require.NoError(b, writers.Wait())
	require.NoError(b, log.Close())

	measureCommand := func(b *testing.B, arguments string) time.Duration {
		cmd := clitest.Command(b, clitest.Options{}, append(strings.Fields("audit "+arguments), "--state", dir)...)
		cmd.Stdout, cmd.Stderr = nil, io.Discard // nil is the null device
		start := time.Now()
		require.NoError(b, cmd.Run())
		return time.Since(start)
	}
	for _, arguments := range []string{"stats", "export", "export --json", "unreported", "session s7", "tail --tool none"} {
		b.Run(arguments, func(b *testing.B) {
			var elapsed, baseline time.Duration
			for b.Loop() {
				baseline += measureCommand(b, "verify")
				elapsed += measureCommand(b, arguments)
			}
			b.ReportMetric(float64(elapsed)/float64(b.N), "ns/op")
			b.ReportMetric(float64(baseline)/float64(b.N), "baseline-ns/op")
			b.ReportMetric(float64(elapsed)/float64(baseline), "x-baseline")
		})
	}
}
