package detect

import (
	"slices"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

// maxNesting is how many times JSON inside a string is read as JSON. Deeper
// than that it is searched as text.
const maxNesting = 4

const (
	valueKey     = `"value"`
	sensitiveKey = `"sensitive"` // marks a Terraform output
	secretKind   = `"Secret"`    // the kind of a Kubernetes Secret

	sensitiveTrigger = "itiv"

	// maxMarkedDepth is the deepest object whose members are searched for such a
	// marker. It bounds how often a byte is read.
	maxMarkedDepth = 8
)

// A walk is one pass over checked JSON text. The filter runs over the text as
// it is written, and only lines of strings that it stops in are decoded.
type walk struct {
	*Scanner
	text         string
	nesting      int
	firstOnly    bool
	found        []match
	placeholders placeholderCache

	candidate int      // the next position worth reading
	objects   []object // those that are open
	key       string   // the last key, as a literal
	name      string   // what the coming values are given to,
	role      role     // and what it implies about them
	cookies   bool     // whether they belong to a cookie header
	named     string   // in {"name": "PASSWORD", "value": ...}, the name

	readsToEnd                  bool // whether a value with no candidate may be secret because of its object
	markersSearched, hasMarkers bool // whether the text contains sensitiveKey or secretKind
}

type object struct {
	start   int
	keys    map[string]bool // filled once a key is masked
	renamed int

	name         string // the secret name that the object is given to, if any
	isSecretData bool   // whether every value in it is secret

	markersRead, isSecret, isSensitive bool // whether it is a Kubernetes Secret, or a sensitive Terraform output

	examined, media bool // whether its other members say that it holds binary data
}

// findJSONMatches returns the matches in checked JSON text, as ranges of that text.
func (s *Scanner) findJSONMatches(text string, nesting int, firstOnly bool) []match {
	candidate := s.findNextCandidate(text, 0)
	if candidate == len(text) {
		return nil
	}
	w := walk{Scanner: s, text: text, nesting: nesting, firstOnly: firstOnly, candidate: candidate}
	for i := 0; i < len(text) && (w.candidate < len(text) || w.role != noRole || w.cookies || w.named != "" || w.readsToEnd); {
		end := i + 1
		switch c := text[i]; {
		case c == '"':
			end = stringEnd(text, i)
			if isKey(text, end) {
				w.readKey(i, end)
			} else if w.candidate < end || w.role != noRole || w.cookies || w.isSecretData() {
				w.readString(i, end)
			}
		case c == '{':
			w.openObject(i)
		case c == '}':
			w.objects, w.role, w.key, w.named = w.objects[:len(w.objects)-1], noRole, "", ""
			w.cookies = false
		case digit.contains(c), c == '-':
			end = runEnd(text, i, dotted|mailSign)
			if w.candidate < end || w.role != noRole {
				w.readNumber(i, end)
			}
		}
		if w.isDone() {
			break
		}
		i = end
		if w.candidate < i {
			w.candidate = s.findNextCandidate(text, i)
		}
	}
	return w.found
}

func (w *walk) isDone() bool { return w.firstOnly && len(w.found) > 0 }

// openObject enters the object at start.
func (w *walk) openObject(start int) {
	o := object{start: start}
	if w.role != noRole {
		o.name, w.readsToEnd = w.name, true
	}
	if len(w.objects) > 0 && (w.key == `"data"` || w.key == `"stringData"`) {
		o.isSecretData = w.readMarkers().isSecret
	}
	w.objects, w.role, w.cookies = append(w.objects, o), noRole, false
}

// readMarkers returns the innermost object, with isSecret and isSensitive set.
func (w *walk) readMarkers() *object {
	o := &w.objects[len(w.objects)-1]
	if !w.markersSearched {
		w.markersSearched = true
		w.hasMarkers = w.kinds&Secrets != 0 && (strings.Contains(w.text, secretKind) || strings.Contains(w.text, sensitiveKey))
	}
	if o.markersRead || !w.hasMarkers || len(w.objects) > maxMarkedDepth {
		return o
	}
	o.markersRead = true
	for key, value := range ijson.Members(w.text[o.start:]) {
		o.isSecret = o.isSecret || key == "kind" && value == secretKind
		o.isSensitive = o.isSensitive || key == "sensitive" && value == "true"
	}
	return o
}

// isSecretData reports whether the current value is secret because of its object, whatever its key and content.
func (w *walk) isSecretData() bool {
	if len(w.objects) == 0 {
		return false
	}
	return w.objects[len(w.objects)-1].isSecretData || w.key == valueKey && w.readMarkers().isSensitive
}

// readKey masks the key at text[start:end], and classifies it for the value that follows.
func (w *walk) readKey(start, end int) {
	named := w.named
	w.key, w.role, w.named, w.cookies = w.text[start:end], noRole, "", false
	if named == "" {
		named = w.objects[len(w.objects)-1].name
	}
	w.readsToEnd = w.readsToEnd || w.key == sensitiveKey
	if named != "" && strings.EqualFold(w.key, valueKey) {
		w.name, w.role, w.cookies = named, classifyName(named), isCookieHeader(named)
	}
	if w.candidate >= end {
		return
	}
	key := ijson.Unquote(w.key)
	if w.kinds&Secrets != 0 && w.role == noRole {
		w.name, w.role, w.cookies = key, classifyName(key), w.cookies || isCookieHeader(key)
	}
	if found := w.findMatches(key); len(found) > 0 {
		w.deduplicateKey(key, found)
		w.appendDecodedMatches(start+1, found)
	}
}

// deduplicateKey numbers a masked key if its object has that key already.
func (w *walk) deduplicateKey(key string, found []match) {
	o := &w.objects[len(w.objects)-1]
	if o.keys == nil {
		o.keys, o.renamed = map[string]bool{}, 1
		for sibling := range ijson.Members(w.text[o.start:]) {
			o.keys[sibling] = true
		}
	}
	masked := replaceMatches(key, found)
	for o.keys[masked] {
		o.renamed++
		last := &found[len(found)-1]
		last.placeholder = &placeholder{kind: last.kind, quote: last.quote, suffix: "#" + strconv.Itoa(o.renamed)}
		masked = replaceMatches(key, found)
	}
	o.keys[masked] = true
}

// readNumber masks a number only where its key says what it is: one long
// identifier in ten passes a card's checksum.
func (w *walk) readNumber(start, end int) {
	number, kind := w.text[start:end], ""
	switch {
	case !digit.all(number):
	case w.role == passwordRole && len(number) >= 3:
		kind = w.role.kind()
	case w.kinds&Cards != 0 && isCard(number) && len(w.key) <= 6*maxName && isCardKey(ijson.Unquote(w.key)):
		kind = "card"
	}
	if kind != "" && !w.isExempt(number) {
		w.found = appendMatch(w.found, match{start, end, w.placeholders.intern(placeholder{kind: kind, quote: `"`})}, len(w.text))
	}
}

func isCardKey(key string) bool {
	s := normalizeName(key)
	return s == "pan" || s == "cc" || s == "number" || hasSuffix(s, "card", "cards", "cardnumber", "cardnumbers", "cardno", "cardnum", "ccnumber", "ccnum")
}

// readString searches the string value at text[start:end], quotes included.
func (w *walk) readString(start, end int) {
	if w.isBinary(w.text[start+1 : end-1]) {
		return
	}
	w.readsToEnd = w.readsToEnd || w.text[start:end] == secretKind
	isSecretData := w.isSecretData()
	first := strings.TrimLeft(w.text[start+1:end-1], ` \nrt`)
	mayNest := w.nesting < maxNesting && isOneOf(byteAt(first, 0), `{["`)
	isName := w.kinds&Secrets != 0 && (strings.EqualFold(w.key, `"name"`) || strings.EqualFold(w.key, `"key"`))
	if w.role == noRole && !w.cookies && !isSecretData && !mayNest && !isName && w.patterns == nil && end-start > 256 {
		w.readLines(start+1, end-1)
		return
	}
	value := ijson.Unquote(w.text[start:end])
	if isName && (classifyName(value) != noRole || isCookieHeader(value)) {
		w.named = value
	}
	var found []match
	if mayNest && !strings.HasPrefix(value, placeholderPrefix) && ijson.Check(value, ijson.MaxDepth) == nil {
		found = w.findJSONMatches(value, w.nesting+1, false)
		if w.patterns != nil {
			found = w.withSpanningPatterns(value, found)
		}
	} else {
		found = w.findMatches(value)
		if w.cookies {
			found = mergeMatches(append(w.findCookieMatches(value), found...))
		}
	}
	if from := schemeLength(value); w.role != noRole && w.role.isSecretValue(w.name, value[from:]) && !w.isExempt(value[from:]) {
		found = mergeMatches(slices.Insert(found, 0, match{from, len(value), w.placeholders.intern(placeholder{kind: w.role.kind()})}))
	} else if isSecretData && value != "" && !isTemplateValue(value) && !w.isExempt(value) {
		found = append(found[:0], match{0, len(value), w.placeholders.intern(placeholder{kind: secretRole.kind()})})
	}
	w.appendDecodedMatches(start+1, found)
}

// withSpanningPatterns adds to the matches inside the strings of JSON text
// those of a user's pattern that lie elsewhere, such as on a key and its value.
func (w *walk) withSpanningPatterns(text string, inside []match) []match {
	q := search{Scanner: w.Scanner, text: text}
	q.matchUserPatterns()
	found := slices.Clone(inside)
	for _, m := range mergeMatches(q.found) {
		for len(inside) > 0 && inside[0].end <= m.start {
			inside = inside[1:]
		}
		if len(inside) == 0 || inside[0].start >= m.end {
			found = append(found, m)
		}
	}
	return mergeMatches(found)
}

// maxBatchSize is about how many bytes of consecutive lines readLines searches at once.
const maxBatchSize = 16 << 10

// readLines searches those lines of a long string that hold a candidate. While
// consecutive lines hold one, it doubles the size of a search, which saves the
// cost of starting one for each line.
func (w *walk) readLines(done, end int) {
	batchSize := 0
	for w.candidate < end && !w.isDone() {
		from, to := escapedLine(w.text[done:end], w.candidate-done)
		from, to = from+done, to+done
		if from == done {
			to = w.extendLines(to, from+batchSize, end)
		}
		found, needs := w.searchText(decode(w.text[from:to]))
		for to < end && (needs.spansLines || needs.mayContinuePair && mayHoldPairValue(w.text[to:end])) {
			if needs.spansLines {
				to = end
			} else {
				to = w.extendLines(to, to+(to-from), end) // doubling keeps the repeated searches linear in total
			}
			found, needs = w.searchText(decode(w.text[from:to]))
		}
		batchSize = 0
		if len(found) > 0 {
			batchSize = min(2*(to-from), maxBatchSize)
		}
		w.appendDecodedMatches(from, found)
		done, w.candidate = to, w.findNextCandidate(w.text, to)
	}
}

// extendLines returns the first end of a line that is at or after both lineEnd,
// which is one, and minEnd. The string's content stops at end.
func (w *walk) extendLines(lineEnd, minEnd, end int) int {
	switch {
	case minEnd <= lineEnd:
		return lineEnd
	case minEnd >= end:
		return end
	}
	_, length := escapedLine(w.text[lineEnd:end], minEnd-lineEnd)
	return lineEnd + length
}

// mayHoldPairValue reports whether the rest of a JSON string could start with the "value" field of a pair.
func mayHoldPairValue(rest string) bool {
	rest = rest[:min(len(rest), 3*maxPairGap)]
	return containsAny(rest, "alue", "ALUE", "default", `\u00`)
}

// isBinary reports whether value is the base64 of an image, audio or a blob.
func (w *walk) isBinary(value string) bool {
	if w.key != `"data"` && w.key != `"blob"` {
		return false
	}
	o := &w.objects[len(w.objects)-1]
	if !o.examined {
		o.examined = true
		for key, v := range ijson.Members(w.text[o.start:]) {
			switch key {
			case "type":
				o.media = o.media || v == `"image"` || v == `"audio"` || v == `"base64"`
			case "mimeType", "mime_type", "media_type", "uri":
				o.media = o.media || w.key == `"blob"` || strings.HasPrefix(v, `"image`) || strings.HasPrefix(v, `"audio`)
			}
		}
	}
	for i := 0; o.media; i += 2 {
		i = runEnd(value, i, base64)
		if i == len(value) {
			return true
		} else if value[i] != '\\' || !isOneOf(value[i+1], "/nru") {
			break
		}
	}
	return false
}

// appendDecodedMatches records found, whose offsets are in the decoded text of
// the string content at w.text[start:]. It takes ownership of found.
func (w *walk) appendDecodedMatches(start int, found []match) {
	if len(w.found) == 0 && len(found) > 0 {
		w.found = found[:0] // each element is read before it is overwritten
	}
	c := cursor{text: w.text, written: start}
	for _, m := range found {
		p := *m.placeholder
		p.depth++
		if p.quote != "" {
			p.quote = quoteEscaper.Replace(p.quote)
		}
		w.found = appendMatch(w.found, match{c.seek(m.start), c.seek(m.end), w.placeholders.intern(p)}, len(w.text))
	}
}
