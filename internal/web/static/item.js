import { Pages } from "./document.js";
import { Editor, problemItem } from "./editor.js";
import { $, $$, keys, leave, onSubmit, orderOf, post, toast } from "./page.js";
import { Source } from "./source.js";

const data = JSON.parse($("#data").textContent);
const text = new Source($("#source"), data.source, data.is_json);
const source = data.pages ? new Pages($("#document"), data, text) : text;
const editor = $("#form") && new Editor(data, source);
let decided = false;

async function decide(action, body, news) {
  const { deferred } = await post(`${data.api}/${action}`, body);
  decided = true;
  leave(data.next, `${news} ${$("h1").textContent.slice(0, 80)}${deferred ? ". It is published when the outcomes stream has room." : ""}`);
}

const order = (form, more) => JSON.stringify({ seq: data.seq, ...orderOf(form), ...more });

onSubmit($("#discard form"), (form) => decide("discard", order(form), "Discarded"));
onSubmit($("#overrule form"), (form) => decide("approve", editor.order(orderOf(form)), "Approved"));
onSubmit($("#retry form"), (form) => {
  const changed = $$("#refile [name]").filter((field) => field.value !== field.defaultValue);
  return decide("retry", order(form, Object.fromEntries(changed.map(({ name, value }) => [name, value]))), "Sent again:");
});

$("#refile")?.addEventListener("submit", (event) => {
  event.preventDefault();
  $("#retry").showModal();
});

async function approve() {
  const button = $("#approve");
  button.disabled = true;
  try {
    await decide("approve", editor.order(), "Approved");
  } catch ({ verdict, message }) {
    button.disabled = false;
    if (!verdict) return toast(message, true);
    editor.show(verdict);
    if (verdict.overrulable) {
      $("#overrule .problems").replaceChildren(...verdict.problems.map(problemItem));
      $("#overrule").showModal();
    } else {
      toast("The value fails a check that cannot be overruled.", true);
      editor.editFirst();
    }
  }
}

function selectTab(tab) {
  const view = tab.getAttribute("aria-controls");
  try {
    if (tab.ariaSelected !== "true" && (view === "form" || view === "raw")) editor.carryTo(view);
  } catch (error) {
    return toast(`Mend the JSON first: ${error.message}`, true);
  }
  for (const other of $$("[role=tab]", tab.parentElement)) {
    other.ariaSelected = other === tab;
    $("#" + other.getAttribute("aria-controls")).hidden = other !== tab;
  }
}

for (const tab of $$("[role=tab]")) tab.onclick = () => selectTab(tab);

if (editor) {
  $("#approve").onclick = approve;
  keys.e = () => editor.editFirst();
  keys.v = () => selectTab($(`[aria-controls=${$("#raw").hidden ? "raw" : "form"}]`));
  $("#form").addEventListener("focusin", ({ target }) => source.point(target.dataset.path, true));
  for (const view of $$("#source, .sheet")) view.onclick = ({ target }) => getSelection().isCollapsed && editor.form.focus(target.paths?.[0]);
  document.addEventListener("keydown", ({ key, ctrlKey, metaKey, repeat }) => {
    if (key === "Enter" && (ctrlKey || metaKey) && !repeat && !$("dialog[open]")) $("#approve").click();
  });
  addEventListener("beforeunload", (event) => !decided && editor.text() !== editor.original && event.preventDefault());
}
