package install

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/interlock/interlock/internal/ijson"
)

// A document is a JSON configuration file. Its edits follow the file's indentation
// and line ends, and preserve every other byte.
type document struct {
	root          hujson.Value
	byteOrderMark string // empty if the file has none
	newline       string // empty if the object is on one line
	indent        string // one level
}

// parseDocument parses content, which must be blank or one JSON object. It rejects what
// the host would: trailing commas, and comments unless acceptsComments is true.
func parseDocument(content []byte, acceptsComments bool) (*document, error) {
	d, err := parseLenientDocument(content)
	switch {
	case err != nil:
		return nil, err
	case hasTrailingComma(&d.root):
		return nil, errors.New("it has a comma before a closing bracket, which the host does not accept")
	case !acceptsComments && !d.root.IsStandard():
		return nil, errors.New("it has comments, which the host does not accept")
	}
	return d, nil
}

// parseLenientDocument parses content, which must be blank or one JSON object.
// It accepts comments and trailing commas.
func parseLenientDocument(content []byte) (*document, error) {
	if bytes.HasPrefix(content, []byte{0xFF, 0xFE}) || bytes.HasPrefix(content, []byte{0xFE, 0xFF}) {
		return nil, errors.New("it is UTF-16; save it as UTF-8")
	}
	text := string(ijson.TrimBOM(content))
	d := &document{byteOrderMark: string(content[:len(content)-len(text)]), newline: "\n", indent: "  "}
	if strings.Contains(text, "\r\n") {
		d.newline = "\r\n"
	}
	if strings.TrimSpace(text) == "" {
		text = "{}" + d.newline
	}
	// The parser requires a line end after a final line comment. The encode method removes it.
	root, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	d.root = root
	object, isObject := root.Value.(*hujson.Object)
	if !isObject {
		return nil, errors.New("it is not a JSON object")
	}
	if err := ijson.Check(encodeStandard(root), ijson.MaxDepth); err != nil {
		return nil, fmt.Errorf("it is ambiguous JSON: %w", err)
	}
	if len(object.Members) > 0 {
		_, indent, isIndented := strings.CutLast(string(object.Members[0].Name.BeforeExtra), "\n")
		if isIndented {
			d.indent = indent[:len(indent)-len(strings.TrimLeft(indent, " \t"))]
		} else if !strings.Contains(text[root.StartOffset:root.EndOffset], "\n") {
			d.newline, d.indent = "", ""
		}
	}
	return d, nil
}

func hasTrailingComma(root *hujson.Value) bool {
	for value := range root.All() {
		items := listItems(value)
		if len(items) > 0 && items[len(items)-1].value.AfterExtra != nil {
			return true
		}
	}
	return false
}

// encode returns the content of the file.
func (d *document) encode() []byte {
	return append([]byte(d.byteOrderMark), bytes.TrimSuffix(d.root.Pack(), []byte("\n"))...)
}

// encodeStandard returns value as JSON without comments or white space.
func encodeStandard(value hujson.Value) string {
	value = value.Clone()
	value.Minimize()
	return value.String()
}

// An item is a member of an object or an element of an array.
type item struct {
	key     string        // empty for an element
	leading *hujson.Extra // the comments and white space before the item
	value   *hujson.Value
}

// listItems returns the items of container, or nil if it is nil or a literal.
// An edit of container invalidates them.
func listItems(container *hujson.Value) []item {
	if container == nil {
		return nil
	}
	var items []item
	switch c := container.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			member := &c.Members[i]
			items = append(items, item{getString(&member.Name), &member.Name.BeforeExtra, &member.Value})
		}
	case *hujson.Array:
		for i := range c.Elements {
			items = append(items, item{"", &c.Elements[i].BeforeExtra, &c.Elements[i]})
		}
	}
	return items
}

// findMember returns the value of key in object, or nil.
func findMember(object *hujson.Value, key string) *hujson.Value {
	for _, member := range listItems(object) {
		if member.key == key {
			return member.value
		}
	}
	return nil
}

// getString returns the decoded text of value, or "" if it is nil or not a string.
func getString(value *hujson.Value) string {
	if value == nil || value.Value.Kind() != '"' {
		return ""
	}
	return value.Value.(hujson.Literal).String()
}

// getTrailingExtra returns the comments and white space before the closing bracket of an object or array.
func getTrailingExtra(container *hujson.Value) *hujson.Extra {
	if object, isObject := container.Value.(*hujson.Object); isObject {
		return &object.AfterExtra
	}
	return &container.Value.(*hujson.Array).AfterExtra
}

