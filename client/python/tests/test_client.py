"""Runs against `emend serve`, which examples/check.sh starts. Its model does as each input says: see `script`.

Its task `held` is paused at the start.
"""

import asyncio
import json
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Self, assert_type

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

import emend

# The characters on which JSON encoders and line readers differ.
AWKWARD = '<é😀\u2028\x7f\x01\b\t\\"/&>'


def script(first: str, told: str = "", then: str = "") -> str:
    """Return a new input, to which the model replies `first`, or `then` once its feedback has the words `told`."""
    return f"{uuid.uuid4()} {AWKWARD}\nreply {first}\nif told {told}\nreply {then}\n"


class Count(BaseModel):
    n: int


class Even(Count):
    model_config = ConfigDict(title="Count")  # so that only the validator tells it from Count

    @field_validator("n")
    @classmethod
    def is_even(cls, n: int) -> int:
        if n % 2:
            raise ValueError("n must be even")
        return n


def odd_then_even() -> str:
    return script('{"n": 1}', "n must be even", '{"n": 2}')


class Sync(unittest.TestCase):
    def setUp(self) -> None:
        self.client = self.enterContext(emend.Client(timeout=120))

    def test_validators_drive_the_repair(self) -> None:
        outcome = self.client.ask(Even, odd_then_even(), meta={"row": 1})
        self.assertEqual((outcome.status, outcome.meta), ("repaired", {"row": 1}))
        self.assertEqual(assert_type(outcome.value, Even), Even(n=2))
        problem = {"path": "/n", "message": "n must be even", "check": "remote"}
        self.assertEqual(outcome.raw["history"][0]["problems"], [problem])

    def test_what_they_reject_is_a_fallback_for_everyone(self) -> None:
        with self.assertRaisesRegex(emend.FallbackError, "attempts") as raised:
            self.client.extract(Even, script('{"n": 1}'), id="..", budget={"attempts": 2})
        outcome = pickle.loads(pickle.dumps(raised.exception)).outcome
        self.assertEqual((outcome.candidate, outcome.problems), ({"n": 1}, (emend.Problem("/n", "n must be even"),)))
        stored = self.client.get("inline", "..")
        self.assertEqual(stored and stored.status, "fallback")

    def test_an_answer_is_judged_again_by_stricter_validators(self) -> None:
        text = odd_then_even()
        self.assertEqual(self.client.extract(Count, text, id="a/b").n, 1)
        stale = self.client.get("inline", "a/b", Even)
        self.assertEqual(stale and (stale.ok, stale.reason), (False, "outdated"))
        for job_id in ("another", "a/b"):
            self.assertEqual(self.client.extract(Even, text, id=job_id).n, 2)
            stored = self.client.get("inline", job_id)
            self.assertEqual(stored and stored.value, {"n": 2})
        self.assertEqual(self.client.ask(Even, odd_then_even(), id="a/b").reason, "id_conflict")

    def test_a_job_outlives_a_caller_that_dies_while_it_judges(self) -> None:
        text = odd_then_even()
        program = """
import emend, os, pydantic, sys
class Count(pydantic.BaseModel):
    n: int
    def model_post_init(self, _): os._exit(7)
emend.Client().extract(Count, sys.argv[1], id="orphan")
"""
        self.assertEqual(subprocess.run([sys.executable, "-c", program, text], check=False).returncode, 7)
        self.assertIsNone(self.client.get("inline", "orphan"))
        outcome = self.client.ask(Even, text, id="orphan")
        self.assertEqual((outcome.value.n, outcome.raw["attempts"]), (2, 2))

    def test_strict_types_exact_numbers_unions_and_context(self) -> None:
        class Cash(BaseModel):
            kind: Literal["cash"]
            amount: Decimal

            @model_validator(mode="after")
            def is_within_limit(self, info: ValidationInfo) -> Self:
                if info.context and self.amount > info.context:
                    raise ValueError("too much")
                return self

        class Gift(BaseModel):
            kind: Literal["gift"]

        class Payment(BaseModel):
            model_config = ConfigDict(strict=True)
            day: date
            parts: tuple[Annotated[Cash | Gift, Field(discriminator="kind")], ...]

        reply = '[{"day": "2031-05-04", "parts": [{"kind": "cash", "amount": %s}]}]'
        text = script(reply % "92345678901234567.89", "too much", reply % "12345678901234567.89")
        outcome = self.client.ask(list[Payment], text, context=2 * 10**16)
        cash = Cash(kind="cash", amount=Decimal("12345678901234567.89"))
        self.assertEqual(outcome.value, [Payment(day=date(2031, 5, 4), parts=(cash,))])
        self.assertEqual(outcome.raw["history"][0]["problems"][0]["path"], "/0/parts/0")

    def test_a_decimal_keeps_its_trailing_zeros(self) -> None:
        class Line(BaseModel):
            price: Decimal | None = Field(alias="unit price")
            weight: float | str

        reply = '{"a": [{"unit price": 12.50, "weight": 1.50}]}'
        outcome = self.client.ask(dict[str, list[Line]], script(reply))
        (line,) = outcome.value["a"]
        self.assertEqual((str(line.price), line.weight), ("12.50", 1.5))
        self.assertEqual(json.dumps(outcome.raw["value"]), reply.replace("50", "5"))

    def test_files_and_a_named_task(self) -> None:
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "é 1.txt"
        path.write_text(odd_then_even().replace(AWKWARD, ""), "utf-8")
        self.assertEqual(self.client.extract(Even, path).n, 2)
        self.assertEqual(self.client.extract(Even, files=[emend.File("a.txt", path.read_bytes())], task="count").n, 2)
        self.assertEqual(self.client.ask(Even, emend.File("cut.pdf", b"%PDF-1.7")).reason, "unreadable")

    def test_many_come_in_order_and_a_bad_one_ends_no_other(self) -> None:
        jobs = [*(script(json.dumps({"n": 2 * n})) for n in range(12)), emend.Job(" ", id=7), odd_then_even()]
        outcomes = self.client.extract_many(Even, jobs, concurrency=2)
        self.assertEqual(
            [o.value.n if o.ok else (o.id, o.reason) for o in outcomes], [*range(0, 24, 2), ("7", "bad_job"), 2]
        )

    def test_results_go_on_from_a_cursor(self) -> None:
        large = "m" * (5 << 20)  # two do not fit one request
        jobs = [emend.Job(script(json.dumps({"n": n})), id=n, meta=large if n else None) for n in range(3)]
        receipts = self.client.submit_many("feed", jobs)
        self.assertEqual([self.client.wait(r, Count).value.n for r in receipts], [0, 1, 2])
        first = next(self.client.results("feed", Count))
        rest = self.client.results("feed", Count, after=first.cursor, follow=False)
        self.assertCountEqual([first.value.n, *(o.value.n for o in rest)], [0, 1, 2])

    def test_serving_a_tasks_validator(self) -> None:
        inputs: list[str] = []
        text = odd_then_even()
        with ThreadPoolExecutor() as pool, emend.Client() as validator:
            serving = pool.submit(validator.serve, "judged", Even, context=inputs.append)
            self.assertEqual(self.client.wait(self.client.submit("judged", text)).value, {"n": 2})
        serving.result()
        self.assertEqual(set(inputs), {text})

    def test_a_timeout_says_why_and_the_wait_can_go_on(self) -> None:
        with self.assertRaisesRegex(TimeoutError, "paused") as raised:
            self.client.extract(Even, odd_then_even(), task="held", timeout=0.1)
        error = pickle.loads(pickle.dumps(raised.exception))
        self.assertEqual((str(error), error.holds[0].cause), (str(raised.exception), "paused"))
        subprocess.run(["emend", "resume", "held"], check=True, capture_output=True)
        self.assertEqual(self.client.wait(error.receipt, Even).value.n, 2)

    def test_mistakes_are_named(self) -> None:
        with self.assertRaisesRegex(emend.RequestError, 'unknown task "cuont"'):
            self.client.submit("cuont", "text")
        with self.assertRaisesRegex(emend.RequestError, "grounded"):
            self.client.extract(Count, "text", task={"grounded": ["/m"]})
        with self.assertRaisesRegex(TypeError, "list"):
            self.client.submit_many("count", "text")
        with emend.Client(token="wrong") as stranger, self.assertRaisesRegex(emend.RequestError, "token"):
            stranger.get("count", 1)
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            lost = self.enterContext(emend.Client(f"http://127.0.0.1:{deaf.getsockname()[1]}"))
            with self.assertRaisesRegex(emend.RequestError, "cannot reach"):
                lost.extract(Count, "text")

    def test_an_outage_is_waited_out(self) -> None:
        with emend.Client(os.environ["EMEND_FLAKY_URL"]) as client:
            outcome = client.ask(Even, odd_then_even())
        self.assertEqual((outcome.value.n, outcome.raw["attempts"]), (2, 2))


