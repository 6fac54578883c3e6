// The chart of decisions over time, and the rules that ask most. The stylesheet
// fixes their heights, so that an update does not move the table below them.

import { get, now } from "./api.js";
import { buildQuery, setSearchText } from "./decision-filters.js";
import { results } from "./decision-row.js";
import { byID, draw, el, fill } from "./dom.js";
import { formatCount, formatTime, minute } from "./report-format.js";

const bucketCount = 36;
const probeBucketCount = 200;
const maxRuleCount = 5;

const sumResults = (counts) => results.reduce((sum, result) => sum + counts[result], 0);

const describeResults = (counts) => results.filter((result) => counts[result]).map((result) => `${counts[result]} ${result}`).join(", ");

const getEndTime = (filters) => Math.min(filters.until ?? Infinity, now());

// findStartTime approximates the time of the oldest decision that the service counts for filters.
// Each request narrows the period to the first bucket that has a decision.
export async function findStartTime(filters) {
  let since = 0;
  for (;;) {
    const summary = await get(`v1/decisions/summary?${buildQuery(filters, { since: since || 1, buckets: probeBucketCount })}`);
    const index = summary.buckets.findIndex((bucket) => sumResults(bucket) > 0);
    since = Date.parse(index < 0 ? summary.since : summary.buckets[index].start);
    // A truncated summary is requested for a longer period again, so that it is reported as truncated.
    if (summary.truncated) return 1;
    if (index < probeBucketCount / 8 || getEndTime(filters) - since < minute) return since;
  }
}

// fetchSummary covers the period of filters. If that has no start, it starts at defaultSince.
export function fetchSummary(filters, defaultSince) {
  const since = filters.duration ? now() - filters.duration : filters.since ?? Math.min(defaultSince, getEndTime(filters) - minute);
  return get(`v1/decisions/summary?${buildQuery(filters, { since, buckets: bucketCount })}`);
}

function createBar(bucket, maxCount, timeOptions) {
  const bar = el("div", results.filter((result) => bucket[result]).map((result) => {
    const segment = el(`span.${result}`);
    segment.style.height = `${(100 * bucket[result]) / maxCount}%`;
    return segment;
  }));
  bar.title = `From ${formatTime(bucket.start, timeOptions)}: ${describeResults(bucket) || "no decisions"}`;
  return bar;
}

function createChart({ since, until, truncated, total, buckets }) {
  const timeOptions = { hasSeconds: Date.parse(until) - Date.parse(since) < bucketCount * minute };
  const [start, end] = [since, until].map((time) => formatTime(time, timeOptions));
  const maxCount = Math.max(...buckets.map(sumResults));
  const bars = el("div.chart-bars", buckets.map((bucket) => createBar(bucket, maxCount, timeOptions)));
  bars.role = "img";
  bars.ariaLabel = `Decisions from ${start} to ${end}: ${describeResults(total) || "none"}`;
  const count = formatCount(sumResults(total), "decision");
  return [
    el("div.chart-title",
      el("h2", truncated ? `Latest ${count}` : count),
      truncated ? el("small.warning", "Older ones are not counted") : maxCount > 0 && el("small", `Tallest bar: ${maxCount.toLocaleString()}`)),
    bars,
    el("div.chart-axis", el("span", start), el("span", end)),
    el("ul.chart-legend", results.map((result) => el(`li.${result}`, el("strong", total[result].toLocaleString()), " ", el("span", result)))),
  ];
}

function createRuleItem({ rule, count }, index, [top]) {
  const button = el("button", el("bdi", rule), " ", el("strong", count.toLocaleString()));
  button.title = `${rule}: ${formatCount(count, "request")} for approval. Press to search for this rule.`;
  button.style.setProperty("--share", `${(100 * count) / top.count}%`);
  button.dataset.rule = rule;
  button.addEventListener("click", () => setSearchText(rule));
  return el("li", button);
}

function showAskingRules(rules) {
  const container = byID("asking-rules");
  const focusedRule = document.activeElement.dataset.rule;
  draw(container, rules, () => (rules.length ? el("ol", rules.map(createRuleItem)) : el("p.muted", "No rule asked for approval.")));
  const focusedButton = [...container.querySelectorAll("button")].find((button) => button.dataset.rule === focusedRule);
  focusedButton?.focus({ preventScroll: true });
}

export function showSummary(summary) {
  fill(byID("decision-chart"), createChart(summary));
  showAskingRules(summary.asking_rules.slice(0, maxRuleCount));
  byID("decision-summary").ariaBusy = null;
}
