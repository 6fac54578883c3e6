package ijson

import (
	"encoding"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"reflect"
)

// maxIndirections bounds a chain of pointers and interfaces, because one that
// leads back to itself never deepens the text.
const maxIndirections = 1000

// minMemberBytes lets an oversized map be rejected before it is sorted.
const minMemberBytes = len(`"":,`)

// A valueChecker enforces the size and depth limits on each value before the
// library copies or sorts it.
type valueChecker struct {
	limit          int
	remainingBytes int // an upper bound, once every value seen is written
	indirections   int // the length of the chain being followed
}

// checkValue is a marshal function that receives a pointer to each value. It
// returns [errors.ErrUnsupported] to let the library write the value.
func (c *valueChecker) checkValue(encoder *jsontext.Encoder, pointer any) error {
	chainLength := c.indirections
	c.indirections = 0
	switch pointer := pointer.(type) {
	case *json.RawMessage:
		c.remainingBytes -= len(*pointer)
	case *json.Number:
		c.remainingBytes -= len(*pointer)
		if c.remainingBytes >= 0 && !isKeyNext(encoder) {
			return writeStandardNumber(encoder, *pointer)
		}
	case json.Marshaler, encoding.TextMarshaler:
	default:
		switch v := reflect.ValueOf(pointer).Elem(); v.Kind() {
		case reflect.String, reflect.Slice:
			c.remainingBytes -= v.Len()
		case reflect.Map:
			c.remainingBytes -= v.Len() * minMemberBytes
		case reflect.Pointer, reflect.Interface:
			target := v.Elem()
			if v.Kind() == reflect.Interface && target.Kind() == reflect.Pointer && target.IsNil() {
				return encoder.WriteToken(jsontext.Null) // the library panics on this in a json.Marshaler field
			}
			if target.IsValid() {
				c.indirections = chainLength + 1
			}
		default:
		}
	}
	switch {
	case c.indirections > maxIndirections, encoder.StackDepth() > MaxDepth:
		return &Error{Message: messageCycle}
	case c.remainingBytes < 0:
		return TooLarge(c.limit)
	default:
		return errors.ErrUnsupported
	}
}

// writeStandardNumber writes number, with a specific error if it is invalid.
func writeStandardNumber(encoder *jsontext.Encoder, number json.Number) error {
	err := number.MarshalJSONTo(encoder)
	_, isTooLarge := errors.AsType[*Error](err)
	if err == nil || isTooLarge {
		return err
	}
	return &Error{Message: messageNumber, Cause: err}
}
