package proxy

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// exitTimeout applies once after the server's input is closed and once after
	// it is asked to end. Both fit in the two seconds that clients allow the proxy.
	exitTimeout = 900 * time.Millisecond
	// outputIdleTimeout is how long a process that outlived the server can hold its output open without writing.
	outputIdleTimeout = 200 * time.Millisecond
)

// A process is a running server, with everything that it started.
type process struct {
	cmd           *exec.Cmd
	tree          *tree
	stdin, stdout *os.File
	exited        chan struct{} // closed when the command itself has ended
}

// startProcess makes its own pipes, because exec closes its pipes when the
// command ends, whatever is unread in them.
func startProcess(cmd *exec.Cmd) (*process, error) {
	childStdin, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childStdin.Close()
	// Fd makes writes block in the kernel. If a long one waited in Go's poller, its
	// thread would continue to block on the client's input, and for 15 ms none would poll.
	stdin.Fd()
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		stdin.Close()
		return nil, err
	}
	defer childStdout.Close()
	growPipe(childStdout)
	p := &process{cmd: cmd, stdin: stdin, stdout: stdout, exited: make(chan struct{})}
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = childStdin, childStdout, outputIdleTimeout
	p.tree, err = startTree(cmd)
	if err != nil {
		stdin.Close()
		stdout.Close()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // stop reads the status
		close(p.exited)
		p.setReadDeadline()
	}()
	return p, nil
}

// Read reads the server's standard output.
func (p *process) Read(b []byte) (int, error) {
	if p.hasExited() {
		p.setReadDeadline()
	}
	return p.stdout.Read(b)
}

func (p *process) setReadDeadline() {
	// Windows has no deadlines on pipes, but there nothing outlives the job.
	_ = p.stdout.SetReadDeadline(time.Now().Add(outputIdleTimeout))
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop ends the process tree, with SIGTERM first, and returns the command's exit
// status as a shell would.
func (p *process) stop() int {
	go p.stdin.Close() // this can wait for a blocked write
	select {
	case <-p.exited:
	case <-time.After(exitTimeout):
	}
	p.tree.terminate()
	p.tree.kill()
	_ = p.cmd.Process.Kill() // in case it left its own tree
	<-p.exited
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) release() {
	p.stdout.Close()
	p.tree.release()
}
