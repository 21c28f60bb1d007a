import { describe, type Fallback, type Hold, type Receipt } from "./outcome.js";

/** The base of the client's errors. */
export class EmendError extends Error {
  override name = "EmendError";
}

/** The server has refused a request. There is no status if it could not be reached. */
export class RequestError extends EmendError {
  override name = "RequestError";

  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

/** A job has ended without a valid value. The outcome has its reason, candidate and problems. */
export class FallbackError extends EmendError {
  override name = "FallbackError";

  constructor(readonly outcome: Fallback) {
    const why = [outcome.reason ?? outcome.status, outcome.detail].filter(Boolean).join(": ");
    super(`job ${JSON.stringify(outcome.id)} has no valid value: ${why}`);
  }
}

/** The time is up, and the job is not cancelled. There is no receipt if it may not be queued. */
export class WaitTimeoutError extends EmendError {
  override name = "WaitTimeoutError";
  readonly holds: Hold[];

  constructor(
    message: string,
    readonly receipt?: Receipt,
  ) {
    const holds = receipt?.holds ?? [];
    super([message, ...holds.map(describe)].join("; "));
    this.holds = holds;
  }
}
