package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/cmd/interlock/internal/app"
)

// auditFlags select the log and the entries to read.
type auditFlags struct {
	Agent       string   `group:"Filters" placeholder:"ID" help:"Only this agent."`
	Session     string   `group:"Filters" placeholder:"ID" help:"Only this session."`
	Tool        string   `group:"Filters" placeholder:"NAME" help:"Only this tool."`
	Tenant      string   `group:"Filters" placeholder:"ID" help:"Only this tenant."`
	Actor       string   `group:"Filters" placeholder:"ID" help:"Only this actor."`
	Environment string   `group:"Filters" placeholder:"NAME" help:"Only this environment."`
	Server      string   `group:"Filters" placeholder:"NAME" help:"Only this MCP server."`
	Approver    string   `group:"Filters" placeholder:"NAME" help:"Only the calls that this person approved, and their answers."`
	Field       []string `group:"Filters" sep:"none" placeholder:"NAME[=VALUE]" help:"Only entries that have this audit field, or this value in it."`
	Result      string   `group:"Filters" placeholder:"RESULT" help:"Only decisions whose result is allow, deny, ask or transform."`
	Kind        string   `group:"Filters" placeholder:"KIND" help:"Only one kind of entry: decision, approval, outcome, pin, prune, crash, resume or close."`
	Since       string   `group:"Filters" placeholder:"WHEN" help:"From this time: an age (90m, 7d), a local date (2026-03-01) or RFC 3339."`
	Until       string   `group:"Filters" placeholder:"WHEN" help:"Up to, but not including, this time."`
	stateDirFlag
	jsonFlag
}

// withLog calls read with the log's path and the filter.
func (f *auditFlags) withLog(read func(path string, filter audit.Filter) error) error {
	result, resultErr := parseFilterWord("--result", f.Result, "allow", "deny", "ask", "transform")
	kind, kindErr := parseFilterWord("--kind", f.Kind, "decision", "approval", "outcome", "pin", "prune", "crash", "resume", "close")
	since, sinceErr := parseFilterTime("--since", f.Since)
	until, untilErr := parseFilterTime("--until", f.Until)
	fieldName, fieldValue, fieldErr := parseFieldFilter(f.Field)
	dir, dirErr := app.ResolveStateDir(f.State)
	if err := errors.Join(resultErr, kindErr, sinceErr, untilErr, fieldErr, dirErr); err != nil {
		return err
	}
	if !until.IsZero() && !since.Before(until) {
		return errors.New("--since must be earlier than --until")
	}
	err := read(app.AuditPath(dir), audit.Filter{
		Agent: f.Agent, Session: f.Session, Tool: f.Tool,
		Tenant: f.Tenant, Actor: f.Actor, Environment: f.Environment, Server: f.Server,
		Approver: f.Approver, FieldName: fieldName, FieldValue: fieldValue,
		Result: audit.Result(result), Kind: audit.Kind(kind), Since: since, Until: until,
	})
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no audit log in %s", dir)
	}
	return err
}

// parseFieldFilter splits the value of --field. It rejects a second one, which a filter cannot apply.
func parseFieldFilter(flagValues []string) (name, value string, err error) {
	if len(flagValues) == 0 {
		return "", "", nil
	}
	if len(flagValues) > 1 {
		return "", "", fmt.Errorf("--field is given %d times, but must be given at most once", len(flagValues))
	}
	name, value, hasValue := strings.Cut(flagValues[0], "=")
	if name == "" || hasValue && value == "" {
		return "", "", fmt.Errorf("--field is %q, but must be NAME or NAME=VALUE", flagValues[0])
	}
	return name, value, nil
}

// parseFilterWord returns text in lower case. It must be empty or one of valid.
func parseFilterWord(flag, text string, valid ...string) (string, error) {
	word := strings.ToLower(text)
	if word != "" && !slices.Contains(valid, word) {
		return "", fmt.Errorf("%s is %q, but must be one of %s", flag, text, strings.Join(valid, ", "))
	}
	return word, nil
}

// parseFilterTime parses an age, a date or a time. Empty text gives the zero time.
func parseFilterTime(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, ok := parseAge(text); ok {
		return time.Now().Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.ToUpper(text), time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is %q, but must be an age (90m, 7d), a date (2026-03-01) or a time (2026-03-01T09:00:00Z)", flag, text)
}

// parseAge parses a number of days, such as 7d, or a duration that is not negative.
func parseAge(text string) (age time.Duration, ok bool) {
	text = strings.ToLower(text)
	if count, isDays := strings.CutSuffix(text, "d"); isDays {
		days, err := strconv.ParseUint(count, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}
