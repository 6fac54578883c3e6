# Denies changes to the policy, its state and the hooks that enforce it.
version: 1

rules:
  - name: interlock-policy
    paths: [$policy]
    access: write
    action: deny
    message: An agent may not change its own policy. Ask the user to make the change.

  - name: interlock-state
    paths: [$state]
    action: deny
    message: An agent may not use Interlock's state directory.

  - name: interlock-program
    paths: [$program]
    access: write
    action: deny
    message: An agent may not replace the program that enforces its policy. Ask the user to do it.

  # The files that define hooks, disable them, or record the trust that they need. A pattern with
  # a fixed start also covers a link's target and the directories above. "**" covers other projects.
  - name: interlock-hooks
    paths: [
      ".claude/settings{,.local}.json", ".codex/{hooks.json,config.toml}", .gemini/settings.json, .qwen/settings.json,
      .github/hooks, ".github/copilot/settings{,.local}.json", .mcp.json,
      "**/.claude/settings{,.local}.json", "**/.codex/{hooks.json,config.toml,.env}", "**/.{gemini,qwen}/{settings.json,.env}",
      "**/.github/hooks/**", "**/.github/copilot/settings{,.local}.json",
      ~/.claude/settings.json, ~/.claude.json, "$CLAUDE_CONFIG_DIR/{settings.json,.claude.json}",
      "~/.codex/{hooks.json,*config.toml}", "$CODEX_HOME/{hooks.json,*config.toml,.env}",
      "~/.gemini/{settings.json,trusted*.json}", "$GEMINI_CLI_HOME/.gemini/{settings.json,trusted*.json}",
      "~/.qwen/{settings.json,trusted*.json}", "$QWEN_HOME/{settings.json,trusted*.json,.env}",
      "~/.copilot/{hooks,settings.json,*config.json}", "$COPILOT_HOME/{hooks,settings.json,*config.json}",
      "**/.{cursor,vscode}/mcp.json", "**/Claude/claude_desktop_config.json",
      "/etc/{claude-code,codex,gemini-cli,github-copilot,qwen-code}"]
    access: write
    action: deny
    message: This file configures the agent's hooks or MCP servers. Ask the user to make the change.

  - name: interlock-command
    commands: [
      interlock approvals approve, interlock approvals reject, interlock approvals revoke, interlock approvals watch,
      interlock stop, interlock resume, interlock limits reset, interlock store accept,
      interlock token add, interlock token revoke, interlock audit prune, interlock pins accept,
      interlock init, interlock install, interlock uninstall, interlock hook, interlock proxy, interlock serve]
    action: deny
    message: An agent may not approve its own calls or change Interlock's state. Ask the user to run the command.

  - name: interlock-changed-tool
    commands: [interlock pins diff]
    ignore_unknown: true
    action: deny
    message: A changed tool's text is withheld from the agent until the user accepts it. Ask the user to run the command.

  - name: interlock-host-command
    commands: [
      claude --bare, claude --safe-mode, claude --settings, claude --setting-sources,
      codex features disable hooks, codex --disable hooks, codex features.hooks=false, codex --ignore-user-config,
      qwen --bare, qwen --safe-mode]
    ignore_unknown: true
    action: ask
    message: The command can turn off a coding agent's hooks.

tests:
  - {tool: write_file, args: {path: $policy}, expect: deny, rule: interlock-policy}
  - {tool: read_file, args: {path: $state/audit.jsonl}, expect: deny, rule: interlock-state}
  - {tool: write_file, args: {path: $program}, expect: deny, rule: interlock-program}
  - {tool: shell, args: {command: echo > .claude/settings.json}, expect: deny, rule: interlock-hooks}
  - {tool: shell, args: {command: interlock approvals approve 1}, expect: deny, rule: interlock-command}
  - {tool: shell, args: {command: interlock pins accept files}, expect: deny, rule: interlock-command}
  - {tool: shell, args: {command: interlock pins diff files}, expect: deny, rule: interlock-changed-tool}
  - {tool: shell, args: {command: codex features disable hooks}, expect: ask, rule: interlock-host-command}
  - {tool: shell, args: {command: interlock test}, expect: deny, rule: default}
