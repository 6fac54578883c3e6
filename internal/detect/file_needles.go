package detect

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/interlock/interlock/internal/ijson"
)

// A needleScope specifies where an occurrence of a needle is a match. A greater scope includes the lesser ones.
type needleScope uint8

const (
	scopeLine         needleScope = iota + 1 // as an entire line, after a tool's prefix
	scopeIndentedLine                        // the same, and white space may follow the prefix
	scopeWord                                // between word boundaries
	scopeAnywhere
)

// maxRetainedSize bounds the bytes of needles that a FileIndex takes from its predecessor.
const maxRetainedSize = 256 << 10

// A SecretFile is the decoded text of a secret file and of its templates.
type SecretFile struct{ Text, TemplateText string }

// A FileIndex finds the lines and random values of secret files. It is
// immutable. The nil FileIndex finds nothing.
type FileIndex struct {
	needles   needleSet
	automaton *automaton
	filter    *gramFilter

	getLiteralIndex func() *FileIndex // see buildLiteralIndex
}

type needleSet map[string]needleScope

// NewFileIndex indexes files. It retains the distinctive needles of previous,
// any of which may be nil, because a call can print a file and then change or delete it.
func NewFileIndex(files []SecretFile, previous ...*FileIndex) *FileIndex {
	needles := needleSet{}
	for _, file := range files {
		exemptLines := map[string]bool{}
		for line := range strings.FieldsFuncSeq(file.TemplateText, isLineBreak) {
			exemptLines[strings.TrimSpace(line)] = true
		}
		for line := range strings.FieldsFuncSeq(strings.ToValidUTF8(file.Text, "\uFFFD"), isLineBreak) {
			if !exemptLines[strings.TrimSpace(line)] {
				needles.addLine(line)
			}
		}
	}
	needles.retainDistinctive(previous)
	return needles.buildIndex()
}

// buildIndex returns nil if s is empty.
func (s needleSet) buildIndex() *FileIndex {
	if len(s) == 0 {
		return nil
	}
	return &FileIndex{s, buildAutomaton(s), newGramFilter(s), sync.OnceValue(s.buildLiteralIndex)}
}

func isLineBreak(r rune) bool { return r == '\n' || r == '\r' || r == 0 }

func (s needleSet) retainDistinctive(indexes []*FileIndex) {
	remainingBytes := maxRetainedSize
	for _, index := range indexes {
		if index == nil {
			continue
		}
		for needle, scope := range index.needles {
			if scope >= scopeWord && s[needle] < scope && len(needle) <= remainingBytes {
				s[needle] = scope
				remainingBytes -= len(needle)
			}
		}
	}
}

var (
	getSecretScanner = sync.OnceValue(func() *Scanner {
		scanner, _ := New(Secrets, nil, nil) // only a pattern or an exemption can be invalid
		return scanner
	})
	// getAssignmentPattern matches what precedes the value of an assignment, even in a comment.
	getAssignmentPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[#;\s]*(?:export\s+)?["']?[\w.-]+["']?\s*(?:=|:\s|:$)\s*`)
	})
	// getStructurePattern matches a section header or a PEM delimiter.
	getStructurePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:\[[\w .-]*\]|-----(?:BEGIN|END) [A-Z0-9 ]+-----"?)$`)
	})
)

// addLine adds one line of a file, unless it has no data, and the random values in it.
func (s needleSet) addLine(rawLine string) {
	const minDistinctiveLength, minLineLength = 32, 4
	line := strings.TrimSpace(rawLine)
	name := getAssignmentPattern().FindString(line)
	value := unquoteValue(line[len(name):])
	if !strings.ContainsFunc(value, isWordRune) && strings.Trim(value, "{[|>-") == "" {
		value = ""
	}
	switch {
	case isRandom(line):
	case value == "", getStructurePattern().MatchString(line):
		return
	case name == "" && (len(line) < minLineLength || !strings.ContainsFunc(line, isWordRune)):
		return
	}

	secrets := getSecretScanner().findMatches(line)
	hasRandomValue := s.addValues(line, value, secrets)
	switch {
	case hasRandomValue, len(secrets) > 0, name != "" && len(line) >= minDistinctiveLength:
		s.addNeedle(line, scopeWord)
	case strings.HasPrefix(rawLine, line):
		s.addNeedle(line, scopeLine)
	default:
		s.addNeedle(line, scopeIndentedLine)
	}
	// A sink masks known secrets first, which leaves the remainder of the line.
	if len(secrets) > 0 && secrets[0].end-secrets[0].start < len(value) {
		s.addNeedle(replaceMatches(line, secrets), scopeWord)
	}
}

