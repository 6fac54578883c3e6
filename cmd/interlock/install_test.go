package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/cmd/interlock/internal/hook"
	"github.com/interlock/interlock/internal/testutil/clitest"
)

// An installFixture runs the command in a temporary project, with no environment but a new home directory.
type installFixture struct {
	t                         *testing.T
	executable, home, project string
}

func newInstallFixture(t *testing.T) *installFixture {
	if runtime.GOOS == "windows" {
		t.Skip("the fixture uses Unix paths")
	}
	directory, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	f := &installFixture{t, clitest.Binary(t), filepath.Join(directory, "home"), filepath.Join(directory, "it's a $project")}
	require.NoError(t, os.Mkdir(f.home, 0o700))
	require.NoError(t, os.MkdirAll(filepath.Join(f.project, ".git"), 0o700))
	return f
}

// run runs the command with the words of line, asserts its exit status, and returns both of its output streams.
func (f *installFixture) run(expectedStatus int, line string) string {
	f.t.Helper()
	command := exec.CommandContext(f.t.Context(), f.executable, strings.Fields(line)...)
	command.Dir, command.Env = f.project, []string{"HOME=" + f.home}
	output, err := command.CombinedOutput()
	require.NotNil(f.t, command.ProcessState, err)
	require.Equal(f.t, expectedStatus, command.ProcessState.ExitCode(), "%s: %s", line, output)
	return string(output)
}

func (f *installFixture) writeFile(name, content string) {
	f.t.Helper()
	path := filepath.Join(f.project, name)
	require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(f.t, os.WriteFile(path, []byte(content), 0o700))
}

func (f *installFixture) readFile(name string) string {
	f.t.Helper()
	content, err := os.ReadFile(filepath.Join(f.project, name))
	require.NoError(f.t, err)
	return string(content)
}

func (f *installFixture) replaceInFile(name, oldText, newText string) {
	f.t.Helper()
	require.Contains(f.t, f.readFile(name), oldText)
	f.writeFile(name, strings.ReplaceAll(f.readFile(name), oldText, newText))
}

const claudeProjectConfig = ".claude/settings.local.json"

func TestInstallDoctorAndUninstallOnEveryHost(t *testing.T) {
	for _, host := range hook.HostNames() {
		t.Run(host, func(t *testing.T) {
			f := newInstallFixture(t)
			assert.Contains(t, f.run(0, "install "+host), "Wrote the coding-agent preset")
			assert.Contains(t, f.run(0, "install "+host), "are up to date")
			assert.Contains(t, f.run(0, "install --global "+host), "Wrote the coding-agent preset to "+f.home)

			report := f.run(0, "doctor")
			assert.Equal(t, 2, strings.Count(report, `the hook allows "pwd"`), report)
			assert.Equal(t, 2, strings.Count(report, `the hook denies "interlock uninstall `+host), report)
			for _, limitation := range hook.ListLimitations(host) {
				assert.Contains(t, report, limitation)
			}

			assert.Contains(t, f.run(0, "uninstall "+host), "interlock uninstall "+host+" --global")
			assert.Contains(t, f.run(0, "uninstall --global "+host), "Removed the hooks")
			assert.Contains(t, f.run(0, "uninstall "+host), "no Interlock hooks")
			assert.Contains(t, f.run(0, "doctor"), "no hooks are installed")
		})
	}
}

func TestInstallChangesNothingAfterAnError(t *testing.T) {
	f := newInstallFixture(t)
	f.writeFile(claudeProjectConfig, `{"a": `)
	assert.Contains(t, f.run(2, "install claude"), "not valid JSON")
	f.run(2, "uninstall claude")
	assert.Equal(t, `{"a": `, f.readFile(claudeProjectConfig))
	assert.NoFileExists(t, filepath.Join(f.project, "interlock.yaml"))

	f.writeFile("interlock.yaml", "version: 1\nrulez: []\n")
	assert.Contains(t, f.run(2, "install codex"), "rulez")
	assert.NoDirExists(t, filepath.Join(f.project, ".codex"))

	f.project = f.home
	assert.Contains(t, f.run(2, "install gemini"), "add --global")
}

func TestInstallRetainsItsPathsAndAnExistingPolicy(t *testing.T) {
	f := newInstallFixture(t)
	f.writeFile("team.yaml", "version: 1\ndefault: allow\n")
	assert.Contains(t, f.run(0, "install claude --policy team.yaml --state var"), "Add builtin:self-protection")
	var output struct{ Policy, State string }
	require.NoError(t, json.Unmarshal([]byte(f.run(0, "install claude --json")), &output))
	assert.Equal(t, filepath.Join(f.project, "team.yaml"), output.Policy)
	assert.Equal(t, filepath.Join(f.project, "var"), output.State)
	assert.Equal(t, "version: 1\ndefault: allow\n", f.readFile("team.yaml"))
}

