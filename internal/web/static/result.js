import { leave, onSubmit, orderOf, toast } from "./page.js";
import { post } from "./server.js";

onSubmit("#reopen form", async (form) => {
  const { api, seq, item } = form.dataset;
  const { waiting } = await post(api, JSON.stringify({ seq: Number(seq), ...orderOf(form) }));
  toast(waiting ? "Reopened. The item appears once a worker can write it." : "Reopened.");
  await leave(waiting ? "/" : item);
});
