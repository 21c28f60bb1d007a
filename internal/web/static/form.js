// A form for a value, made from its schema. It edits the value in place, and only where the reviewer types.
import { Num, child, isNumber, parent, stringify, typeOf } from "./json.js";
import { h } from "./page.js";
import { kindOf, shapeOf } from "./schema.js";

// Longer lists show this many entries until asked for the rest.
const firstEntries = 100;

// A list that is short enough to take in at a glance keeps its order, which is the document's.
const shortList = 8;

const isNested = (kind) => kind === "object" || kind === "array";
const blank = (kind) => ({ object: new Map(), array: [], string: "" })[kind] ?? null;

// chip shows the input of the label at index i. The first nine have a number key.
function chip(input, name, note, i) {
  input.dataset.key = i + 1;
  return h("label", {}, input, name, Boolean(note) && h("small", {}, note), i < 9 && h("kbd", {}, String(i + 1)));
}

// A slot is a place for a value: {path, name, schema, value, optional, set}. Setting undefined removes it.
export class Form {
  // controls maps each path to the element that shows it.
  controls = new Map();

  #failing = new Set();
  #expanded = new Set();

  constructor(element, schema, onChange) {
    Object.assign(this, { element, schema, onChange });
  }

  // show draws a value, with the fields that have problems first. They keep their places while they are edited.
  show(value, problems) {
    this.#failing.clear();
    for (let { path } of problems) for (; path; path = parent(path)) this.#failing.add(path);
    this.value = value ?? (value === null ? null : blank(kindOf(shapeOf(this.schema, this.schema))));
    this.#draw();
  }

  #draw() {
    this.controls.clear();
    const set = (value) => (this.value = value);
    this.element.replaceChildren(this.#editor({ path: "", name: "value", schema: this.schema, value: this.value, set }));
  }

