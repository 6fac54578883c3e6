package formats

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/gateway"
	"github.com/interlock/interlock/grant"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/limits"
	"github.com/interlock/interlock/store"
	"github.com/interlock/interlock/store/embedded"
)

var outputDirectory = flag.String("write", "", "a new directory for samples of the current formats")

const (
	payment  = `{"amount":12.5,"order":{"ID":7.0,"parts":["a","é",null]}}`
	transfer = `{"to":"ACME","account":9007199254740993}`
)

var grantKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A host is everything that stores state. Hosts run in a synctest bubble, whose
// clock always starts at the same instant, so nothing in a sample expires.
type host struct {
	*interlock.Builder
	emitter  *interlock.Emitter
	limiter  *limits.Limiter
	queue    *approval.Queue
	stops    *interceptors.KillSwitch
	verifier *grant.Verifier
}

func newHost(s store.Store, sink interlock.Sink) host {
	pay := []string{"pay"}
	h := host{
		Builder: interlock.NewBuilder(interlock.Session{AgentID: "team/support", ID: "s1"}),
		queue:   approval.NewQueue(approval.Config{Store: s}),
		stops:   interceptors.NewKillSwitch(s),
		limiter: must(limits.New(limits.Config{Store: s, Limits: []limits.Limit{
			{Name: "calls", Tools: pay, Max: "5", Per: limits.Session, EachTool: true},
			{Name: "concurrent", Tools: pay, Concurrent: 2},
			{Name: "cost", Tools: pay, Max: "100", Cost: limits.Argument("amount"), Window: time.Hour, Per: limits.Global},
			{Name: "denials", Denials: 9},
			{Name: "repeats", Tools: []string{"read"}, Repeats: 1},
			{Name: "tokens", Tokens: 1000},
			{Name: "unique", Tools: pay, Unique: limits.Argument("order")},
		}})),
		verifier: must(grant.NewVerifier(grant.VerifierConfig{
			Issuer: "guard", Audience: "billing", Store: s, Keys: []ed25519.PublicKey{grantKey.Public().(ed25519.PublicKey)},
		})),
	}
	h.emitter = interlock.NewEmitter(interlock.Config{Resolver: h.queue, Sink: sink, Identity: interlock.ExactSHA256()})
	h.emitter.Register("limits", h.limiter)
	h.emitter.Register("stops", h.stops)
	h.emitter.Register("rules", must(interceptors.NewRules(interceptors.RulesConfig{Store: s, Default: interceptors.Allow, Rules: []interceptors.Rule{
		{Name: "private", Tools: []string{"read"}, Label: "private"},
		{Name: "leak", Tools: []string{"send"}, After: []string{"private"}, Action: interceptors.Deny},
		{Name: "big", Tools: []string{"wire"}, Action: interceptors.Ask, Approvers: 2},
	}})))
	return h
}

func (h host) callTool(t *testing.T, tool, args string) (interlock.Outcome, error) {
	return h.emitter.Emit(t.Context(), h.PreToolCall("c-"+tool, tool, json.RawMessage(args)))
}

// writeSamples fills dir with a sample of each format.
func writeSamples(t *testing.T, dir string) {
	ctx, scratch := t.Context(), t.TempDir()
	s := must(embedded.Open(filepath.Join(scratch, "state.db")))
	log := must(audit.Open(audit.Config{Path: filepath.Join(dir, "audit.jsonl"), MaxFileSize: 3000}))
	capture := must(audit.OpenCapture(filepath.Join(dir, "capture.jsonl"), nil))
	h := newHost(s, interlock.Sinks(log, capture))

	receipted, _ := limits.WithReceipt(ctx, "r1")
	paid := must(h.emitter.Emit(receipted, h.PreToolCall("c-pay", "pay", json.RawMessage(payment))))
	require.NoError(t, log.WriteOutcome(ctx, guard.Outcome{Decision: paid.Record, DecisionID: paid.Record.ID(), Status: guard.Succeeded, Duration: time.Second}))
	must(h.callTool(t, "read", `{}`))
	must(h.emitter.Emit(ctx, h.PostToolCall("c-read", "read", nil, interlock.ToolResult{Value: "text"})))
	_, err := h.callTool(t, "send", `{}`)
	require.Error(t, err)
	_, err = h.callTool(t, "wire", transfer)
	id, _ := approval.PendingID(err)
	require.NoError(t, log.WriteApproval(ctx, must(h.queue.Approve(ctx, id, approval.Answer{By: "on-call", Reason: "Checked."}))))
	must(h.limiter.Intercept(ctx, h.PostModelCall(interlock.ModelResponse{Model: interlock.Model{ID: "m"}, Usage: interlock.Usage{PromptTokens: 42}})))
	require.NoError(t, h.stops.Stop(ctx, "rogue"))
	must(gateway.NewCredentials(s).Add(ctx, "On-call", gateway.RoleApprover))

	issuer := must(grant.NewIssuer(grant.IssuerConfig{Name: "guard", Audience: "billing", Key: grantKey}))
	token := must(issuer.Issue(paid))
	must(h.verifier.Verify(ctx, token, grant.Call{Tool: "pay", Args: json.RawMessage(payment)}))

	var export bytes.Buffer
	require.NoError(t, store.Export(ctx, s, &export))
	for _, err := range []error{s.Close(), log.Close(), capture.Close(), os.Remove(filepath.Join(dir, "audit.key")), os.Remove(filepath.Join(dir, "audit.lock"))} {
		require.NoError(t, err)
	}
	compressFile(t, filepath.Join(scratch, "state.db"), filepath.Join(dir, "state.db.gz"))
	for name, content := range map[string][]byte{"state.jsonl": export.Bytes(), "grant.txt": []byte(token)} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
}

func compressFile(t *testing.T, source, destination string) {
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	must(compressor.Write(must(os.ReadFile(source))))
	require.NoError(t, compressor.Close())
	require.NoError(t, os.WriteFile(destination, compressed.Bytes(), 0o600))
}

// createSampleDirectory creates the directory at path, which must not exist,
// and returns path. If path is empty, it returns a temporary directory.
func createSampleDirectory(t *testing.T, path string) string {
	t.Helper()
	if path == "" {
		return t.TempDir()
	}
	require.NoError(t, os.Mkdir(path, 0o750), "samples are never replaced")
	return path
}

func TestCurrentFormatsOpen(t *testing.T) {
	dir := createSampleDirectory(t, *outputDirectory)
	synctest.Test(t, func(t *testing.T) { writeSamples(t, dir) })
	assertSamplesOpen(t, dir)
}
