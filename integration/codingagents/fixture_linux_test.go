package codingagents

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

// A fixture is a user's machine: a temporary HOME with one host's settings, and
// a git repository as the project.
type fixture struct {
	host             host
	argv             []string // starts the host
	homeDirectory    string
	projectDirectory string
	environment      []string // complete; nothing is inherited from the test
}

// skipUnlessRequired skips the test for a missing prerequisite, or fails it if
// INTERLOCK_REQUIRE_PEERS is set.
func skipUnlessRequired(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("INTERLOCK_REQUIRE_PEERS") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// findNode returns the path of the Node binary itself, since a version manager's
// wrapper does not work with another HOME.
func findNode(t *testing.T) string {
	t.Helper()
	path, err := exec.Command("node", "-p", "parseInt(process.versions.node) >= 26 ? process.execPath : process.exit(1)").Output()
	if err != nil {
		skipUnlessRequired(t, "needs Node 26 or later on PATH: %v", err)
	}
	return strings.TrimSpace(string(path))
}

func newFixture(t *testing.T, h host) *fixture {
	t.Helper()
	program, err := filepath.Abs(filepath.Join("node_modules", h.program))
	require.NoError(t, err)
	if _, err := os.Stat(program); err != nil {
		skipUnlessRequired(t, "needs `npm ci --ignore-scripts` in integration/codingagents: %v", err)
	}
	node := findNode(t)
	argv := append([]string{program}, h.arguments...)
	if filepath.Ext(program) == ".js" {
		argv = append([]string{node}, argv...)
	}

	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	binDirectory := filepath.Join(root, "bin")
	temporaryDirectory := filepath.Join(root, "tmp")
	homeDirectory := filepath.Join(root, "home")
	f := &fixture{
		host:          h,
		argv:          argv,
		homeDirectory: homeDirectory,
		// The name needs quoting in a hook command.
		projectDirectory: filepath.Join(homeDirectory, "user's project"),
		environment: []string{
			"HOME=" + homeDirectory, "TMPDIR=" + temporaryDirectory,
			"PATH=" + binDirectory + ":/usr/bin:/bin", "SHELL=/bin/bash", "LANG=C.UTF-8",
		},
	}
	for _, directory := range []string{binDirectory, temporaryDirectory, f.projectDirectory} {
		require.NoError(t, os.MkdirAll(directory, 0o700))
	}
	require.NoError(t, os.Symlink(node, filepath.Join(binDirectory, "node")))
	require.NoError(t, os.Symlink(clitest.Binary(t), filepath.Join(binDirectory, "interlock")))
	for path, content := range h.newSettings(f.projectDirectory) {
		writeFile(t, filepath.Join(homeDirectory, path), content)
	}
	writeFile(t, f.getPath(mcpServerScript), readFile(t, mcpServerScript))
	f.runProgram(t, "git", "init", "--quiet")
	return f
}

// getPath returns the absolute path of a file in the project.
func (f *fixture) getPath(name string) string {
	return filepath.Join(f.projectDirectory, name)
}

// runInterlock runs the command as the user, requires success, and returns its standard output.
func (f *fixture) runInterlock(t *testing.T, args ...string) string {
	t.Helper()
	return f.runProgram(t, clitest.Binary(t), args...)
}

// runProgram runs a program in the project, requires success, and returns its standard output.
func (f *fixture) runProgram(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = f.projectDirectory
	cmd.Env = f.environment
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return string(stdout)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}
