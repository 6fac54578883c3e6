package audit

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/internal/ijson"
)

// Read yields the entries of the log at path that match f, oldest first and
// across rotated files, in constant memory. Writers may append and rotate
// meanwhile. Torn lines are skipped; any other error ends the sequence.
// Read does not check the chain: [Verify] does.
func Read(ctx context.Context, path string, f Filter) iter.Seq2[Entry, error] {
	return filterEntries(parseEntries(readLines(ctx, path)), f)
}

// Last returns the newest n entries that match f, oldest first. It reads
// backwards, and no further than it must.
func Last(ctx context.Context, path string, n int, f Filter) ([]Entry, error) {
	if n <= 0 {
		return nil, nil
	}
	var entries []Entry
	for e, err := range filterEntries(parseEntriesBackward(readLinesBackward(ctx, path)), f) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
		if len(entries) == n {
			break
		}
	}
	slices.Reverse(entries)
	return entries, nil
}

// Follow yields the entries that match f and come after the one numbered after:
// first those that are there, then the rest as they are written. [Last] gives
// the number to go on from; 0 is the start. The log need not exist yet. When
// ctx ends, so does the sequence, with ctx's error.
func Follow(ctx context.Context, path string, after int64, f Filter) iter.Seq2[Entry, error] {
	return filterEntries(parseEntries(followLines(ctx, path, after)), f)
}

// filterEntries yields the entries that match filter, for the caller to retain.
func filterEntries(entries iter.Seq2[*parsedEntry, error], filter Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for parsed, err := range selectEntries(entries, filter) {
			if err != nil {
				yield(Entry{}, err)
				return
			}
			if !yield(parsed.detach(), nil) {
				return
			}
		}
	}
}

// selectEntries yields the entries that match filter, decoded. An error ends the sequence.
func selectEntries(entries iter.Seq2[*parsedEntry, error], filter Filter) iter.Seq2[*parsedEntry, error] {
	return func(yield func(*parsedEntry, error) bool) {
		f, err := filter.normalize()
		if err != nil {
			yield(nil, err)
			return
		}
		for parsed, err := range entries {
			if err == nil {
				if !f.matchesParsed(parsed) {
					continue
				}
				_, err = parsed.borrow()
			}
			if !yield(parsed, err) || err != nil {
				return
			}
		}
	}
}

// restoreSession sets the fields of a decoded record r that are stored beside
// it, if its wire form lacks them.
func restoreSession(r *interlock.Record, sessionID string, sequence int64, nonce string) {
	if r.Spec == interlock.Spec08 {
		r.SessionID, r.Sequence, r.Nonce = sessionID, sequence, nonce
	}
}

// A storedLine is a line of a log that is not blank.
type storedLine struct {
	text   string
	file   string
	offset int64
}

// trimLine drops what an editor may have added to a line.
func trimLine(text string) string {
	return strings.TrimSpace(ijson.TrimBOM(text))
}

// entry returns "" for a line that is truncated or garbled.
func (l storedLine) entry() (rawEntry, error) {
	if l.text[0] == '{' && !gjson.Valid(l.text) || l.text[0] == 0 { // a power cut can leave zeros
		return "", nil
	}
	switch version := gjson.Get(l.text, "v").Int(); {
	case version > Version:
		return "", fmt.Errorf("audit: %s has an entry of version %d, and this program reads up to %d; upgrade it", l.file, version, Version)
	case version < 1 || l.text[0] != '{':
		return "", nil
	}
	return rawEntry(l.text), nil
}

func (l storedLine) newCorruptError() error {
	return fmt.Errorf("audit: %s: the line at byte %d is not an entry; the log is corrupt, or this is no audit log in UTF-8", l.file, l.offset)
}

// mayBeTorn reports whether a crash could have left l at the end of a log.
func (l storedLine) mayBeTorn() bool {
	return l.text[0] == 0 || l.text[0] == '{' && !gjson.Valid(l.text)
}

// explainsTornLines reports whether torn lines may precede r.
func (r rawEntry) explainsTornLines() bool {
	kind := r.kind()
	return kind == KindCrash || kind == KindResume
}

// parseEntries drops torn lines: those that a crash or resume entry follows, and those
// at the very end, which no writer has marked yet.
func parseEntries(lines iter.Seq2[storedLine, error]) iter.Seq2[*parsedEntry, error] {
	return func(yield func(*parsedEntry, error) bool) {
		var parsed parsedEntry
		var corruptErr error
		torn := true
		for l, err := range lines {
			if err == nil {
				err = parsed.parse(l)
			}
			switch {
			case err != nil:
			case parsed.raw == "":
				torn = torn && l.mayBeTorn()
				if corruptErr == nil {
					corruptErr = l.newCorruptError()
				}
				continue
			case corruptErr != nil && !parsed.raw.explainsTornLines():
				err = corruptErr
			}
			corruptErr, torn = nil, true
			if !yield(&parsed, err) || err != nil {
				return
			}
		}
		if !torn {
			yield(nil, corruptErr)
		}
	}
}

// parseEntriesBackward is parseEntries for lines that come newest first.
func parseEntriesBackward(lines iter.Seq2[storedLine, error]) iter.Seq2[*parsedEntry, error] {
	return func(yield func(*parsedEntry, error) bool) {
		var parsed parsedEntry
		var later rawEntry
		for l, err := range lines {
			if err == nil {
				err = parsed.parse(l)
			}
			if err == nil && parsed.raw == "" {
				if later.explainsTornLines() || later == "" && l.mayBeTorn() {
					continue
				}
				err = l.newCorruptError()
			}
			later = parsed.raw
			if !yield(&parsed, err) || err != nil {
				return
			}
		}
	}
}
