// Keyboard shortcuts for the views that list requests.

import { byID } from "./dom.js";

// The button that "a" or "r" selected. Only Enter presses it, so that text typed outside a field answers nothing.
let armedButton = null;

const getView = () => document.querySelector("main > section:not([hidden])");
const getFocusedCard = () => document.activeElement.closest(".request");
const isInViewport = (element) => element.getBoundingClientRect().top >= 0;

// moveFocus focuses the card at offset from the focused one, or else the first one on the screen.
function moveFocus(offset) {
  const cards = [...getView().querySelectorAll(".request:not([hidden])")];
  const index = cards.indexOf(getFocusedCard());
  const card = index < 0 ? (cards.find(isInViewport) ?? cards.at(-1)) : cards[index + offset];
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

function armButton(selector) {
  const button = getFocusedCard()?.querySelector(selector);
  if (!button?.checkVisibility()) return;
  button.focus();
  button.classList.add("armed");
  button.addEventListener("blur", disarmButton, { once: true });
  armedButton = button;
}

function disarmButton() {
  armedButton?.classList.remove("armed");
  armedButton = null;
}

// focusField opens the focused card and focuses its field that matches selector.
function focusField(selector) {
  const card = getFocusedCard();
  card?.querySelector('.toggle[aria-expanded="false"]')?.click();
  card?.querySelector(selector)?.focus();
}

function openEditor() {
  const card = getFocusedCard();
  if (card?.querySelector(".editor:not([hidden])")) focusField("textarea");
  else card?.querySelector(".edit")?.click();
}

const actions = new Map(Object.entries({
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  o: () => getFocusedCard()?.querySelector(".toggle")?.click(),
  a: () => armButton(".approve"),
  r: () => armButton(".reject"),
  e: openEditor,
  n: () => focusField(".reason"),
  "/": () => getView().querySelector('[type="search"]')?.focus(),
  "?": () => byID("shortcuts").showModal(),
}));

function handleArmedKey(event) {
  if (event.key === "Tab" || event.key === "Shift") return;
  event.preventDefault();
  const button = armedButton;
  disarmButton();
  button.closest(".request").focus({ preventScroll: true });
  if (event.key === "Enter") button.click();
}

function leaveField(event) {
  event.preventDefault(); // Escape would clear a search field
  const card = getFocusedCard();
  if (card) card.focus({ preventScroll: true });
  else event.target.blur();
}

function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (!byID("use-shortcuts").checked || document.querySelector("dialog[open]")) return;
  if (!getView().querySelector(".request-list")) return;
  if (armedButton) {
    handleArmedKey(event);
  } else if (event.target.matches('input:not([type="checkbox"]), select, textarea')) {
    if (event.key === "Escape") leaveField(event);
  } else if (actions.has(event.key)) {
    event.preventDefault();
    actions.get(event.key)();
  }
}

// enableShortcuts must be called once, after a view is shown.
export function enableShortcuts() {
  addEventListener("keydown", handleKey);
  byID("show-shortcuts").addEventListener("click", () => byID("shortcuts").showModal());
  byID("close-shortcuts").addEventListener("click", () => byID("shortcuts").close());
}
