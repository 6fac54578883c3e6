package ijson

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"reflect"
	"strings"
)

var (
	// checkedText disables the check for duplicate keys.
	checkedText = jsontext.AllowDuplicateNames(true)

	// legacyDecoding is encoding/json's. An UnmarshalJSONFrom method inherits
	// these options, so it stores what it stores under encoding/json.
	legacyDecoding = json.DefaultOptionsV1()

	// fastDecoding takes the library's fast paths and locates every error, but
	// also rejects struct types with invalid tags that encoding/json ignores.
	fastDecoding = jsonv2.JoinOptions(
		legacyDecoding,
		json.ReportErrorsWithLegacySemantics(false),
		jsontext.AllowDuplicateNames(false),
		jsontext.AllowInvalidUTF8(false),
	)
)

// Decode is encoding/json's Unmarshal on checked text, except that it rejects
// a key that differs from a struct field's name only by case, before it stores
// anything. Its errors are of type [*Error].
func Decode(text string, dst any) error {
	target := reflect.ValueOf(dst)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return &Error{Message: "there is nowhere to decode to; pass a pointer that is not nil"}
	}
	data := []byte(text) // a copy, as an Unmarshaler may write to it
	if err := checkKeyCase(data, target); err != nil {
		return err
	}
	fastErr := jsonv2.Unmarshal(data, dst, fastDecoding)
	if fastErr == nil {
		return nil
	}
	err := jsonv2.Unmarshal([]byte(text), dst, legacyDecoding)
	if err == nil {
		return nil
	}
	return locateTypeError(text, dst, err, fastErr)
}

// locateTypeError describes cause, the error that decoding text into dst gave
// under legacyDecoding. fastErr is the error under fastDecoding.
func locateTypeError(text string, dst any, cause, fastErr error) *Error {
	// An UnmarshalJSON method sees only its own value, so the offset in its
	// error is not an offset in text. Decode again to find that value.
	var methodErr *Error
	callMethod := jsonv2.UnmarshalFromFunc(func(dec *jsontext.Decoder, target json.Unmarshaler) error {
		if _, streams := target.(jsonv2.UnmarshalerFrom); streams || isKeyNext(dec) {
			return errors.ErrUnsupported
		}
		path := getPendingPath(dec)
		value, err := dec.ReadValue()
		if err == nil && methodErr == nil && target.UnmarshalJSON(value) != nil {
			methodErr = newTypeError(formatPath(path), reflect.TypeOf(target).Elem(), cause)
		}
		return err
	})
	err := jsonv2.Unmarshal([]byte(text), dst, legacyDecoding, jsonv2.WithUnmarshalers(callMethod))
	if methodErr != nil {
		return methodErr
	}
	mismatch, ok := err.(*json.UnmarshalTypeError) //nolint:errorlint // a wrapped one is about other text
	if ok && mismatch.Type != nil && mismatch.Offset > 0 {
		return newTypeError(getPathAtOffset(text, mismatch.Offset), mismatch.Type, cause)
	}
	if located, ok := errors.AsType[*jsonv2.SemanticError](fastErr); ok && located.GoType != nil {
		return newTypeError(getPathAtOffset(text, located.ByteOffset+1), located.GoType, cause)
	}
	return newTypeError("", reflect.TypeOf(dst).Elem(), cause)
}

func newTypeError(path string, expected reflect.Type, cause error) *Error {
	name := expected.String()
	if strings.Contains(name, "struct {") {
		name = expected.Kind().String()
	}
	return &Error{Path: path, Message: "the value does not fit the Go type " + name + "; send one that does", Cause: cause}
}

// DecodeWhole is Decode for a value of which nothing may be lost. It rejects a
// key that no field takes, an array of another length, and null for a type that
// has no nil. If a double would round any number in text, it stores numbers in
// interfaces as json.Number.
func DecodeWhole(text string, dst any) error {
	// Decode has the better messages.
	if err := Decode(text, reflect.New(reflect.TypeOf(dst).Elem()).Interface()); err != nil {
		return err
	}
	_, portable, _ := AppendCanonical(nil, text, Exact)
	lossless := jsonv2.UnmarshalFromFunc(func(dec *jsontext.Decoder, dst any) error {
		if target, ok := dst.(*any); ok && !portable && dec.PeekKind() == '0' {
			number, err := dec.ReadValue()
			*target = json.Number(number)
			return err
		}
		if dec.PeekKind() == 'n' && !decodesNull(dst) {
			switch reflect.TypeOf(dst).Elem().Kind() {
			case reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice:
			default:
				return errors.New("null")
			}
		}
		return errors.ErrUnsupported
	})
	err := jsonv2.Unmarshal([]byte(text), dst, legacyDecoding, jsonv2.RejectUnknownMembers(true),
		json.UnmarshalArrayFromAnyLength(false), jsonv2.WithUnmarshalers(lossless))
	if err != nil {
		return &Error{Message: "holds a key, a null or an array element that the Go type has no place for; leave it out", Cause: err}
	}
	return nil
}

// decodesNull reports whether pointer's type has a method that interprets
// null. The method of json.Number drops it.
func decodesNull(pointer any) bool {
	_, isNumber := pointer.(*json.Number)
	return !isNumber && HasUnmarshaler(reflect.TypeOf(pointer).Elem())
}

// getPathAtOffset is the path of the first token that ends at or after offset.
func getPathAtOffset(text string, offset int64) string {
	dec := jsontext.NewDecoder(strings.NewReader(text), checkedText)
	for dec.InputOffset() < offset {
		if _, err := dec.ReadToken(); err != nil {
			break
		}
	}
	var path []segment
	for key := range dec.StackPointer().Tokens() {
		if kind, count := dec.StackIndex(len(path) + 1); kind == '[' {
			path = append(path, indexSegment(int(count-1)))
		} else {
			path = append(path, keySegment(key))
		}
	}
	return formatPath(path)
}
