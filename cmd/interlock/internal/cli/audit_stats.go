package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/interlock/interlock"
	"github.com/interlock/interlock/audit"
)

const (
	chartWidth = 30
	chartRows  = 10
)

type auditStatsCmd struct{ auditFlags }

func (*auditStatsCmd) Help() string {
	return `Each chart shows its ten largest counts; --json has them all.

Examples:

  interlock audit stats --since 7d
  interlock audit stats --agent billing-bot --json`
}

type countsByName map[string]int

type auditStats struct {
	Entries  int          `json:"entries"`
	Calls    int          `json:"calls"` // pre_tool_call decisions, as are the next three
	Results  countsByName `json:"results"`
	Tools    countsByName `json:"tools"`
	Agents   countsByName `json:"agents"`
	Reasons  countsByName `json:"reasons"` // of denials and escalations, at any point
	Reviews  countsByName `json:"answers"`
	Outcomes countsByName `json:"outcomes"`
}

func (s *auditStats) addEntry(e *audit.Entry) {
	s.Entries++
	switch {
	case e.Record != nil:
		result := e.Result()
		if e.Record.Point == interlock.PreToolCall {
			s.Calls++
			s.Results[string(result)]++
			s.Tools[e.Tool]++
			s.Agents[e.Agent]++
		}
		if result == audit.ResultDeny || result == audit.ResultAsk {
			s.Reasons[e.Record.SummarizeReason()]++
		}
	case e.Approval != nil && e.Approval.Answer != "":
		s.Reviews[e.Approval.Answer]++
	case e.Outcome != nil:
		s.Outcomes[string(e.Outcome.Status)]++
	}
}

func (c *auditStatsCmd) Run(in *invocation) error {
	return c.withLog(func(path string, filter audit.Filter) error {
		s := auditStats{Results: countsByName{}, Tools: countsByName{}, Agents: countsByName{}, Reasons: countsByName{}, Reviews: countsByName{}, Outcomes: countsByName{}}
		progress := in.newProgressLine("Counting")
		defer progress.clear()
		for e, err := range audit.Read(progress.attach(in.ctx), path, filter) {
			if err != nil {
				return err
			}
			s.addEntry(&e)
		}
		progress.clear()
		if c.JSON {
			return in.printJSON(s)
		}
		in.printf("Entries: %d. Tool calls: %d.\n", s.Entries, s.Calls)
		in.printChart("Calls by result", s.Results)
		in.printChart("Calls by tool", s.Tools)
		in.printChart("Calls by agent", s.Agents)
		in.printChart("Denied or asked, by reason", s.Reasons)
		in.printChart("Reviews", s.Reviews)
		in.printChart("Outcomes", s.Outcomes)
		return nil
	})
}

func (in *invocation) printChart(title string, counts countsByName) {
	if len(counts) == 0 {
		return
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	in.printf("\n%s\n", in.colorize(bold, title))
	for _, name := range names[:min(len(names), chartRows)] {
		bar := strings.Repeat("█", max(1, counts[name]*chartWidth/counts[names[0]]))
		in.printf("  %-*s %7d  %s\n", chartWidth, bar, counts[name], cmp.Or(name, "-"))
	}
	if len(names) > chartRows {
		in.printf("  and %d more\n", len(names)-chartRows)
	}
}
