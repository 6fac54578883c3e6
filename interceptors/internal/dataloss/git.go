package dataloss

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/interlock/interlock/interceptors/internal/shell"
)

// A gitCommand is an invocation of git, split at its subcommand.
type gitCommand struct {
	shell.Command
	directories []shell.Argument // ".", then the values of -C
	subcommand  shell.Argument
	arguments   []shell.Argument
	// isRedirected is set if an option or variable changes which files git works on.
	isRedirected bool
}

// A gitInspection inspects g as it would run in directory, which is inside repo.
type gitInspection func(in *Inspector, g gitCommand, repo *repository, directory string) error

func parseGitCommand(c shell.Command) gitCommand {
	g := gitCommand{Command: c, directories: []shell.Argument{shell.NewArgument(".")}}
	g.isRedirected = slices.ContainsFunc([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_ICASE_PATHSPECS"}, c.SetsVariable)
	rest := c.ListArguments()
	for len(rest) > 0 && strings.HasPrefix(rest[0].Text(), "-") {
		name, text, hasValue := strings.Cut(rest[0].Text(), "=")
		value := shell.NewArgument(text)
		rest = rest[1:]
		takesValue := slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}, name)
		if takesValue && !hasValue && len(rest) > 0 {
			value, rest = rest[0], rest[1:]
		}
		switch name {
		case "-C":
			if value.Text() != "" {
				g.directories = append(g.directories, value)
			}
		case "--git-dir", "--work-tree", "--icase-pathspecs":
			g.isRedirected = true
		case "-c", "--config-env":
			key, _, _ := strings.Cut(strings.ToLower(value.Text()), "=")
			selectsFiles := slices.Contains([]string{"core.worktree", "core.excludesfile", "submodule.recurse", "include.path"}, key)
			g.isRedirected = g.isRedirected || selectsFiles
		}
	}
	if len(rest) > 0 {
		g.subcommand, g.arguments = rest[0], rest[1:]
	}
	return g
}

// getInspection returns nil if g's words show that it discards nothing.
func (g gitCommand) getInspection() gitInspection {
	switch g.subcommand.Text() {
	case "reset":
		line := parseOptions(g.arguments)
		mayExpandToOption := len(line.operands) > 0 && line.separator != 0 && line.operands[0].IsUnknown()
		return selectIf(line.hasOption("--hard") || mayExpandToOption, (*Inspector).inspectReset)
	case "read-tree":
		line := parseOptions(g.arguments)
		return selectIf(line.hasOption("--reset") && line.hasOption("-u"), (*Inspector).inspectReset)
	case "switch":
		return selectIf(g.parseCheckout().hasOption("-f", "--force", "--discard-changes"), (*Inspector).inspectCheckout)
	case "checkout":
		line := g.parseCheckout()
		createsBranch := line.hasOption("-b", "-B", "--orphan")
		return selectIf(!createsBranch || line.hasOption("-f", "--force"), (*Inspector).inspectCheckout)
	case "restore":
		line := parseOptions(g.arguments, "-s", "--source")
		return selectIf(!line.hasOption("-S", "--staged") || line.hasOption("-W", "--worktree"), (*Inspector).inspectRestore)
	case "rm", "checkout-index":
		line := parseOptions(g.arguments)
		return selectIf(line.hasOption("-f", "--force") && !line.hasOption("--cached", "-n", "--dry-run"), (*Inspector).inspectForced)
	case "clean":
		line := parseOptions(g.arguments, "-e", "--exclude")
		return selectIf(!line.hasOption("-n", "--dry-run") || line.hasOption("--no-dry-run"), (*Inspector).inspectClean)
	case "stash":
		return selectIf(g.hasAction("drop") || g.hasAction("clear"), (*Inspector).inspectStash)
	case "worktree":
		return selectIf(g.hasAction("remove"), (*Inspector).inspectWorktree)
	}
	return nil
}

func selectIf(condition bool, inspection gitInspection) gitInspection {
	if condition {
		return inspection
	}
	return nil
}

