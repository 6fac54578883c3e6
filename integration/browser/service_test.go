package browser

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

const waitTimeout = 30 * time.Second

const policy = `version: 1
default: deny
rules:
  - {name: read-only, tools: [get_*], action: allow}
  - {name: refunds, tools: [refund], action: allow}
  - name: large-refunds
    tools: [refund]
    when: args.amount > 100
    action: ask
    message: Refunds over 100 need a person's approval.
  - {name: releases, tools: [deploy], action: ask, approvers: 2, message: A release needs two approvers.}
limits:
  - {name: daily-spend, tools: [refund], cost: args.amount, max: 1000, window: 24h}
  - {name: hourly-calls, max: 200, window: 1h}
`

var (
	tokenPattern = regexp.MustCompile(`\S{32,}`)
	urlPattern   = regexp.MustCompile(`url="?(https?://127\.0\.0\.1:\d+)`)
)

// serviceOptions configures `interlock serve`. The zero value serves the constant
// policy, and lets a call wait a minute for approval.
type serviceOptions struct {
	policy      string
	flags       []string     // of serve; they override the defaults
	environment []string     // KEY=value, for every command
	client      *http.Client // nil: http.DefaultClient
}

// A service is a running `interlock serve`.
type service struct {
	t       *testing.T
	options serviceOptions
	command clitest.Options
	url     string
	tokens  map[string]string // by name
	kill    func() error      // returns after the process has exited
}

func startService(t *testing.T) *service {
	t.Helper()
	return startServiceWith(t, serviceOptions{})
}

// startServiceWith starts a service with the approvers on-call and release-lead,
// and the agents billing-bot and release-bot.
func startServiceWith(t *testing.T, options serviceOptions) *service {
	t.Helper()
	s := &service{t: t, options: options, tokens: map[string]string{}}
	s.command = clitest.Options{Dir: t.TempDir(), Env: options.environment}
	require.NoError(t, os.WriteFile(filepath.Join(s.command.Dir, "interlock.yaml"), []byte(cmp.Or(options.policy, policy)), 0o600))
	for name, role := range map[string]string{
		"on-call": "approver", "release-lead": "approver", "billing-bot": "agent", "release-bot": "agent",
	} {
		s.addToken(name, role)
	}
	s.startProcess("127.0.0.1:0")
	return s
}

// startReplica starts a service with the options and tokens of s, and a state
// directory of its own. The options must set INTERLOCK_STORE.
func (s *service) startReplica() *service {
	s.t.Helper()
	replica := *s
	replica.command.Env = append(slices.Clone(s.command.Env), "INTERLOCK_STATE="+filepath.Join(s.t.TempDir(), "state"))
	replica.startProcess("127.0.0.1:0")
	return &replica
}

// restart kills the service, and starts it again at the same address with the same state.
func (s *service) restart() {
	s.t.Helper()
	require.NoError(s.t, s.kill())
	_, address, _ := strings.Cut(s.url, "://")
	s.startProcess(address)
}

// startProcess returns when the service is listening at address.
func (s *service) startProcess(address string) {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.t.TempDir(), "serve.log"))
	require.NoError(s.t, err)
	defer func() { require.NoError(s.t, log.Close()) }()
	cmd := clitest.Command(s.t, s.command, append([]string{"serve", "--listen", address, "--wait", "1m"}, s.options.flags...)...)
	cmd.Stderr = log
	require.NoError(s.t, cmd.Start())
	s.kill = func() error {
		err := cmd.Process.Kill()
		_ = cmd.Wait() // it reports the kill
		return err
	}
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		logged, err := os.ReadFile(log.Name())
		require.NoError(s.t, err)
		if match := urlPattern.FindSubmatch(logged); match != nil {
			s.url = string(match[1])
			return
		}
		require.Less(s.t, time.Since(start), waitTimeout, "the service is not listening: %s", logged)
	}
}

// addToken runs `interlock token add` with flags, and returns the token, which it also stores in s.tokens.
func (s *service) addToken(name, role string, flags ...string) string {
	s.t.Helper()
	result := clitest.Run(s.t, s.command, append([]string{"token", "add", "--role", role, name}, flags...)...)
	require.Zero(s.t, result.Status, result.Stderr)
	s.tokens[name] = tokenPattern.FindString(result.Stdout)
	return s.tokens[name]
}

// sendRequest uses the token of name, and returns the response's status and body.
func (s *service) sendRequest(name, method, path, body string) (int, []byte, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.tokens[name])
	request.Header.Set("Content-Type", "application/json")
	response, err := cmp.Or(s.options.client, http.DefaultClient).Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	responseBody, err := io.ReadAll(response.Body)
	return response.StatusCode, responseBody, err
}

// requireSuccess is sendRequest for a response whose status must be 2xx. It returns the body.
func (s *service) requireSuccess(name, method, path, body string) []byte {
	s.t.Helper()
	status, responseBody, err := s.sendRequest(name, method, path, body)
	require.NoError(s.t, err)
	require.Equal(s.t, 2, status/100, "%s %s: status %d: %s", method, path, status, responseBody)
	return responseBody
}

func (s *service) post(name, path, body string) (int, []byte, error) {
	return s.sendRequest(name, http.MethodPost, path, body)
}

func (s *service) get(name, path string) []byte {
	s.t.Helper()
	return s.requireSuccess(name, http.MethodGet, path, "")
}

// reviewRequest approves or rejects a request as the approver who is not at the page.
func (s *service) reviewRequest(id, verb, body string) {
	s.t.Helper()
	s.requireSuccess("release-lead", http.MethodPost, "/v1/approvals/"+id+"/"+verb, body)
}

type decision struct {
	Decision   string          `json:"decision"`
	Message    string          `json:"message"`
	Arguments  json.RawMessage `json:"arguments"`
	ApprovalID string          `json:"approval_id"`
	Handle     string          `json:"handle"`
}

// sendCall posts body to /v1/calls, and returns the decision.
func (s *service) sendCall(agent, body string) (d decision) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal(s.requireSuccess(agent, http.MethodPost, "/v1/calls", body), &d))
	return d
}

// startCall starts a tool call, and returns a function that waits for its decision.
func (s *service) startCall(agent, tool, arguments string) func() decision {
	var (
		status int
		body   []byte
		err    error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		status, body, err = s.post(agent, "/v1/calls", `{"session":"run-41","tool":"`+tool+`","arguments":`+arguments+`}`)
	}()
	return func() (d decision) {
		s.t.Helper()
		<-done
		require.NoError(s.t, err)
		require.Equal(s.t, http.StatusOK, status, string(body))
		require.NoError(s.t, json.Unmarshal(body, &d))
		return d
	}
}
