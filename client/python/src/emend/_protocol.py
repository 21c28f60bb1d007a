"""The HTTP API as generators that do no I/O, so that both clients run the same steps.

A generator yields a request and is sent its response, or yields a number of seconds to sleep.
"""

import hashlib
import logging
import math
import os
import random
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, Unpack
from urllib.parse import quote

import httpx
from pydantic_core import to_json

from ._errors import EmendError, RequestError, WaitTimeoutError
from ._job import Options, message
from ._judge import Judge
from ._numbers import decode, with_floats
from ._outcome import Outcome, Receipt, T, outcome_of, receipt_of

Reply: TypeAlias = httpx.Response | httpx.TransportError | None
Steps: TypeAlias = Generator[httpx.Request | float, Reply, T]

log = logging.getLogger("emend")

DEFAULT_TIMEOUT = 600.0

# POLL is how long one request waits, and so how soon a hold is told. SLACK is what it may take beyond that.
POLL = 5.0
SLACK = 90.0

BULK_JOBS = 1000
BULK_BYTES = 8 << 20

# MAX_IDLE is how many connections are kept for later. The server's limits decide how many are in use.
MAX_IDLE = 64

TRY_AGAIN = (429, 502, 503, 504)


class ExtractOptions(Options, total=False):
    """The keys of a job, and how to ask.

    `task` is the name of a worker's task, or further keys of the inline one, such as `grounded`.
    `context` goes to Pydantic's validators. `again` has an answered id done anew.
    """

    instructions: str
    task: str | Mapping[str, Any]
    context: object
    again: bool
    timeout: float


class Protocol:
    """One server, and what has been learnt of it."""

    def __init__(self, url: str | None, token: str | None, timeout: float) -> None:
        self.url = (url or os.environ.get("EMEND_URL") or "http://127.0.0.1:8080").rstrip("/")
        if not self.url.startswith(("http://", "https://")):
            raise EmendError("the URL is that of a worker's HTTP listener, such as http://127.0.0.1:8080")
        token = (token or os.environ.get("EMEND_TOKEN", "")).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise EmendError("a producer's token is needed: set EMEND_TOKEN, as with `emend token --producer`")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._timeout = timeout
        self._reached = False
        self._holds_told: dict[tuple[str, str], float] = {}

    def extract(self, kind: type[T], job: object, **options: Unpack[ExtractOptions]) -> Steps[Outcome[T]]:
        keys: dict[str, Any] = dict(options)
        until = self._until(keys.pop("timeout", None))
        again = keys.pop("again", False)
        judge = Judge(kind, keys.pop("context", None))
        task, definition = _task(judge, keys.pop("task", None), keys.pop("instructions", None))
        body = to_json(message(job, {**keys, "task": definition, "validator": {}}))

        answer = yield from self._ask(task, body, judge, until, again)
        outcome = judge.outcome(answer)
        rejected_here = not outcome.ok and outcome_of(answer).ok
        if rejected_here and not again:  # the id was answered before, under other validators
            return judge.outcome((yield from self._ask(task, body, judge, until, again=True)))
        return outcome

    def extract_among_many(self, kind: type[T], job: object, **options: Unpack[ExtractOptions]) -> Steps[Outcome[T]]:
        """Like `extract`, but a job that is refused is an outcome, so that it does not end the others."""
        if "id" in options:
            raise TypeError("many jobs cannot share an id: give each its own with emend.Job(input, id=…)")
        try:
            return (yield from self.extract(kind, job, **options))
        except RequestError as error:
            if error.status not in (400, 413):
                raise
            job_id = str(getattr(job, "options", {}).get("id", ""))
            return outcome_of({"id": job_id, "status": "fallback", "reason": "bad_job", "detail": str(error)})

    def _ask(self, task: str, body: bytes, judge: Judge[T], until: float, again: bool) -> Steps[dict[str, Any]]:
        answer = yield from self._request(f"jobs/{_segment(task)}", until, body, wait=True, again=again or None)
        return (yield from self._follow(answer, judge, until))

    def submit(self, task: str, jobs: Iterable[object], again: bool, options: Options) -> Steps[list[Receipt]]:
        receipts: list[Receipt] = []
        for chunk in _chunks(to_json(message(job, options)) for job in jobs):
            body = b'{"jobs":[' + b",".join(chunk) + b"]}"
            try:
                answer = yield from self._request(f"bulk/{_segment(task)}", self._until(), body, again=again or None)
            except EmendError as error:
                if receipts:
                    error.add_note(f"That counts from job {len(receipts) + 1}; the jobs before it are queued.")
                raise
            receipts += map(receipt_of, answer["jobs"])
        return receipts

    def wait(self, receipt: Receipt, judge: Judge[T], timeout: float | None) -> Steps[Outcome[T]]:
        until = self._until(timeout)
        answer = yield from self._poll(receipt, until)
        return judge.outcome((yield from self._follow(answer, judge, until)))

    def _poll(self, receipt: Receipt, until: float) -> Steps[dict[str, Any]]:
        path = f"jobs/{_segment(receipt.task)}/{receipt.key}"
        return self._request(path, until, receipt=receipt, wait=True, ticket=receipt.ticket)

    def _follow(self, answer: dict[str, Any], judge: Judge[T], until: float) -> Steps[dict[str, Any]]:
        """Judge a job's values and wait, until the answer is its outcome."""
        while "status" not in answer:
            receipt = receipt_of(answer)
            if check := answer.get("check"):
                if judge.shape is None:
                    raise TypeError("this job is judged by its caller: pass its type to wait()")
                yield from self._send_verdict(check, judge.judge(check["output"])[1], until, receipt)
            elif time.monotonic() >= until:
                raise WaitTimeoutError(f"job {receipt.id!r} has no outcome yet", receipt)
            self._tell_holds(receipt)
            answer = yield from self._poll(receipt, until)
        return answer

    def get(self, task: str, job_id: str | int, judge: Judge[T]) -> Steps[Outcome[T] | None]:
        key = hashlib.sha256(str(job_id).encode()).hexdigest()[:32]  # an id such as ".." would not survive in a URL
        answer = yield from self._request(f"jobs/{_segment(task)}/{key}", self._until())
        return judge.outcome(answer) if "status" in answer else None

    def page(self, task: str, after: str | None, follow: bool) -> Steps[dict[str, Any]]:
        until = math.inf if follow else self._until()
        return self._request(f"results/{_segment(task)}", until, wait=follow, after=after)

    def serve(
        self, task: str, kind: type[T], context: Callable[[Any], object] | None, subject: str | None
    ) -> Steps[None]:
        while True:
            check = yield from self._request(f"checks/{_segment(task)}", math.inf, wait=True, subject=subject)
            if not check:
                continue
            try:
                _, problems = Judge(kind, context and context(with_floats(check["input"]))).judge(check["output"])
            except Exception:
                log.exception("a validator of task %s has failed; the worker will ask again", task)
            else:
                yield from self._send_verdict(check, problems, math.inf)

    def _send_verdict(
        self, check: dict[str, Any], problems: list[dict[str, str]], until: float, receipt: Receipt | None = None
    ) -> Steps[object]:
        return self._request(f"verdicts/{check['id']}", until, to_json({"problems": problems}), receipt=receipt)

    def _request(
        self,
        path: str,
        until: float,
        body: bytes | None = None,
        *,
        receipt: Receipt | None = None,
        wait: bool = False,
        **query: str | bool | None,
    ) -> Steps[dict[str, Any]]:
        """Make a request, again and again while it fails for a cause that passes."""
        pause = 0.05
        while True:
            left = max(until - time.monotonic(), 0)
            query["wait"] = f"{min(left, POLL):.3f}s" if wait else None
            reply = yield httpx.Request(
                "GET" if body is None else "POST",
                f"{self.url}/api/{path}",
                params={name: value for name, value in query.items() if value is not None},
                headers=self._headers,
                content=body,
                extensions={"timeout": httpx.Timeout(min(left + POLL, SLACK)).as_dict()},
            )
            if isinstance(reply, httpx.Response):
                self._reached = True
                if reply.status_code not in TRY_AGAIN:
                    return _answer(reply)
            elif not self._reached:  # a wrong address is no outage
                raise RequestError(f"cannot reach emend at {httpx.URL(self.url).netloc.decode()}: {reply!r}")
            if time.monotonic() + pause >= until:
                cause = _cause(reply) if isinstance(reply, httpx.Response) else repr(reply)
                raise WaitTimeoutError(f"emend has not answered in time: {cause}", receipt)
            yield pause * random.uniform(0.5, 1)
            pause = min(2 * pause, 2.0)

    def _until(self, timeout: float | None = None) -> float:
        return time.monotonic() + (self._timeout if timeout is None else timeout)

    def _tell_holds(self, receipt: Receipt) -> None:
        """Log each hold once a minute, however many jobs wait for it."""
        now = time.monotonic()
        for hold in receipt.holds:
            if now - self._holds_told.get((receipt.task, hold.cause), -math.inf) > 60:
                self._holds_told[receipt.task, hold.cause] = now
                log.warning("jobs of task %s wait: %s", receipt.task, hold)


