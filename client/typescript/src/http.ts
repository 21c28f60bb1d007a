import { setTimeout as sleep } from "node:timers/promises";
import { EmendError, RequestError, WaitTimeoutError } from "./errors.js";
import type { Receipt } from "./outcome.js";

// pollMs is how long one request waits, and so how soon a hold is told. slackMs is the most that it may take.
const pollMs = 5000;
const slackMs = 90_000;

const tryAgain = [429, 502, 503, 504];

/** When to give up: at a time of `performance.now()`, or at a signal. */
export interface Limit {
  until: number;
  signal?: AbortSignal | undefined;
}

interface Call {
  body?: string;
  wait?: boolean;
  query?: Record<string, string | boolean | undefined>;

  /** The job that a timeout is about. */
  receipt?: Receipt;
}

/** One server, and whether it has ever answered. */
export class Http {
  readonly #url: string;
  readonly #headers: Record<string, string>;
  #reached = false;

  constructor(url: string, token: string) {
    if (!/^https?:\/\//.test(url)) {
      throw new EmendError("the URL is that of a worker's HTTP listener, such as http://127.0.0.1:8080");
    }
    if (!/^[ -~]+$/.test(token)) {
      throw new EmendError("a producer's token is needed: set EMEND_TOKEN, as with `emend token --producer`");
    }
    this.#url = url.replace(/\/$/, "");
    this.#headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  }

  /** Makes a request, again and again while it fails for a cause that passes. */
  async request<A>(path: string, limit: Limit, call: Call = {}): Promise<A> {
    for (let pause = 50; ; pause = Math.min(2 * pause, 2000)) {
      const { status, answer, cause } = await this.#try(path, limit, call);
      limit.signal?.throwIfAborted();
      if (answer !== undefined) return answer as A;
      if (status === undefined && !this.#reached) {
        // A wrong address is no outage.
        throw new RequestError(`cannot reach emend at ${new URL(this.#url).host}: ${cause}`);
      }
      if (status !== undefined && !tryAgain.includes(status)) throw new RequestError(cause, status);
      if (performance.now() + pause >= limit.until) {
        throw new WaitTimeoutError(`emend has not answered in time: ${cause}`, call.receipt);
      }
      await sleep(pause * (0.5 + Math.random() / 2));
    }
  }

  async #try(path: string, limit: Limit, call: Call): Promise<{ status?: number; answer?: unknown; cause: string }> {
    const left = Math.ceil(Math.max(limit.until - performance.now(), 0));
    const url = new URL(`${this.#url}/api/${path}`);
    const query: Call["query"] = { ...call.query, wait: call.wait && `${String(Math.min(left, pollMs))}ms` };
    for (const [name, value] of Object.entries(query)) {
      if (value) url.searchParams.set(name, String(value));
    }
    const late = new AbortController();
    const giveUp = () => {
      late.abort(new Error("no answer"));
    };
    const timer = setTimeout(giveUp, Math.min(left + pollMs, slackMs));
    try {
      const response = await fetch(url, {
        method: call.body === undefined ? "GET" : "POST",
        headers: this.#headers,
        body: call.body,
        signal: limit.signal ? AbortSignal.any([limit.signal, late.signal]) : late.signal,
      });
      this.#reached = true;
      return { status: response.status, ...(await read(response)) };
    } catch (error) {
      return { cause: String(error instanceof Error ? (error.cause ?? error) : error) };
    } finally {
      clearTimeout(timer);
    }
  }
}

/** A 204 is null. A 409 is a receipt too: its outcome will say that the id is taken. */
async function read(response: Response): Promise<{ answer?: unknown; cause: string }> {
  const text = await response.text();
  if (response.status === 204) return { answer: null, cause: "" };
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const body = isJson ? (JSON.parse(quoteLongIntegers(text)) as { error?: string }) : undefined;
  const cause = body?.error ?? `HTTP ${String(response.status)}, and not from emend's API`;
  return { answer: [200, 202, 409].includes(response.status) ? body : undefined, cause };
}

/** Makes a string of each integer that a JavaScript number would change, so that none is rounded unnoticed. */
function quoteLongIntegers(json: string): string {
  if (!/\d{16}/.test(json)) return json;
  let inString = false;
  return json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    if (inString || !/^-?\d{16,}$/.test(token)) return token;
    const nearest = Number(token);
    return Number.isFinite(nearest) && BigInt(nearest) === BigInt(token) ? token : `"${token}"`;
  });
}
