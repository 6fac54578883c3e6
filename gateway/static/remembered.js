// Remembered approvals and rejections. One that has ended keeps its row until the view is left.

import { getAllPages, post } from "./api.js";
import { byID, cloneTemplate, draw, el, empty, escapeInvisible, fill } from "./dom.js";
import { FilterBar, originFilters } from "./filter-bar.js";
import { formatTimeLeft, renderFact, renderNote, renderOrigin, renderRequestLink, renderTime } from "./request-text.js";

// Maps a request's ID to { answer, element, endLabel }. endLabel is "" while the answer applies.
const rows = new Map();
const filterBar = new FilterBar(byID("remembered-filters"), originFilters, showRows);

function showRow({ answer, element, endLabel }) {
  const state = element.querySelector(".state");
  const [tone, label] = answer.approved ? ["allow", "Approves"] : ["deny", "Rejects"];
  draw(state, endLabel || label);
  state.className = endLabel ? "state" : `state ${tone}`;
  draw(element.querySelector(".progress"), endLabel ? "" : formatTimeLeft(answer.expires));
  element.querySelector("button").ariaDisabled = endLabel !== "";
  element.classList.toggle("finished", endLabel !== "");
}

function showRows() {
  const matches = filterBar.createMatcher();
  const all = [...rows.values()];
  for (const row of all) {
    row.element.hidden = !matches(row.answer);
    showRow(row);
  }
  const activeCount = all.filter((row) => !row.endLabel).length;
  const matchCount = all.filter((row) => !row.element.hidden).length;
  draw(byID("remembered-count"), activeCount > 99 ? "99+" : String(activeCount));
  filterBar.showStatus(`${matchCount} of ${all.length} shown`);
  draw(byID("no-remembered"), [matchCount, all.length], () => matchCount === 0 && (all.length
    ? empty("No answer matches", "Change the search, or clear the filters.")
    : empty("Nothing is remembered", "An answer given with “Remember” appears here.")));
}

async function revokeAnswer(row) {
  const button = row.element.querySelector("button");
  const errorElement = row.element.querySelector(".error");
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = true;
  fill(errorElement);
  try {
    await post(`v1/remembered/${encodeURIComponent(row.answer.id)}/revoke`, "{}");
    row.endLabel = "Revoked";
  } catch (error) {
    fill(errorElement, error.message);
  }
  showRows();
}

function createRow(answer) {
  const element = cloneTemplate("remembered-answer");
  const row = { answer, element, endLabel: "" };
  element.dataset.id = answer.id;
  element.ariaLabel = escapeInvisible(`${answer.tool}, from ${answer.agent}`);
  fill(element.querySelector(".tool"), answer.tool || answer.point);
  fill(element.querySelector(".origin"), renderOrigin(answer));
  fill(element.querySelector(".remembered-by"),
    answer.approved ? "Approved by " : "Rejected by ", el("strong", el("bdi", answer.by?.join(", "))), renderNote(answer.reason));
  fill(element.querySelector(".facts"),
    renderFact("Session", answer.session),
    renderFact("For", answer.actor),
    renderFact("Server", answer.server),
    renderFact("Since", renderTime(answer.at)),
    renderFact("Request", answer.id && renderRequestLink(answer.id)));
  element.querySelector("button").addEventListener("click", () => revokeAnswer(row));
  return row;
}

export function clearRevoked() {
  for (const [id, row] of rows) {
    if (!row.endLabel) continue;
    row.element.remove();
    rows.delete(id);
  }
}

export async function refreshRemembered() {
  const answers = await getAllPages("v1/remembered", "remembered");
  const unlisted = new Map(rows);
  for (const answer of answers) {
    unlisted.delete(answer.id);
    if (rows.has(answer.id)) continue;
    const row = createRow(answer);
    rows.set(answer.id, row);
    byID("remembered-list").append(row.element);
    filterBar.addOptions(answer);
  }
  for (const row of unlisted.values()) row.endLabel ||= "Ended";
  if (byID("view-remembered").hidden) clearRevoked();
  showRows();
}
