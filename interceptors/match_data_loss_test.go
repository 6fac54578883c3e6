//go:build unix

package interceptors_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/interceptors"
	"github.com/interlock/interlock/store"
)

// A lossFixture is a temporary repository. The commands under test are only evaluated against it.
type lossFixture struct {
	t     *testing.T
	root  string
	store store.Store // nil until startSession, so that each call starts a session
}

// newLossFixture returns a repository whose work tree is clean.
func newLossFixture(t *testing.T, initOptions ...string) *lossFixture {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	f := &lossFixture{t: t, root: t.TempDir()}
	f.runGit(append([]string{"init", "--initial-branch=main"}, initOptions...)...)
	f.writeFile(".gitignore", ".env\nbuild/\n")
	f.writeFiles("README.md", "src/main.go", "src/util.go", "lib/lib.go", "dist/tracked.js")
	f.runGit("add", ".")
	f.runGit("commit", "-m", "Add files")
	return f
}

func (f *lossFixture) runGit(arguments ...string) {
	f.t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.test"}, arguments...)...)
	command.Dir = f.root
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := command.CombinedOutput()
	require.NoError(f.t, err, "%s", output)
}

func (f *lossFixture) writeFile(name, content string) {
	path := filepath.Join(f.root, name)
	require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(f.t, os.WriteFile(path, []byte(content), 0o700))
}

func (f *lossFixture) writeFiles(names ...string) {
	for _, name := range names {
		f.writeFile(name, "content of "+name+"\n")
	}
}

// evaluateArgs uses a new rule set, as a separate process would.
func (f *lossFixture) evaluateArgs(ctx context.Context, sessionID string, args map[string]any) interlock.Action {
	rules, err := interceptors.NewRules(interceptors.RulesConfig{
		Rules:   []interceptors.Rule{{Name: "only-copy", DataLoss: true, Action: interceptors.Deny}},
		Default: interceptors.Allow, WorkDir: f.root, Store: f.store,
	})
	require.NoError(f.t, err)
	call := interlock.NewBuilder(interlock.Session{AgentID: "agent", ID: sessionID}).PreToolCall("1", "bash", args)
	verdict, err := rules.Intercept(ctx, call)
	require.NoError(f.t, err)
	return verdict.Action()
}

// assertAction evaluates each command in the session "first".
func (f *lossFixture) assertAction(expected interlock.Action, commands ...string) {
	f.t.Helper()
	for _, command := range commands {
		assert.Equal(f.t, expected, f.evaluateArgs(f.t.Context(), "first", map[string]any{"command": command}), command)
	}
}

// startSession starts the session "first", and waits until new files have a later time than that.
func (f *lossFixture) startSession() {
	f.store = store.NewMemory()
	f.assertAction(interceptors.Allow, "ls")
	start := time.Now()
	probe := filepath.Join(f.t.TempDir(), "probe")
	require.Eventually(f.t, func() bool {
		err := os.WriteFile(probe, []byte("x"), 0o600)
		info, statErr := os.Stat(probe)
		return err == nil && statErr == nil && info.ModTime().After(start)
	}, time.Minute, time.Millisecond)
}

