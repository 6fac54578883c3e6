package declaration

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/lazyregexp"
)

const (
	maxDocumentSize = 1 << 20
	maxDepth        = 32
	maxSafeInteger  = 1<<53 - 1
	// maxPointerBytes bounds the pointers to unsafe integers, which repeat their ancestors' names.
	maxPointerBytes = 4 * maxDocumentSize
)

// readFile is the step of [ErrUnreadable].
func readFile(path string) ([]byte, error) {
	text, err := readRegularFile(path)
	if err != nil {
		rejection := newError(ErrUnreadable, "", err.Error())
		rejection.cause = err
		return nil, rejection
	}
	if detail := describeInvalidText(text); detail != "" {
		return nil, newError(ErrUnreadable, "", path+": "+detail)
	}
	return text, nil
}

// readRegularFile reads at most one byte more than maxDocumentSize.
func readRegularFile(path string) ([]byte, error) {
	info, err := os.Stat(path) // before Open, which blocks on a pipe
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxDocumentSize+1))
}

// describeInvalidText returns why the size or the encoding of text is invalid, or "".
func describeInvalidText(text []byte) string {
	switch {
	case len(text) > maxDocumentSize:
		return "the document is larger than 1 MiB"
	case bytes.HasPrefix(text, []byte("\xef\xbb\xbf")):
		return "the document starts with a byte-order mark; save it as UTF-8 without one"
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")):
		return "the document starts with a UTF-16 byte-order mark; save it as UTF-8 without one"
	case !utf8.Valid(text):
		return "the document is not valid UTF-8; save it as UTF-8"
	}
	return ""
}

// encodeValue serializes a document that was built in code.
func encodeValue(value any) ([]byte, error) {
	text, err := jsonv2.Marshal(value, jsonv2.Deterministic(true))
	if err != nil { // whose text may quote config
		return nil, newError(ErrMalformed, "", "the value cannot be encoded as JSON; it has a non-finite number, invalid UTF-8, a cycle or an unsupported type")
	}
	return text, nil
}

// parseDocument is the step of [ErrMalformed]. Numbers in root have the type
// [json.Number]. unsafeIntegers belong to the later step of [ErrInvalidField].
func parseDocument(text []byte) (root map[string]any, unsafeIntegers findings, err error) {
	if detail := describeInvalidText(text); detail != "" {
		return nil, nil, newError(ErrMalformed, "", detail)
	}
	unsafeIntegers, err = scanTokens(text)
	if err != nil {
		return nil, nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&root) != nil || root == nil {
		return nil, nil, newError(ErrMalformed, "", "the document must be a JSON object")
	}
	return root, unsafeIntegers, nil
}

// scanTokens checks that text is one JSON value within maxDepth and without duplicate keys.
func scanTokens(text []byte) (unsafeIntegers findings, err error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(text))
	pointerBytes := 0
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, newSyntaxError(text, err)
		}
		if decoder.StackDepth() > maxDepth {
			return nil, newMalformedError(decoder.StackPointer(), "the document nests more than 32 levels")
		}
		if token.Kind() == '0' {
			literal := token.String()
			_, rangeErr := strconv.ParseFloat(literal, 64)
			switch {
			case strings.ContainsAny(literal, ".eE") && rangeErr != nil:
				return nil, newMalformedError(decoder.StackPointer(), "the number is not finite as a double")
			case isUnsafeInteger(literal) && pointerBytes < maxPointerBytes:
				pointer := string(decoder.StackPointer())
				pointerBytes += len(pointer)
				unsafeIntegers.addf(pointer, "the magnitude of an integer must be at most 2^53-1; write it as a string")
			}
		}
		if decoder.StackDepth() == 0 {
			break
		}
	}
	rest := bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n")
	if len(rest) > 0 {
		return nil, newError(ErrMalformed, "", "text follows the JSON value at "+formatPosition(text, len(text)-len(rest)))
	}
	return unsafeIntegers, nil
}

func isUnsafeInteger(literal string) bool {
	if strings.ContainsAny(literal, ".eE") {
		return false
	}
	magnitude, err := strconv.ParseUint(strings.TrimPrefix(literal, "-"), 10, 64)
	return err != nil || magnitude > maxSafeInteger
}

// newSyntaxError converts the decoder's error, whose text may quote config.
func newSyntaxError(text []byte, err error) error {
	syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return newError(ErrMalformed, "", "the document is empty")
	}
	offset := min(int(syntaxErr.ByteOffset), len(text))
	position := formatPosition(text, offset)
	detail := "invalid JSON at " + position
	switch rest := text[offset:]; {
	case errors.Is(err, jsontext.ErrDuplicateName):
		detail = "duplicate key at " + position
	case errors.Is(err, io.ErrUnexpectedEOF):
		detail = "the document is truncated at " + position
	case bytes.IndexByte(text, 0) >= 0:
		detail += "; the document has NUL bytes, as UTF-16 does; save it as UTF-8"
	case bytes.HasPrefix(rest, []byte("/")), bytes.HasPrefix(rest, []byte("#")):
		detail += "; JSON has no comments"
	case bytes.HasPrefix(rest, []byte("```")):
		detail += "; remove the Markdown fence"
	case bytes.HasPrefix(rest, []byte(",")):
		detail += "; remove the extra comma"
	}
	return newMalformedError(syntaxErr.JSONPointer, detail)
}

var configPointerPattern = lazyregexp.New(`^/bindings/[0-9]+/config`)

// newMalformedError truncates a pointer into config, whose keys may be secret.
func newMalformedError(pointer jsontext.Pointer, detail string) error {
	if prefix := configPointerPattern().FindString(string(pointer)); prefix != "" {
		return newError(ErrMalformed, prefix, detail)
	}
	return newError(ErrMalformed, string(pointer), detail)
}

func formatPosition(text []byte, offset int) string {
	before := text[:offset]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return fmt.Sprintf("line %d, column %d", 1+bytes.Count(before, []byte("\n")), 1+utf8.RuneCount(before[lineStart:]))
}

// selectSpec is the steps of [ErrVersionUnsupported] and [ErrSpecUnsupported].
// A document that does not name 0.8 follows the rules of 0.1 if it names 0.1 or
// has the member "declaration".
func selectSpec(root map[string]any) (interlock.Spec, error) {
	spec, hasSpec := root["spec"]
	version, hasVersion := root["declaration"]
	namesSpec01 := spec == string(interlock.Spec01) || spec == "agent-hooks/0.0" // 0.1 accepts lower minors
	switch {
	case spec == string(interlock.Spec08):
		return interlock.Spec08, nil
	case version != Version && (hasVersion || namesSpec01):
		rejection := newError(ErrVersionUnsupported, "/declaration", fmt.Sprintf("expected one of %q", GetSupportedVersions()))
		rejection.Accepted = GetSupportedVersions()
		return "", rejection
	case namesSpec01, hasVersion && !hasSpec:
		return interlock.Spec01, nil
	}
	accepted := []string{string(interlock.Spec01), string(interlock.Spec08)}
	rejection := newError(ErrSpecUnsupported, "/spec", fmt.Sprintf("expected one of %q", accepted))
	rejection.Accepted = accepted
	return "", rejection
}
