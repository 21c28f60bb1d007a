// A form for a value, made from its schema. It edits the value in place, and only where the reviewer types.
import { h } from "./dom.js";
import { Num, child, isNumber, parent, stringify, typeOf } from "./json.js";
import { matches, picker } from "./pick.js";
import { constantsOf, kindOf, nameOf, shapeOf } from "./schema.js";

// Longer lists show this many entries until asked for the rest.
const firstEntries = 100;

// A list that is short enough to take in at a glance keeps its order, which is the document's.
const shortList = 8;

// More labels than this are searched, and not all shown.
const fewLabels = 10;

// Where decimals have a comma, that is all that a phone's keypad offers.
const hasDecimalComma = (1.5).toLocaleString().includes(",");

const isNested = (kind) => kind === "object" || kind === "array";
const blank = (kind) => ({ object: new Map(), array: [], string: "" })[kind] ?? null;

// chip shows the input of the label at index i. The first nine have a number key.
function chip(input, name, note, i) {
  input.dataset.key = i + 1;
  return h("label", {}, input, name, Boolean(note) && h("small", {}, note), i < 9 && h("kbd", {}, String(i + 1)));
}

// A slot is a place for a value: {path, name, schema, value, optional, set}. Setting undefined removes it.
// Its value is the one that was drawn, and now is the one that it has after any edit.
export class Form {
  // controls maps each path to the element that shows it.
  controls = new Map();

  // removals has a function for each removal, which takes it back.
  removals = [];

  // #ranks has the paths that come first, the lowest rank at the top.
  #ranks = new Map();
  #expanded = new Set();

  // #kinds has, by path, the branch of a union that the reviewer has picked.
  #kinds = new Map();

  constructor(element, schema, onChange) {
    Object.assign(this, { element, schema, onChange });
  }

