package shell

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPathAccess(t *testing.T) {
	prefixes := map[Access]string{AccessUnknown: "?", AccessRead: "<", AccessWrite: ">"}
	for line, expected := range map[string]string{
		"unlisted a":                    "?a",
		"cat a <b >c":                   "<a <b >c",
		"./cat a":                       "?./cat <a ?a",
		"cp a b c":                      "<a <b >c >c/a >c/b",
		"cp -t c a b":                   "<a <b >c >c/a >c/b",
		"mv a b":                        "?a >b >b/a",
		"cp a/*.txt b":                  "<a/*.txt >b >b/*.txt",
		`cp "$X.txt" b`:                 "</**/*.txt >b >b/{*,.*}.txt",
		"scp host:a b":                  "<a <host <host:a >b >b/a",
		"rm -rf a":                      ">a",
		"tee -a a":                      ">a",
		"sed -n p a":                    "<a",
		"sed -ni.bak p a":               "?a",
		"sed 'w b' a":                   "<a ?b",
		"sort -o b a":                   "<a >b",
		"sort --out=b a":                "<a >b",
		"uniq a b":                      "<a >b",
		"gzip a; gzip -c b":             "?a <b",
		"git diff --output=b a":         "<a >b",
		"git rm a; git checkout b":      ">a ?b",
		"find a -name b -delete":        "<a <b >a/**/b",
		"find a -name b | xargs rm":     "<a <b >a/**/b",
		"find a -fprint b":              "<a >b",
		"uv run --no-sync touch -r a b": "?run ?touch <a >b",
	} {
		var actual []string
		for _, p := range mustParse(t, line).Paths {
			actual = append(actual, prefixes[p.Access]+p.Text)
		}
		slices.Sort(actual)
		assert.ElementsMatch(t, strings.Fields(expected), slices.Compact(actual), line)
	}
}

func TestTableUsesDefinedOptionKinds(t *testing.T) {
	for name, p := range getPrograms() {
		if p.files == nil {
			continue
		}
		for item := range strings.FieldsSeq(p.files.options) {
			_, kind, _ := strings.Cut(item, "=")
			assert.Contains(t, fileOptionKinds, kind, "%s %s", name, item)
		}
	}
}
