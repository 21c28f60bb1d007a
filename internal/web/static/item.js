// One item after another. The next is loaded ahead, and takes the screen as soon as this one is decided.
import { Pages } from "./document.js";
import { Editor, problemItem } from "./editor.js";
import { $, $$, h, keys, leave, notify, offerUndo, onSubmit, orderOf, refresh, toast, unsaved, withdrawUndo } from "./page.js";
import { load, post, saved, track } from "./server.js";
import { Source } from "./source.js";

// The item that was loaded ahead is loaded again this often, since others may decide it.
const aheadLife = 20000;

// Browsers let requests of 64 KiB in all outlive their tab.
const keptAliveLength = 16000;

// The item on the screen, with all that belongs to it.
let item;

function start() {
  const data = JSON.parse($("#data").textContent);
  const text = new Source($("#source"), data.source, data.is_json);
  const source = data.pages ? new Pages($("#document"), data, text) : text;
  item = { data, source, draft: `draft ${data.api} ${data.seq}` };
  const draft = saved.get(item.draft);
  for (const field of fields()) field.value = draft?.fields[nameOf(field)] ?? field.value;
  $("#kept").hidden = !draft;
  $("#kept button").onclick = () => {
    saved.set(item.draft, undefined);
    leave(data.link);
  };
  for (const tab of $$("[role=tab]")) tab.onclick = () => selectTab(tab);
  $("#skip").onclick = (event) => {
    event.preventDefault();
    if (item.unkept) leave(data.next);
    else if (!item.done) goOn();
  };
  if ($("#form")) startEditor(draft?.value);
  loadAhead();
}

function startEditor(draft) {
  const { data, source } = item;
  const editor = (item.editor = new Editor(data, source, { onChange: keepDraft, onNews: settle }));
  if (draft !== undefined && !editor.restore(draft)) selectTab($("[aria-controls=raw]"), false);
  $("#unsent").hidden = draft === undefined;
  $("#approve").onclick = approve;
  $("#form").addEventListener("focusin", ({ target }) => source.point(target.dataset.path, true));
  for (const view of $$("#source, .sheet")) view.onclick = ({ target }) => getSelection().isCollapsed && editor.form.focus(target.paths?.[0]);
  settle();
}

// A draft is all that the reviewer has typed for an item. It outlasts a reload, a skip and an undo.
const fields = () => $$("#refile [name], dialog input[name]");
const nameOf = (field) => `${field.closest("dialog")?.id ?? "refile"} ${field.name}`;

function keepDraft() {
  const typed = fields().filter((field) => field.value !== field.defaultValue);
  const value = item.editor?.edited();
  const draft = { value, fields: Object.fromEntries(typed.map((field) => [nameOf(field), field.value])) };
  item.unkept = !saved.set(item.draft, value !== undefined || typed.length ? draft : undefined);
  $("#unsent").hidden = value === undefined;
}

// settle keeps the value from being approved until it has been in view for a moment.
function settle() {
  const button = $("#approve");
  button.ariaDisabled = true;
  clearTimeout(item.settling);
  item.settling = setTimeout(() => (button.ariaDisabled = null), item.data.glance_ms);
}

function loadAhead() {
  item.ahead = load(item.data.next).then((page) => ($("#data", page) ? page : undefined), () => undefined);
}

// goOn shows the next item, or else the queue. It stays if there is no next item and the decision was not taken.
async function goOn(taken = true) {
  const left = item;
  left.done = true;
  const page = await left.ahead;
  if (!page) {
    if (await taken) return leave(left.data.next);
    left.done = false;
    return $("dialog[open]")?.close();
  }
  left.editor?.stop();
  history.pushState(null, "", page.URL);
  document.title = page.title;
  document.body.dataset.from = page.body.dataset.from;
  $("#screen").replaceWith(page.getElementById("screen"));
  start();
  if (await taken) refresh();
}

