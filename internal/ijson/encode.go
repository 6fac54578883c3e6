package ijson

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

const (
	messageCycle     = "the value contains itself or is nested too deeply; break the cycle or flatten it"
	messageMarshaler = "the value's marshaler failed or wrote bad JSON; fix it, or pass plain data"
	messagePanic     = "the value's marshaler panicked; fix it, or pass plain data"
	messageNumber    = "the json.Number is not a finite JSON number; send a string instead"
	messageType      = "JSON has no form for this Go type, such as a channel, a function or a map with odd keys; leave it out"
)

// Append appends the JSON text that encoding/json writes for v, without HTML
// escaping. It stops soon after the appended text exceeds limit bytes.
//
// It rejects what encoding/json rejects, and also invalid UTF-8, a marshaler
// that panics and nesting past [MaxDepth], with an [*Error] and dst at its
// original length. To locate an error it may call v's marshalers a second time.
// Raw JSON inside v can still hold duplicate keys or a number that overflows, so
// the result has yet to be checked.
func Append(dst []byte, v any, limit int) ([]byte, error) {
	// AppendString is faster than the library, but cannot stop at limit. An escape
	// takes at most 6 bytes, so this appends at most about 3*limit.
	if text, isString := v.(string); isString && len(text) <= limit/2 {
		output, valid := AppendString(dst, text)
		if valid && len(output)-len(dst) <= limit {
			return output, nil
		}
	}
	// Checking each value as it is written is several times slower, so that is
	// only for a value that may exceed a limit or has an error to locate.
	if isWithinLimits(v, limit) {
		output, err := marshal(dst, v, limit, false)
		if err == nil {
			return output, nil
		}
	}
	output, err := marshal(dst, v, limit, true)
	if err != nil {
		return dst, err
	}
	return output, nil
}

// TooLarge returns the error for a value whose text exceeds limit bytes.
func TooLarge(limit int) *Error {
	return &Error{Message: "the value is larger than " + strconv.Itoa(limit) +
		" bytes; send less, or raise the size limit"}
}

var encodingOptions = jsonv2.JoinOptions(
	json.DefaultOptionsV1(),
	jsontext.AllowInvalidUTF8(false),
	jsontext.EscapeForHTML(false),
	jsontext.EscapeForJS(false),
)

// A limitedEncoder runs encoding/json/v2 on one value at a time, with a size limit.
type limitedEncoder struct {
	encoder        jsontext.Encoder
	checker        valueChecker
	checkedOptions jsonv2.Options // encodingOptions, with checker
	object         any
	output         []byte
	limit          int
	remainingBytes int
}

var encoderPool = sync.Pool{New: func() any {
	e := new(limitedEncoder)
	e.checkedOptions = jsonv2.JoinOptions(encodingOptions, jsonv2.WithMarshalers(jsonv2.MarshalToFunc(e.checker.checkValue)))
	return e
}}

// marshal appends v to dst. Without checkEachValue, v must satisfy isWithinLimits.
func marshal(dst []byte, v any, limit int, checkEachValue bool) (output []byte, failure *Error) {
	e := encoderPool.Get().(*limitedEncoder)
	e.output, e.limit, e.remainingBytes = dst, limit, limit
	options := encodingOptions
	if checkEachValue {
		e.checker = valueChecker{limit: limit, remainingBytes: limit}
		options = e.checkedOptions
	}
	e.encoder.Reset(e, options)
	defer func() {
		if recovered := recover(); recovered != nil {
			failure = &Error{Message: messagePanic, Cause: convertPanic(recovered)}
		}
		if failure != nil {
			failure.Path = formatPath(getPendingPath(&e.encoder))
		}
	}()
	if _, isObject := v.(map[string]any); isObject {
		// The library writes a map without reflection only if it is in an interface.
		e.object = v
		v = &e.object
	}
	err := jsonv2.MarshalEncode(&e.encoder, v)
	if err != nil {
		return nil, convertEncodeError(err)
	}
	output = e.output
	e.output, e.object = nil, nil
	encoderPool.Put(e) // an encoder that stopped within a value is not reused
	return output, nil
}

// Write receives the library's output.
func (e *limitedEncoder) Write(text []byte) (int, error) {
	byteCount := len(text)
	if e.encoder.StackDepth() == 0 {
		text = text[:byteCount-1] // the newline that ends a stream's value
	}
	if len(text) > e.remainingBytes {
		return 0, TooLarge(e.limit)
	}
	e.remainingBytes -= len(text)
	e.output = append(e.output, text...)
	return byteCount, nil
}

func convertPanic(recovered any) error {
	switch recovered := recovered.(type) {
	case error:
		return recovered
	case string:
		return errors.New(recovered)
	default:
		return fmt.Errorf("panic with a %T", recovered)
	}
}

// convertEncodeError describes the library's error without its text, which may
// quote the value.
func convertEncodeError(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return &Error{Message: own.Message, Cause: own.Cause}
	}
	unsupported, isUnsupportedValue := errors.AsType[*json.UnsupportedValueError](err)
	_, isMarshalerError := errors.AsType[*json.MarshalerError](err)
	switch {
	case isUnsupportedValue && unsupported.Value.CanFloat():
		return &Error{Message: messageNotFinite, Cause: err}
	case strings.Contains(err.Error(), "invalid UTF-8"): // the library exports no error for this
		return &Error{Message: messageUTF8, Cause: err}
	case isMarshalerError:
		return &Error{Message: messageMarshaler, Cause: err}
	default:
		return &Error{Message: messageType, Cause: err}
	}
}
