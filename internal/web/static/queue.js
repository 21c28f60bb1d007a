import { reveal } from "./dom.js";
import { $, $$, keys, notify, onSubmit, orderOf, refresh, toast, unsaved } from "./page.js";
import { post } from "./server.js";

function move(by) {
  const rows = $$(".row");
  rows[Math.max(rows.indexOf(document.activeElement) + by, 0)]?.focus();
}

Object.assign(keys, { j: () => move(1), k: () => move(-1) });

const chosen = $(".causes [aria-current=true]");
chosen?.closest("details")?.setAttribute("open", "");
reveal(chosen, $(".causes"));

let underWay = false;
unsaved.push(() => underWay);

// A bulk decision goes in steps, and stops after the one under way if its dialog is closed.
// Until it is through, a notice says how far it has got, so that a reload does not hide that.
async function decideAll(form) {
  const [progress, dialog, body] = [$("progress", form), form.closest("dialog"), JSON.stringify(orderOf(form))];
  const [{ action, done: verb }, total] = [form.dataset, progress.max];
  const tally = { done: 0, skipped: 0, refused: 0 };
  let [after, why] = [0, ""];
  const add = (step) => {
    for (const name in tally) tally[name] += step[name];
    progress.value = tally.done + tally.skipped + tally.refused;
    why ||= step.why;
  };
  const account = () => [
    `${verb}: ${tally.done} of ${total}`,
    tally.skipped && `${tally.skipped} already taken care of`,
    tally.refused && `${tally.refused} refused (${why})`,
  ].filter(Boolean).join(" · ");
  const stopped = () => `${account()} · ${total - tally.done - tally.skipped - tally.refused} left.`;
  const unsure = " Some of those may be done as well, since no answer came for the last step.";

  [underWay, progress.hidden] = [true, false];
  let ending;
  try {
    do {
      notify("bulk", stopped() + unsure);
      const step = await post(`${action}&after=${after}`, body);
      add(step);
      after = step.next;
    } while (after && dialog.open);
    ending = after ? `Cancelled. ${stopped()}` : tally.refused ? `${account()}.` : undefined;
  } catch (failure) {
    if (failure.tally) add(failure.tally);
    why = failure.message;
    ending = `Stopped: ${why}. ${stopped()}${failure.cut ? unsure : ""}`;
    if (failure.cut) why = "";
  }
  [underWay, progress.hidden] = [false, true];
  const wasRefused = why && !tally.done && dialog.open;
  notify("bulk", wasRefused ? undefined : ending);
  if (wasRefused) throw new Error(why);
  dialog.close();
  if (!ending) toast(account());
  await refresh();
}

onSubmit("form[data-action]", decideAll);
