package proxy

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// bindToParentLifetime has the kernel kill a process group when this process ends, however
// it ends; a parent-death signal would reach only the direct child. The proxy alone holds
// a pipe whose ends each announce activity by sending SIGKILL to the group,
// and the only activity there can be is that the other end closes.
func bindToParentLifetime(group int) (unbind func(), err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	unbind = func() {
		_, _ = unix.Close(ends[0]), unix.Close(ends[1])
	}
	for _, end := range ends {
		for _, set := range [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(uintptr(end), set[0], set[1]); err != nil {
				unbind()
				return nil, err
			}
		}
	}
	return unbind, nil
}

// onHangup calls onDisconnect when nobody is left to read out. Otherwise the proxy would
// learn that from the end of input, which a stuck server can prevent it from reading.
func onHangup(out io.Writer, onDisconnect func()) (cancel func()) {
	file, ok := out.(*os.File)
	var wake [2]int
	if !ok || unix.Pipe2(wake[:], unix.O_CLOEXEC) != nil {
		return func() {}
	}
	watched := []unix.PollFd{{Fd: int32(file.Fd())}, {Fd: int32(wake[0])}}
	go func() {
		defer unix.Close(wake[0])
		err := error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(watched, -1)
		}
		if watched[0].Revents != 0 {
			onDisconnect()
		}
	}()
	return func() { _ = unix.Close(wake[1]) }
}

// growPipe lets w, if it is a pipe, buffer readSize bytes, so that a large
// message is one write and one read, not a context switch for each 64 KiB.
func growPipe(w io.Writer) {
	file, isFile := w.(*os.File)
	if !isFile {
		return
	}
	size, err := unix.FcntlInt(file.Fd(), unix.F_GETPIPE_SZ, 0)
	if err == nil && size < readSize {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETPIPE_SZ, readSize) // fails past the user's quota
	}
}
