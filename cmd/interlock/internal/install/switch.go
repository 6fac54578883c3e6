package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/ijson"
)

// A hookSwitch is what one settings file specifies about running hooks. The zero value specifies nothing.
type hookSwitch struct {
	isEnabled bool
	// disabledBy is the setting that disables the hooks, unless a file of higher precedence enables them.
	disabledBy string
	// disabledCommands are individual hook commands that are disabled, whatever another file specifies.
	disabledCommands []string
}

// findDisabledHooks returns a finding for each setting that prevents the host from running
// the hooks of c. It skips a settings file that is missing or malformed, which sets nothing.
func (c *Config) findDisabledHooks() []Finding {
	var paths []string
	if c.host.hasDedicatedFile {
		paths = append(paths, c.Path)
	}
	for _, name := range c.host.projectSettings {
		paths = append(paths, filepath.Join(c.projectDir, name))
	}
	for _, name := range c.host.userSettings {
		paths = append(paths, filepath.Join(c.userDir, name))
	}
	var findings []Finding
	addFailure := func(path, setting string) {
		findings = append(findings, Finding{
			Severity: Failure,
			Message:  fmt.Sprintf("%s does not run the hooks, because %s has %s", c.Host(), path, setting),
			Fix:      "Remove that setting.",
		})
	}
	isDecided := false
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		found := c.host.findSwitch(ijson.TrimBOM(content))
		if found.disabledBy != "" && !isDecided {
			addFailure(path, found.disabledBy)
		}
		// A dedicated file's switch can disable its own hooks, but overrides no other file.
		isDedicatedFile := c.host.hasDedicatedFile && path == c.Path
		isDecided = isDecided || found.isEnabled && !isDedicatedFile
		for _, line := range found.disabledCommands {
			if _, isOurs := parseCommand(c.Host(), line); isOurs {
				addFailure(path, `an Interlock command in "hooksConfig.disabled"`)
				break
			}
		}
	}
	return findings
}

// parseSettings returns the JSON in content, which may have comments, or the zero Result if it is malformed.
func parseSettings(content []byte) gjson.Result {
	standard, err := hujson.Standardize(append(content, '\n'))
	if err != nil {
		return gjson.Result{}
	}
	return gjson.ParseBytes(standard)
}

func findDisableAllHooks(content []byte) hookSwitch {
	value := parseSettings(content).Get("disableAllHooks")
	if value.Type == gjson.True {
		return hookSwitch{disabledBy: `"disableAllHooks": true`}
	}
	return hookSwitch{isEnabled: value.Type == gjson.False}
}

func findGeminiHooksConfig(content []byte) hookSwitch {
	config := parseSettings(content).Get("hooksConfig")
	found := hookSwitch{isEnabled: config.Get("enabled").Type == gjson.True}
	if config.Get("enabled").Type == gjson.False {
		found.disabledBy = `"hooksConfig.enabled": false`
	}
	for _, command := range config.Get("disabled").Array() {
		found.disabledCommands = append(found.disabledCommands, command.String())
	}
	return found
}

// findCodexFeature reads the boolean features.hooks from TOML, as a key of
// the table [features] or as a dotted key.
func findCodexFeature(content []byte) hookSwitch {
	removeLayout := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", `"`, "", "'", "")
	keyPrefix := ""
	for line := range strings.Lines(string(content)) {
		line, _, _ = strings.Cut(removeLayout.Replace(line), "#")
		if strings.HasPrefix(line, "[") {
			keyPrefix = strings.Trim(line, "[]") + "."
			continue
		}
		switch keyPrefix + line {
		case "features.hooks=false":
			return hookSwitch{disabledBy: "hooks = false in [features]"}
		case "features.hooks=true":
			return hookSwitch{isEnabled: true}
		}
	}
	return hookSwitch{}
}
