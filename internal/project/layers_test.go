package project

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const modulePath = "github.com/interlock/interlock"

// layers is the table of docs/architecture.md, top first. A package may import
// from its own row and the rows below. A name also covers its subdirectories,
// unless a longer name does.
var layers = [][]string{
	{"cmd", "examples", "internal/testutil"},
	{"gateway"},
	{"policy"},
	{"adapters", "internal/mcpcall", "gateway/client", "gateway/internal/wire"},
	{"limits", "approval", "audit", "grant", "internal/masker", "internal/rulemetric"},
	{"guard"},
	{"interceptors"},
	{"declaration", "interlocktest", "store"},
	{"."},
	{"composition"},
	{"internal"},
}

// commandLayers orders the packages of the command, top first.
var commandLayers = [][]string{
	{"cmd/interlock", "cmd/interlock/internal/cli"},
	{"cmd/interlock/internal/install"},
	{"cmd/interlock/internal/hook"},
	{"cmd/interlock/internal/app"},
	{"cmd/interlock/internal/proxy"},
	{"cmd/interlock/internal/pins"},
}

// testOnlyPackages are in internal/, contain only tests, and have no importer.
var testOnlyPackages = []string{"internal/conformance", "internal/formats", "internal/project"}

// libraryHomes maps each heavy library to the one directory whose packages may import it.
var libraryHomes = map[string]string{
	"github.com/alecthomas/kong":             "cmd/interlock/internal/cli",
	"cel.dev/cel-go":                         "policy/internal/expr",
	"go.yaml.in/yaml/v4":                     "policy",
	"github.com/modelcontextprotocol/go-sdk": "adapters/mcpguard",
	"go.opentelemetry.io/otel":               "adapters/otelguard",
	"github.com/santhosh-tekuri/jsonschema":  "interceptors/schema",
	"github.com/redis/go-redis":              "store/redisstore",
	"go.etcd.io/bbolt":                       "store/embedded",
}

// isWithin reports whether pkg is directory or is below it.
func isWithin(pkg, directory string) bool {
	return pkg == directory || strings.HasPrefix(pkg, directory+"/")
}

func isTestHelper(pkg string) bool { return isWithin(pkg, "internal/testutil") }

// findLayer returns the index of the row of table that has the longest name covering pkg.
func findLayer(t *testing.T, table [][]string, pkg string) int {
	layerIndex, longestMatch := -1, 0
	for i, names := range table {
		for _, name := range names {
			if isWithin(pkg, name) && len(name) > longestMatch {
				layerIndex, longestMatch = i, len(name)
			}
		}
	}
	require.NotEqual(t, -1, layerIndex, "%s is in no layer", pkg)
	return layerIndex
}

// listPackages returns a list-valued field of "go list", such as Imports, for each
// package of the module. Keys are relative to the module; values are import paths.
func listPackages(t *testing.T, field string) map[string][]string {
	format := `{{.ImportPath}} {{join .` + field + ` " "}}`
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, modulePath+"/...").Output()
	require.NoError(t, err)
	packages := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		packages[trimModulePath(paths[0])] = paths[1:]
	}
	require.Contains(t, packages, ".")
	return packages
}

// listModuleImports returns each package's imports from this module, relative to it. It omits those of tests.
func listModuleImports(t *testing.T) map[string][]string {
	packages := map[string][]string{}
	for pkg, imports := range listPackages(t, "Imports") {
		packages[pkg] = nil
		for _, imported := range imports {
			if isWithin(imported, modulePath) {
				packages[pkg] = append(packages[pkg], trimModulePath(imported))
			}
		}
	}
	return packages
}

func trimModulePath(path string) string {
	if path == modulePath {
		return "."
	}
	return strings.TrimPrefix(path, modulePath+"/")
}

func containsLibrary(paths []string, library string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return isWithin(path, library) })
}

func TestImportsPointDown(t *testing.T) {
	packages := listModuleImports(t)
	assert.Empty(t, packages["composition"], "composition imports nothing from this module")
	for pkg, imports := range packages {
		for _, imported := range imports {
			assert.LessOrEqual(t, findLayer(t, layers, pkg), findLayer(t, layers, imported), "%s imports %s", pkg, imported)
			assert.True(t, isTestHelper(pkg) || !isTestHelper(imported), "%s imports the test helper %s", pkg, imported)
			if isWithin(imported, "cmd") {
				assert.LessOrEqual(t, findLayer(t, commandLayers, pkg), findLayer(t, commandLayers, imported), "%s imports %s", pkg, imported)
			}
		}
	}
}

// TestImportsPointDown shows that these packages are leaves; this test shows that they are shared.
func TestTopLevelInternalPackagesHaveSeveralUsers(t *testing.T) {
	packages := listModuleImports(t)
	users := map[string][]string{}
	for pkg, imports := range packages {
		if isTestHelper(pkg) {
			continue
		}
		for _, imported := range imports {
			users[imported] = append(users[imported], pkg)
		}
	}
	for pkg := range packages {
		switch {
		case !isWithin(pkg, "internal") || isTestHelper(pkg):
		case slices.Contains(testOnlyPackages, pkg):
			assert.Empty(t, users[pkg], "%s is only for tests", pkg)
		case slices.Equal(users[pkg], []string{"."}): // internal/ is the root package's own private directory
		default:
			assert.Greater(t, len(users[pkg]), 1, "%s has the users %v: move it under its only user, or delete it", pkg, users[pkg])
		}
	}
}

func TestOnlyItsHomeImportsAHeavyLibrary(t *testing.T) {
	for pkg, imports := range listPackages(t, "Imports") {
		for library, home := range libraryHomes {
			if containsLibrary(imports, library) && !isTestHelper(pkg) {
				assert.True(t, isWithin(pkg, home), "%s imports %s, whose home is %s", pkg, library, home)
			}
		}
	}
}

func TestOnlyItsHomeLinksAHeavyLibrary(t *testing.T) {
	for pkg, dependencies := range listPackages(t, "Deps") {
		isProgram := isWithin(pkg, "cmd") || pkg == "examples/support" // nothing imports a program
		if isProgram || isTestHelper(pkg) {
			continue
		}
		for library, home := range libraryHomes {
			if !containsLibrary(dependencies, library) {
				continue
			}
			publicHome, _, _ := strings.Cut(home, "/internal/")
			servesPolicy := pkg == "gateway" && publicHome == "policy" // its Config takes a policy.Watcher
			assert.True(t, isWithin(pkg, publicHome) || servesPolicy, "%s links %s, whose home is %s", pkg, library, home)
		}
	}
}

func TestRootLinksOnlyGJSONAndSync(t *testing.T) {
	allowedModules := []string{modulePath, "github.com/tidwall", "golang.org/x/sync"}
	for _, dependency := range listPackages(t, "Deps")["."] {
		firstElement, _, _ := strings.Cut(dependency, "/")
		isStandard := !strings.Contains(firstElement, ".")
		isAllowed := slices.ContainsFunc(allowedModules, func(module string) bool { return isWithin(dependency, module) })
		assert.True(t, isStandard || isAllowed, "the root package links %s", dependency)
	}
}