func TestDataLossOfRemovals(t *testing.T) {
	f := newLossFixture(t)
	f.writeFiles("notes/plan.txt", "notes/[a].md", "hidden/.secret", ".env", "node_modules/a/index.js", "build/app", "out/draft.txt", "lib/lib.pyc")
	f.writeFile("src/util.go", "edited")
	f.writeFile("dist/tracked.js", "edited")
	f.writeFile("README.md", "content of README.md\r\n")
	f.writeFile("empty", "")
	require.NoError(t, os.Symlink("notes", filepath.Join(f.root, "link")))
	require.NoError(t, os.Symlink("../notes", filepath.Join(f.root, "lib/up")))

	f.assertAction(interceptors.Deny,
		"rm notes/plan.txt", "rm -rf notes", "rm notes --rec", "rm -rf src", "rm .env", "rm -rf .git", "rm -rf .", "rm -rf out", "rm -rf dist",
		"unlink notes/plan.txt", "shred -n 1 notes/plan.txt", "sudo nice /bin/rm -r -- notes", "bash -c 'cd notes && rm plan.txt'",
		"rm n*/*.txt", "rm notes/{x,plan}.txt", "rm 'notes/[a].md'", "rm notes/[a].md", "rm hidden/.*", "shopt -s dotglob; rm hidden/*", "rm **/plan.txt",
		"rm -rf link/", "rm link/*", "rm lib/up/../.env", `rm "$PWD/.env"`, "rm "+f.root+"/.env", "for f in a .env; do rm $f; done",
		"mv notes trash && rm -rf trash", "mv .env lib && rm -r lib", `rm "$X" .env`,
		"find . -name '*.txt' -delete", "find notes -type f -exec rm {} +", `find . -name notes -exec rm -rf {} \;`, "find -delete",
		"find . -size +0 -delete", "find link/ -delete", "find . -path './n*t' -delete", "find . ! -name '*.go' -delete",
		"find . -name x -o -iname PLAN.TXT -delete", "find notes -mtime -7 -delete", "find . -name notes -prune -o -name plan.txt -delete")
	f.assertAction(interceptors.Allow,
		"rm README.md", "rm -rf lib", "rm src/main.go", "rm -rf absent absent/* README.md/x", "rm notes", "rm empty", "rm -rf link", `rm -rf ""`,
		"rm -rf node_modules build", "rm node_modules/a/index.js", "rm hidden/*", "cd lib && rm -rf *", "echo rm -rf notes", "rm -rf '~'",
		"mv notes kept && rm README.md", "find . -name '*.pyc' -delete", "find . -name '*.tmp' -exec rm -f {} +", "find . -type d -empty -delete",
		"find . -maxdepth 1 -name '*.txt' -delete", "find link -delete", "find . -name '*.txt'", "find notes -mtime +7 -delete",
		"find . -name node_modules -type d -prune -exec rm -rf {} +", "find . -name notes -prune -o -name plan.txt -exec rm {} +")
	f.assertAction(interceptors.Ask,
		`rm -rf "$X"`, "ls | xargs rm", "cd $X && rm a", "find -L . -name x -delete", "find . -exec sudo rm {} +", "ln -s notes new && rm -r new/")

	args := map[string]any{"command": "rm plan.txt", "cwd": "notes"}
	assert.Equal(t, interceptors.Deny, f.evaluateArgs(t.Context(), "first", args))
}

func TestDataLossOfGitCommands(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			f := newLossFixture(t, "--object-format="+format)
			f.runGit("checkout", "-b", "other")
			f.writeFiles("notes/plan é.txt")
			f.runGit("add", ".")
			f.runGit("commit", "-m", "Add a plan")
			f.runGit("checkout", "main")
			f.writeFiles(".env", "node_modules/a.js")
			f.assertAction(interceptors.Allow, "git reset --hard", "git reset --hard other", "git checkout .", "git clean -fd", "git stash clear", "git checkout $BRANCH")
			f.assertAction(interceptors.Deny, "git clean -fdx", "git clean -fX")

			f.writeFile("notes/plan é.txt", "untracked")
			f.assertAction(interceptors.Allow, "git reset --hard", "git clean -f", "git -C notes clean -f", "git clean -nd", "git clean -fd -e notes", "git -C src clean -fd")
			f.assertAction(interceptors.Deny, "git reset --hard other", "git clean -fd", "git -C notes clean -fd", "git checkout other -- notes")

			f.writeFile("src/util.go", "edited")
			f.assertAction(interceptors.Deny,
				"git reset --hard", "git -C lib reset --hard HEAD", "git checkout -- src", "git checkout src/util.go", "git checkout .", "git checkout -f",
				"git restore src/*.go", "git restore '*.go'", "git -C src restore *.go", "cd src && git restore util.go", `git restore "$PWD/src"`,
				"git switch --discard-changes other", "git rm -rf src", "git checkout HEAD src", "git checkout-index -af")
			f.assertAction(interceptors.Allow,
				"git checkout other", "git checkout -b new", "git checkout -", "git reset", "git reset --soft HEAD", "git restore --staged .", "git restore lib",
				"git -C lib checkout .", "git rm --cached -f src/util.go", "git rm src/util.go", "git status", "git stash")
			f.assertAction(interceptors.Ask, "git --work-tree=x reset --hard", "GIT_DIR=x git clean -fd", "git restore $FILE")

			f.runGit("add", "src")
			f.assertAction(interceptors.Allow, "git restore src", "rm src/util.go")
			f.assertAction(interceptors.Deny, "git reset --hard", "git restore -SW src", "git checkout HEAD -- src")
			f.writeFiles("src/util.go") // only the index has the edit
			f.assertAction(interceptors.Deny, "git reset --hard")

			f.runGit("stash")
			f.assertAction(interceptors.Deny, "git stash drop", "git stash clear")
			f.assertAction(interceptors.Allow, "git stash drop stash@{1}", "git reset --hard")
		})
	}
}

