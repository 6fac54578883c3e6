//go:build !android

package pathmatch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// isLinkFree has the kernel check the whole path in one system call. O_PATH opens no device or pipe.
func (disk) isLinkFree(name string) bool {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	descriptor, err := unix.Openat2(unix.AT_FDCWD, name, &how)
	if err != nil {
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
	}
	_ = unix.Close(descriptor)
	return true
}
