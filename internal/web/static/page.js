// What all pages share. Text reaches the page through text nodes only.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

// post sends JSON text. It throws the server's message, with any verdict on the value.
export async function post(url, body, signal) {
  const response = await fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
  const answer = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  if (response.status === 401) answer.error = "your session has ended: sign in again in another tab, and your edits stay here";
  if (!response.ok) throw Object.assign(new Error(answer.error), { verdict: answer.verdict });
  return { ...answer, deferred: response.status === 202 };
}

let toastTimer;
export function toast(text, bad = false) {
  Object.assign($("#toast"), { textContent: text, hidden: false, className: bad ? "bad sentence" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), bad ? 10000 : 4000);
}

// leave goes to another page, and says there what was done.
export function leave(url, news) {
  sessionStorage.setItem("news", news);
  location.assign(url);
}

// orderOf reads a dialog's form as the body of a decision.
export function orderOf(form) {
  const order = {};
  for (const { name, value, type } of form.elements) {
    if (!name || !value) continue;
    const part = ["attempts", "tokens", "usd", "timeout"].includes(name) ? (order.budget ??= {}) : order;
    part[name] = type === "number" ? Number(value) : value;
  }
  return order;
}

// onSubmit runs a dialog's action once at a time, and shows its error in the dialog.
export function onSubmit(form, action) {
  const [button, error] = [$("footer button:last-child", form), $(".error", form)];
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    [button.disabled, error.textContent] = [true, ""];
    try {
      await action(form);
    } catch (failure) {
      [button.disabled, error.textContent] = [false, failure.message];
    }
  });
}

const isTyping = () => document.activeElement.matches("input:not([type=radio], [type=checkbox][data-key]), textarea, select");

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
  else if (target.matches("input:not([type=radio], [type=checkbox][data-key])")) target.focus();
  else target.click();
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-dialog]");
  if (opener) $("#" + opener.dataset.dialog).showModal();
  target.closest("[data-close]")?.closest("dialog").close();
});

for (const form of $$("[data-submit-on-change]")) form.addEventListener("change", () => form.submit());

if (sessionStorage.getItem("news")) toast(sessionStorage.getItem("news"));
sessionStorage.removeItem("news");

if (document.body.dataset.refresh) {
  const idle = () => !document.hidden && !isTyping() && !$("dialog[open]") && getSelection().isCollapsed;
  setInterval(() => idle() && location.reload(), 1000 * document.body.dataset.refresh);
}