// splitExtra splits extra before its final line break and indentation or, if it
// does not end in one, before its final spaces.
func splitExtra(extra hujson.Extra) (comments, layout string) {
	comments = strings.TrimRight(string(extra), " \t")
	if withoutNewline, hasNewline := strings.CutSuffix(comments, "\n"); hasNewline {
		comments = strings.TrimSuffix(withoutNewline, "\r")
	}
	return comments, string(extra[len(comments):])
}

// formatLineBreak returns the white space that starts a line inside depth containers.
func (d *document) formatLineBreak(depth int) string {
	return d.newline + strings.Repeat(d.indent, depth)
}

// buildValue returns the syntax tree of value, laid out for a position inside depth containers.
func (d *document) buildValue(value any, depth int) (hujson.ValueTrimmed, error) {
	var options []json.Options
	if d.newline != "" {
		options = append(options, jsontext.WithIndent(d.indent))
	}
	text, err := json.Marshal(value, options...)
	if err != nil {
		return nil, err
	}
	parsed, err := hujson.Parse(bytes.ReplaceAll(text, []byte("\n"), []byte(d.formatLineBreak(depth))))
	return parsed.Value, err
}

// appendItem appends value to container, an object or array that is inside depth
// containers, and returns the new node. An array ignores key.
func (d *document) appendItem(container *hujson.Value, depth int, key string, value any) (*hujson.Value, error) {
	built, err := d.buildValue(value, depth+1)
	if err != nil {
		return nil, err
	}
	// A comment after the last item stays beside that item.
	trailing := getTrailingExtra(container)
	comments, layout := splitExtra(*trailing)
	if len(listItems(container)) == 0 {
		layout = d.formatLineBreak(depth)
	}
	*trailing = hujson.Extra(layout)
	leading := hujson.Extra(comments + d.formatLineBreak(depth+1))
	switch c := container.Value.(type) {
	case *hujson.Object:
		member := hujson.ObjectMember{Name: hujson.Value{BeforeExtra: leading, Value: hujson.String(key)}, Value: hujson.Value{Value: built}}
		if d.newline != "" {
			member.Value.BeforeExtra = hujson.Extra(" ")
		}
		c.Members = append(c.Members, member)
	case *hujson.Array:
		c.Elements = append(c.Elements, hujson.Value{BeforeExtra: leading, Value: built})
	}
	items := listItems(container)
	return items[len(items)-1].value, nil
}

// deleteItem removes the item whose node is value from container, and retains the
// comments around it. It is the inverse of [document.appendItem].
func deleteItem(container, value *hujson.Value) {
	items := listItems(container)
	index := slices.IndexFunc(items, func(candidate item) bool { return candidate.value == value })
	isLast := index == len(items)-1
	following := getTrailingExtra(container)
	if !isLast {
		following = items[index+1].leading
	}
	retained, layout := splitExtra(*items[index].leading)
	followsOnSameLine := !bytes.HasPrefix(bytes.TrimPrefix(*following, []byte("\r")), []byte("\n"))
	inner := getColonComments(container, index) + string(value.AfterExtra)
	if retained != "" && (followsOnSameLine || strings.TrimSpace(inner) != "") {
		retained += layout // it ends a line comment
	}
	retained += inner
	if isLast && index > 0 {
		// An AfterExtra on the last item would be written with a trailing comma.
		previous := items[index-1].value
		retained = string(previous.AfterExtra) + retained
		previous.AfterExtra = nil
	}
	*following = append(hujson.Extra(retained), *following...)
	if len(items) == 1 && len(bytes.TrimSpace(*following)) == 0 {
		*following = nil
	}
	switch c := container.Value.(type) {
	case *hujson.Object:
		c.Members = slices.Delete(c.Members, index, index+1)
	case *hujson.Array:
		c.Elements = slices.Delete(c.Elements, index, index+1)
	}
}

// getColonComments returns the comments between the name and the value of the
// member at index, with their white space. An element of an array has none.
func getColonComments(container *hujson.Value, index int) string {
	object, isObject := container.Value.(*hujson.Object)
	if !isObject {
		return ""
	}
	member := &object.Members[index]
	extra := string(member.Name.AfterExtra) + string(member.Value.BeforeExtra)
	if strings.TrimSpace(extra) == "" {
		return ""
	}
	return extra
}

// isEmptyContainer reports whether an object or array has neither items nor comments.
func isEmptyContainer(container *hujson.Value) bool {
	return len(listItems(container)) == 0 && len(bytes.TrimSpace(*getTrailingExtra(container))) == 0
}
