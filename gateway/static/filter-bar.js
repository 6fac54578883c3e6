// A search field with a menu for each filter. The menus offer the values that have been listed so far.

import { cloneTemplate, createOption, draw, el } from "./dom.js";

// Each filter has the query parameter's name, a label, and a function that lists an item's values.
export const originFilters = [
  { name: "agent", label: "Agent", listValues: (item) => [item.agent] },
  { name: "tenant", label: "Tenant", listValues: (item) => [item.tenant] },
  { name: "tool", label: "Tool", listValues: (item) => [item.tool] },
  { name: "rule", label: "Rule", listValues: (item) => item.rules ?? [] },
];

const searchedFields = ["id", "agent", "actor", "tenant", "session", "environment", "server", "tool", "rules", "messages", "by", "reason"];

// listTexts returns every key and scalar in a JSON value, unescaped.
function listTexts(value) {
  if (JSON.isRawJSON(value)) return [value.rawJSON];
  if (Array.isArray(value)) return value.flatMap(listTexts);
  if (value !== null && typeof value === "object") return Object.entries(value).flatMap(listTexts);
  return value === undefined ? [] : [String(value)];
}

function buildSearchText(item) {
  const votes = item.votes?.map((vote) => [vote.by, vote.reason]);
  return listTexts([searchedFields.map((name) => item[name]), votes, item.arguments, item.edit]).join("\n").toLowerCase();
}

export class FilterBar {
  #form = cloneTemplate("filter-bar");
  #filters;
  #knownValues = new Map(); // a Set for each filter's name

  // A filter with options, which are pairs of a value and a label, offers only those.
  constructor(container, filters, onChange) {
    this.#filters = filters;
    for (const { name, label, options = [] } of filters) {
      const select = el("select", createOption("", `Any ${label.toLowerCase()}`), options.map((option) => createOption(...option)));
      this.#form.querySelector(".selects").append(Object.assign(select, { name, ariaLabel: label }));
      this.#knownValues.set(name, new Set());
    }
    const handleChange = () => {
      for (const select of this.#form.querySelectorAll("select")) select.classList.toggle("active", select.value !== "");
      this.#form.querySelector(".filter-status").hidden = !this.isActive;
      onChange();
    };
    const toggle = this.#form.querySelector(".toggle-filters");
    toggle.addEventListener("click", () => (toggle.ariaExpanded = toggle.ariaExpanded !== "true"));
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    this.#form.addEventListener("input", handleChange);
    this.#form.querySelector(".clear-filters").addEventListener("click", () => {
      this.#form.reset();
      this.#form.elements.q.focus();
      handleChange();
    });
    container.append(this.#form);
  }

  // query holds the filters that are set, and the search text as "q".
  get query() {
    const entries = [...new FormData(this.#form)].map(([name, value]) => [name, name === "q" ? value.trim() : value]);
    return new URLSearchParams(entries.filter(([, value]) => value));
  }

  get isActive() {
    return this.query.size > 0;
  }

  // addOptions inserts the new values of item in order. It removes none, so an open menu keeps its selection.
  addOptions(item) {
    for (const { name, listValues } of this.#filters) {
      const known = this.#knownValues.get(name);
      for (const value of listValues?.(item) ?? []) {
        if (!value || known.has(value)) continue;
        known.add(value);
        const select = this.#form.elements[name];
        select.add(createOption(value), [...select.options].find((option) => option.value.localeCompare(value) > 0));
      }
    }
  }

  // createMatcher returns a predicate for lists that are filtered in the browser. Every word of the search must occur.
  createMatcher() {
    const { query } = this;
    const words = query.get("q")?.toLowerCase().split(/\s+/) ?? [];
    const filters = this.#filters.filter(({ name }) => query.has(name));
    return (item) => {
      if (!filters.every(({ name, listValues }) => listValues(item).includes(query.get(name)))) return false;
      const text = words.length ? buildSearchText(item) : "";
      return words.every((word) => text.includes(word));
    };
  }

  showStatus(text) {
    draw(this.#form.querySelector('[role="status"]'), text);
  }
}