func TestDataLossExemptsFilesOfTheSession(t *testing.T) {
	f := newLossFixture(t)
	f.writeFiles("old/a.txt", "renamed.txt", "plain/b.txt")
	f.startSession()
	f.writeFiles("scratch/new.txt", "src/new.go")
	require.NoError(t, os.Rename(filepath.Join(f.root, "renamed.txt"), filepath.Join(f.root, "moved.txt")))
	f.assertAction(interceptors.Allow, "rm -rf scratch src", "git clean -fd scratch")
	f.assertAction(interceptors.Deny, "rm -rf old", "rm moved.txt")

	args := map[string]any{"command": "rm -rf scratch"}
	assert.Equal(t, interceptors.Deny, f.evaluateArgs(t.Context(), "second", args), "a later session")
	assert.Equal(t, interceptors.Deny, f.evaluateArgs(interlock.Preview(t.Context()), "preview", args), "no session")
	sessionCount := 0
	for _, err := range f.store.Scan(t.Context(), store.Key("session-start", "")) {
		require.NoError(t, err)
		sessionCount++
	}
	assert.Equal(t, 2, sessionCount, "a preview stores nothing")

	f.runGit("-C", "plain", "init")
	f.runGit("-C", "plain", "add", ".")
	f.assertAction(interceptors.Allow, "rm plain/b.txt", "rm -rf plain/.git")
	f.assertAction(interceptors.Deny, "rm -rf plain", "rm -rf plain/b.txt plain/.git")
}

// replaceFile saves a file as "sed -i" does, which gives it new birth and modification times.
func (f *lossFixture) replaceFile(name string) {
	f.writeFile(name+".new", "edited "+name)
	require.NoError(f.t, os.Rename(filepath.Join(f.root, name+".new"), filepath.Join(f.root, name)))
}

func TestDataLossProtectsOlderFilesThatWereReplaced(t *testing.T) {
	f := newLossFixture(t)
	outside := &lossFixture{t: t, root: t.TempDir()}
	outside.writeFiles("notes.txt")
	f.writeFiles("notes/deep/plan.txt", "first.txt", "second.txt", "third.txt")
	f.startSession()
	for _, name := range []string{"notes/deep/plan.txt", "first.txt", "src/util.go"} {
		f.replaceFile(name)
	}
	outside.replaceFile("notes.txt")
	outside.writeFiles("scratch/new.txt")
	f.writeFiles("notes/deep/new.txt", "lib/draft.txt")
	f.assertAction(interceptors.Deny,
		"rm notes/deep/plan.txt", "rm -rf notes", "git clean -fd", "git restore src", "find . -name plan.txt -delete", "rm "+outside.root+"/notes.txt")
	f.assertAction(interceptors.Allow, "rm notes/deep/new.txt", "rm -r "+outside.root+"/scratch")

	moves := map[string]string{"first.txt": "moved.txt", "second.txt": "lib/second.txt", "third.txt": "trash/third.txt", "lib/draft.txt": "final.txt"}
	f.assertAction(interceptors.Allow, "mv first.txt moved.txt", "mv s*.txt lib", "mkdir trash && mv third.txt trash/", "mv lib/draft.txt final.txt")
	f.writeFiles("trash/new.txt", "lib/new.txt")
	for source, destination := range moves {
		require.NoError(t, os.Rename(filepath.Join(f.root, source), filepath.Join(f.root, destination)))
		f.replaceFile(destination)
	}
	f.assertAction(interceptors.Deny, "rm moved.txt", "rm lib/second.txt", "rm -r trash")
	f.assertAction(interceptors.Allow, "rm final.txt lib/new.txt")
}

func TestDataLossTakesTargetAndDistForOutputOnlyWithEvidence(t *testing.T) {
	f := newLossFixture(t)
	f.writeFile(".git/info/exclude", "/ignored/target/\n")
	f.writeFiles("data/target/labels.csv", "data/dist/notes.txt", "ignored/target/app",
		"rust/Cargo.toml", "rust/target/debug/app", "rust/dist/notes.txt", "web/package.json", "web/dist/app.js")
	f.assertAction(interceptors.Deny, "rm -rf data/target", "rm data/dist/notes.txt", "rm -rf rust/dist")
	f.assertAction(interceptors.Allow, "rm -rf ignored/target", "rm -rf rust/target", "rm web/dist/app.js")
}

