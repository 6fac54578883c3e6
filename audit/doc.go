// Package audit keeps a tamper-evident log of decisions, approvals and
// outcomes, as JSON Lines that hold no arguments and no results, except the
// values passed to [interlock.AddField].
//
// [Open] returns a [Log], which is a sink for an emitter and for a guard.
// Several processes can write to one log. Each [Entry] holds the hash of the one
// before, and signed checkpoints in another file fix the chain. [Verify] checks
// both with the public key. [Log.Prune] replaces old files with a signed record.
//
// Verification proves nothing about entries after the last checkpoint, or
// against someone who holds the private key. docs/audit.md gives the format and
// the other limits.
package audit
