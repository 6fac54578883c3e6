// The filter forms and paging buttons of the decisions, budgets and kill-switch views.

import { fill } from "./dom.js";

const debounceDelay = 250;

// requestRefresh makes main.js refresh the current view at once, and report a failure.
export const requestRefresh = () => dispatchEvent(new Event("reportchange"));

// addDebouncedInputListener calls onChange, and then requests a refresh, after input in element pauses.
export function addDebouncedInputListener(element, onChange) {
  let timer;
  element.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      onChange();
      requestRefresh();
    }, debounceDelay);
  });
}

// addPagingListener runs loadPage when button is pressed, one call at a time, and writes a failure
// to errorElement. If loadPage hides the focused button, list gets the focus.
export function addPagingListener({ button, errorElement, list }, loadPage) {
  button.addEventListener("click", async () => {
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    fill(errorElement);
    try {
      await loadPage();
    } catch (error) {
      fill(errorElement, `The next page could not be loaded. ${error.message}`);
    }
    button.ariaDisabled = null;
    if (button.hidden && [button, document.body].includes(document.activeElement)) {
      list.tabIndex = -1;
      list.focus({ preventScroll: true });
    }
  });
}
