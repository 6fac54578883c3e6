package shell

import (
	"path"
	"strings"

	"github.com/interlock/interlock/internal/lazyregexp"
)

// placeholder marks, in a word's pattern, text that is not known.
const placeholder = "\x00"

// A word is one argument after expansion.
type word struct {
	text          string
	pattern       bool // text is an escaped doublestar pattern, perhaps with placeholders
	unconstrained bool // the line itself fills a placeholder, so it may hold anything, even ".."
	splits        bool // a placeholder is unquoted, so this may be several words
	home          bool // a leading "~" is certainly the home directory
	rooted        bool // text starts at the script's first directory, as $PWD does
	isQuoted      bool // every expansion in it is quoted, so its wildcards describe one argument
	isMessage     bool // a message, which names no file, host or subcommand
	isSetupCode   bool // see setupCode
	isFindResult  bool // the "{}" of "find -exec rm"

	files *fileSet // the paths that it stands for; valid only while text equals files.text
}

var (
	unknownWord = word{text: placeholder, pattern: true, unconstrained: true}
	number      = word{text: "[0-9-]*", pattern: true}
)

func (w word) isUnknown() bool { return w.pattern && strings.Contains(w.text, placeholder) }

// isInherited reports whether w is unknown only because of variables that the line does not set.
func (w word) isInherited() bool { return w.isUnknown() && !w.unconstrained }

// getFiles returns the results of find that w stands for, or nil.
func (w word) getFiles() *fileSet {
	if w.files == nil || w.files.text != w.text {
		return nil
	}
	return w.files
}

// mayBeSeveral reports whether w may expand to more than one argument.
func (w word) mayBeSeveral() bool {
	if w.splits || w.files != nil {
		return true
	}
	return w.pattern && !w.isQuoted && strings.ContainsAny(unescapedWildcards.Replace(w.text), "*?[")
}

func (w word) isFlag() bool { return len(w.text) > 1 && w.text[0] == '-' }

func (w *word) isNumeric() bool {
	return w != nil && (w.text == number.text && w.pattern || strings.Trim(w.text, "-0123456789") == "")
}

// withText returns a copy of w that has the given text.
func (w word) withText(text string) word {
	w.text = text
	return w
}

// escaped returns w as a pattern.
func (w word) escaped() string {
	if w.pattern {
		return w.text
	}
	return escaper.Replace(w.text)
}

// unescaped returns w's text as it was written, with any placeholders.
func (w word) unescaped() string {
	if w.pattern {
		return unescaper.Replace(w.text)
	}
	return w.text
}

var (
	escaper   = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\`, ``)
	// unescapedWildcards removes the wildcards that are escaped.
	unescapedWildcards = strings.NewReplacer(`\\`, ``, `\*`, ``, `\?`, ``, `\[`, ``)
	// portableClass is a bracket expression that a shell and doublestar read alike.
	portableClass = lazyregexp.New(`^\[[!^]?[\w.][\w.-]*\]`)
)

// normalize makes w.text a valid pattern or, if nothing in it expands, literal text.
func (w word) normalize() word {
	var out strings.Builder
	expands, lastClose := false, strings.LastIndexAny(w.text, "]"+placeholder)
	for i := 0; i < len(w.text); i++ {
		switch c := w.text[i]; {
		case c == '\\' && i+1 < len(w.text):
			out.WriteString(w.text[i : i+2])
			i++
		case c == '[' && i < lastClose:
			class := portableClass().FindString(w.text[i:min(i+64, len(w.text))])
			expands = true
			if class != "" {
				out.WriteString(class)
				i += len(class) - 1
				continue
			}
			// Any other kind matches no more than a star would.
			out.WriteByte('*')
			for i+1 < len(w.text) && w.text[i+1] != '/' && w.text[i+1] != placeholder[0] {
				i++
			}
		case strings.IndexByte(`[]{}\`, c) >= 0:
			out.WriteByte('\\')
			out.WriteByte(c)
		default:
			expands = expands || c == '*' || c == '?' || c == placeholder[0]
			out.WriteByte(c)
		}
	}
	w.text, w.pattern = out.String(), true
	if !expands {
		w.text, w.pattern = w.unescaped(), false
	}
	return w
}

// resolveIn returns the path that w names in the directory dir.
func (w word) resolveIn(dir word) word {
	switch {
	case dir.text == "", w.rooted, w.text != "" && strings.IndexByte("/~"+placeholder, w.text[0]) >= 0:
	case w.pattern || dir.pattern:
		w.text, w.pattern, w.unconstrained = strings.TrimSuffix(dir.escaped(), "/")+"/"+w.escaped(), true, w.unconstrained || dir.unconstrained
	default:
		w.text = strings.TrimSuffix(dir.text, "/") + "/" + w.text
	}
	return w
}

// toGlob returns a pattern, without placeholders, for every path that w could be.
func (w word) toGlob() string {
	head, _, found := strings.Cut(w.text, placeholder)
	if !found {
		return w.text
	}
	if w.unconstrained && w.splits {
		return "/**"
	}
	tail := w.text[strings.LastIndex(w.text, placeholder)+1:]
	if w.unconstrained || head == "" || strings.Contains(w.text[len(head):], "..") {
		head = "/"
	}
	// What comes before a ".." does not constrain the resolved path.
	if i := strings.LastIndex(tail, ".."); i >= 0 {
		tail = tail[i+2:]
	}
	name, rest, _ := strings.Cut(tail, "/")
	if !strings.HasSuffix(head, "/") {
		head, name = strings.TrimSuffix(head, "*")+"*/", ""
	}
	glob := head + "**"
	if name != "" && name != "." {
		glob += "/*" + strings.TrimLeft(name, "*")
	}
	return glob + strings.TrimSuffix(path.Clean("/"+rest), "/")
}
