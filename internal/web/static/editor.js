// The value under review, as a form and as JSON, checked by the server as it is edited.
import { $, $$, h } from "./dom.js";
import { Form } from "./form.js";
import { parse, stringify } from "./json.js";
import { post } from "./server.js";

const pause = 200;

// A long list of problems would be no help; each field still shows its own.
const listed = 20;

export const problemItem = ({ path, message, tone = "" }) => h("li", { className: tone }, path && h("code", {}, path), path && " ", message);

export class Editor {
  #raw = $("#raw");
  #problems;
  #doubts;
  #timer;
  #checking;

  // #verdict promises what the server makes of the value as it is now, unless that has yet to be asked.
  #verdict;

  // #cleaned is what the reviewer has been told of clean-ups.
  #cleaned = "[]";

  // Without a candidate the form starts blank, which is nobody's value until it is edited.
  #blank;

  // onNews is called when the value that would be published changes in a way that nobody has typed.
  constructor(data, source, { onChange, onNews }) {
    Object.assign(this, { data, source, onChange, onNews });
    this.#doubts = data.doubts ?? [];
    this.#problems = (data.problems ?? []).filter(({ check }) => check !== "confidence");
    this.form = new Form($("#form"), data.schema ? parse(data.schema) : new Map(), () => this.#changed());
    this.#draw(data.value ? parse(data.value) : undefined);
    this.original = this.text();
    this.#raw.oninput = () => this.#changed();
    $("#restore").onclick = () => this.form.putBack();
    this.#show({ problems: this.#problems, evidence: data.evidence ?? [] });
    source.point(this.#doubts[0]?.path, true);
    this.#blank = !data.value;
    if (this.#blank) this.#say("bad", "No value yet");
    else this.#check();
  }

  text() {
    return this.#raw.hidden ? stringify(this.form.value) : this.#raw.value;
  }

  // edited returns the value's text, if that is not the candidate's.
  edited() {
    return this.text() === this.original ? undefined : this.text();
  }

  // restore takes up an edited value. It reports false if that is no JSON, and so fits only the JSON view.
  restore(text) {
    this.#raw.value = text;
    this.#doubts = [];
    try {
      this.#draw(parse(text));
    } catch {
      this.#raw.hidden = false;
    }
    this.#changed();
    return this.#raw.hidden;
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
    else this.#draw(parse(this.text()));
    $("#restore").hidden = true;
    this.#markFields();
  }

  editFirst() {
    if (!this.#raw.hidden) return this.#raw.focus();
    this.form.focus([...this.#problems, ...this.#doubts].find(({ path }) => path)?.path ?? "");
    if (document.activeElement.matches(".pick")) document.activeElement.click();
  }

  // verdict returns the server's on the value as it is now, once that is in view.
  verdict() {
    return this.#verdict ?? this.#check();
  }

  // notes are all that a verdict has to say.
  notes({ problems, cleaned = [] }) {
    return [...cleaned.map((note) => ({ ...note, tone: "cleaned" })), ...problems];
  }

  stop() {
    this.#checking?.abort();
    clearTimeout(this.#timer);
    this.#verdict = undefined;
  }

  #draw(value) {
    this.form.show(value, this.#problems, this.#doubts);
  }

  #changed() {
    this.#blank = false;
    this.stop();
    this.#timer = setTimeout(() => this.#check(), pause);
    this.#say("checking", "Checking…");
    if (this.form.removals.length) this.#doubts = []; // their paths may now be other fields'
    $("#restore").hidden = !this.#raw.hidden || !this.form.removals.length;
    this.onChange();
  }

  #check() {
    this.stop();
    const { signal } = (this.#checking = new AbortController());
    if (!this.#blank) this.#say("checking", "Checking…");
    const ask = async () => post(this.data.api + "/check", this.order(), { signal });
    this.#verdict = ask().then((verdict) => {
      if (!signal.aborted) this.#show(verdict);
      return verdict;
    });
    this.#verdict.catch((error) => {
      if (signal.aborted) return;
      this.#verdict = undefined;
      if (this.#blank) return;
      $("#problems").replaceChildren(problemItem(error));
      this.#say("bad", error instanceof SyntaxError ? "Not JSON" : "Not checked");
    });
    return this.#verdict;
  }

  #say(className, textContent) {
    Object.assign($("#verdict"), { className, textContent });
  }

  #show(verdict) {
    const { problems, evidence, overrulable, cleaned = [] } = verdict;
    this.#problems = problems;
    const n = problems.length;
    this.#say(n ? "bad" : "good", n ? `${n} problem${n > 1 ? "s" : ""}` : "Passes all checks");
    $("#approve span").textContent = overrulable ? "Overrule…" : "Approve and next";
    const notes = [...this.notes(verdict), ...this.#doubts.map((note) => ({ ...note, tone: "doubt" }))];
    const items = notes.slice(0, listed).map((note) => Object.assign(problemItem(note), { onclick: () => this.form.focus(note.path) }));
    if (notes.length > listed) items.push(problemItem({ message: `and ${notes.length - listed} more` }));
    $("#problems").replaceChildren(...items);
    this.#markFields();
    this.source.mark(evidence);
    this.source.point(document.activeElement.dataset.path ?? this.#doubts[0]?.path, false);
    if (cleaned.length && JSON.stringify(cleaned) !== this.#cleaned) this.onNews();
    this.#cleaned = JSON.stringify(cleaned);
  }

  #markFields() {
    for (const control of $$("[aria-invalid], .unsure", this.form.element)) {
      Object.assign(control, { ariaInvalid: null, title: "" }).classList.remove("unsure");
    }
    for (const { path, message } of this.#doubts) Object.assign(this.form.nearest(path), { title: message }).classList.add("unsure");
    for (const { path, message } of this.#problems) {
      const control = this.form.nearest(path);
      if (control !== this.form.nearest("")) Object.assign(control, { ariaInvalid: "true", title: message });
    }
  }
}
