package dataloss

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/interlock/interlock/interceptors/internal/shell"
)

// checkTrees checks the recursive removal of what the last of arguments names in c.
func (in *Inspector) checkTrees(c shell.Command, arguments ...shell.Argument) error {
	paths, err := in.expandArgument(c, arguments...)
	for i := 0; i < len(paths) && err == nil; i++ {
		err = in.checkOperand(paths[i], true, false)
	}
	return err
}

// checkOperand checks the removal of path, which is absolute and may contain symbolic links.
func (in *Inspector) checkOperand(path string, recursive, followLast bool) error {
	path, err := resolveLinks(path, followLast)
	if err != nil {
		return ignoreAbsent(err)
	}
	return in.checkRemoval(path, recursive)
}

// checkRemoval returns errLoss if removing path, whose directory has no symbolic link, loses data.
func (in *Inspector) checkRemoval(path string, recursive bool) error {
	if err := in.ctx.Err(); err != nil {
		return err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return ignoreAbsent(err)
	}
	if !info.IsDir() {
		return in.checkFile(path, info, false)
	}
	if !recursive {
		return nil
	}
	entries, err := in.listEntries(path)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = in.checkRemoval(filepath.Join(path, entries[i].Name()), true)
	}
	return err
}

// listEntries returns the entries of directory, or none if it is build output.
func (in *Inspector) listEntries(directory string) ([]fs.DirEntry, error) {
	isOutput, err := in.isBuildOutput(directory, true)
	if isOutput || err != nil {
		return nil, err
	}
	return os.ReadDir(directory)
}

// checkFile returns errLoss if path holds the only copy of content that is older
// than the session. discardsIndex specifies that a staged copy is destroyed too.
func (in *Inspector) checkFile(path string, info fs.FileInfo, discardsIndex bool) error {
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	repo := in.findRepository(filepath.Dir(path))
	if repo != nil && isWithin(path, filepath.Join(repo.root, ".git")) {
		return in.checkGitFile(repo, path, info)
	}
	if !in.predatesSession(path, info) {
		return nil
	}
	isOutput, err := in.isBuildOutput(path, false)
	if isOutput || err != nil {
		return err
	}
	if repo == nil || repo.isCorrupt {
		return errLoss
	}
	repo.isNeeded = true
	return repo.checkRestorable(path, info.Size(), discardsIndex)
}

// checkGitFile checks the removal of one of repo's own files. A repository that
// the session created may still hold the only other copy of an older file.
func (in *Inspector) checkGitFile(repo *repository, path string, info fs.FileInfo) error {
	// The .git file of a linked work tree only points to the repository.
	if strings.HasSuffix(path, ".lock") || filepath.Base(path) == ".git" {
		return nil
	}
	repo.isCorrupt = true
	if repo.isNeeded || in.predatesSession(path, info) {
		return errLoss
	}
	return nil
}
