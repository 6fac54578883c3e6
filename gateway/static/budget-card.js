// The card of one limit, with its counters.

import { get } from "./api.js";
import { computeShare, describeLimit, describeOwner, describeRelease, describeUsage, ownerFields } from "./budget-text.js";
import { draw, el } from "./dom.js";
import { addPagingListener } from "./report-controls.js";
import { formatCount } from "./report-format.js";

const initialRowCount = 5;
const rowIncrement = 20;
const pageSize = 100;
const warningShare = 0.8;

const buildKey = (counter) => JSON.stringify(ownerFields.map((name) => counter[name]));

// mergeCounter combines the rows that different pages have for one counter. On Valkey a row can also repeat.
function mergeCounter(earlier, later) {
  if (!earlier?.partial) return later;
  if (later.kind !== "unique") return Number(later.used) > Number(earlier.used) ? later : earlier;
  const times = [earlier, later].flatMap((row) => [row.frees_at, row.resets_at]).filter(Boolean);
  times.sort((a, b) => Date.parse(a) - Date.parse(b));
  return { ...later, used: String(Number(earlier.used) + Number(later.used)), frees_at: times[0], resets_at: times.at(-1) };
}

// mergePages sorts each page, fullest first, but not the result: loading a page moves no earlier row.
function mergePages(pages) {
  const counters = new Map();
  for (const page of pages) {
    for (const counter of page.limits.toSorted((a, b) => computeShare(b) - computeShare(a))) {
      const key = buildKey(counter);
      counters.set(key, mergeCounter(counters.get(key), counter));
    }
  }
  return [...counters.values()];
}

function createMeter(share) {
  const level = el(`span.${share >= 1 ? "deny" : share >= warningShare ? "ask" : "transform"}`);
  level.style.width = `${Math.min(100, 100 * share)}%`;
  return el("div.meter", share > 0 && level);
}

function createCounterItem(counter, { per }, hasMorePages) {
  const share = computeShare(counter);
  const owner = describeOwner(counter) ?? (per.includes("global") ? "All agents" : `Calls with no ${per.join(" or ")}`);
  return el("li",
    el("span.owner", owner, share >= 1 && [" ", el("span.pill.deny", "Full")]),
    el("span.figure", counter.partial && hasMorePages && "at least ", describeUsage(counter)),
    counter.max && createMeter(share),
    el("small", describeRelease(counter)));
}

export class BudgetCard {
  #header = el("header");
  #list = el("ul");
  #note = el("small.budget-note");
  #moreButton = el("button.quiet", "Show more");
  #error = el("p.error");
  element = el("section.card.budget", this.#header, this.#list, el("footer", this.#note, this.#moreButton), this.#error);

  #filter;
  #definition;
  #pages = []; // responses of GET /v1/limits; empty until the first has arrived
  #rowCount = initialRowCount;

  // filter holds the query parameters that select counters.
  constructor(name, filter) {
    this.#filter = { ...filter, name };
    this.element.dataset.name = name;
    this.#error.role = "alert";
    this.#moreButton.ariaLabel = `Show more counters of ${name}`;
    addPagingListener({ button: this.#moreButton, errorElement: this.#error, list: this.#list }, () => this.#showMore());
  }

  get #cursor() {
    return this.#pages.at(-1)?.next;
  }

  #fetchPage(cursor = "") {
    return get(`v1/limits?${new URLSearchParams({ ...this.#filter, limit: pageSize, cursor })}`);
  }

  // setDefinition shows the limit. counters is all of its counters, or undefined if reloadPages must fetch them.
  setDefinition(definition, counters) {
    this.#definition = definition;
    if (counters) this.#pages = [{ limits: counters }];
    this.#render();
  }

  // reloadPages fetches as many pages as the card has, and at least one.
  async reloadPages() {
    const previous = this.#pages;
    const pages = [await this.#fetchPage()];
    while (pages.length < previous.length && pages.at(-1).next) pages.push(await this.#fetchPage(pages.at(-1).next));
    if (this.#pages !== previous) return; // #showMore has added a page
    this.#pages = pages;
    this.#render();
  }

  async #showMore() {
    const previous = this.#pages;
    const loadedCount = mergePages(previous).length;
    const rowCount = Math.min(this.#rowCount, loadedCount) + rowIncrement;
    if (this.#cursor && loadedCount < rowCount) this.#pages = [...previous, await this.#fetchPage(this.#cursor)];
    this.#rowCount = rowCount;
    this.#render();
  }

  #describeCoverage(shownCount, loadedCount) {
    if (!this.#definition.counted) return "Checked on each call; it has no counter.";
    if (this.#pages.length === 0) return "Loading counters…";
    if (this.#cursor && loadedCount === 0) return "No counter found yet. There are more to search.";
    if (this.#cursor) return `${formatCount(shownCount, "counter")} shown. A fuller one may be on a later page.`;
    if (loadedCount === 0) return Object.keys(this.#filter).length > 1 ? "No counter matches the filter." : "Nothing is counted against it.";
    return shownCount < loadedCount ? `${shownCount} of ${formatCount(loadedCount, "counter")}` : "";
  }

  #render() {
    const definition = this.#definition;
    const counters = mergePages(this.#pages);
    const isComplete = this.#pages.length > 0 && !this.#cursor;
    const isUnused = definition.counted && isComplete && counters.length === 0;
    draw(this.#header, [definition, isUnused], () => [
      el("h2", el("bdi", definition.name)),
      definition.observed && el("span.pill.transform", "Observed only"),
      isUnused && el("span.pill", "Unused"),
      el("p.muted", describeLimit(definition)),
    ]);
    const items = counters.slice(0, this.#rowCount).map((counter) => createCounterItem(counter, definition, !isComplete));
    // The text includes the countdowns, which change although the counters do not.
    draw(this.#list, items.map((item) => item.textContent), () => items);
    draw(this.#note, this.#describeCoverage(items.length, counters.length));
    this.#moreButton.hidden = !this.#cursor && items.length === counters.length;
  }
}
