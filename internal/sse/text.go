package sse

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"unsafe"
)

// A TextEvent is an event or comment of a stream that is in memory. Its strings
// are substrings of the stream where possible.
type TextEvent struct {
	// Name is the value of the last event field.
	Name string
	// Data is the data lines, joined by line feeds.
	Data string
	// Raw is the event's text as received.
	Raw string
	// Unterminated is [Event.Unterminated].
	Unterminated bool
}

// Normalize returns stream without a byte-order mark and with a line feed for
// each bare carriage return, so that every client splits it as the standard does.
func Normalize(stream string) string {
	for strings.HasPrefix(stream, byteOrderMark) {
		stream = stream[len(byteOrderMark):]
	}
	if strings.Count(stream, "\r") == strings.Count(stream, "\r\n") {
		return stream
	}
	return strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(stream)
}

// Split yields the events of a complete stream. Their Raw texts add up to
// stream. A last line without a line ending counts, because some clients read
// it. The only error is ErrFieldsTooLong, which ends the sequence.
func Split(stream string) iter.Seq2[TextEvent, error] {
	return func(yield func(TextEvent, error) bool) {
		terminated := stream
		if !strings.HasSuffix(stream, "\n") {
			terminated += "\n"
		}
		reader := Reader{unread: toReadOnlyBytes(terminated), sourceErr: io.EOF}
		var event Event
		var data dataCollector
		for start := 0; start < len(stream); {
			event = Event{before: event.before[:0], after: event.after[:0]}
			data = dataCollector{}
			err := reader.readInto(&event, &data)
			if err != nil && !errors.Is(err, io.EOF) {
				yield(TextEvent{}, err)
				return
			}
			end := len(terminated) - len(reader.unread)
			raw := stream[start:min(end, len(stream))]
			textEvent := TextEvent{
				Name:         findSubstring(raw, event.findName()),
				Data:         data.getText(),
				Raw:          raw,
				Unterminated: event.Unterminated,
			}
			if !yield(textEvent, nil) {
				return
			}
			start = end
		}
	}
}

// A dataCollector joins the data lines of one event. It retains what is written
// to it, so the Reader's input must be immutable, as it is in Split.
type dataCollector struct{ text []byte }

// Write copies nothing for the first write, which is all that most events have.
func (c *dataCollector) Write(p []byte) (int, error) {
	if len(c.text) == 0 {
		c.text = slices.Clip(p) // so that append never writes to the stream
	} else {
		c.text = append(c.text, p...)
	}
	return len(p), nil
}

// getText returns the data without a copy. Later writes do not change it.
func (c *dataCollector) getText() string {
	return unsafe.String(unsafe.SliceData(c.text), len(c.text)) //nolint:gosec // the bytes are never modified
}

// ReplaceData writes the event whose [TextEvent.Raw] is raw to w, as [Event.Write] does.
func ReplaceData(w io.Writer, raw, data string) error {
	reader := Reader{unread: []byte(raw + "\n"), sourceErr: io.EOF, started: true}
	event, err := reader.ReadEvent(io.Discard)
	if err != nil {
		return err
	}
	return event.Write(w, data)
}

// findName returns the value of the last event field.
func (e *Event) findName() (name []byte) {
	for _, lines := range [...][]byte{e.before, e.after} {
		for line := range bytes.Lines(lines) {
			field, value, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte(":"))
			if string(field) == "event" {
				name = bytes.TrimPrefix(value, []byte(" "))
			}
		}
	}
	return name
}

// findSubstring returns value as a string. It avoids the copy in the usual
// case, where value ends the first line of raw.
func findSubstring(raw string, value []byte) string {
	firstLine, _, _ := strings.Cut(raw, "\n")
	firstLine = strings.TrimSuffix(firstLine, "\r")
	suffix := firstLine[max(len(firstLine)-len(value), 0):]
	if suffix == string(value) {
		return suffix
	}
	return string(value)
}
