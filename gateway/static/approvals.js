// The list of pending requests and unused approvals. New ones join at the end and finished ones keep their
// place, so a button never moves from under someone's finger.

import { getAllPages } from "./api.js";
import { byID, draw } from "./dom.js";
import { FilterBar, originFilters } from "./filter-bar.js";
import { RequestCard } from "./request.js";
import { isAnswerable } from "./request-text.js";

// For how many milliseconds a used approval is still reloaded, to show its call's outcome.
const outcomeTimeout = 10_000;

const cards = new Map();
const lastListedAt = new WeakMap();
const filterBar = new FilterBar(byID("request-filters"), originFilters, applyFilters);
const isPending = (request) => request.status === "pending";

function summarize() {
  const all = [...cards.values()];
  const waiting = all.filter((card) => isPending(card.request)).length;
  const matching = all.filter((card) => !card.element.hidden).length;
  document.title = waiting ? `(${waiting}) Interlock` : "Interlock";
  draw(byID("waiting"), waiting > 99 ? "99+" : String(waiting));
  draw(byID("announcer"), `Waiting for approval: ${waiting}`);
  filterBar.showStatus(`${matching} of ${all.length} shown`);
  byID("waiting").classList.toggle("some", waiting > 0);
  byID("no-requests").hidden = all.length > 0;
  byID("no-matching-requests").hidden = all.length === 0 || matching > 0;
  byID("clear-finished").hidden = all.every((card) => isAnswerable(card.request));
}

function applyFilters() {
  const matches = filterBar.createMatcher();
  for (const card of cards.values()) card.element.hidden = !matches(card.request);
  summarize();
}

export function clearFinished() {
  const previousCount = cards.size;
  for (const [id, card] of cards) {
    if (isAnswerable(card.request)) continue;
    card.element.remove();
    cards.delete(id);
  }
  if (cards.size < previousCount) summarize();
}

function needsReload(card, sentAt) {
  const listedAt = lastListedAt.get(card);
  if (listedAt === sentAt) return false;
  return isAnswerable(card.request) || (card.request.status === "spent" && sentAt - listedAt < outcomeTimeout);
}

export async function refreshApprovals() {
  const sentAt = performance.now();
  const requests = await getAllPages("v1/approvals", "approvals", { status: "pending,approved" });
  const matches = filterBar.createMatcher();
  for (const request of requests.toSorted((a, b) => isPending(b) - isPending(a))) {
    if (!cards.has(request.id)) {
      const card = new RequestCard(request, summarize);
      card.element.hidden = !matches(request);
      cards.set(request.id, card);
      byID("requests").append(card.element);
    }
    cards.get(request.id).update(request, sentAt);
    lastListedAt.set(cards.get(request.id), sentAt);
    filterBar.addOptions(request);
  }
  try {
    await Promise.all([...cards.values()].filter((card) => needsReload(card, sentAt)).map((card) => card.reload()));
  } finally {
    summarize();
  }
  if (document.hidden) clearFinished();
}

byID("clear-finished").addEventListener("click", clearFinished);
setInterval(() => cards.forEach((card) => card.showState()), 1000);
