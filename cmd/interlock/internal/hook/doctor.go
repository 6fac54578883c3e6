package hook

import (
	"slices"

	"github.com/tidwall/gjson"
)

// NewSampleEvent returns a pre-tool event of host for shellCommand in directory,
// or nil for an unknown host. The hook evaluates it as a preview, which spends no
// budget, opens no approval request and writes no record.
func NewSampleEvent(host, directory, shellCommand string) []byte {
	d := findDialect(host)
	if d == nil {
		return nil
	}
	sample := object{
		previewField:       true,
		workDirField:       directory,
		d.fields.sessionID: "interlock-doctor",
		d.fields.tool:      d.shellName,
		d.fields.args:      object{"command": shellCommand},
	}
	if d.preEvent != "" {
		sample[eventNameField] = d.preEvent
	}
	return encodeJSON(sample)
}

// IsDenial reports whether a hook process responded to a pre-tool event with
// host's own denial. A process that only failed, such as a missing program, did not.
func IsDenial(host string, exitStatus int, stdout []byte) bool {
	d := findDialect(host)
	if d == nil || exitStatus != blockingStatus {
		return false
	}
	reason := gjson.GetBytes(stdout, "[reason,permissionDecisionReason].0").Str
	return gjson.GetBytes(stdout, "@ugly").Raw+"\n" == string(encodeJSON(d.encodeDenial(reason)))
}

// ListLimitations returns what the hook cannot enforce on host, one sentence each.
func ListLimitations(host string) []string {
	d := findDialect(host)
	if d == nil {
		return nil
	}
	return slices.Clone(d.limitations)
}
