import { fallbackOf, isResult, type Outcome, type Problem, type Result, type Stored } from "./outcome.js";

interface Issue {
  path: PropertyKey[];
  message: string;
}

/** A schema of Zod 4.2 or later. Only its shape is named here, so that the package needs no copy of Zod. */
export interface Schema<T> {
  safeParseAsync(value: unknown): Promise<{ success: true; data: T } | { success: false; error: { issues: Issue[] } }>;
  toJSONSchema(options: { io: "input"; unrepresentable: "any"; override: (part: Part) => void }): object;
}

/** A part of a schema, as Zod hands it over while it writes the JSON Schema. */
interface Part {
  zodSchema: { _zod: { def: { checks?: { _zod: { def: object } }[] } } };
  jsonSchema: { pattern?: unknown; allOf?: unknown };
}

/** JSON Schema's patterns have no flags, so that of `/abc/i` would refuse "ABC". Zod alone judges such a text. */
function dropFlaggedPatterns({ zodSchema, jsonSchema }: Part): void {
  const isFlagged = (def: object) =>
    "pattern" in def && def.pattern instanceof RegExp && /[ims]/.test(def.pattern.flags);
  if (zodSchema._zod.def.checks?.some((check) => isFlagged(check._zod.def))) {
    delete jsonSchema.pattern;
    delete jsonSchema.allOf;
  }
}

const jsonSchemas = new WeakMap<object, object>();

/** Describes what the schema takes in. What JSON Schema cannot say is left to the schema itself. */
export function jsonSchemaOf(schema: Schema<unknown>): object {
  if (!("toJSONSchema" in schema)) throw new TypeError("extract() needs a schema of Zod 4.2 or later");
  const json =
    jsonSchemas.get(schema) ??
    schema.toJSONSchema({ io: "input", unrepresentable: "any", override: dropFlaggedPatterns });
  jsonSchemas.set(schema, json);
  return json;
}

// A verdict has a limited size, and a model can mend only so much at a time.
const maxProblems = 50;
const maxMessage = 1000;

interface Verdict {
  value?: unknown;
  problems: Problem[];
}

/** Judges the values of one job, each only once, since refinements may be slow or have effects. */
export class Judge<T> {
  readonly #verdicts = new Map<string, Verdict>();

  constructor(readonly schema?: Schema<T>) {}

  /** Returns the typed value, or what is wrong. Whatever a refinement throws is passed on. */
  async judge(output: unknown): Promise<Verdict> {
    if (!this.schema) return { value: output, problems: [] };
    const text = JSON.stringify(output);
    const known = this.#verdicts.get(text);
    if (known) return known;
    const parsed = await this.schema.safeParseAsync(output);
    const verdict = parsed.success
      ? { value: parsed.data, problems: [] }
      : { problems: parsed.error.issues.slice(0, maxProblems).map(problemOf) };
    this.#verdicts.set(text, verdict);
    return verdict;
  }

  /** Reads an outcome. A result that fails today's checks, the task's or the schema's, is a fallback. */
  async outcome(stored: Stored): Promise<Outcome<T>> {
    if (!isResult(stored)) return fallbackOf(stored);
    const verdict: Verdict = stored.problems?.length ? { problems: stored.problems } : await this.judge(stored.value);
    if (verdict.problems.length === 0) {
      return { ...stored, ok: true, value: verdict.value, raw: { ...stored } } as Result<T>;
    }
    return fallbackOf(stored, {
      status: "fallback",
      reason: "outdated",
      detail: "the stored value fails today's checks",
      candidate: stored.value,
      problems: verdict.problems,
    });
  }
}

function problemOf(issue: Issue): Problem {
  const steps = issue.path.map((step) => "/" + String(step).replaceAll("~", "~0").replaceAll("/", "~1"));
  const message = Buffer.from(issue.message.slice(0, maxMessage)).toString(); // which mends a character cut in half
  return { path: steps.join(""), message };
}
