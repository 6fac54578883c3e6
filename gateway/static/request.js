// One request's card. A change made elsewhere does not alter the height of a card above the one in use.

import { get, post } from "./api.js";
import { renderArguments, summarizeArguments, truncateText } from "./arguments.js";
import { cloneTemplate, draw, el, escapeInvisible, fill } from "./dom.js";
import { Editor } from "./editor.js";
import {
  describeState, getRevision, isAnswerable, renderFact, renderNotes, renderOrigin, renderProgress, renderRequestLink,
  renderTime, renderTimeline, renderToolName,
} from "./request-text.js";

const maxTitleLength = 60;
const outdatedMessage = "Someone else has edited this call. Press “Show edit” first.";

export const buildRequestPath = (id) => `v1/approvals/${encodeURIComponent(id)}`;

function createCopyButton(link, onError) {
  const button = el("button.quiet.copy-link", "Copy link");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(link.href);
      fill(button, "Copied");
    } catch {
      onError("The browser did not allow copying. Copy the address of the link instead.");
    }
  });
  return button;
}

export class RequestCard {
  element = cloneTemplate("request");
  #request; // the latest that is known
  #shown; // the one whose arguments are on the screen, and whose revision is answered
  #path;
  #editor;
  #onChange;
  #isBusy = false;
  #isSummaryComplete = false;
  #updatedAt = 0; // by performance.now(); responses to requests sent earlier are stale

