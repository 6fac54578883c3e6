//go:build !linux

package proxy

import "io"

// onHangup does nothing here: the end of input, or a failed write, tells that the client has gone.
func onHangup(io.Writer, func()) (cancel func()) { return func() {} }

// growPipe does nothing here, where a pipe's capacity cannot be changed.
func growPipe(io.Writer) {}
