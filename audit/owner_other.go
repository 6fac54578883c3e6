//go:build !unix

package audit

import "os"

// copyOwner does nothing: a new file inherits its access rights from its directory.
func copyOwner(*os.File, string) error { return nil }
