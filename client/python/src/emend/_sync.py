"""The client for code that blocks."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Self, Unpack, cast

import httpx

from ._job import Options
from ._judge import Judge
from ._outcome import Outcome, Receipt, T
from ._protocol import DEFAULT_TIMEOUT, MAX_IDLE, ExtractOptions, Protocol, Reply, Steps, many


class Client:
    """Talks to any worker's HTTP API. Threads may share it.

    The URL and the token default to EMEND_URL and EMEND_TOKEN. The timeout, in seconds, is for each job.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._api = Protocol(url, token, timeout)
        self._http = httpx.Client(limits=httpx.Limits(max_connections=None, max_keepalive_connections=MAX_IDLE))
        self._closed = threading.Event()

    def extract(self, kind: type[T], input: object = None, **options: Unpack[ExtractOptions]) -> T:
        """Return a value that the type accepts, or raise `FallbackError`. What its validators reject is repaired."""
        return self.ask(kind, input, **options).value

    def ask(self, kind: type[T], input: object = None, **options: Unpack[ExtractOptions]) -> Outcome[T]:
        """Like `extract`, but return the whole outcome, also if it is a fallback."""
        return self._run(self._api.extract(kind, input, **options))

    def extract_many(
        self, kind: type[T], inputs: Iterable[object], *, concurrency: int = 16, **options: Unpack[ExtractOptions]
    ) -> Iterator[Outcome[T]]:
        """Yield the outcome of each input or `Job`, in order. Validators run in other threads."""
        stop = threading.Event()
        pool = ThreadPoolExecutor(concurrency)
        started: deque[Future[Outcome[T]]] = deque()
        try:
            for job in many(inputs):
                steps = self._api.extract_among_many(kind, job, **options)
                started.append(pool.submit(copy_context().run, self._run, steps, stop))
                if len(started) > 4 * concurrency:  # so that one slow job does not idle the others
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def submit(self, task: str, input: object = None, *, again: bool = False, **options: Unpack[Options]) -> Receipt:
        """Queue a job for a named task. It goes on without this process."""
        return self._run(self._api.submit(task, [input], again, options))[0]

    def submit_many(self, task: str, inputs: Iterable[object], *, again: bool = False) -> list[Receipt]:
        """Queue each input or `Job`, in order."""
        return self._run(self._api.submit(task, many(inputs), again, {}))

    def wait(
        self, receipt: Receipt, kind: type[T] | None = None, *, context: object = None, timeout: float | None = None
    ) -> Outcome[T]:
        """Return the outcome of that very submission."""
        return self._run(self._api.wait(receipt, Judge(kind, context), timeout))

    def get(self, task: str, id: str | int, kind: type[T] | None = None) -> Outcome[T] | None:
        """Return the outcome that an id has now, if any."""
        return self._run(self._api.get(task, id, Judge(kind)))

    def results(
        self, task: str, kind: type[T] | None = None, *, after: str | None = None, follow: bool = True
    ) -> Iterator[Outcome[T]]:
        """Yield a task's results after a cursor, oldest first. Without `follow`, end at the last."""
        while True:
            page = self._run(self._api.page(task, after, follow))
            if not (page["results"] or follow):
                return
            judge = Judge(kind)
            for result in page["results"]:
                yield judge.anew().outcome(result)
            after = page["next"]

    def serve(
        self, task: str, kind: type[T], *, context: Callable[[Any], object] | None = None, subject: str | None = None
    ) -> None:
        """Answer a task's remote check with a type's validators, until the client is closed.

        `context` makes the validators' context of a job's input.
        """
        try:
            self._run(self._api.serve(task, kind, context, subject))
        except CancelledError:
            return

    def close(self) -> None:
        """Close the connections. Calls in other threads end within a few seconds."""
        self._closed.set()
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, steps: Steps[T], stop: threading.Event | None = None) -> T:
        reply: Reply = None
        while not (self._closed.is_set() or (stop and stop.is_set())):
            try:
                step = steps.send(reply)
            except StopIteration as done:
                return cast(T, done.value)
            reply = self._perform(step)
        raise CancelledError("the client is closed")

    def _perform(self, step: httpx.Request | float) -> Reply:
        if not isinstance(step, httpx.Request):
            self._closed.wait(step)
            return None
        try:
            return self._http.send(step)
        except httpx.TransportError as error:
            return error
        except Exception:
            if self._closed.is_set():  # by another thread, under this request
                return None
            raise
