package cli

// ValidateArgs returns the usage error that [Main] would report for the command
// line args, or nil. It does not run the command. args must not request help.
func ValidateArgs(args []string) error {
	parser, err := newParser(listCommands())
	if err != nil {
		return err
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return err
	}
	return rejectEmptyFlags(parsed)
}
