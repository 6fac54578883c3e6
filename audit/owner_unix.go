//go:build unix

package audit

import (
	"os"
	"syscall"
)

// copyOwner gives file the owner of the file at modelPath if this process is
// root, so that a prune run by root does not lock out the log's writers.
func copyOwner(file *os.File, modelPath string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Stat(modelPath)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Uid == 0 {
		return nil
	}
	return file.Chown(int(stat.Uid), int(stat.Gid))
}