func TestInstallRemovesAByteOrderMarkThatTheHostCannotRead(t *testing.T) {
	for host, name := range map[string]string{"codex": ".codex/hooks.json", "gemini": ".gemini/settings.json", "copilot": ".github/hooks/interlock.json"} {
		f := newInstallFixture(t)
		f.run(0, "install "+host)
		expected := f.readFile(name)
		f.writeFile(name, "\ufeff"+expected)
		assert.Contains(t, f.run(1, "doctor"), "byte-order mark")
		assert.Contains(t, f.run(0, "install "+host), "Removed the byte-order mark")
		assert.Equal(t, expected, f.readFile(name))
	}
}

func TestInstallRejectsAnExecutableOfGoRun(t *testing.T) {
	for _, directory := range []string{"go-build123/b001/exe", "cache/ab/" + strings.Repeat("ab", 32) + "-d"} {
		f := newInstallFixture(t)
		program, err := os.ReadFile(f.executable)
		require.NoError(t, err)
		f.writeFile(directory+"/interlock", string(program))
		f.executable = filepath.Join(f.project, directory, "interlock")
		assert.Contains(t, f.run(2, "install claude"), "go install")
		assert.NoDirExists(t, filepath.Join(f.project, ".claude"))
	}
}

func TestDoctorNamesEachFailureAndItsFix(t *testing.T) {
	const reinstall = `.*Fix: Run "interlock install claude"`
	for name, row := range map[string]struct {
		breakInstallation func(f *installFixture)
		expected          string
	}{
		"broken policy":  {func(f *installFixture) { f.writeFile("interlock.yaml", "version: 1\nrulez: []") }, "rulez.*block every call"},
		"failing test":   {func(f *installFixture) { f.replaceInFile("interlock.yaml", "expect: deny", "expect: allow") }, "1 of its.*interlock test"},
		"unprotected":    {func(f *installFixture) { f.writeFile("interlock.yaml", "version: 1\ndefault: allow") }, "Add builtin:self-protection"},
		"disabled hooks": {func(f *installFixture) { f.writeFile(".claude/settings.json", `{"disableAllHooks": true}`) }, "disableAllHooks.*Remove"},
		"broken config":  {func(f *installFixture) { f.replaceInFile(claudeProjectConfig, "]", "") }, "not valid JSON"},
		"narrow matcher": {func(f *installFixture) { f.replaceInFile(claudeProjectConfig, `"*"`, `"Read"`) }, "were edited" + reinstall},
		"missing program": {
			func(f *installFixture) { f.replaceInFile(claudeProjectConfig, f.executable, "/missing/interlock") },
			"no such file" + reinstall,
		},
		"program that allows everything": {func(f *installFixture) {
			f.writeFile("../bin/interlock", "#!/bin/sh\n")
			f.replaceInFile(claudeProjectConfig, f.executable, filepath.Join(f.project, "../bin/interlock"))
		}, "expected deny, got exit status 0" + reinstall},
		"moved project": {func(f *installFixture) {
			require.NoError(f.t, os.Rename(f.project, f.project+"2"))
			f.project += "2"
		}, "--root" + reinstall},
		"state is a file": {func(f *installFixture) { f.writeFile("var", "") }, "not writable"},
		"corrupt store":   {func(f *installFixture) { f.writeFile("var/state.db", "text") }, `fail [^\n]*state.db`},
		"stopped":         {func(f *installFixture) { f.run(0, "stop --state var") }, "all agents are stopped.*interlock resume"},
		"host is stopped": {func(f *installFixture) { f.run(0, "stop claude --state var") }, `blocks "pwd".*interlock resume`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newInstallFixture(t)
			f.run(0, "install claude --state var")
			row.breakInstallation(f)
			assert.Regexp(t, "(?s)"+row.expected, f.run(1, "doctor"))
		})
	}
}

func TestDoctorDoesNotRunAProgramFromTheProject(t *testing.T) {
	f := newInstallFixture(t)
	f.project = t.TempDir()
	f.run(0, "install claude")
	f.writeFile("interlock", "#!/bin/sh\n: > marker\n")
	f.replaceInFile(claudeProjectConfig, f.executable, filepath.Join(f.project, "interlock"))
	assert.Contains(t, f.run(1, "doctor"), "was not run")
	assert.NoFileExists(t, filepath.Join(f.project, "marker"))
}

func TestDoctorAcceptsStrictAndObservedPolicies(t *testing.T) {
	f := newInstallFixture(t)
	assert.Contains(t, f.run(1, "doctor --json"), `"status":"fail"`)
	for _, settings := range []string{"default: ask", "default: deny", "mode: observe"} {
		f.writeFile("interlock.yaml", "version: 1\ninclude: [builtin:self-protection]\n"+settings)
		f.run(0, "install claude")
		f.run(0, "install codex")
		assert.Regexp(t, `decision for "pwd" is|mode: observe`, f.run(0, "doctor"))
	}
}

func TestDoctorSpendsNoBudget(t *testing.T) {
	f := newInstallFixture(t)
	f.writeFile("interlock.yaml", "version: 1\ndefault: allow\ninclude: [builtin:self-protection]\nlimits: [{name: one, max: 1}]")
	f.run(0, "install claude")
	f.run(0, "doctor")
	assert.Contains(t, f.run(0, "doctor"), `the hook allows "pwd"`)
}
