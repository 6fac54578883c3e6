package modelhttp

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/interlock/interlock/internal/ijson"
)

// A document is the state that the nodes of one body share. It is not safe for
// concurrent use.
type document struct {
	err     error // the first invalid or ambiguous input
	changed bool
	slab    []Node
	nodes   int
	// originals holds the text that each replaced node had in its parent.
	originals map[*Node]string
}

// maxNodes bounds the memory for a body of tiny values. A provider's stream has
// about one value in 14 bytes, so it meets the limit on size first.
const maxNodes = 3_000_000

var errTooManyNodes = fmt.Errorf("%w: it has more than %d values to read", errInvalidBody, maxNodes)

// exceedsNodeLimit reports whether document must stop, and then records errTooManyNodes.
func (d *document) exceedsNodeLimit() bool {
	if d.nodes > maxNodes {
		d.err = cmp.Or(d.err, errTooManyNodes)
	}
	return d.nodes > maxNodes
}

// newNode allocates a node from the slab. A new slab holds a quarter of the
// document's node count, which bounds the unused memory of a small body.
func (d *document) newNode(parent *Node, key, raw string) *Node {
	if len(d.slab) == cap(d.slab) {
		d.slab = slices.Grow([]Node(nil), min(max(d.nodes/4, 12), 512))
	}
	d.nodes++
	d.slab = append(d.slab, Node{document: d, parent: parent, key: key, raw: raw})
	return &d.slab[len(d.slab)-1]
}

// parseTrusted returns the root of text, which must be valid JSON, in a new document.
func parseTrusted(text string) *Node { return new(document).newNode(nil, "", text) }

// parse returns the object in text. If text is not one, it records the error and
// returns an empty object.
func (d *document) parse(text string) *Node {
	err := ijson.Check(text, ijson.MaxDepth)
	if err == nil && ijson.Kind(text) != '{' {
		err = fmt.Errorf("%w: it is not a JSON object", errInvalidBody)
	}
	if err != nil {
		d.err, text = cmp.Or(d.err, err), "{}"
	}
	return d.newNode(nil, "", text)
}

// A Node is a JSON value that is opened only as far as it is read, and whose
// unedited parts retain their bytes. A nil Node is an absent value.
type Node struct {
	document            *document
	parent, first, next *Node
	key, raw            string // raw is empty once the value is removed
	opened              bool   // the children have been listed
	edited              bool   // a descendant has been set
	inserted            bool   // it is not in parent.raw
	replaced            bool   // its text in parent.raw is in document.originals
}

// Reject marks the body as invalid, which blocks it. Only the first message is reported.
func (n *Node) Reject(message string) {
	n.document.reject(message)
}

func (d *document) reject(message string) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: %s", errInvalidBody, message)
	}
}

// Kind is [ijson.Kind], except that null is 0, like an absent value.
func (n *Node) Kind() byte {
	if n == nil {
		return 0
	}
	kind := ijson.Kind(n.raw)
	if kind == 'n' {
		return 0
	}
	return kind
}

// firstChild returns the first member or element.
func (n *Node) firstChild() *Node {
	if !n.opened {
		n.opened = true
		link := &n.first
		for key, raw := range ijson.Members(n.raw) {
			if n.document.exceedsNodeLimit() {
				break
			}
			*link = n.document.newNode(n, key, raw)
			link = &(*link).next
		}
		for raw := range ijson.Elements(n.raw) {
			if n.document.exceedsNodeLimit() {
				n.first = nil
				break
			}
			*link = n.document.newNode(n, "", raw)
			link = &(*link).next
		}
	}
	return n.first
}

// expectKind reports whether n is present and of this kind. Clients coerce other kinds
// in ways of their own, so those are rejected.
func (n *Node) expectKind(kind byte) bool {
	actual := n.Kind()
	if actual != 0 && actual != kind {
		n.Reject(fmt.Sprintf("%s: expected %s, got %s", n.describe(), kindNames[kind], kindNames[actual]))
	}
	return actual == kind
}

var kindNames = map[byte]string{'{': "an object", '[': "an array", '"': "a string", '0': "a number", 't': "a boolean"}

// describe identifies n in an error message. It never includes n's value.
func (n *Node) describe() string {
	switch {
	case n.key != "":
		return fmt.Sprintf("field %q", n.key)
	case n.parent != nil:
		return "an element of " + n.parent.describe()
	}
	return "the body"
}

// Get returns an object's member. A key that differs only by case is rejected,
// since some clients would take it for this one.
func (n *Node) Get(key string) (found *Node) {
	if !n.expectKind('{') {
		return nil
	}
	for member := n.firstChild(); member != nil; member = member.next {
		if member.key == key {
			found = member
		} else if len(member.key) >= len(key) && strings.EqualFold(member.key, key) {
			n.Reject("a key differs from " + strconv.Quote(key) + " only by case")
		}
	}
	return found
}

