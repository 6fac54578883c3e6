package gateway

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultListSize = 100
	maxListSize     = 1000

	// maxSearchDuration bounds one request's search of the audit log or the store.
	// The response then has a cursor, from which the next request continues.
	maxSearchDuration = 2 * time.Second
	// examinedPerRow bounds the work for the first page of a list without filters,
	// which the web page polls: this many entries or counters for each row.
	examinedPerRow = 20
)

var errUnknownCursor = newInvalidRequestError(`The cursor is not the "next" of an earlier page of this list with these filters.`)

// parseCount returns the query parameter name, from 1 to maxCount, or defaultCount if it is empty.
func parseCount(query url.Values, name string, defaultCount, maxCount int) (int, error) {
	if query.Get(name) == "" {
		return defaultCount, nil
	}
	count, err := strconv.Atoi(query.Get(name))
	if err != nil || count < 1 || count > maxCount {
		return 0, newInvalidRequestError(fmt.Sprintf("The parameter %q must be from 1 to %d.", name, maxCount))
	}
	return count, nil
}

// parseTime returns the query parameter name, or the zero time if it is empty.
func parseTime(query url.Values, name string) (time.Time, error) {
	if query.Get(name) == "" {
		return time.Time{}, nil
	}
	// The plus sign of an offset that was not percent-encoded arrives as a space.
	parsed, err := time.Parse(time.RFC3339, strings.ReplaceAll(query.Get(name), " ", "+"))
	if err != nil {
		return time.Time{}, newInvalidRequestError(fmt.Sprintf("The parameter %q must be a time such as 2026-01-31T12:00:00Z.", name))
	}
	return parsed, nil
}

// computeMaxExamined returns how many entries a request for rowCount rows may examine. It
// is 0, for no bound but maxSearchDuration, if query has a cursor or a filter.
func computeMaxExamined(query url.Values, rowCount int) int {
	for name := range query {
		if name != "limit" && query.Get(name) != "" {
			return 0
		}
	}
	return examinedPerRow * max(rowCount, defaultListSize)
}

// selectKeyPage returns the page of sortedKeys that query selects, and the cursor of the
// next page. A cursor encodes a key, so the caller must be permitted to see every key.
func selectKeyPage(sortedKeys []string, query url.Values, defaultSize int) (keys []string, next string, err error) {
	size, err := parseCount(query, "limit", defaultSize, maxListSize)
	if err != nil {
		return nil, "", err
	}
	firstKey, err := base64.RawURLEncoding.DecodeString(query.Get("cursor"))
	if err != nil {
		return nil, "", errUnknownCursor
	}
	start, _ := slices.BinarySearch(sortedKeys, string(firstKey))
	keys = sortedKeys[start:]
	if len(keys) <= size {
		return keys, "", nil
	}
	return keys[:size], base64.RawURLEncoding.EncodeToString([]byte(keys[size])), nil
}
