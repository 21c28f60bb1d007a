// A choice among many is made in a dialog that can be searched. The keys that are typed there
// are no shortcuts, and no shortcut changes the choice afterwards, as it would in a select.
import { $, $$, h } from "./dom.js";

// matches reports whether a text has each of the typed words.
export const matches = (text, typed) => typed.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));

// picker returns a button that shows which of the choices, each {name, note}, is chosen.
export function picker(label, choices, chosen, onPick) {
  const button = h("button", { type: "button", className: "pick", title: label, ariaHasPopup: "dialog" }, choices[chosen].name);
  const choose = (i) => {
    $("#pick").close();
    chosen = i;
    button.textContent = choices[i].name;
    onPick(i);
  };
  button.onclick = () => {
    button.focus();
    open(choices, chosen, choose);
  };
  return button;
}

function open(choices, chosen, choose) {
  const [dialog, search] = [$("#pick"), $("#pick input")];
  const list = () => {
    const typed = search.value.trim().toLowerCase();
    const fit = ({ name, i }) => (typed ? (name.toLowerCase() === typed) + name.toLowerCase().startsWith(typed) + matches(name, typed) : Number(i === chosen));
    const found = choices.map((choice, i) => ({ ...choice, i })).filter(({ name, note }) => matches(`${name} ${note ?? ""}`, typed));
    const entry = ({ name, note, i }) => h("button", { type: "button", ariaCurrent: i === chosen, onclick: () => choose(i) }, name, note && h("small", {}, note));
    $(".choices", dialog).replaceChildren(...found.toSorted((a, b) => fit(b) - fit(a)).map(entry));
  };
  $("form", dialog).onsubmit = (event) => {
    event.preventDefault();
    $(".choices button", dialog)?.click();
  };
  dialog.onkeydown = (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const stops = [search, ...$$(".choices button", dialog)];
    stops[stops.indexOf(document.activeElement) + by]?.focus();
  };
  Object.assign(search, { value: "", oninput: list });
  list();
  dialog.showModal();
}
