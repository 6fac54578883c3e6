package termsafe

import (
	"bytes"
	"encoding/json"
	"strings"
)

// maxIndentedSize bounds the JSON that is indented, because deep nesting makes
// indented text many times larger.
const maxIndentedSize = 4 << 10

// FormatJSONLines returns the complete JSON text as lines that have passed through
// [Escape]. text must be valid. Past 4 KiB it becomes one compact line.
func FormatJSONLines(text string) []string {
	var formatted bytes.Buffer
	// Both fail only for invalid JSON.
	if len(text) <= maxIndentedSize {
		_ = json.Indent(&formatted, bytes.TrimSpace([]byte(text)), "", "  ")
	} else {
		_ = json.Compact(&formatted, []byte(text))
	}
	lines := strings.Split(formatted.String(), "\n")
	for index, line := range lines {
		lines[index] = Escape(line)
	}
	return lines
}
