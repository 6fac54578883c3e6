// Package formats tests that what each release stored still opens.
//
// Each directory of testdata was written by one release, and is never changed. When
// a format changes, add a directory: go test ./internal/formats -write testdata/v2
// The directories named mixed* have both contract versions; the flag -write-mixed adds one.
// Those named tenant* have a log with callers, approvers and fields; -write-tenant adds one.
// Those named pins* have pinned MCP tools; the command's package pins opens them, and its -write-pins adds one.
// Those named history* have a store with answered and edited approvals; -write-history adds one.
// Those named pruned* have a log that was pruned twice; -write-pruned adds one.
// Those named session* have restorable values, secret-file digests and a data_loss session; -write-session adds one.
// Those named service* have a tenant's credentials, a resumable call and the cursor key; -write-service adds one.
// Those named embedded* and redis* have a store with its identity file; -write-embedded and -write-redis add one.
// Those named hook* have a suspended call and a handoff; the command's package hook opens them, and its -write-hook adds one.
package formats
