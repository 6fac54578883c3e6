package toolname

import "maps"

// The common tool names, which a policy can use for every coding agent.
const (
	shellTool  = "shell"
	readTool   = "read_file"
	writeTool  = "write_file"
	editTool   = "edit_file"
	searchTool = "search_files"
	fetchTool  = "fetch"
)

// GetCommonNames returns the common names of the built-in tools of the coding agent host,
// by its own names. It returns those of all coding agents for an empty host, and nil for another.
func GetCommonNames(host string) map[string][]string {
	switch host {
	case "claude":
		return map[string][]string{
			"Bash": {shellTool}, "PowerShell": {shellTool}, "Monitor": {shellTool},
			"Read": {readTool}, "NotebookRead": {readTool},
			"Write": {writeTool},
			"Edit":  {editTool}, "MultiEdit": {editTool}, "NotebookEdit": {editTool},
			"Grep": {searchTool}, "Glob": {searchTool}, "LS": {searchTool},
			"WebFetch": {fetchTool},
		}
	case "codex":
		return map[string][]string{
			"Bash": {shellTool}, "exec_command": {shellTool}, "shell_command": {shellTool},
			"view_image":  {readTool},
			"apply_patch": {writeTool, editTool},
			"grep_files":  {searchTool}, "list_dir": {searchTool},
		}
	case "copilot":
		return map[string][]string{
			"bash": {shellTool}, "powershell": {shellTool},
			"view":   {readTool},
			"create": {writeTool},
			"edit":   {editTool}, "str_replace": {editTool},
			"apply_patch": {writeTool, editTool}, "str_replace_editor": {writeTool, editTool},
			"grep": {searchTool}, "rg": {searchTool}, "glob": {searchTool},
			"web_fetch": {fetchTool},
		}
	case "gemini", "qwen":
		return map[string][]string{
			"run_shell_command": {shellTool},
			"read_many_files":   {readTool},
			"replace":           {editTool}, "edit": {editTool},
			"grep_search": {searchTool}, "search_file_content": {searchTool}, "glob": {searchTool}, "list_directory": {searchTool},
			"web_fetch": {fetchTool},
		}
	case "":
		all := map[string][]string{}
		for _, name := range []string{"claude", "codex", "copilot", "gemini"} {
			maps.Copy(all, GetCommonNames(name))
		}
		return all
	}
	return nil
}
