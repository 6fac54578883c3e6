// Renders a request's arguments: a one-paragraph summary, and a table in which long values are folded.

import { el } from "./dom.js";

const summaryLength = 110; // of all names and values together
const summaryValueLength = 64;
const foldedLength = 320;
const foldedLineCount = 8;
const foldedFieldCount = 16;

const graphemes = new Intl.Segmenter();

export const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON(value);
export const formatJSON = (value) => JSON.stringify(value, null, 2) ?? "";

// truncateText returns at most maxLength code units and maxLines lines of text, and never splits a grapheme.
export function truncateText(text, maxLength, maxLines = 1) {
  const end = text.length <= maxLength ? text.length : graphemes.segment(text).containing(maxLength).index;
  return text.slice(0, end).split("\n", maxLines).join("\n");
}

// listFields returns { name, value, original, isEdited } for each argument. value is undefined if the edit
// removes the argument, and original if it adds it. A target that is not an object is one unnamed field.
function listFields({ arguments: requested, edit }) {
  if (requested === undefined) return [];
  const toMap = (value) => new Map(isObject(value) ? Object.entries(value) : [["", value]]);
  const originals = toMap(requested);
  const values = edit ? toMap(edit) : originals;
  return [...new Set([...originals.keys(), ...values.keys()])].map((name) => {
    const value = values.get(name);
    const original = originals.get(name);
    return { name, value, original, isEdited: Boolean(edit) && JSON.stringify(value) !== JSON.stringify(original) };
  });
}

// renderField renders the value of field with renderValue, after the original value if it was edited.
function renderField({ value, original, isEdited }, renderValue) {
  if (!isEdited) return renderValue(value);
  return [
    original !== undefined && el("del", el("span.unseen", "was "), renderValue(original)),
    " ",
    value !== undefined && el("ins", el("span.unseen", "edited to "), renderValue(value)),
  ];
}

function renderText(value, text, isTruncated) {
  const element = el(typeof value === "string" ? "span.string" : "span.json", text);
  element.classList.toggle("truncated", isTruncated);
  return element;
}

// summarizeArguments returns the nodes of a summary, edited fields first, and whether it shows every character.
export function summarizeArguments(request) {
  const fields = listFields(request).toSorted((a, b) => b.isEdited - a.isEdited);
  const nodes = [];
  let remainingLength = summaryLength;
  let isComplete = true;
  const consumeText = (text) => {
    const prefix = truncateText(text, Math.max(12, Math.min(summaryValueLength, remainingLength)));
    remainingLength -= prefix.length + 1;
    isComplete &&= prefix === text;
    return prefix;
  };
  const renderValue = (value) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    const prefix = consumeText(text);
    return renderText(value, prefix, prefix !== text);
  };
  for (const field of fields) {
    if (remainingLength <= 0) {
      isComplete = false;
      break;
    }
    nodes.push(el("span", el("bdi.name", consumeText(field.name)), field.name && " ", renderField(field, renderValue)), " ");
  }
  if (!fields.length) nodes.push(el("span.name", "No arguments"));
  if (!isComplete) nodes.push(el("span.omitted", "and more"));
  return { nodes, isComplete };
}

// createUnfoldButton returns a button that replaces container, or else itself, with the result of renderRest.
function createUnfoldButton(label, renderRest, container) {
  const button = el("button.quiet.unfold", label);
  button.addEventListener("click", () => {
    button.closest(".request").focus({ preventScroll: true });
    (container ?? button).replaceWith(...renderRest());
  });
  return button;
}

function renderFoldedValue(value) {
  const text = typeof value === "string" ? value : formatJSON(value);
  const prefix = truncateText(text, foldedLength, foldedLineCount);
  if (prefix === text) return renderText(value, text, false);
  const folded = el("span", renderText(value, prefix, true));
  const label = `Show all ${[...text].length.toLocaleString()} characters`;
  folded.append(createUnfoldButton(label, () => [renderText(value, text, false)], folded));
  return folded;
}

const renderRows = (fields) => fields.map((field) => el("div", el("dt", field.name), el("dd", renderField(field, renderFoldedValue))));

// renderArguments returns the nodes of the table of arguments, with its heading.
export function renderArguments(request) {
  const fields = listFields(request);
  if (!fields.length) return el("p.muted", "No arguments.");
  const remaining = fields.slice(foldedFieldCount);
  return [
    el("h3", request.edit ? "Edited arguments" : "Arguments"),
    el("dl.arguments", renderRows(fields.slice(0, foldedFieldCount))),
    remaining.length > 0 && createUnfoldButton(`Show all ${fields.length} arguments`, () => [el("dl.arguments", renderRows(remaining))]),
    request.masked && el("p.warning", "Some values are masked here. The call has the real ones, also after an edit that leaves the placeholders in place."),
  ];
}
