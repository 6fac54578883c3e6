package formats

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"flag"
	"hash/fnv"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store"
)

var sessionDirectory = flag.String("write-session", "", "a new directory for a sample store that has the state of an agent session")

const (
	sessionPolicy = `version: 1
default: allow
secret_files: [~/.env]
restore: [{kinds: [emails], tools: [mail], arguments: [to]}]
rules: [{name: only-copy, data_loss: true, action: deny}]
`
	secretValue = "q8Zr2LmX0vTn4KdP"
)

// A sessionFixture is one agent session in a new directory, which is its home and working directory.
type sessionFixture struct {
	t       *testing.T
	workDir string
	guard   *guard.Guard
}

func newSessionFixture(t *testing.T, s store.Store) sessionFixture {
	workDir := os.Getenv("HOME")
	options := policy.Options{Store: s, WorkDir: workDir, RestoreKey: []byte("the key of the sample")}
	emitter := must(must(policy.Parse("interlock.yaml", []byte(sessionPolicy))).Emitter(options))
	session := interlock.Session{AgentID: "team/support", ID: "s1", Metadata: interlock.Metadata{Tenant: interlock.Tenant{ID: "acme"}}}
	return sessionFixture{t, workDir, guard.New(emitter, interlock.NewBuilder(session))}
}

func (f sessionFixture) writeFile(name, content string) {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.workDir, name), []byte(content), 0o600))
}

// beginCall returns the arguments that the call may run with.
func (f sessionFixture) beginCall(tool, args string) (string, error) {
	call, err := f.guard.Begin(f.t.Context(), interlock.ToolCall{Name: tool, Args: json.RawMessage(args)})
	if err != nil {
		return "", err
	}
	defer call.Abandon()
	return call.Args().String(), nil
}

func (f sessionFixture) maskResult(text string) string {
	call := interlock.ToolCall{ID: "c1", Name: "read", Args: json.RawMessage(`{}`)}
	masked, _, err := f.guard.Result(f.t.Context(), call, interlock.ToolResult{Value: text})
	require.NoError(f.t, err)
	return masked.String()
}

// writeSessionSamples exports a store with a restorable value, the digests of
// a secret file, and a data_loss session that has moved an older file.
func writeSessionSamples(t *testing.T, dir string) {
	s := store.NewMemory()
	f := newSessionFixture(t, s)
	f.writeFile(".env", "SALT="+secretValue+"\n")
	f.writeFile("Notes.txt", "text")
	must(f.beginCall("shell", `{"command":"mv Notes.txt moved.txt"}`))
	f.maskResult("ann@example.com")
	var export bytes.Buffer
	require.NoError(t, store.Export(t.Context(), s, &export))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "state.jsonl"), export.Bytes(), 0o600))
}

func assertSessionSamplesOpen(t *testing.T, dir string) {
	s := store.NewMemory()
	require.NoError(t, store.Import(t.Context(), s, bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "state.jsonl"))))))
	f := newSessionFixture(t, s)
	relocateSession(t, s, f.workDir)
	f.writeFile("moved.txt", "text")
	f.writeFile("new.txt", "text")
	_, err := f.beginCall("shell", `{"command":"rm new.txt"}`)
	assert.NoError(t, err, "a session that was not found would count the file as older")
	_, err = f.beginCall("shell", `{"command":"rm moved.txt"}`)
	assert.ErrorContains(t, err, "only-copy")

	assert.JSONEq(t, `{"to":"ann@example.com"}`, must(f.beginCall("mail", `{"to":"[REDACTED:email:1]"}`)))
	assert.Equal(t, `"[REDACTED:email:2] [REDACTED:email:1]"`, f.maskResult("bob@example.com ann@example.com"))
	assert.Equal(t, `"a [REDACTED:secret-file]"`, f.maskResult("a "+secretValue))
}

// relocateSession moves the stored session's moved path into workDir. The hashes of
// its snapshot cannot be moved, so it checks them against the original directory.
func relocateSession(t *testing.T, s store.Store, workDir string) {
	ctx, key := t.Context(), store.Key("session-start", "team/support", "s1", "acme")
	session := must(s.Get(ctx, key))[0]
	require.NotNil(t, session)
	originalDir := filepath.Dir(gjson.GetBytes(session, "moved_paths.0").Str)
	var hashes []uint64
	for _, name := range []string{"", ".env", "notes.txt"} {
		hash := fnv.New64a()
		hash.Write([]byte(strings.ToLower(originalDir) + "/" + name))
		hashes = append(hashes, hash.Sum64())
	}
	slices.Sort(hashes)
	snapshotKey := gjson.GetBytes(session, "snapshot_keys.@reverse.0").Str
	assert.Equal(t, must(binary.Append(nil, binary.BigEndian, hashes)), must(s.Get(ctx, snapshotKey))[0])

	require.NoError(t, s.Update(ctx, []string{key}, func(entries []store.Entry) error {
		entries[0].Set(bytes.ReplaceAll(session, []byte(originalDir), []byte(workDir)), 0)
		return nil
	}))
}

func TestSessionSamplesOpen(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the samples have Unix paths")
	}
	runSession := func(dir string, step func(*testing.T, string)) {
		// Each session lists the temporary directory, which must not have the machine's files.
		root := must(filepath.EvalSymlinks(t.TempDir()))
		require.NoError(t, os.Mkdir(filepath.Join(root, "home"), 0o700))
		t.Setenv("TMPDIR", root)
		t.Setenv("HOME", filepath.Join(root, "home"))
		synctest.Test(t, func(t *testing.T) { step(t, dir) })
	}
	dir := createSampleDirectory(t, *sessionDirectory)
	runSession(dir, writeSessionSamples)
	stored := must(filepath.Glob("testdata/session*"))
	require.NotEmpty(t, stored)
	for _, dir := range append(stored, dir) {
		runSession(dir, assertSessionSamplesOpen)
	}
}
