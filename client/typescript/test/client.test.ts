// Runs against `emend serve`, which examples/check.sh starts. Its model does as each input says: see `script`.
// Its task `held` is paused at the start.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Client, FallbackError, WaitTimeoutError, type Outcome } from "emend";
import { z } from "zod";

/** The characters on which JSON encoders and line readers differ. */
const awkward = '<é😀\u2028\x7f\x01\b\t\\"/&>';

/** Returns a new input, to which the model replies `first`, or `then` once its feedback has the words `told`. */
function script(first: unknown, told = "", then: unknown = null): string {
  return `${randomUUID()} ${awkward}\nreply ${JSON.stringify(first)}\nif told ${told}\nreply ${JSON.stringify(then)}\n`;
}

const oddThenEven = () => script({ n: 1 }, "n must be even", { n: 2 });
const brief = (outcome?: Outcome<unknown>) => (outcome?.ok ? outcome.value : outcome?.reason);

const Count = z.object({ n: z.int() });
const Even = z.object({ n: z.int().refine((n) => n % 2 === 0, "n must be even") });
const client = new Client({ timeoutMs: 120_000 });

await test("refinements drive the repair, also async ones, and transforms give the type", async () => {
  const judged: number[] = [];
  const isEven = ({ n }: { n: number }) => Promise.resolve(judged.push(n) > 0 && n % 2 === 0);
  const Dated = Count.extend({ day: z.coerce.date() })
    .refine(isEven, { error: "n must be even", path: ["n"] })
    .transform(({ n, day }) => `${String(n)} in ${String(day.getUTCFullYear())}`);
  const day = "2031-05-04";
  const value: string = await client.extract(Dated, script({ n: 1, day }, "n must be even", { n: 2, day }));
  assert.equal(value, "2 in 2031");
  assert.deepEqual(judged, [1, 2]);
});

await test("a long integer is exact or refused, and never rounded", async () => {
  const text = '\\" 9007199254740993 \\';
  const input = () => script({ text, round: 1e16, n: 0 }).replace('"n":0', '"n":9007199254740993');
  const Exact = z.object({ text: z.string(), round: z.number(), n: z.coerce.bigint() });
  assert.deepEqual(await client.extract(Exact, input()), { text, round: 1e16, n: 9007199254740993n });
  const rounded = await client.ask(Exact.extend({ n: z.number() }), input(), { budget: { attempts: 1 } });
  assert.equal(brief(rounded), "attempts");
});

await test("a pattern keeps its flags", async () => {
  const Code = z.object({ code: z.string().regex(/^[a-z]+$/i, "only letters") });
  assert.deepEqual(await client.extract(Code, script({ code: "A1" }, "only letters", { code: "AB" })), { code: "AB" });
});

await test("what they reject is a fallback for everyone", async () => {
  await assert.rejects(client.extract(Even, script({ n: 1 }), { id: "..", budget: { attempts: 2 } }), (error) => {
    assert.ok(error instanceof FallbackError);
    assert.deepEqual(error.outcome.candidate, { n: 1 });
    assert.deepEqual(error.outcome.problems, [{ path: "/n", message: "n must be even", check: "remote" }]);
    return true;
  });
  assert.equal(brief(await client.get("inline", "..")), "attempts");
});

await test("an answer is judged again by stricter refinements", async () => {
  const text = oddThenEven();
  assert.deepEqual(await client.extract(Count, text, { id: "a/b" }), { n: 1 });
  assert.equal(brief(await client.get("inline", "a/b", Even)), "outdated");
  for (const id of ["another", "a/b"]) {
    assert.deepEqual(await client.extract(Even, text, { id }), { n: 2 });
    assert.deepEqual(brief(await client.get("inline", id)), { n: 2 });
  }
  assert.equal(brief(await client.ask(Even, oddThenEven(), { id: "a/b" })), "id_conflict");
});

await test("a refinement that throws passes nothing", async () => {
  const Broken = Count.refine(() => Promise.reject(new Error("the database is down")));
  await assert.rejects(client.extract(Broken, oddThenEven(), { id: "broken" }), /database is down/);
  assert.equal(await client.get("inline", "broken"), undefined);
});

