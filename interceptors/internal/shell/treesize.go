package shell

import (
	"errors"
	"strings"

	"github.com/interlock/interlock/internal/lazyregexp"
)

// maxTreeSize bounds the estimated memory of one syntax tree, in bytes. A
// quotation with 500 kB of source code is below it.
const maxTreeSize = 22 << 20

var errTreeSize = errors.New("the command has too many words and operators: split it up, or write long text to a file")

// Approximate bytes that the parser allocates for each.
const (
	wordSize        = 120
	statementSize   = 240
	expansionSize   = 180 // or a redirection
	punctuationSize = 30
)

// maxUnestimatedLength is the length up to which no text can exceed maxTreeSize.
const maxUnestimatedLength = maxTreeSize / statementSize

// A treeSizeEstimate is the memory that the parser needs for the text read so far.
// The parser has no such limit, and allocates up to 200 times its input. The
// estimate ignores quoting, so it covers nested scripts too.
type treeSizeEstimate struct {
	bytes    int
	previous byte // the last byte added
	offset   int  // of the next byte in the text

	// The text between these offsets is a here-document that becomes one node.
	literalStart, literalEnd int
}

// hereDocumentHeader matches the start of a script, through a line that certainly opens a
// here-document: nothing before the operator can start a quotation, a comment or an expansion.
var hereDocumentHeader = lazyregexp.New(`^[\w\s./>&;~-]*<<-? *(\w+|'\w+'|"\w+")(?: [\w ./>~-]*)?\n`)

// findLiteralHereDocument returns the range of text that is the start of the first
// here-document's body, before any expansion. The range is empty if that is not certain.
func findLiteralHereDocument(text string) (start, end int) {
	header := hereDocumentHeader().FindStringSubmatch(text)
	if header == nil || strings.Contains(header[0], "let") { // in arithmetic, << is a shift
		return 0, 0
	}
	delimiter := strings.Trim(header[1], `'"`)
	expands := delimiter == header[1]
	start, end = len(header[0]), len(header[0])
	for line := range strings.Lines(text[start:]) {
		if strings.TrimSpace(line) == delimiter || expands && strings.ContainsAny(line, "$`\\") {
			break
		}
		end += len(line)
	}
	return start, end
}

// add accounts for the next chunk of the text.
func (e *treeSizeEstimate) add(chunk []byte) {
	for _, c := range chunk {
		e.offset++
		if e.literalStart < e.offset && e.offset <= e.literalEnd {
			continue
		}
		switch c {
		case ' ', '\t', '\r':
		case ';', '&', '|', '\n', '(', '`':
			e.bytes += statementSize
		case '$', '<', '>':
			e.bytes += expansionSize
		default:
			switch {
			case e.previous <= ' ', isWordByte(c) && !isWordByte(e.previous):
				e.bytes += wordSize
			case !isWordByte(c):
				e.bytes += punctuationSize
			}
		}
		e.previous = c
	}
}

// isWordByte reports whether c is a letter, a digit, an underscore or part of a non-ASCII character.
func isWordByte(c byte) bool {
	return c|0x20-'a' < 26 || c-'0' <= 9 || c == '_' || c >= 0x80
}
