// Package soak keeps the library, the proxy, the hook and the service under load
// while processes are killed, Redis stops and the disk fills. It checks the audit
// trail, budgets, the isolation of tenants and restored values. It runs on Linux,
// and only when requested, from the integration module:
//
//	go test -race -v -timeout 20m ./soak -soak 10m
//
// Add -seed to repeat a run's order of faults. For a quick run, replace -race by
// -norace, after the package.
package soak
