/** One thing wrong with a value, at a JSON Pointer. */
export interface Problem {
  path: string;
  message: string;
}

/** A reason that a task's jobs wait, such as a rate limit or a missing key. */
export interface Hold {
  cause: string;
  cure?: string;
  model?: string;
  since: string;
}

/** Names a job that is durably queued. It is plain data, so any process can wait with it. */
export interface Receipt {
  task: string;
  id: string;
  key: string;
  standing: "queued" | "repeated" | "answered" | "redone" | "rechecked" | "conflicting";
  ticket: string;
  holds?: Hold[];
}

interface Ended {
  id: string;
  meta?: unknown;
  attempts: number;
  usage: { input_tokens: number; output_tokens: number; usd?: number };
  confidence?: number;
  evidence?: { path: string; start: number; end: number; file?: string; page?: number }[];

  /** Every key as the server sent it, a fallback's safe value among them. */
  raw: Record<string, unknown>;
}

/** The outcome of a job that has a valid value. */
export interface Result<T> extends Ended {
  ok: true;
  status: "first_try" | "rescued" | "repaired" | "approved";
  value: T;
}

/** The outcome of a job that has none. Its candidate is the best value, which is not valid. */
export interface Fallback extends Ended {
  ok: false;
  status: "fallback" | "discarded";
  reason?: string;
  detail?: string;
  candidate?: unknown;
  problems: Problem[];
}

/** How a job has ended. */
export type Outcome<T> = Result<T> | Fallback;

/** An outcome as the server sends it. */
export interface Stored extends Omit<Ended, "raw"> {
  status: Outcome<unknown>["status"];
  value?: unknown;
  reason?: string;
  detail?: string;
  problems?: Problem[];
}

export function isResult(stored: Stored): boolean {
  return stored.status !== "fallback" && stored.status !== "discarded";
}

/** Leaves out any value, so that an unchecked one cannot be taken for a result's. */
export function fallbackOf(stored: Stored, changes: Partial<Fallback> = {}): Fallback {
  const keys = { problems: [], ...stored, ...changes, ok: false, raw: { ...stored } };
  delete keys.value;
  return keys as Fallback;
}

export function describe(hold: Hold): string {
  const where = hold.model ? ` on model ${hold.model}` : "";
  return `${hold.cause}${where}: ${hold.cure ?? "work goes on by itself when it clears"}`;
}
