// The filter form of the decisions view.

import { now } from "./api.js";
import { byID } from "./dom.js";
import { addDebouncedInputListener } from "./report-controls.js";
import { minute } from "./report-format.js";

const form = byID("decision-filters");
const fields = form.elements;
const exactNames = ["agent", "tool", "session", "tenant"];

// readCustomPeriod returns the bounds in milliseconds; an empty field's is undefined. The end includes its minute.
function readCustomPeriod() {
  const parseField = (field) => (field.value ? new Date(field.value).getTime() : undefined);
  const since = parseField(fields.since);
  const lastMinute = parseField(fields.until);
  const until = lastMinute === undefined ? undefined : lastMinute + minute;
  if (since >= until) return { error: "The start of the period must be before its end." };
  if (since > now()) return { error: "The start of the period is in the future." };
  return { since, until };
}

// readFilters returns the form's state: the query parameters other than the period, and either
// since and until, or the duration of a period that ends now, or an error. Times are in milliseconds.
export function readFilters() {
  const entries = ["q", "result", ...exactNames].map((name) => [name, fields[name].value.trim()]);
  const parameters = Object.fromEntries(entries.filter(([, value]) => value));
  const filters = { parameters, isActive: Object.keys(parameters).length > 0 || fields.period.value !== "" };
  if (fields.period.value === "custom") return { ...filters, ...readCustomPeriod() };
  if (fields.period.value === "") return filters;
  const duration = Number(fields.period.value) * minute;
  return { ...filters, duration, since: now() - duration };
}

// buildQuery returns the query string for filters. An override that is undefined removes the parameter.
export function buildQuery({ parameters, since, until }, overrides = {}) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...parameters, since, until, ...overrides })) {
    if (value === undefined) continue;
    const isTimestamp = (name === "since" || name === "until") && typeof value === "number";
    query.set(name, isTimestamp ? new Date(value).toISOString() : value);
  }
  return query;
}

const dispatchInput = () => form.dispatchEvent(new Event("input"));

export function setSearchText(text) {
  fields.q.value = text;
  dispatchInput();
}

export const addFilterListener = (onChange) => addDebouncedInputListener(form, onChange);

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  const exactCount = exactNames.filter((name) => fields[name].value.trim()).length;
  byID("decision-period").hidden = fields.period.value !== "custom";
  byID("decision-clear").hidden = !readFilters().isActive;
  byID("decision-more-filters").textContent = exactCount ? `More filters (${exactCount})` : "More filters";
});
byID("decision-more-filters").addEventListener("click", ({ currentTarget }) => {
  const exactFilters = byID("decision-exact-filters");
  exactFilters.hidden = !exactFilters.hidden;
  currentTarget.ariaExpanded = !exactFilters.hidden;
});
byID("decision-clear").addEventListener("click", () => {
  form.reset();
  fields.q.focus();
  dispatchInput();
});
