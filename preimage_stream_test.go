package interlock

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/ijson"
)

func TestStreamedPayloadsHashAsTheCanonicalWireForm(t *testing.T) {
	const (
		envelope = `{"spec":"agent-hooks/0.1","timestamp":"2026-01-01T00:00:00Z","sequence":0,"agent":{"id":"a","framework":"f"},"session":{"id":"s"},%s}`
		item     = `{"b":1e20, "a":"\u00e9"}`
		result   = `"interception_point":"post_tool_call","tool_call":{"id":"c","name":"t","args":{"v":@}},"tool_result":{"is_error":false,"value":@},"target":@`
		input    = `"interception_point":"input","target":{"role":"user","extra":1,"content":@},"input":{"role":"user","content":@`
	)
	longText := `"` + strings.Repeat(`line é\n`, 20_000) + `"`
	for _, payload := range []string{
		"[" + strings.Repeat(item+",", maxBufferedPayloadSize/len(item)) + item + "]",
		`{"z":` + longText + `, "m":1.0, "a":` + longText + `}`,
	} {
		buildWire := func(fields string) string { return strings.ReplaceAll(fmt.Sprintf(envelope, fields), "@", payload) }
		for fields, hashedFields := range map[string]string{result: result, input + `,"extra":1}`: input + `}`} {
			c := ParseContext([]byte(buildWire(fields)))
			require.NoError(t, c.Err())
			expected, _, err := ijson.AppendCanonical(nil, buildWire(hashedFields), ijson.Exact)
			require.NoError(t, err)
			require.Equal(t, sha256.Sum256(expected), c.data().digest)
		}
	}
}