  // onChange is called after the approver's answer.
  constructor(request, onChange = () => {}) {
    this.#request = request;
    this.#onChange = onChange;
    this.#path = buildRequestPath(request.id);
    this.#editor = new Editor(this.#part(".editor"), `${this.#path}/check`, () => {
      this.#showError("");
      this.showState();
    });
    this.element.dataset.id = request.id;
    this.element.ariaLabel = escapeInvisible(`${this.#title}, from ${request.agent}`);
    fill(this.#part(".tool"), renderToolName(this.#title)).classList.toggle("truncated", this.#isTitleTruncated);
    this.#part(".toggle").addEventListener("click", () => this.setOpen(!this.#isOpen));
    this.#part(".summary").addEventListener("click", () => getSelection().isCollapsed && this.setOpen(true));
    this.#onPress(".approve", () => (this.#needsReview ? this.setOpen(true) : this.#answer("approve")));
    this.#onPress(".reject", () => this.#answer("reject"));
    this.#onPress(".edit", () => this.#toggleEditor());
    this.#showLatest();
  }

  get request() {
    return this.#request;
  }

  // update takes the response to a request that was sent at sentAt, by performance.now().
  update(request, sentAt) {
    if (sentAt < this.#updatedAt) return;
    this.#updatedAt = sentAt;
    this.#request = request;
    this.showState();
  }

  async reload() {
    const sentAt = performance.now();
    const gone = { ...this.#request, status: "gone", actions: [], unavailable: {} };
    this.update(await get(this.#path).catch((error) => (error.status === 404 ? gone : Promise.reject(error))), sentAt);
  }

  // setOpen shows or hides the details, and moves the card to the latest revision. It discards a draft
  // edit and the choice to remember, so that neither is submitted unseen.
  setOpen(isOpen) {
    this.#editor.close();
    this.#part(".remember").checked = false;
    this.#part(".details").hidden = !isOpen;
    this.#part(".toggle").ariaExpanded = isOpen;
    this.element.classList.toggle("open", isOpen);
    this.#showError("");
    this.#showLatest();
    if (!isOpen && this.element.getBoundingClientRect().top < 0) this.element.scrollIntoView();
  }

  // showState redraws the parts whose height is fixed, and the timeline unless that would move the focused card.
  showState() {
    const request = this.#request;
    const [tone, label] = describeState(request);
    this.element.dataset.status = request.status;
    this.element.classList.toggle("finished", !isAnswerable(request));
    this.element.classList.toggle("outdated", this.#isOutdated);
    draw(this.#part(".state"), label);
    this.#part(".state").className = `state ${tone}`;
    this.#part(".stopped").hidden = !request.stopped;
    draw(this.#part(".progress"), [this.#progressKey, this.#isOutdated],
      () => [this.#isOutdated && "Edited by someone else. ", renderProgress(request)]);
    const focusedCard = document.activeElement.closest(".request");
    const isBelowFocus = focusedCard?.compareDocumentPosition(this.element) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (!focusedCard || focusedCard === this.element || isBelowFocus) this.#showTimeline();
    this.#showButtons();
  }

  get #progressKey() {
    const { status, approvers, votes, run, revoked } = this.#request;
    return [status, approvers, votes, run, revoked];
  }

  get #title() {
    return truncateText(this.#request.tool || this.#request.point, maxTitleLength);
  }

  get #isTitleTruncated() {
    return this.#title !== (this.#request.tool || this.#request.point);
  }

  get #isOpen() {
    return !this.#part(".details").hidden;
  }

  get #isOutdated() {
    return getRevision(this.#request) !== getRevision(this.#shown);
  }

  // A call cannot be approved from a row that omits part of it, or that shows an earlier revision.
  get #needsReview() {
    return this.#isOutdated || (!this.#isOpen && !this.#isSummaryComplete && !this.#explainUnavailable("approve"));
  }

  #part(selector) {
    return this.element.querySelector(selector);
  }

  #showError(message) {
    fill(this.#part(".error"), message);
  }

  // A disabled button explains itself when pressed, because a phone shows no tooltip. The second click
  // of a double click is ignored, because the first may have changed what the button does.
  #onPress(selector, action) {
    const button = this.#part(selector);
    button.addEventListener("click", (event) => {
      if (event.detail > 1 || this.#isBusy) return;
      if (button.ariaDisabled === "true") this.#showError(button.title);
      else action();
    });
  }

  // explainUnavailable returns why this approver cannot take action, or "" if they can.
  #explainUnavailable(action) {
    const { actions, unavailable } = this.#request;
    return actions.includes(action) ? "" : (unavailable?.[action] ?? "This request can no longer be answered.");
  }

  #showButtons() {
    const editor = this.#editor;
    if (this.#needsReview) {
      this.#showButton(".approve", this.#isOutdated ? "Show edit" : "Review", "");
    } else if (editor.isModified) {
      this.#showButton(".approve", "Approve edit", this.#explainUnavailable("edit") || editor.blockingMessage);
    } else {
      this.#showButton(".approve", "Approve", this.#explainUnavailable("approve"));
    }
    const explain = (action) => this.#explainUnavailable(action) || (this.#isOutdated ? outdatedMessage : "");
    this.#showButton(".edit", editor.isOpen ? "Cancel" : "Edit", editor.isOpen ? "" : explain("edit"));
    this.#showButton(".reject", this.#request.status === "approved" ? "Take back" : "Reject", explain("reject"));
    const remember = this.#part(".remember");
    this.#part(".reason").readOnly = !isAnswerable(this.#request);
    remember.disabled = editor.isOpen || !isAnswerable(this.#request);
    if (remember.disabled) remember.checked = false;
  }

  // Unlike disabled, aria-disabled keeps the focus where it is.
  #showButton(selector, label, disabledMessage) {
    const button = this.#part(selector);
    draw(button, label);
    button.ariaDisabled = this.#isBusy || disabledMessage !== "";
    button.title = disabledMessage;
  }

  // showLatest redraws the parts whose height varies.
  #showLatest() {
    const request = this.#request;
    const summary = summarizeArguments(request);
    this.#shown = request;
    this.#isSummaryComplete = summary.isComplete && !this.#isTitleTruncated;
    this.element.classList.toggle("read-only", !isAnswerable(request));
    fill(this.#part(".summary"), summary.nodes);
    fill(this.#part(".origin"), renderOrigin(request));
    fill(this.#part(".notes"), renderNotes(request));
    if (this.#isOpen) this.#showDetails();
    this.#showTimeline();
    this.showState();
  }

  #showTimeline() {
    draw(this.#part(".timeline"), this.#progressKey, () => renderTimeline(this.#request));
  }

  #showDetails() {
    const request = this.#shown;
    const link = renderRequestLink(request.id);
    fill(this.#part(".messages"),
      request.messages?.map((message) => el("p", message)),
      request.stopped && el("p.warning", "The kill switch has stopped this agent. An approved call runs only after it is resumed."));
    fill(this.#part(".shown"), renderArguments(request));
    fill(this.#part(".facts"),
      renderFact("Tool", this.#isTitleTruncated && request.tool),
      renderFact("Agent", request.agent),
      renderFact("For", request.actor),
      renderFact("Tenant", request.tenant),
      renderFact("Environment", request.environment),
      renderFact("Server", request.server),
      renderFact(request.rules?.length > 1 ? "Rules" : "Rule", request.rules?.join(", ")),
      renderFact("Point", request.point !== "pre_tool_call" && request.point),
      renderFact("Session", request.session),
      renderFact("Asked", renderTime(request.created)),
      renderFact("Edit of", request.edit_of && renderRequestLink(request.edit_of)),
      renderFact("ID", [link, createCopyButton(link, (message) => this.#showError(message))]));
  }

  #toggleEditor() {
    if (this.#editor.isOpen) {
      this.#editor.close();
      this.#showError("");
    } else {
      if (!this.#isOpen) this.setOpen(true);
      this.#editor.open(this.#shown);
    }
    this.showState();
  }

  async #answer(verb) {
    const fields = {
      reason: this.#part(".reason").value.trim(),
      remember: this.#part(".remember").checked,
      revision: getRevision(this.#shown),
    };
    const body = verb === "approve" ? this.#editor.encodeBody(fields) : JSON.stringify(fields);
    this.#isBusy = true;
    this.#showError("");
    this.showState();
    try {
      const request = await post(`${this.#path}/${verb}`, body);
      this.update(request, performance.now());
      this.#editor.close();
      this.#part(".reason").value = "";
      this.#part(".remember").checked = false;
      this.#showLatest();
    } catch (error) {
      this.#showError(error.status === 0 ? `${error.message} Your answer may not have arrived.` : error.message);
    }
    this.#isBusy = false;
    this.showState();
    this.#onChange();
  }
}
