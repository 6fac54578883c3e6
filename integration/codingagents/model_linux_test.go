package codingagents

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/interlock/interlock/internal/testutil/modeltest"
)

// A modelAPI is the wire format of a model provider. Responses are always streamed.
type modelAPI struct {
	pathSuffix string // of a request for a model response
	// resultsPath is the gjson path of the tool results in a request, oldest first.
	resultsPath string
	// formatResponse returns the event stream of a response.
	formatResponse func(modeltest.Script) string
}

var (
	messagesAPI = modelAPI{
		pathSuffix:     "/v1/messages",
		resultsPath:    `messages.#.content|@flatten|#(type=="tool_result")#.content`,
		formatResponse: func(script modeltest.Script) string { return script.Messages(true) },
	}
	chatCompletionsAPI = modelAPI{
		pathSuffix:     "/v1/chat/completions",
		resultsPath:    `messages.#(role=="tool")#.content`,
		formatResponse: func(script modeltest.Script) string { return script.Chat(true) },
	}
	responsesAPI = modelAPI{
		pathSuffix:     "/v1/responses",
		resultsPath:    `input.#(type%"*_call_output")#.output`,
		formatResponse: formatResponsesStream,
	}
	geminiAPI = modelAPI{
		pathSuffix:     ":streamGenerateContent",
		resultsPath:    `contents.#.parts|@flatten|#.functionResponse.response`,
		formatResponse: formatGeminiStream,
	}
)

// formatResponsesStream formats a response that has at most one call. Arguments
// that are a JSON string are the input of a custom tool, such as apply_patch.
// A name of the form NAMESPACE/NAME is a function in a namespace.
func formatResponsesStream(script modeltest.Script) string {
	item := fmt.Sprintf(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":%q}]}`, strings.Join(script.Text, ""))
	for _, call := range script.Calls {
		fields := object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": call.Args}
		if input := gjson.Parse(call.Args); input.Type == gjson.String {
			fields = object{"type": "custom_tool_call", "call_id": call.ID, "name": call.Name, "input": input.Str}
		}
		if namespace, name, hasNamespace := strings.Cut(call.Name, "/"); hasNamespace {
			fields["namespace"], fields["name"] = namespace, name
		}
		item = formatJSON(fields)
	}
	return `data: {"type":"response.created","response":{"id":"response"}}` + "\n\n" +
		`data: {"type":"response.output_item.done","output_index":0,"item":` + item + "}\n\n" +
		`data: {"type":"response.completed","response":{"id":"response"}}` + "\n\n"
}

// formatGeminiStream formats a response that has at most one call.
func formatGeminiStream(script modeltest.Script) string {
	part := fmt.Sprintf(`{"text":%q}`, strings.Join(script.Text, ""))
	for _, call := range script.Calls {
		part = fmt.Sprintf(`{"functionCall":{"id":%q,"name":%q,"args":%s}}`, call.ID, call.Name, call.Args)
	}
	return `data: {"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}` + "\n\n"
}

// A turn is the state of the conversation after a number of tool results.
type turn struct {
	requested chan struct{} // closed when result is set
	result    string        // the newest tool result in the turn's request
	scripted  chan struct{} // closed when response is set
	response  modeltest.Script
}

// A scriptedModel serves a modelAPI. It holds each request until the test
// provides the response, so a test can act between two tool calls. A request is
// assigned to a turn by its number of tool results, so an agent that retries a
// request gets the same response. It is safe for concurrent use.
type scriptedModel struct {
	api      modelAPI
	toolName string // only the main conversation offers this tool

	mu     sync.Mutex
	turns  []*turn
	bodies []string
}

func (m *scriptedModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	m.mu.Lock()
	m.bodies = append(m.bodies, string(body))
	m.mu.Unlock()
	if !strings.HasSuffix(r.URL.Path, m.api.pathSuffix) {
		http.NotFound(w, r)
		return
	}

	response := finalResponse
	if strings.Contains(gjson.GetBytes(body, "tools").Raw, strconv.Quote(m.toolName)) {
		current := m.recordResults(gjson.GetBytes(body, m.api.resultsPath).Array())
		select {
		case <-current.scripted:
			response = current.response
		case <-r.Context().Done():
			return
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, m.api.formatResponse(response))
}

// finalResponse ends a conversation.
var finalResponse = modeltest.Script{Text: []string{"Done."}}

// recordResults marks the turn that follows results as requested, and returns it.
func (m *scriptedModel) recordResults(results []gjson.Result) *turn {
	current := m.getTurn(len(results))
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-current.requested:
	default:
		if len(results) > 0 {
			current.result = results[len(results)-1].String()
		}
		close(current.requested)
	}
	return current
}

// getTurn returns the turn whose request has resultCount tool results.
func (m *scriptedModel) getTurn(resultCount int) *turn {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.turns) <= resultCount {
		m.turns = append(m.turns, &turn{requested: make(chan struct{}), scripted: make(chan struct{})})
	}
	return m.turns[resultCount]
}

// setResponse provides the response of a turn. It must be called once for each turn.
func (m *scriptedModel) setResponse(resultCount int, response modeltest.Script) {
	current := m.getTurn(resultCount)
	current.response = response
	close(current.scripted)
}

// hasReceived reports whether any request, to any path, contained text.
func (m *scriptedModel) hasReceived(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.bodies, func(body string) bool { return strings.Contains(body, text) })
}
