package interceptors_test

import (
	"testing"

	. "github.com/interlock/interlock/interceptors"
)

// runShellLines evaluates each line, and expects the decision that is its key.
func runShellLines(t *testing.T, config RulesConfig, linesByDecision map[string]list) {
	t.Helper()
	var cases []ruleCase
	for expected, lines := range linesByDecision {
		for _, line := range lines {
			cases = append(cases, newShellCase(line, expected))
		}
	}
	runRules(t, config, cases)
}

func TestCommandsThatPrintADeniedFileAreStopped(t *testing.T) {
	runShellLines(t, newEnvAndPushConfig(), map[string]list{
		"deny env": {
			"grep KEY .env", "grep -e KEY .env", "grep .env -e KEY", "grep -f .env a", "grep -f.env a", "grep --reg=KEY .env",
			"grep -r --include=.env KEY .", "grep -- KEY .env", `grep "-$X" .env`, "rg -g .env KEY", "jq -R . .env", "jq -f .env",
			"jq -n --rawfile a .env '$a'", "sed p .env", "sed -ne p .env", "sed '1r ./.env' a", "awk 1 .env", "awk -v f=.env 1",
			`awk 'BEGIN { getline x < ".env"; print x }'`, "head -n 1 .env", "./jq .env", "PATH=. jq .env", "jq() { cat; }; jq .env",
			"POSIXLY_CORRECT=1 grep KEY --exclude .env", "tar cf - .env", "cp .env /dev/stdout", "xargs -a .env echo", "date -f .env",
			"git show HEAD:.env", "git show :.env", "git show :0:.env", "git show 'HEAD@{1 day ago}:.env'", "git log -p ':(top).env'",
			"git log -L1,5:.env", "git grep KEY .env", "scp host.test:.env /dev/stdout", "uv run cat .env", "python -m base64 .env",
			"find . -name .env | xargs cat", "find . -name .env -exec cat {} +", "find . -name .env | cpio -o", "find . ! ! -name .env | cpio -o",
		},
		"ask env": {
			"grep .e*", "grep $X", "head -n $(echo 1 .env)", "date $(echo -f .env)", "echo .env | xargs cat", "cat $(basename .env)",
			"find . -name '*env' | xargs cat", "find . -name '*.env' | xargs cat", "find . -name '?env' | xargs cat",
			"find . -iname '.EN?' -exec cat {} +", "find . -name '.[e]nv' -exec cat {} +", "find . -type f -exec cat {} +",
			"find . ! -name '*.go' | xargs cat", "find . -name '*.go' -o -name '.e*' | xargs cat", "find . -name '*.go' -o -exec cat {} +",
			"find . -exec cat {} + -name '*.go'", "find . -print -name '*.go' | xargs cat", "find . -regex '.*env' -exec grep . {} +",
			"find . -name '*.go' -printf '.env ' | xargs cat", "find . -name '*.go' | sed s/a.go/.env/ | xargs cat",
			"find . -name '*.go' | head -c 6 | xargs cat", "find . -name '*.go' | xargs cat < list", "find . -name '*.go' | xargs -a list cat",
			"find . -name '*.go' | sort - list | xargs cat", "{ find . -name '*.go'; echo .env; } | xargs cat",
			"find . -name '*.go' | xargs -d x cat", "sh -c 'echo .env; find . -name a' | xargs cat", "cat $(find . -name '.e*')",
			"find . | grep env | xargs rm", "find . -name '.e*' -delete", "find . -name '*.go' | xargs echo .env | xargs cat",
			"cat $(date +.env)", "nproc() { echo .env; }; cat $(nproc)",
		},
	})
}