// decide goes on without waiting. The server publishes the decision a few seconds later, unless it is undone.
function decide(action, body, verb) {
  const { api, seq, id, link } = item.data;
  if (item.done) return;
  const name = id.length > 60 ? `…${id.slice(-60)}` : id;
  notify(api);
  offerUndo(`${verb} ${name}`, { undo: api, seq, link });
  const taken = post(`${api}/${action}`, body, { keepalive: body.length < keptAliveLength }).then(() => true, ({ message, cut }) => {
    notify(api, `Your decision on ${name} ${cut ? "may not have been" : "was not"} saved: ${message}.`, link);
    withdrawUndo(api);
    return false;
  });
  return goOn(track(taken));
}

// An undo also calls off an approval that still waits for its verdict, which is what the reviewer did last.
let undos = 0;
document.addEventListener("click", ({ target }) => target.closest("[data-undo]") && undos++);

async function approve() {
  const [pressed, button, undosBefore] = [item, $("#approve"), undos];
  const { editor } = item;
  if (button.ariaDisabled) return settle(); // presses in quick succession are one
  const text = editor.text();
  const hasMovedOn = () => item !== pressed || item.done || undos !== undosBefore || editor.text() !== text || $("dialog[open]");
  let verdict;
  try {
    verdict = await editor.verdict();
  } catch ({ message }) {
    return hasMovedOn() || toast(message, { bad: true });
  }
  if (hasMovedOn()) return;
  if (button.ariaDisabled) return toast("The task's clean-ups change this value. Look at it, then approve again.", { bad: true });
  if (!verdict.problems.length) return decide("approve", editor.order({ undoable: true }), "Approved");
  if (verdict.overrulable) {
    $("#overrule .problems").replaceChildren(...editor.notes(verdict).map(problemItem));
    return $("#overrule").showModal();
  }
  toast("The value fails a check that cannot be overruled.", { bad: true });
  editor.editFirst();
}

async function selectTab(tab, carry = true) {
  const view = tab.getAttribute("aria-controls");
  try {
    if (carry && tab.ariaSelected !== "true" && (view === "form" || view === "raw")) item.editor.carryTo(view);
  } catch (error) {
    return toast(`Mend the JSON first: ${error.message}`, { bad: true });
  }
  for (const other of $$("[role=tab]", tab.parentElement)) {
    other.ariaSelected = other === tab;
    $("#" + other.getAttribute("aria-controls")).hidden = other !== tab;
  }
  const panel = $("#" + view);
  if (panel.dataset.src && !$(".attempt", panel)) {
    const part = await load(panel.dataset.src).then((page) => $("#part", page), ({ message }) => h("p", { className: "error" }, message));
    panel.replaceChildren(...part.childNodes);
  }
}

const order = (form, more) => JSON.stringify({ seq: item.data.seq, ...orderOf(form), ...more });

onSubmit("#discard form", (form) => decide("discard", order(form, { undoable: true }), "Discarded"));
onSubmit("#overrule form", (form) => decide("approve", item.editor.order({ ...orderOf(form), undoable: true }), "Approved"));
onSubmit("#retry form", async (form) => {
  const retried = item;
  const changed = $$("#refile [name]").filter((field) => field.value !== field.defaultValue);
  const { id } = await post(`${item.data.api}/retry`, order(form, Object.fromEntries(changed.map(({ name, value }) => [name, value]))));
  toast(`Sent again: ${id}`);
  if (item === retried && !item.done) await goOn();
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("#refile")) return;
  event.preventDefault();
  $("[data-dialog=retry]").click();
});
document.addEventListener("input", ({ target }) => fields().includes(target) && keepDraft());
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat || $("dialog[open]")) return;
  event.preventDefault();
  $("#approve")?.click();
});
keys.e = () => item.editor?.editFirst();
keys.v = () => item.editor && selectTab($(`[aria-controls=${$("#raw").hidden ? "raw" : "form"}]`));

unsaved.push((staysInTab) => !item.done && (item.unkept || (!staysInTab && saved.get(item.draft))));
addEventListener("popstate", () => location.reload());
setInterval(() => !document.hidden && !item.done && loadAhead(), aheadLife);
start();