func TestDataLossFollowsCompressedFiles(t *testing.T) {
	f := newLossFixture(t)
	f.writeFiles("old", "backup.xz", "logs/a.log", "edited.txt")
	f.startSession()
	f.writeFiles("new")
	f.assertAction(interceptors.Deny,
		"gzip old; rm old.gz", "bzip2 -9 o* && rm *.bz2", "xz -d backup.xz; rm backup", "gzip -S .z old; rm old.z",
		"zstd --rm old; rm old.zst", "gzip -r logs; rm logs/a.log.gz")
	f.assertAction(interceptors.Allow,
		"gzip new; rm new.gz", "gzip -k old; rm old.gz", "zstd old; rm old.zst", "gzip README.md; rm README.md.gz", "gzip old; rm new")

	f.assertAction(interceptors.Allow, "gzip edited.txt")
	f.writeFiles("edited.txt.gz")
	f.assertAction(interceptors.Deny, "rm edited.txt.gz")
}

func TestExplainRecordsNoMove(t *testing.T) {
	f := newLossFixture(t)
	f.writeFiles("old.txt")
	f.startSession()
	rules, err := interceptors.NewRules(interceptors.RulesConfig{
		Rules: []interceptors.Rule{{Name: "only-copy", DataLoss: true, Action: interceptors.Deny}}, WorkDir: f.root, Store: f.store,
	})
	require.NoError(t, err)
	call := interlock.NewBuilder(interlock.Session{AgentID: "agent", ID: "first"}).PreToolCall("1", "bash", map[string]any{"command": "mv old.txt new.txt"})
	_, _, err = rules.Explain(t.Context(), call)
	require.NoError(t, err)
	f.writeFiles("new.txt")
	f.assertAction(interceptors.Allow, "rm new.txt")
}

func TestDataLossRunsNoConfiguredProgram(t *testing.T) {
	f := newLossFixture(t)
	marker := filepath.Join(t.TempDir(), "marker")
	script := "#!/bin/sh\necho \"$0\" >> '" + marker + "'\n"
	f.writeFile(".git/program", script)
	f.writeFile(".git/info/attributes", "* filter=test diff=test\n")
	for hook := range strings.FieldsSeq("post-index-change post-checkout reference-transaction pre-auto-gc") {
		f.writeFile(".git/hooks/"+hook, script)
	}
	f.writeFile("src/util.go", "stashed")
	f.runGit("-c", "core.hooksPath=/dev/null", "stash")
	for key := range strings.FieldsSeq(`core.fsmonitor core.pager pager.ls-files pager.clean core.editor core.sshCommand diff.external
		diff.test.textconv diff.test.command filter.test.clean filter.test.smudge gpg.program remote.origin.uploadpack`) {
		f.runGit("config", key, filepath.Join(f.root, ".git/program"))
	}
	f.writeFile("src/util.go", "content of src/util.gO\n") // the same size, so git would have to read it
	f.writeFiles("notes.txt", "build/app")

	f.assertAction(interceptors.Deny,
		"rm -rf src", "git reset --hard", "git clean -fdx", "git checkout src", "git restore -s HEAD .", "git stash drop", "find . -delete")
	f.assertAction(interceptors.Allow, "rm -rf lib build", "git checkout main")

	// A partial clone fetches a missing object with the configured program.
	f.runGit("config", "remote.origin.url", f.root)
	f.runGit("config", "remote.origin.promisor", "true")
	f.assertAction(interceptors.Deny, "git reset --hard "+strings.Repeat("1", 40))
	require.NoFileExists(t, marker)

	f.runGit("status")
	assert.FileExists(t, marker, "git itself runs the configured programs")
}

func TestDataLossMatchesWhenInspectionFails(t *testing.T) {
	f := newLossFixture(t)
	f.assertAction(interceptors.Allow, "rm -rf src")
	t.Setenv("PATH", t.TempDir())
	f.assertAction(interceptors.Deny, "rm -rf src", "git reset --hard")
	f.assertAction(interceptors.Allow, "git status", "rm absent")
}

func TestDataLossIsRejectedOnAnAllowRule(t *testing.T) {
	_, err := interceptors.NewRules(interceptors.RulesConfig{
		Rules: []interceptors.Rule{{Name: "r", Tools: []string{"bash"}, DataLoss: true, Action: interceptors.Allow}},
	})
	assert.ErrorContains(t, err, "data_loss: also matches when the result is unknown")
}
