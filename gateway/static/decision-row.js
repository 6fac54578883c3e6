// Builds the table row of one decision.

import { el } from "./dom.js";
import { createTimeElement, formatTime, joinNodes, listNames } from "./report-format.js";

// Each result is also a CSS class.
export const results = ["allow", "transform", "edited", "ask", "deny"];

const approvalTitles = new Map([
  ["approval_pending", "Approval requested"],
  ["approval_rejected", "Rejected"],
  ["approval_expired", "The request expired"],
]);

// describeReason returns the lines that explain a decision; the first is its title.
function describeReason({ result, rule, message, approvers, asked_by: askingRules }) {
  const names = approvers && listNames(approvers);
  if (result === "edited") {
    return [["Approved with an edit", names && [" by ", names]], "The edited call has its own row."];
  }
  // The message of a pending call consists of instructions for the agent.
  const explanation = rule === "approval_pending" ? "" : message;
  const isAskingRule = result === "ask" && askingRules?.includes(rule);
  const title = isAskingRule ? "Needs approval" : approvalTitles.get(rule) ?? (rule && el("bdi", rule));
  const approval = names && ["Approved by ", names];
  return result === "allow" || result === "transform" ? [approval, title, explanation] : [title, explanation, approval];
}

function createRequestLink(id) {
  const link = el("a", "Open request");
  link.href = `#${new URLSearchParams({ request: id })}`;
  link.ariaLabel = `Open request ${id}`;
  return link;
}

function createReasonCell(decision) {
  const [title, ...details] = describeReason(decision).filter(Boolean);
  const request = joinNodes([
    decision.asked_by && ["Asked by ", listNames(decision.asked_by)],
    decision.approval_id && createRequestLink(decision.approval_id),
  ], " · ");
  return el("td.reason-cell", title, details.map((line) => el("small", line)), request.length > 0 && el("small", request));
}

export function createDecisionRow(decision) {
  const tone = results.includes(decision.result) ? `.${decision.result}` : "";
  const origin = ["tenant", "actor", "session"].map((name) => decision[name] && el("span", `${name} `, el("bdi", decision[name])));
  const id = el("small.decision-id", decision.id);
  id.title = `Decision ${decision.id}`;
  const row = el("tr",
    el("td.time-cell", createTimeElement(decision.time, formatTime(decision.time, { hasSeconds: true })), id),
    el("td.result-cell", el(`span.pill${tone}`, decision.result), decision.observed && el("small", "observed only")),
    el("td.call-cell", el("bdi.tool", decision.tool), el("small", joinNodes([el("bdi.agent-name", decision.agent), ...origin], " · "))),
    createReasonCell(decision));
  row.dataset.id = decision.id;
  return row;
}
