//go:build linux

package soak

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/storetest"
)

var (
	placeholderPattern = regexp.MustCompile(`\[REDACTED:email:\d+\]`)
	// placeholderDenial matches the reason of a denial for an unknown placeholder.
	placeholderDenial = regexp.MustCompile(`\(placeholder\)|"rule":"placeholder"`)
)

// A sessionKey identifies an agent session.
type sessionKey struct {
	caller string
	node   *node // nil if the nodes share the session
}

func (r *run) getSessionKey(n *node, caller string) sessionKey {
	if r.sharesSessions {
		return sessionKey{caller: caller}
	}
	return sessionKey{caller, n}
}

// A maskedValue is an address, and the placeholder that a caller received for it.
type maskedValue struct{ address, placeholder string }

// A lookupLog has the masked values of each session, oldest first. It is safe for concurrent use.
type lookupLog struct {
	mutex  sync.Mutex
	values map[sessionKey][]maskedValue
}

// addValue appends value, and reports whether its placeholder is new in the session.
func (l *lookupLog) addValue(key sessionKey, value maskedValue) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.values == nil {
		l.values = map[sessionKey][]maskedValue{}
	}
	isReused := slices.ContainsFunc(l.values[key], func(other maskedValue) bool { return other.placeholder == value.placeholder })
	l.values[key] = append(l.values[key], value)
	return !isReused
}

// listValues returns a read-only slice.
func (l *lookupLog) listValues(key sessionKey) []maskedValue {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.values[key]
}

// runLookup sends c, whose result has an address that no other call has.
func (r *run) runLookup(n *node, c call) {
	received := r.sendCall(n, c, "")
	if received.result != allowed {
		return
	}
	value := maskedValue{c.tool + addressSuffix, placeholderPattern.FindString(received.text)}
	if assert.NotEmpty(r.t, value.placeholder, "the result of %s has no placeholder: %s", c.tool, received.text) {
		assert.True(r.t, r.lookups.addValue(r.getSessionKey(n, c.caller), value), "%s stands for two addresses", value.placeholder)
	}
}

// runMail sends c to an earlier placeholder: in half of the calls, that of a random caller.
func (r *run) runMail(n *node, c call, random *rand.Rand) {
	owner := c.caller
	if random.IntN(2) == 0 {
		owner = r.callers[random.IntN(len(r.callers))]
	}
	values := r.lookups.listValues(r.getSessionKey(n, owner))
	if len(values) == 0 {
		return
	}
	value := values[random.IntN(len(values))]
	c.to = value.placeholder
	if owner != c.caller {
		value.address = ""
	}
	r.sendCall(n, c, value.address)
}

// assertValuesAreRetained checks that the survivor restores each caller's oldest placeholder after all faults.
func (r *run) assertValuesAreRetained() {
	n := r.nodes[survivor].Load()
	checkedCount := 0
	for _, caller := range r.callers {
		values := r.lookups.listValues(r.getSessionKey(n, caller))
		if len(values) == 0 {
			continue
		}
		checkedCount++
		r.waitUntilAllowed(values[0].placeholder+" is not restored", func() response {
			c := r.newCall("mail", caller)
			c.to = values[0].placeholder
			return r.sendCall(n, c, values[0].address)
		})
	}
	assert.Positive(r.t, checkedCount, "no address was masked")
}

// assertRestoredValues checks that each mail went to the address of its placeholder, or at
// least to one of its own caller's, and that no response or stored byte has an address.
func (r *run) assertRestoredValues() {
	r.tools.mu.Lock()
	defer r.tools.mu.Unlock()
	restoredCount := 0
	for _, c := range r.listCompletedCalls() {
		assert.NotContains(r.t, c.text, addressSuffix, "the response to %s", c.tool)
		assert.False(r.t, c.expectedAddress != "" && placeholderDenial.MatchString(c.text), "the value of %s was lost: %s", c.to, c.text)
		if c.to == "" || len(r.tools.runs[c.tool]) == 0 {
			continue
		}
		restoredCount++
		address := r.tools.runs[c.tool][0].to
		if c.expectedAddress != "" {
			assert.Equal(r.t, c.expectedAddress, address, "the address of %s", c.tool)
		}
		lookup, isKnown := r.results.Load(strings.TrimSuffix(address, addressSuffix))
		assert.True(r.t, isKnown && lookup.(completedCall).caller == c.caller, "%s went to %q, which its caller did not look up", c.tool, address)
	}
	r.t.Logf("%d values restored", restoredCount)
	r.assertNoAddressIsStored()
}

func (r *run) assertNoAddressIsStored() {
	disk := os.DirFS(r.disk.dir)
	require.NoError(r.t, fs.WalkDir(disk, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(disk, path)
		assert.False(r.t, strings.Contains(string(content), addressSuffix), "%s has an address", path)
		return err
	}))
	if r.redis == nil {
		return
	}
	s, err := storetest.Open(r.redis.URL())
	require.NoError(r.t, err)
	defer s.Close()
	for entry, err := range s.Scan(r.t.Context(), "") {
		require.NoError(r.t, err)
		assert.NotContains(r.t, entry.Key+string(entry.Value), addressSuffix)
	}
}
