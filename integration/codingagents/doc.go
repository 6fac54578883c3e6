// Package codingagents tests `interlock install` and `interlock hook` with five
// real coding agents, each driven by a scripted model.
//
// The tests need Linux with user namespaces, Node 26, git, and
// `npm ci --ignore-scripts` in this directory. Without them the tests skip, or
// fail if INTERLOCK_REQUIRE_PEERS is set. An agent runs only from node_modules,
// with no inherited environment, a temporary HOME and a fake API key, in a
// network namespace that has only loopback.
package codingagents
