package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/testutil/clitest"
)

const (
	searchCall = `{"tool":"search","arguments":{"limit":5}}`
	largeCall  = `{"tool":"refund","arguments":{"amount":500,"note":"opensesame"}}`
)

// A service is a running `interlock serve`.
type service struct {
	t      *testing.T
	cmd    *exec.Cmd
	url    string
	log    string // the path of its standard error
	client *http.Client
}

func startService(t *testing.T, opts clitest.Options, flags ...string) *service {
	s := &service{t: t, log: filepath.Join(t.TempDir(), "log"), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}}
	s.cmd = clitest.Command(t, opts, append([]string{"serve", "--listen", "0"}, flags...)...)
	log, err := os.Create(s.log)
	require.NoError(t, err)
	defer log.Close()
	s.cmd.Stderr = log
	require.NoError(t, s.cmd.Start())
	t.Cleanup(func() { _, _ = s.cmd.Process.Kill(), s.cmd.Wait() })
	s.url = s.logged(`url=(https?://127\.0\.0\.1:\d+)\s`)
	return s
}

// logged waits for the pattern in the log, and returns its last group.
func (s *service) logged(pattern string) string {
	var found []string
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		text, _ := os.ReadFile(s.log)
		found = regexp.MustCompile(pattern).FindStringSubmatch(string(text))
		assert.NotNil(t, found, "%s is not in: %s", pattern, text)
	}, 30*time.Second, 5*time.Millisecond)
	return found[len(found)-1]
}

// send posts body, or gets if it is empty. The status is 0 if no complete response arrived.
func (s *service) send(token, path, body string) (status int, response gjson.Result) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, response
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	httpResponse, err := s.client.Do(request)
	if err != nil {
		return 0, response
	}
	defer httpResponse.Body.Close()
	text, err := io.ReadAll(httpResponse.Body)
	if err != nil {
		return 0, response
	}
	return httpResponse.StatusCode, gjson.ParseBytes(text)
}

func (s *service) call(token, body string) gjson.Result {
	status, response := s.send(token, "/v1/calls", body)
	assert.Equal(s.t, http.StatusOK, status, response.Raw)
	return response
}

