# Allows reading and searching in the project, and read-only commands.
version: 1

rules:
  - name: read-project
    tools: [
      read_file, read_many_files, search_files, list_directory, # common names, Gemini CLI and Qwen Code
      Read, NotebookRead, LS, Glob, Grep, view, rg, grep_search, search_file_content, # Claude Code, Copilot CLI
      list_dir, grep_files, view_image, # Codex
      read_text_file, read_media_file, read_multiple_files, list_directory_with_sizes, directory_tree, get_file_info, # filesystem server
      git_status, git_diff, git_diff_staged, git_diff_unstaged, git_log, git_show, git_branch] # git server
    paths: ["**"]
    action: allow

  # Without a path, these search the working directory.
  - name: search-project
    tools: [Glob, Grep, rg, grep_search, search_file_content, grep_files, search_files]
    read_only: true
    action: allow

  - name: read-metadata
    tools: [list_allowed_directories, get_current_time, convert_time]
    action: allow

  - name: read-only-commands
    tools: [shell, bash, run_shell_command, exec_command, shell_command]
    commands: [
      git, rg, grep, egrep, fgrep, find, ls, tree, cd, pwd, cat, head, tail, sed, nl, tac, od, wc, stat, file, du,
      diff, jq, cmp, comm, sort, uniq, cut, tr, paste, fold, rev, seq, echo, "true", "false", basename, dirname,
      realpath, readlink, which, whoami, id, uname, md5sum, sha1sum, sha256sum, sha512sum, shasum]
    read_only: true # only uses that write nothing, run nothing and stay in the project
    action: allow

tests:
  - {tool: read_text_file, args: {path: README.md}, expect: allow, rule: read-project}
  - {tool: Grep, args: {pattern: TODO}, expect: allow, rule: search-project}
  - {tool: list_allowed_directories, expect: allow, rule: read-metadata}
  - {tool: shell, args: {command: git diff | head}, expect: allow, rule: read-only-commands}
  - {tool: Read, args: {file_path: ../other/notes.txt}, expect: deny, rule: default}
  - {tool: shell, args: {command: git diff --output=patch}, expect: deny, rule: default}
