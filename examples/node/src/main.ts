// Triages the support tickets in the text files that are named, with no task file.
import { readFile } from "node:fs/promises";
import { connect } from "@nats-io/transport-node";
import { z } from "zod";
import { ask } from "./protocol.js";

const Ticket = z.strictObject({
  summary: z.string().min(1).max(120),
  priority: z.enum(["low", "normal", "high"]),
  contact: z.email().nullable(),
});

// JSON Schema cannot hold a Zod refinement, so what one would check is a rule here.
const task = {
  instructions: "Triage this support ticket.",
  schema: z.toJSONSchema(Ticket),
  rules: [
    {
      assert: "output.priority == 'high' || !input.contains('outage')",
      message: "an outage has the priority high",
    },
  ],
  grounded: ["/contact"],
};

const nc = await connect({
  servers: process.env.NATS_URL ?? "nats://127.0.0.1:4222",
  ...(process.env.NATS_TOKEN ? { token: process.env.NATS_TOKEN } : {}),
  maxReconnectAttempts: -1,
});
try {
  const jobs = process.argv
    .slice(2)
    .map(async (file) => ask(nc, { id: file, input: await readFile(file, "utf8"), task }));
  for (const { id, status, value, reason, detail } of await Promise.all(jobs)) {
    // A fallback may have a value too, but not a checked one.
    if (status === "fallback" || status === "discarded") {
      console.log("%s %s %s", id, status, [reason, detail].join(": "));
    } else {
      console.log("%s %s %s", id, status, JSON.stringify(Ticket.parse(value)));
    }
  }
} finally {
  await nc.close();
}