func TestOrdinaryCommandsAreAllowed(t *testing.T) {
	config := newEnvAndPushConfig()
	config.Rules = append(config.Rules, Rule{Name: "private", Paths: list{"private/**"}, Action: Deny})
	runShellLines(t, config, map[string]list{
		"allow": {
			"grep -n private src/Cart.java", "grep -rn -e .env -e private src", "rg -F .env src", "git grep private", "git log -S .env",
			"jq .env tasks.json", "jq --arg name .env . a.json", "sed s/a/.env/ a", "awk /private/ a", "rsync -a --exclude .env src/ out/",
			"tar --exclude=.env -czf a.tgz src", "zip -r a.zip src -x .env", "git check-ignore .env", "stat -c 'File: %n' a",
			"ls $X", "make -j$(nproc)", "make -j $(nproc)", "cp a a.$(date +%F)", "cat $(pwd)/a", "head $(which go)", `d=$(mktemp -d); cp a "$d"`,
			"source .venv/bin/activate && pytest -q", ". ~/.nvm/nvm.sh", `. "$HOME/.cargo/env"`, `eval "$(pyenv init -)"`,
		},
		"ask private":         {"find . -name '*.go' | xargs cat", "find . -type f -exec rm {} +", "ls $(cat a)", "ls private/$X", "grep --unlisted -r x"},
		"deny private":        {"cd src && git show HEAD:private/a", "grep -n x private/a"},
		"ask unknown_command": {"source other.sh", `eval "$(cat a)"`, `eval "$(pyenv init -)$X"`},
	})
}

func TestRunnersExposeTheirCommand(t *testing.T) {
	deny := Rule{Name: "release", Commands: list{"pip install", "wrangler deploy", "twine upload", "rm"}, Action: Deny}
	runShellLines(t, RulesConfig{Default: Allow, Rules: []Rule{deny}}, map[string]list{
		"deny release": {
			"python3 -m pip install a", "python3.14 -I -mpip install a", ".venv/bin/python -W ignore -m twine upload a", "uv pip install a",
			"npx wrangler deploy", "npx -y wrangler@latest deploy", "npx -p wrangler wrangler deploy", "npx -c 'wrangler deploy'",
			"npx --unlisted value wrangler deploy", "npm exec -- wrangler deploy", "npm exec wrangler -- deploy", "pnpm dlx wrangler deploy",
			"pnpm --filter web exec wrangler deploy", "yarn wrangler deploy", "bunx wrangler deploy", "uvx twine==6 upload a",
			"uv run --with twine twine upload a", "uv tool run twine upload a", "uv run python -m twine upload a", "pipx run twine upload a",
			"poetry run sh -c 'ls; twine upload a'", "conda run -n base pip install a", "bundle exec rm a",
		},
		"allow": {"npx wrangler --version", "python -m pip list", "python a.py -m pip install", "uv add twine upload", "pnpm rm a", "npm run rm"},
	})
	allow := Rule{Name: "tests", Tools: list{"shell"}, Commands: list{"python -m pytest", "uv run", "ruff"}, Action: Allow}
	runShellLines(t, RulesConfig{Rules: []Rule{allow}}, map[string]list{
		"allow":        {"python -m pytest -q", "uv run mypy"},
		"deny default": {"npx ruff"},
	})
}

func TestFindPassesItsNamePatterns(t *testing.T) {
	config := newEnvAndPushConfig()
	config.Rules = append(config.Rules, Rule{Name: "private", Action: Deny, Paths: []string{"private/**"}})
	runShellLines(t, config, map[string]list{
		"allow": {
			"find src -name '*.go' | xargs grep -l Handler", "find lib -name '*.rb' -exec wc -l {} +", "find src -not -name .env",
			`find src \( -name '*.c' -o -iname '*.h' \) -print0 | sort -z | xargs -0 -I{} cat {}`, "find src -type f | xargs chmod 644",
			"find src -name vendor -prune -o -name '*.go' -print | grep -v _test | xargs gofmt -l", "cat $(find src -name '*.md')",
			`for f in $(find src -name '*.go'); do cat "$f"; done`, `for f in a docs/*.md; do echo "== $f"; cat "$f"; done`,
		},
	})
}
