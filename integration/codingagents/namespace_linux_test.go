package codingagents

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// modelAddress is the scripted model's address. Each agent has its own
	// network namespace, so the port is always free.
	modelAddress = "127.0.0.1:8080"
	modelURL     = "http://" + modelAddress

	// launcherName is the argv[0] that makes the test binary run [execIsolated].
	launcherName = "codingagents-launcher"
	// launcherSocket is the launcher's descriptor of the Unix socket to the test.
	launcherSocket = 3
)

// errNoNamespace means that the program was not run, because it could not be isolated.
var errNoNamespace = errors.New("cannot create a network namespace that has only loopback")

func TestMain(m *testing.M) {
	if os.Args[0] == launcherName {
		fmt.Fprintln(os.Stderr, execIsolated(os.Args[1:]))
		os.Exit(1)
	}
	m.Run()
}

// newIsolatedCommand returns a command, for [startIsolated], that runs argv in a
// new network namespace with exactly the given environment. Cancelling ctx kills
// the command's process group.
func newIsolatedCommand(ctx context.Context, argv, environment []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", argv...)
	cmd.Args[0] = launcherName
	cmd.Env = append([]string{}, environment...) // a nil Env would inherit the test's
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Setpgid:     true,
		Pdeathsig:   syscall.SIGKILL,
	}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// startIsolated starts cmd and returns a listener on modelAddress in its
// namespace. On success the caller must close the listener and wait for cmd.
func startIsolated(cmd *exec.Cmd) (net.Listener, error) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("creating the launcher's socket: %w", err)
	}
	defer func() { _ = unix.Close(sockets[0]) }()
	childSocket := os.NewFile(uintptr(sockets[1]), "launcher socket")
	cmd.ExtraFiles = []*os.File{childSocket}
	err = cmd.Start()
	_ = childSocket.Close()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoNamespace, err)
	}
	listener, err := receiveListener(sockets[0])
	if err != nil {
		return nil, errors.Join(err, cmd.Cancel(), cmd.Wait())
	}
	return listener, nil
}

// receiveListener returns the listener that [sendListener] sends on socket.
func receiveListener(socket int) (net.Listener, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, controlLength, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("receiving the listener: %w", err)
	}
	if controlLength == 0 {
		return nil, fmt.Errorf("%w: the launcher exited", errNoNamespace)
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLength])
	if err != nil {
		return nil, fmt.Errorf("parsing the launcher's message: %w", err)
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, fmt.Errorf("parsing the listener's descriptor: %w", err)
	}
	file := os.NewFile(uintptr(descriptors[0]), "model listener")
	defer file.Close()
	return net.FileListener(file)
}

// execIsolated runs in the launcher. It verifies the namespace, sends the model's
// listener to the test, and replaces the process with argv. It returns only on failure.
func execIsolated(argv []string) error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return fmt.Errorf("listing network interfaces: %w", err)
	}
	if len(interfaces) != 1 || interfaces[0].Flags&net.FlagLoopback == 0 {
		return fmt.Errorf("expected only a loopback interface, got %v", interfaces)
	}
	if err := enableInterface(interfaces[0].Name); err != nil {
		return fmt.Errorf("enabling interface %s: %w", interfaces[0].Name, err)
	}
	if err := sendListener(launcherSocket); err != nil {
		return fmt.Errorf("sending a listener on %s: %w", modelAddress, err)
	}
	unix.CloseOnExec(launcherSocket)
	return fmt.Errorf("executing %s: %w", argv[0], syscall.Exec(argv[0], argv, os.Environ()))
}

func enableInterface(name string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// sendListener listens on modelAddress and sends the listener's descriptor on socket.
func sendListener(socket int) error {
	listener, err := net.Listen("tcp", modelAddress)
	if err != nil {
		return err
	}
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Sendmsg(socket, []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0)
}
