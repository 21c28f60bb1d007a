// The document, with the grounded values marked. It is cut into blocks, so that
// the browser lays out only those in view and an edit redraws only those it touches.
import { $$, h, reveal } from "./dom.js";

const blockSize = 4000;

// cut ends a block after a line break, or else a space, and never inside a character.
function cut(text, from) {
  const part = text.slice(from, from + blockSize);
  if (part.length < blockSize) return text.length;
  return from + (part.lastIndexOf("\n") + 1 || part.lastIndexOf(" ") + 1 || blockSize - (part.isWellFormed() ? 0 : 1));
}

// layOut indents compact JSON. It also returns where each code point has gone, so that spans can follow.
function layOut(compact) {
  const [points, places] = [[], []];
  let depth = 0;
  const newLine = () => points.push("\n", ..."  ".repeat(Math.min(depth, 10)));
  for (const token of compact.match(/"[^"\\]*(?:\\.[^"\\]*)*"|\[\]|\{\}|./gs)) {
    if (token === "]" || token === "}") {
      depth--;
      newLine();
    }
    for (const point of token) places.push(points.push(point) - 1);
    if (token === "[" || token === "{") depth++;
    if (token === "[" || token === "{" || token === ",") newLine();
    if (token === ":") points.push(" ");
  }
  return { text: points.join(""), places };
}

export class Source {
  #blocks = [];
  #places;

  constructor(element, text, isJSON) {
    this.element = element;
    if (isJSON) ({ text, places: this.#places } = layOut(text));
    // Spans count code points, where strings here count UTF-16 units.
    for (let from = 0, start = 0, to; from < text.length; from = to) {
      to = cut(text, from);
      const part = text.slice(from, to);
      const end = start + [...part].length;
      this.#blocks.push({ text: part, start, end, drawn: "[]", element: element.appendChild(h("div", {}, part)) });
      start = end;
    }
  }

  mark(spans) {
    if (this.#places) spans = spans.map(({ path, start, end }) => ({ path, start: this.#places[start], end: this.#places[end - 1] + 1 }));
    spans = spans.toSorted((a, b) => a.start - b.start);
    for (const block of this.#blocks) {
      const own = spans.filter(({ start, end }) => start < block.end && end > block.start);
      const drawn = JSON.stringify(own);
      if (drawn !== block.drawn) this.#draw(Object.assign(block, { drawn }), own);
    }
  }

  #draw(block, spans) {
    const points = [...block.text];
    const slice = (from, to) => points.slice(from - block.start, to - block.start).join("");
    const parts = [];
    let [at, last] = [block.start, undefined];
    for (const { path, start, end } of spans) {
      if (end > at) {
        const from = Math.max(start, at);
        last = h("mark", { paths: [] }, slice(from, end));
        parts.push(slice(at, from), last);
        at = end;
      }
      last?.paths.push(path);
      if (last) last.title = last.paths.join(", ");
    }
    block.element.replaceChildren(...parts, slice(at, block.end));
  }

  // point picks out the place of one field's value, and with scroll brings it into view.
  point(path, scroll) {
    const marks = $$("mark", this.element).filter((mark) => mark.classList.toggle("current", mark.paths.includes(path)));
    if (scroll) reveal(marks[0], this.element);
  }
}
