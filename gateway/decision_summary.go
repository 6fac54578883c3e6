package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/interlock/interlock/audit"
	"github.com/interlock/interlock/internal/reason"
)

const (
	defaultSummaryPeriod = 24 * time.Hour
	defaultBucketCount   = 30
	maxBucketCount       = 200
	maxSummaryEntries    = 50_000
	maxAskingRules       = 10
)

// A decisionStatistics is the response of GET /v1/decisions/summary.
type decisionStatistics struct {
	Recording   bool             `json:"recording"`
	Since       time.Time        `json:"since"`
	Until       time.Time        `json:"until"`
	Truncated   bool             `json:"truncated"` // a bound ended the search, and Since is where
	Total       resultCounts     `json:"total"`
	Buckets     []decisionBucket `json:"buckets"`
	AskingRules []askingRule     `json:"asking_rules"`
}

type resultCounts struct {
	Allow     int `json:"allow"`
	Transform int `json:"transform"`
	Ask       int `json:"ask"`
	Deny      int `json:"deny"`
	Edited    int `json:"edited"`
}

func (c *resultCounts) countResult(result audit.Result) {
	switch result {
	case audit.ResultAllow:
		c.Allow++
	case audit.ResultTransform:
		c.Transform++
	case audit.ResultAsk:
		c.Ask++
	case resultEdited:
		c.Edited++
	default:
		c.Deny++
	}
}

type decisionBucket struct {
	Start time.Time `json:"start"`
	resultCounts
}

type askingRule struct {
	Rule  string `json:"rule"`
	Count int    `json:"count"`
}

// A timedResult is retained for each decision, because the buckets' width is known only after the search.
type timedResult struct {
	time   time.Time
	result audit.Result
}

// summarizeDecisions serves GET /v1/decisions/summary.
func (s *service) summarizeDecisions(ctx context.Context, r *request) (any, error) {
	filter, query, err := r.parseDecisionFilter("buckets")
	if err != nil {
		return nil, err
	}
	bucketCount, err := parseCount(query, "buckets", defaultBucketCount, maxBucketCount)
	if err != nil {
		return nil, err
	}
	search := filter.buildQuery()
	summary := decisionStatistics{Recording: s.AuditPath != "", Until: cmp.Or(search.Until, time.Now()).UTC()}
	summary.Since = cmp.Or(search.Since, summary.Until.Add(-defaultSummaryPeriod)).UTC()
	if !summary.Since.Before(summary.Until) {
		return nil, errEmptyPeriod
	}
	search.Since = summary.Since
	requests := requestCounter{hasApprovalEntries: filter.result == "", rulesByRequest: map[string][]string{}}
	if requests.hasApprovalEntries {
		search.Kind = ""
	}

	var decisions []timedResult
	entryCount := 0
	next, err := s.searchAuditLog(ctx, search, func(e audit.Entry) bool {
		if entryCount == maxSummaryEntries {
			return false
		}
		entryCount++
		row := newDecisionRow(&e)
		if !filter.matchesRow(&row) {
			return true
		}
		requests.addRow(&row)
		if e.Record != nil {
			decisions = append(decisions, timedResult{row.Time, row.Result})
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	if next.Index > 0 {
		summary.Truncated, summary.Since = true, next.Time.UTC()
	}
	summary.fillBuckets(decisions, bucketCount)
	summary.AskingRules = requests.listTopRules()
	return summary, nil
}

// fillBuckets sets Total and Buckets. A decision that was made during the search is in the last bucket.
func (s *decisionStatistics) fillBuckets(decisions []timedResult, bucketCount int) {
	width := max(1, s.Until.Sub(s.Since)/time.Duration(bucketCount))
	s.Buckets = make([]decisionBucket, bucketCount)
	for i := range s.Buckets {
		s.Buckets[i].Start = s.Since.Add(time.Duration(i) * width)
	}
	for _, d := range decisions {
		index := min(max(0, d.time.Sub(s.Since)/width), time.Duration(bucketCount-1))
		s.Buckets[index].countResult(d.result)
		s.Total.countResult(d.result)
	}
}

// A requestCounter counts each request for approval once, however often its call is retried.
type requestCounter struct {
	// hasApprovalEntries specifies that approval entries are added too. They stand for
	// the decisions that were rejected or expired, which do not name their request.
	hasApprovalEntries bool
	rulesByRequest     map[string][]string // a call that made no request has its decision's id
}

func (c *requestCounter) addRow(row *decisionRow) {
	hasEnded := row.Rule == reason.ApprovalRejected || row.Rule == reason.ApprovalExpired
	if hasEnded && c.hasApprovalEntries {
		return
	}
	id := cmp.Or(row.ApprovalID, row.ID)
	for _, rule := range row.AskedBy {
		if !slices.Contains(c.rulesByRequest[id], rule) {
			c.rulesByRequest[id] = append(c.rulesByRequest[id], rule)
		}
	}
}

// listTopRules returns the rules with the most requests, most first.
func (c *requestCounter) listTopRules() []askingRule {
	counts := map[string]int{}
	for _, rules := range c.rulesByRequest {
		for _, rule := range rules {
			counts[rule]++
		}
	}
	top := make([]askingRule, 0, len(counts))
	for rule, count := range counts {
		top = append(top, askingRule{rule, count})
	}
	slices.SortFunc(top, func(a, b askingRule) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Rule, b.Rule)) })
	return top[:min(len(top), maxAskingRules)]
}
