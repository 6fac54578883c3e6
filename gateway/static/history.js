// Answered requests, latest first. The service filters and pages them. New answers are offered with a
// button and not inserted, so the row being read does not move.

import { get } from "./api.js";
import { byID, empty, fill } from "./dom.js";
import { FilterBar, originFilters } from "./filter-bar.js";
import { RequestCard } from "./request.js";
import { isAnswerable } from "./request-text.js";

const pageSize = 25;
const debounceDelay = 250;
const filters = [
  ...originFilters,
  { name: "by", label: "Approver", listValues: (request) => request.votes?.map((vote) => vote.by) },
  {
    name: "status",
    label: "Result",
    options: [["approved,spent", "Approved"], ["approved", "Approved, unused"], ["rejected", "Rejected"], ["expired,withdrawn", "Expired or withdrawn"]],
  },
];

// The listing of one query: { query, cards, cursor, isLoading, isLoaded }. It is replaced when the query changes,
// and a response for a replaced listing is ignored.
let listing;
let timer;

const filterBar = new FilterBar(byID("history-filters"), filters, () => {
  clearTimeout(timer);
  timer = setTimeout(restartListing, debounceDelay);
});

// resetHistory makes the next refresh start from the first page.
export function resetHistory() {
  listing = { query: filterBar.query, cards: new Map(), cursor: "", isLoading: false, isLoaded: false };
  byID("history-newer").hidden = byID("history-older").hidden = true;
  for (const id of ["history-list", "no-history", "history-error"]) fill(byID(id));
}

function restartListing() {
  resetHistory();
  byID("view-history").dispatchEvent(new Event("querychange"));
}

function fetchPage(query, cursor) {
  const parameters = new URLSearchParams(query);
  parameters.set("limit", pageSize);
  if (cursor) parameters.set("cursor", cursor);
  return get(`v1/history?${parameters}`);
}

// appendPage loads pages until it has added pageSize requests or the history ends: a page may be short.
async function appendPage(current) {
  const targetCount = current.cards.size + pageSize;
  do {
    const { approvals, next } = await fetchPage(current.query, current.cursor);
    if (current !== listing) return;
    current.cursor = next ?? "";
    for (const request of approvals ?? []) {
      if (current.cards.has(request.id)) continue;
      const card = new RequestCard(request);
      current.cards.set(request.id, card);
      byID("history-list").append(card.element);
      filterBar.addOptions(request);
    }
    showListingState(current);
  } while (current.cursor && current.cards.size < targetCount);
}

function showListingState({ query, cards, cursor }) {
  byID("history-older").hidden = !cursor;
  filterBar.showStatus(`${cards.size} shown`);
  const notice = query.size
    ? empty("No answer matches", "Change the search, or clear the filters.")
    : empty("No answers yet", "Approved and rejected requests stay here for 31 days.");
  fill(byID("no-history"), cards.size === 0 && !cursor && notice);
}

async function updateCards(current) {
  const sentAt = performance.now();
  const { approvals } = await fetchPage(current.query, "");
  if (current !== listing || current.isLoading) return;
  if (current.cards.size === 0 && approvals?.length) {
    restartListing();
    return;
  }
  const unlisted = new Map(current.cards);
  for (const request of approvals ?? []) {
    unlisted.delete(request.id);
    if (current.cards.has(request.id)) current.cards.get(request.id).update(request, sentAt);
    else byID("history-newer").hidden = false;
  }
  await Promise.all([...unlisted.values()].filter((card) => isAnswerable(card.request)).map((card) => card.reload()));
}

async function loadMore() {
  const current = listing;
  if (current.isLoading) return;
  current.isLoading = true;
  try {
    await appendPage(current);
    current.isLoaded = true;
  } finally {
    current.isLoading = false;
  }
}

export const refreshHistory = () => (listing.isLoaded ? updateCards(listing) : loadMore());

byID("history-newer").addEventListener("click", restartListing);
byID("history-older").addEventListener("click", async () => {
  const firstNewIndex = listing.cards.size;
  fill(byID("history-error"));
  try {
    await loadMore();
    byID("history-list").children[firstNewIndex]?.focus({ preventScroll: true });
  } catch (error) {
    fill(byID("history-error"), `Older answers could not be loaded. ${error.message}`);
  }
});
