package proxy

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/interlock/interlock/internal/ijson"
)

const (
	responseTimeout   = 10 * time.Second // for calls that are pending when the client's input ends
	flushTimeout      = time.Second      // for the last responses, after the context ends
	maxLoggedLineSize = 1000             // bytes of a line that is not protocol to show in the log
)

// A stdio carries one relay's messages. Each direction has one goroutine that
// reads, evaluates and writes, so a slow reader applies backpressure to the writer.
type stdio struct {
	relay              *relay
	fromClient         *bufio.Reader
	toClient, toServer *lineWriter
	inputEnded         chan error
	ownRequest         atomic.Pointer[ownRequest] // nil unless one is pending
	inFlightCount      atomic.Int64               // the client's messages that are read but not yet passed on
}

// ServeStdio starts server and governs it for the client on in and out, until
// either of them or ctx ends. It then ends the server's process tree and
// returns the server's exit status. A read from in may outlast it. What the
// server writes to server.Stderr is masked.
func (p *Proxy) ServeStdio(ctx context.Context, server *exec.Cmd, in io.Reader, out io.Writer) (status int, err error) {
	flushStderr, err := p.maskStderr(server)
	if err != nil {
		return 0, err
	}
	defer flushStderr()
	child, err := startProcess(server)
	if err != nil {
		return 0, fmt.Errorf("start the server: %w", err)
	}
	defer child.release()
	defer p.process.close()
	growPipe(out)

	// Results still on their way are evaluated during shutdown.
	results := context.WithoutCancel(ctx)
	calls, endCalls := context.WithCancel(results)
	defer endCalls()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	// The delay lets the last messages of a client that has gone reach the server.
	defer onHangup(out, func() { time.AfterFunc(outputIdleTimeout, stop) })()
	s := &stdio{
		relay:      p.newRelay(p.process),
		fromClient: bufio.NewReaderSize(in, readSize),
		toClient:   newLineWriter(out, stop),
		toServer:   newLineWriter(child.stdin, stop),
		inputEnded: make(chan error, 1),
	}
	s.announceAcceptedPins(serving)
	go s.readClient(calls)
	serverDrained := make(chan struct{})
	go func() {
		defer close(serverDrained)
		s.readServer(results, bufio.NewReaderSize(child, readSize))
		stop()
		s.failPending()
		endCalls()
		waitUntil(results, flushTimeout, func() bool { return s.inFlightCount.Load() == 0 })
		s.failPending()
		s.toClient.flush()
	}()

	select {
	case <-serving.Done():
	case <-child.exited:
	case err = <-s.inputEnded:
		// Some servers drop their work as soon as their input ends.
		waitUntil(serving, responseTimeout, func() bool { return s.inFlightCount.Load() == 0 && !s.relay.expectsResponse() })
	}
	status = child.stop()

	select {
	case <-serverDrained:
	case <-ctx.Done():
		select {
		case <-serverDrained:
		case <-time.After(flushTimeout):
		}
	}
	if err == nil || errors.Is(err, io.EOF) {
		return status, nil
	}
	return status, fmt.Errorf("read from the client: %w", err)
}

// A stdioChannel is the clientChannel of one goroutine that runs readClient.
type stdioChannel struct {
	toClient   *lineWriter
	readClient func()
	replaced   atomic.Bool // another goroutine reads from the client
}

func (c *stdioChannel) beginWait() {
	c.replaced.Store(true)
	go c.readClient()
}

func (c *stdioChannel) sendToClient(message string) bool {
	c.toClient.write(formatSingleLine(message) + "\n")
	return true
}

// readClient passes on the client's messages in order. When one has to wait
// for approval, it leaves the reading to a new goroutine and ends with that call.
func (s *stdio) readClient(ctx context.Context) {
	channel := &stdioChannel{toClient: s.toClient, readClient: func() { s.readClient(ctx) }}
	for !channel.replaced.Load() {
		l, err := readLine(s.fromClient)
		if err != nil {
			s.inputEnded <- err
			return
		}
		if ctx.Err() != nil {
			return
		}
		s.inFlightCount.Add(1)
		var d delivery
		if l.tail != "" {
			d = s.relay.rejectOversized(false, l.text, l.tail)
		} else {
			s.checkPins(ctx, l.text)
			d = s.relay.handleClientMessage(ctx, l.text, channel)
		}
		if d.toClient != "" {
			s.toClient.reply(d.toClient)
		}
		if d.toServer != "" {
			s.toServer.write(l.frame(d.toServer))
		}
		s.inFlightCount.Add(-1)
	}
}

func (s *stdio) readServer(ctx context.Context, from *bufio.Reader) {
	for {
		l, err := readLine(from)
		if err != nil {
			return
		}
		var d delivery
		if l.tail != "" {
			d = s.relay.rejectOversized(true, l.text, l.tail)
		} else if !s.takeOwnResponse(l.text) {
			d = s.relay.handleServerMessage(ctx, l.text)
			if d.malformed && !strings.Contains(l.text, `"jsonrpc"`) {
				s.logUnexpectedLine(ctx, l.text)
			}
		}
		if d.toServer != "" {
			s.toServer.reply(d.toServer)
		}
		if d.toClient != "" {
			s.toClient.write(l.frame(d.toClient))
		}
		for _, failure := range d.failures {
			s.toClient.reply(failure)
		}
	}
}

// logUnexpectedLine logs a line of the server's that is not a message, masked like its log messages.
func (s *stdio) logUnexpectedLine(ctx context.Context, text string) {
	payload, _ := json.Marshal(map[string]string{"line": text}) // a string always encodes
	if masked, err := s.relay.mask(s.relay.withSession(ctx), "stdout", readObject(string(payload)), false); err == nil {
		text = ijson.Unquote(readObject(masked).get("line"))
		s.relay.proxy.Logger.Warn("interlock: the server printed a line that is not a message", "line", text[:min(len(text), maxLoggedLineSize)])
	}
}

func (s *stdio) failPending() {
	for _, response := range s.relay.fail("the server ended before it responded") {
		s.toClient.reply(response)
	}
}

// waitUntil polls done until it returns true, ctx ends or limit has passed. Only shutdown
// uses it, so that no message has the cost of signalling.
func waitUntil(ctx context.Context, limit time.Duration, done func() bool) {
	for end := time.Now().Add(limit); !done() && ctx.Err() == nil && time.Now().Before(end); {
		time.Sleep(2 * time.Millisecond)
	}
}
