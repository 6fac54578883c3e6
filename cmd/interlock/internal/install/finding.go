package install

// A Severity classifies a [Finding].
type Severity string

// The severities, in ascending order.
const (
	Passed  Severity = "ok"
	Note    Severity = "note" // something that Interlock cannot check or change
	Failure Severity = "fail" // the agent is not guarded, or cannot work
)

// A Finding is the result of one check.
type Finding struct {
	Severity Severity `json:"status"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"` // set for each Failure
}
