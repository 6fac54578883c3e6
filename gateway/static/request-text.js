// Describes a request: its origin, its state, who answered it, and whether its call ran.

import { now } from "./api.js";
import { el } from "./dom.js";

const timeFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

// Each value is a tone, which is a CSS class, and a label.
const states = {
  approved: ["allow", "Approved"],
  spent: ["allow", "Approved"],
  rejected: ["deny", "Rejected"],
  expired: ["", "Expired"],
  withdrawn: ["", "Withdrawn"],
  gone: ["", "Gone"],
};
const runOutcomes = {
  allowed: ["allow", "The call was released to the agent."],
  succeeded: ["allow", "The call ran and succeeded."],
  execution_failed: ["deny", "The call ran and failed."],
  postcondition_failed: ["deny", "The call ran, and a check of its result failed."],
  precondition_failed: ["", "The call was released, but the agent did not run it."],
  unknown: ["ask", "The call was released, and its outcome is unknown."],
  denied: ["deny", "The call did not run: the policy denied the edit."],
  waiting: ["ask", "The edited call needs a further approval."],
};
const outcomesWithoutRun = {
  approved: ["ask", "The call has not run yet."],
  spent: runOutcomes.allowed,
  rejected: ["", "The call did not run."],
  expired: ["", "The request expired, and the call did not run."],
  withdrawn: ["", "The call was cancelled, and did not run."],
  gone: ["", "The service no longer has this request."],
};

export const getRevision = (item) => item.revision ?? 0;
export const isAnswerable = (request) => request.status === "pending" || request.status === "approved";
const getOutcome = (request) => runOutcomes[request.run?.status] ?? outcomesWithoutRun[request.status];

export function formatTimeLeft(expires) {
  const seconds = Math.max(0, Math.floor((Date.parse(expires) - now()) / 1000));
  if (seconds < 120) return `${seconds} s left`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min left` : `${Math.floor(seconds / 3600)} h left`;
}

// describeState returns the tone and the label of a request's badge.
export function describeState(request) {
  if (request.status === "pending") return ["ask", formatTimeLeft(request.expires)];
  return states[request.status] ?? ["", request.status];
}

export function renderTime(time) {
  return Object.assign(el("time", timeFormat.format(Date.parse(time))), { dateTime: time, title: new Date(time).toString() });
}

export const renderNote = (note) => note && [": ", el("q", note)];

export const renderNotes = ({ votes = [] }) =>
  votes.filter((vote) => vote.reason).map((vote) => el("li", el("strong", el("bdi", vote.by)), renderNote(vote.reason)));

// renderToolName lets a long name wrap after its separators.
export const renderToolName = (name) => name.split(/(?<=[_./:])/).map((part) => [part, el("wbr")]);

export const renderRequestLink = (id) => Object.assign(el("a", id), { href: `#${new URLSearchParams({ request: id })}` });

export const renderFact = (name, value) => value && el("div", el("dt", name), el("dd", value));

export function renderOrigin({ agent, tenant, environment, rules }) {
  const parts = [agent, tenant, environment, rules?.join(", ")].filter(Boolean);
  return parts.map((part, index) => [index > 0 && " · ", el("bdi", part)]);
}

// renderProgress returns one line: the last rejection, the approvals so far, or the outcome.
export function renderProgress(request) {
  const votes = request.votes ?? [];
  const rejection = votes.findLast((vote) => !vote.approved);
  if (rejection) return ["Rejected by ", el("bdi", rejection.by), renderNote(rejection.reason)];
  const approvals = votes.filter((vote) => getRevision(vote) === getRevision(request));
  const names = el("bdi", approvals.map((vote) => vote.by).join(", "));
  if (request.status !== "pending") return [approvals.length > 0 && ["By ", names, ". "], getOutcome(request)?.[1]];
  const count = `${approvals.length} of ${request.approvers} ${request.approvers === 1 ? "approval" : "approvals"}`;
  return [count, approvals.length > 0 && [" · ", names, renderNote(approvals.findLast((vote) => vote.reason)?.reason)]];
}

const renderEvent = (tone, time, ...content) => el(tone ? `li.${tone}` : "li", content, time && [" ", renderTime(time)]);

function renderVote(vote, request) {
  const isVoided = vote.approved && getRevision(vote) !== getRevision(request);
  const approvalVerb = vote.edited ? " edited and approved" : " approved";
  const tone = vote.approved ? "allow" : "deny";
  return renderEvent(isVoided ? "" : tone, vote.at,
    el("strong", el("bdi", vote.by)),
    vote.approved ? approvalVerb : " rejected",
    vote.remember && " for the session",
    isVoided && " (voided by a later edit)",
    renderNote(vote.reason));
}

// renderTimeline returns a list item for each vote, for a revocation, and for the outcome.
export function renderTimeline(request) {
  const { votes = [], revoked, run, superseded_by: nextID } = request;
  const outcome = getOutcome(request);
  return [
    votes.map((vote) => renderVote(vote, request)),
    outcome && renderEvent(outcome[0], run?.at, outcome[1],
      run?.rule && [" Rule: ", el("bdi", run.rule), "."],
      run?.message && [" ", el("bdi", run.message)],
      nextID && [" See ", renderRequestLink(nextID), "."]),
    revoked && renderEvent("deny", revoked.at, el("strong", el("bdi", revoked.by)), " revoked the remembered answer", renderNote(revoked.reason)),
  ];
}
