package mcpcall

import (
	"iter"

	"github.com/interlock/interlock/internal/detect"
	"github.com/interlock/interlock/internal/ijson"
)

// findMember returns the raw value of key among members, or "".
func findMember(members iter.Seq2[string, string], key string) string {
	for name, value := range members {
		if name == key {
			return value
		}
	}
	return ""
}

// getMember returns the raw value of key in a checked object, or "".
func getMember(object, key string) string { return findMember(ijson.Members(object), key) }

// A memberPair is a member of a rewritten object, with the member of the
// original that it came from. original is "" for an added member.
type memberPair struct {
	originalKey, rewrittenKey string
	original, rewritten       string
}

// pairMembers returns a pair for each member of the checked object rewritten, in
// order. Members pair by key. Masking preserves their order, so masked keys pair
// in order with the keys that only original has.
func pairMembers(original, rewritten string) []memberPair {
	var pairs []memberPair
	indexByKey := map[string]int{}
	for key, value := range ijson.Members(rewritten) {
		indexByKey[key] = len(pairs)
		pairs = append(pairs, memberPair{originalKey: key, rewrittenKey: key, rewritten: value})
	}
	var unpaired []memberPair
	for key, value := range ijson.Members(original) {
		index, isRetained := indexByKey[key]
		if isRetained {
			pairs[index].original = value
		} else {
			unpaired = append(unpaired, memberPair{originalKey: key, original: value})
		}
	}
	for i := range pairs {
		isMaskedKey := pairs[i].original == "" && detect.ContainsPlaceholderPrefix(pairs[i].rewrittenKey)
		if isMaskedKey && len(unpaired) > 0 {
			pairs[i].originalKey, pairs[i].original = unpaired[0].originalKey, unpaired[0].original
			unpaired = unpaired[1:]
		}
	}
	return pairs
}
