// The decisions view. New decisions stay buffered until the reader asks for them, so no row moves by itself.

import { DecisionFeed } from "./decision-feed.js";
import { addFilterListener, readFilters } from "./decision-filters.js";
import { createDecisionRow } from "./decision-row.js";
import { fetchSummary, findStartTime, showSummary } from "./decision-summary.js";
import { byID, draw, empty, fill } from "./dom.js";
import { addPagingListener, requestRefresh } from "./report-controls.js";
import { formatCount } from "./report-format.js";

// A summary costs the service more than a page does.
const summaryInterval = 30_000;

const rows = byID("decision-rows");
const olderButton = byID("decision-older");
const newerButton = byID("decision-newer");

// The state for the current filters. A response is dropped if its state has been replaced.
let current;

// resetDecisions makes the next refresh start from the newest decision.
export function resetDecisions() {
  current = undefined;
}

function describeEmptyList({ hasOlder, filters }) {
  if (hasOlder) return ["No match among the latest decisions", "Search older ones, or select a period."];
  if (filters.isActive) return ["No decision matches", "Try a shorter search or a longer period, or clear the filters."];
  return ["No decisions yet", "They appear here once an agent calls a tool."];
}

function showListState(feed) {
  const rowCount = rows.childElementCount;
  byID("no-audit").hidden = feed.isRecording;
  byID("decision-content").hidden = byID("decision-more-filters").hidden = !feed.isRecording;
  byID("decision-list").ariaBusy = null;
  byID("decision-results").hidden = rowCount === 0;
  draw(byID("decision-empty"), rowCount ? null : describeEmptyList(feed), (texts) => texts && empty(...texts));
  draw(byID("decision-count"), `${feed.hasOlder ? "Latest " : ""}${formatCount(rowCount, "decision")}`);
  olderButton.hidden = !feed.hasOlder;
  draw(olderButton, rowCount ? "Show older" : "Search older decisions");
  newerButton.hidden = feed.buffered.length === 0 && !feed.hasGap;
  draw(newerButton, feed.hasGap ? "Show the latest decisions" : `Show ${formatCount(feed.buffered.length, "new decision")}`);
}

async function loadFirstPage(state) {
  byID("decision-list").ariaBusy = byID("decision-summary").ariaBusy = "true";
  const decisions = await state.feed.fetchOlder();
  if (state !== current) return;
  state.isLoaded = true;
  if (!state.feed.hasOlder) state.startTime = Date.parse(decisions.at(-1)?.time);
  fill(rows, decisions.map(createDecisionRow));
  fill(byID("decision-older-error"));
}

function insertBuffered(state) {
  const decisions = state.feed.buffered.splice(0);
  rows.prepend(...decisions.map(createDecisionRow));
  state.summaryTime = 0;
}

async function refreshSummary(state) {
  const { filters } = state.feed;
  if (rows.childElementCount === 0 || Date.now() - state.summaryTime < summaryInterval) return;
  if (filters.since === undefined) state.startTime ||= await findStartTime(filters);
  const summary = await fetchSummary(filters, state.startTime);
  if (state !== current) return;
  state.summaryTime = Date.now();
  showSummary(summary);
}

async function refreshState(state) {
  await (state.isLoaded ? state.feed.pollNewer() : loadFirstPage(state));
  if (state !== current) return;
  if (rows.childElementCount === 0 && state.feed.hasGap) return restartFromNewest();
  if (rows.childElementCount === 0) insertBuffered(state);
  showListState(state.feed);
  await refreshSummary(state);
}

export async function refreshDecisions() {
  if (!current) {
    const filters = readFilters();
    draw(byID("decision-filter-error"), filters.error ?? "");
    byID("decision-list").hidden = Boolean(filters.error);
    if (filters.error) return;
    current = { feed: new DecisionFeed(filters), isLoaded: false, summaryTime: 0 };
  }
  // Concurrent callers share one refresh, and its failure.
  const state = current;
  state.refresh ??= refreshState(state).finally(() => (state.refresh = undefined));
  await state.refresh;
}

function restartFromNewest() {
  resetDecisions();
  requestRefresh();
}

addFilterListener(resetDecisions);

addPagingListener({ button: olderButton, errorElement: byID("decision-older-error"), list: rows }, async () => {
  const state = current;
  if (!state?.isLoaded) return;
  const decisions = await state.feed.fetchOlder();
  if (state !== current) return;
  rows.append(...decisions.map(createDecisionRow));
  showListState(state.feed);
});

newerButton.addEventListener("click", () => {
  if (current?.isLoaded && !current.feed.hasGap) {
    insertBuffered(current);
    showListState(current.feed);
    requestRefresh();
  } else {
    restartFromNewest();
  }
  const table = byID("decision-table");
  table.focus({ preventScroll: true });
  if (table.getBoundingClientRect().top < 0) table.scrollIntoView();
});
