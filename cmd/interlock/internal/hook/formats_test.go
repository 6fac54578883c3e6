package hook

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

var sampleDirectory = flag.String("write-hook", "", "a new directory for a sample export and exchange files of the hook")

const samplePolicy = `version: 1
default: allow
limits: [{name: once, tools: [pay], max: 1, per: global}]
`

var (
	projectInstallation = installation{PolicyPath: "/project/interlock.yaml", Root: "/project", IsProject: true}
	userInstallation    = installation{PolicyPath: "/user/interlock.yaml", Root: "/project"}
)

func openSampleState(t *testing.T) *app.State {
	state, err := app.OpenState(app.StateConfig{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, state.Close()) })
	return state
}

// newSampleEvaluation returns owner's evaluation of the pre-tool event of the call callID.
func newSampleEvaluation(t *testing.T, state *app.State, owner installation, callID string) *evaluation {
	e, err := claude.readEvent(strings.NewReader(`{"session_id":"s1","tool_use_id":"`+callID+`","tool_name":"pay","tool_input":{"amount":1}}`), Pre)
	require.NoError(t, err)
	p, err := policy.Parse("interlock.yaml", []byte(samplePolicy))
	require.NoError(t, err)
	queue, err := state.OpenQueue(approval.Config{})
	require.NoError(t, err)
	return &evaluation{
		dialect: &claude, event: e, installation: owner, policy: p, state: state, tool: e.tool,
		resolver: &resolver{dialect: &claude, queue: queue},
	}
}

// writeSamples fills dir with the state after a project's hook has allowed a call: the charge, the suspended call and the handoff.
func writeSamples(t *testing.T, dir string) {
	state := openSampleState(t)
	_, err := newSampleEvaluation(t, state, projectInstallation, "c1").evaluateCall(t.Context())
	require.NoError(t, err)
	var export bytes.Buffer
	require.NoError(t, store.Export(t.Context(), state.Store(), &export))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "state.jsonl"), export.Bytes(), 0o600))
	copyExchangeFiles(t, state.Dir(), dir)
}

func copyExchangeFiles(t *testing.T, source, destination string) {
	for _, name := range []string{peerDirName, callDirName} {
		require.NoError(t, os.CopyFS(filepath.Join(destination, name), os.DirFS(filepath.Join(source, name))))
	}
}

func assertSamplesOpen(t *testing.T, dir string) {
	ctx, state := t.Context(), openSampleState(t)
	export, err := os.ReadFile(filepath.Join(dir, "state.jsonl"))
	require.NoError(t, err)
	require.NoError(t, store.Import(ctx, state.Store(), bytes.NewReader(export)))
	copyExchangeFiles(t, dir, state.Dir())

	// The limit is used up, so only the call that the handoff has paid for can proceed.
	for callID, expectedStatus := range map[string]int{"c1": 0, "c2": blockingStatus} {
		response, err := newSampleEvaluation(t, state, userInstallation, callID).evaluateCall(ctx)
		require.NoError(t, err)
		assert.Equal(t, expectedStatus, response.Status, callID)
	}

	v := newSampleEvaluation(t, state, projectInstallation, "c1")
	g, err := v.newGuard(v.policy)
	require.NoError(t, err)
	call, err := v.resumeCall(ctx, g, projectInstallation)
	require.NoError(t, err)
	defer call.Abandon()
	assert.JSONEq(t, `{"amount":1}`, call.Args().String())
}

func TestStoredHookStateOpens(t *testing.T) {
	dir := t.TempDir()
	if *sampleDirectory != "" {
		dir = *sampleDirectory
		require.NoError(t, os.Mkdir(dir, 0o750), "samples are never replaced")
	}
	synctest.Test(t, func(t *testing.T) { writeSamples(t, dir) })
	stored, err := filepath.Glob("../../../../internal/formats/testdata/hook*")
	require.NoError(t, err)
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		synctest.Test(t, func(t *testing.T) { assertSamplesOpen(t, dir) })
	}
}
