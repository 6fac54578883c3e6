package hook

// isForeignEvent reports whether Copilot sent e to the claude hook. Copilot runs the hooks
// in a project's .claude settings, with events and responses that differ from Claude
// Code's. Only the copilot hook can evaluate its calls, and does so once.
//
// The host writes the top level of an event, so the model cannot imitate this.
func (d *dialect) isForeignEvent(e *event) bool {
	if d != &claude || e.callID != "" {
		return false
	}
	return e.members["timestamp"].Exists() && !e.members["transcript_path"].Exists()
}
