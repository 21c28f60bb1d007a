import { createHash } from "node:crypto";
import { EmendError, FallbackError, RequestError, WaitTimeoutError } from "./errors.js";
import { Http, type Limit } from "./http.js";
import { chunks, jobsOf, message, type Job } from "./job.js";
import { Judge, jsonSchemaOf, type Schema } from "./judge.js";
import { describe, fallbackOf, isResult } from "./outcome.js";
import type { Outcome, Problem, Receipt, Stored } from "./outcome.js";

export interface ClientOptions {
  /** By default EMEND_URL, or else http://127.0.0.1:8080. */
  url?: string;

  /** By default EMEND_TOKEN. */
  token?: string;

  /** For each job; by default ten minutes. */
  timeoutMs?: number;

  /** Is told why jobs wait, and of a served validator that throws. By default `console.warn`. */
  warn?: (message: string) => void;
}

export interface WaitOptions {
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface ExtractOptions extends Omit<Job, "input">, WaitOptions {
  instructions?: string;

  /** The name of a worker's task, or further keys of the inline one, such as `grounded`. */
  task?: string | Record<string, unknown>;

  /** Has an answered id done anew. */
  again?: boolean;
}

interface Check {
  id: string;
  input?: unknown;
  output: unknown;
}

type Answer = Stored | (Receipt & { check?: Check });

/** Talks to any worker's HTTP API. */
export class Client {
  readonly #http: Http;
  readonly #timeoutMs: number;
  readonly #warn: (message: string) => void;
  readonly #holdsTold = new Map<string, number>();

  constructor(options: ClientOptions = {}) {
    const url = options.url ?? process.env.EMEND_URL ?? "http://127.0.0.1:8080";
    this.#http = new Http(url, (options.token ?? process.env.EMEND_TOKEN ?? "").trim());
    this.#timeoutMs = options.timeoutMs ?? 600_000;
    this.#warn = options.warn ?? console.warn;
  }

  /** Returns a value that the schema accepts, or throws a `FallbackError`. What its refinements reject is repaired. */
  async extract<T>(schema: Schema<T>, input: unknown, options: ExtractOptions = {}): Promise<T> {
    const outcome = await this.ask(schema, input, options);
    if (!outcome.ok) throw new FallbackError(outcome);
    return outcome.value;
  }

  /** Like `extract`, but returns the whole outcome, also if it is a fallback. */
  async ask<T>(schema: Schema<T>, input: unknown, options: ExtractOptions = {}): Promise<Outcome<T>> {
    const { instructions, task, again, timeoutMs, signal, ...job } = options;
    const isNamed = typeof task === "string";
    if (isNamed && instructions) throw new TypeError("a named task has its instructions in its file");
    const definition = isNamed ? undefined : { schema: jsonSchemaOf(schema), instructions, ...task };
    const body = await message({ ...job, input }, { task: definition, validator: {} });

    const limit = this.#limit({ timeoutMs, signal });
    const judge = new Judge(schema);
    const submit = async (again?: boolean) => {
      const path = pathOf("jobs", isNamed ? task : "inline");
      return this.#follow(await this.#http.request(path, limit, { body, wait: true, query: { again } }), judge, limit);
    };
    const stored = await submit(again);
    const outcome = await judge.outcome(stored);
    const rejectedHere = !outcome.ok && isResult(stored); // the id was answered before, under other refinements
    return rejectedHere && !again ? judge.outcome(await submit(true)) : outcome;
  }

  /** Yields the outcome of each text or job, in order. A job that is refused is a fallback, `bad_job`. */
  async *extractMany<T>(
    schema: Schema<T>,
    jobs: Iterable<string | Job>,
    { concurrency = 16, ...options }: Omit<ExtractOptions, "id"> & { concurrency?: number } = {},
  ): AsyncGenerator<Outcome<T>> {
    if (!(concurrency >= 1)) throw new RangeError("concurrency must be at least 1");
    const stop = new AbortController();
    const signal = options.signal ? AbortSignal.any([options.signal, stop.signal]) : stop.signal;
    const started: Promise<Outcome<T>>[] = [];
    const running = new Set<Promise<unknown>>();
    try {
      for (const { input, ...job } of jobsOf(jobs)) {
        const outcome = this.ask(schema, input, { ...options, ...job, signal }).catch(asBadJob(job));
        const ended: Promise<unknown> = Promise.allSettled([outcome]).then(() => running.delete(ended));
        running.add(ended);
        started.push(outcome);
        if (running.size >= concurrency) await Promise.race(running);
        if (started.length > 4 * concurrency) yield* started.splice(0, 1); // so that one slow job idles no others
      }
      yield* started;
    } finally {
      stop.abort();
    }
  }

  /** Queues a job for a named task. It goes on without this process. */
  async submit(task: string, job: string | Job, options: { again?: boolean } = {}): Promise<Receipt> {
    const [receipt] = (await this.submitMany(task, [job], options)) as [Receipt];
    return receipt;
  }

  /** Queues each text or job, in order. */
  async submitMany(task: string, jobs: Iterable<string | Job>, options: { again?: boolean } = {}): Promise<Receipt[]> {
    const receipts: Receipt[] = [];
    try {
      for await (const chunk of chunks(jobsOf(jobs))) {
        const call = { body: `{"jobs":[${chunk.join()}]}`, query: { again: options.again } };
        const answer = await this.#http.request<{ jobs: Receipt[] }>(pathOf("bulk", task), this.#limit(), call);
        receipts.push(...answer.jobs);
      }
    } catch (error) {
      if (error instanceof EmendError && receipts.length > 0) {
        error.message += ` (that counts from job ${String(receipts.length + 1)}; the jobs before it are queued)`;
      }
      throw error;
    }
    return receipts;
  }

