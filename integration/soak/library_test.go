//go:build linux

package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/policy"
	"github.com/interlock/interlock/store/embedded"
)

const interceptorTimeout = 200 * time.Millisecond

// failingKinds are the kinds of tool that the policy allows and the program's own
// interceptors fail on. Those of "late" run, and lose their results.
var failingKinds = []string{"hang", "panic", "exit", "inlinepanic", "inlineexit", "late"}

func newFailingInterceptor(prefix string) interlock.InterceptorFunc {
	return func(_ context.Context, c interlock.AgentContext) (interlock.Verdict, error) {
		switch getToolKind(c.ToolName()) {
		case prefix + "hang":
			time.Sleep(10 * interceptorTimeout) // ignores its context, and then allows
		case prefix + "panic":
			panic("injected failure")
		case prefix + "exit":
			runtime.Goexit()
		case prefix + "late":
			if c.Point() == interlock.PostToolCall {
				panic("injected failure")
			}
		}
		return interlock.Allow(), nil
	}
}

// serveLibrary is a program that uses the library. It calls the tool that a request names.
func serveLibrary(policyFile, state, tools string) (err error) {
	p, err := policy.Load(policyFile)
	if err != nil {
		return err
	}
	log, err := audit.Open(audit.Config{Path: filepath.Join(state, "audit.jsonl"), MaxFileSize: 256 << 10})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	counters, err := embedded.Open(filepath.Join(state, "state.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, counters.Close()) }()
	emitter, err := p.Emitter(policy.Options{Store: counters, Sink: log, Interceptors: []policy.Interceptor{
		{Name: "supervised", Interceptor: newFailingInterceptor(""), Options: []interlock.RegisterOption{interlock.WithTimeout(interceptorTimeout)}},
		{Name: "inline", Interceptor: newFailingInterceptor("inline"), Options: []interlock.RegisterOption{interlock.HonorsDeadline()}},
	}})
	if err != nil {
		return err
	}
	guards := map[string]*guard.Guard{}
	for _, tenant := range tenants {
		session := interlock.Session{AgentID: "soak", ID: "shared", Metadata: interlock.Metadata{Tenant: interlock.Tenant{ID: tenant}}}
		guards[tenant] = guard.New(emitter, interlock.NewBuilder(session), guard.WithOutcomes(log))
	}
	return serveCalls(func(ctx context.Context, c call) (string, error) {
		run := guard.Tool(guards[c.caller], c.tool, func(_ context.Context, arguments json.RawMessage) (string, error) {
			return post(tools, "", formatToolCall(c.tool, string(arguments)))
		})
		responseBody, err := run(ctx, json.RawMessage(c.formatArguments()))
		if text, isBlocked := guard.Explain(err); isBlocked && !errors.Is(err, interlock.ErrUnrecorded) {
			return "recorded: " + text, nil
		}
		return responseBody, err
	})
}

// postCall sends c to the program that runs serveCalls at address.
func postCall(address string, c call) (string, error) {
	return post(address+"/?"+url.Values{"tool": {c.tool}, "caller": {c.caller}, "to": {c.to}}.Encode(), "", "")
}

// serveCalls passes the calls of postCall to runCall, until SIGTERM.
func serveCalls(runCall func(context.Context, call) (string, error)) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		responseBody, err := runCall(r.Context(), call{r.FormValue("tool"), r.FormValue("caller"), r.FormValue("to")})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, responseBody) // the caller counts a truncated response as a failure
	}))
	defer server.Close()
	fmt.Fprintln(os.Stderr, "listening url="+server.URL)
	<-ctx.Done()
	return nil
}
