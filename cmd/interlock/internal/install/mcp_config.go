package install

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// An MCPConfig is a client's JSON file that lists MCP servers. It is not safe for concurrent use.
type MCPConfig struct {
	Path string // absolute

	content  []byte // as it is on disk
	document *document
	servers  []mcpServer
}

// LoadMCPConfig reads and parses the file at path, which must be absolute. The file may have
// comments and trailing commas. If it does not exist, the error matches [fs.ErrNotExist].
func LoadMCPConfig(path string) (*MCPConfig, error) {
	c := &MCPConfig{Path: path}
	if err := c.load(); err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return c, nil
}

func (c *MCPConfig) load() (err error) {
	c.content, err = readConfigFile(c.Path)
	if err != nil {
		return err
	}
	if c.content == nil {
		return fs.ErrNotExist
	}
	return c.parseContent()
}

// parseContent sets c.document and c.servers from c.content.
func (c *MCPConfig) parseContent() (err error) {
	c.document, err = parseLenientDocument(c.content)
	if err != nil {
		return err
	}
	for _, table := range listServerTables(&c.document.root) {
		for _, entry := range listItems(table) {
			server := mcpServer{name: entry.key, node: entry.value}
			if err := server.validate(); err != nil {
				return fmt.Errorf("server %q: %w", server.name, err)
			}
			c.servers = append(c.servers, server)
		}
	}
	return nil
}

// listServerTables returns the objects in root that map names to servers.
func listServerTables(root *hujson.Value) []*hujson.Value {
	tables := []*hujson.Value{
		findMember(root, "mcpServers"),
		findMember(root, "servers"),                    // VS Code's mcp.json
		findMember(findMember(root, "mcp"), "servers"), // VS Code's settings.json
	}
	for _, project := range listItems(findMember(root, "projects")) { // ~/.claude.json
		tables = append(tables, findMember(project.value, "mcpServers"))
	}
	return slices.DeleteFunc(tables, func(table *hujson.Value) bool { return table == nil || table.Value.Kind() != '{' })
}

// FindCommand returns the paths of the first installed proxy, and whether the file has one.
func (c *MCPConfig) FindCommand() (command Command, isInstalled bool) {
	for _, server := range c.servers {
		if proxy, isWrapped := server.findProxy(); isWrapped {
			return proxy.getCommand(), true
		}
	}
	return Command{}, false
}

// ListPolicies returns the policy file of each installed proxy, without repetition.
func (c *MCPConfig) ListPolicies() []string {
	var paths []string
	for _, server := range c.servers {
		proxy, isWrapped := server.findProxy()
		if isWrapped && !slices.Contains(paths, getString(proxy.policy)) {
			paths = append(paths, getString(proxy.policy))
		}
	}
	return paths
}

// WrapServers makes each stdio server run behind a proxy that has the server's name, in memory,
// and returns the names of the entries that it changed. Each path is that of overrides, or else
// that of the entry's installed proxy, or else that of defaults. A proxy that the user
// configured is left unchanged.
func (c *MCPConfig) WrapServers(overrides, defaults Command) (changedServers []string, err error) {
	if !slices.ContainsFunc(c.servers, mcpServer.hasCommand) {
		return nil, fmt.Errorf(`%s has no stdio server: expected an entry with "command" in "mcpServers" or "servers"`, c.Path)
	}
	for _, server := range c.servers {
		if !server.hasCommand() || server.hasManualProxy() {
			continue
		}
		var previous Command
		proxy, isWrapped := server.findProxy()
		if isWrapped {
			previous = proxy.getCommand()
		}
		command := Command{
			Executable: cmp.Or(overrides.Executable, previous.Executable, defaults.Executable),
			Policy:     cmp.Or(overrides.Policy, previous.Policy, defaults.Policy),
			State:      cmp.Or(overrides.State, previous.State, defaults.State),
		}
		if err := validateProxyArguments(server.name, command); err != nil {
			return nil, err
		}
		if isWrapped && command == previous && getString(proxy.serverName) == server.name {
			continue
		}
		if isWrapped {
			proxy.setArguments(server.name, command)
		} else {
			server.addProxy(command)
		}
		changedServers = append(changedServers, server.name)
	}
	return changedServers, nil
}

// validateProxyArguments rejects a name or path that would not reach the proxy unchanged.
func validateProxyArguments(serverName string, command Command) error {
	if serverName == "" || strings.HasPrefix(serverName, "-") {
		return fmt.Errorf(`the server name %q is empty or starts with "-": rename the entry`, serverName)
	}
	var errs []error
	for _, argument := range []string{serverName, command.Executable, command.Policy, command.State} {
		if strings.Contains(argument, "${") {
			errs = append(errs, fmt.Errorf(`%q contains "${", which a client would expand as a variable`, argument))
		}
	}
	return errors.Join(append(errs, command.validate())...)
}

// UnwrapServers reverses [MCPConfig.WrapServers] in memory, and returns the names of the entries that it changed.
func (c *MCPConfig) UnwrapServers() (changedServers []string) {
	for _, server := range c.servers {
		if proxy, isWrapped := server.findProxy(); isWrapped {
			server.removeProxy(proxy)
			changedServers = append(changedServers, server.name)
		}
	}
	return changedServers
}

// Save atomically writes the edits, if they changed anything.
func (c *MCPConfig) Save() error {
	content := c.document.encode()
	if bytes.Equal(content, c.content) {
		return nil
	}
	if err := writeConfigFile(c.Path, content); err != nil {
		return fmt.Errorf("write %s: %w", c.Path, err)
	}
	c.content = content
	return nil
}
