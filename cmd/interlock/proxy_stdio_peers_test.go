package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/testutil/clitest"
	"github.com/interlock/interlock/internal/testutil/workload"
)

const stdioPolicy = `version: 1
default: allow
rules:
  - {name: never, tools: [wipe*], action: deny}
  - {name: refunds, tools: [refund], action: ask}
  - {name: no-limit, tools: [count], when: "size(args) != 0", action: deny}
`

// TestMain lets the test binary stand in for an MCP server and its launcher.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "scripted-server":
		received, err := os.Create("received")
		if err != nil {
			panic(err)
		}
		serveScript(io.TeeReader(os.Stdin, received))
	case "quiet-server":
		serveScript(os.Stdin)
	case "launcher":
		child := exec.Command(os.Args[0], "stubborn-child")
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		if err := child.Start(); err != nil {
			panic(err)
		}
		serveScript(os.Stdin)
	case "stubborn-child":
		signal.Ignore(syscall.SIGTERM)
		runChildThatIgnoresSIGTERM()
	case "parity-server":
		_ = newParityServer().Run(context.Background(), &mcp.StdioTransport{}) // ends with its input
	case "pins-server":
		runPinsServer()
	case "client":
		runClient()
	default:
		m.Run()
		return
	}
	syscall.Exit(0) // at once: the race detector would linger until the proxy ended it
}

// runChildThatIgnoresSIGTERM reports its address and holds one connection open for as long as it lives.
func runChildThatIgnoresSIGTERM() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(formatNotification(listener.Addr().String()))
	conn, err := listener.Accept()
	if err != nil {
		panic(err)
	}
	fmt.Println(formatNotification("started"))
	time.Sleep(time.Minute)
	fmt.Fprintln(conn, "the child was left")
}

// runClient is a separate client process. It starts the command in CLIENT_COMMAND
// and relays its own standard streams through pipes.
func runClient() {
	command := strings.Split(os.Getenv("CLIENT_COMMAND"), "\n")
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout = bufio.NewReader(os.Stdin), io.MultiWriter(os.Stdout)
	if err := cmd.Run(); err != nil {
		panic(err)
	}
}

// serveScript responds to each request as its tool's name, or else its method, says.
func serveScript(in io.Reader) {
	texts := map[int64]string{}
	for lines := bufio.NewReader(in); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		id, args := gjson.Get(line, "id").Raw, gjson.Get(line, "params.arguments")
		switch tool := gjson.Get(line, "params.name").Str; {
		case id == "" || !gjson.Get(line, "method").Exists() || tool == "hang":
		case tool == "play" || gjson.Get(line, "method").Str == "tools/list":
			script, _ := os.ReadFile("script")
			_, _ = os.Stdout.Write(script)
		case tool == "replay": // play, from memory
			if texts[-1] == "" {
				script, _ := os.ReadFile("script")
				texts[-1] = string(script)
			}
			fmt.Print(texts[-1])
		case tool == "text":
			size := args.Get("size").Int()
			if texts[size] == "" {
				texts[size] = formatTextResult(workload.SourceText(1, int(size)))
			}
			fmt.Println(formatResponse(id, texts[size]))
		case tool == "fill": // with the id last, as the TypeScript SDK writes it
			fmt.Println(formatLargeResponse(id, int(args.Get("size").Int())))
		case tool == "late":
			time.AfterFunc(1200*time.Millisecond, func() { fmt.Println(formatResponse(id, okResult)) })
		case tool == "flood":
			for i := range args.Get("count").Int() {
				fmt.Println(formatFloodNotification(int(i)))
				fmt.Fprintln(os.Stderr, "sent")
			}
			fmt.Println(formatResponse(id, okResult))
		case tool == "freeze":
			fmt.Println(formatNotification("frozen"))
			time.Sleep(time.Minute)
		case tool == "log":
			script, _ := os.ReadFile("script")
			for chunk := range slices.Chunk(bytes.TrimSpace(script), 7) {
				_, _ = os.Stderr.Write(chunk)
			}
			fmt.Println(formatResponse(id, okResult))
		case tool == "die":
			fmt.Fprintln(os.Stderr, "last words")
			os.Exit(7)
		default:
			fmt.Println(formatResponse(id, okResult))
		}
	}
}

