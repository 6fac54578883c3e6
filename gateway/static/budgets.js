// The budgets view: every limit of the policy, and how much of it is used.

import { get } from "./api.js";
import { BudgetCard } from "./budget-card.js";
import { byID, draw, empty } from "./dom.js";
import { addDebouncedInputListener } from "./report-controls.js";

// With more counters than this, each card fetches its own, and less often.
const overviewSize = 300;
const pagedInterval = 30_000;

const form = byID("budget-filters");

// The state for the current filter. A response is dropped if its state has been replaced.
let current;

// resetBudgets makes the next refresh read the filter, and start from each limit's first page.
export function resetBudgets() {
  current = undefined;
}

function readFilter() {
  const id = form.elements.owner.value.trim();
  return id ? { [form.elements.field.value]: id } : {};
}

function describeEmptyList(filter) {
  if (Object.keys(filter).length > 0) return ["No limit matches", "Check the ID, or clear the filter."];
  if (document.body.classList.contains("single-tenant")) {
    return ["No limit counts this tenant’s calls separately", "Limits that tenants share are visible only to an approver without a tenant."];
  }
  return ["The policy has no limits", "Add some under “limits” in the policy file, and they appear here."];
}

// showCards reuses the card of each limit, which keeps its focus and its pages.
function showCards(state, definitions) {
  const previous = state.cards;
  state.cards = new Map(definitions.map(({ name }) => [name, previous.get(name) ?? new BudgetCard(name, state.filter)]));
  draw(byID("budget-list"), [state.id, [...state.cards.keys()]], () => (definitions.length
    ? [...state.cards.values()].map((card) => card.element)
    : empty(...describeEmptyList(state.filter))));
}

async function refreshState(state) {
  if (Date.now() - state.pagedTime < pagedInterval) return;
  const { definitions, limits, next } = await get(`v1/limits?${new URLSearchParams({ ...state.filter, limit: overviewSize })}`);
  if (state !== current) return;
  showCards(state, definitions);
  const countersByLimit = Map.groupBy(limits, (counter) => counter.limit);
  const pagedCards = [];
  for (const definition of definitions) {
    const card = state.cards.get(definition.name);
    const isPaged = next && definition.counted;
    card.setDefinition(definition, isPaged ? undefined : countersByLimit.get(definition.name) ?? []);
    if (isPaged) pagedCards.push(card);
  }
  // One at a time, so that the browser has connections left for the other polls.
  for (const card of pagedCards) {
    if (state === current) await card.reloadPages();
  }
  if (next) state.pagedTime = Date.now();
}

let stateCount = 0;

export async function refreshBudgets() {
  current ??= { id: stateCount++, filter: readFilter(), cards: new Map(), pagedTime: 0 };
  // Concurrent callers share one refresh, and its failure.
  const state = current;
  state.refresh ??= refreshState(state).finally(() => (state.refresh = undefined));
  await state.refresh;
}

form.addEventListener("submit", (event) => event.preventDefault());
addDebouncedInputListener(form, resetBudgets);
