package install

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// findRegistryDir returns the directory in which doctor finds the user's MCP installations.
// It has one file for each, which holds the path of the client's configuration.
func findRegistryDir() (string, error) {
	configDir, err := os.UserConfigDir()
	return filepath.Join(configDir, "interlock", "mcp-clients"), err
}

func findRegistryEntry(configPath string) (string, error) {
	directory, err := findRegistryDir()
	return filepath.Join(directory, fmt.Sprintf("%.8x.path", sha256.Sum256([]byte(configPath)))), err
}

// RegisterMCPConfig makes [Diagnose] check the client's configuration at path, which must be absolute.
func RegisterMCPConfig(path string) error {
	entry, err := findRegistryEntry(path)
	if err == nil {
		err = writeConfigFile(entry, []byte(path))
	}
	if err != nil {
		return fmt.Errorf("register %s for \"interlock doctor\": %w", path, err)
	}
	return nil
}

// UnregisterMCPConfig reverses [RegisterMCPConfig] for every path that names the same file as path.
func UnregisterMCPConfig(path string) error {
	registeredPaths, err := listMCPConfigs()
	errs := []error{err}
	for _, registered := range registeredPaths {
		if isSameFile(registered, path) {
			entry, _ := findRegistryEntry(registered) // the directory was just read
			errs = append(errs, os.Remove(entry))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("unregister %s from \"interlock doctor\": %w", path, err)
	}
	return nil
}

// listMCPConfigs returns the registered paths, sorted. A user without a configuration directory has none.
func listMCPConfigs() ([]string, error) {
	directory, err := findRegistryDir()
	if err != nil {
		return nil, nil //nolint:nilerr // nothing can have been registered
	}
	entries, err := os.ReadDir(directory)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".path" {
			continue
		}
		path, err := os.ReadFile(filepath.Join(directory, entry.Name()))
		if err != nil {
			return nil, err
		}
		paths = append(paths, string(path))
	}
	slices.Sort(paths)
	return paths, nil
}
