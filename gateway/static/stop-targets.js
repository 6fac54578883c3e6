// The agents, or the tenants, that the kill switch offers: the stopped ones, and the others that the service knows.

import { get, now } from "./api.js";
import { byID, draw, el } from "./dom.js";
import { addDebouncedInputListener, addPagingListener } from "./report-controls.js";
import { createTimeElement, formatDuration } from "./report-format.js";

const pageSize = 10;
// Listing the known IDs makes the service read the audit log.
const reloadInterval = 60_000;

function describeActivity({ last_seen: lastSeen, has_token: hasToken }) {
  if (lastSeen) return ["Last seen ", createTimeElement(lastSeen, `${formatDuration(now() - Date.parse(lastSeen))} ago`)];
  return hasToken ? "Has a token; no recent calls" : "No recent calls";
}

// setChildren moves only the rows that are out of order, so that the others keep the focus.
function setChildren(list, rows) {
  const retained = new Set(rows);
  for (const row of [...list.children]) {
    if (!retained.has(row)) row.remove();
  }
  let position = list.firstElementChild;
  for (const row of rows) {
    if (row === position) position = row.nextElementSibling;
    else list.insertBefore(row, position);
  }
}

export class StopTargets {
  #kind;
  #input;
  #moreButton;
  #onAction;
  #rows = new Map(); // by verb and key
  #stoppedIDs = [];
  #known; // the loaded pages: { text, items, next, time }
  #requestCount = 0;

  // kind is "agent" or "tenant". input searches the IDs. onAction receives "stop" or "resume", and the request's body.
  constructor(kind, input, onAction) {
    this.#kind = kind;
    this.#input = input;
    this.#onAction = onAction;
    this.#moreButton = byID(`more-${kind}s`);
    addDebouncedInputListener(input, () => this.invalidate());
    const controls = { button: this.#moreButton, errorElement: byID(`more-${kind}s-error`), list: byID(`known-${kind}s`) };
    addPagingListener(controls, () => this.#loadKnown(this.#known.text, this.#known.items, { cursor: this.#known.next, limit: 5 * pageSize }));
  }

  // An agent's ID ignores letter case; a tenant's does not.
  #buildKey(id) {
    return this.#kind === "agent" ? id.toLowerCase() : id;
  }

  // invalidate makes the next refresh fetch the known IDs.
  invalidate() {
    if (this.#known) this.#known.time = 0;
  }

  async refresh() {
    const text = this.#input.value.trim();
    const isSameSearch = this.#known?.text === text;
    if (isSameSearch && Date.now() - this.#known.time < reloadInterval) return;
    const loadedCount = isSameSearch ? this.#known.items.length : 0;
    await this.#loadKnown(text, [], { limit: Math.min(1000, Math.max(pageSize, loadedCount)) });
  }

  // #loadKnown appends a page to earlierItems, unless a later request has started.
  async #loadKnown(text, earlierItems, paging) {
    const requestNumber = ++this.#requestCount;
    const listName = `${this.#kind}s`;
    const page = await get(`v1/${listName}?${new URLSearchParams({ q: text, ...paging })}`);
    if (requestNumber !== this.#requestCount) return;
    this.#known = { text, items: [...earlierItems, ...page[listName]], next: page.next, time: Date.now() };
    this.#render();
  }

  setStopped(ids) {
    this.#stoppedIDs = ids;
    this.#render();
  }

  // focusTarget focuses the button in the row of id, or the search field if id has no row.
  focusTarget(id) {
    const key = this.#buildKey(id);
    const row = this.#rows.get(`resume ${key}`) ?? this.#rows.get(`stop ${key}`);
    (row?.querySelector("button") ?? this.#input).focus();
  }

  #createRow(verb, id) {
    const isStopped = verb === "resume";
    const button = el(isStopped ? "button" : "button.danger", isStopped ? "Resume" : "Stop");
    button.ariaLabel = `${button.textContent} ${this.#kind} ${id}`;
    button.addEventListener("click", () => this.#onAction(verb, { [this.#kind]: id }));
    const row = el("li.switch", el("div", el("bdi", id), isStopped ? [" ", el("span.pill.deny", "stopped")] : el("small")), button);
    row.dataset.id = id;
    return row;
  }

  #describeEmptyList() {
    if (!this.#known || this.#known.items.length > 0) return "";
    if (this.#known.text) return `No known ${this.#kind} matches. You can still stop this ID.`;
    return `No ${this.#kind} has a token or a recent call.`;
  }

  #render() {
    const previous = this.#rows;
    this.#rows = new Map();
    const getRow = (verb, id) => {
      const key = `${verb} ${this.#buildKey(id)}`;
      this.#rows.set(key, previous.get(key) ?? this.#createRow(verb, id));
      return this.#rows.get(key);
    };
    setChildren(byID(`stopped-${this.#kind}s`), this.#stoppedIDs.map((id) => getRow("resume", id)));
    const running = (this.#known?.items ?? []).filter(({ id }) => !this.#rows.has(`resume ${this.#buildKey(id)}`));
    setChildren(byID(`known-${this.#kind}s`), running.map((item) => {
      const row = getRow("stop", item.id);
      draw(row.querySelector("small"), [item, this.#known.time], () => describeActivity(item));
      return row;
    }));
    draw(byID(`no-${this.#kind}s`), this.#describeEmptyList());
    this.#moreButton.hidden = !this.#known?.next;
  }
}
