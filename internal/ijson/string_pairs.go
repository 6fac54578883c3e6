package ijson

import "sync"

// minPairTextSize is the size of text from which the automaton reads two bytes
// in a step. That is 40% faster, but needs a table of 512 KiB, which a process
// that sees only small texts should not have to build.
const minPairTextSize = 64 << 10

// A pairTable is transitions for two bytes. Its index has the first byte lowest.
type pairTable [1 << 16]uint64

// getPairTransitions returns the table, which it builds on first use.
var getPairTransitions = sync.OnceValue(func() *pairTable {
	table := new(pairTable)
	built := map[uint64][]uint64{} // by the transitions of the second byte, of which few are distinct
	for second, secondRow := range transitions {
		rows := table[second<<8:][:256]
		if copy(rows, built[secondRow]) > 0 {
			continue
		}
		for first, firstRow := range transitions {
			for from := between; from <= afterF4; from += between {
				to := secondRow >> (firstRow >> from & stateMask) & stateMask
				rows[first] |= to << from
			}
		}
		built[secondRow] = rows
	}
	return table
})

// advanceBothByPairs is advanceBoth with two bytes in a step.
func advanceBothByPairs(table *pairTable, a, b string, x, y uint64) (uint64, uint64) {
	_, _, _ = a[lane-1], b[lane-1], table[0]
	for k := 0; k <= lane-8; k += 8 {
		x, y = table[loadPair(a, k)]>>(x&stateMask), table[loadPair(b, k)]>>(y&stateMask)
		x, y = table[loadPair(a, k+2)]>>(x&stateMask), table[loadPair(b, k+2)]>>(y&stateMask)
		x, y = table[loadPair(a, k+4)]>>(x&stateMask), table[loadPair(b, k+4)]>>(y&stateMask)
		x, y = table[loadPair(a, k+6)]>>(x&stateMask), table[loadPair(b, k+6)]>>(y&stateMask)
	}
	return x, y
}

// loadPair loads the two bytes at index i, the first one lowest.
func loadPair(s string, i int) uint16 { return uint16(s[i]) | uint16(s[i+1])<<8 }
