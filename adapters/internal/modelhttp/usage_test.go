package modelhttp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/limits"
)

func TestResponseWithoutUsageCountsTowardATokenLimit(t *testing.T) {
	for _, stream := range []bool{false, true} {
		r := newFixture(apis[0], stream)
		limiter, err := limits.New(limits.Config{Limits: []limits.Limit{{Name: "tokens", Tokens: 1000}}})
		require.NoError(t, err)
		r.Emitter.Register("limits", limiter)
		var usage string
		r.intercept(interlock.PostModelCall, func(c interlock.AgentContext) interlock.Verdict {
			usage = c.Get("usage").Raw
			return interlock.Allow()
		})
		r.setScript(strings.Repeat("word ", 80), newCall("find", `{"n":[1,2,3,4,5,6]}`))
		r.response = strings.Replace(r.response, `{"prompt_tokens":3,"completion_tokens":5}`, "null", 1)
		messages := fmt.Sprintf(`"messages":[{"role":"user","content":[{"text":%q},{"image_url":{"url":"data:image/png;base64,%s"}}]}]`,
			strings.Repeat("word ", 160), strings.Repeat("A", 1<<16))

		assert.Equal(t, r.response, r.mustPost(t, messages))
		assert.JSONEq(t, `{"prompt_tokens":1201,"completion_tokens":107}`, usage)
		_, err = r.post(messages)
		assert.ErrorAs(t, err, new(*interlock.BlockedError))
	}
}
