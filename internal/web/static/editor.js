// The value under review, as a form and as JSON, checked by the server as it is edited.
import { Form } from "./form.js";
import { parse, stringify } from "./json.js";
import { $, $$, h, post } from "./page.js";

const pause = 200;

// A long list of problems would push the form out of view; each field still shows its own.
const listed = 20;

export const problemItem = ({ path, message }) => h("li", {}, path && h("code", {}, path), path && " ", message);

export class Editor {
  #raw = $("#raw");
  #problems;
  #timer;
  #checking;

  // Without a candidate the form starts blank, which is nobody's value until it is edited.
  #blank;

  constructor(data, source) {
    Object.assign(this, { data, source });
    this.#problems = data.problems ?? [];
    this.form = new Form($("#form"), data.schema ? parse(data.schema) : new Map(), () => this.#changed());
    this.form.show(data.value ? parse(data.value) : undefined, this.#problems);
    this.original = this.text();
    this.#raw.oninput = () => this.#changed();
    this.show({ problems: this.#problems, evidence: data.evidence ?? [] });
    this.#blank = !data.value;
    if (this.#blank) this.#say("bad", "No value yet");
    else this.#check();
  }

  text() {
    return this.#raw.hidden ? stringify(this.form.value) : this.#raw.value;
  }

  // order is the body of a request about the value. The value goes in as text, so that no number is rounded.
  order(more = {}) {
    if (this.#blank) throw new Error("the model gave no value: enter one first");
    const text = this.text();
    parse(text);
    return `{"value":${text},${JSON.stringify({ seq: this.data.seq, ...more }).slice(1)}`;
  }

  // carryTo moves the value to the other view. It throws if the JSON cannot be read.
  carryTo(view) {
    if (view === "raw") this.#raw.value = this.text();
    else this.form.show(parse(this.text()), this.#problems);
    this.#markFields();
  }

  editFirst() {
    if (this.#raw.hidden) this.form.focus(this.#problems.find(({ path }) => path)?.path ?? "");
    else this.#raw.focus();
  }

  #changed() {
    this.#blank = false;
    this.#checking?.abort();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#check(), pause);
    this.#say("checking", "Checking…");
  }

  async #check() {
    const { signal } = (this.#checking = new AbortController());
    this.#say("checking", "Checking…");
    try {
      const verdict = await post(this.data.api + "/check", this.order(), signal);
      if (!signal.aborted) this.show(verdict);
    } catch (error) {
      if (signal.aborted) return;
      $("#problems").replaceChildren(problemItem(error));
      this.#say("bad", error instanceof SyntaxError ? "Not JSON" : "Not checked");
    }
  }

  #say(className, textContent) {
    Object.assign($("#verdict"), { className, textContent });
  }

  show({ problems, evidence, overrulable }) {
    this.#problems = problems;
    const n = problems.length;
    this.#say(n ? "bad" : "good", n ? `${n} problem${n > 1 ? "s" : ""}` : "Passes all checks");
    $("#approve span").textContent = overrulable ? "Overrule…" : "Approve and next";
    const items = problems.slice(0, listed).map((problem) => Object.assign(problemItem(problem), { onclick: () => this.form.focus(problem.path) }));
    if (n > listed) items.push(problemItem({ message: `and ${n - listed} more` }));
    $("#problems").replaceChildren(...items);
    this.#markFields();
    this.source.mark(evidence);
    this.source.point(document.activeElement.dataset.path, false);
  }

  #markFields() {
    for (const control of $$("[aria-invalid]", this.form.element)) Object.assign(control, { ariaInvalid: null, title: "" });
    for (const { path, message } of this.#problems) {
      const control = this.form.nearest(path);
      if (control !== this.form.element.firstChild) Object.assign(control, { ariaInvalid: "true", title: message });
    }
  }
}
