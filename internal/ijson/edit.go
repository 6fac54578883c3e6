package ijson

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unsafe"
)

// An Editor records edits to checked JSON text and applies them all in one
// pass. Every byte that no edit addresses is preserved.
//
// A value is addressed by its raw text, which must be a non-empty substring of
// the Editor's text, as [Members] and [Elements] yield it, not a copy. New
// values are not checked. An edit inside a value that is replaced or deleted
// has no effect. An Editor is not safe for concurrent use.
type Editor struct {
	text         string
	replacements []replacement
	containers   map[int]*containerEdit // by the offset of the opening bracket
}

// A replacement substitutes text for the bytes from start to end.
type replacement struct {
	start, end int
	text       string
}

// A containerEdit holds the insertions and deletions in one object or array.
// Its maps are keyed by the offset of an item's value.
type containerEdit struct {
	closer   int // the offset of the closing bracket
	deleted  map[int]bool
	inserted map[int][]string
	appended []string
}

// NewEditor returns an Editor of text.
func NewEditor(text string) *Editor { return &Editor{text: text} }

// Offset returns the index in text at which part, a non-empty substring of it,
// starts. It compares addresses instead of searching, and panics for any other part.
func Offset(text, part string) int {
	offset := int(uintptr(unsafe.Pointer(unsafe.StringData(part))) - uintptr(unsafe.Pointer(unsafe.StringData(text)))) //nolint:gosec // nothing is dereferenced
	if offset < 0 || offset > len(text)-len(part) {
		panic("ijson: part is not a substring of text")
	}
	return offset
}

// Replace is [Editor.Set] for a single edit. It returns text if value is empty.
func Replace(text, value, newValue string) string {
	if value == "" || value == newValue {
		return text
	}
	start := Offset(text, value)
	return text[:start] + newValue + text[start+len(value):]
}

// Set replaces value by newValue. Of several calls for one value, the last applies.
func (e *Editor) Set(value, newValue string) {
	start := Offset(e.text, value)
	e.replacements = append(e.replacements, replacement{start, start + len(value), newValue})
}

// Add appends a member to object, which must not have key already.
func (e *Editor) Add(object, key, newValue string) {
	quotedKey, _ := AppendString(nil, strings.ToValidUTF8(key, "\uFFFD")) // fails only for invalid UTF-8
	edit := e.getContainerEdit(object)
	edit.appended = append(edit.appended, string(quotedKey)+":"+newValue)
}

// Insert adds an element to array before the element next, or at the end if next is empty.
func (e *Editor) Insert(array, next, newValue string) {
	edit := e.getContainerEdit(array)
	if next == "" {
		edit.appended = append(edit.appended, newValue)
		return
	}
	if edit.inserted == nil {
		edit.inserted = map[int][]string{}
	}
	offset := Offset(e.text, next)
	edit.inserted[offset] = append(edit.inserted[offset], newValue)
}

// Delete removes the member or element whose value is value from container.
func (e *Editor) Delete(container, value string) {
	edit := e.getContainerEdit(container)
	if edit.deleted == nil {
		edit.deleted = map[int]bool{}
	}
	edit.deleted[Offset(e.text, value)] = true
}

// ErrAmbiguousKey is the error of [Editor.Merge] for two keys of one object that fold alike.
var ErrAmbiguousKey = errors.New("two keys of one object match the same key of the patch")

// Merge sets the members of the object patch in object. Keys match if foldKey
// maps them to the same string. A matching key retains its representation and
// position, nested objects merge, and other keys are appended. After an error,
// discard the Editor.
func (e *Editor) Merge(object, patch string, foldKey func(string) string) error {
	pending := map[string]string{} // by folded key; "" once it has been set
	for key, newValue := range Members(patch) {
		key = foldKey(key)
		if pending[key] != "" {
			return ErrAmbiguousKey
		}
		pending[key] = newValue
	}
	for key, value := range Members(object) {
		key = foldKey(key)
		newValue, isPatched := pending[key]
		if !isPatched {
			continue
		}
		pending[key] = ""
		switch {
		case newValue == "":
			return ErrAmbiguousKey
		case Kind(value) == '{' && Kind(newValue) == '{':
			err := e.Merge(value, newValue, foldKey)
			if err != nil {
				return err
			}
		case newValue != value:
			e.Set(value, newValue)
		}
	}
	for key, newValue := range Members(patch) {
		if pending[foldKey(key)] != "" {
			e.Add(object, key, newValue)
		}
	}
	return nil
}

