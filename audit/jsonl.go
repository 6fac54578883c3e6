package audit

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/interlock/interlock/internal/termsafe"
)

// WriteJSONLines writes the entries that [Read] yields, one on each line, as they
// are stored. Invisible characters become \u escapes. It stops at the first error.
func WriteJSONLines(ctx context.Context, w io.Writer, path string, f Filter) error {
	out := bufio.NewWriterSize(w, writeBufferSize)
	var line []byte
	for parsed, err := range selectEntries(parseEntries(readLines(ctx, path)), f) {
		if err == nil {
			line = append(append(line[:0], parsed.raw...), '\n')
			_, err = out.Write(termsafe.EscapeJSON(line))
		}
		if err != nil {
			return cmp.Or(err, out.Flush())
		}
	}
	return out.Flush()
}
