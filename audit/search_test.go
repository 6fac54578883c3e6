package audit

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var searchStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// getSearchTime returns the time of an entry of writeSearchLog. Two consecutive entries share one.
func getSearchTime(index int64) time.Time {
	return searchStart.Add(time.Duration(index/2) * time.Second)
}

// writeSearchLog writes the entries 1 to 900 in three files, which are larger than seekPrecision.
// Each has fields that resemble a position, and every hundredth follows a torn line.
func writeSearchLog(t *testing.T) string {
	path := tempLogPath(t)
	for first, name := range map[int64]string{1: formatRotatedName(path, 1), 301: formatRotatedName(path, 301), 601: path} {
		var text strings.Builder
		for n := first; n < first+300; n++ {
			frame, kind := fmt.Sprintf(`{"v":1,"n":%d,"time":%q`, n, getSearchTime(n).Format(time.RFC3339)), KindOutcome
			if n%100 == 0 {
				text.WriteString(frame[:int(n)/20%len(frame)] + "\n")
				kind = KindCrash
			}
			fmt.Fprintf(&text, `%s,"kind":%q,"agent":"Agent-%d-","tool":%q,"fields":{"n":9999,"time":"2999-01-01T00:00:00Z"},"prev":""}`+"\n", frame, kind, n, strings.Repeat("x", 200))
		}
		require.NoError(t, os.WriteFile(name, []byte(text.String()), 0o600))
	}
	return path
}

// searchIndexes returns the indexes of up to maxCount entries that q selects, and the next position.
func searchIndexes(t *testing.T, path string, q Query, maxCount int) (indexes []int64, next Position) {
	next, err := Search(t.Context(), path, q, func(e Entry) bool {
		if len(indexes) == maxCount {
			return false
		}
		indexes = append(indexes, e.Index)
		return true
	})
	require.NoError(t, err)
	return indexes, next
}

func TestSearchPagesHaveEveryEntryOnce(t *testing.T) {
	path := writeSearchLog(t)
	for _, q := range []Query{{}, {MaxExamined: 7}, {MaxDuration: time.Nanosecond}} {
		pageSize, expected := 13, int64(900)
		if q != (Query{}) {
			pageSize = 1000
		}
		for isFirst := true; isFirst || q.From.Index > 0; isFirst = false {
			var indexes []int64
			indexes, q.From = searchIndexes(t, path, q, pageSize)
			assert.Less(t, len(indexes), 300)
			for _, index := range indexes {
				require.Equal(t, expected, index)
				expected--
			}
		}
		assert.Zero(t, expected)
	}
}

func TestSearchSeeksToAPeriod(t *testing.T) {
	path := writeSearchLog(t)
	for first := int64(2); first < 900; first += 14 {
		q := Query{Filter: Filter{Since: getSearchTime(first), Until: getSearchTime(first + 2)}, MaxExamined: 5}
		indexes, next := searchIndexes(t, path, q, 100)
		assert.Equal(t, []int64{first + 1, first}, indexes)
		assert.Zero(t, next)
	}
}

func TestSearchSkipsEntriesWithoutTheHint(t *testing.T) {
	indexes, _ := searchIndexes(t, writeSearchLog(t), Query{Filter: Filter{Kind: KindOutcome}, Hint: "AGENT-42-"}, 100)
	assert.Equal(t, []int64{42}, indexes)
}

func TestSearchUsesTheTimeOfAPositionFromAnotherLog(t *testing.T) {
	path := writeSearchLog(t)
	for _, index := range []int64{7, 5000} {
		indexes, _ := searchIndexes(t, path, Query{From: Position{index, getSearchTime(450)}}, 3)
		assert.Equal(t, []int64{451, 450, 449}, indexes)
	}
}

func TestSearchEndsAtRemovedFiles(t *testing.T) {
	path := writeSearchLog(t)
	var oldest int64
	next, err := Search(t.Context(), path, Query{From: Position{700, getSearchTime(700)}}, func(e Entry) bool {
		if e.Index == 400 {
			require.NoError(t, os.Remove(formatRotatedName(path, 1)))
		}
		oldest = e.Index
		return true
	})
	require.NoError(t, err)
	assert.Zero(t, next)
	assert.EqualValues(t, 301, oldest)

	indexes, next := searchIndexes(t, path, Query{From: Position{50, getSearchTime(50)}}, 3)
	assert.Empty(t, indexes)
	assert.Zero(t, next)
}

func TestSearchReportsACorruptLine(t *testing.T) {
	path := writeSearchLog(t)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), `{"v":1,"n":850,`, "text\n"+`{"v":1,"n":850,`, 1)), 0o600))
	_, err = Search(t.Context(), path, Query{}, func(Entry) bool { return true })
	assert.ErrorContains(t, err, "the log is corrupt")
}
