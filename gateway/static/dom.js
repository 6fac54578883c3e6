// Builds elements. Every string passes through here, and so stays visible text.

// Controls, formats (bidirectional ones among them), unusual spaces and blank glyphs.
const invisible = /(?:(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+/v;
// Only sequences that Unicode recommends, so joiners and tags cannot carry hidden text. Keyboards add one
// redundant U+FE0F to some emoji. The lookahead skips the large set for all other characters.
const emoji = /(?=\p{Extended_Pictographic}|[#*0-9]\uFE0F)\p{RGI_Emoji}(?:(?<=\p{Emoji_Presentation})\uFE0F)?/v;
const emojiOrInvisible = new RegExp(`${emoji.source}|(${invisible.source})`, "gv");

const shortEscapes = { "\t": "\\t", "\r": "\\r" };
const escapeUnit = (unit) => shortEscapes[unit] ?? "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0");
const escapeRun = (run) => run.split("").map(escapeUnit).join("");

// escapeInvisible uses JSON's escapes, so JSON text keeps its meaning.
export const escapeInvisible = (text) => text.replace(emojiOrInvisible, (match, run) => (run ? escapeRun(run) : match));

// visible marks each escape, to tell it from the same characters typed out.
function visible(text) {
  if (!invisible.test(text)) return text;
  const fragment = new DocumentFragment();
  let start = 0;
  for (const { 1: run, index } of text.matchAll(emojiOrInvisible)) {
    if (!run) continue;
    fragment.append(text.slice(start, index), Object.assign(document.createElement("mark"), { textContent: escapeRun(run) }));
    start = index + run.length;
  }
  fragment.append(text.slice(start));
  return fragment;
}

export const byID = (id) => document.getElementById(id);

// fill replaces an element's children with strings, nodes and arrays of them.
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) parent.append(typeof child === "string" ? visible(child) : child);
  }
  return parent;
}

// el makes an element from a name such as "span.muted".
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, children);
}

export const cloneTemplate = (id) => byID(id).content.firstElementChild.cloneNode(true);

export const createOption = (value, label = value) => new Option(escapeInvisible(label), value);

export const empty = (title, hint) => el("p.empty", el("strong", title), hint);

const drawn = new WeakMap();

// draw refills an element only if its data changed, which spares selections,
// focus and screen readers.
export function draw(parent, data, build = (text) => text) {
  const key = JSON.stringify(data);
  if (drawn.get(parent) === key) return;
  drawn.set(parent, key);
  fill(parent, build(data));
}
