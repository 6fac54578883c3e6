// The view of the one request that a link names, whether it is pending or in the history.

import { get } from "./api.js";
import { byID, el, empty, fill } from "./dom.js";
import { buildRequestPath, RequestCard } from "./request.js";

// { id, card, isMissing }, or null in any other view.
let linked = null;

// setLinkedRequest selects the request with id, or none if id is null.
export function setLinkedRequest(id) {
  linked = id === null ? null : { id: id.trim() };
  fill(byID("linked-request"));
}

async function findRequest(id) {
  if (!/^\w+$/.test(id)) return null;
  try {
    return await get(buildRequestPath(id));
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

export async function refreshLinkedRequest() {
  const current = linked;
  if (!current || current.isMissing) return;
  if (current.card) {
    await current.card.reload();
    return;
  }
  const request = await findRequest(current.id);
  if (current !== linked || current.card) return;
  if (!request) {
    current.isMissing = true;
    fill(byID("linked-request"), empty("There is no such request", "The link may be incomplete, the request too old, or your token for another tenant."));
    return;
  }
  current.card = new RequestCard(request);
  fill(byID("linked-request"), el("div.request-list", current.card.element));
  current.card.setOpen(true);
  current.card.element.focus();
}
