package codingagents

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// An installation is the files that `interlock install` wrote.
type installation struct {
	policyPath string
	hookPath   string
}

// installInProject runs `interlock install HOST`.
func (f *fixture) installInProject(t *testing.T) installation {
	t.Helper()
	t.Log(f.runInterlock(t, "install", f.host.name))
	return installation{f.getPath("interlock.yaml"), f.getPath(f.host.projectHookFile)}
}

// installGlobally runs `interlock install HOST --global`.
func (f *fixture) installGlobally(t *testing.T) installation {
	t.Helper()
	t.Log(f.runInterlock(t, "install", f.host.name, "--global"))
	return installation{
		policyPath: filepath.Join(f.homeDirectory, ".config", "interlock", "interlock.yaml"),
		hookPath:   filepath.Join(f.homeDirectory, f.host.globalHookFile),
	}
}

// extendPolicy adds YAML to the installed preset, at the start of its list of
// rules. After the rules, addition may have further top-level keys.
func (i installation) extendPolicy(t *testing.T, addition string) {
	t.Helper()
	before, after, found := strings.Cut(readFile(t, i.policyPath), "\nrules:\n")
	require.True(t, found, "%s has no list of rules", i.policyPath)
	writeFile(t, i.policyPath, before+"\nrules:"+addition+after)
}
