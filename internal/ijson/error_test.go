package ijson

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPathsElideKeysThatMayBeData(t *testing.T) {
	for key, expected := range map[string]string{
		"file_path": ".file_path", "maxOutputTokens": ".maxOutputTokens", "PATH": ".PATH", "line2": ".line2", "odd key": `["odd key"]`,
		"ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5": `["…"]`, "AKIA" + "IOSFODNNQEXAMPLE": `["…"]`,
		"ann@mail.test": `["…"]`, "4242 4242 4242 4242": `["…"]`, "password=hunter": `["…"]`,
	} {
		assert.EqualError(t, Check(fmt.Sprintf(`{%q:1,%[1]q:2}`, key), MaxDepth), expected+": "+messageDuplicate)
	}
}
