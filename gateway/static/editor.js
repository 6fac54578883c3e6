// The editor of a request's arguments, which previews how the policy evaluates the edit.

import { post } from "./api.js";
import { formatJSON, isObject } from "./arguments.js";
import { escapeInvisible, fill } from "./dom.js";
import { getRevision } from "./request-text.js";

const debounceDelay = 300;
const tones = { allow: "allow", ask: "ask", deny: "deny" };

// validateEdit returns a sentence if text is not a JSON object, and otherwise "".
function validateEdit(text) {
  try {
    return isObject(JSON.parse(text)) ? "" : "The edit must be a JSON object, in braces.";
  } catch (error) {
    const position = /line \d+ column \d+/.exec(error.message);
    return `The edit is not valid JSON. Check the quotes, commas and brackets${position ? ` near ${position[0]}` : ""}.`;
  }
}

export class Editor {
  // Why the current text cannot be approved, or "" if it can.
  blockingMessage = "";

  #element;
  #input;
  #checkPath;
  #onChange;
  #initialText = "";
  #revision = 0;
  #timer;
  #version = 0; // of the text; a check's response for an earlier one is ignored

  // onChange is called when blockingMessage may have changed.
  constructor(element, checkPath, onChange) {
    this.#element = element;
    this.#input = element.querySelector("textarea");
    this.#checkPath = checkPath;
    this.#onChange = onChange;
    this.#input.addEventListener("input", () => this.#scheduleCheck());
  }

  get isOpen() {
    return !this.#element.hidden;
  }

  get isModified() {
    return this.isOpen && this.#input.value !== this.#initialText;
  }

  open(request) {
    this.#revision = getRevision(request);
    this.#initialText = escapeInvisible(formatJSON(request.edit ?? request.arguments));
    this.#input.value = this.#initialText;
    this.#input.rows = Math.min(16, this.#initialText.split("\n").length + 1);
    this.#element.hidden = false;
    this.#scheduleCheck();
    this.#input.focus();
  }

  close() {
    this.#cancelCheck();
    this.#element.hidden = true;
    this.blockingMessage = "";
  }

  // encodeBody returns fields as JSON, with the member "edit" if the text was modified. The text is sent
  // verbatim, so that the service sees every digit and any duplicate key.
  encodeBody(fields) {
    const json = JSON.stringify(fields);
    return this.isModified ? `${json.slice(0, -1)},"edit":${this.#input.value}}` : json;
  }

  #cancelCheck() {
    clearTimeout(this.#timer);
    this.#version++;
  }

  #scheduleCheck() {
    this.#cancelCheck();
    if (!this.isModified) {
      this.#showPreview("", "Nothing is changed yet.", false);
      return;
    }
    this.#showPreview("", "Checking the edit against the policy…", true);
    this.#timer = setTimeout(() => this.#checkEdit(), debounceDelay);
  }

  async #checkEdit() {
    const syntaxMessage = validateEdit(this.#input.value);
    if (syntaxMessage) {
      this.#showPreview("deny", syntaxMessage, true);
      return;
    }
    const version = this.#version;
    let preview;
    try {
      const { decision, message } = await post(this.#checkPath, this.encodeBody({ revision: this.#revision }));
      preview = [tones[decision] ?? "", message, decision === "deny"];
    } catch (error) {
      // A transient failure does not block: the service evaluates the edit again when it is submitted.
      const isRejected = [400, 404, 409, 413, 422].includes(error.status);
      preview = isRejected ? ["deny", error.message, true] : ["ask", `The edit could not be checked. ${error.message}`, false];
    }
    if (version === this.#version) this.#showPreview(...preview);
  }

  #showPreview(tone, message, isBlocking) {
    fill(this.#element.querySelector(".preview"), message).className = `preview ${tone}`;
    this.blockingMessage = isBlocking ? message : "";
    this.#onChange();
  }
}
