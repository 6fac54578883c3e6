package detect

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/interlock/interlock/internal/ijson"
)

// SecretFileKind is the kind of a match that overlaps the contents of a secret file.
const SecretFileKind = "secret-file"

var secretFilePlaceholder = &placeholder{kind: SecretFileKind}

// findTextMatches returns the sorted, non-overlapping matches in text and in
// the JSON that text, or a line of it, consists of.
func (x *FileIndex) findTextMatches(text string, nesting int) []match {
	found := x.findNeedles(text)
	if nesting > maxNesting || !strings.Contains(text, `"`) {
		return mergeMatches(found)
	}
	if isJSONDocument(text) {
		return mergeMatches(x.appendJSONMatches(found, text, 0, nesting))
	}
	offset := 0
	for line := range strings.Lines(text) {
		if len(line) < len(text) && !strings.HasPrefix(strings.TrimSpace(line), `"`) && isJSONDocument(line) {
			found = x.appendJSONMatches(found, line, offset, nesting)
		}
		offset += len(line)
	}
	return mergeMatches(found)
}

func isJSONDocument(text string) bool {
	return isOneOf(byteAt(text, spaceEnd(text, 0)), `{["`) && ijson.Check(text, ijson.MaxDepth) == nil
}

// appendJSONMatches appends the matches in the strings and keys of checked JSON
// text, with offset added to their positions.
func (x *FileIndex) appendJSONMatches(found []match, text string, offset, nesting int) []match {
	maskedKeyCount := 0
	for end := 0; ; {
		skipped := strings.IndexByte(text[end:], '"')
		if skipped < 0 {
			return found
		}
		start := end + skipped
		end = stringEnd(text, start)
		matches := x.findTextMatches(ijson.Unquote(text[start:end]), nesting+1)
		if len(matches) > 0 && isKey(text, end) {
			maskedKeyCount++
			if maskedKeyCount > 1 {
				matches[len(matches)-1].placeholder = &placeholder{kind: SecretFileKind, suffix: "#" + strconv.Itoa(maskedKeyCount)}
			}
		}
		c := cursor{text: text, written: start + 1}
		for _, m := range matches {
			p := *m.placeholder
			p.depth++
			found = append(found, match{offset + c.seek(m.start), offset + c.seek(m.end), &p})
		}
	}
}

// findNeedles returns, for each position in text, the longest needle that ends there within its scope.
func (x *FileIndex) findNeedles(text string) (found []match) {
	a, stride := x.automaton, x.filter.stride
	var state int32
	end := 0 // of what the automaton has read
	for position := x.filter.findCandidate(text, 0); position < len(text); position = x.filter.findCandidate(text, position+stride) {
		if earliestStart := position - stride + 1; earliestStart > end {
			state, end = 0, earliestStart
		}
		// Read on while a needle that starts at or before position may be incomplete.
		for end < len(text) && end-int(a.nodes[state].depth) <= position {
			state = a.advanceState(state, text[end])
			end++
			for output := a.nodes[state].output; output != 0; output = a.nodes[a.nodes[output].failure].output {
				start := end - int(a.nodes[output].depth)
				if isInScope(text, start, end, a.nodes[output].scope) {
					found = append(found, match{start, end, secretFilePlaceholder})
					break
				}
			}
		}
	}
	return found
}

func isInScope(text string, start, end int, scope needleScope) bool {
	before, after := text[:start], text[end:]
	switch scope {
	case scopeAnywhere:
		return true
	case scopeWord:
		startsWord := !isWordByte(byteAt(text, start-1)) || !isWordByte(text[start]) ||
			byteAt(text, start-2) == '\\' || trimColorSuffix(before) != before
		return startsWord && (!isWordByte(byteAt(text, end)) || !isWordByte(text[end-1]))
	}
	// Escaped line breaks delimit the lines of a string literal, such as Python prints.
	followsEscapedBreak := strings.HasSuffix(before, `\n`)
	after = strings.TrimLeftFunc(after, isPadding)
	precedesEscapedBreak := strings.HasPrefix(after, `\n`) || strings.HasPrefix(after, `\r`)
	switch {
	case followsEscapedBreak && isOneOf(byteAt(after, 0), `"'`), precedesEscapedBreak && isOneOf(byteAt(text, start-1), `"'`):
		return true
	case after != "" && !precedesEscapedBreak && !isOneOf(after[0], "\r\n\x00\x1b"):
		return false
	}
	index := start
	for index > 0 && !isOneOf(text[index-1], "\r\n\x00") && !strings.HasSuffix(text[:index], `\n`) {
		index--
	}
	return isLinePrefix(text[index:start], scope == scopeIndentedLine)
}

// isPadding reports whether r is white space within a line, which [needleSet.addLine] trims.
func isPadding(r rune) bool { return unicode.IsSpace(r) && !isLineBreak(r) }

func isWordByte(c byte) bool { return c < 0x80 && isWordRune(rune(c)) }

