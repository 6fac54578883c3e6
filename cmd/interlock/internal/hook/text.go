package hook

import (
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
)

// maskedPreamble precedes a masked result on a host that presents it as an error.
const maskedPreamble = "The tool ran. This is its result, with sensitive values masked:\n"

// formatText returns a result as text: a string's value, the text of each part
// of a list, or else the JSON. It omits inline binary data.
func formatText(result interlock.Value) string {
	switch {
	case ijson.Kind(result.String()) == '"':
		return ijson.Unquote(result.String())
	case ijson.Kind(result.String()) == '[':
		var parts []string
		for part := range result.Elements() {
			parts = append(parts, formatText(part))
		}
		return strings.Join(parts, "\n")
	case ijson.Kind(result.Member("text").String()) == '"':
		return formatText(result.Member("text"))
	case !result.Member("inlineData").IsZero():
		return "[binary content omitted]"
	}
	return result.String()
}