// Apply returns the edited text, or the original without a copy if there are
// no edits. The Editor must not be used afterwards.
func (e *Editor) Apply() string {
	for opener, edit := range e.containers {
		e.expandContainerEdit(opener, edit)
	}
	if len(e.replacements) == 0 {
		return e.text
	}
	// At one offset: an insertion, then the longest span, and of equal spans the last recorded.
	slices.Reverse(e.replacements)
	slices.SortStableFunc(e.replacements, func(a, b replacement) int {
		return cmp.Or(a.start-b.start, min(a.end-a.start, 1)-min(b.end-b.start, 1), b.end-a.end)
	})
	effective := e.replacements[:0]
	size, position := len(e.text), 0
	for _, r := range e.replacements {
		if r.start >= position {
			effective = append(effective, r)
			size += len(r.text) - (r.end - r.start)
			position = r.end
		}
	}
	var output strings.Builder
	output.Grow(size)
	position = 0
	for _, r := range effective {
		output.WriteString(e.text[position:r.start])
		output.WriteString(r.text)
		position = r.end
	}
	output.WriteString(e.text[position:])
	return output.String()
}

func (e *Editor) getContainerEdit(container string) *containerEdit {
	container = strings.TrimSpace(container)
	opener := Offset(e.text, container)
	if e.containers == nil {
		e.containers = map[int]*containerEdit{}
	}
	if e.containers[opener] == nil {
		e.containers[opener] = &containerEdit{closer: opener + len(container) - 1}
	}
	return e.containers[opener]
}

// expandContainerEdit converts edit to replacements that leave one comma between items.
func (e *Editor) expandContainerEdit(opener int, edit *containerEdit) {
	addReplacement := func(start, end int, text string) {
		e.replacements = append(e.replacements, replacement{start, end, text})
	}
	lastEnd := len(strings.TrimRight(e.text[:edit.closer], " \t\r\n"))
	firstStart := min(spaceEnd(e.text, opener+1), lastEnd)
	if edit.deleted == nil && edit.inserted == nil && firstStart < lastEnd { // only appends, so the items need not be read
		addReplacement(lastEnd, lastEnd, ","+strings.Join(edit.appended, ","))
		return
	}
	var leading []string // the insertions before the first retained item
	hasRetainedItem := false
	previousEnd := firstStart
	for start := firstItem(e.text, opener, e.text[opener]); start != failed; start = nextItem(e.text, previousEnd) {
		value := start
		if e.text[opener] == '{' {
			_, value = readKey(e.text, start)
		}
		end := valueEnd(e.text, value)
		if hasRetainedItem {
			if inserted := edit.inserted[value]; inserted != nil {
				addReplacement(previousEnd, previousEnd, ","+strings.Join(inserted, ","))
			}
			if edit.deleted[value] {
				addReplacement(previousEnd, end, "")
			}
		} else {
			leading = append(leading, edit.inserted[value]...)
			if !edit.deleted[value] {
				hasRetainedItem = true
				addReplacement(firstStart, start, strings.Join(append(leading, ""), ","))
			}
		}
		previousEnd = end
	}
	if !hasRetainedItem {
		addReplacement(firstStart, lastEnd, strings.Join(append(leading, edit.appended...), ","))
	} else if edit.appended != nil {
		addReplacement(lastEnd, lastEnd, ","+strings.Join(edit.appended, ","))
	}
}
