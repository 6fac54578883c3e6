package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/interlock/interlock/policy"
)

func TestReadOnlyPackAllowsDiffAndJq(t *testing.T) {
	p, project := loadInCleanRepository(t, "default: ask\ninclude: [builtin:read-only, builtin:secrets, builtin:destructive, builtin:self-protection]")
	evaluate := newCommandEvaluator(t, p, project)
	for _, line := range []string{
		"diff README.md src/main.go", "cd src && diff -U 3 main.go ../README.md", "cat README.md | diff - src/main.go",
		"diff --color=never -u .env.example README.md", "jq . package.json", "jq -r '.scripts | keys[]' package.json",
		"cat a.json | jq -c '.env.PORT'", "jq --arg name a '.[$name] // empty' a.json",
	} {
		assert.Equal(t, policy.Allow, evaluate(line).Action(), line)
	}
	for _, line := range []string{
		"diff README.md ../a", "diff . src", "diff -r src src", "diff s* README.md", "diff -l a b", "diff --to-file=src a", "diff .env a",
		"jq . ../a.json", "jq -n env", "jq -n '$ENV.HOME'", `jq -n 'import "a" as $a {search: "/"}; $a'`, "jq -f filter.jq a.json",
		"jq -n --rawfile a /etc/hosts '$a'", "jq -n e?v", "jq -R . .env", "jq . a.json > b.json",
	} {
		assert.NotEqual(t, policy.Allow, evaluate(line).Action(), line)
	}
}