// addValues adds the parts of line that do not occur by chance, and reports
// whether it has any. secrets are the built-in detector's matches in line.
func (s needleSet) addValues(line, value string, secrets []match) (isFound bool) {
	const minPassphraseLength, minPasswordLength = 16, 8
	add := func(needle string) {
		s.addNeedle(needle, scopeAnywhere)
		isFound = true
	}
	if isRandom(value) {
		add(value)
	}
	isDelimiter := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`:@?&=,;<>", r) }
	for part := range strings.SplitSeq(line, `\n`) {
		for token := range strings.FieldsFuncSeq(part, isDelimiter) {
			isName := strings.Contains(line[:min(len(line), len(token)+len("export =="))], token+"=") && token != strings.TrimRight(line, "=")
			if !isName && isRandom(token) {
				add(token)
			}
		}
	}
	for _, m := range secrets {
		secret := line[m.start:m.end]
		transitionCount := countTransitions(secret)
		if len(secret) >= minPassphraseLength || len(secret) >= minPasswordLength && transitionCount >= 2 {
			add(secret)
		}
	}
	return isFound
}

// addNeedle adds needle and, for JSON that is truncated or embedded in text, its escaped form.
func (s needleSet) addNeedle(needle string, scope needleScope) {
	s[needle] = max(s[needle], scope)
	literal, isValid := ijson.AppendString(nil, needle)
	if isValid {
		escaped := string(literal[1 : len(literal)-1])
		s[escaped] = max(s[escaped], scope)
	}
}

// unquoteValue returns the value of an assignment without its quotes, trailing comma or comment.
func unquoteValue(text string) string {
	if text != "" && isOneOf(text[0], "\"'`") {
		for i := 1; i < len(text); i++ {
			if text[i] == text[0] && !isEscaped(text, i) {
				return text[1:i]
			}
		}
		return text[1:]
	}
	text, _, _ = strings.Cut(text, " #")
	return strings.TrimRight(text, " \t,")
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' }

// isRandom reports whether text is too long and irregular to occur by chance.
func isRandom(text string) bool {
	const minLength, minTransitionCount, maxBytesPerTransition = 12, 4, 5
	const minRunLength, minDistinctCount, minWordVowelPercent, maxWordLength = 16, 6, 30, 31
	if len(text) < minLength {
		return false
	}
	transitionCount := countTransitions(text)
	if transitionCount >= minTransitionCount && transitionCount*maxBytesPerTransition >= len(text) {
		return true
	}
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '_' || !isWordRune(r) }) {
		if len(run) < minRunLength {
			continue
		}
		vowelCount := 0
		distinct := map[rune]bool{}
		for _, r := range run {
			distinct[r] = true
			if r > unicode.MaxASCII || strings.ContainsRune("aeiouAEIOU", r) {
				vowelCount++
			}
		}
		isWord := vowelCount*100 >= minWordVowelPercent*len(run) && len(run) <= maxWordLength || run[0] > unicode.MaxASCII
		if !isWord && len(distinct) >= minDistinctCount {
			return true
		}
	}
	return false
}

// countTransitions counts adjacent letters and digits, and lower-case letters before upper-case ones.
func countTransitions(text string) (count int) {
	var previous rune
	for _, r := range text {
		switch {
		case unicode.IsLetter(previous) && unicode.IsDigit(r),
			unicode.IsDigit(previous) && unicode.IsLetter(r),
			unicode.IsLower(previous) && unicode.IsUpper(r):
			count++
		}
		previous = r
	}
	return count
}