  /** Returns the outcome of that very submission. */
  async wait<T = unknown>(receipt: Receipt, schema?: Schema<T>, options: WaitOptions = {}): Promise<Outcome<T>> {
    const limit = this.#limit(options);
    const judge = new Judge(schema);
    return judge.outcome(await this.#follow(await this.#poll(receipt, limit), judge, limit));
  }

  /** Returns the outcome that an id has now, if any. */
  async get<T = unknown>(task: string, id: string | number, schema?: Schema<T>): Promise<Outcome<T> | undefined> {
    const key = createHash("sha256").update(String(id)).digest("hex").slice(0, 32); // ".." would not survive in a URL
    const answer = await this.#http.request<Answer>(`${pathOf("jobs", task)}/${key}`, this.#limit());
    return "status" in answer ? new Judge(schema).outcome(answer) : undefined;
  }

  /** Yields a task's results after a cursor, oldest first. With `follow: false` it ends at the last. */
  async *results<T = unknown>(
    task: string,
    schema?: Schema<T>,
    { after, follow = true, signal }: { after?: string; follow?: boolean; signal?: AbortSignal } = {},
  ): AsyncGenerator<Outcome<T> & { cursor: string }> {
    for (;;) {
      const page = await this.#http.request<{ results: (Stored & { cursor: string })[]; next: string }>(
        pathOf("results", task),
        this.#limit({ timeoutMs: follow ? Infinity : undefined, signal }),
        { wait: follow, query: { after } },
      );
      if (page.results.length === 0 && !follow) return;
      for (const result of page.results) yield { ...(await new Judge(schema).outcome(result)), cursor: result.cursor };
      after = page.next;
    }
  }

  /** Answers a task's remote check with a schema, or with one made of each job's input, until the signal. */
  async serve(
    task: string,
    schema: Schema<unknown> | ((input: unknown) => Schema<unknown>),
    { subject, signal }: { subject?: string; signal?: AbortSignal } = {},
  ): Promise<void> {
    const limit = { until: Infinity, signal };
    const call = { wait: true, query: { subject } };
    const judge = async ({ input, output }: Check) =>
      new Judge(typeof schema === "function" ? schema(input) : schema).judge(output);
    try {
      for (;;) {
        const check = await this.#http.request<Check | null>(pathOf("checks", task), limit, call);
        if (!check) continue;
        const verdict = await judge(check).catch((error: unknown) => {
          this.#warn(`a validator of task ${task} has failed, and the worker will ask again: ${String(error)}`);
        });
        if (verdict) await this.#sendVerdict(check, verdict.problems, limit);
      }
    } catch (error) {
      if (!signal?.aborted) throw error;
    }
  }

  /** Judges a job's values and waits, until the answer is its outcome. */
  async #follow(answer: Answer, judge: Judge<unknown>, limit: Limit): Promise<Stored> {
    while (!("status" in answer)) {
      const { check, ...receipt } = answer;
      if (check) {
        if (!judge.schema) throw new TypeError("this job is judged by its caller: pass its schema to wait()");
        await this.#sendVerdict(check, (await judge.judge(check.output)).problems, limit, receipt);
      } else if (performance.now() >= limit.until) {
        throw new WaitTimeoutError(`job ${JSON.stringify(receipt.id)} has no outcome yet`, receipt);
      }
      this.#tellHolds(receipt);
      answer = await this.#poll(receipt, limit);
    }
    return answer;
  }

  #poll(receipt: Receipt, limit: Limit): Promise<Answer> {
    const path = `${pathOf("jobs", receipt.task)}/${receipt.key}`;
    return this.#http.request(path, limit, { wait: true, query: { ticket: receipt.ticket }, receipt });
  }

  #sendVerdict(check: Check, problems: Problem[], limit: Limit, receipt?: Receipt): Promise<null> {
    return this.#http.request(`verdicts/${check.id}`, limit, { body: JSON.stringify({ problems }), receipt });
  }

  #limit({ timeoutMs = this.#timeoutMs, signal }: WaitOptions = {}): Limit {
    return { until: performance.now() + timeoutMs, signal };
  }

  /** Tells of each hold once a minute, however many jobs wait for it. */
  #tellHolds({ task, holds = [] }: Receipt): void {
    for (const hold of holds) {
      const key = `${task} ${hold.cause}`;
      if (performance.now() - (this.#holdsTold.get(key) ?? -Infinity) <= 60_000) continue;
      this.#holdsTold.set(key, performance.now());
      this.#warn(`jobs of task ${task} wait: ${describe(hold)}`);
    }
  }
}

function pathOf(resource: string, task: string): string {
  return `${resource}/${encodeURIComponent(task)}`;
}

/** Makes an outcome of a job's refusal, so that it does not end the others. */
function asBadJob(job: Job): (error: unknown) => Outcome<never> {
  return (error) => {
    if (!(error instanceof RequestError) || (error.status !== 400 && error.status !== 413)) throw error;
    const unspent = { id: String(job.id ?? ""), attempts: 0, usage: { input_tokens: 0, output_tokens: 0 } };
    return fallbackOf({ ...unspent, status: "fallback", reason: "bad_job", detail: error.message });
  };
}
