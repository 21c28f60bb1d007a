import { $, $$, keys, leave, onSubmit, orderOf, post } from "./page.js";

const rows = $$(".row");
const move = (by) => rows[Math.max(rows.indexOf(document.activeElement) + by, 0)]?.focus();
Object.assign(keys, { j: () => move(1), k: () => move(-1) });

// A bulk decision goes in steps, and stops after the one under way if its dialog is closed.
async function decideAll(form) {
  const [progress, body] = [$("progress", form), JSON.stringify(orderOf(form))];
  let [done, skipped, refused, after] = [0, 0, 0, 0];
  progress.hidden = false;
  do {
    const step = await post(`${form.dataset.action}&after=${after}`, body);
    [done, skipped, refused, after] = [done + step.done, skipped + step.skipped, refused + step.refused, step.next];
    progress.value = done + skipped + refused;
  } while (after && form.closest("dialog").open);
  const news = [`${form.dataset.done}: ${done}`, skipped && `${skipped} already taken care of`, refused && `${refused} need attention one by one`];
  leave(location.href, news.filter(Boolean).join(" · "));
}

for (const form of $$("form[data-action]")) onSubmit(form, decideAll);
