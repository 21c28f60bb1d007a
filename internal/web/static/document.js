// The pages of an item's files, one at a time, with a box around each grounded value.
import { $, $$, h, reveal } from "./dom.js";

const percent = (fraction) => `${fraction * 100}%`;

export class Pages {
  #spans = [];
  #index;
  #path;

  // text is the view of the text that was read. It is marked and pointed at along with the pages.
  constructor(element, data, text) {
    Object.assign(this, { element, data, text });
    this.sheet = $(".sheet", element);
    for (const button of $$("[data-turn]", element)) button.onclick = () => this.#turnTo(this.#index + Number(button.dataset.turn));
    this.#turnTo(Math.max(this.#indexOf(data.evidence?.[0]), 0));
  }

  mark(spans) {
    this.text.mark(spans);
    this.#spans = spans;
    this.#drawBoxes();
  }

  // point picks out the box of one field's value, and with scroll turns and scrolls to it.
  point(path, scroll) {
    this.text.point(path, scroll);
    this.#path = path;
    const index = this.#indexOf(this.#spans.find((span) => span.path === path));
    if (index >= 0 && index !== this.#index) this.#turnTo(index);
    else this.#drawBoxes();
    if (scroll) this.#reveal();
  }

  #indexOf(span) {
    return this.data.pages.findIndex(({ file, page }) => file === span?.file && page === span?.page);
  }

  #turnTo(index) {
    const { pages, seq } = this.data;
    const page = pages[index];
    this.#index = index;
    const last = pages.findLast(({ file }) => file === page.file).page;
    const name = `${page.file}, page ${page.page} of ${last}`;
    $("output", this.element).textContent = page.transcribed ? `${name} · transcribed by the model` : name;
    for (const button of $$("[data-turn]", this.element)) button.disabled = !pages[index + Number(button.dataset.turn)];

    const asText = () => h("pre", {}, [...this.data.source].slice(page.start, page.end).join(""));
    const picture = () => h("img", {
      src: `${location.pathname}/pages/${index}?seq=${seq}`,
      alt: name,
      onload: () => this.#reveal(),
      onerror: ({ target }) => target.replaceWith(h("pre", {}, "This page cannot be drawn. Its text is under Source.")),
    });
    this.sheet.replaceChildren(page.drawable ? picture() : asText());
    this.#drawBoxes();
  }

  #drawBoxes() {
    for (const box of $$(".box", this.sheet)) box.remove();
    for (const span of this.#spans.filter((span) => span.box && this.#indexOf(span) === this.#index)) {
      const { left, top, right, bottom } = span.box;
      const box = h("span", { className: span.path === this.#path ? "box current" : "box", title: span.path, paths: [span.path] });
      Object.assign(box.style, { left: percent(left), top: percent(top), width: percent(right - left), height: percent(bottom - top) });
      this.sheet.append(box);
    }
  }

  #reveal() {
    reveal($(".box.current", this.sheet), this.element);
  }
}
