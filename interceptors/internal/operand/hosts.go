package operand

import (
	"strings"
	"unicode"

	"github.com/interlock/interlock/interceptors/internal/hostmatch"
)

// addURL adds the host of the URL in text.
func (e *extractor) addURL(op Operand, text string) {
	if !e.Kinds.Has(Host) {
		return
	}
	host, err := hostmatch.ParseURL(text)
	op.Kind, op.Host = Host, host
	e.addParsed(&op, err)
}

// addEmbeddedURL adds the host of the URL that text starts with. A malformed
// host is Unresolved and no error, since text may be a template or a pattern.
func (e *extractor) addEmbeddedURL(op Operand, text string) {
	if !e.Kinds.Has(Host) {
		return
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		text = strings.TrimRight(text[:end], ",;!)")
	}
	host, err := hostmatch.ParseURL(text)
	op.Kind, op.Host = Host, host
	if err != nil {
		op.Form = Unresolved
	}
	e.appendOperand(&op)
}

// addPromptURLs adds the host of each word of text that is an HTTP URL. It returns
// Host if there is one.
func (e *extractor) addPromptURLs(op Operand, text string) (kinds Kinds) {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' } // as in JavaScript
	isEnclosing := func(r rune) bool { return r < ' ' || strings.ContainsRune("\"'`()<>,;!", r) }
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		word = strings.TrimFunc(word, isEnclosing)
		if hasHTTPScheme(word) && strings.Contains(word, "://") && !e.overLimit {
			e.addEmbeddedURL(op, word)
			kinds = Host
		}
	}
	return kinds
}

func hasHTTPScheme(text string) bool {
	scheme, _, _ := strings.Cut(text, ":")
	return strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")
}

// addHost adds the host in text. If skipInvalid is set, a malformed one is ignored.
func (e *extractor) addHost(op Operand, text string, skipInvalid bool) {
	if !e.Kinds.Has(Host) {
		return
	}
	host, err := hostmatch.ParseHost(text)
	if err != nil && skipInvalid {
		return
	}
	op.Kind, op.Host = Host, host
	e.addParsed(&op, err)
}

// isBlankPage reports whether url is a browser's empty page, which has no host.
func isBlankPage(url string) bool {
	if end := strings.IndexAny(url, "?#"); end >= 0 {
		url = url[:end]
	}
	return strings.EqualFold(url, "about:blank") || strings.EqualFold(url, "about:srcdoc")
}

// parseScheme returns the lower-case scheme of text that starts as "scheme://"
// or "file:/", and otherwise "".
func parseScheme(text string) string {
	const maxPrefixSize = 34
	scheme, rest, found := strings.Cut(text[:min(len(text), maxPrefixSize)], ":/")
	if !found || len(scheme) < 2 || strings.ContainsFunc(scheme, isInvalidInScheme) {
		return ""
	}
	scheme = strings.ToLower(scheme)
	if scheme == "file" || strings.HasPrefix(rest, "/") {
		return scheme
	}
	return ""
}

func isInvalidInScheme(r rune) bool {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return false
	}
	return r != '+' && r != '-' && r != '.'
}
