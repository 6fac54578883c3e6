package audit

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCSVLineAgreesWithEncodingCSV(t *testing.T) {
	characters := []string{"", "é", "＝", "\u00a0", "\u3000"}
	for c := range 256 {
		characters = append(characters, string([]byte{byte(c)}))
	}
	for _, c := range characters {
		cells := []string{c, c + ".", "a" + c, c + "=1", "a" + c + "=1"}
		actual := appendCSVLine(nil, cells)
		for i, cell := range cells {
			cells[i] = escapeCSVCell(cell)
		}
		var expected strings.Builder
		require.NoError(t, csv.NewWriter(&expected).WriteAll([][]string{cells}))
		require.Equal(t, expected.String(), string(actual))
	}
}