  // #button changes the value's structure, so the form is drawn anew.
  #button(text, label, change, focus) {
    const onclick = () => {
      change();
      this.#draw();
      this.onChange();
      this.focus(focus);
    };
    return h("button", { type: "button", className: "quiet small", ariaLabel: label, title: label, onclick }, text);
  }

  // nearest returns the control of a path, or else of the closest path that holds it.
  nearest(path) {
    while (path && !this.controls.has(path)) path = parent(path);
    return this.controls.get(path);
  }

  focus(path) {
    const control = path === undefined ? null : this.nearest(path);
    const fields = "input, textarea, select";
    (control?.matches(fields) ? control : (control?.querySelector(fields) ?? control?.querySelector("button")))?.focus();
  }

  #failingFirst(slots) {
    return slots.toSorted((a, b) => this.#failing.has(b.path) - this.#failing.has(a.path));
  }

  #shape(slot) {
    const shape = shapeOf(this.schema, slot.schema, slot.value);
    return { ...shape, kind: shape.options ? "choice" : kindOf(shape, slot.value) };
  }

  #editor(slot, shape = this.#shape(slot)) {
    let control;
    if (shape.kind === "choice" || shape.kind === "boolean") control = this.#choice(slot, shape);
    else if (shape.kind === "array" && this.#shape({ schema: shape.items }).notes) control = this.#ticks(slot, shape);
    else if (!isNested(shape.kind)) control = this.#text(slot, shape);
    else if (typeOf(slot.value) !== shape.kind) control = this.#missing(slot, shape);
    else control = shape.kind === "object" ? this.#object(slot, shape) : this.#array(slot, shape);
    control.dataset.path = slot.path;
    this.controls.set(slot.path, control);
    return control;
  }

  #missing(slot, { kind }) {
    const now = slot.value === undefined ? "not set" : stringify(slot.value).slice(0, 200);
    return h("div", { className: "muted" }, now, this.#button(`Make an empty ${kind}`, `Make ${slot.name}`, () => slot.set(blank(kind)), slot.path));
  }

  #text(slot, { kind, nullable, hint }) {
    const { value } = slot;
    const text = value === null || value === undefined ? "" : typeOf(value) === "string" && kind === "string" ? value : stringify(value);
    const long = /[\n\r]/.test(text) || text.length > 80;
    const control = h(long ? "textarea" : "input", { value: text, className: kind, ariaLabel: slot.name, spellcheck: false, autocomplete: "off" });
    const describe = (now) => (control.placeholder = (now === null ? "null" : now === undefined ? "not set" : "") + (hint ? `  (${hint})` : ""));
    const empty = nullable ? null : slot.optional ? undefined : blank(kind);
    describe(value);
    control.oninput = () => {
      const typed = control.value;
      const now = typed === "" ? empty : kind === "number" && isNumber(typed.trim()) ? new Num(typed.trim()) : typed;
      slot.set(now);
      describe(now);
      this.onChange();
    };
    return control;
  }

  #choice(slot, shape) {
    const all = [...(shape.options ?? [true, false]), ...(shape.nullable ? [null] : []), ...(slot.optional ? [undefined] : []), slot.value];
    const spell = (option) => (option === undefined ? "" : stringify(option));
    const options = [...new Map(all.map((option) => [spell(option), option])).values()];
    const label = (option) => (typeOf(option) === "string" ? option : spell(option) || "not set");
    const chosen = options.findIndex((option) => spell(option) === spell(slot.value));
    const pick = (i) => {
      slot.set(options[i]);
      this.onChange();
    };
    const entry = (option, i) => h("option", {}, [label(option), shape.notes?.[i]].filter(Boolean).join(": "));
    if (slot.path || !shape.options || options.length > 10) {
      const select = h("select", { ariaLabel: slot.name, onchange: () => pick(select.selectedIndex) }, ...options.map(entry));
      return Object.assign(select, { selectedIndex: chosen });
    }
    const chips = options.slice(0, shape.options.length).map((option, i) => {
      const radio = h("input", { type: "radio", name: "label", checked: i === chosen, onchange: () => pick(i) });
      return chip(radio, label(option), shape.notes?.[i], i);
    });
    return h("div", { className: "labels", role: "radiogroup" }, ...chips);
  }

  // #ticks edits a list of labels. The first change drops whatever in it is no label.
  #ticks(slot, shape) {
    const { options, notes } = this.#shape({ schema: shape.items });
    const onchange = () => {
      slot.set(options.filter((_, i) => boxes[i].checked));
      this.onChange();
    };
    const boxes = options.map((option) => h("input", { type: "checkbox", checked: [slot.value].flat().includes(option), onchange }));
    return h("div", { className: "labels", role: "group" }, ...boxes.map((box, i) => chip(box, options[i], notes[i], i)));
  }

  #members({ path, value }, shape) {
    return [...new Set([...shape.properties.keys(), ...shape.required, ...value.keys()])].map((name) => ({
      path: child(path, name),
      name,
      schema: shape.properties.get(name) ?? shape.others,
      value: value.get(name),
      optional: !shape.required.includes(name),
      extra: !shape.properties.has(name) && value.has(name),
      set: (now) => (now === undefined ? value.delete(name) : value.set(name, now)),
    }));
  }

  #object(slot, shape) {
    const fields = this.#failingFirst(this.#members(slot, shape)).map((member) => {
      const own = this.#shape(member);
      const nested = isNested(own.kind);
      const removable = member.extra || (nested && (member.optional || own.nullable) && typeOf(member.value) === own.kind);
      const remove = () => member.set(member.optional ? undefined : null);
      const name = h("span", { className: "key" }, member.name, !member.optional && h("abbr", { title: "required" }, "*"));
      if (removable) name.append(this.#button("×", `Remove ${member.name}`, remove));
      const about = typeof own.description === "string" && h("small", {}, own.description);
      return h("div", { className: nested ? "field nested" : "field" }, name, this.#editor(member, own), about);
    });
    return h("div", { className: "object" }, ...fields);
  }

  #array({ path, name, value }, shape) {
    const entries = value.map((item, i) => ({
      path: child(path, i),
      name: `${name} ${i}`,
      index: i,
      schema: shape.tuple?.[i] ?? shape.items,
      value: item,
      set: (now) => (value[i] = now),
    }));
    const hidden = this.#expanded.has(path) ? 0 : Math.max(entries.length - firstEntries, 0);
    const columns = this.#columns(entries);
    const ordered = entries.length > shortList ? this.#failingFirst(entries) : entries;
    const rows = ordered.slice(0, entries.length - hidden).map((entry) => {
      const cells = columns ? this.#members(entry, this.#shape(entry)).map((member) => this.#editor(member)) : [this.#editor(entry)];
      const remove = this.#button("×", `Remove ${entry.name}`, () => value.splice(entry.index, 1));
      const row = h("tr", {}, h("th", {}, String(entry.index)), ...cells.map((cell) => h("td", {}, cell)), h("th", {}, remove));
      if (columns) this.controls.set(entry.path, row);
      return row;
    });
    const head = columns && h("tr", {}, h("th"), ...columns.map(({ name, kind }) => h("th", { className: kind, scope: "col" }, name)), h("th"));
    const add = () => {
      value.push(blank(this.#shape({ schema: shape.tuple?.[value.length] ?? shape.items }).kind));
      this.#expanded.add(path);
    };
    return h("div", { className: "array" },
      h("table", {}, head, ...rows),
      this.#button("+ Add", `Add to ${name}`, add, child(path, value.length)),
      hidden > 0 && this.#button(`Show ${hidden} more`, `Show all of ${name}`, () => this.#expanded.add(path)));
  }

  // #columns returns the members that all entries have, if they are few and flat enough for a table.
  #columns(entries) {
    let columns;
    for (const entry of entries) {
      const shape = this.#shape(entry);
      if (shape.kind !== "object" || typeOf(entry.value) !== "object") return undefined;
      const members = this.#members(entry, shape);
      const own = members.map((member) => ({ name: member.name, kind: this.#shape(member).kind }));
      columns ??= own;
      const alike = own.length === columns.length && own.every(({ name, kind }, i) => name === columns[i].name && !isNested(kind));
      if (!alike || own.length > 5 || members.some((member) => member.extra && shape.properties.size)) return undefined;
    }
    return columns;
  }
}
