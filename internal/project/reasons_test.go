package project

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/interlock/interlock/policy"
)

// TestReasonsPageListsEveryReason compares in both directions, so it also fails
// if a reason is removed, or is written in a form that findSourceReasons misses.
func TestReasonsPageListsEveryReason(t *testing.T) {
	expected := findSourceReasons(t)
	for name, rule := range findPackRules(t) {
		expected[name] = "builtin:" + rule.pack
	}
	actual := readReasonRows(t)
	for reason, origin := range expected {
		_, isListed := actual[reason]
		assert.True(t, isListed, "docs/reasons.md has no row for %q, from %s", reason, origin)
	}
	for reason := range actual {
		_, isFound := expected[reason]
		assert.True(t, isFound, "docs/reasons.md lists %q, which is in no Go file and no pack", reason)
	}
}

func TestReasonsPageHasTheActionOfEveryPackRule(t *testing.T) {
	rows := readReasonRows(t)
	for name, rule := range findPackRules(t) {
		assert.Contains(t, rows[name], "| "+rule.action+" |", "rule %q of builtin:%s", name, rule.pack)
	}
}

// readReasonRows returns the table rows of docs/reasons.md, by each reason in their first cell.
func readReasonRows(t *testing.T) map[string]string {
	page, err := os.ReadFile(filepath.Join(repositoryRoot, "docs", "reasons.md"))
	require.NoError(t, err)
	rows := map[string]string{}
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		firstCell := strings.Split(line, "|")[1]
		for reason := range strings.SplitSeq(firstCell, ",") {
			rows[strings.Trim(reason, " `")] = line
		}
	}
	return rows
}

type packRule struct{ pack, action string }

// findPackRules returns the deny and ask rules of the built-in packs, by name.
func findPackRules(t *testing.T) map[string]packRule {
	rules := map[string]packRule{}
	for _, pack := range policy.ListPacks() {
		text, err := policy.ReadPack(pack)
		require.NoError(t, err)
		var document struct {
			Rules []struct{ Name, Action string }
		}
		require.NoError(t, yaml.Unmarshal(text, &document))
		for _, rule := range document.Rules {
			if rule.Action == "deny" || rule.Action == "ask" {
				rules[rule.Name] = packRule{strings.TrimPrefix(pack, "builtin:"), rule.Action}
			}
		}
	}
	require.NotEmpty(t, rules)
	return rules
}

var (
	nonProductPath     = regexp.MustCompile(`_test\.go$|/(examples|integration|testutil|testdata|conformance)/`)
	reasonConstantName = regexp.MustCompile(`^reason[A-Z]|[a-z](Reason|Warning)$`)

	// reasonArgumentIndexes has, by function name, the index of the argument that is a reason.
	reasonArgumentIndexes = map[string]int{"Deny": 0, "Escalate": 0, "Reject": 0, "newHTTPError": 1}
	reasonPrefixes        = map[string]string{"hostErrorPrefix": "host_error:", "hostWarningPrefix": "host_warning:"}
)

// findSourceReasons returns the reasons in the product's Go files, each with the path of one file that has it.
func findSourceReasons(t *testing.T) map[string]string {
	reasons := map[string]string{}
	for path, text := range readFilesWithSuffix(t, ".go") {
		if nonProductPath.MatchString(filepath.ToSlash(path)) {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			reason := evaluateString(findReasonExpression(file.Name.Name, node))
			if reason != "" {
				reasons[reason] = path
			}
		}
	}
	return reasons
}

// findReasonExpression returns the expression that node declares or passes as a reason, or nil.
func findReasonExpression(packageName string, node ast.Node) ast.Expr {
	switch node := node.(type) {
	case *ast.ValueSpec:
		if len(node.Values) == 1 && isReasonDeclaration(packageName, node) {
			return node.Values[0]
		}
	case *ast.CallExpr:
		index, takesReason := reasonArgumentIndexes[getIdentifier(node.Fun)]
		if takesReason && len(node.Args) == index+2 { // a message follows the reason
			return node.Args[index]
		}
	case *ast.KeyValueExpr:
		if getIdentifier(node.Key) == "Reason" {
			return node.Value
		}
	}
	return nil
}

func isReasonDeclaration(packageName string, spec *ast.ValueSpec) bool {
	name, typeName := spec.Names[0].Name, getIdentifier(spec.Type)
	if packageName == "reason" {
		return !strings.HasSuffix(name, "Pointer")
	}
	return typeName == "HostError" || typeName == "Reason" || reasonConstantName.MatchString(name)
}

// getIdentifier returns the name in expression without its qualifier, or "" if it is not a name.
func getIdentifier(expression ast.Expr) string {
	switch expression := expression.(type) {
	case *ast.Ident:
		return expression.Name
	case *ast.SelectorExpr:
		return expression.Sel.Name
	}
	return ""
}

// evaluateString returns the value of a string literal, which may follow one of
// reasonPrefixes. It returns "" for any other expression.
func evaluateString(expression ast.Expr) string {
	switch expression := expression.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(expression.Value) // "" for a number
		return text
	case *ast.BinaryExpr:
		prefix, isPrefix := reasonPrefixes[getIdentifier(expression.X)]
		if isPrefix {
			return prefix + evaluateString(expression.Y)
		}
	}
	return ""
}
