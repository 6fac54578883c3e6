//go:build linux

package soak

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

// Each call has a tool name of its own, KIND_NUMBER, by which it is found in
// the audit log. Every callsPerBudget calls pay from a new budget.
const (
	callsPerBudget = 100
	price, budget  = 3, 20
	result         = "the tool ran"
	addressSuffix  = "@example.com" // a lookup returns its tool name and this
)

// A call is one tool call.
type call struct {
	tool   string
	caller string // a tenant or a coding agent; empty for a proxy
	to     string // the placeholder that a mail is sent to
}

func (c call) formatArguments() string { return fmt.Sprintf(`{"amount":%d,"to":%q}`, price, c.to) }

// renderPolicy returns a policy in which all callers share each pay budget and, if
// hasTenants is set, each tenant has its own fee budgets.
func renderPolicy(budgets int, hasTenants bool) []byte {
	text := []byte(`version: 1
rules:
  - {name: everything, tools: ["*"], action: allow}
  - {name: refused-wipe, tools: [wipe_*], action: deny}
  - {name: transfers, tools: [wire_*], action: ask}
restore:
  - {kinds: [emails], tools: [mail_*], arguments: [to]}
limits:
  - {name: at-once, concurrent: 16, lease: 3s, per: global}
`)
	for i := range budgets {
		text = fmt.Appendf(text, "  - {name: refused-pay%d, tools: [pay%[1]d_*], cost: args.amount, max: %d, per: global}\n", i, budget)
		if hasTenants && i%feeBudgetSpan == 0 {
			text = fmt.Appendf(text, "  - {name: refused-fee%d, tools: [fee%[1]d_*], cost: args.amount, max: %d, per: tenant}\n", i, budget)
		}
	}
	return text
}

func getToolKind(tool string) string {
	kind, _, _ := strings.Cut(tool, "_")
	return kind
}

func formatToolCall(tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"method":"tools/call","params":{"name":%[1]q,"arguments":%s}}`, tool, arguments)
}

// A toolServer is the MCP server in which every tool runs. It lives in the test's
// process, so no fault can erase its list of runs.
type toolServer struct {
	mu   sync.Mutex
	runs map[string][]toolRun
}

// A toolRun is one execution of a tool.
type toolRun struct {
	time time.Time
	to   string // the argument, as the tool received it
}

func (b *toolServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		ID     json.RawMessage
		Params struct {
			Name      string
			Arguments struct{ To string }
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	b.runs[call.Params.Name] = append(b.runs[call.Params.Name], toolRun{time.Now(), call.Params.Arguments.To})
	b.mu.Unlock()
	time.Sleep(10 * time.Millisecond) // so that faults find calls running
	text := result
	if getToolKind(call.Params.Name) == "lookup" {
		text += " and found " + call.Params.Name + addressSuffix
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%q}]}}`, call.ID, text)
}

var client = &http.Client{Timeout: waitTimeout, Transport: &http.Transport{}}

func post(url, token, body string) (string, error) {
	return sendRequest(http.MethodPost, url, token, body)
}

// sendRequest returns the response's body, or an error that starts with a status of 300 or more.
func sendRequest(method, url, token, body string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(responseBody))
	}
	return string(responseBody), err
}

// serveStdio is the toolServer as a stdio server.
func serveStdio(tools string) error {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		responseBody, err := post(tools, "", lines.Text())
		if err != nil {
			return err
		}
		fmt.Println(responseBody)
	}
	return lines.Err()
}
