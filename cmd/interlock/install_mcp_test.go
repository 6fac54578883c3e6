package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// The servers' programs are never started.
const mcpClientConfig = `{
  "mcpServers": {
    "files": {"command": "./files-server", "args": ["."]},
    "web": {"url": "http://127.0.0.1:1/mcp"},
    "notes": {"command": "missing-server --verbose"}
  }
}
`

func TestInstallDoctorAndUninstallMCP(t *testing.T) {
	f := newInstallFixture(t)
	f.writeFile("client.json", mcpClientConfig)
	output := f.run(0, "install mcp client.json")
	assert.Contains(t, output, "Wrote the default preset")
	assert.Contains(t, output, "Put the proxy in front of files, notes in")
	assert.Contains(t, output, `server "web" has a URL`)
	assert.Contains(t, output, `server "notes" runs "missing-server --verbose", which was not found`)
	assert.Equal(t, filepath.Join(f.project, "interlock.yaml"), gjson.Get(f.readFile("client.json"), "mcpServers.files.args.4").Str)
	assert.Contains(t, f.run(0, "install mcp client.json"), "are up to date")

	report := f.run(0, "doctor")
	assert.Contains(t, report, `server "files" runs behind the proxy`)
	assert.Contains(t, report, `server "notes" runs behind the proxy`)

	assert.Equal(t, `["files","notes"]`, gjson.Get(f.run(0, "uninstall mcp client.json --json"), "changed_servers").Raw)
	assert.Equal(t, mcpClientConfig, f.readFile("client.json"))
	assert.Contains(t, f.run(0, "uninstall mcp client.json"), "no proxies")
	assert.NotContains(t, f.run(0, "doctor"), "client.json")
}

func TestDoctorReportsMCPDefectsThatInstallRepairs(t *testing.T) {
	for _, defect := range []struct{ oldText, newText, expected string }{
		{`"web":`, `"added": {"command": "./added"}, "web":`, `server "added" runs without the proxy`},
		{`"notes": {`, `"copy": {`, `server "copy" has --server "notes"`},
		{`"command": "/`, `"command": "/missing/`, `cannot run the proxy of server "files"`},
		{`interlock.yaml`, `missing.yaml`, `its policy does not load`},
	} {
		t.Run(defect.expected, func(t *testing.T) {
			f := newInstallFixture(t)
			f.writeFile("client.json", mcpClientConfig)
			f.run(0, "install mcp client.json --state custom-state")
			f.replaceInFile("client.json", defect.oldText, defect.newText)
			assert.Contains(t, f.run(1, "doctor"), defect.expected)

			f.run(0, "install mcp client.json")
			assert.NotContains(t, f.run(0, "doctor"), f.home, "every server retains the state directory")
		})
	}
}

func TestDoctorOnReplacedAndDeletedMCPConfig(t *testing.T) {
	f := newInstallFixture(t)
	f.writeFile("client.json", mcpClientConfig)
	f.run(0, "install mcp client.json")
	f.writeFile("client.json", mcpClientConfig)
	assert.Contains(t, f.run(1, "doctor"), `server "files" runs without the proxy`)
	f.writeFile("client.json", "{")
	assert.Contains(t, f.run(1, "doctor"), "not valid JSON")
	require.NoError(t, os.Remove(filepath.Join(f.project, "client.json")))
	assert.NotContains(t, f.run(0, "doctor"), "client.json")
}

func TestInstallMCPReportsPermissivePolicies(t *testing.T) {
	f := newInstallFixture(t)
	f.writeFile("client.json", mcpClientConfig)
	f.writeFile("interlock.yaml", "{version: 1, default: allow}")
	assert.Contains(t, f.run(0, "install mcp client.json"), "lets a server that writes files change")
	f.writeFile("interlock.yaml", "{version: 1, mode: observe}")
	assert.Contains(t, f.run(0, "doctor"), "its rules block nothing")
}

func TestFailedMCPInstallationLeavesTheFileUnchanged(t *testing.T) {
	f := newInstallFixture(t)
	f.writeFile("client.json", mcpClientConfig)
	f.writeFile("interlock.yaml", "{version: 1, default: denny}")
	for line, expected := range map[string]string{
		"install mcp client.json":          "denny",
		"install mcp":                      "needs the client's configuration file",
		"uninstall mcp":                    "needs the client's configuration file",
		"install mcp missing.json":         "does not exist",
		"install mcp client.json --global": "--global does not apply",
		"install claude client.json":       "only mcp takes a file",
	} {
		assert.Contains(t, f.run(2, line), expected)
	}
	assert.Equal(t, mcpClientConfig, f.readFile("client.json"))
}
