package proxy

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNameCommand(t *testing.T) {
	for expected, commands := range map[string][]string{
		"@scope/files": {
			"npx -y @scope/files .", "npx --registry https://r.example @scope/files@1.2 --verbose /a", "npm exec -- @scope/files@latest",
			"pnpm dlx @scope/files", "cmd /c npx.cmd -y @scope/files@^2", "env A=b bunx @scope/files", "deno run -A npm:@scope/files@1",
		},
		"mcp-server-git": {
			"uvx mcp-server-git", "uvx mcp-server-git==1.2 -v", "uvx --python 3.14 mcp-server-git@1.2", "pipx run mcp-server-git[all]>=1",
			"uv tool run --from git+https://h.example/r mcp-server-git", "/usr/bin/mcp-server-git --verbose",
		},
		"r.example:5000/tools/hub": {
			"docker run -i --rm -e TOKEN -v /a:/b r.example:5000/tools/hub", "podman run -it --env=A=b r.example:5000/tools/hub:1.2 stdio",
			"docker --context x run -eA --init r.example:5000/tools/hub@sha256:00",
		},
		"weather": {
			"node /srv/weather/dist/index.js", "node -r dotenv/config /srv/weather-1.2.0/build/index.js --verbose", "node weather.mjs",
			"python3.14 -u -m weather", "uv --directory /srv/weather run server.py", "uv run python weather.py", "java -jar /a/weather-1.2.jar",
			"/opt/weather/1.2/bin/server", "bash /srv/weather.sh", "go run ./cmd/weather",
		},
		"mcp-remote@a.example": {
			"npx mcp-remote https://a.example/mcp", "npx mcp-remote@2 --debug https://u:p@a.example/v2/sse?key=1",
			"npx mcp-remote --transport http-only https://a.example/mcp", "npx mcp-remote --proxy http://p.example https://a.example/mcp",
		},
		"node": {"node", "node --require"},
	} {
		for _, command := range commands {
			assert.Equal(t, expected, NameCommand(strings.Fields(command)), command)
		}
	}
	assert.Equal(t, "files", NameCommand([]string{"sh", "-lc", "cd /a && KEY='a b' exec npx files@1 -v"}))
	assert.NotEqual(t, NameCommand([]string{"node", "-e", "a()"}), NameCommand([]string{"node", "-e", "b()"}))
	assert.NotContains(t, NameCommand([]string{"python", "-c", "run('secret')"}), "secret")
}

func TestNameURL(t *testing.T) {
	getName := func(text string) string {
		u, err := url.Parse(text)
		require.NoError(t, err)
		return NameURL(u)
	}
	assert.Equal(t, "a.example:3000", getName("http://user:password@A.example:3000/v1/mcp/?key=1"))
	assert.Equal(t, getName("https://a.example/secret/v1/mcp"), getName("https://a.example/secret/v2/mcp?debug=1"))
	assert.NotEqual(t, getName("https://a.example/secret/mcp"), getName("https://a.example/other/mcp"))
	assert.NotContains(t, getName("https://a.example/secret/mcp"), "secret")
}
