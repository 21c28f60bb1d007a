// emend's protocol over the NATS client. Nothing here depends on a particular task.
import { createHash } from "node:crypto";
import { jetstream } from "@nats-io/jetstream";
import { Objm } from "@nats-io/obj";
import type { NatsConnection } from "@nats-io/transport-node";

/** A job of the task "inline", which brings the keys of a task file with it. */
export interface Job {
  id: string;
  input: unknown;
  task: Record<string, unknown>;
}

/** The keys of docs/schemas/outcome.json that this program reads. */
export interface Outcome {
  id: string;
  key: string;
  status: "first_try" | "rescued" | "repaired" | "approved" | "fallback" | "discarded";
  value?: unknown;
  reason?: string;
  detail?: string;
  fingerprint?: string;
  ref?: { object: string };
}

/** Submits a job and waits for its outcome, which may have been stored long ago. */
export async function ask(nc: NatsConnection, job: Job): Promise<Outcome> {
  const js = jetstream(nc);
  const message = JSON.stringify(job);
  await js.publish("emend.jobs.inline", message);

  const [messageKey, ours] = [digest(message), fingerprint(message)];
  const consumer = await js.consumers.get("EMEND_OUTCOMES", {
    filter_subjects: [digest(job.id), messageKey].map((key) => `emend.*.inline.${key}`),
  });
  let mine: Outcome | undefined;
  for await (const msg of await consumer.consume()) {
    const outcome = msg.json<Outcome>();
    // The id's own subject may hold the answer to another input.
    if (outcome.key === messageKey || outcome.fingerprint === ours) mine = outcome;
    if (mine && msg.info.pending === 0) return whole(nc, mine);
  }
  throw new Error(`the connection closed before job ${job.id} was answered`);
}

/** Fetches an outcome of which the message was only a summary. */
async function whole(nc: NatsConnection, outcome: Outcome): Promise<Outcome> {
  if (!outcome.ref) return outcome;
  const objects = await new Objm(nc).open("EMEND_OBJECTS");
  const data = await objects.getBlob(outcome.ref.object);
  if (!data) throw new Error(`the outcome of job ${outcome.id} has been deleted`);
  return JSON.parse(new TextDecoder().decode(data)) as Outcome;
}

function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}

/** Starts from the message, so that it hashes what was sent and no undefined key. */
function fingerprint(message: string): string {
  const { input, task } = JSON.parse(message) as Job;
  return digest(`${sorted(input)}\0${sorted(task)}\0`);
}

/** Writes compact JSON with the keys of each object in order. */
function sorted(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(sorted).join()}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${entries.map(([key, v]) => `${JSON.stringify(key)}:${sorted(v)}`).join()}}`;
}