// Field is Get for a member that may be set later. It adds nothing until then.
func (n *Node) Field(key string) *Node {
	if member := n.Get(key); member != nil || n.Kind() != '{' {
		return member
	}
	return n.insert(nil, key)
}

// Items returns an array's elements.
func (n *Node) Items() (items []*Node) {
	if !n.expectKind('[') {
		return nil
	}
	for item := n.firstChild(); item != nil; item = item.next {
		if item.raw != "" {
			items = append(items, item)
		}
	}
	return items
}

// Text returns a string's value.
func (n *Node) Text() string {
	if !n.expectKind('"') {
		return ""
	}
	return ijson.Unquote(n.raw)
}

// Int returns an index or a count. Clients read a negative index as zero.
func (n *Node) Int() int {
	if !n.expectKind('0') {
		return 0
	}
	i, err := strconv.Atoi(n.raw)
	if err != nil {
		n.Reject(n.describe() + ": expected an integer")
	}
	return max(i, 0)
}

// JSON returns the value's text, with its edits.
func (n *Node) JSON() string {
	switch {
	case n == nil:
		return ""
	case !n.edited:
		return n.raw
	}
	editor := ijson.NewEditor(n.raw)
	n.recordEdits(editor)
	return editor.Apply()
}

// recordEdits passes the edits within n to editor, whose text contains n.raw.
func (n *Node) recordEdits(editor *ijson.Editor) {
	var insertions []*Node // those that precede the next original child
	flushInsertions := func(next string) {
		for _, child := range insertions {
			if n.Kind() == '{' {
				editor.Add(n.raw, child.key, child.JSON())
			} else {
				editor.Insert(n.raw, next, child.JSON())
			}
		}
		insertions = insertions[:0]
	}
	for child := n.first; child != nil; child = child.next {
		if child.inserted {
			if child.raw != "" {
				insertions = append(insertions, child)
			}
			continue
		}
		original := child.raw
		if child.replaced {
			original = n.document.originals[child]
		}
		flushInsertions(original)
		switch {
		case child.raw == "":
			editor.Delete(n.raw, original)
		case child.replaced:
			editor.Set(original, child.JSON())
		case child.edited:
			child.recordEdits(editor)
		}
	}
	flushInsertions("")
}

// Set replaces the value, if there is one, by JSON text.
func (n *Node) Set(raw string) {
	if n == nil || n.raw == raw && !n.edited {
		return
	}
	if !n.inserted && !n.replaced {
		if n.document.originals == nil {
			n.document.originals = map[*Node]string{}
		}
		n.document.originals[n] = n.raw
		n.replaced = true
	}
	n.raw, n.first = raw, nil
	n.opened, n.edited = false, false
	n.document.changed = true
	for p := n.parent; p != nil && p.raw != ""; p = p.parent {
		p.edited = true
	}
}

// SetText replaces the value by a string.
func (n *Node) SetText(s string) { n.Set(Quote(s)) }

// SetInt replaces the value by a number.
func (n *Node) SetInt(i int) { n.Set(strconv.Itoa(i)) }

// Remove deletes the value from its container.
func (n *Node) Remove() { n.Set("") }

// Insert adds an element to an array, before another or, given nil, at the end.
func (n *Node) Insert(before *Node, raw string) { n.insert(before, "").Set(raw) }

func (n *Node) insert(before *Node, key string) *Node {
	n.firstChild()
	link := &n.first
	for *link != before {
		link = &(*link).next
	}
	*link = n.document.newNode(n, key, "")
	(*link).next = before
	(*link).inserted = true
	return *link
}

// Quote returns s as a JSON string.
func Quote(s string) string {
	out, _ := ijson.AppendString(nil, strings.ToValidUTF8(s, "\uFFFD"))
	return string(out)
}

// Fragments are strings that a client joins, such as the deltas of a stream.
type Fragments []*Node

// Text returns the joined text.
func (p Fragments) Text() string {
	if len(p) == 1 {
		return p[0].Text()
	}
	texts := make([]string, len(p))
	for i, fragment := range p {
		texts[i] = fragment.Text()
	}
	return strings.Join(texts, "")
}

// setText puts all of s in the last fragment: a first one only opens its item.
func (p Fragments) setText(s string) {
	for _, fragment := range slices.Backward(p) {
		if fragment != nil && (s != "" || fragment.Kind() != 0) {
			fragment.SetText(s)
			s = ""
		}
	}
}
