package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A PageRequest selects the entries of one [Page].
type PageRequest struct {
	Prefix string
	// Cursor is [Page.Next] of the previous page with the same Prefix, or empty for the first.
	Cursor string
	// Match, if set, selects among the keys with Prefix. It must not block or use the store.
	Match      func(key string) bool
	MaxEntries int // at least 1
}

// Selects reports whether r.Match selects key.
func (r PageRequest) Selects(key string) bool { return r.Match == nil || r.Match(key) }

// A Page is a part of a scan. It may be short or empty although more follow.
type Page struct {
	Entries []Entry
	Next    string // the cursor of the next page; empty after the last
	// ExaminedCount is how many keys with the prefix were examined, selected or not.
	ExaminedCount int
}

// A PageScanner is a [Store] that reads a page in a time that does not depend on
// how many keys it has. Implementing it is optional; see [ScanPage].
type PageScanner interface {
	ScanPage(ctx context.Context, r PageRequest) (Page, error)
}

// ScanPage returns a page of the entries that r selects. The pages of a scan have
// every entry that exists throughout it, in no order, and may repeat one. A cursor
// is valid in any process that shares s, and may contain keys that r does not select.
//
// If s is not a [PageScanner], each page takes one complete [Store.Scan] of r.Prefix.
func ScanPage(ctx context.Context, s Store, r PageRequest) (Page, error) {
	if r.MaxEntries < 1 {
		return Page{}, fmt.Errorf("store: PageRequest.MaxEntries is %d, but must be at least 1", r.MaxEntries)
	}
	if scanner, ok := s.(PageScanner); ok {
		return scanner.ScanPage(ctx, r)
	}
	return selectPage(ctx, s, r)
}

// selectPage returns the entries with the lowest keys from r.Cursor on. It holds
// at most two pages in memory.
func selectPage(ctx context.Context, s Store, r PageRequest) (Page, error) {
	var page Page
	truncate := func() {
		slices.SortFunc(page.Entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
		if len(page.Entries) > r.MaxEntries {
			page.Next = page.Entries[r.MaxEntries].Key
			page.Entries = page.Entries[:r.MaxEntries]
		}
	}
	for e, err := range s.Scan(ctx, r.Prefix) {
		if err != nil {
			return Page{}, err
		}
		page.ExaminedCount++
		isPastPage := page.Next != "" && e.Key >= page.Next
		if e.Key < r.Cursor || isPastPage || !r.Selects(e.Key) {
			continue
		}
		page.Entries = append(page.Entries, e)
		if len(page.Entries)/2 >= r.MaxEntries {
			truncate()
		}
	}
	truncate()
	return page, nil
}
