package audit

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/approval"
	"github.com/interlock/interlock/guard"
	"github.com/interlock/interlock/interceptors"
)

func newField(t *testing.T, name, jsonText string) interlock.Field {
	value, err := interlock.NewValue(json.RawMessage(jsonText))
	require.NoError(t, err)
	return interlock.Field{Name: name, Value: value}
}

func listMatchingIndexes(t *testing.T, path string, f Filter) (indexes []int64) {
	for e, err := range Read(t.Context(), path, f) {
		require.NoError(t, err)
		indexes = append(indexes, e.Index)
	}
	return indexes
}

func TestEntriesHaveCallerApprovalsAndFields(t *testing.T) {
	ctx, path := t.Context(), tempLogPath(t)
	l := mustOpenLog(t, Config{Path: path})
	approved, other := newTestRecord("c1"), newTestRecord("c2")
	approved.TenantID, approved.ActorID, approved.Environment, approved.Server = "acme", "u7", "production", "shop"
	approved.Approvals = []interlock.Approval{{RequestID: "r1", Approvers: []string{"lead", "finance"}}}
	approved.Fields = []interlock.Field{newField(t, "amount", `12.50`), newField(t, "order.id", `"A-1"`)}
	other.TenantID = "Acme"
	other.Fields = []interlock.Field{newField(t, "amount", `9007199254740993`), newField(t, "items", "[1,\n 2]")}
	require.NoError(t, l.WriteApproval(ctx, approval.Request{ID: "r1", Tenant: "acme", Votes: []approval.Vote{{By: "lead", Approved: true}}}))
	require.NoError(t, l.Write(ctx, approved))
	require.NoError(t, l.WriteOutcome(ctx, guard.Outcome{Decision: approved, DecisionID: approved.ID(), Status: guard.Succeeded}))
	require.NoError(t, l.Write(ctx, other))

	for f, expected := range map[Filter][]int64{
		{Tenant: "acme"}: {1, 2, 3}, {Tenant: "Acme"}: {4}, {Tenant: "acm"}: nil,
		{Actor: "u7"}: {2, 3}, {Environment: "Production"}: {2, 3}, {Server: "shop"}: {2, 3}, {Server: "mail"}: nil,
		{Approver: "LEAD"}: {1, 2, 3}, {Approver: "finance"}: {2, 3}, {Approver: "lead", Tenant: "Acme"}: nil,
		{FieldName: "amount"}: {2, 3, 4}, {FieldName: "order"}: nil,
		{FieldName: "order.id", FieldValue: "A-1"}:            {2, 3},
		{FieldName: "amount", FieldValue: "12.5"}:             {2, 3},
		{FieldName: "amount", FieldValue: "9007199254740993"}: {4},
		{FieldName: "amount", FieldValue: "9007199254740992"}: nil,
		{FieldName: "items", FieldValue: "[1,2]"}:             {4},
	} {
		assert.Equal(t, expected, listMatchingIndexes(t, path, f), "%+v", f)
	}
	_, err := Last(ctx, path, 1, Filter{FieldValue: "A-1"})
	require.ErrorContains(t, err, "FieldName")

	decisionFilter := Filter{Tenant: "acme", Kind: KindDecision}
	entries, err := Last(ctx, path, 1, decisionFilter)
	require.NoError(t, err)
	actual := entries[0].Record
	assert.Equal(t, []any{"acme", "u7", approved.Approvals, approved.Fields}, []any{actual.TenantID, actual.ActorID, actual.Approvals, actual.Fields})

	var out strings.Builder
	require.NoError(t, WriteCSV(&out, Read(ctx, path, decisionFilter)))
	rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, []string{"r1", "", "", "", "", "", "acme", "u7", "production", "shop", "lead, finance", `{"amount":12.50,"order.id":"A-1"}`}, rows[1][15:])
}

func TestCallerAndFieldsAreMasked(t *testing.T) {
	path := tempLogPath(t)
	l := mustOpenLog(t, Config{Path: path})
	for _, actor := range []string{"first@example.com", "second@example.com"} {
		r := newTestRecord("c1")
		r.Masker, r.ActorID = interceptors.Detect(interceptors.Emails, interceptors.Cards), actor
		r.Approvals = []interlock.Approval{{Approvers: []string{"lead@example.org"}}}
		r.Fields = []interlock.Field{
			newField(t, "to", `"`+strings.Repeat("x ", 122)+actor+`"`), newField(t, "card", `4111111111111111`),
			newField(t, "password", `"Zx81kQpw7Lm2vB"`), newField(t, actor, `true`), {Name: "zero"},
		}
		require.NoError(t, l.Write(t.Context(), r))
	}
	text := strings.Join(readRawLines(t, path), "")
	for _, hidden := range []string{"first@", "second@", "4111111111111111", "Zx81kQpw7Lm2vB"} {
		assert.NotContains(t, text, hidden)
	}
	assert.Equal(t, []int64{2}, listMatchingIndexes(t, path, Filter{Actor: "second@example.com"}))
	assert.Equal(t, []int64{1, 2}, listMatchingIndexes(t, path, Filter{Approver: "lead@example.org"}))
}

func TestOversizedAnnotationsAreTruncated(t *testing.T) {
	path := tempLogPath(t)
	l := mustOpenLog(t, Config{Path: path})
	escaped := strings.Repeat("\x01", 5000)
	r := newTestRecord(escaped)
	r.AgentID, r.SessionID, r.ToolName, r.Verdict.Reason = escaped, escaped, escaped, escaped
	r.TenantID, r.ActorID, r.Environment, r.Server = escaped, escaped, escaped, escaped
	r.Approvals = []interlock.Approval{{RequestID: "r1"}}
	for index := range 32 {
		r.Fields = append(r.Fields, newField(t, fmt.Sprint(index, escaped), `"`+strings.Repeat(`\u0001`, 5000)+`"`))
		r.Approvals[0].Approvers = append(r.Approvals[0].Approvers, escaped)
	}
	require.NoError(t, l.Write(t.Context(), r))
	assert.LessOrEqual(t, len(readRawLines(t, path)[0]), maxEntrySize)
	e := decodeLog(t, path)[0]
	assert.True(t, e.Cut)
	assert.NotEmpty(t, e.Fields)
	assert.Equal(t, "r1", e.Approvals[0].Request)
	assert.Equal(t, []int64{1}, listMatchingIndexes(t, path, Filter{
		Tenant: escaped, Approver: escaped, FieldName: "0" + escaped, FieldValue: escaped,
	}))
}
