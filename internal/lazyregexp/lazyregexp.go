// Package lazyregexp compiles package-level regular expressions on first use,
// so that a process does not pay at start-up for those that it never matches.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that compiles expression once and returns the result.
// The function is safe for concurrent use, and panics if expression is invalid.
func New(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
