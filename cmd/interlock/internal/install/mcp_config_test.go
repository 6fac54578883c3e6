package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

var sampleProxy = Command{Executable: "/bin/interlock", Policy: "/p.yaml", State: "/state"}

func loadMCPText(t *testing.T, text string) (*MCPConfig, error) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadMCPConfig(path)
}

// wrapText returns text after an installation with overrides, and the changed servers.
func wrapText(t *testing.T, text string, overrides Command) (string, []string) {
	t.Helper()
	c, err := loadMCPText(t, text)
	require.NoError(t, err)
	changedServers, err := c.WrapServers(overrides, sampleProxy)
	require.NoError(t, err)
	return string(c.document.encode()), changedServers
}

func unwrapText(t *testing.T, text string) string {
	t.Helper()
	c, err := loadMCPText(t, text)
	require.NoError(t, err)
	c.UnwrapServers()
	return string(c.document.encode())
}

func TestUnwrappingRestoresEveryByte(t *testing.T) {
	entries := []string{
		`{"command":"srv"}`,
		`{"command":"srv","args":["a","--","b"]}`,
		`{"command": "s\u0072v", "args": ["a", 8080], "env": {"KEY": "${KEY}"}}`,
		`{ "args": [], "command": "srv" }`,
		`{"command": "srv", "args": [ ]}`,
		`{"command": "srv", "args": [ "a" ]}`,
		`{"command": "srv", "args": [/* none */]}`,
		`{"command": "srv", "args": [/* first */"a",]}`,
		`{"command" : "srv" , "type" : "stdio"}`,
		`{"command": "srv" /* last */ ,}`,
		`{"command": "srv", "args": ["proxy", "--", "a"]}`,
		"{\n\t\"command\": \"srv\"\n}",
		"{\n\t\"command\": \"srv\",\n}",
		"{\n\t\"command\": \"srv\" // last\n}",
		"{\n\t// first\n\t\"command\": \"srv\", // beside\n\t\"env\": {},\n}",
		"{\n  \"command\": \"srv\",\n  \"args\": [\n  ]\n}",
		"{\n  \"command\": \"srv\",\n  \"args\": [ // beside\n    // above\n    \"a\",\n    \"b\"\n  ]\n}",
	}
	tables := map[string]string{
		"mcpServers":            `{"other": 1e3, "mcpServers": {"files": ENTRY, "web": {"url": "http://127.0.0.1:1"}}}`,
		"servers":               "\ufeff// comment\n{\n  \"servers\": {\n    \"files\": ENTRY,\n  },\n}\n",
		"mcp.servers":           `{"mcp": {"servers": {"files": ENTRY}}} // comment`,
		"projects.a.mcpServers": `{"projects": {"a": {"mcpServers": {"files": ENTRY}}, "b": {}}}`,
	}
	for tablePath, table := range tables {
		for _, entry := range entries {
			for _, newline := range []string{"\n", "\r\n"} {
				original := strings.ReplaceAll(strings.Replace(table, "ENTRY", entry, 1), "\n", newline)
				wrapped, changedServers := wrapText(t, original, Command{})
				require.Equal(t, []string{"files"}, changedServers, original)

				readServer := func(text string) gjson.Result {
					d, err := parseLenientDocument([]byte(text))
					require.NoError(t, err, text)
					return gjson.Get(encodeStandard(d.root), tablePath+".files")
				}
				expected := []any{"proxy", "--server", "files", "--policy", "/p.yaml", "--state", "/state", "--", "srv"}
				for _, argument := range readServer(original).Get("args").Array() {
					expected = append(expected, argument.Value())
				}
				assert.Equal(t, expected, readServer(wrapped).Get("args").Value(), wrapped)
				assert.Equal(t, "/bin/interlock", readServer(wrapped).Get("command").Str)
				assert.Equal(t, gjson.Valid(original), gjson.Valid(wrapped), wrapped)

				repeated, changedServers := wrapText(t, wrapped, Command{})
				assert.Empty(t, changedServers)
				assert.Equal(t, wrapped, repeated)
				assert.Equal(t, original, unwrapText(t, wrapped))
			}
		}
	}
}

func TestWrappingAgainRetainsEditsAndCorrectsTheName(t *testing.T) {
	const edited = `{"mcpServers": {"copy": {"command": "/old/interlock",
		"args": ["proxy", "--wait", "5s", "--server", "files", "--policy", "/own.yaml", "--state", "/state", "--", "srv", "--server", "x"]}}}`
	actual, changedServers := wrapText(t, edited, Command{Executable: "/new/interlock"})
	assert.Equal(t, []string{"copy"}, changedServers)
	assert.Equal(t, strings.NewReplacer("/old/", "/new/", `"files"`, `"copy"`).Replace(edited), actual)
	assert.JSONEq(t, `{"mcpServers": {"copy": {"command": "srv", "args": ["--server", "x"]}}}`, unwrapText(t, actual))

	actual, _ = wrapText(t, edited, Command{Policy: "/flag.yaml"})
	assert.Contains(t, actual, `"--policy", "/flag.yaml"`)
}

func TestManualProxyIsUnchanged(t *testing.T) {
	const manual = `{"mcpServers": {"files": {"command": "/bin/interlock", "args": ["proxy", "--policy", "/p.yaml", "--", "srv"]}}}`
	actual, changedServers := wrapText(t, manual, Command{})
	assert.Empty(t, changedServers)
	assert.Equal(t, manual, actual)
	assert.Equal(t, manual, unwrapText(t, manual))
}

func TestUnusableMCPConfigIsRejected(t *testing.T) {
	for text, expected := range map[string]string{
		``:                           "no stdio server",
		`[]`:                         "not a JSON object",
		`{"mcpServers": {`:           "not valid JSON",
		"\xff\xfe{\x00}\x00":         "UTF-16",
		`{"mcpservers": {}}`:         `in "mcpServers"`,
		`{"mcpServers": [1]}`:        "no stdio server",
		`{"servers": {"a":1,"a":2}}`: "ambiguous",

		`{"mcpServers": {"a": {"command": ["srv"]}}}`:            `server "a": "command" is not a string`,
		`{"mcpServers": {"a": {"command": "srv", "args": "b"}}}`: `server "a": "args" is not an array`,
		`{"mcpServers": {"-a": {"command": "srv"}}}`:             "rename the entry",
		`{"mcpServers": {"${a}": {"command": "srv"}}}`:           "expand as a variable",
	} {
		c, err := loadMCPText(t, text)
		if err == nil {
			_, err = c.WrapServers(Command{}, sampleProxy)
		}
		assert.ErrorContains(t, err, expected, text)
	}
}