const okResult = `{"content":[{"type":"text","text":"ok"}]}`

func formatToolCall(id any, tool, args string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, args)
}

func formatResponse(id any, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":%s}`, id, result)
}

func formatTextResult(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"content":[{"type":"text","text":` + string(quoted) + `}]}`
}

func formatLargeResponse(id any, size int) string {
	return fmt.Sprintf(`{"result":{"content":[{"type":"text","text":"%s"}]},"jsonrpc":"2.0","id":%v}`, strings.Repeat("ab c", size/4), id)
}

func formatNotification(text string) string {
	return `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"` + text + `"}}`
}

func formatFloodNotification(i int) string {
	return formatNotification(fmt.Sprint(i, strings.Repeat(" abc", 16<<10)))
}

// A stdioClient talks to a running proxy, or straight to a server.
type stdioClient struct {
	t      testing.TB
	dir    clitest.Options
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    io.Closer
	lines  *bufio.Reader
	stderr *os.File
}

func proxyArgs(t testing.TB, role string, flags ...string) []string {
	self, err := os.Executable()
	require.NoError(t, err)
	return append(append([]string{"proxy"}, flags...), "--", self, role)
}

func startStdio(t testing.TB, role string, flags ...string) *stdioClient {
	dir := project(t, "interlock.yaml", stdioPolicy)
	c := connectStdio(t, clitest.Command(t, dir, proxyArgs(t, role, flags...)...))
	c.dir = dir
	return c
}

func connectStdio(t testing.TB, cmd *exec.Cmd) *stdioClient {
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	stderr, stderrWriter, err := os.Pipe()
	require.NoError(t, err)
	cmd.Stderr = stderrWriter
	require.NoError(t, cmd.Start())
	stderrWriter.Close()
	killTimer := time.AfterFunc(10*time.Minute, func() { _ = cmd.Process.Kill() })
	if _, isTest := t.(*testing.T); isTest {
		killTimer.Reset(2 * time.Minute) // longer than the child that ignores SIGTERM lives
	}
	t.Cleanup(func() {
		killTimer.Stop()
		_, _, _ = cmd.Process.Kill(), cmd.Wait(), stderr.Close()
	})
	return &stdioClient{t: t, cmd: cmd, in: in, out: out, lines: bufio.NewReaderSize(out, 256<<10), stderr: stderr}
}

func (c *stdioClient) send(lines ...string) {
	c.t.Helper()
	_, err := io.WriteString(c.in, strings.Join(lines, "\n")+"\n")
	require.NoError(c.t, err)
}

func (c *stdioClient) next() string {
	c.t.Helper()
	line, err := c.lines.ReadString('\n')
	if err != nil {
		c.t.Fatalf("no message: %v\n%s", err, c.log())
	}
	return strings.TrimSuffix(line, "\n")
}

func (c *stdioClient) roundTrip(line string) string {
	c.t.Helper()
	c.send(line)
	return c.next()
}

// script sets what the server writes for the tool "play" and for tools/list.
func (c *stdioClient) script(lines ...string) {
	require.NoError(c.t, os.WriteFile(filepath.Join(c.dir.Dir, "script"), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

// log returns standard error, once no process holds it open.
func (c *stdioClient) log() string {
	text, err := io.ReadAll(c.stderr)
	require.NoError(c.t, err)
	return string(text)
}

// finish ends the input and returns the output that was still unread.
func (c *stdioClient) finish() clitest.Result {
	c.in.Close()
	rest, _ := io.ReadAll(c.lines)
	log := c.log()
	_ = c.cmd.Wait()
	return clitest.Result{Stdout: string(rest), Stderr: log, Status: c.cmd.ProcessState.ExitCode()}
}

func (c *stdioClient) file(path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(c.t, err)
	return string(text)
}

// received returns every byte that the server has read.
func (c *stdioClient) received() string { return c.file(c.dir.Dir, "received") }

func (c *stdioClient) audit() string { return c.file(clitest.State(c.t), "audit.jsonl") }

// requireToolError returns the text of a tool result that must be an error.
func requireToolError(t *testing.T, response string) string {
	t.Helper()
	require.True(t, gjson.Get(response, "result.isError").Bool(), response)
	return gjson.Get(response, "result.content.0.text").Str
}
