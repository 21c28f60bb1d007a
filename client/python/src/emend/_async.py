"""The client for asyncio."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, Self, Unpack, cast

import httpx

from ._job import Options
from ._judge import Judge
from ._outcome import Outcome, Receipt, T
from ._protocol import DEFAULT_TIMEOUT, MAX_IDLE, ExtractOptions, Protocol, Reply, Steps, many


class AsyncClient:
    """`Client` for asyncio. Validators run in the event loop."""

    def __init__(self, url: str | None = None, token: str | None = None, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._api = Protocol(url, token, timeout)
        self._tls = httpx.create_ssl_context()

        # One request at a time for each: a shared pool looks over all its connections several times in a request.
        self._all: set[httpx.AsyncClient] = set()
        self._idle: list[httpx.AsyncClient] = []
        self._closed = False

    async def extract(self, kind: type[T], input: object = None, **options: Unpack[ExtractOptions]) -> T:
        """Return a value that the type accepts, or raise `FallbackError`. What its validators reject is repaired."""
        return (await self.ask(kind, input, **options)).value

    async def ask(self, kind: type[T], input: object = None, **options: Unpack[ExtractOptions]) -> Outcome[T]:
        """Like `extract`, but return the whole outcome, also if it is a fallback."""
        return await self._run(self._api.extract(kind, input, **options))

    async def extract_many(
        self, kind: type[T], inputs: Iterable[object], *, concurrency: int = 16, **options: Unpack[ExtractOptions]
    ) -> AsyncIterator[Outcome[T]]:
        """Yield the outcome of each input or `Job`, in order."""
        if concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        slots = asyncio.Semaphore(concurrency)

        async def one(job: object) -> Outcome[T]:
            async with slots:
                return await self._run(self._api.extract_among_many(kind, job, **options))

        started: deque[asyncio.Task[Outcome[T]]] = deque()
        try:
            for job in many(inputs):
                started.append(asyncio.create_task(one(job)))
                if len(started) > 4 * concurrency:  # so that one slow job does not idle the others
                    yield await started.popleft()
            while started:
                yield await started.popleft()
        finally:
            for task in started:
                task.cancel()
            await asyncio.gather(*started, return_exceptions=True)

    async def submit(
        self, task: str, input: object = None, *, again: bool = False, **options: Unpack[Options]
    ) -> Receipt:
        """Queue a job for a named task. It goes on without this process."""
        return (await self._run(self._api.submit(task, [input], again, options)))[0]

    async def submit_many(self, task: str, inputs: Iterable[object], *, again: bool = False) -> list[Receipt]:
        """Queue each input or `Job`, in order."""
        return await self._run(self._api.submit(task, many(inputs), again, {}))

    async def wait(
        self, receipt: Receipt, kind: type[T] | None = None, *, context: object = None, timeout: float | None = None
    ) -> Outcome[T]:
        """Return the outcome of that very submission."""
        return await self._run(self._api.wait(receipt, Judge(kind, context), timeout))

    async def get(self, task: str, id: str | int, kind: type[T] | None = None) -> Outcome[T] | None:
        """Return the outcome that an id has now, if any."""
        return await self._run(self._api.get(task, id, Judge(kind)))

    async def results(
        self, task: str, kind: type[T] | None = None, *, after: str | None = None, follow: bool = True
    ) -> AsyncIterator[Outcome[T]]:
        """Yield a task's results after a cursor, oldest first. Without `follow`, end at the last."""
        while True:
            page = await self._run(self._api.page(task, after, follow))
            if not (page["results"] or follow):
                return
            judge = Judge(kind)
            for result in page["results"]:
                yield judge.anew().outcome(result)
            after = page["next"]

    async def serve(
        self, task: str, kind: type[T], *, context: Callable[[Any], object] | None = None, subject: str | None = None
    ) -> None:
        """Answer a task's remote check with a type's validators, until it is cancelled.

        `context` makes the validators' context of a job's input.
        """
        await self._run(self._api.serve(task, kind, context, subject))

    async def aclose(self) -> None:
        """Close the connections."""
        self._closed = True
        for http in list(self._all):
            await http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _run(self, steps: Steps[T]) -> T:
        reply: Reply = None
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as done:
                return cast(T, done.value)
            reply = await self._perform(step)

    async def _perform(self, step: httpx.Request | float) -> Reply:
        if not isinstance(step, httpx.Request):
            await asyncio.sleep(step)
            return None
        http = self._idle.pop() if self._idle else self._connect()
        try:
            return await http.send(step)
        except httpx.TransportError as error:
            return error
        finally:
            if len(self._idle) < MAX_IDLE:
                self._idle.append(http)
            else:
                self._all.discard(http)
                await http.aclose()

    def _connect(self) -> httpx.AsyncClient:
        if self._closed:
            raise RuntimeError("the client is closed")
        http = httpx.AsyncClient(verify=self._tls)
        self._all.add(http)
        return http