class Async(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self) -> None:
        asyncio.get_running_loop().set_debug(False)
        self.client = await self.enterAsyncContext(emend.AsyncClient(timeout=120))

    async def test_callers_of_one_input_each_get_what_they_accept(self) -> None:
        text = odd_then_even()
        lax, strict = await asyncio.gather(self.client.extract(Count, text), self.client.extract(Even, text))
        self.assertIn(lax.n, (1, 2))
        self.assertEqual(assert_type(strict, Even).n, 2)

    async def test_many(self) -> None:
        jobs = [script(json.dumps({"n": n})) for n in range(12)]
        outcomes = self.client.extract_many(Even, jobs, concurrency=2, budget={"attempts": 1})
        self.assertEqual([o.ok async for o in outcomes], [True, False] * 6)

    async def test_more_requests_at_once_than_connections_are_kept(self) -> None:
        for _ in range(2):
            found = await asyncio.gather(*(self.client.get("count", f"none-{n}") for n in range(80)))
            self.assertEqual(found, [None] * 80)
        await self.client.aclose()
        with self.assertRaisesRegex(RuntimeError, "closed"):
            await self.client.get("count", 1)

    async def test_a_named_task_with_its_validator(self) -> None:
        serving = asyncio.create_task(self.client.serve("judged-too", Even))
        self.addCleanup(serving.cancel)
        (receipt,) = await self.client.submit_many("judged-too", [odd_then_even()])
        self.assertEqual((await anext(self.client.results("judged-too", Even))).value.n, 2)
        self.assertEqual(await self.client.get("judged-too", receipt.id), await self.client.wait(receipt))


if __name__ == "__main__":
    unittest.main()
