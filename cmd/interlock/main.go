// Command interlock writes, tests, explains and enforces a policy for an AI
// agent's tool calls. Run "interlock --help", or see docs/command.md.
package main

import (
	"os"

	"github.com/interlock/interlock/cmd/interlock/internal/cli"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "hook" {
		prepareHook()
	} else {
		startGCTuning(defaultGCPercent)
	}
	os.Exit(cli.Main(os.Args[1:], cli.Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
