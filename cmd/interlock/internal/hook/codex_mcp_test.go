package hook

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCodexServerHasItsConfiguredName(t *testing.T) {
	for config, expected := range map[string]string{
		"[mcp_servers.my-demo]\n":                          "my-demo",
		"\ufeff[mcp_servers.my-demo]\r\n":                  "my-demo",
		"model = 'm'\n  [ mcp_servers . \"my.demo\" ]\n":   "my.demo",
		"[mcp_servers.my-demo.env]\n":                      "my-demo",
		"mcp_servers.my-demo.command = 'demo'\n":           "my-demo",
		"[mcp_servers]\nmy-demo = { command = 'demo' }\n":  "my-demo",
		"[mcp_servers.my-demo-2]\n[mcp_servers.my_demo]\n": "my_demo",
		"# [mcp_servers.my-demo]\n[profiles.my-demo]\n":    "my_demo",
	} {
		for _, isProjectConfig := range []bool{false, true} {
			userDirectory, root := t.TempDir(), t.TempDir()
			t.Setenv("CODEX_HOME", userDirectory)
			directory := userDirectory
			if isProjectConfig {
				directory = filepath.Join(root, ".codex")
			}
			require.NoError(t, os.MkdirAll(directory, 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(directory, "config.toml"), []byte(config), 0o600))

			server, tool := codex.splitMCPName(&event{tool: "mcp__my_demo__drop_item"}, root)
			assert.Equal(t, expected, server, config)
			assert.Equal(t, "drop_item", tool)
		}
	}
}

func TestCodexToolNamesIncludeOriginalPunctuation(t *testing.T) {
	assert.Equal(t, []string{"echo"}, listCodexToolNames("echo"))
	assert.Equal(t, []string{"drop_item", "drop-item", "drop.item"}, listCodexToolNames("drop_item"))
	assert.Contains(t, listCodexToolNames("a_b_c_d_e"), "a.b-c_d-e")
	assert.Equal(t, []string{"a_b_c_d_e_f", "a-b-c-d-e-f", "a.b.c.d.e.f"}, listCodexToolNames("a_b_c_d_e_f"))
}