await test("files and a named task", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "emend-"));
  t.after(() => rm(folder, { recursive: true }));
  const text = oddThenEven().replace(awkward, "");
  await writeFile(join(folder, "é 1.txt"), text);
  assert.deepEqual(await client.extract(Even, null, { files: [join(folder, "é 1.txt")] }), { n: 2 });
  assert.deepEqual(await client.extract(Even, new File([text], "a.txt"), { task: "count" }), { n: 2 });
  const cut = { name: "cut.pdf", data: Buffer.from("%PDF-1.7") };
  assert.equal(brief(await client.ask(Even, null, { files: [cut] })), "unreadable");
});

await test("many come in order, and a bad one ends no other", async () => {
  const values = Array.from({ length: 12 }, (_, n) => ({ n: 2 * n }));
  const jobs = [...values.map((value) => script(value)), { id: 7, input: " " }, oddThenEven()];
  const got = [];
  for await (const outcome of client.extractMany(Even, jobs, { concurrency: 2 })) got.push(brief(outcome));
  assert.deepEqual(got, [...values, "bad_job", { n: 2 }]);
});

await test("results go on from a cursor", async () => {
  const large = "m".repeat(5 << 20); // two do not fit one request
  const jobs = [0, 1, 2].map((n) => ({ id: n, input: script({ n }), meta: n ? large : undefined }));
  for (const [n, receipt] of (await client.submitMany("feed", jobs)).entries()) {
    assert.deepEqual(brief(await client.wait(receipt, Count)), { n });
  }
  for await (const first of client.results("feed", Count)) {
    const ids = [first.id];
    for await (const { id } of client.results("feed", Count, { after: first.cursor, follow: false })) ids.push(id);
    assert.deepEqual(ids.sort(), ["0", "1", "2"]);
    break;
  }
});

await test("serving a task's validator", async () => {
  const stop = new AbortController();
  const inputs = new Set();
  const serving = client.serve("judged", (input) => (inputs.add(input), Even), { signal: stop.signal });
  const text = oddThenEven();
  assert.deepEqual(brief(await client.wait(await client.submit("judged", text))), { n: 2 });
  stop.abort();
  await serving;
  assert.deepEqual([...inputs], [text]);
});

await test("a timeout says why, and the wait can go on", async () => {
  const error = await client.extract(Even, oddThenEven(), { task: "held", timeoutMs: 100 }).catch((e: unknown) => e);
  assert.ok(error instanceof WaitTimeoutError && error.receipt);
  assert.match(error.message, /paused/);
  await assert.rejects(client.wait(error.receipt, Even, { signal: AbortSignal.abort() }), { name: "AbortError" });
  execFileSync("emend", ["resume", "held"], { stdio: "pipe" });
  assert.deepEqual(brief(await client.wait(error.receipt, Even)), { n: 2 });
});

await test("mistakes are named", async (t) => {
  await assert.rejects(client.submit("cuont", "text"), { status: 404, message: /unknown task "cuont"/ });
  await assert.rejects(client.extract(Count, "text", { task: { grounded: ["/m"] } }), /grounded/);
  await assert.rejects(client.submitMany("count", "text"), /list/);
  await assert.rejects(new Client({ token: "wrong" }).get("count", 1), { status: 401 });
  const rude = createServer((socket) => socket.on("data", () => socket.destroy())).listen(0, "127.0.0.1");
  t.after(() => rude.close());
  await once(rude, "listening");
  const url = `http://127.0.0.1:${String((rude.address() as AddressInfo).port)}`;
  await assert.rejects(new Client({ url }).extract(Count, "text"), /cannot reach/);
});

await test("an outage is waited out", async () => {
  const outcome = await new Client({ url: process.env.EMEND_FLAKY_URL }).ask(Even, oddThenEven());
  assert.deepEqual([brief(outcome), outcome.attempts], [{ n: 2 }, 2]);
});
