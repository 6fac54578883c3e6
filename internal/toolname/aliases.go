package toolname

import "slices"

// LookupWithAliases is [Index.Lookup] for a tool that also has the names in aliases.
func (x *Index) LookupWithAliases(buffer []int, name string, aliases []string) []int {
	ids := x.Lookup(buffer, name)
	if len(aliases) == 0 {
		return ids
	}
	for _, alias := range aliases {
		ids = append(ids, x.Lookup(nil, alias)...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
