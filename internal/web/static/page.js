// What all pages share. Text reaches the page through text nodes only.
import { $, $$, h, patch } from "./dom.js";
import { load, post, saved, sending, track } from "./server.js";

export { $, $$, h };

// flash fills one of the two places for passing news, until a time. All but bad news stays when the tab goes to another page.
const timers = {};
function flash(place, { text, bad, undo, until = 0 } = {}) {
  const box = $(`#${place}`);
  const button = undo && h("button", { className: "small" }, "Undo", h("kbd", {}, "U"));
  if (button) Object.assign(button.dataset, undo, { key: "u" });
  box.replaceChildren(h("span", { className: "sentence" }, text), button ?? "");
  Object.assign(box, { hidden: !text || until <= Date.now(), className: bad ? "bad" : "" });
  clearTimeout(timers[place]);
  timers[place] = setTimeout(() => (box.hidden = true), until - Date.now());
  saved.set(place, bad ? undefined : { text, undo, until });
}

// toast says something for a few seconds.
export const toast = (text, { bad } = {}) => flash("toast", { text, bad, until: Date.now() + (bad ? 10000 : 4000) });

// offerUndo tells of a decision, and offers to take it back. Only the next decision takes its place.
export function offerUndo(text, undo) {
  flash("toast");
  flash("undo", { text, undo, until: Date.now() + Number(document.body.dataset.undoTime) });
}

export function withdrawUndo(api) {
  if ($("#undo button")?.dataset.undo === api) flash("undo");
}

// notify says something on every page of this tab, until it is dismissed. Without a text it withdraws what was said.
export function notify(topic, text, link) {
  saved.set("alerts", { ...saved.get("alerts"), [topic]: text && { text, link } });
  showAlerts();
}

function showAlerts() {
  const lines = Object.entries(saved.get("alerts") ?? {}).map(([topic, { text, link }]) =>
    h("p", {}, text, " ", link && h("a", { href: link }, "Open it"), h("button", { className: "quiet small", onclick: () => notify(topic) }, "Dismiss")));
  $("#alerts").replaceChildren(...lines);
}

// unsaved holds the tests for whether closing the tab would lose something.
export const unsaved = [];
let leaving = false;

// leave goes to another page, once the server has every decision.
export async function leave(url) {
  while (sending.size) await Promise.allSettled(sending);
  leaving = true;
  location.assign(url);
}

addEventListener("beforeunload", (event) => {
  if (sending.size || unsaved.some((test) => test(leaving))) event.preventDefault();
});

// orderOf reads a dialog's form as the body of a decision.
export function orderOf(form) {
  const order = {};
  for (const { name, value, type } of form.elements) {
    if (!name || !value) continue;
    const part = ["attempts", "tokens", "usd", "timeout"].includes(name) ? (order.budget ??= {}) : order;
    part[name] = name === "timeout" ? `${Number(value)}m` : type === "number" ? Number(value) : value;
  }
  return order;
}

async function showWarnings(form) {
  const { warnings } = await post(form.dataset.warnings);
  $(".warning[role=alert]", form).textContent = warnings?.join(".\n") ?? "";
}

// onSubmit runs the action of a dialog's form once at a time, and shows its error in the dialog.
// A warning that was not yet in view when the form was sent stops it.
export function onSubmit(selector, action) {
  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (!form.matches(selector)) return;
    event.preventDefault();
    const [button, error, warning] = ["footer button:last-child", ".error", ".warning[role=alert]"].map((part) => $(part, form));
    const seen = warning.textContent;
    [button.disabled, error.textContent] = [true, ""];
    try {
      if (form.dataset.warnings) await showWarnings(form);
      const isNews = warning.textContent && warning.textContent !== seen;
      if (!isNews && form.closest("dialog").open) await action(form);
    } catch (failure) {
      error.textContent = failure.message;
    }
    button.disabled = false;
  });
}

async function undo({ undo: api, seq, link = api.replace("/api", "") }) {
  const send = () => post(api + "/undo", `{"seq":${seq}}`, { keepalive: true });
  try {
    await track(Promise.allSettled(sending).then(send));
  } catch ({ message }) {
    return notify(`undo ${api}`, `The decision was not undone: ${message}.`, api.replace("/api/items", "/results"));
  }
  withdrawUndo(api);
  toast("Undone. Nothing was published.");
  leave(link);
}

// A dialog's field keeps the focus for a moment after the dialog has closed.
const isTyping = () => document.activeElement.matches(":is(input:not([type=radio], [type=checkbox]), textarea, select):not(dialog:not([open]) *)");

// keys holds the shortcuts that no element with a data-key stands for.
export const keys = {};

document.addEventListener("keydown", (event) => {
  if ($("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") return document.activeElement.blur();
  // A held key must not decide one item after another.
  if (isTyping() || (event.repeat && !keys[event.key])) return;
  const target = $$("[data-key]").find((element) => element.dataset.key === event.key);
  if (!target && !keys[event.key]) return;
  event.preventDefault();
  if (!target) keys[event.key]();
  else if (target.matches("input:not([type=radio], [type=checkbox])")) target.focus();
  else target.click();
});

// The second click of a double click would hit whatever the first has put in its place.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button:not([data-turn]), .labels")) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}, { capture: true });

document.addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
  const control = target.closest("button");
  const { dialog, post: url, undo: api } = control?.dataset ?? {};
  if (target.closest("a[href]:not([download], #skip)")) leaving = !(ctrlKey || metaKey || shiftKey);
  if (control?.matches("[data-close]")) control.closest("dialog").close();
  if (url) post(url).then(refresh, ({ message }) => toast(message, { bad: true }));
  if (api) {
    control.disabled = true;
    undo(control.dataset).finally(() => (control.disabled = false));
  }
  if (dialog) {
    const form = $(`#${dialog} form`);
    form.closest("dialog").showModal();
    if (form.dataset.warnings) showWarnings(form).catch(() => {}); // sending the form asks again
  }
});

document.addEventListener("change", ({ target }) => target.closest("[data-submit-on-change]")?.submit());
$("#signout")?.addEventListener("submit", () => sessionStorage.clear());

// After Back, a browser brings back a page as it was left, or what was last chosen in its controls.
addEventListener("pageshow", ({ persisted }) => {
  for (const form of $$("[data-submit-on-change]")) form.reset();
  if (persisted) location.reload();
});

// update takes the parts that change from a newer copy of the page.
function update(newer) {
  for (const part of $$("[data-live]")) {
    const fresh = newer.getElementById(part.id);
    if (fresh) patch(part, fresh);
  }
}

let refreshes = 0;
export async function refresh() {
  const [from, turn] = [document.body.dataset.from, ++refreshes];
  let trouble = "";
  try {
    const newer = await load(from);
    if (turn !== refreshes || from !== document.body.dataset.from) return;
    update(newer);
    document.body.dataset.refresh = newer.body.dataset.refresh;
  } catch ({ message }) {
    trouble = `This page may be out of date: ${message}.`;
  }
  Object.assign($("#offline"), { textContent: trouble, hidden: !trouble });
}

async function keepFresh() {
  while (document.body.dataset.from) {
    await new Promise((resume) => setTimeout(resume, document.body.dataset.refresh));
    if (!document.hidden) await refresh();
  }
}

for (const place of ["undo", "toast"]) flash(place, saved.get(place) ?? {});
showAlerts();
keepFresh();
