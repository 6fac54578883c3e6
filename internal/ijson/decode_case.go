package ijson

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"reflect"
	"slices"
	"strconv"
	"sync"
)

var caseCheckerPool = sync.Pool{New: func() any { return new(caseChecker) }}

// A caseChecker walks JSON text beside the Go value that it will fill.
type caseChecker struct {
	dec jsontext.Decoder
	in  bytes.Buffer
}

// checkKeyCase rejects a key in data that encoding/json would match to a field
// of dst in spite of its case. It leaves other errors to the decoder.
func checkKeyCase(data []byte, dst reflect.Value) *Error {
	if !mayHoldStruct(dst) {
		return nil
	}
	c := caseCheckerPool.Get().(*caseChecker)
	c.in = *bytes.NewBuffer(data)
	c.dec.Reset(&c.in, checkedText)
	err := c.checkValue(dst)
	c.in = bytes.Buffer{}
	c.dec.Reset(&c.in)
	caseCheckerPool.Put(c)
	keyErr, _ := err.(*Error) //nolint:errorlint // never wrapped
	return keyErr
}

// resolveDecodeTarget follows v to where a JSON value would be stored: through
// pointers, nil or not, and through interfaces that hold a pointer.
func resolveDecodeTarget(v reflect.Value) reflect.Value {
	for range maxIndirections {
		switch {
		case v.Kind() == reflect.Pointer && v.IsNil():
			v = reflect.Zero(v.Type().Elem())
		case v.Kind() == reflect.Pointer,
			v.Kind() == reflect.Interface && v.Elem().Kind() == reflect.Pointer && !v.Elem().IsNil():
			v = v.Elem()
		default:
			return v
		}
	}
	return v
}

// mayHoldStruct is false for types such as any and map[string]string.
func mayHoldStruct(v reflect.Value) bool {
	v = resolveDecodeTarget(v)
	if v.Kind() == reflect.Map {
		v = resolveDecodeTarget(reflect.Zero(v.Type().Elem()))
	}
	kind := v.Kind()
	return kind == reflect.Struct || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map
}

// checkValue checks the next JSON value, which would be stored in v.
func (c *caseChecker) checkValue(v reflect.Value) error {
	next := c.dec.PeekKind()
	if next != '{' && next != '[' {
		return c.dec.SkipValue()
	}
	v = resolveDecodeTarget(v)
	switch {
	case next == '{' && v.Kind() == reflect.Struct:
		fields := getStructFields(v.Type())
		var seen []string
		return c.readItems(func(int) error { return c.checkMember(v, fields, &seen) })
	case next == '{' && v.Kind() == reflect.Map:
		element := reflect.Zero(v.Type().Elem())
		return c.readItems(func(int) error { return cmp.Or(c.dec.SkipValue(), c.checkValue(element)) })
	case next == '[' && (v.Kind() == reflect.Slice || v.Kind() == reflect.Array):
		element := reflect.Zero(v.Type().Elem())
		return c.readItems(func(i int) error {
			if i < v.Len() {
				return c.checkValue(v.Index(i))
			}
			return c.checkValue(element)
		})
	default:
		_, err := c.dec.ReadValue()
		return err
	}
}

// readItems reads an array or an object, calling read for each element or member.
func (c *caseChecker) readItems(read func(i int) error) error {
	_, err := c.dec.ReadToken()
	for i := 0; err == nil; i++ {
		if next := c.dec.PeekKind(); next == '}' || next == ']' {
			_, err = c.dec.ReadToken()
			break
		}
		err = read(i)
	}
	return err
}

// checkMember checks one member of the object that fills the struct v. seen holds
// the fields with an advisory name that earlier members have matched.
func (c *caseChecker) checkMember(v reflect.Value, fields *structFields, seen *[]string) error {
	quoted, err := c.dec.ReadValue()
	if err != nil {
		return err
	}
	key := []byte(quoted[1 : len(quoted)-1])
	if bytes.IndexByte(key, '\\') >= 0 {
		key, err = jsontext.AppendUnquote(nil, quoted)
		if err != nil {
			return err
		}
	}
	field, exact := fields.lookup(key)
	switch {
	case field == nil && fields.fallbackElement != nil:
		return c.checkValue(reflect.Zero(fields.fallbackElement))
	case field == nil:
		return c.dec.SkipValue()
	case field.advisory && slices.Contains(*seen, field.name):
		return c.newKeyError("the key differs from an earlier key only by case; keep one")
	case field.advisory:
		*seen = append(*seen, field.name)
		return c.dec.SkipValue()
	case !exact:
		return c.newKeyError("the key differs from a field's name only by case; spell it " + strconv.Quote(field.name))
	}
	target, err := v.FieldByIndexErr(field.index)
	if err != nil { // behind a nil embedded pointer
		target = reflect.Zero(field.typ)
	}
	return c.checkValue(target)
}

// newKeyError returns an error for the key that was just read.
func (c *caseChecker) newKeyError(message string) *Error {
	return &Error{Path: formatPath(getPendingPath(&c.dec)), Message: message}
}