func (s *service) terminate() {
	if runtime.GOOS == "windows" {
		s.t.Skip("Windows has no SIGTERM")
	}
	require.NoError(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
}

func addToken(t *testing.T, opts clitest.Options, role, name string) string {
	actual := clitest.Run(t, opts, "token", "add", "--role", role, name)
	require.Regexp(t, `^ilk_[0-9a-f]{64}\n$`, actual.Stdout, actual.Stderr)
	return strings.TrimSpace(actual.Stdout)
}

func TestServeFollowsTokensAsTheyAreAddedAndRevoked(t *testing.T) {
	dir := project(t, "interlock.yaml", shopPolicy)
	s := startService(t, dir)
	s.logged("interlock token add --role agent NAME")
	status := func(token string) int {
		status, _ := s.send(token, "/v1/calls", searchCall)
		return status
	}
	old, newer := addToken(t, dir, "agent", "bot"), addToken(t, dir, "agent", "BOT")
	assert.Equal(t, []int{200, 200, 401}, []int{status(old), status(newer), status("")})
	assert.Regexp(t, `^NAME +ROLE +CREATED\n(bot +agent +\S+\n){2}$`, clitest.Run(t, dir, "token", "list").Stdout)
	require.Zero(t, clitest.Run(t, dir, "token", "revoke", "bot", "--keep-newest").Status)
	assert.Equal(t, []int{401, 200}, []int{status(old), status(newer)})
	require.Zero(t, clitest.Run(t, dir, "token", "revoke", "bot").Status)
	assert.Equal(t, 401, status(newer))

	masked := clitest.Run(t, project(t, "interlock.yaml", "version: 1\n"), "check", "search", "--result", `"see `+newer+`."`)
	assert.Contains(t, masked.Stdout, `"see [REDACTED:interlock-token]."`)
}

func TestServeAndTokenRejectInvalidFlags(t *testing.T) {
	dir := project(t, "interlock.yaml", shopPolicy)
	dir.Env = []string{"INTERLOCK_WEBHOOK_SECRET="}
	for line, expected := range map[string]string{
		// These fail before the policy is read, and without one nothing could listen.
		"serve --policy none.yaml --listen 0.0.0.0:0":  "--tls-elsewhere",
		"serve --policy none.yaml --listen [::]:0":     "--tls-elsewhere",
		"serve --policy none.yaml --tls-cert cert.pem": "--tls-key",

		"serve --policy none.yaml --listen 0.0.0.0:0 --tls-elsewhere": "none.yaml",
		"serve --listen 0 --tls-cert cert.pem --tls-key key.pem":      "cert.pem",
		"serve --listen 0 --wait=-1s":                                 "negative",
		"serve --listen 0 --public-url interlock.example":             "the public URL must be an http:// or https:// URL",
		"serve --listen 0 --webhook http://127.0.0.1:0":               "INTERLOCK_WEBHOOK_SECRET must hold whsec_",

		"token add bot":              "--role",
		"token add --role admin bot": "approver",
		"token add --role agent b*t": "a name is",
		"token revoke nobody":        "nobody has no token",
	} {
		actual := clitest.Run(t, dir, strings.Fields(line)...)
		assert.Equal(t, 2, actual.Status, line)
		assert.Contains(t, actual.Stderr, expected, line)
		assert.Empty(t, actual.Stdout, line)
	}
}

func TestServeOverTLS(t *testing.T) {
	certificateSource := httptest.NewTLSServer(nil) // provides a certificate for loopback, and a client that trusts it
	defer certificateSource.Close()
	key, err := x509.MarshalPKCS8PrivateKey(certificateSource.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	dir := project(t, "interlock.yaml", shopPolicy,
		"cert.pem", "\uFEFF"+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateSource.Certificate().Raw})),
		"key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	token := addToken(t, dir, "agent", "bot")
	s := startService(t, dir, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	s.client = certificateSource.Client()
	assert.Equal(t, "allow", s.call(token, searchCall).Get("decision").Str)

	s.url = strings.Replace(s.url, "https:", "http:", 1)
	status, _ := s.send(token, "/v1/calls", searchCall)
	assert.NotEqual(t, http.StatusOK, status)
}

func TestServeFinishesCallsInFlightOnSIGTERM(t *testing.T) {
	dir := project(t, "interlock.yaml", shopPolicy)
	token := addToken(t, dir, "agent", "bot")
	s := startService(t, dir, "--wait", "1m")
	responses := make(chan gjson.Result, 1)
	go func() {
		_, response := s.send(token, "/v1/calls", largeCall)
		responses <- response
	}()
	id := s.logged(`needs approval" id=(\S+)`)
	s.terminate()
	require.Eventually(t, func() bool {
		status, _ := s.send("", "/healthz", "")
		return status == 0
	}, 30*time.Second, 5*time.Millisecond, "new calls are rejected")

	require.Zero(t, clitest.Run(t, dir, "approvals", "approve", id, "--by", "on-call").Status)
	assert.Equal(t, "allow", (<-responses).Get("decision").Str)
	require.NoError(t, s.cmd.Wait())
	verified := gjson.Parse(clitest.Run(t, dir, "audit", "verify", "--json").Stdout)
	assert.True(t, verified.Get("intact").Bool())
	assert.Equal(t, "0", verified.Get("uncovered").Raw)
}

func TestServeAnnouncesApprovalsUnderTheSecret(t *testing.T) {
	for name, given := range map[string]string{"created": "", "given": "whsec_" + strings.Repeat("Ab3d", 8)} {
		t.Run(name, func(t *testing.T) {
			type delivery struct {
				header http.Header
				body   string
			}
			deliveries := make(chan delivery, 8)
			receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				deliveries <- delivery{r.Header, string(body)}
			}))
			defer receiver.Close()
			dir := project(t, "interlock.yaml", shopPolicy)
			if given != "" {
				dir.Env = []string{"INTERLOCK_WEBHOOK_SECRET=" + given}
			}
			flags, expectedPage := []string{"--webhook", receiver.URL}, `^http://127\.0\.0\.1:[1-9]\d*`
			if given != "" {
				flags, expectedPage = append(flags, "--public-url", "https://interlock.example/ops"), `^https://interlock\.example/ops`
			}
			s := startService(t, dir, flags...)
			id := s.call(addToken(t, dir, "agent", "bot"), largeCall).Get("approval_id").Str
			s.terminate()
			require.NoError(t, s.cmd.Wait())
			require.Len(t, deliveries, 1)
			actual := <-deliveries
			assert.Equal(t, `["approval.requested","`+id+`","bot","refund",["large"]]`,
				gjson.Get(actual.body, "[type,data.id,data.agent,data.tool,data.rules]").Raw)
			assert.Regexp(t, expectedPage+"/#request="+id+"$", gjson.Get(actual.body, "data.url").Str)
			assert.NotContains(t, actual.body, "opensesame")

			created, err := os.ReadFile(filepath.Join(clitest.State(t), "webhook.secret"))
			require.Equal(t, given == "", err == nil)
			secret, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(given+string(created), "whsec_"))
			require.NoError(t, err)
			mac := hmac.New(sha256.New, secret)
			mac.Write([]byte(actual.header.Get("Webhook-Id") + "." + actual.header.Get("Webhook-Timestamp") + "." + actual.body))
			assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), actual.header.Get("Webhook-Signature"))
		})
	}
}