def _task(judge: Judge[T], task: str | Mapping[str, Any] | None, instructions: str | None) -> tuple[str, object]:
    """Return a job's task by name, and its definition if it is inline."""
    if isinstance(task, str):
        if instructions:
            raise TypeError("a named task has its instructions in its file")
        return task, None
    if judge.shape is None:
        raise TypeError("extract() needs a type, such as a Pydantic model")
    told = {"instructions": instructions} if instructions else {}
    return "inline", {"schema": judge.shape.schema, **told, **(task or {})}


def _answer(response: httpx.Response) -> dict[str, Any]:
    """Return a response's keys. A 409 is a receipt too: its outcome will say that the id is taken."""
    if response.status_code == 204:
        return {}
    if response.status_code in (200, 202, 409) and _is_json(response):
        answer: dict[str, Any] = decode(response.content)
        return answer
    raise RequestError(_cause(response), response.status_code)


def _is_json(response: httpx.Response) -> bool:
    return str(response.headers.get("Content-Type")).startswith("application/json")


def _cause(response: httpx.Response) -> str:
    told = response.json().get("error") if _is_json(response) else None
    return str(told or f"HTTP {response.status_code}, and not from emend's API")


def _segment(name: str) -> str:
    return quote(name, safe="")


def _chunks(jobs: Iterable[bytes]) -> Iterator[list[bytes]]:
    chunk: list[bytes] = []
    size = 0
    for job in jobs:
        if chunk and (len(chunk) == BULK_JOBS or size + len(job) > BULK_BYTES):
            yield chunk
            chunk = []
            size = 0
        chunk.append(job)
        size += len(job)
    if chunk:
        yield chunk


def many(jobs: Iterable[object]) -> Iterable[object]:
    """Refuse one input where many are meant: a text would be a job for each of its characters."""
    if isinstance(jobs, str | bytes | Mapping):
        raise TypeError("pass a list of inputs, or of emend.Job")
    return jobs