// trimColorSuffix removes the terminal color sequences at the end of text.
func trimColorSuffix(text string) string {
	for strings.HasSuffix(text, "m") || strings.HasSuffix(text, "K") {
		trimmed, isSequence := strings.CutSuffix(strings.TrimRight(text[:len(text)-1], "0123456789;"), "\x1b[")
		if !isSequence {
			break
		}
		text = trimmed
	}
	return text
}

// isLinePrefix reports whether prefix is what a tool prints before a line of a
// file: diff markers, a line number, or a file name as grep prints it.
func isLinePrefix(prefix string, isIndented bool) bool {
	const markers = " \t+-<>|!│→\uFEFF"
	label := strings.TrimRightFunc(prefix, func(r rune) bool { return isPadding(r) || strings.ContainsRune(markers, r) })
	separator := prefix[len(label):]
	withoutNumber := strings.TrimRight(label, "0123456789")
	switch {
	case label == "", trimColorSuffix(label) != label:
		return true
	case strings.HasSuffix(label, ":"): // "path:", "path:3:" or "3: "
		return isIndented || !strings.HasPrefix(separator, " ") || digit.contains(byteAt(label, len(label)-2))
	case separator == "":
		return false
	case strings.Trim(withoutNumber, markers+"0123456789") == "": // "  3\t"
		return true
	case strings.HasSuffix(label, ")"): // git blame
		return digit.contains(byteAt(label, len(label)-2))
	}
	// grep's context lines: "path-" or "path-3-"
	return separator[0] == '-' && (strings.ContainsAny(label, "./") || strings.HasSuffix(withoutNumber, "-"))
}

// mergeFileMatches returns the union of both sorted lists. A match that overlaps
// one of fileMatches gets SecretFileKind, so that its value is never restorable.
func mergeFileMatches(others, fileMatches []match) []match {
	if len(others) == 0 {
		return fileMatches
	}
	if len(fileMatches) == 0 {
		return others
	}
	merged := mergeMatches(slices.Concat(others, fileMatches))
	for i := range merged {
		for len(fileMatches) > 0 && fileMatches[0].start < merged[i].end {
			merged[i].placeholder = fileMatches[0].placeholder
			fileMatches = fileMatches[1:]
		}
	}
	return merged
}

// A FileScanner is a [Scanner] that also finds the contents of secret files.
// Both search the original text, so neither hides a match from the other.
type FileScanner struct {
	Scanner *Scanner
	// LoadIndex returns the index of the files, which may be nil. With allowCached,
	// it may be slightly out of date. It must be safe for concurrent use.
	LoadIndex func(allowCached bool) *FileIndex
}

// maxIdentifierLength is the longest text that a cached index may be used for.
// Sinks mask several identifiers for each record, which must not each read the files.
const maxIdentifierLength = 80

func (s *FileScanner) findInText(text string, allowCached bool) []match {
	found := s.Scanner.findMatches(text)
	if index := s.LoadIndex(allowCached); index != nil {
		return mergeFileMatches(found, index.findTextMatches(text, 0))
	}
	return found
}

func (s *FileScanner) findInJSON(text string) []match {
	found := s.Scanner.findJSONMatches(text, 0, false)
	if index := s.LoadIndex(false); index != nil && index.mayMatchJSON(text) {
		return mergeFileMatches(found, index.appendJSONMatches(nil, text, 0, 0))
	}
	return found
}

// MaskText is like [Scanner.MaskText].
func (s *FileScanner) MaskText(text string) string {
	isIdentifier := len(text) <= maxIdentifierLength && !strings.ContainsAny(text, "= \n")
	return replaceMatches(text, s.findInText(text, isIdentifier))
}

// MaskJSON is like [Scanner.MaskJSON].
func (s *FileScanner) MaskJSON(text string) (masked string, changed bool) {
	found := s.findInJSON(text)
	return replaceMatches(text, found), len(found) > 0
}

// Find is like [Scanner.Find].
func (s *FileScanner) Find(text string) (kind string, found bool) {
	matches := s.findInJSON(text)
	if len(matches) == 0 {
		return "", false
	}
	return matches[0].kind, true
}

// FindTextMatches is like [Scanner.FindTextMatches].
func (s *FileScanner) FindTextMatches(text string) []Match {
	return exportMatches(s.findInText(text, false))
}

// FindJSONMatches is like [Scanner.FindJSONMatches].
func (s *FileScanner) FindJSONMatches(text string) []Match { return exportMatches(s.findInJSON(text)) }

// Undecided is like [Scanner.Undecided]. If the files have contents, only complete lines are decided.
func (s *FileScanner) Undecided(text string) int {
	decidedSize := len(text) - s.Scanner.Undecided(text)
	if s.LoadIndex(true) == nil {
		return len(text) - decidedSize
	}
	for decidedSize > 0 && text[decidedSize-1] != '\n' {
		decidedSize = lineStart(text[:decidedSize])
		decidedSize -= s.Scanner.Undecided(text[:decidedSize])
	}
	return len(text) - decidedSize
}
