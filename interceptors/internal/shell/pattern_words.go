package shell

import (
	"errors"
	"strings"
)

var errNoProgram = errors.New("start it with a program's name")

// splitPlainWords returns what parsePatternWords would, if pattern is short and has
// no shell syntax but spaces and the wildcards "*" and "?". Nearly every pattern is
// such, and a policy has hundreds, for each of which the parser allocates kilobytes.
func splitPlainWords(pattern string) (words []word, isPlain bool) {
	const maxPlainLength = 256
	if len(pattern) > maxPlainLength {
		return nil, false
	}
	for _, c := range []byte(pattern) {
		isDigit := '0' <= c && c <= '9'
		if !isLetter(c) && !isDigit && strings.IndexByte(" -_./:=+*?", c) < 0 {
			return nil, false
		}
	}
	words = make([]word, 0, strings.Count(pattern, " ")+1)
	for text := range strings.FieldsSeq(pattern) {
		words = append(words, word{text: text, pattern: strings.ContainsAny(text, "*?")})
	}
	return words, true
}

// parsePatternWords returns the words of pattern, which are quoted as in a shell.
func parsePatternWords(pattern string) (words []word, err error) {
	script, err := analyze(func(a *analyzer) {
		a.fail(checkBytes(pattern))
		a.source.Reset(pattern)
		for w, err := range a.parser.WordsSeq(&a.source) {
			if err != nil || a.err != nil {
				a.fail(errors.New("write the words of one command, with quotes closed and no pipe, list or redirection"))
				break
			}
			next := len(words)
			words = a.expandFields(words, w)
			if len(words) != next+1 || words[next].isUnknown() {
				a.fail(errors.New("it cannot hold variables, substitutions or braces: use * or several patterns"))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	if len(script.Commands) > 0 {
		return nil, errNoProgram
	}
	return words, nil
}
