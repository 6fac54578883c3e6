package dataloss

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// isBuildOutput reports whether path is, or is inside, well-known build output,
// and git tracks nothing in it. Only the directories inside its repository count,
// or without one, those that do not contain the working directory.
func (in *Inspector) isBuildOutput(path string, isDirectory bool) (bool, error) {
	repo := in.findRepository(filepath.Dir(path))
	isOutput := !isDirectory && isOutputFile(filepath.Base(path))
	directory := path
	if !isDirectory {
		directory = filepath.Dir(path)
	}
	for ; !isOutput && directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if repo != nil && directory == repo.root {
			break
		}
		switch name := filepath.Base(directory); {
		case repo != nil && isWithin(directory, filepath.Join(repo.root, ".git")):
			return false, nil
		case isOutputDirectory(name):
			isOutput = !in.isProjectRoot(directory, repo)
		case listBuildFiles(name) != nil:
			isOutput = !in.isProjectRoot(directory, repo) && (hasBuildFile(directory) || repo != nil && repo.isIgnored(directory))
		case repo != nil && isOutputIfIgnored(name):
			isOutput = repo.isIgnored(directory)
		}
	}
	if !isOutput || repo == nil {
		return isOutput, nil
	}
	isTracked, err := repo.isTracked(path)
	return !isTracked, err
}

// isProjectRoot reports whether directory, which is in repo if that is not nil, is
// itself a repository, or is outside any and contains the working directory.
func (in *Inspector) isProjectRoot(directory string, repo *repository) bool {
	if in.findRepository(directory) != repo {
		return true
	}
	if repo != nil || in.workDir == "" {
		return false
	}
	workDir, err := filepath.EvalSymlinks(in.workDir)
	return err != nil || isWithin(workDir, directory)
}

func isOutputDirectory(name string) bool {
	switch name {
	case "node_modules", "__pycache__", ".venv", ".tox", ".nox", ".pytest_cache", ".mypy_cache", ".ruff_cache",
		"htmlcov", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".nyc_output", ".dart_tool", ".zig-cache", "CMakeFiles":
		return true
	}
	return strings.HasSuffix(name, ".egg-info")
}

// listBuildFiles returns the files that configure the tools which write to a directory
// called name beside them. It returns nil for a name that no such tool uses.
func listBuildFiles(name string) []string {
	switch name {
	case "target":
		return []string{"Cargo.toml", "pom.xml", "build.sbt", "project.clj", "deps.edn", "dbt_project.yml"}
	case "dist":
		return []string{"package.json", "pyproject.toml", "setup.py", ".goreleaser.yaml", ".goreleaser.yml"}
	}
	return nil
}

// hasBuildFile reports whether directory is beside one of its listBuildFiles.
func hasBuildFile(directory string) bool {
	return slices.ContainsFunc(listBuildFiles(filepath.Base(directory)), func(name string) bool {
		_, err := os.Stat(filepath.Join(filepath.Dir(directory), name))
		return err == nil
	})
}

// isOutputIfIgnored reports whether name is also common for a directory of sources.
func isOutputIfIgnored(name string) bool {
	switch name {
	case "build", "_build", ".build", "out", "bin", "obj", "coverage", "venv", "vendor", ".gradle", ".cache":
		return true
	}
	return false
}

func isOutputFile(name string) bool {
	switch filepath.Ext(name) {
	case ".pyc", ".pyo", ".o", ".class", ".tsbuildinfo", ".DS_Store", ".eslintcache", ".coverage":
		return true
	}
	return false
}
