package main

import "crypto/ed25519"

// prepareHook tunes the process for "interlock hook", which runs twice for every
// tool call and exits within milliseconds.
func prepareHook() {
	startGCTuning(hookGCPercent)
	// The audit log's key needs a table that takes longer to build than the policy
	// takes to load. Deriving any key builds it, meanwhile, on another core.
	go ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
}
