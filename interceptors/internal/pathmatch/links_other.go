//go:build !linux || android

package pathmatch

// isLinkFree is never certain here, so each name of a path is looked up.
func (disk) isLinkFree(string) bool { return false }
