//go:build linux

package soak

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// A callResult is the result of a call as its caller observed it.
type callResult int

const (
	failed  callResult = iota // no response that implies an audit record
	allowed                   // with the tool's result
	denied
)

// A response is what a caller received for a call.
type response struct {
	result callResult
	text   string // the tool's result, the denial or the error
}

// A node is one running host.
type node struct {
	*process
	url  string // empty for stdio
	send func(call) response
}

// A host prepares a run, and returns a function that starts node i.
type host func(r *run) func(i int) *node

func setUpLibrary(r *run) func(int) *node {
	r.kinds = append(r.kinds, failingKinds...)
	r.enableTenants()
	state := r.newState()
	return func(int) *node {
		p := startProcess(r.t, exec.Command(os.Args[0], "library", r.policy, state, r.toolsURL))
		url := receiveFrom(p, p.urls)
		return &node{p, url, func(c call) response {
			responseBody, err := postCall(url, c)
			return r.classifyResponse(responseBody, err, strings.HasPrefix(responseBody, "recorded: "))
		}}
	}
}

func (r *run) classifyResponse(responseBody string, err error, recordedDenial bool) response {
	switch {
	case err != nil:
		assert.False(r.t, errors.Is(err, os.ErrDeadlineExceeded) || os.IsTimeout(err), "a call received no response: %v", err)
		return response{failed, err.Error()}
	case strings.Contains(responseBody, result):
		return response{allowed, responseBody}
	case recordedDenial:
		return response{denied, responseBody}
	}
	return response{failed, responseBody}
}

// watchDiskSpace returns a function that reports whether the disk has had free
// space since this call. The proxy and the hook respond to a denial identically
// whether or not they recorded it, so a denial implies a record only then.
func (r *run) watchDiskSpace() (hadFreeSpace func() bool) {
	before := r.diskChanges.Load()
	return func() bool { return before%2 == 0 && before == r.diskChanges.Load() }
}

// newSender returns node.send for a proxy or a hook.
func (r *run) newSender(send func(call) (string, error)) func(call) response {
	return func(c call) response {
		hadFreeSpace := r.watchDiskSpace()
		responseBody, err := send(c)
		return r.classifyResponse(responseBody, err, strings.Contains(responseBody, "refused-") && hadFreeSpace())
	}
}

func (r *run) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(r.command, args...)
	cmd.Dir, cmd.Env = filepath.Dir(r.policy), append(os.Environ(), "INTERLOCK_STORE=")
	return cmd
}

func setUpHTTPProxy(r *run) func(int) *node {
	state := r.newState()
	return func(int) *node {
		p := startProcess(r.t, r.newCommand("proxy", "--state", state, "--listen", "0", "--upstream", r.toolsURL))
		url := receiveFrom(p, p.urls)
		return &node{p, url, r.newSender(func(c call) (string, error) {
			return post(url+"/mcp", "", formatToolCall(c.tool, c.formatArguments()))
		})}
	}
}

func setUpStdioProxy(r *run) func(int) *node {
	state := r.newState()
	self, err := os.Executable()
	require.NoError(r.t, err)
	return func(int) *node {
		cmd := r.newCommand("proxy", "--state", state, "--", self, "stdio", r.toolsURL)
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		require.NoError(r.t, errors.Join(inErr, outErr))
		p := startProcess(r.t, cmd)
		var waiting sync.Map // by id
		go func() {
			for lines := bufio.NewScanner(out); lines.Scan(); {
				if responseBody, ok := waiting.LoadAndDelete(gjson.Get(lines.Text(), "id").Str); ok {
					responseBody.(chan string) <- lines.Text()
				}
			}
		}()
		return &node{p, "", r.newSender(func(c call) (string, error) {
			responseBody := make(chan string, 1)
			waiting.Store(c.tool, responseBody)
			if _, err := fmt.Fprintln(in, formatToolCall(c.tool, c.formatArguments())); err != nil {
				return "", err
			}
			select {
			case line := <-responseBody:
				return line, nil
			case <-p.ended:
				return "", errors.New("the proxy has ended")
			case <-time.After(waitTimeout):
				return "", os.ErrDeadlineExceeded
			}
		})}
	}
}
