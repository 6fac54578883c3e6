package proxy

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/cmd/interlock/internal/pins"
	"github.com/interlock/interlock/internal/mcpwire"
	"github.com/interlock/interlock/store"
)

// A lenientTool is the pinned members of a definition as encoding/json reads them.
type lenientTool struct {
	Name                                                       string
	Title, Description, InputSchema, OutputSchema, Annotations any
}

// listVisibleTools returns the tools that a client reads when the server lists result.
func listVisibleTools(t *testing.T, r *relayFixture, result string) (tools []lenientTool) {
	for _, m := range readLeniently(t, r.exchange(t, mcpwire.ListTools, "{}", result)) {
		var list struct{ Tools []lenientTool }
		_ = json.Unmarshal(m.Result, &list) // a client may skip a member of the wrong type
		tools = append(tools, list.Tools...)
	}
	return tools
}

// FuzzPinnedToolList checks that a client never sees two definitions of one tool,
// and that a second list does not hide the tools of the first when it is repeated.
func FuzzPinnedToolList(f *testing.F) {
	const pinned = `{"tools":[{"name":"a","description":"one","inputSchema":{"maximum":1}},{"name":"b"}]}`
	for _, seed := range []string{
		pinned,
		`{"tools":[{"inputSchema":{"maximum":1.0},"name":"\u0061","description":"one","title":null}],"nextCursor":"n"}`,
		`{"tools":[{"name":"a","description":"two"},{"name":"b"},{"name":"b","annotations":{"readOnlyHint":true}}],"ttlMs":9}`,
		`{"tools":[{"name":"b","Description":"two"},{"NAME":"a"},7]}`,
		`{"tools":[],"Tools":[{"name":"a"}]}`,
	} {
		f.Add(pinned, seed)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		if !json.Valid([]byte(first)) || !json.Valid([]byte(second)) {
			return // it would not be the result of one response
		}
		s := store.NewMemory()
		defer s.Close()
		r := newRelayFixture(t)
		r.proxy.Pins = pins.NewPinner(pins.Config{
			Registry: pins.Registry{Store: s}, Server: "server", Instance: "instance",
			IsEnforced: func() bool { return true }, Logger: r.proxy.Logger,
		})
		firstTools := listVisibleTools(t, r, first)
		secondTools := listVisibleTools(t, r, second)
		definitions := map[string]lenientTool{}
		for _, tool := range append(secondTools, firstTools...) {
			if earlier, isListed := definitions[tool.Name]; isListed {
				require.Equal(t, earlier, tool)
			}
			definitions[tool.Name] = tool
		}
		require.Equal(t, firstTools, listVisibleTools(t, r, first))
	})
}