  // show draws a value, with the least sure fields and those that have problems first. They keep their places while they are edited.
  show(value, problems, doubts) {
    [this.#ranks, this.#kinds, this.removals] = [new Map(), new Map(), []];
    const rank = (path, place) => {
      for (; path && !this.#ranks.has(path); path = parent(path)) this.#ranks.set(path, place);
    };
    doubts.forEach(({ path }, i) => rank(path, i - doubts.length));
    problems.forEach(({ path }) => rank(path, 0));
    this.value = value ?? (value === null ? null : blank(kindOf(shapeOf(this.schema, this.schema))));
    this.#draw();
  }

  #draw() {
    this.controls.clear();
    const set = (value) => (this.value = value);
    this.element.replaceChildren(this.#editor({ path: "", name: "value", schema: this.schema, value: this.value, set }));
  }

  // #restructure makes a change after which the form is drawn anew.
  #restructure(change, focus) {
    change();
    this.#draw();
    this.onChange();
    this.focus(focus);
  }

  #button(text, label, change, focus) {
    return h("button", { type: "button", className: "quiet small", ariaLabel: label, title: label, onclick: () => this.#restructure(change, focus) }, text);
  }

  // #replace sets a slot's value in a way that can be taken back.
  #replace(slot, now) {
    const was = slot.now;
    if (was !== undefined) this.removals.push(() => slot.set(was));
    slot.set(now);
  }

  putBack() {
    this.#kinds.clear();
    if (this.removals.length) this.#restructure(this.removals.pop());
  }

  // nearest returns the control of a path, or else of the closest path that holds it.
  nearest(path) {
    while (path && !this.controls.has(path)) path = parent(path);
    return this.controls.get(path);
  }

  focus(path) {
    const control = path === undefined ? null : this.nearest(path);
    const fields = "input, textarea, .pick";
    (control?.matches(fields) ? control : (control?.querySelector(fields) ?? control?.querySelector("button")))?.focus();
  }

  #failingFirst(slots) {
    return slots.toSorted((a, b) => (this.#ranks.get(a.path) ?? 1) - (this.#ranks.get(b.path) ?? 1));
  }

  #shape(slot) {
    const shape = shapeOf(this.schema, slot.schema, slot.value, this.#kinds.get(slot.path));
    return { ...shape, kind: shape.options ? "choice" : kindOf(shape, slot.value) };
  }

  #editor(slot, shape = this.#shape(slot)) {
    const { set } = slot;
    slot.set = (now) => set((slot.now = now));
    slot.now = slot.value;
    let control;
    if (shape.kind === "choice" || shape.kind === "boolean") control = this.#choice(slot, shape);
    else if (shape.kind === "array" && this.#shape({ schema: shape.items }).notes) control = this.#ticks(slot, shape);
    else if (!isNested(shape.kind)) control = this.#text(slot, shape);
    else if (typeOf(slot.value) !== shape.kind) control = this.#missing(slot, shape);
    else control = shape.kind === "object" ? this.#object(slot, shape) : this.#array(slot, shape);
    control.dataset.path = slot.path;
    this.controls.set(slot.path, control);
    return shape.kinds ? h("div", { className: "union" }, this.#kindPicker(slot, shape), control) : control;
  }

  // #kindPicker makes the value one of another branch of its union. Members that the branch has too are kept.
  #kindPicker(slot, { kinds, kindIndex }) {
    const convert = (i) => {
      this.#kinds.set(slot.path, i);
      const { kind, properties } = this.#shape({ ...slot, value: undefined });
      const members = slot.now instanceof Map ? [...slot.now].filter(([key]) => properties.has(key)) : [];
      this.#replace(slot, kind === "object" ? new Map([...members, ...constantsOf(this.schema, kinds[i])]) : blank(kind));
    };
    const choices = kinds.map((kind) => ({ name: nameOf(this.schema, kind) }));
    return picker(`Kind of ${slot.name}`, choices, kindIndex, (i) => i !== kindIndex && this.#restructure(() => convert(i), slot.path));
  }

  #missing(slot, { kind }) {
    const now = slot.value === undefined ? "not set" : stringify(slot.value).slice(0, 200);
    return h("div", { className: "muted" }, now, this.#button(`Make an empty ${kind}`, `Make ${slot.name}`, () => this.#replace(slot, blank(kind)), slot.path));
  }

  #text(slot, { kind, nullable, hint }) {
    const { value } = slot;
    const text = value === null || value === undefined ? "" : typeOf(value) === "string" && kind === "string" ? value : stringify(value);
    const long = /[\n\r]/.test(text) || text.length > 80;
    const control = h(long ? "textarea" : "input", { value: text, className: kind, ariaLabel: slot.name, spellcheck: false, autocomplete: "off" });
    const describe = (now) => (control.placeholder = (now === null ? "null" : now === undefined ? "not set" : "") + (hint ? `  (${hint})` : ""));
    const empty = nullable ? null : slot.optional ? undefined : blank(kind);
    describe(value);
    if (kind === "number" || /^\d+\.\d+$/.test(text)) control.inputMode = "decimal";
    control.oninput = ({ data }) => {
      const caret = control.selectionStart;
      if (data === "," && kind === "number" && hasDecimalComma) control.setRangeText(".", caret - 1, caret, "end");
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
    if (slot.path || !shape.options || options.length > fewLabels) {
      return picker(slot.name, options.map((option, i) => ({ name: label(option), note: shape.notes?.[i] })), chosen, pick);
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
    const chips = boxes.map((box, i) => chip(box, options[i], notes[i], i));
    const oninput = ({ target }) => chips.forEach((one, i) => (one.hidden = !boxes[i].checked && !matches(`${options[i]} ${notes[i]}`, target.value)));
    const search = options.length > fewLabels && h("input", { type: "search", placeholder: "Type to search", ariaLabel: "Search the labels", oninput });
    // Among many, those that are ticked come first, so that none is approved out of view.
    if (search) for (const [i, box] of boxes.entries()) chips[i].classList.toggle("ticked", box.checked);
    return h("div", { className: "labels", role: "group" }, search, ...chips);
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
      const remove = () => this.#replace(member, member.optional ? undefined : null);
      const name = h("span", { className: "key" }, member.name, !member.optional && h("abbr", { title: "required" }, "*"));
      if (removable) name.append(this.#button("×", `Remove ${member.name}`, remove));
      const about = typeof own.description === "string" && h("small", {}, own.description);
      return h("div", { className: nested ? "field nested" : "field" }, name, this.#editor(member, own), about);
    });
    const isOpen = shape.others !== false && (shape.others !== undefined || !shape.properties.size);
    return h("div", { className: "object" }, ...fields, isOpen && this.#newKey(slot, shape));
  }

  // #newKey adds a member to an object whose keys are not all named by its schema.
  #newKey({ path, name, value }, shape) {
    const key = h("input", { placeholder: "New key", ariaLabel: `New key of ${name}`, autocomplete: "off" });
    const onsubmit = (event) => {
      event.preventDefault();
      const add = () => value.has(key.value) || value.set(key.value, blank(this.#shape({ schema: shape.others }).kind));
      if (key.value) this.#restructure(add, child(path, key.value));
    };
    return h("form", { className: "new-key", onsubmit }, key, h("button", { className: "quiet small" }, "+ Add"));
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
      const remove = this.#button("×", `Remove ${entry.name}`, () => {
        const [removed] = value.splice(entry.index, 1);
        this.removals.push(() => value.splice(entry.index, 0, removed));
        this.#kinds.clear();
      });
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
      if (shape.kind !== "object" || shape.kinds || shape.others || !shape.properties.size || typeOf(entry.value) !== "object") return undefined;
      const members = this.#members(entry, shape);
      const own = members.map((member) => ({ name: member.name, kind: this.#shape(member).kind }));
      columns ??= own;
      const alike = own.length === columns.length && own.every(({ name, kind }, i) => name === columns[i].name && !isNested(kind));
      if (!alike || own.length > 5 || members.some((member) => member.extra && shape.properties.size)) return undefined;
    }
    return columns;
  }
}
