package redisstore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/interlock/interlock/store"
)

const (
	maxScanCount    = 1000 // the largest COUNT of one SCAN, which blocks the server
	maxScansPerPage = 64
	maxExaminedKeys = 1000    // with the prefix, after which a page ends
	maxPendingSize  = 1 << 10 // bytes of keys in a cursor, unless one SCAN with COUNT 1 returns more
)

// A pageCursor is the state of a scan between pages. SCAN takes COUNT only as a
// hint, so the keys that did not fit in a page are carried over to the next.
type pageCursor struct {
	Position uint64   `json:"position"` // SCAN's own cursor
	Finished bool     `json:"finished"` // SCAN has visited every key
	Pending  []string `json:"pending"`  // selected and not yet returned, as the server names them
}

// ScanPage implements [store.PageScanner].
func (s *redisStore) ScanPage(ctx context.Context, r store.PageRequest) (store.Page, error) {
	page, err := s.scanPage(ctx, r)
	if err != nil {
		return store.Page{}, s.wrapError(err)
	}
	return page, nil
}

func (s *redisStore) scanPage(ctx context.Context, r store.PageRequest) (page store.Page, err error) {
	var cursor pageCursor
	if r.Cursor != "" {
		if err := json.Unmarshal([]byte(r.Cursor), &cursor); err != nil {
			return page, fmt.Errorf("PageRequest.Cursor is not from this store: %w", err)
		}
	}
	node, err := s.getVerifiedNode(ctx)
	if err != nil {
		return page, err
	}
	page.ExaminedCount, err = cursor.collectKeys(ctx, node, r)
	if err != nil {
		return page, err
	}
	keyCount := min(len(cursor.Pending), r.MaxEntries)
	page.Entries, err = readEntries(ctx, node, cursor.Pending[:keyCount])
	cursor.Pending = cursor.Pending[keyCount:]
	if err != nil || cursor.Finished && len(cursor.Pending) == 0 {
		return page, err
	}
	next, err := json.Marshal(cursor)
	page.Next = string(next)
	return page, err
}

// collectKeys advances c until c.Pending fills a page or the bounds on one page's work
// are reached. It fits each COUNT to the share of keys that the last SCAN selected.
func (c *pageCursor) collectKeys(ctx context.Context, node redis.UniversalClient, r store.PageRequest) (examinedCount int, err error) {
	isSkipped := func(key string) bool { return isMetadataKey(key) || !r.Selects(strings.TrimPrefix(key, prefix)) }
	count := min(r.MaxEntries, maxScanCount)
	for range maxScansPerPage {
		if c.Finished || len(c.Pending) >= r.MaxEntries || examinedCount >= maxExaminedKeys {
			break
		}
		keys, position, err := node.Scan(ctx, c.Position, formatPattern(r.Prefix), int64(count)).Result()
		if err != nil {
			return 0, err
		}
		foundCount := len(keys)
		keys = slices.DeleteFunc(keys, isSkipped)
		remainingCount := r.MaxEntries - len(c.Pending)
		surplus := keys[min(len(keys), remainingCount):]
		if count > 1 && len(strings.Join(surplus, "")) > maxPendingSize {
			count = max(1, count/4)
			continue
		}
		examinedCount += foundCount
		c.Pending = append(c.Pending, keys...)
		c.Position, c.Finished = position, position == 0
		selectionCount := scaleCount(count, len(keys), remainingCount-len(keys))
		examinationCount := scaleCount(count, foundCount, maxExaminedKeys-examinedCount)
		count = max(1, min(selectionCount, examinationCount, 4*count, maxScanCount))
	}
	slices.Sort(c.Pending)
	c.Pending = slices.Compact(c.Pending) // SCAN may repeat a key
	return examinedCount, nil
}

// scaleCount returns the COUNT that should yield targetKeys, given that count yielded actualKeys.
func scaleCount(count, actualKeys, targetKeys int) int {
	if actualKeys == 0 {
		return maxScanCount
	}
	return count * min(targetKeys, maxScanCount) / actualKeys
}
