// Reads the decisions that match one set of filters: older ones by page, and newer ones by polling.

import { get, now } from "./api.js";
import { buildQuery } from "./decision-filters.js";

const pageSize = 50;
// The service bounds the work for each request, so one page may take several.
const maxRequestsPerPage = 5;
const maxBufferedCount = 200;
// Consecutive polls overlap by this many milliseconds, which covers the error of now().
const pollOverlap = 15_000;

// Retries of a call share an id.
const buildKey = (decision) => `${decision.id} ${decision.time}`;

export class DecisionFeed {
  isRecording = true;
  hasOlder = true;
  buffered = []; // newer than the first page and not yet shown, newest first
  hasGap = false; // there are more new decisions than buffered holds
  #cursor;
  #keys = new Set();
  #newestTime;
  #lastPollTime = now();

  // filters is a result of readFilters.
  constructor(filters) {
    this.filters = filters;
  }

  #removeDuplicates(decisions) {
    const unseen = decisions.filter((decision) => !this.#keys.has(buildKey(decision)));
    for (const decision of unseen) this.#keys.add(buildKey(decision));
    return unseen;
  }

  // fetchOlder returns the next page, which can be empty although hasOlder is true. A failure changes no state.
  async fetchOlder() {
    let page = { next: this.#cursor };
    let requestCount = 0;
    do {
      page = await get(`v1/decisions?${buildQuery(this.filters, { limit: pageSize, cursor: page.next })}`);
      requestCount++;
    } while (page.next && page.decisions.length === 0 && requestCount < maxRequestsPerPage);
    this.isRecording = page.recording;
    this.#cursor = page.next;
    this.hasOlder = Boolean(page.next);
    this.#newestTime ??= page.decisions[0]?.time;
    return this.#removeDuplicates(page.decisions);
  }

  // pollNewer adds to buffered the decisions made since the previous poll.
  async pollNewer() {
    const startTime = now();
    const earliest = Math.max(this.#lastPollTime - pollOverlap, this.filters.since ?? 0);
    if (this.hasGap || earliest >= this.filters.until) return;
    const since = Date.parse(this.#newestTime) >= earliest ? this.#newestTime : earliest;
    const page = await get(`v1/decisions?${buildQuery(this.filters, { since, limit: maxBufferedCount })}`);
    this.isRecording = page.recording;
    this.#lastPollTime = startTime;
    this.#newestTime = page.decisions[0]?.time ?? this.#newestTime;
    this.buffered.unshift(...this.#removeDuplicates(page.decisions));
    this.hasGap = Boolean(page.next) || this.buffered.length > maxBufferedCount;
  }
}
