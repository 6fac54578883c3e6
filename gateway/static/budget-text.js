// Describes a limit and its counters. Amounts are exact decimals, and are shown as the service sends them.

import { now } from "./api.js";
import { el } from "./dom.js";
import { createTimeElement, formatDuration, formatTime, formatWindow, joinNodes, listNames } from "./report-format.js";

export const ownerFields = ["agent", "tenant", "actor", "session", "tool"];

const units = {
  calls: "calls", cost: "spent", concurrent: "running", unique: "values used",
  repeats: "repeats", tokens: "tokens", denials: "denials",
};

// computeShare returns the used fraction of a counter. Only the meter and the order depend on it.
export function computeShare({ used, max }) {
  if (max === undefined) return 0;
  return Number(max) === 0 ? 1 : Number(used) / Number(max);
}

function describeBound({ kind, max }) {
  if (kind === "unique") return "Each value once";
  if (max === undefined) return "";
  const plural = max === "1" ? "" : "s";
  const bounds = {
    calls: `${max} call${plural}`,
    cost: `A total cost of ${max}`,
    concurrent: `${max} call${plural} at once`,
    repeats: `${max} identical call${plural}`,
    tokens: `${max} token${plural}`,
    denials: `${max} denial${plural}`,
    depth: `A nesting depth of ${max}`,
  };
  return bounds[kind] ?? max;
}

// describeLimit returns a limit's bound, window, scope and tools.
export function describeLimit(definition) {
  const { counted, kind, per, tools } = definition;
  const period = definition.window_seconds ? ` per ${formatWindow(definition.window_seconds)}` : "";
  const bound = describeBound(definition);
  const owners = [...per.filter((name) => name !== "global"), ...(definition.each_tool ? ["tool"] : [])];
  return joinNodes([
    bound && bound + period,
    definition.max_per_call && `${bound ? "at" : "At"} most ${definition.max_per_call} for one call`,
    counted && !period && kind !== "concurrent" && "never resets",
    counted && (owners.length ? `for each ${owners.join(" and ")}` : "shared by all agents"),
    tools && el("span", "applies to ", listNames(tools)),
  ], " · ");
}

export function describeOwner(counter) {
  const parts = ownerFields.map((name) => counter[name] && el("span", name !== "agent" && el("span.muted", `${name} `), el("bdi", counter[name])));
  return parts.some(Boolean) ? joinNodes(parts, " · ") : undefined;
}

export const describeUsage = ({ used, max, kind }) => [el("strong", used), max && ` of ${max}`, ` ${units[kind] ?? kind}`];

const formatDelay = (time) => `in ${formatDuration(Date.parse(time) - now())}`;

// describeRelease returns when a counter decreases, and when it reaches zero.
export function describeRelease(counter) {
  if (counter.kind === "concurrent") return "Frees up when a call ends";
  const { frees_at: freesAt, resets_at: resetsAt } = counter;
  if (!freesAt) return "Does not free up";
  const firstRelease = createTimeElement(freesAt, `${formatDelay(freesAt)} (${formatTime(freesAt)})`);
  if (!resetsAt || formatDelay(resetsAt) === formatDelay(freesAt)) return ["Frees up ", firstRelease];
  return ["Starts to free up ", firstRelease, " · back to zero ", createTimeElement(resetsAt, formatDelay(resetsAt))];
}
