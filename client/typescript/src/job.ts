import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { basename } from "node:path";

/** A document: a path, a `File` or `Blob`, or a name with bytes. */
export type FileInput = string | Blob | { name: string; data: Uint8Array };

/** The most that a job may use. The timeout is a duration, such as "30s". */
export interface Budget {
  attempts?: number;
  tokens?: number;
  usd?: number;
  timeout?: string;
}

/** A job needs an input, files or both. A repeated id is the same job; without one, it gets a random one. */
export interface Job {
  id?: string | number;

  /** Text, or any other JSON value. */
  input?: unknown;
  files?: FileInput[];
  meta?: unknown;
  budget?: Budget;
  deadline?: Date;
  model?: string;
}

/** Writes a job, with further keys. It always has an id, so that it is safe to send again. */
export async function message(job: Job, more: object = {}): Promise<string> {
  if (job.input instanceof Blob) {
    return message({ ...job, input: undefined, files: [job.input, ...(job.files ?? [])] }, more);
  }
  if (ArrayBuffer.isView(job.input) || job.input instanceof ArrayBuffer) {
    throw new TypeError("an input cannot be bytes: decode it, or pass files: [{ name, data }]");
  }
  const files = job.files && (await Promise.all(job.files.map(encode)));
  return JSON.stringify({ ...job, id: String(job.id ?? "") || randomUUID(), files, ...more });
}

async function encode(file: FileInput): Promise<{ name: string; data: string }> {
  if (typeof file === "string") return encode({ name: basename(file), data: await readFile(file) });
  if (file instanceof Blob) {
    const name = file instanceof File ? file.name : "document";
    return encode({ name, data: new Uint8Array(await file.arrayBuffer()) });
  }
  return { name: file.name, data: Buffer.from(file.data).toString("base64") };
}

/** Refuses one input where many are meant: a text would be a job for each of its characters. */
export function* jobsOf(jobs: Iterable<string | Job>): Generator<Job> {
  if (typeof jobs === "string") throw new TypeError("pass a list of texts or jobs");
  for (const job of jobs) yield typeof job === "string" ? { input: job } : job;
}

const bulkJobs = 1000;
const bulkLength = 8 << 20;

/** Groups jobs so that each group fits a request. */
export async function* chunks(jobs: Iterable<Job>): AsyncGenerator<string[]> {
  let chunk: string[] = [];
  let length = 0;
  for (const job of jobs) {
    const next = await message(job);
    if (chunk.length === bulkJobs || (chunk.length > 0 && length + next.length > bulkLength)) {
      yield chunk;
      chunk = [];
      length = 0;
    }
    chunk.push(next);
    length += next.length;
  }
  if (chunk.length > 0) yield chunk;
}
