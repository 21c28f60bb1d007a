/** A client for emend: typed values from a language model, repaired until they are valid. */
export { Client } from "./client.js";
export type { ClientOptions, ExtractOptions, WaitOptions } from "./client.js";
export { EmendError, FallbackError, RequestError, WaitTimeoutError } from "./errors.js";
export type { Budget, FileInput, Job } from "./job.js";
export type { Schema } from "./judge.js";
export type { Fallback, Hold, Outcome, Problem, Receipt, Result } from "./outcome.js";
