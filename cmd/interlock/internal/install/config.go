package install

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"
)

// A Config is the file that holds one host's hooks, for one project or for the user.
// It is not safe for concurrent use.
type Config struct {
	Path     string // absolute; the file need not exist
	IsGlobal bool

	host       *host
	projectDir string
	userDir    string

	content  []byte // as it is on disk; nil if the file does not exist
	document *document
}

// Locate returns the configuration of hostName for the user, if isGlobal is true, or else for
// the project in workDir, an absolute path. Call [Config.Load] before any other method that uses the file.
func Locate(hostName string, isGlobal bool, workDir string) (*Config, error) {
	index := slices.IndexFunc(hosts, func(h host) bool { return h.name == hostName })
	if index < 0 {
		return nil, fmt.Errorf("unknown host %q", hostName)
	}
	h := &hosts[index]
	userDir, err := findUserDir(h)
	if err != nil {
		return nil, fmt.Errorf("find the configuration directory of %s: %w", hostName, err)
	}
	c := &Config{IsGlobal: isGlobal, host: h, projectDir: workDir, userDir: userDir}
	if h.usesRepositoryRoot {
		c.projectDir = findRepositoryRoot(workDir)
	}
	c.Path = filepath.Join(c.projectDir, h.projectFile)
	if isGlobal {
		c.Path = filepath.Join(userDir, h.userFile)
	}
	return c, nil
}

func findUserDir(h *host) (string, error) {
	directory := os.Getenv(h.directoryVariable)
	switch {
	case directory == "":
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		directory = filepath.Join(home, h.homeSubdirectory)
	case h.variableIsHome:
		directory = filepath.Join(directory, h.homeSubdirectory)
	}
	return filepath.Abs(directory)
}

// findRepositoryRoot returns the nearest directory at or above start that has a .git entry, or else start.
func findRepositoryRoot(start string) string {
	for directory := start; directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if _, err := os.Lstat(filepath.Join(directory, ".git")); err == nil {
			return directory
		}
	}
	return start
}

// Host returns the host's name.
func (c *Config) Host() string { return c.host.name }

// Root returns the project directory, or "" for the user's configuration.
func (c *Config) Root() string {
	if c.IsGlobal {
		return ""
	}
	return c.projectDir
}

// AliasesUserConfig reports whether c is a project's configuration whose file is the
// user's, as it is for some hosts when the project is the home directory.
func (c *Config) AliasesUserConfig() bool {
	userFile := filepath.Join(c.userDir, c.host.userFile)
	return !c.IsGlobal && isSameFile(c.Path, userFile)
}

// ListSteps returns what the user must do before the host runs the hooks.
func (c *Config) ListSteps() []string {
	if c.IsGlobal {
		return c.host.steps
	}
	return slices.Concat(c.host.projectSteps, c.host.steps)
}

// Load reads and parses the file. A missing file has no hooks.
func (c *Config) Load() error {
	content, err := readConfigFile(c.Path)
	if err == nil {
		c.content = content
		c.document, err = parseDocument(content, c.host.acceptsComments)
	}
	if err == nil {
		err = c.validateStructure()
	}
	if err != nil {
		return fmt.Errorf("cannot use %s: %w", c.Path, err)
	}
	return nil
}

// HasUnsupportedBOM reports whether the file starts with a byte-order mark that
// prevents the host from reading it. [Config.SetHooks] removes such a mark.
func (c *Config) HasUnsupportedBOM() bool {
	return c.document.byteOrderMark != "" && !c.host.acceptsBOM
}

// validateStructure checks the types of the containers that an edit changes.
func (c *Config) validateStructure() error {
	hooks := findMember(&c.document.root, "hooks")
	if hooks != nil && hooks.Value.Kind() != '{' {
		return fmt.Errorf("%q is not an object", "hooks")
	}
	for _, event := range c.host.listEvents() {
		entries := findMember(hooks, event)
		if entries != nil && entries.Value.Kind() != '[' {
			return fmt.Errorf("%q is not an array", "hooks."+event)
		}
	}
	return nil
}

// Save atomically writes the edits of [Config.SetHooks] or [Config.RemoveHooks], if they changed
// anything. It deletes a dedicated file that has nothing but its version.
func (c *Config) Save() error {
	content := c.document.encode()
	if bytes.Equal(content, c.content) {
		return nil
	}
	var err error
	if c.isDisposable(&c.document.root) {
		err = os.Remove(c.Path)
	} else {
		err = writeConfigFile(c.Path, content)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", c.Path, err)
	}
	c.content = content
	return nil
}

// isDisposable reports whether the file is a dedicated one, not a link, and root has only a version.
func (c *Config) isDisposable(root *hujson.Value) bool {
	members := listItems(root)
	if !c.host.hasDedicatedFile || len(members) != 1 || members[0].key != "version" {
		return false
	}
	info, err := os.Lstat(c.Path)
	return err == nil && info.Mode().IsRegular()
}

// IsOwnCommand reports whether command was installed for this project or user.
// It is false for the hooks of a project that has been moved or copied.
func (c *Config) IsOwnCommand(command Command) bool {
	return isSameFile(command.Root, c.Root())
}

// FormatInvocation returns the command line that runs subcommand, install or uninstall, on this file.
func (c *Config) FormatInvocation(subcommand string) string {
	line := "interlock " + subcommand + " " + c.Host()
	if c.IsGlobal {
		line += " --global"
	}
	return line
}