func (g gitCommand) hasAction(name string) bool {
	return len(g.arguments) > 0 && g.arguments[0].Text() == name
}

func (g gitCommand) parseCheckout() commandLine {
	return parseOptions(g.arguments, "-b", "-B", "-c", "-C", "--orphan", "--create", "--conflict")
}

// inspectGit inspects c in each directory that it could run in.
func (in *Inspector) inspectGit(c shell.Command) error {
	g := parseGitCommand(c)
	inspect := g.getInspection()
	if inspect == nil {
		return nil
	}
	if g.isRedirected || parseOptions(g.arguments).hasOption("--pathspec-from-file", "--stdin", "--recurse-submodules") {
		return errUnknown
	}
	directories, err := in.expandArgument(c, g.directories...)
	for i := 0; i < len(directories) && err == nil; i++ {
		err = in.inspectGitIn(directories[i], g, inspect)
	}
	return err
}

func (in *Inspector) inspectGitIn(directory string, g gitCommand, inspect gitInspection) error {
	directory, err := filepath.EvalSymlinks(directory)
	if err != nil || in.findRepository(directory) == nil {
		return ignoreAbsent(err)
	}
	output, err := runGit(in.ctx, directory, "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	repo := in.findRepository(directory)
	if filepath.Clean(strings.TrimSuffix(output, "\n")) != repo.root { // core.worktree is set
		return errUnknown
	}
	return inspect(in, g, repo, directory)
}

// An overwrite is a replacement of tracked files by their versions in the index or a commit.
type overwrite struct {
	revision      string           // the commit; empty for the index
	pathspecs     []shell.Argument // none: the whole work tree
	discardsIndex bool
}

func (in *Inspector) inspectReset(g gitCommand, repo *repository, directory string) error {
	return in.checkSwitch(g, repo, directory, parseOptions(g.arguments).operands)
}

// checkSwitch checks a forced change of the whole work tree to the first of revisions, or HEAD.
func (in *Inspector) checkSwitch(g gitCommand, repo *repository, directory string, revisions []shell.Argument) error {
	revision := "HEAD"
	isUnknown := len(revisions) > 0 && revisions[0].IsUnknown()
	if len(revisions) > 0 && !isUnknown {
		revision = revisions[0].Text()
	}
	if revision == "-" {
		revision = "@{-1}"
	}
	err := in.checkOverwrite(g, repo, directory, overwrite{revision: revision, discardsIndex: true})
	if err != nil || !isUnknown {
		return err
	}
	// An unknown commit may also have a file that is untracked here.
	untracked, err := runGit(in.ctx, repo.root, "ls-files", "--others", "--exclude-standard", "-z")
	if err == nil && in.checkNames(repo, untracked, false) != nil {
		return errUnknown
	}
	return err
}

func (in *Inspector) inspectCheckout(g gitCommand, repo *repository, directory string) error {
	line := g.parseCheckout()
	revisionCount := min(line.separator, 1)
	if line.separator < 0 {
		revisionCount = min(len(line.operands), 1)
	}
	// Without "--", the first operand of checkout is a path unless it is a revision.
	if line.separator < 0 && revisionCount == 1 && g.subcommand.Text() == "checkout" {
		first := line.operands[0]
		if first.IsUnknown() { // at worst it is every tracked file
			if in.checkOverwrite(g, repo, directory, overwrite{revision: "HEAD", discardsIndex: true}) != nil {
				return errUnknown
			}
			return nil
		}
		tree, err := resolveTree(in.ctx, directory, first.Text())
		if err != nil {
			return err
		}
		tracked, err := in.listTracked(g, directory, overwrite{pathspecs: line.operands[:1]})
		if tree == "" && (tracked != "" || err != nil) {
			revisionCount = 0
		}
	}
	revisions, pathspecs := line.operands[:revisionCount], line.operands[revisionCount:]
	switch {
	case len(pathspecs) > 0 && revisionCount == 0:
		return in.checkOverwrite(g, repo, directory, overwrite{pathspecs: pathspecs})
	case len(pathspecs) > 0:
		return in.checkOverwrite(g, repo, directory, overwrite{revisions[0].Text(), pathspecs, true})
	case line.hasOption("-f", "--force", "--discard-changes"):
		return in.checkSwitch(g, repo, directory, revisions)
	}
	return nil
}

func (in *Inspector) inspectRestore(g gitCommand, repo *repository, directory string) error {
	line := parseOptions(g.arguments, "-s", "--source")
	if len(line.operands) == 0 {
		return nil
	}
	change := overwrite{pathspecs: line.operands, discardsIndex: line.hasOption("-S", "--staged")}
	if change.discardsIndex {
		change.revision = "HEAD"
	}
	for _, source := range line.getValues("-s", "--source") {
		change.revision = source.Text()
	}
	return in.checkOverwrite(g, repo, directory, change)
}

// inspectForced inspects "git rm --force" and "git checkout-index --force".
func (in *Inspector) inspectForced(g gitCommand, repo *repository, directory string) error {
	change := overwrite{pathspecs: parseOptions(g.arguments).operands, discardsIndex: g.subcommand.Text() == "rm"}
	return in.checkOverwrite(g, repo, directory, change)
}

// checkOverwrite returns errLoss if change discards the only copy of a file or of its staged version.
func (in *Inspector) checkOverwrite(g gitCommand, repo *repository, directory string, change overwrite) error {
	names, err := in.listTracked(g, directory, change)
	if err != nil {
		return err
	}
	return in.checkNames(repo, names, change.discardsIndex)
}

// listTracked returns the NUL-separated names, from the root, of the files that change replaces.
func (in *Inspector) listTracked(g gitCommand, directory string, change overwrite) (string, error) {
	if strings.Contains(change.revision, "\x00") { // the shell's marker of unknown text
		return "", errUnknown
	}
	arguments := []string{"ls-files", "--full-name", "-z"}
	if change.revision != "" {
		tree, err := resolveTree(in.ctx, directory, change.revision)
		if err != nil {
			return "", err
		}
		if tree != "" {
			arguments = append(arguments, "--with-tree="+tree)
		}
	}
	pathspecs, err := in.expandPathspecs(g, change.pathspecs)
	if err != nil {
		return "", err
	}
	if len(pathspecs) == 0 {
		pathspecs = []string{":/"}
	}
	return runGit(in.ctx, directory, slices.Concat(arguments, []string{"--"}, pathspecs)...)
}

// expandPathspecs returns operands as git receives them. The shell expands a glob
// that matches a file, and git any other.
func (in *Inspector) expandPathspecs(g gitCommand, operands []shell.Argument) ([]string, error) {
	var pathspecs []string
	for _, operand := range operands {
		if operand.IsUnknown() {
			return nil, errUnknown
		}
		if !operand.IsGlob() && !operand.IsAnchored() {
			pathspecs = append(pathspecs, operand.Text())
			continue
		}
		paths, err := in.expandArgument(g.Command, operand)
		if err != nil {
			return nil, err
		}
		if !operand.IsAnchored() {
			paths = slices.DeleteFunc(paths, func(path string) bool {
				_, err := os.Lstat(path)
				return err != nil
			})
		}
		if len(paths) == 0 || len(g.directories) > 1 && !operand.IsAnchored() {
			paths = []string{operand.Text(), operand.Text() + "/**"}
		}
		pathspecs = append(pathspecs, paths...)
	}
	return pathspecs, nil
}

// checkNames checks the replacement of the NUL-separated names in repo.
func (in *Inspector) checkNames(repo *repository, names string, discardsIndex bool) error {
	for name := range strings.SplitSeq(names, "\x00") {
		if name == "" {
			continue
		}
		if err := in.checkReplacement(repo, name, discardsIndex); err != nil {
			return err
		}
	}
	return in.ctx.Err()
}

func (in *Inspector) checkReplacement(repo *repository, name string, discardsIndex bool) error {
	path := filepath.Join(repo.root, name)
	info, err := os.Lstat(path)
	if ignoreAbsent(err) != nil {
		return err
	}
	exists := err == nil
	switch {
	case !exists:
	case !info.IsDir():
		err = in.checkFile(path, info, discardsIndex)
	case in.findRepository(path) == repo: // a directory that is not a submodule is removed
		err = in.checkRemoval(path, true)
	}
	if exists && (err != nil || !info.Mode().IsRegular() || !in.predatesSession(path, info)) {
		return err
	}
	if !discardsIndex {
		return nil
	}
	return repo.checkStaged(name)
}

// checkStaged returns errLoss if the staged version of name is not in HEAD.
func (r *repository) checkStaged(name string) error {
	index, err := r.getIndex()
	if err != nil || index.ids[name] == "" {
		return err
	}
	head, err := r.getHead()
	if err == nil && !head.blobs[index.ids[name]] {
		return errLoss
	}
	return err
}

// inspectClean checks what a dry run lists. It passes on only the options that select files.
func (in *Inspector) inspectClean(g gitCommand, _ *repository, directory string) error {
	line := parseOptions(g.arguments, "-e", "--exclude")
	arguments := []string{"clean", "--dry-run"}
	for _, name := range []string{"-d", "-x", "-X"} {
		if line.hasOption(name) {
			arguments = append(arguments, name)
		}
	}
	if len(line.getValues("-f", "--force")) > 1 { // nested repositories are removed too
		arguments = append(arguments, "-ff")
	}
	for _, pattern := range line.getValues("-e", "--exclude") {
		if pattern.IsUnknown() {
			return errUnknown
		}
		arguments = append(arguments, "--exclude="+pattern.Text())
	}
	pathspecs, err := in.expandPathspecs(g, line.operands)
	if err != nil {
		return err
	}
	output, err := runGit(in.ctx, directory, slices.Concat(arguments, []string{"--"}, pathspecs)...)
	if err != nil {
		return err
	}
	for record := range strings.SplitSeq(output, "\n") {
		name, found := strings.CutPrefix(record, "Would remove ")
		if !found {
			continue
		}
		if strings.HasPrefix(name, `"`) {
			name, err = strconv.Unquote(name)
		}
		if err == nil {
			err = in.checkRemoval(filepath.Join(directory, name), true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// inspectStash returns errLoss if "git stash drop" or "clear" removes an entry that is older than the session.
func (in *Inspector) inspectStash(g gitCommand, _ *repository, directory string) error {
	tree, err := resolveTree(in.ctx, directory, "refs/stash")
	if tree == "" {
		return err
	}
	output, err := runGit(in.ctx, directory, "rev-list", "--walk-reflogs", "--timestamp", "refs/stash", "--")
	if err != nil {
		return err
	}
	entries := strings.Split(strings.TrimSpace(output), "\n")
	if g.hasAction("drop") {
		index := 0
		for _, operand := range parseOptions(g.arguments[1:]).operands {
			index, err = strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(operand.Text(), "stash@{"), "}"))
		}
		if err != nil || index < 0 {
			return errUnknown
		}
		entries = entries[min(index, len(entries)):min(index+1, len(entries))]
	}
	for _, entry := range entries {
		timestamp, _, _ := strings.Cut(entry, " ")
		seconds, err := strconv.ParseInt(timestamp, 10, 64)
		if err != nil || in.session.Start.IsZero() || time.Unix(seconds, 0).Before(in.session.Start) {
			return errLoss
		}
	}
	return nil
}

// inspectWorktree inspects "git worktree remove", which removes ignored files even without --force.
func (in *Inspector) inspectWorktree(g gitCommand, _ *repository, _ string) error {
	for _, operand := range parseOptions(g.arguments[1:]).operands {
		if err := in.checkTrees(g.Command, append(slices.Clip(g.directories), operand)...); err != nil {
			return err
		}
	}
	return nil
}
